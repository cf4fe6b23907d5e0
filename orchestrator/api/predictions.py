"""The files in which `orch evaluate` and `orch parse` save their predictions."""

import json
from collections.abc import Sequence
from pathlib import Path

from orchestrator.report.rendering import values_as_csv
from semparse_core.base.errors import InputError
from semparse_core.base.storage import parquet_bytes
from semparse_core.data.examples import Example, categories
from semparse_core.evaluation.metrics import Prediction
from semparse_core.evaluation.predictions import predictions_table, with_answers

_ENDINGS_FOR_FORMS = (".txt", ".sql", ".json")
_ENDINGS = (".csv", ".parquet", *_ENDINGS_FOR_FORMS)
_BIRD_SEPARATOR = "\t----- bird -----\t"
_NO_QUERY = "SELECT"  # to Spider's scorer, a blank line would end a dialogue


def check_predictions_file(path: Path) -> None:
    if path.suffix.lower() not in _ENDINGS:
        raise InputError(f"{path}: end the file's name in .csv, .parquet, .txt, .sql or .json, to choose its format.")


def check_forms_file(path: Path) -> None:
    if path.suffix.lower() not in _ENDINGS_FOR_FORMS:
        raise InputError(f"{path}: end the file's name in .txt, .sql or .json, to choose its format.")


def predictions_content(predictions: Sequence[Prediction], examples: Sequence[Example], path: Path) -> bytes:
    """Return a predictions file in the format that the path's ending names. `orch score` reads .parquet."""
    if path.suffix.lower() in _ENDINGS_FOR_FORMS:
        return forms_content([prediction.form for prediction in predictions], examples, path)
    table = with_answers(predictions_table(predictions, categories(examples)), predictions)
    if path.suffix.lower() == ".parquet":
        return parquet_bytes(table)
    table = table.drop_columns("candidates")
    return values_as_csv(table.column_names, (row.values() for row in table.to_pylist())).encode()


def forms_content(forms: Sequence[str], examples: Sequence[Example], path: Path) -> bytes:
    """Return a file of the forms alone. `orch score` reads .txt, Spider's scorer .sql, and BIRD's .json."""
    lines = [" ".join(form.splitlines()) for form in forms]
    if path.suffix.lower() == ".txt":
        return "".join(f"{line}\n" for line in lines).encode()
    queries = [line.replace("\t", " ") or _NO_QUERY for line in lines]
    if path.suffix.lower() == ".sql":
        return "".join(f"{query}\n" for query in queries).encode()
    databases = [example.database or "" for example in examples]
    entries = map(_BIRD_SEPARATOR.join, zip(queries, databases, strict=True))
    return json.dumps(dict(enumerate(entries)), indent=1).encode()
