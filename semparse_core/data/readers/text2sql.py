"""Reads the format of text2sql-data (Finegan-Dollak et al. 2018): each query with its sentences and their parts."""

import logging
import re
from collections.abc import Iterable, Iterator
from typing import Any

from pydantic import BaseModel, Field, ValidationError

from semparse_core.data.examples import Split
from semparse_core.data.readers.json_records import Record
from semparse_core.data.readers.rows import Row
from semparse_core.data.readers.source import Fault, excerpt

OWN_SPLITS = ("question", "query")
# The smaller corpora have ten folds for cross-validation in place of parts.
_PARTS = {"train": "train", "dev": "dev", "test": "test", "8": "dev", "9": "test"} | {
    str(fold): "train" for fold in range(8)
}

log = logging.getLogger(__name__)


class _Variable(BaseModel):
    name: str
    example: str = ""


class _Sentence(BaseModel):
    text: str
    variables: dict[str, str] = {}
    part: str = Field(default="", alias="question-split")


class _Query(BaseModel):
    sql: list[str] = Field(min_length=1)
    sentences: list[_Sentence]
    variables: list[_Variable] = []
    part: str = Field(default="", alias="query-split")


def is_text2sql(first_record: Any) -> bool:
    return isinstance(first_record, dict) and {"sentences", "sql"} <= first_record.keys()


def text2sql_rows(records: Iterable[Record]) -> Iterator[Row]:
    return (row for row, _ in _labelled_rows(records))


def text2sql_parts(records: Iterable[Record], split: Split, file_name: str) -> dict[str, list[Row]]:
    """Return the rows of train, dev and test, as the file assigns them in this split."""
    parts: dict[str, list[Row]] = {"train": [], "dev": [], "test": []}
    excluded = 0
    for row, labels in _labelled_rows(records):
        label = labels[split]
        if label == "exclude":
            excluded += 1
        elif label in _PARTS:
            parts[_PARTS[label]].append(row)
        else:
            raise Fault(f"`{split}-split` is {excerpt(label)}. Make it train, dev or test.", row.place)
    if excluded:
        log.warning("%s: left out %d questions that it marks `exclude`.", file_name, excluded)
    return parts


def _labelled_rows(records: Iterable[Record]) -> Iterator[tuple[Row, dict[Split, str]]]:
    """Yield each sentence's row, with the part that each split assigns it to."""
    for place, value in records:
        try:
            query = _Query.model_validate(value)
        except ValidationError as error:
            first = error.errors()[0]
            field = ".".join(map(str, first["loc"])) or "the record"
            raise Fault(f"not a text2sql-data entry ({field}: {first['msg']}). Correct it.", place) from None
        examples = {variable.name: variable.example for variable in query.variables if variable.example}
        for number, sentence in enumerate(query.sentences, start=1):
            values = examples | {name: text for name, text in sentence.variables.items() if text}
            # Further queries are equivalent to the first, which is the one that the corpus's authors use.
            row = Row(f"{place}, sentence {number}", _fill(sentence.text, values), _fill(query.sql[0], values))
            yield row, {"question": sentence.part, "query": query.part}


def _fill(text: str, values: dict[str, str]) -> str:
    """Replace the names of variables by their values."""
    return re.sub(r"\w+", lambda word: values.get(word[0], word[0]), text)
