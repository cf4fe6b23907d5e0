"""Studies of a prompted model, and with a database for each question. The test stands in Ray's place."""

import json
import re
from dataclasses import fields
from pathlib import Path

import pytest

from orchestrator import RunError, open_study
from orchestrator.execution.worker import run_job
from semparse_core.families.prompted import connection, keys
from tests.support.chat_server import ChatServer, completion, failure
from tests.support.commands import orch
from tests.support.invented import write_small_databases
from tests.support.scripted import drain, launch
from tests.support.shop import run_sql, write_examples, write_shop

STUDY = """
datasets: [{{name: shop, train: shop.csv, test: later.csv, database: shop.sqlite}}]
metrics: [answer_accuracy]
model: {{family: prompted, pretrained: m, endpoint: "{url}", input_price: 2, output_price: 10}}
model.requests_per_minute: 1e6
decoding.n_best: 1
final.seeds: 2
resources.retries: 1
"""


@pytest.fixture
def server(workspace, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "hunter2-hunter2")
    run_sql(write_shop(Path()), "INSERT INTO clients VALUES (9, 'Yusuf Tán', 'Ely', 'England')")
    write_examples(
        Path("later.csv"), [("where does yusuf tan live?", "SELECT 'Ely'"), ("Who is in Graz?", "SELECT 'x'")]
    )
    with ChatServer() as server:
        Path("shop.yaml").write_text(STUDY.format(url=server.url))
        yield server


def test_an_outage_fails_nothing_no_reply_is_paid_for_twice_and_the_key_is_kept_nowhere(workspace, server, monkeypatch):
    monkeypatch.setattr(connection, "_RETRY_PAUSES", ())
    usual, server.script, server.usual = server.usual, [server.usual], failure(503)
    with pytest.raises(RunError, match="No trial has failed"):
        drain(launch(study="shop.yaml"), run_job)
    answered, server.usual = server.requests[0]["messages"], usual
    server.requests.clear()
    jobs = drain(launch(study="shop.yaml"), run_job)
    asked = [json.dumps(request["messages"]) for request in server.requests]
    assert len(set(asked)) == len(asked) == 3 - 1 + 2 and json.dumps(answered) not in asked

    (search,) = open_study("shop").status().searches
    assert [run.state for run in (*search.trials, *search.final)] == ["complete"] * 3 and search.pretrained == "m"
    for final in search.final:
        assert final.test_metrics["tokens_per_question"] == 110
        assert final.test_metrics["usd_per_question"] == pytest.approx(300e-6)
    others = [getattr(job, field.name) for job in jobs for field in fields(job) if field.name != "credentials"]
    assert "hunter2" not in repr(others) + repr(jobs)
    assert not any(b"hunter2" in path.read_bytes() for path in workspace.home.rglob("*") if path.is_file())

    monkeypatch.setattr(keys, "_named_by_the_user", set())  # as in another process
    assert "If you trust" in orch("parse", search.champion_checkpoint, "Who lives in Ely?", expect=2).stderr
    assert orch("parse", "shop/shop", "Who lives in Leeds?").stdout.startswith("SELECT name FROM clients")


@pytest.mark.parametrize("show_values", [False, True])
def test_values_leave_only_where_the_study_asks_and_check_says_so(server, show_values):
    settings = ["model.show_values=true"] * show_values
    plan = orch("study", "check", "shop.yaml", *(f"--set={one}" for one in settings)).stdout
    assert f"It sends to {server.url}" in plan and ("No value that is read" in plan) != show_values
    assert not server.requests
    drain(launch(*settings, study="shop.yaml"), run_job)
    sent = json.dumps(server.requests, ensure_ascii=False)
    assert "clients(id, name, town, country)" in sent and ("Yusuf Tán" in sent) == show_values


def test_the_estimate_counts_what_the_endpoint_charges(server):
    estimate = json.loads(orch("study", "check", "shop.yaml", "--estimate", "--json").stdout)
    assert estimate["usd"] == pytest.approx((3 + 2) * 300e-6)  # the second seed's replies are the first's


def test_accuracy_is_drawn_against_cost_beside_one_of_ours(server):
    ours = "{model: {width: 16, blocks: 1, heads: 2}, training.max_epochs: 1}"
    study = Path("shop.yaml").read_text().replace("answer_accuracy", "usd_per_question")
    Path("shop.yaml").write_text(
        re.sub(r"(?m)^model: (.*)\nmodel\..*$", rf"variants: {{big: {{model: \1}}, ours: {ours}}}", study)
    )
    drain(launch("search.trials=0", "final.seeds=1", study="shop.yaml"), run_job)
    assert "Test accuracy on shop against usd_per_question" in open_study("shop").report()


def test_each_question_is_answered_on_its_own_database_which_training_never_saw(workspace):
    def from_the_schema(request):
        table = re.findall(r"(?m)^(\w+)\(", "\n".join(message["content"] for message in request["messages"]))[-1]
        return completion(f"SELECT COUNT(*) FROM {table}")

    write_small_databases(Path(), questions=6)
    said = orch("study", "init", "questions.json", "--form-column=query", "--database=database").stderr
    assert "All 18 gold queries run" in said and "12 train, 0 dev, 6 test" in said
    assert 'split: "database"' in Path("questions.yaml").read_text()
    with ChatServer(usual=from_the_schema) as server:
        entry = "name: d, file: questions.json, form_column: query, split: db_id"
        entry += ', database: "database/{db_id}/{db_id}.sqlite"'
        model = f"family: prompted, pretrained: m, endpoint: '{server.url}', requests_per_minute: 1e6"
        Path("d.yaml").write_text(f"datasets: [{{{entry}}}]\nmodel: {{{model}}}\nmetrics: [answer_accuracy]\n")
        drain(launch("final.seeds=1", "decoding.n_best=1", study="d.yaml"), run_job)
        scores = open_study("d").status().searches[0].final[0].test_metrics
        assert (scores["gold_fails"], scores["answer_accuracy"]) == (0, pytest.approx(1 / 6))

        for name in ("spider.sql", "bird.json"):
            orch("evaluate", "d/d", "questions.json", "--form-column=query", "--predictions", name)
        assert "is about with --database" in orch("parse", "d/d", "How many?", expect=2).stderr
        assert orch("parse", "d/d", "How many?", "--database=database/zoo/zoo.sqlite", "--answer").stdout == "12\n"
    assert json.loads(Path("bird.json").read_text())["0"] == "SELECT COUNT(*) FROM animal\t----- bird -----\tzoo"
    scored = orch("score", "questions.json", "spider.sql", "--form-column=query", "--database=database", "--json")
    assert json.loads(scored.stdout)["answer_accuracy"] == pytest.approx(1 / 6)

    Path("database/zoo/zoo.sqlite").unlink()
    assert "has no database called 'zoo'" in orch("study", "check", "d.yaml", expect=2).stderr


def test_a_family_that_reads_only_text_is_given_the_schema_and_values_as_text(workspace):
    write_small_databases(Path(), questions=6)
    orch("study", "init", "questions.json", "--form-column=query", "--database=database")
    settings = ("model.reads_schema=false", "search.trials=1", "training.max_epochs=1", "final.seeds=1")
    drain(launch(*settings, study="questions.yaml"), run_job)
    (final,) = open_study("questions").status().searches[0].final
    words = json.loads(Path(final.checkpoint, "codec.json").read_text())["source_words"]
    assert final.test_metrics["gold_fails"] == 0 and "=" in words


def test_a_worker_without_a_key_gets_the_drivers(workspace, server, monkeypatch):
    job = launch(study="shop.yaml").next_job("1")
    monkeypatch.delenv("OPENAI_API_KEY")  # as on the shipped clusters, where only the head has secrets
    assert list(run_job(job))[-1].outcome == "complete"
    assert {request["key"] for request in server.requests} == {"Bearer hunter2-hunter2"}
    assert "hunter2" not in repr(job)
