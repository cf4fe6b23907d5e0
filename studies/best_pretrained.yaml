version: 4
description: A small parser over a frozen MiniLM, with reranking and lexicons; needs the pretrained extra
datasets: [atis, atis_question_split, geo, geo_question_split, geo_query_split]

model.family: transformer
model: {width: 64, blocks: 4, heads: 4, feed_forward_ratio: 2, norm: pre, dropout: 0.1, word_dropout: 0.05}
model.copy: true
model.grammar: true
model.encoder: sentence-transformers/all-MiniLM-L6-v2
model.encoder_rate: 0
model.rerankers: [matching, coverage]
training: {learning_rate: 2e-3, consistency: 0.5, patience: 1000}
decoding: {beam_size: 10}

per_dataset:
  atis:
    model.positions: relative
    training: {max_epochs: 28, eval_every: 28}
  atis_question_split:
    model.positions: relative
    training: {anonymise: true, max_epochs: 24, eval_every: 24}
  # The next two have too little dev. One trial on a held-out share of train gives their finals the rerankers' weights.
  geo:
    model: {width: 96, dropout: 0.15}
    training: {recombine_phrases: 0.1, max_epochs: 100, eval_every: 100}
    decoding.must_execute: true
    search.trials: 1
  geo_question_split:
    model: {width: 96, dropout: 0.15}
    training: {anonymise: true, recombine_phrases: 0.1, max_epochs: 100, eval_every: 100}
    decoding.must_execute: true
    search.trials: 1
  geo_query_split:
    model.tree_attention: true
    training: {anonymise: true, recombine_phrases: 0.1, max_epochs: 120, eval_every: 120}
    decoding.must_execute: true

search: {trials: 0}
final: {seeds: 3, ensemble: true}

profiles:
  cpu: {resources.gpus: 0}
  gpu: {resources.cpus: 2, resources.gpu_memory: 3}
