"""Which answers a query allows where its ORDER BY leaves rows tied.

The query is run with its ties broken one way and then the other. Wherever both runs have given the same rows so far,
a group of tied rows ends. Within a group any order is right, and a LIMIT may keep any of its rows.
"""

from collections import Counter
from collections.abc import Iterator, Sequence

from semparse_core.logic.row_comparison import Row, without_noise


def is_allowed(found: Sequence[Row], rising: Sequence[Row], falling: Sequence[Row], start: int) -> bool:
    """Whether `found` can be the rows from `start` on."""
    found, rising, falling = without_noise(found, rising, falling)
    for first, last in _tied_groups(rising, falling):
        kept = found[max(first - start, 0) : max(last - start, 0)]
        # The two differ only in a last group that was too long to read whole.
        if kept and not Counter(kept) <= Counter(rising[first:last]) | Counter(falling[first:last]):
            return False
    return start + len(found) <= min(len(rising), len(falling))


def _tied_groups(rising: Sequence[Row], falling: Sequence[Row]) -> Iterator[tuple[int, int]]:
    first = 0
    surplus: Counter[Row] = Counter()
    for last, (one, other) in enumerate(zip(rising, falling, strict=False), 1):
        for row, change in ((one, 1), (other, -1)):
            surplus[row] += change
            if not surplus[row]:
                del surplus[row]
        if not surplus:
            yield first, last
            first = last
    yield first, len(rising)
