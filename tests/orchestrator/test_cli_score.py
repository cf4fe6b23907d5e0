import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner

from orchestrator.cli.score import score
from semparse_core.base.errors import InputError

GOLD = "question,logical_form\na,( and x y )\nb,( and x y )\nc,( lambda $0 ( f $0 ) )\nd,( g )\n"
PREDICTIONS = ["(and x y)", "( and y x )", "( lambda $1 ( f $1 ) )", ""]
SCORES = {"examples": 4, "accuracy": 0.5, "string_accuracy": 0.25, "renamed_accuracy": 0.75}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "gold.csv").write_text(GOLD)
    return tmp_path


def run(*arguments):
    return CliRunner().invoke(score, arguments, catch_exceptions=False).stdout


@pytest.mark.parametrize(("start", "ending", "end"), [("", "\n", "\n"), ("\ufeff", "\r\n", "\r\n\r\n\r\n")])
def test_a_blank_line_is_a_wrong_prediction(folder, start, ending, end):
    (folder / "out.txt").write_bytes((start + ending.join(PREDICTIONS) + end).encode())
    assert json.loads(run("gold.csv", "out.txt", "--json")) == SCORES
    assert run("gold.csv", "out.txt").split()[:4] == ["examples", "4", "accuracy", "50.00%"]


@pytest.mark.parametrize(("text", "count"), [("", 0), ("a\nb\nc\n", 3), ("a\n\nb\nc\nd\n", 5)])
def test_another_number_of_predictions_is_refused(folder, text, count):
    (folder / "out.txt").write_text(text)
    with pytest.raises(InputError, match=f"out.txt: {count} predictions for 4 examples"):
        run("gold.csv", "out.txt")


def test_a_predictions_table_serves_as_predictions_and_as_gold():
    golds = [line.split(",")[1] for line in GOLD.splitlines()[1:]]
    table = pa.table({"question": list("abcd"), "gold": golds, "prediction": [*PREDICTIONS[:3], None]})
    pq.write_table(table, "out.parquet")
    assert json.loads(run("gold.csv", "out.parquet", "--json")) == SCORES
    assert json.loads(run("out.parquet", "out.parquet", "--form-column", "gold", "--json")) == SCORES
    pq.write_table(table.drop_columns("prediction"), "out.parquet")
    with pytest.raises(InputError, match="called `prediction`"):
        run("gold.csv", "out.parquet")


def test_ill_formed_predictions_are_wrong_rather_than_refused(folder):
    (folder / "out.txt").write_text("( and x y\n" + "(" * 5000 + "\n)\n( g )")
    assert json.loads(run("gold.csv", "out.txt", "--json"))["accuracy"] == 0.25
