version: 4
description: COGS, and the splits of GeoQuery that test whether a parser composes
datasets: [cogs, geo_funql_standard, geo_funql_template, geo_funql_tmcd, geo_funql_length, geo_query_split]
# The GeoQuery sets share their questions, so their one recipe was fixed on ATIS and on generated data.
model.family: transformer
model: {width: 64, blocks: 4, heads: 8, feed_forward_ratio: 2, norm: pre, dropout: 0.1, word_dropout: 0.05}
model.positions: relative
model.copy: true
model.copy_spans: true
model.grammar: true
model.rerankers: [matching, coverage, induced_grammar, question]
training: {learning_rate: 3e-3, batch_size: 16, max_epochs: 120, eval_every: 120, patience: 1000}
training.recombine_words: 0.5
training.recombine_phrases: 0.5
decoding: {beam_size: 16}
search: {trials: 1, holdout: 0.25}  # the one trial learns the rerankers' weights
per_dataset:
  cogs:  # fixed on sentences that were generated from its training part
    model: {blocks: 2, dropout: 0.05, word_dropout: 0.02}
    model.rerankers: {matching: false, coverage: false, induced_grammar: false, question: false}
    training: {batch_size: 64, max_epochs: 12, eval_every: 12}
    decoding: {beam_size: 4}
    search.trials: 0
  geo_query_split:  # chooses between two recipes on its own dev part
    search: {trials: 2, sampler: grid, pruner: none}
    search.space.model.tree_attention: [false, true]
final: {seeds: 3}
profiles:
  cpu: {resources: {cpus: 1, gpus: 0}}
  gpu: {resources: {cpus: 2, gpu_memory: 3}}
