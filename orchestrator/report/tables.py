"""A table of plain text, before any format renders it."""

import re
from dataclasses import dataclass, replace

from orchestrator.formatting import MISSING

Row = tuple[str, ...]
# A number, a duration, an interval, or a mean with its deviation.
_FIGURE = re.compile(r"[-+<]?\d[\d.hms]*(e[-+]\d+)?( to [-+]?[\d.]+| ± [\d.]+)?†?")
# Headings for people, by the column's name in CSV. Programs rely on those names, so they do not change.
_PLAIN_HEADINGS = {
    "In 1": "Right first",
    **{f"In {depth}": f"Among best {depth}" for depth in (2, 3, 5, 10)},
    "Test scorings": "Runs scored on test",
    "In the search": "As a trial",
    "Holm p": "Corrected p",
    "Most confident 80%": "Right, of the surest 80%",
    "String": "Token for token",
    "Renamed": "With any variable names",
}


@dataclass(frozen=True)
class TextTable:
    title: str
    header: Row
    rows: list[Row]
    notes: tuple[str, ...] = ()
    verbatim: tuple[str, ...] = ()  # the columns that hold questions and forms
    best: frozenset[tuple[str, str]] = frozenset()  # the cells to set in bold, by their row's first cell and column
    label: str = ""  # LaTeX's label. A table that has one is typeset for a paper
    for_csv: "TextTable | None" = None  # in its place in CSV, which has no notes and so may need more columns
    caveats: tuple[str, ...] = ()  # notes that a reader must not miss. They come first, and are never folded away

    @property
    def headings(self) -> Row:
        """The header as people see it, in every format but CSV."""
        has_variants = "Search" in self.header and any("/" in row[self.header.index("Search")] for row in self.rows)
        plain = {**_PLAIN_HEADINGS, "Search": "Data set/variant" if has_variants else "Data set"}
        return tuple(plain.get(name, name) for name in self.header)

    @property
    def all_notes(self) -> tuple[str, ...]:
        return (*self.caveats, *self.notes)

    @property
    def numeric(self) -> list[bool]:
        """For each column, whether it holds only figures."""
        return [
            name not in self.verbatim and all(_FIGURE.fullmatch(cell) for cell in self._filled_cells(index))
            for index, name in enumerate(self.header)
        ]

    def without(self, *names: str) -> "TextTable":
        return self._with_indices([index for index, name in enumerate(self.header) if name not in names])

    def with_columns(self, *names: str) -> "TextTable":
        """Return the table with only these columns, in this order."""
        return self._with_indices([self.header.index(name) for name in names])

    def _with_indices(self, kept: list[int]) -> "TextTable":
        header, *rows = (tuple(row[index] for index in kept) for row in (self.header, *self.rows))
        return replace(self, header=header, rows=rows)

    def compact(self) -> "TextTable":
        """Return the table without its empty columns."""
        empty = [name for index, name in enumerate(self.header) if self.rows and not self._filled_cells(index)]
        return self.without(*(name for name in empty if name not in self.verbatim))

    def _filled_cells(self, index: int) -> list[str]:
        return [row[index] for row in self.rows if row[index] not in ("", MISSING)]
