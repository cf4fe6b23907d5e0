version: 4
description: T5-small fine-tuned on the GeoQuery query split; needs the pretrained extra
datasets: [geo_query_split]

model: {family: pretrained, pretrained: google-t5/t5-small}
training: {learning_rate: 1e-3, warmup_steps: 30, batch_size: 16, label_smoothing: 0.0, max_epochs: 12, eval_every: 4}
training.precision: bfloat16  # on a CPU without it in hardware, set float32

search: {trials: 0}
final: {seeds: 1}

profiles:
  cpu: {resources.gpus: 0}
  gpu: {resources.gpu_memory: 10}
