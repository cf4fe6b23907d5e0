description: A grid of whole learning curves, for tests.benchmarks.samplers to replay
datasets: [geo_query_split]
model: {width: 32, blocks: 1, heads: 4, feed_forward_ratio: 2, norm: pre, copy: true, word_dropout: 0.05}
training: {warmup_steps: 40, max_epochs: 24, eval_every: 3}
decoding.beam_size: 1
search:
  trials: 60
  sampler: grid
  pruner: none
  space:
    training.learning_rate: [0.002, 0.005, 0.01, 0.02, 0.04]
    training.batch_size: [16, 32, 64]
    model.dropout: [0.0, 0.05, 0.1, 0.2]
final.seeds: 0
