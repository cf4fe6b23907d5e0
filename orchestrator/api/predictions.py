"""What `orch evaluate` shows and saves of single predictions."""

import json
from collections.abc import Sequence
from pathlib import Path

import pyarrow as pa

from orchestrator.formatting import counted
from orchestrator.report.rendering import values_as_csv
from semparse_core.base.errors import InputError
from semparse_core.base.storage import parquet_bytes
from semparse_core.data.examples import Example, categories
from semparse_core.data.readers.source import printable
from semparse_core.evaluation.metrics import Prediction, answer_match, gold_fails, tree_match
from semparse_core.evaluation.predictions import predictions_table

_ENDINGS = (".csv", ".parquet", ".txt", ".sql", ".json")
_BIRD_SEPARATOR = "\t----- bird -----\t"
_NO_QUERY = "SELECT"  # to Spider's scorer, a blank line would end a dialogue


def wrong_examples(predictions: Sequence[Prediction], most: int, by_answer: bool) -> str:
    """List the wrong predictions, the most confident first, since those mislead a user most."""
    if not most:
        return ""
    is_right = answer_match if by_answer else tree_match
    unmatched = [prediction for prediction in predictions if not is_right(prediction)]
    wrong = [prediction for prediction in unmatched if not (by_answer and gold_fails(prediction))]
    wrong.sort(key=lambda prediction: _confidence(prediction) or 0, reverse=True)

    lines = []
    if failing_gold := len(unmatched) - len(wrong):
        verb = "does" if failing_gold == 1 else "do"
        lines.append(f"\n{counted(failing_gold, 'gold form')} {verb} not run, so no answer can match.")
    if wrong:
        rest = f" These are {most}; --show N shows more." if len(wrong) > most else ""
        lines.append(f"\n{len(wrong):,} of {len(predictions):,} {'answers' if by_answer else 'forms'} are wrong.{rest}")
    for prediction in wrong[:most]:
        lines += ["", printable(prediction.question), f"  gold       {printable(prediction.gold)}"]
        lines.append(f"  predicted  {printable(prediction.form) or 'nothing'}")
        if (confidence := _confidence(prediction)) is not None:
            lines.append(f"  confidence {confidence:.2f}")
    return "".join(f"{line}\n" for line in lines)


def _confidence(prediction: Prediction) -> float | None:
    return prediction.candidates[0].confidence if prediction.candidates else None


def check_predictions_file(path: Path) -> None:
    if path.suffix.lower() not in _ENDINGS:
        raise InputError(f"{path}: end the file's name in .csv, .parquet, .txt, .sql or .json, to choose its format.")


def predictions_content(
    predictions: Sequence[Prediction], examples: Sequence[Example], path: Path, with_answers: bool
) -> bytes:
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
    table = predictions_table(predictions, categories(examples))
    if with_answers:
        are_right = [bool(answer_match(prediction)) for prediction in predictions]
        table = table.append_column("answer_is_right", pa.array(are_right))
    if path.suffix.lower() == ".parquet":
        return parquet_bytes(table)
    table = table.drop_columns("candidates")
    return values_as_csv(table.column_names, (row.values() for row in table.to_pylist())).encode()
