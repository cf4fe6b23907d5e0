version: 4
description: The recipe chosen on dev for each of the paper's five data sets
datasets: [atis, atis_question_split, geo, geo_question_split, geo_query_split]

model.family: transformer
model: {width: 64, blocks: 6, heads: 4, feed_forward_ratio: 2, norm: pre, dropout: 0.1, word_dropout: 0.05}
model.copy: true
model.grammar: true
training: {learning_rate: 2e-3, consistency: 0.5, patience: 1000}

per_dataset:
  atis:
    model.positions: relative
    training: {max_epochs: 40, eval_every: 5}
  atis_question_split:
    model.positions: relative
    training: {recombine_words: 0.5, max_epochs: 32, eval_every: 4}
  # The next two have too little dev to choose an epoch on, so they are scored at the end only.
  geo:
    model: {width: 128, dropout: 0.2}
    training: {learning_rate: 1.2e-3, recombine_phrases: 0.1, max_epochs: 120, eval_every: 120}
  geo_question_split:
    training: {recombine_words: 0.5, recombine_phrases: 0.1, max_epochs: 160, eval_every: 160}
  geo_query_split:  # as in the study `compositional`
    model: {blocks: 4, heads: 8, positions: relative, copy_spans: true}
    model.rerankers: [matching, coverage, induced_grammar, question]
    training: {learning_rate: 3e-3, batch_size: 16, consistency: 0.0, max_epochs: 120, eval_every: 120}
    training.recombine_words: 0.5
    training.recombine_phrases: 0.5
    decoding: {beam_size: 16}
    search: {trials: 2, sampler: grid, pruner: none}
    search.space.model.tree_attention: [false, true]
search: {trials: 0}
final: {seeds: 3, ensemble: true}

profiles:
  cpu: {resources.gpus: 0}
  gpu: {resources.cpus: 2, resources.gpu_memory: 3}
