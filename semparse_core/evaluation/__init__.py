"""Measures predictions against gold forms, and says how far to trust the result. Nothing here needs torch.

Start with `metrics.py`, whose accuracies `matching.py` defines. `significance.py` has the intervals and tests, and
`slices.py`, `error_kinds.py` and `differences.py` analyse the errors for the report.
"""
