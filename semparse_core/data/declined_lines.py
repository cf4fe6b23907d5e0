"""Adds unlabelled lines to a data set of tool calls, as examples that get no call."""

import logging
from dataclasses import replace
from pathlib import Path

from semparse_core.base.errors import InputError
from semparse_core.data.duplicates import question_key
from semparse_core.data.examples import Dataset, Example, forms
from semparse_core.data.readers import Columns, read_file
from semparse_core.data.readers.rows import Row, checked_examples
from semparse_core.data.readers.source import Fault, decode, excerpt, format_suffix, read_bytes, reading
from semparse_core.logic.json_values import calls_of
from semparse_core.logic.languages import JSON

_TABLE_SUFFIXES = (".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".parquet", ".xlsx")

log = logging.getLogger(__name__)


def with_declined_lines(dataset: Dataset, path: Path, question_column: str | int | None) -> Dataset:
    """Add a file's lines to the training part. One that any part has already keeps the form that it has there."""
    training_forms = forms(dataset.train)
    if dataset.language != JSON or all(calls_of(form) is None for form in training_forms):
        raise InputError(
            "Lines to decline are for tool calls, where the form `[]` says that no tool fits. For other forms, leave "
            "them out, and decline with `orch parse --min-confidence`."
        )
    labelled = {question_key(example.question): example for part in dataset.parts().values() for example in part}
    lines = {question_key(line): line for line in _lines(path, question_column)}
    if called := [line for key, line in lines.items() if key in labelled and calls_of(labelled[key].form)]:
        log.warning(
            "%s: %d of its lines have a call among the examples, and keep it, such as %s.",
            path,
            len(called),
            excerpt(called[0]),
        )
    form = "null" if training_forms.count("null") > training_forms.count("[]") else "[]"
    added = [Example(line, form) for key, line in lines.items() if key not in labelled]
    return replace(dataset, train=dataset.train + added)


def _lines(path: Path, question_column: str | int | None) -> list[str]:
    """Read the questions of a data file, or else each line of a text."""
    if format_suffix(path) in _TABLE_SUFFIXES:
        examples = read_file(path, Columns(question_column, reads_forms=False))
        assert not isinstance(examples, Dataset)  # no split was asked for
        return [example.question for example in examples]
    with reading(path):
        numbered = enumerate(decode(read_bytes(path)).split("\n"), 1)
        rows = [Row(f"line {number}", line) for number, line in numbered if line.strip(" \t\xa0\ufeff\u200b")]
        if not rows:
            raise Fault("there are no lines in it. Write one on each line that no tool fits.")
        return [example.question for example in checked_examples(rows)]
