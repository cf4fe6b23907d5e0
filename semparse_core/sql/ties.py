"""Which answers a query allows where its ORDER BY leaves rows tied.

The query is run with its ties broken one way and then the other. Wherever both runs have given the same rows so far,
a group of tied rows ends. Within a group any order is right, and a LIMIT may keep any of its rows.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from semparse_core.logic.languages import language_of_dialect
from semparse_core.logic.row_comparison import Row, without_noise
from semparse_core.sql.rewriting import outer_tokens, tokens_of

DIRECTIONS = ("ASC", "DESC")
_LIMIT = re.compile(
    r"(?:LIMIT (?:(?P<skipped>\d+) , )?(?:\d+|ALL) |OFFSET (?P<offset>\d+) (?:ROWS? )?"
    r"|FETCH (?:FIRST|NEXT) (?:\d+ )?ROWS? (?:ONLY|WITH TIES) )*"
)
_FETCHES = {("FETCH", "FIRST"), ("FETCH", "NEXT")}
_WITHOUT_LIMIT = {"oracle", "tsql", "fabric"}
_WITH_NULLS_ALWAYS_LAST = {"duckdb", "clickhouse", "presto", "trino", "athena", "dune"}


class TieBroken(str):
    """A query that has run, with sorting keys added to it. Its column numbers count the columns of its answer."""


@dataclass(frozen=True)
class Window:
    """A query without its last LIMIT, and the first row that the LIMIT keeps."""

    unlimited: str
    is_sorted: bool
    start: int = 0
    language: str = "sql"

    def with_ties_broken(self, columns: int, direction: str, most_rows: int) -> TieBroken:
        """Return the query, sorted last of all by each of its columns."""
        # Only SQLite lets a column's number have a collation.
        order = f"COLLATE BINARY {direction}" if self.language == "sql" else _order(direction, self.language)
        keys = ", ".join(f"{number} {order}" for number in range(1, columns + 1))
        lacks_limit = self.language in _WITHOUT_LIMIT
        limit = f"OFFSET 0 ROWS FETCH FIRST {most_rows} ROWS ONLY" if lacks_limit else f"LIMIT {most_rows}"
        return TieBroken(f"{self.unlimited} {',' if self.is_sorted else 'ORDER BY'} {keys} {limit}")


def window_of(query: str, language: str = "sql") -> Window | None:
    """Return the query's window, or None if it neither sorts nor limits, or if its ties cannot be broken.

    `language` is that of the database, or its dialect.
    """
    language, outer = language_of_dialect(language), outer_tokens(query, language)
    words = [token.word for token in outer]
    index, is_sorted = _start_of_limit(words), ("ORDER", "BY") in pairwise(words)
    limit = _LIMIT.fullmatch("".join(f"{word} " for word in words[index:]))
    if not limit or not index or not (is_sorted or limit[0]) or _sorts_by_all(words):
        return None
    unlimited = query[outer[0].start : outer[index - 1].end]
    if ("DISTINCT", "ON") in pairwise(words):  # further keys would change which rows it keeps
        if is_sorted:
            return None
        unlimited = f"SELECT * FROM ({unlimited}) AS kept"
    return Window(unlimited, is_sorted, int(limit["skipped"] or limit["offset"] or 0), language)


def with_inner_ties_broken(query: str, direction: str, language: str = "sql") -> str:
    """Return the query with each subquery that sorts and limits also sorted by its first column."""
    tokens, limits = tokens_of(query, language), []
    sorting_brackets = {by.bracket for token, by in pairwise(tokens) if (token.word, by.word) == ("ORDER", "BY")}
    for bracket in sorting_brackets - {None}:
        inside = [token for token in tokens if token.bracket == bracket]
        words = [token.word for token in inside]
        if (index := _start_of_limit(words)) < len(words) and not _sorts_by_all(words):
            limits.append(inside[index].start)
    for start in sorted(limits, reverse=True):
        query = f"{query[:start]}, 1 {_order(direction, language)} {query[start:]}"
    return query


def _start_of_limit(words: Sequence[str]) -> int:
    """Return the index at which a query's LIMIT, OFFSET or FETCH starts, or else the number of its words."""
    for index, (before, word, after) in enumerate(zip(["", *words], words, [*words[1:], ""], strict=False)):
        is_limit = word == "LIMIT" or (word == "OFFSET" and after.isdigit()) or (word, after) in _FETCHES
        if is_limit and before != ".":
            return index
    return len(words)


def _sorts_by_all(words: Sequence[str]) -> bool:
    """Return whether it has DuckDB's ORDER BY ALL, which leaves no ties and allows no further key."""
    return " ORDER BY ALL " in f"{' '.join(words)} "


def _order(direction: str, language: str) -> str:
    """Return what follows a sorting key, such that DESC gives exactly the reverse of ASC."""
    return "DESC NULLS FIRST" if direction == "DESC" and language in _WITH_NULLS_ALWAYS_LAST else direction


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
