"""What a study will cost, and what it has spent.

model.py prices the runs that a search has still to do; the estimate, the time left and the budget all ask it.
budget.py counts what has been spent. Start with `CostModel.remaining`.
"""
