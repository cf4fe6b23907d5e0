"""The report's formats, and its tables in order. Apart from their code, so that `orch --help` need not import it."""

FORMAT_NAMES = ("html", "markdown", "latex", "csv")
TABLE_NAMES = (
    "table4",
    "table5",
    "results",
    "winners",
    "grid",
    "significance",
    "metrics",
    "dev",
    "paired",
    "candidates",
    "seeds",
    "objectives",
    "reruns",
    "importance",
    "expected",
    "compute",
    "slices",
    "causes",
    "errors",
    "runs",
)
