"""Studies, commands and models on a database that is not copied: a server, a DuckDB file or a large SQLite file."""

import json
import os
import subprocess
import sys
from pathlib import Path

import mlflow
import pandas as pd
import pytest

from orchestrator import load_parser, open_study
from orchestrator.cluster.bundle import bundle_study
from orchestrator.execution.gold_answers import note_changed_answers
from orchestrator.execution.worker import run_job
from orchestrator.study import inputs
from orchestrator.study.planner import Request, StudyPlanner
from semparse_core.base.storage import Folder
from semparse_core.data.database_locations import password_variable
from semparse_core.runs.run_files import RunFiles
from semparse_core.sql import executor, sqlite_files
from tests.support.commands import orch
from tests.support.engines import on
from tests.support.scripted import drain, launch
from tests.support.shop import CLIENTS, EXAMPLES, TOWNS, write_examples

STUDY = """
datasets: [{name: shop, train: shop.csv, test: shop.csv, database: "LOCATION"}]
model: {width: 32, blocks: 1, heads: 2, dropout: 0.0, norm: pre}
training: {learning_rate: 1e-2, warmup_steps: 5, max_epochs: 60, eval_every: 60}
decoding.must_execute: true
metrics: [answer_accuracy]
search.trials: 0
final.seeds: 1
"""
LANGUAGES = {"sqlite": "sql"}
LOCKS = {"sqlite": ["BEGIN EXCLUSIVE"], "postgres": ["BEGIN", "LOCK clients"], "mysql": ["LOCK TABLES clients WRITE"]}


@pytest.fixture
def shop(home, workspace, monkeypatch):
    monkeypatch.setattr(inputs, "MAX_RESOURCE_BYTES", 1)  # so that SQLite's file counts as large
    towns = list(TOWNS.items())
    clients = [(number, name.replace("'", "''"), *towns[number % 4]) for number, name in enumerate(CLIENTS)]
    home.write(
        "CREATE TABLE clients (id INTEGER PRIMARY KEY, name TEXT, town TEXT, country TEXT, note TEXT)",
        "CREATE TABLE orders (id INTEGER PRIMARY KEY, client_id INTEGER, total REAL)",
        *("INSERT INTO clients VALUES ({}, '{}', '{}', '{}', 'kept back 71')".format(*client) for client in clients),
        *(f"INSERT INTO orders VALUES ({number}, {number % 6}, {7.5 * number})" for number in range(12)),
    )
    write_examples(Path("shop.csv"), EXAMPLES)
    Path("shop.yaml").write_text(STUDY.replace("LOCATION", home.location))
    return home


def changes_noted():
    said = []
    note_changed_answers([runner.schedule for runner in launch(study="shop.yaml")._runners], said.append)
    return "".join(said)


def test_a_study_scores_on_the_database_itself_and_its_model_answers_everywhere(shop, workspace, monkeypatch):
    assert not changes_noted()
    drain(launch(study="shop.yaml"), run_job)
    open_study("shop").sync()
    (progress,) = Path("runs/studies").rglob("progress.json")
    assert RunFiles(Folder.at(progress.parent)).progress().test["answer_accuracy"] > 0.9 and not changes_noted()

    shop.write("INSERT INTO clients VALUES (9, 'Gus Tamm', 'Graz', 'Austria', '')")
    assert "2 of the 20 gold queries that were compared now give other answers" in changes_noted()
    assert not changes_noted()
    question = "Where does gus tamm live?"
    assert load_parser("shop/shop").language == LANGUAGES.get(shop.dialect, shop.dialect)
    assert orch("parse", "shop/shop", "--answer", question).stdout == "Graz\n"
    assert json.loads(orch("evaluate", "shop/shop", "shop.csv", "--json").stdout)["answer_accuracy"] > 0.9
    orch("export", "shop/shop", "exported")
    exported = subprocess.run([sys.executable, "-E", "exported/parse.py", "--answer", question], capture_output=True)
    assert exported.stdout == b"Graz\n", exported.stderr
    driver = {"duckdb": "duckdb==", "postgres": "psycopg==", "mysql": "PyMySQL=="}.get(shop.dialect, "")
    assert driver in Path("exported/requirements.txt").read_text()

    monkeypatch.setenv("ORCH_SERVED_DATABASE", shop.location)
    mlflow.set_tracking_uri(workspace.tracking_uri.reveal())
    try:
        served = mlflow.pyfunc.load_model("models:/shop.shop@champion")
    finally:
        mlflow.set_tracking_uri(None)
    assert served.predict(pd.DataFrame([{"question": question}]))["answer"][0] == [["Graz"]]

    secrets = [b"kept back 71", *([shop.url.password.encode()] if shop.url else [])]
    stored = [path for folder in ("runs", "exported") for path in Path(folder).rglob("*") if path.is_file()]
    assert not [path for path in stored if any(secret in path.read_bytes() for secret in secrets)]

    monkeypatch.setattr(executor, "MOST_SECONDS", 2 if shop.dialect == "mysql" else 0.5)  # it waits whole seconds
    monkeypatch.setattr(sqlite_files, "_SECONDS_FOR_A_LOCK", 0.1)
    with shop.writer() as execute:
        for statement in LOCKS.get(shop.dialect, ()):
            execute(statement)
        with pytest.raises(mlflow.MlflowException, match="Try again later") as raised:
            served.predict(pd.DataFrame([{"question": question}]))
    assert raised.value.get_http_status_code() == 503


@on("sqlite", "postgres")
def test_a_run_waits_for_a_locked_database_and_a_command_says_to_try_again(shop, monkeypatch):
    monkeypatch.setattr(executor, "MOST_SECONDS", 0.5)
    monkeypatch.setattr(sqlite_files, "_SECONDS_FOR_A_LOCK", 0.1)
    job = launch(study="shop.yaml").next_job(0)
    Path("predicted.txt").write_text("".join(f"{form}\n" for _, form in EXAMPLES))
    with shop.writer() as execute:
        for statement in LOCKS[shop.dialect]:
            execute(statement)
        assert list(run_job(job))[-1].outcome == "unavailable"
        said = orch("score", "shop.csv", "predicted.txt", "--database", shop.location, expect=1)
    assert "locked by a writer. Try again" in said.stderr and not said.stdout
    scores = json.loads(orch("score", "shop.csv", "predicted.txt", "--database", shop.location, "--json").stdout)
    assert scores["answer_accuracy"] == 1


def test_init_takes_the_dialect_from_the_database_and_a_job_does_not_upload_it(shop, workspace, tmp_path):
    orch("study", "init", "shop.csv", "--database", shop.location, "--output", "new.yaml")
    assert f'language: "{LANGUAGES.get(shop.dialect, shop.dialect)}"' in Path("new.yaml").read_text()
    assert "All 20 gold queries run" in orch("study", "check", "new.yaml").stdout
    (tmp_path / "job").mkdir()
    request = bundle_study(tmp_path / "job", StudyPlanner(Request("new.yaml")), workspace.data_cache, {})
    (entry,) = json.loads((tmp_path / "job" / request.study).read_text())["datasets"]
    assert entry["database"] == shop.location and not list((tmp_path / "job").rglob("database"))


@on("postgres", "mysql")
def test_a_password_in_a_url_is_used_but_not_written_and_a_job_gets_it_from_the_driver(shop, monkeypatch):
    variable, password = password_variable(shop.location), shop.url.password
    job = launch(study="shop.yaml").next_job(0)
    assert job.credentials == {variable: os.environ[variable]} and password not in repr(job)
    monkeypatch.delenv(variable)
    said = orch("study", "init", "shop.csv", "--database", shop.url.render_as_string(False), "--output", "new.yaml")
    assert f"Set {variable}" in said.stderr and password not in said.stderr + Path("new.yaml").read_text()


@pytest.mark.parametrize("url", ["postgresql://me:hunter@127.0.0.1:9/a", "mysql://me@127.0.0.1:9/a?passwd=hunter"])
def test_a_study_file_with_a_password_is_refused(workspace, url):
    Path("shop.yaml").write_text(STUDY.replace("LOCATION", url))
    said = orch("study", "run", "shop.yaml", expect=2).stderr
    assert f"give the password in {password_variable(url)}" in said and "hunter" not in said


@on("sqlite")
def test_init_refuses_a_database_on_which_many_gold_queries_fail(shop):
    foreign = [(f"Who is {name}?", f"SELECT id::text FROM clients WHERE name ~* '{name}'") for name in "abcdefgh"]
    write_examples(Path("shop.csv"), [*EXAMPLES, *foreign])
    said = orch("study", "init", "shop.csv", "--database", shop.location, "--output", "new.yaml", expect=2).stderr
    assert "8 of 28 gold queries do not run" in said and "queries for PostgreSQL, and this database is SQLite" in said
    assert not Path("new.yaml").exists()


@on("sqlite")
def test_skip_columns_holds_on_a_file_that_is_too_large_to_copy(shop):
    Path("shop.yaml").write_text(STUDY.replace('"LOCATION"', f"{shop.location}, skip_columns: [clients.note]"))
    (runner,) = launch(study="shop.yaml")._runners
    database = runner.schedule.inputs.trial_data([]).database
    assert ("clients", "note") not in database.schema().fields and not database.values.of([("clients", "note")])
    assert database.answer("SELECT note FROM clients") is None
    assert "kept back 71" not in str(database.run("SELECT * FROM clients").rows)


@on("sqlite")
def test_a_worker_says_how_far_its_index_has_come_and_which_columns_got_no_room(shop, monkeypatch):
    monkeypatch.setattr("semparse_core.base.progress._SECONDS_TO_THE_FIRST_LINE", 0)
    monkeypatch.setattr("semparse_core.sql.value_index.MOST_BYTES", 4275)
    said, warned = [], []
    dispatcher = launch("training.max_epochs=1", study="shop.yaml", say=said.append)
    for report in run_job(dispatcher.next_job(0)):
        dispatcher.on_report(0, report)
        warned.append(report.warning or "")
    assert any(line.endswith("is indexing the values of the database's columns: 0 of 4.") for line in said)
    assert "The values of clients.note cannot be indexed" in "".join(warned)  # the one that no query names
