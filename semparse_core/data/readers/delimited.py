"""Reads rows of cells, as text files and sheets have. It finds the header, and refuses what is ambiguous."""

import logging
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

from semparse_core.data import limits
from semparse_core.data.readers.cells import (
    Line,
    Previews,
    best_separator,
    filled_lines,
    find_header,
    previews_of,
    split_cell_fault,
)
from semparse_core.data.readers.columns import Columns, column_key
from semparse_core.data.readers.rows import Row, check_size, warn_of_unused_context
from semparse_core.data.readers.source import Fault, excerpt
from semparse_core.logic.languages.proposal import looks_like_sql
from semparse_core.logic.tokens import form_tokens

_ADD_HEADER = "Add a header row that names the columns `question` and `logical_form`."
_OPTIONS = "--question-column and --form-column (`question_column` and `form_column` in a study file)"
_USUAL_HEADING = re.compile(
    r"(id|index|questions?|quer(y|ies)|utterances?|sentences?|text|nl|inputs?|source|src|prompt|intent"
    r"|(logical)?forms?|lf|mr|sql|parse|program|outputs?|targets?|tgt|labels?|answers?|gold|column\d+)"
)
_LABEL = re.compile(r"[^\W\d][\w-]*( [\w-]+){0,2}( \([^()]+\))?")

log = logging.getLogger(__name__)


def delimited_rows(text: str, columns: Columns, file_name: str) -> Iterator[Row]:
    text = re.sub(r"\Asep=[\t,;|]\n", "\n", text)  # written for Excel; the rows themselves show the separator
    _check_row_count(text)
    previews = previews_of(text if text.strip(",;|\t\n ") else "")
    return table_rows(previews, lambda separator: filled_lines(text, separator), columns, file_name)


def _check_row_count(text: str) -> None:
    """Refuse too many rows before any is read, since reading takes far longer than counting."""
    if text.count("\n") > limits.MAX_EXAMPLES:
        outside_quotes = "x".join(text.split('"')[::2]) if text.count('"') % 2 == 0 else text
        check_size(sum(1 for line in outside_quotes.split("\n") if line.strip(",;|\t ")) - 1, 0)


def table_rows(
    previews: Previews, lines: Callable[[str], Iterable[Line]], columns: Columns, file_name: str
) -> Iterator[Row]:
    """Yield a table's examples. The previews decide its layout, and `lines(separator)` then gives all of its rows."""
    if not any(previews.values()):
        raise Fault("there are no examples at its start. Each needs a question and a form.")
    headings = [columns.names[role] for role in ("question", "form") if not columns.names[role].isdecimal()]
    # Where one of the two columns is given by position, the other's name alone marks the header.
    needed = Columns(headings[0], headings[0]) if len(headings) == 1 else columns
    found = find_header(previews, lambda line: len(line.cells) > 1 and needed.count_in(line.cells) == 2)
    if not found and not columns.reads_forms and not any(map(_has_several_columns, previews.values())):
        raise Fault("only one column. Give questions that are one to a line on standard input.")
    separator, header = found or (_likeliest_separator(previews), None)
    preview = previews[separator]
    full = [line for line in preview if line.has_several_cells()]
    if header is None:
        columns, header = _by_position(preview, full, columns, separator, chosen=len(headings) < 2)

    names = header.cells if header else [""] * min(len(line.cells) for line in full)
    indices = columns.locate(names, (header or full[0]).place)
    warn_of_unused_context(names, columns, file_name)
    widths_below = [len(line.cells) for line in preview if header and line.number > header.number]
    padded_width = max(len(names), min(widths_below, default=0))  # some programs end each row with a separator
    for line in lines(separator):
        if header and line.number < header.number:
            _skip_title(line, header, indices, file_name)
        elif line.cells != names:  # files that were joined repeat their header
            _check_cells(line, len(names), padded_width, indices.get("form", len(line.cells)), separator)
            yield Row(line.place, **{role: line.cell(index) for role, index in indices.items()})


def _has_several_columns(preview: Sequence[Line]) -> bool:
    return _most(preview, Line.has_several_cells)


def _skip_title(line: Line, header: Line, indices: dict[str, int], file_name: str) -> None:
    """Warn that a line above the header is skipped, or refuse it if it looks like an example."""
    if "form" in indices and line.cell(indices["question"]) and line.cell(indices["form"]).endswith((")", ";")):
        raise Fault(f"this looks like an example, but the header is on {header.place}. Move the header up.", line.place)
    log.warning("%s, %s: skipped %s, above the header.", file_name, line.place, excerpt(" ".join(line.cells).strip()))


def _by_position(
    preview: list[Line], full: list[Line], columns: Columns, separator: str, chosen: bool
) -> tuple[Columns, Line | None]:
    """Choose the columns of a file that lacks the expected header, and return them with any header that it has.

    Only where the user has `chosen` positions may it have a header with other names. `full` holds the preview's rows
    that have several cells.
    """
    first, placed = full[0], replace(columns, question=columns.question or 1, form=columns.form or 2)
    has_header = separator != " OUT: " and _looks_like_header(first, full[1:])
    if chosen:
        return placed, first if has_header else None
    # If a column was named, or a row has one of the usual names, `locate` raises the Fault that names the other.
    if columns.question or columns.form or columns.count_in(first.cells):
        columns.locate(first.cells, first.place)
    elif columns.count_in(preview[0].cells):
        columns.locate(preview[0].cells, preview[0].place)
    choices = ", ".join(f"{number}: {excerpt(cell, 40)}" for number, cell in enumerate(first.cells[:12], 1))
    if has_header:
        remedy = f"Rename the columns, or choose with {_OPTIONS}. If it is an example: {_ADD_HEADER}"
        raise Fault(
            f"this looks like a header ({choices}), but not `question` and `logical_form`. {remedy}", first.place
        )
    if not preview[0].cell(1):
        problem = "the row lacks a question or a form. Fill it in or delete it; if it is a title:"
        raise Fault(f"{problem} {_ADD_HEADER}", preview[0].place)
    width = min(len(line.cells) for line in full)
    for line in full:
        _check_cells(line, width, len(line.cells), 1, separator)
    if doubt := _doubt(full, separator):
        raise Fault(
            f"{doubt}. Its columns are {choices}. Choose by number with {_OPTIONS}, or add a header.", first.place
        )
    return placed, None


def _doubt(lines: list[Line], separator: str) -> str | None:
    """Say why the first two columns may not be the question and the form. Return None if nothing suggests so."""
    wide = [line for line in lines if any(line.cells[2:])]
    if wide and _most(lines, lambda line: bool(re.fullmatch(r"\S*\d", line.cells[0]))):
        return "the first column holds identifiers, not questions"
    if _most(lines, lambda line: _is_structured(line.cells[0]) and not _is_structured(line.cells[1])):
        return "the first column seems to hold the forms"

    def may_have_a_later_form(line: Line) -> bool:
        return " " in "".join(line.cells[2:]) or column_key(line.cells[0]) == column_key(line.cells[1])

    second_is_structured = _most(lines, lambda line: _is_structured(line.cells[1]))
    later_is_structured = _most(wide, lambda line: any(map(_is_structured, line.cells[2:])))
    if later_is_structured or (not second_is_structured and _most(wide, may_have_a_later_form)):
        return "more than one column could hold the forms"
    is_quoted = any(separator in cell for line in lines for cell in line.cells)
    if separator == "," and not is_quoted and any(not line.cells[1].endswith((")", "]", ";")) for line in wide):
        return "an unquoted `,` may have cut the forms short; if so, put double quotes around them"
    return None


def _check_cells(line: Line, width: int, padded_width: int, form_column: int, separator: str) -> None:
    """Refuse a row that an unquoted separator has split.

    That shows as a surplus cell, or as a form whose brackets close in a later cell.
    """
    form, rest = line.cell(form_column), "".join(line.cells[form_column + 1 :])
    if any(line.cells[width:]) or (rest and len(line.cells) > padded_width):
        raise split_cell_fault(line, f"{len(line.cells)} cells where {width} are expected", separator)
    if separator != "\t" and rest and _open_brackets(form) > 0 > _open_brackets(rest):
        raise split_cell_fault(line, f"the form is cut off at {excerpt(form)}", separator)


def _likeliest_separator(previews: Previews) -> str:
    for separator in ("\t", "|||", " OUT: "):
        if _most(previews.get(separator, []), Line.has_several_cells):
            return separator
    fits = {separator: _fit(preview) for separator, preview in previews.items()}
    place = next(preview[0].place for preview in previews.values() if preview)
    if not any(map(any, fits.values())):
        remedy = "Put a tab, comma or semicolon between each question and its form, or name two files X.src and X.tgt."
        raise Fault(f"only one column. {remedy}", place)
    return best_separator(fits, place, _ADD_HEADER) if len(fits) > 1 else "\t"


def _fit(preview: Sequence[Line]) -> tuple[int, int]:
    """Rate a separator: how many rows it divides into equally many whole cells, and then how many it divides at all."""
    divided = [line for line in preview if line.has_several_cells()]
    whole = (
        line for line in divided if not any(_open_brackets(cell) or cell.count('"') % 2 for cell in line.cells[:2])
    )
    return max(Counter(len(line.cells) for line in whole).values(), default=0), len(divided)


def _looks_like_header(first: Line, others: Sequence[Line]) -> bool:
    def is_labels(line: Line) -> bool:
        return all(_LABEL.fullmatch(cell) for cell in line.cells if cell)

    headings = sum(bool(_USUAL_HEADING.fullmatch(column_key(cell))) for cell in first.cells)
    if headings > 1 or (headings and is_labels(first)):
        return True
    if not is_labels(first) or not others or _most(others, is_labels):
        return False
    # A short form of plain words looks like a heading too, but other forms share its words.
    other_tokens = {token for line in others for token in form_tokens(line.cell(1))}
    return not other_tokens.issuperset(first.cell(1).split())


def _is_structured(cell: str) -> bool:
    """Tell whether a cell looks like a form rather than a question."""
    return looks_like_sql(cell) or cell.rstrip(" .;").endswith((")", "]", "}"))


def _open_brackets(text: str) -> int:
    return text.count("(") - text.count(")")


def _most(lines: Sequence[Line], holds: Callable[[Line], bool]) -> bool:
    """Tell whether something holds of more than half of the lines."""
    return 2 * sum(map(holds, lines)) > len(lines)
