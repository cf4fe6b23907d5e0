description: A grid of whole learning curves, for tests.benchmarks.samplers to replay
datasets: [geo_query_split]
model: {width: 64, blocks: 2, heads: 4, feed_forward_ratio: 2, norm: pre, copy: true, word_dropout: 0.05}
training: {bucket_batches: 1, precision: bfloat16, max_epochs: 36, eval_every: 4}
search:
  trials: 30
  sampler: grid
  pruner: none
  space:
    training.learning_rate: {min: 0.001, max: 0.021, step: 0.004}
    model.dropout: {min: 0.0, max: 0.4, step: 0.1}
final.seeds: 0
