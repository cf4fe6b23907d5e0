"""Studies under a real Slurm. `make test-slurm` starts one around these."""

import os
import subprocess
import time

import pytest

from tests.support.studies import Orch, assert_each_run_once, mlflow_runs, saved_epochs, wait_for

pytestmark = [pytest.mark.services, pytest.mark.skipif("SLURM_CONF" not in os.environ, reason="needs a Slurm")]

# Its epochs wait rather than compute, so that the study outlasts its time limit on any machine.
SLOW_FAMILY = """
import time
from semparse_core import Candidate, ModelConfig, register_family

class Waiting:
    def train_epoch(self):
        time.sleep(1)
        return 1.0
    def parse(self, questions, decoding, n_best):
        return [[Candidate("( colour cat red )", 0.0)] for _ in questions]
    def save(self):
        return {"nothing": b""}
    def snapshot(self):
        return b"state"
    def restore(self, snapshot):
        pass

@register_family
class WaitingFamily(ModelConfig):
    family: str = "waiting"
    patience: int = 0
    def learner(self, task, training, seed, device):
        return Waiting()
    def load(self, read_file, device):
        return Waiting()
"""
SLOW_STUDY = """
plugins: [waiting.py]
datasets: [{name: pets, train: train.tsv, test: test.tsv}]
model.family: waiting
training: {max_epochs: 30, eval_every: 3}
search: {trials: 6, pruner: none, min_accuracy: 0, space: {model.patience: {min: 1, max: 9}}}
final.seeds: 1
"""


def submit(orch, *arguments, sbatch=()):
    script = orch("cluster", "slurm", *arguments).stdout
    options = {"cwd": orch.folder, "env": orch.environment, "capture_output": True, "text": True, "check": True}
    return subprocess.run(["sbatch", "--parsable", *sbatch], input=script, **options).stdout.strip()


def is_queued(job):
    time.sleep(1)
    return job in subprocess.run(["squeue", "-h", "-o", "%i"], capture_output=True, text=True).stdout.split()


def test_a_job_of_two_nodes_is_requeued_and_ends_with_each_trial_once_beside_a_colleagues(tmp_path):
    ours, theirs = Orch(tmp_path / "ours"), Orch(tmp_path / "theirs")
    (ours.folder / "waiting.py").write_text(SLOW_FAMILY)
    (ours.folder / "slow.yaml").write_text(SLOW_STUDY)
    job = submit(ours, "slow.yaml", "--nodes=2", "--time=2m", "--interface=lo:2")
    wait_for(lambda: saved_epochs(ours.workspace / "studies"), "a first run")
    assert subprocess.check_output(["squeue", "-h", "-j", job, "-o", "%m"], text=True).strip() == "6G"
    # Longer than our job's first turn, so that it sees that Ray end and the next one start.
    for name in ("waiting.py", "slow.yaml"):
        (theirs.folder / name).write_text((ours.folder / name).read_text())
    other_job = submit(theirs, "slow.yaml", "--trials=3", "--time=20m")
    assert ours.status("slow")["active"] and "profile cpu" in ours("study", "logs", "slow").stdout

    wait_for(lambda: not is_queued(job) and not is_queued(other_job), "both jobs", seconds=1200)
    log, other_log = (next(one.folder.glob("orch-slow-*.log")).read_text() for one in (ours, theirs))
    assert "requeues itself" in log and "Traceback" not in log, log
    assert "head is at 127.0.0.2:" in log
    assert "lost its worker" not in other_log and "requeues" not in other_log, other_log
    assert_each_run_once(ours.status("slow"), ours.tracking_uri, trials=6)
    assert_each_run_once(theirs.status("slow"), theirs.tracking_uri, trials=3)
    runs = mlflow_runs(ours.tracking_uri, "slow")[1]
    assert len({run.data.tags["hardware.node"] for run in runs if run.data.tags.get("orch.trial") in ("0", "1")}) > 1
    assert "6 trials" in ours("study", "report", "slow", "--format=markdown").stdout


def test_stop_ends_a_job_that_runs_and_one_that_waits(tmp_path):
    orch = Orch(tmp_path)
    job = submit(orch, "toy.yaml", sbatch=["--hold"])
    assert orch.status()["active"] and "Stopped" in orch("study", "stop", "toy").stderr
    wait_for(lambda: not is_queued(job), "the waiting job to go")

    job = submit(orch, "toy.yaml", "--trials=500")
    wait_for(lambda: saved_epochs(orch.workspace / "studies"), "a first run")
    assert "Stopped" in orch("study", "stop", "toy").stderr
    wait_for(lambda: not is_queued(job), "the running job to go")
    assert not orch.status()["active"]


def test_a_job_of_two_nodes_finds_its_heads_address_and_fails_if_the_other_cannot_join(tmp_path):
    orch = Orch(tmp_path)
    # Python imports a sitecustomize.py from its path when it starts. This one breaks the second node alone.
    (tmp_path / "sitecustomize.py").write_text("import os\nif 'SLURM_STEP_ID' in os.environ: os._exit(1)\n")
    orch.environment["PYTHONPATH"] = str(tmp_path)
    job = submit(orch, "toy.yaml", "--nodes=2")
    wait_for(lambda: not is_queued(job), "the job to end")
    log = next(tmp_path.glob("orch-toy-*.log")).read_text()
    assert "head is at 127.0.0.1:" in log and "Only 0 of the job's 1 other nodes joined" in log, log
    assert not saved_epochs(orch.workspace / "studies")
