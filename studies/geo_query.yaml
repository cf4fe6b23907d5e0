version: 4
description: Depth, heads and dropout for the three GeoQuery variants
datasets: [geo, geo_question_split, geo_query_split]

# The paper's recipe, which the profile `published` runs. It gives no feed-forward size, batch size, beam width,
# warm-up or patience, so those are ours.
model: {family: transformer, width: 1024, feed_forward_ratio: 4, norm: post}
training: {learning_rate: 3e-4, warmup_steps: 1000, batch_size: 32, max_epochs: 720, patience: 120, eval_every: 20}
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
  gpu:
    description: Our recipe, not the paper's, at width 128 with copying, the grammar, recombination and more
    resources: {cpus: 2, gpu_memory: 3}
    model: {width: 128, feed_forward_ratio: 2, norm: pre, copy: true, grammar: true, word_dropout: 0.05}
    model.rerankers: [matching, coverage]
    training: {learning_rate: 1.2e-3, warmup_steps: 100, precision: tf32}
    training.consistency: 0.5
    training.recombine_phrases: 0.1
    training.max_epochs: 120
    training.eval_every: 12
    decoding: {beam_size: 10}
    search.rerun_top: 3
    search.space.model.heads: [4, 8, 16]
    search.space.model.dropout: {min: 0.1, max: 0.3, step: 0.05}
    per_dataset:  # `geo` is anonymised, so it has no entities to swap
      geo_question_split: {training.recombine_words: 0.5}
      geo_query_split: {training.recombine_words: 0.5}
  cpu:  # the paper's depth, at a width that learns in seconds, and with the options that cost next to nothing
    description: Our recipe, not the paper's, at width 64 with Muon, copying, the grammar, recombination and more
    resources: {cpus: 1, gpus: 0}
    model: {width: 64, feed_forward_ratio: 2, norm: pre, copy: true, grammar: true, word_dropout: 0.05}
    model.rerankers: [matching, coverage]
    training: {optimiser: muon, learning_rate: 0.012, warmup_steps: 40, batch_size: 32, precision: bfloat16}
    training.recombine_phrases: 0.1
    training.max_epochs: 30
    training.eval_every: 30  # once, so that no trial is paused and every setting gets the same training
    decoding: {beam_size: 10}
    search.trials: 6  # the fewest that try each value of each key equally often
    search.space.model.heads: [4, 8]
    search.space.model.dropout: {min: 0.05, max: 0.15, step: 0.05}
    per_dataset:
      geo_question_split: {training.recombine_words: 0.5}
      geo_query_split: {training.recombine_words: 0.5}
