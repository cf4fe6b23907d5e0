version: 4
description: GeoQuery's hard splits, with a frozen MiniLM and markers for names; needs the pretrained extra
datasets: [geo_funql_template, geo_funql_tmcd]
# The recipe of `compositional`, and the two things that published systems on these splits have.
model.encoder: sentence-transformers/all-MiniLM-L6-v2
model.encoder_rate: 0
model.encoder_layers: 4
training.anonymise: true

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
final: {seeds: 3}
profiles:
  cpu: {resources: {cpus: 1, gpus: 0}}
  gpu: {resources: {cpus: 2, gpu_memory: 3}}
