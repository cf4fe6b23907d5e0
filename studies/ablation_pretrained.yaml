version: 4
description: What a pretrained encoder adds to the plain parser of `ablation`; needs the pretrained extra
datasets: [geo_query_split, geo]

model.family: transformer
model: {width: 64, blocks: 4, heads: 4, feed_forward_ratio: 2, norm: pre, copy: true, dropout: 0.1, word_dropout: 0.05}
training: {learning_rate: 2e-3, batch_size: 16, max_epochs: 50, eval_every: 70}
search: {trials: 1, folds: 4}
final: {seeds: 0}

variants:
  plain: {}
  frozen_encoder: &encoder {model.encoder: sentence-transformers/all-MiniLM-L6-v2, model.encoder_rate: 0}
  tuned_encoder:  # fewer epochs, since one costs twenty of the others'
    <<: *encoder
    datasets: [geo_query_split]
    model.encoder_rate: 0.05
    training.max_epochs: 20

profiles:
  cpu: {resources.gpus: 0}
  gpu: {resources.cpus: 2, resources.gpu_memory: 4}
