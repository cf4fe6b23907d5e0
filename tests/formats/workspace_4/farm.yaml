version: 3
datasets: [{name: farm, train: train.csv, test: test.csv, context_column: place, lexicon: names.csv}]
model: {width: 16, blocks: 1, heads: 2, feed_forward_ratio: 1, norm: pre, dropout: 0.0, copy: true}
training: {learning_rate: 2e-2, warmup_steps: 5, batch_size: 16, max_epochs: 24, eval_every: 12, recombine_words: 0.3}
search: {trials: 2, sampler: grid, holdout: 0.4}
model.rerankers: [induced_grammar]
search.space.model.rerankers.matching: [true, false]
final: {seeds: 2, ensemble: true}
