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
    wrong = [one for one in predictions if not (answer_match if by_answer else tree_match)(one)] if most else []
    against_running_gold = [prediction for prediction in wrong if not (by_answer and gold_fails(prediction))]
    failing, wrong = len(wrong) - len(against_running_gold), against_running_gold
    verb = "does" if failing == 1 else "do"
    lines = [f"\n{counted(failing, 'gold form')} {verb} not run, so no answer can match."] if failing else []
    if not wrong:
        return "".join(f"{line}\n" for line in lines)
    wrong.sort(key=lambda one: -(one.candidates[0].confidence or 0) if one.candidates else 0)
    rest = f" These are {most}; --show N shows more." if len(wrong) > most else ""
    lines += [f"\n{len(wrong):,} of {len(predictions):,} {'answers' if by_answer else 'forms'} are wrong.{rest}"]
    for one in wrong[:most]:
        confidence = one.candidates[0].confidence if one.candidates else None
        lines += ["", printable(one.question), f"  gold       {printable(one.gold)}"]
        lines.append(f"  predicted  {printable(one.form) or 'nothing'}")
        lines += [] if confidence is None else [f"  confidence {confidence:.2f}"]
    return "\n".join(lines) + "\n"


def check_predictions_file(path: Path) -> None:
    if path.suffix.lower() not in _ENDINGS:
        raise InputError(f"{path}: end the file's name in .csv, .parquet, .txt, .sql or .json, to choose its format.")


def predictions_content(
    predictions: Sequence[Prediction], examples: Sequence[Example], path: Path, with_answers: bool
) -> bytes:
    """`orch score` reads the Parquet and the text file, which has one form a line."""
    if path.suffix.lower() == ".txt":
        return "".join(f"{' '.join(one.form.splitlines())}\n" for one in predictions).encode()
    queries = [" ".join(one.form.replace("\t", " ").splitlines()) or _NO_QUERY for one in predictions]
    if path.suffix.lower() == ".sql":
        return "".join(f"{query}\n" for query in queries).encode()
    if path.suffix.lower() == ".json":
        lines = (query + _BIRD_SEPARATOR + (one.database or "") for query, one in zip(queries, examples, strict=True))
        return json.dumps(dict(enumerate(lines)), indent=1).encode()
    table = predictions_table(predictions, categories(examples))
    if with_answers:
        table = table.append_column("answer_is_right", pa.array([bool(answer_match(one)) for one in predictions]))
    if path.suffix.lower() == ".parquet":
        return parquet_bytes(table)
    table = table.drop_columns("candidates")
    return values_as_csv(table.column_names, (row.values() for row in table.to_pylist())).encode()
