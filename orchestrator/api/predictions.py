"""The files in which `orch evaluate` saves its predictions."""

import json
from collections.abc import Sequence
from pathlib import Path

from orchestrator.report.rendering import values_as_csv
from semparse_core.base.errors import InputError
from semparse_core.base.storage import parquet_bytes
from semparse_core.data.examples import Example, categories
from semparse_core.evaluation.metrics import Prediction
from semparse_core.evaluation.predictions import predictions_table, with_answers

_ENDINGS = (".csv", ".parquet", ".txt", ".sql", ".json")
_BIRD_SEPARATOR = "\t----- bird -----\t"
_NO_QUERY = "SELECT"  # to Spider's scorer, a blank line would end a dialogue


def check_predictions_file(path: Path) -> None:
    if path.suffix.lower() not in _ENDINGS:
        raise InputError(f"{path}: end the file's name in .csv, .parquet, .txt, .sql or .json, to choose its format.")


def predictions_content(predictions: Sequence[Prediction], examples: Sequence[Example], path: Path) -> bytes:
    """Return a predictions file in the format that the path's ending names.

    `orch score` reads .parquet and .txt, Spider's scorer reads .sql, and BIRD's reads .json.
    """
    forms = [" ".join(prediction.form.splitlines()) for prediction in predictions]
    if path.suffix.lower() == ".txt":
        return "".join(f"{form}\n" for form in forms).encode()
    queries = [form.replace("\t", " ") or _NO_QUERY for form in forms]
    if path.suffix.lower() == ".sql":
        return "".join(f"{query}\n" for query in queries).encode()
    if path.suffix.lower() == ".json":
        databases = [example.database or "" for example in examples]
        lines = map(_BIRD_SEPARATOR.join, zip(queries, databases, strict=True))
        return json.dumps(dict(enumerate(lines)), indent=1).encode()
    table = with_answers(predictions_table(predictions, categories(examples)), predictions)
    if path.suffix.lower() == ".parquet":
        return parquet_bytes(table)
    table = table.drop_columns("candidates")
    return values_as_csv(table.column_names, (row.values() for row in table.to_pylist())).encode()
