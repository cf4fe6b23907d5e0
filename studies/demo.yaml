version: 4
description: A minute on synthetic geography questions, with no network
datasets: [demo]

model: {family: transformer, width: 32, feed_forward_ratio: 2, norm: pre, copy: true}
training: {learning_rate: 5e-3, warmup_steps: 40, max_epochs: 20, eval_every: 5}
decoding: {beam_size: 3}

search:
  trials: 4
  space:
    model.blocks: {min: 6, max: 8}
    model.heads: [2, 4]
    model.dropout: {min: 0.0, max: 0.1, step: 0.05}

final: {seeds: 2}
resources: {cpus: 1}

profiles:
  cpu: {resources.gpus: 0}
  gpu: {resources.cpus: 2, resources.gpu_memory: 2}
