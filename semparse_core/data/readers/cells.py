"""Splits delimited text into cells and finds its separator, for files of examples and for lexicons alike."""

import csv
import io
import re
from collections.abc import Callable, Iterator, Mapping
from itertools import islice
from typing import NamedTuple

from semparse_core.data.limits import MAX_COLUMNS
from semparse_core.data.readers.source import Fault, blocks

SEPARATORS = {"\t": "tab", "|||": "triple bar", " OUT: ": "OUT:", ",": "comma", ";": "semicolon", "|": "bar"}
PREVIEW_ROWS = 50
_QUOTED = re.compile(r'"((?:[^"]|"")*+)"')

# The default of 128 KiB is too little for an extra column that holds a schema or a document.
csv.field_size_limit(max(csv.field_size_limit(), 2**24))


class Line(NamedTuple):
    """A row of cells, with the number of the line on which it starts."""

    number: int
    cells: list[str]

    @property
    def place(self) -> str:
        return f"line {self.number}"

    def cell(self, index: int) -> str:
        return self.cells[index] if index < len(self.cells) else ""

    def has_several_cells(self) -> bool:
        """Tell whether more than one of its cells holds anything."""
        return sum(map(bool, self.cells)) > 1


Previews = dict[str, list[Line]]  # by separator


def previews_of(text: str) -> Previews:
    """Return the first rows as each separator would divide them."""
    for block, place in blocks(text):
        if "\n" not in block and max(map(block.count, "\t,;|")) > MAX_COLUMNS:
            raise Fault(f"the row is over the limit of {MAX_COLUMNS:,} cells. Put each example on a line.", place())
    return {mark: list(islice(filled_lines(text[: 2**20], mark, strict=False), PREVIEW_ROWS)) for mark in SEPARATORS}


def find_header(previews: Previews, is_header: Callable[[Line], bool]) -> tuple[str, Line] | None:
    """Return the first header in the previews, after the separator that divides it."""
    for separator, lines in previews.items():
        for line in lines:
            if is_header(line):
                return separator, line
    return None


def best_separator(fits: Mapping[str, tuple[int, ...]], place: str, remedy: str) -> str:
    """Choose the separator that fits best, for a file without a header.

    One that text seldom holds wins a tie. A tie between the others is refused.
    """
    best, second = sorted(fits, key=fits.__getitem__, reverse=True)[:2]
    if best in ",;|" and fits[best] == fits[second]:
        raise Fault(f"the columns may be divided by a {SEPARATORS[best]} or a {SEPARATORS[second]}. {remedy}", place)
    return best


def split_cell_fault(line: Line, finding: str, separator: str) -> Fault:
    """Return the Fault for a cell that an unquoted separator has split."""
    remedy = f"Put double quotes around any text that holds a {SEPARATORS[separator]}"
    return Fault(f"{finding}. {remedy}, and give every column a name in a header row.", line.place)


def filled_lines(text: str, separator: str, strict: bool = True) -> Iterator[Line]:
    """Yield the rows that hold anything. Without `strict`, as for a preview, misplaced quotes are no error."""
    is_plain = len(separator) > 1 or (separator == "\t" and not _is_quoted_tsv(text))
    lines = _plain(text, separator) if is_plain else _quoted(text, separator, strict)
    for line in lines:
        cells = [cell.strip().strip("\ufeff\u200b") for cell in line.cells]
        if any(cells):
            yield Line(line.number, cells)


def unquoted(cell: str) -> str:
    """Return the cell without the double quotes that a spreadsheet may have put around the whole of it."""
    return found[1].replace('""', '"') if (found := _QUOTED.fullmatch(cell)) else cell


def _is_quoted_tsv(text: str) -> bool:
    """Tell whether a TSV file quotes its cells as CSV does.

    Spreadsheets do. Most programs do not, and then a cell may simply start with a quote.
    """
    try:
        return '"' in text and sum(1 for _ in csv.reader(io.StringIO(text), delimiter="\t", strict=True)) > 0
    except csv.Error:
        return False


def _plain(text: str, separator: str) -> Iterator[Line]:
    for number, line in enumerate(io.StringIO(text), start=1):
        if separator == " OUT: ":
            line = line.lstrip().removeprefix("IN:")
        yield Line(number, [unquoted(cell) for cell in line.rstrip("\n").split(separator)])


def _quoted(text: str, separator: str, strict: bool) -> Iterator[Line]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, strict=strict, skipinitialspace=separator != "\t")
    number = 1
    try:
        for cells in reader:
            if strict and separator == "\t" and any("\t" in cell and "\n" in cell for cell in cells):
                problem = "a quote opens here and closes on a later line, so this may be one row or several."
                raise Fault(f"{problem} Close the quote, or save the file as CSV.", f"line {number}")
            yield Line(number, cells)
            number = reader.line_num + 1
    except csv.Error as error:
        problem = (
            "a cell is too long, or its quote is never closed. Shorten it or close the quote."
            if "field limit" in str(error)
            else "a cell starts with a quote but does not end with one. "
            'Put quotes around the whole cell and double those inside it: "the ""Big Apple""".'
        )
        if strict:
            raise Fault(problem, f"line {number}") from None
