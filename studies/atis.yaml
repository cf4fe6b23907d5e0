version: 4
description: Depth, heads and dropout for the two ATIS variants
datasets: [atis, atis_question_split]

# The paper's recipe, which the profile `published` runs. It gives no feed-forward size, batch size, beam width,
# warm-up or patience, so those are ours.
model: {family: transformer, width: 1024, feed_forward_ratio: 4, norm: post}
training: {learning_rate: 3e-4, warmup_steps: 1000, batch_size: 64, max_epochs: 720, patience: 60, eval_every: 5}
decoding: {beam_size: 5}

search:
  trials: 24
  sampler: tpe
  space:
    model.blocks: {min: 6, max: 8}
    model.heads: [8, 16]
    model.dropout: {min: 0.1, max: 0.5, step: 0.05}

final: {seeds: 3}

profiles:
  published:
    description: The paper's recipe and size
    resources: {cpus: 2, gpu_memory: 10}
    search.rerun_top: 3
  gpu:  # as in the study `best`
    description: Our recipe, not the paper's, at width 64 with copying, the grammar and consistency training
    resources: {cpus: 2, gpu_memory: 3}
    model: {width: 64, feed_forward_ratio: 2, norm: pre, copy: true, grammar: true, word_dropout: 0.05}
    model.positions: relative
    training: {learning_rate: 2e-3, warmup_steps: 100, batch_size: 32, precision: tf32}
    training.consistency: 0.5
    training.max_epochs: 40
    training.eval_every: 5
    search.rerun_top: 3
    search.space.model.heads: [4, 8, 16]
    search.space.model.dropout: {min: 0.05, max: 0.2, step: 0.05}
    per_dataset:
      atis_question_split: {training.recombine_words: 0.5}
  cpu:  # the same depth, at a width and with a recipe that learn in minutes
    description: Our recipe, not the paper's, at width 64 with copying
    resources: {cpus: 1, gpus: 0}
    model: {width: 64, feed_forward_ratio: 2, norm: pre, copy: true, word_dropout: 0.05}
    training: {learning_rate: 2e-3, warmup_steps: 100, batch_size: 32}
    training.max_epochs: 24
    training.eval_every: 3
    search.trials: 3
    search.space.model.heads: [4, 8]
    search.space.model.dropout: {min: 0.05, max: 0.15, step: 0.05}
    final.seeds: 1
