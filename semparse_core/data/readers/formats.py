"""Picks the reader for a file of examples, and reads parallel files and predictions."""

from itertools import chain, islice
from pathlib import Path
from typing import get_args

from semparse_core.data.examples import Dataset, Example, Split
from semparse_core.data.own_data_config import Part
from semparse_core.data.readers.binary_tables import columnar_records, without_padding, workbook_rows
from semparse_core.data.readers.cells import PREVIEW_ROWS, SEPARATORS, filled_lines, unquoted
from semparse_core.data.readers.chats import MESSAGES
from semparse_core.data.readers.columns import Columns
from semparse_core.data.readers.delimited import delimited_rows
from semparse_core.data.readers.json_records import check_record_count, is_json, json_records, record_rows
from semparse_core.data.readers.rows import Row, check_size, checked_examples, tidied_form
from semparse_core.data.readers.source import Fault, decode, format_suffix, printable, read_bytes, reading
from semparse_core.data.readers.text2sql import is_text2sql, text2sql_parts, text2sql_rows
from semparse_core.data.words import without_artefacts
from semparse_core.logic.languages import LANGUAGES

_COLUMNAR = (".parquet", ".pq", ".arrow", ".arrows", ".feather", ".ipc")


def read_file(path: Path, columns: Columns, split: Split | None = None) -> "list[Example] | Dataset":
    """Read a file's examples. If the file itself defines `split`, return the data set that this split makes."""
    with reading(path):
        content, name, suffix = read_bytes(path), printable(str(path)), format_suffix(path)
        if suffix in _COLUMNAR:
            rows = record_rows(columnar_records(content, [*columns.names.values(), MESSAGES]), columns, name)
            return checked_examples(row._replace(form=without_padding(row.form)) for row in rows)
        if suffix in (".xlsx", ".xlsm"):
            return checked_examples(workbook_rows(content, columns, name))
        text = decode(content)
        if is_json(text) or suffix in (".json", ".jsonl", ".ndjson"):
            return _read_json(text, columns, split, name)
        return checked_examples(delimited_rows(text, columns, name))


def _read_json(text: str, columns: Columns, split: Split | None, file_name: str) -> "list[Example] | Dataset":
    check_record_count(text)
    remaining = json_records(text)
    first = list(islice(remaining, 1))
    records = chain(first, remaining)
    if not first or not is_text2sql(first[0].value):
        return checked_examples(record_rows(records, columns, file_name))
    if split is None:
        return checked_examples(text2sql_rows(records))
    parts = text2sql_parts(records, split, file_name)
    train, dev, test = (checked_examples(parts[part]) if parts[part] else [] for part in get_args(Part))
    return Dataset(train, dev, test)


def read_parallel_files(questions: Path, forms: Path) -> list[Example]:
    with reading(forms):
        targets = decode(read_bytes(forms)).rstrip().split("\n")
    with reading(questions):
        sources = decode(read_bytes(questions)).rstrip().split("\n")
        if len(sources) != len(targets):
            raise Fault(
                f"it has {len(sources):,} lines, and {forms} has {len(targets):,}. Give each question its form."
            )
        check_size(sum(map(bool, sources)), 0)
        lines = enumerate(zip(sources, targets, strict=True), 1)
        return checked_examples(Row(f"line {number}", *pair) for number, pair in lines if "".join(pair).strip())


def read_predictions(path: Path, expected: int, language: str) -> list[str]:
    """Read exactly `expected` forms: one a line, or a Parquet file's column `prediction`.

    They are cleaned as a data file's forms are, and a blank one is empty.
    """
    with reading(path):
        content = read_bytes(path)
        if format_suffix(path) in _COLUMNAR:
            found = [record.value.get("prediction", 0) for record in columnar_records(content, ["prediction"])]
            if not all(isinstance(cell, str | None) for cell in found):
                raise Fault("it needs one column of text called `prediction`. Rename the column that holds them.")
        else:
            text = decode(content)
            found = text.removesuffix("\n").split("\n") if text else []
            if not any(map(str.strip, found[expected:])):  # blank lines after the last cannot shift any
                found = found[:expected]
            _refuse_further_columns(found, language)
            if format_suffix(path) in (".csv", ".tsv"):
                found = [unquoted(line.strip()) for line in found]
        if len(found) != expected:
            raise Fault(
                f"{len(found):,} predictions for {expected:,} examples. Give one for each example, "
                "in the same order, with no header and with a blank line where there is no prediction."
            )
    return [tidied_form(without_artefacts(form or ""), language) for form in found]


def _refuse_further_columns(lines: list[str], language: str) -> None:
    """Refuse predictions that come as a table of several columns.

    A form may hold any separator. So the lines are a table only if its cells are forms, and most whole lines are not.
    """
    rules = LANGUAGES[language]

    def is_form(text: str) -> bool:
        return len(rules.tokens(text)) > 1 and rules.is_well_formed(text)  # a broken form may end in a single name

    filled = [line for line in lines if line.strip()][:PREVIEW_ROWS]
    for separator in "\t,;":
        rows = [line.cells for line in filled_lines("\n".join(filled), separator, strict=False)]
        widths = set(map(len, rows))
        if len(widths) != 1 or widths == {1}:
            continue
        if sum(map(is_form, filled)) < len(filled) / 2 and all(any(map(is_form, cells)) for cells in rows):
            raise Fault(
                f"every line has {widths.pop()} cells, divided by a {SEPARATORS[separator]}. "
                "Save the column of predictions alone."
            )
