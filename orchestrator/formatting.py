"""Formats numbers, durations and lists for messages and tables."""

import statistics
from collections.abc import Mapping, Sequence

from semparse_core.evaluation.metrics import ACCURACY

MISSING = "-"
MOST_NAMED = 5  # in one sentence


def percent(fraction: float | None) -> str:
    return MISSING if fraction is None else f"{100 * fraction:.2f}"


def points(difference: float | None, digits: int = 2) -> str:
    """Format a difference of two fractions in percentage points, with its sign."""
    return MISSING if difference is None else f"{round(100 * difference, digits) + 0.0:+.{digits}f}"  # never -0.00


def span(low: float, high: float) -> str:
    """Format a bootstrap interval in percent. It has one decimal, since a second would depend on the random draws."""
    return f"{100 * low:.1f} to {100 * high:.1f}"


def mean_percent(fractions: Sequence[float]) -> str:
    return percent(statistics.mean(fractions) if fractions else None)


def deviation_percent(fractions: Sequence[float]) -> str:
    return percent(statistics.stdev(fractions) if len(fractions) > 1 else None)


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def joined(names: Sequence[str]) -> str:
    """Join names as a sentence does: "a, b and c"."""
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def listed(names: Sequence[str], plural: str) -> str:
    """Join the names, or count them where they are many."""
    return f"{len(names)} {plural}" if len(names) > MOST_NAMED else joined(names)


def duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes // 60}h{minutes % 60:02}m" if minutes >= 60 else f"{minutes}m{rest:02}s"


def setting(params: Mapping[str, object]) -> str:
    return " ".join(f"{key.partition('.')[2]}={value}" for key, value in params.items()) or "as given"


def metric_value(metric: str, value: float | None) -> str:
    """Format accuracy in percent, and any other metric in its own unit."""
    if metric == ACCURACY or value is None:
        return percent(value)
    return f"{value:.0f}" if abs(value) >= 1000 else f"{value:.4g}"


def with_remarks(text: str, remarks: Mapping[str, object]) -> str:
    """Return `text`, followed in brackets by each remark whose condition holds."""
    return " ".join([text, *(f"({remark})" for remark, holds in remarks.items() if holds)])


def byte_size(count: float) -> str:
    for unit in ("kB", "MB", "GB"):
        count /= 1000
        if count < 1000:
            return f"{count:.1f} {unit}"
    return f"{count / 1000:.1f} TB"


def dollars(amount: float) -> str:
    return f"{amount:,.{4 if 0 < amount < 0.1 else 2}f} USD"
