version: 4
datasets: [{name: pets, train: train.tsv, test: test.tsv}]
model: {family: transformer, width: 16, blocks: 1, heads: 2, feed_forward_ratio: 1, norm: pre}
training: {learning_rate: 2e-2, warmup_steps: 5, batch_size: 16, max_epochs: 32, eval_every: 8}
decoding: {beam_size: 2}
search.min_accuracy: 0
search.space.model.dropout: {min: 0.0, max: 0.08}
search: {trials: 3, keep_checkpoints: 1, rerun_top: 1, rerun_seeds: 1}
final: {seeds: 2, ensemble: true}
