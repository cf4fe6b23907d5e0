"""Measures predictions against gold forms, and says how far to trust the result. Nothing here needs torch.

Start with `metrics.py`, whose accuracies `matching.py` defines. `significance.py` has the intervals and tests, and
`thresholds.py` says what a minimum confidence costs and gains. `mistakes.py` groups the errors by the shapes of
`shapes.py`, and `slices.py`, `error_kinds.py` and `differences.py` analyse them further for the report.
`hardness.py` gives a query one of Spider's levels, and `calls.py` compares tool calls part by part.
"""
