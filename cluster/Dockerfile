# The CUDA version is the one that the pinned torch is built for. It needs NVIDIA driver 580 or newer.
FROM rayproject/ray:2.61.0-py311-cu130

COPY --chown=ray:users . /tmp/orch
RUN pip install --no-cache-dir --constraint /tmp/orch/constraints.txt "/tmp/orch[databases,postgres,pretrained]"

ENV RAY_USAGE_STATS_ENABLED=0 MLFLOW_DISABLE_TELEMETRY=true
