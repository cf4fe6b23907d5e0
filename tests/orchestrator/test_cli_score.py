import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner

from orchestrator.cli.score import score
from semparse_core.base.errors import InputError
from tests.support.shop import run_sql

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


@pytest.mark.parametrize("space", ["\u00a0", "\u202f", "\u3000", " \t"])
def test_white_space_outside_literals_is_read_as_in_a_data_file(folder, space):
    query = "SELECT id FROM town WHERE name = {}"
    gold = query.format("'a b'")
    (folder / "gold.csv").write_text(f"question,logical_form\nx,{gold}\ny,{gold}\n")
    spaced = query.replace(" ", space)
    (folder / "out.txt").write_text(spaced.format("'a b'") + "\n" + spaced.format(f"'a{space}b'"))
    run_sql("towns.sqlite", "CREATE TABLE town (id, name); INSERT INTO town VALUES (1, 'a b')")
    scores = json.loads(run("gold.csv", "out.txt", "--database", "towns.sqlite", "--json"))
    assert (scores["accuracy"], scores["answer_accuracy"]) == (0.5, 0.5)


def test_a_column_that_a_spreadsheet_saved_loses_its_quoting(folder):
    quoted = '"SELECT id, name FROM town WHERE name = ""Ely"""'
    (folder / "gold.csv").write_text(f"question,logical_form\nx,{quoted}\ny,SELECT 1\n")
    (folder / "out.csv").write_text(f"{quoted}\nSELECT 1\n")
    assert json.loads(run("gold.csv", "out.csv", "--json"))["accuracy"] == 1


@pytest.mark.parametrize(("line", "separator"), [("{},", "comma"), ("7;{}", "semicolon"), ("{}\tshop", "tab")])
def test_predictions_with_a_further_column_are_refused_and_not_scored_as_wrong(folder, line, separator):
    queries = ["SELECT id FROM town WHERE size > 1", "SELECT id FROM town WHERE size > 2"]
    (folder / "gold.csv").write_text(f"question,logical_form\nx,{queries[0]}\ny,{queries[1]}\n")
    (folder / "out.csv").write_text("\n".join(map(line.format, queries)))
    with pytest.raises(InputError, match=f"out.csv: every line has 2 cells, divided by a {separator}"):
        run("gold.csv", "out.csv")


def test_forms_that_all_hold_a_comma_are_no_table(folder):
    (folder / "gold.csv").write_text('question,logical_form\nx,"SELECT 1, 2"\ny,"SELECT 3, 4"\n')
    (folder / "out.csv").write_text("SELECT 1, 2\nSELECT 3, FROM\n")
    assert json.loads(run("gold.csv", "out.csv", "--json"))["accuracy"] == 0.5
