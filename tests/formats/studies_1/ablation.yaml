version: 1
description: What each option adds to a small parser, on dev alone
datasets: [geo_query_split, geo]

model: {width: 64, blocks: 6, heads: 4, feed_forward_ratio: 2, norm: pre, copy: true, dropout: 0.1, word_dropout: 0.05}
training: {learning_rate: 2e-3, bucket_batches: 1, max_epochs: 70, eval_every: 70}

# Nothing is searched: each variant is one trial and its rerun, scored once at the end.
search: {trials: 1, holdout: 0.25, rerun_top: 1, rerun_seeds: 1}
final: {seeds: 0}

variants:
  plain: {}
  grammar: {model.grammar: true}
  entity_swaps: {training.entity_swaps: 0.7}
  phrase_swaps: {training.phrase_swaps: 0.1}
  relative_positions: {model.positions: relative}
  averaging: {training.average_epochs: 10}
  consistency: {training.consistency: 0.5}

profiles:
  cpu: {resources.gpus: 0}
  gpu: {resources.gpus: 0.25}
