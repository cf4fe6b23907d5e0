"""Which answers a query allows where its ORDER BY leaves rows tied.

The query is run with its ties broken one way and then the other. Wherever both runs have given the same rows so far,
a group of tied rows ends. Within a group any order is right, and a LIMIT may keep any of its rows.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from semparse_core.logic.row_comparison import Row, without_noise
from semparse_core.sql.rewriting import tokens_of

DIRECTIONS = ("ASC", "DESC")
_LIMIT = re.compile(r"LIMIT (?:(?P<skipped>\d+) , )?\d+(?: OFFSET (?P<offset>\d+))?")


class TieBroken(str):
    """A query that has run, with sorting keys added to it. Its column numbers count the columns of its answer."""


@dataclass(frozen=True)
class Window:
    """A query without its last LIMIT, and the first row that the LIMIT keeps."""

    unlimited: str
    is_sorted: bool
    start: int = 0

    def with_ties_broken(self, columns: int, direction: str, most_rows: int) -> TieBroken:
        """Return the query, sorted last of all by each of its columns."""
        keys = ", ".join(f"{number} COLLATE BINARY {direction}" for number in range(1, columns + 1))
        return TieBroken(f"{self.unlimited} {',' if self.is_sorted else 'ORDER BY'} {keys} LIMIT {most_rows}")


def window_of(query: str) -> Window | None:
    """Return the query's window, or None if it neither sorts nor limits, or if its limit is no plain number."""
    outer = [token for token in tokens_of(query) if token.bracket is None and token.word not in ("", ";")]
    words = [token.word for token in outer]
    if "LIMIT" not in words:
        return Window(query[: outer[-1].end], is_sorted=True) if "ORDER" in words else None
    index = words.index("LIMIT")
    if not (limit := _LIMIT.fullmatch(" ".join(words[index:]))):
        return None
    start = int(limit["skipped"] or limit["offset"] or 0)
    return Window(query[: outer[index - 1].end], "ORDER" in words, start)


def with_inner_ties_broken(query: str, direction: str) -> str:
    """Return the query with each subquery that sorts and limits also sorted by its first column."""
    tokens = tokens_of(query)
    sorting_brackets = {token.bracket for token in tokens if token.word == "ORDER"} - {None}
    for token in reversed(tokens):
        if token.word == "LIMIT" and token.bracket in sorting_brackets:
            query = f"{query[: token.start]}, 1 {direction} {query[token.start :]}"
    return query


def is_allowed(found: Sequence[Row], rising: Sequence[Row], falling: Sequence[Row], start: int) -> bool:
    """Return whether `found` can be the rows from `start` on, given the rows with their ties broken each way."""
    found, rising, falling = without_noise(found, rising, falling)
    for first, last in _tied_groups(rising, falling):
        kept = found[max(first - start, 0) : max(last - start, 0)]
        # The two differ only in a last group that was too long to read whole.
        if kept and not Counter(kept) <= Counter(rising[first:last]) | Counter(falling[first:last]):
            return False
    return start + len(found) <= min(len(rising), len(falling))


def _tied_groups(rising: Sequence[Row], falling: Sequence[Row]) -> Iterator[tuple[int, int]]:
    """Yield where each group of tied rows starts and ends."""
    first = 0
    surplus: Counter[Row] = Counter()  # how much more often `rising` has had each row than `falling`
    for last, (rising_row, falling_row) in enumerate(zip(rising, falling, strict=False), 1):
        for row, change in ((rising_row, 1), (falling_row, -1)):
            surplus[row] += change
            if not surplus[row]:
                del surplus[row]
        if not surplus:
            yield first, last
            first = last
    yield first, len(rising)
