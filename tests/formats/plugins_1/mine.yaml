datasets: [demo]
plugins: [nearest.py, recall.py]
model: {family: nearest}
search:
  trials: 3
  objective: token_recall
  space:
    model.unmatched_cost: [0.25, 1.0, 4.0]
final: {seeds: 1}
