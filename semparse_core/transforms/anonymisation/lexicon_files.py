"""Reads a lexicon: a delimited file of phrase, constant and type, a JSON list, or lines of `PHRASE :- NP : ...`."""

import json
import logging
import re
import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path

from semparse_core.data.readers.cells import (
    Line,
    Previews,
    best_separator,
    filled_lines,
    find_header,
    previews_of,
    split_cell_fault,
)
from semparse_core.data.readers.columns import column_key
from semparse_core.data.readers.json_records import is_json
from semparse_core.data.readers.source import Fault, decode, excerpt, read_bytes, reading
from semparse_core.data.words import clean_text
from semparse_core.transforms.anonymisation.lexicon import Entry, phrase_key

_UNTYPED = "entity"  # the one type of a lexicon that names none
_ADD_HEADER = "Name the columns `phrase`, `constant` and `type` in a header row."
_USUAL_HEADING = re.compile(
    r"(entity)?(phrase|constant|type|name|text|word|term|alias|surface(form)?|mention|value|id|symbol|kind"
    r"|category|class|label|tag|entity|column\d)s?"
)
_ARROW_LINE = re.compile(r"(?P<phrase>.*):-\s*NP\s*:(?P<constant>.*):(?P<type>[^:]*)")

_Placed = tuple[str, Entry]  # a place in the file, such as "line 7", and the entry there

log = logging.getLogger(__name__)


def read_lexicon(path: Path, *, warn: bool = True) -> list[Entry]:
    """Read a lexicon file of any format. With `warn`, log a warning if a phrase has several meanings."""
    with reading(path):
        placed = list(_entries(decode(read_bytes(path)), path))
        if not placed:
            raise Fault("there are no entries in it. Each needs at least a phrase.")
    if warn:
        _warn_of_second_meanings(placed, path)
    return [entry for _, entry in placed]


def _entries(text: str, path: Path) -> Iterator[_Placed]:
    if is_json(text) or re.match(r'\s*\[\s*"', text):
        return _json_entries(text)
    if re.search(r":-\s*NP\s*:", text):
        return _arrow_entries(text)
    return _delimited_entries(text, path)


def _json_entries(text: str) -> Iterator[_Placed]:
    shape = 'Write a list of objects such as {"value": "Port Ellen", "type": "town"}.'
    try:
        items = json.loads(text)
    except json.JSONDecodeError as error:
        raise Fault(f"not valid JSON ({error.msg}). {shape}", f"line {error.lineno}") from None
    except (RecursionError, ValueError):
        raise Fault(f"the JSON nests too deeply or holds too long a number. {shape}") from None
    if not isinstance(items, list):
        raise Fault(f"the JSON is no list. {shape}")
    entries = [
        {column_key(key): value for key, value in item.items()} if isinstance(item, dict) else {"value": item}
        for item in items
    ]
    default_type = None if any("type" in fields for fields in entries) else _UNTYPED
    for number, fields in enumerate(entries, start=1):
        place = f"entry {number}"
        phrase = fields.get("phrase", fields.get("value"))
        cells = [phrase, fields.get("constant", fields.get("value", phrase)), fields.get("type", default_type)]
        if any(type(cell) not in (str, int) for cell in cells):
            raise Fault(f"the value or the type is missing, or is not text. {shape}", place)
        yield _checked([str(cell) for cell in cells], place)


def _arrow_entries(text: str) -> Iterator[_Placed]:
    for number, line in enumerate(text.split("\n"), start=1):
        if found := _ARROW_LINE.fullmatch(line):
            yield _checked(found.groups(), f"line {number}")
        elif line.strip() and not line.lstrip().startswith(("#", "//")):
            raise Fault(
                f"{excerpt(line)} is not `PHRASE :- NP : CONSTANT:TYPE`. Correct it, or start it with `#`.",
                f"line {number}",
            )


def _delimited_entries(text: str, path: Path) -> Iterator[_Placed]:
    previews = previews_of(text)

    def is_header(line: Line) -> bool:
        names = set(map(column_key, line.cells)) - {""}
        return names == {"phrase"} or ("phrase" in names and not names.isdisjoint({"type", "constant"}))

    if found := find_header(previews, is_header):
        separator, header = found
        if len(header.cells) == 1:  # so that a comma is part of a phrase
            separator = "\t"
        yield from _entries_under(header, text, separator, path)
    elif all(previews.values()):
        yield from _headerless_entries(text, _likeliest_separator(previews))


def _entries_under(header: Line, text: str, separator: str, path: Path) -> Iterator[_Placed]:
    """Read the rows of a delimited file whose header names its columns."""
    names = [column_key(cell) for cell in header.cells]
    # With these two columns alone, forms spell each entity as questions do.
    constant = "phrase" if set(names) <= {"phrase", "type", ""} else "constant"
    if "type" not in names and set(names) - {"phrase", "constant", ""}:
        raise Fault(f"no column is called `type`, and another may hold it. {_ADD_HEADER}", header.place)
    wanted = ["phrase", constant, *(["type"] if "type" in names else [])]
    for name in wanted:
        if names.count(name) != 1:
            raise Fault(f"{names.count(name)} columns are called `{name}`. {_ADD_HEADER}", header.place)
    for line in filled_lines(text, separator):
        cells = [line.cell(names.index(name)) for name in wanted]
        if "type" not in names:
            cells.append(_UNTYPED)
        if line.number < header.number:
            log.warning("%s, %s: skipped, being above the header.", path, line.place)
        elif line.cells != header.cells:  # files that were joined repeat their header
            _check_width(line, len(header.cells), separator)
            yield _checked(cells, line.place)


def _headerless_entries(text: str, separator: str) -> list[_Placed]:
    """Read rows of phrase, constant and type, or a list of names. Refuse a file that looks like neither."""
    lines = list(filled_lines(text, separator))
    first = lines[0]
    if sum(bool(_USUAL_HEADING.fullmatch(column_key(cell))) for cell in first.cells) > 1:
        raise Fault(f"this looks like a header with other names. {_ADD_HEADER}", first.place)
    if not any(line.cell(1) for line in lines):  # a list of names
        return [_checked([line.cells[0], line.cells[0], _UNTYPED], line.place) for line in lines]
    if not first.cell(2):
        raise Fault(f"the row has no type. Add it or, if the row is a title: {_ADD_HEADER}", first.place)
    placed = []
    for line in lines:
        # A surplus cell may come of a comma in a phrase, but hardly of a tab.
        _check_width(line, len(first.cells) if separator == "\t" else 3, separator)
        placed.append(_checked([line.cell(column) for column in range(3)], line.place))
    phrases, constants, types = (len(set(column)) for column in zip(*(entry for _, entry in placed), strict=True))
    if len(placed) > 2 and types > min(phrases, constants):
        raise Fault(f"the third column varies too much to be the type. {_ADD_HEADER}", first.place)
    return placed


def _likeliest_separator(previews: Previews) -> str:
    """Return the separator that gives the most rows a third cell."""
    fits = {separator: (sum(bool(line.cell(2)) for line in lines),) for separator, lines in previews.items()}
    place = previews["\t"][0].place
    if any(count for (count,) in fits.values()):
        return best_separator(fits, place, _ADD_HEADER)
    for lines in previews.values():
        with_second_cell = sum(bool(line.cell(1)) for line in lines)
        if 2 * with_second_cell > len(lines):
            raise Fault(f"of two columns, the second may be the constant or the type. {_ADD_HEADER}", place)
    return "\t"  # it is a list of names, so a comma is part of one


def _check_width(line: Line, width: int, separator: str) -> None:
    if any(line.cells[width:]):
        raise split_cell_fault(line, f"{len(line.cells)} cells where {width} are expected", separator)


def _checked(cells: Sequence[str], place: str) -> _Placed:
    """Make an entry of a phrase, a constant and a type, or raise a Fault if one is missing."""
    phrase, constant, kind = map(clean_text, cells)
    # A marker is the type and a number, and has to stay one token in questions and in forms.
    kind = "_".join(re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", kind).lower()))
    for name, content in (("phrase", phrase_key(phrase)), ("constant", constant), ("type", kind)):
        if not content:
            raise Fault(f"the {name} is missing. Fill it in or delete the entry.", place)
    return place, Entry(phrase, constant, kind + "_" if kind[-1].isdigit() else kind)


def _warn_of_second_meanings(placed: Sequence[_Placed], path: Path) -> None:
    first: dict[tuple[str, ...], _Placed] = {}
    unused = []
    for place, entry in placed:
        first_place, meant = first.setdefault(phrase_key(entry.phrase), (place, entry))
        if (meant.constant, meant.type) != (entry.constant, entry.type):
            unused.append(f"{place}: {excerpt(entry.phrase)} has another meaning at {first_place}")
    if unused:
        others = f" ({len(unused) - 1} more entries are like it)" if len(unused) > 1 else ""
        log.warning("%s, %s, which is the one used%s. Make either phrase longer.", path, unused[0], others)
