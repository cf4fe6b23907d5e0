"""`orch parse --file`, on questions that have no forms, each with its own database."""

import csv
import io
import json
import re
from pathlib import Path

import pytest

from orchestrator import open_study
from orchestrator.execution.worker import run_job
from tests.support.chat_server import ChatServer, completion
from tests.support.commands import orch
from tests.support.invented import write_small_databases
from tests.support.scripted import drain, launch

PARSE = ("parse", "d/d", "--context-column=evidence", "--file")


def count_of_the_last_table(request):
    table = re.findall(r"(?m)^(\w+)\(", "\n".join(message["content"] for message in request["messages"]))[-1]
    return completion(f"SELECT COUNT(*) FROM {table}")


@pytest.fixture
def server(workspace):
    write_small_databases(Path(), questions=6)
    rows = [row | {"evidence": "none"} for row in json.loads(Path("questions.json").read_text())]
    Path("questions.json").write_text(json.dumps(rows))
    with ChatServer(usual=count_of_the_last_table) as server:
        entry = "name: d, file: questions.json, form_column: query, context_column: evidence"
        model = f"family: prompted, pretrained: m, endpoint: '{server.url}', requests_per_minute: 1e6"
        Path("d.yaml").write_text(
            f"datasets: [{{{entry}, split: database, database: database}}]\n"
            f"model: {{{model}}}\nmetrics: [answer_accuracy]\n"
        )
        drain(launch("final.seeds=1", "decoding.n_best=1", study="d.yaml"), run_job)
        yield server


def test_a_file_like_birds_test_is_parsed_into_what_its_scorer_reads(server):
    counting = {row["db_id"]: row["query"] for row in json.loads(Path("questions.json").read_text())[::-1]}
    first, second, _ = counting
    asked = [(first, "a head is one row"), (second, ""), (first, "")]
    rows = [{"db_id": name, "question": "How many heads?", "evidence": hint, "SQL": ""} for name, hint in asked]
    Path("test.json").write_text(json.dumps(rows))
    queries = [f"SELECT COUNT(*) FROM {counting[name].split('FROM ')[1].split()[0]}" for name, _ in asked]

    assert "Of 3 questions, 0 got no form" in orch(*PARSE, "test.json", "--predictions=predict_test.json").stderr
    assert json.loads(Path("predict_test.json").read_text()) == {
        str(row): f"{queries[row]}\t----- bird -----\t{name}" for row, (name, _) in enumerate(asked)
    }
    assert "a head is one row" in json.dumps(server.requests)
    assert orch(*PARSE, "test.json", "--answer").stdout == "12\n" * 3
    Path("test.csv").write_text(
        "db_id,question,evidence\n" + "".join(f"{name},Heads?,{hint}\n" for name, hint in asked)
    )
    assert orch(*PARSE, "test.csv").stdout.splitlines() == queries

    for arguments, message in [
        (("evaluate", "d/d", "test.json", "--form-column=SQL", "--context-column=evidence"), "orch parse MODEL --file"),
        (("parse", "d/d", "--file=test.json"), "--context-column"),
        (("parse", "d/d", "Heads?", "--question-column=text"), "Give that with --file"),
        ((*PARSE, "test.json", "Heads?"), "not both"),
        ((*PARSE, "test.json", "--predictions=test.json"), "Name another file"),
        ((*PARSE, "test.json", "--predictions=forms.csv"), ".txt, .sql or .json"),
        ((*PARSE, "test.json", "--predictions=forms.sql", "--json"), "Leave out"),
    ]:
        assert message in orch(*arguments, expect=2).stderr


def test_answers_are_given_by_hardness_beside_the_share_of_empty_gold(server):
    reading = ("--form-column=query", "--context-column=evidence", "--json")
    scores = json.loads(orch("evaluate", "d/d", "questions.json", *reading).stdout)
    assert "gold_is_empty" in scores and scores["hardness"]["easy"]["answer_accuracy"] == pytest.approx(1 / 6)
    slices = {row["Slice"]: row for row in csv.DictReader(io.StringIO(open_study("d").report("csv", "slices")))}
    assert (slices["hardness: easy"]["Examples"], slices["hardness: easy"]["Right answers"]) == ("6", "16.67")
    assert "gold_is_empty" in open_study("d").report("csv", "metrics")
