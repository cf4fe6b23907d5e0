version: 4
description: What each option adds to a small parser, cross-validated on train and dev
datasets: [geo_query_split, geo]

model.family: transformer
model: {width: 64, blocks: 6, heads: 4, feed_forward_ratio: 2, norm: pre, copy: true, dropout: 0.1, word_dropout: 0.05}
training: {learning_rate: 2e-3, max_epochs: 70, eval_every: 70}
final: {seeds: 0}

profiles:
  # Nothing is searched: each variant is one trial, scored once at the end.
  cpu: &folds
    model.blocks: 4
    training: {batch_size: 16, max_epochs: 50}
    search: {trials: 1, folds: 4}
    resources.gpus: 0
  gpu: {<<: *folds, resources.gpus: null, resources.cpus: 2, resources.gpu_memory: 4}

variants:
  plain: {}
  lexicon: {datasets: [geo_query_split], training.anonymise: true}
  tree_positions: {model.tree_positions: true}
  tree_attention: {model.tree_attention: true}
  grammar: {model.grammar: true}
  entity_swaps: {training.recombine_words: 0.7}
  phrase_swaps: {training.recombine_phrases: 0.1}
  relative_positions: {model.positions: relative}
  consistency: {training.consistency: 0.5}
