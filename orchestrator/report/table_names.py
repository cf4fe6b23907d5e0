"""The names of the report's formats and of its tables, in order.

They are kept apart from the tables' code, so that `orch --help` need not import that.
"""

FORMAT_NAMES = ("html", "markdown", "latex", "csv")
TABLE_NAMES = (
    "table4",
    "table5",
    "results",
    "winners",
    "effects",
    "grid",
    "significance",
    "metrics",
    "dev",
    "paired",
    "thresholds",
    "candidates",
    "seeds",
    "objectives",
    "reruns",
    "expected",
    "compute",
    "slices",
    "arguments",
    "causes",
    "shapes",
    "errors",
    "runs",
)
