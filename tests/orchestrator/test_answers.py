"""Answers, from the study file to `orch parse`, with the test in Ray's place."""

import json
import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest

from orchestrator import InputError, load_parser
from orchestrator.execution.worker import run_job
from orchestrator.store.status import read_status
from semparse_core import Candidate
from tests.support.commands import orch
from tests.support.scripted import drain, launch
from tests.support.toy import write_tsv

PETS = {"tom": 3, "rex": 5, "kit": 3}
EXAMPLES = [
    *((f"how old is {name}", f"SELECT age FROM pet WHERE name = '{name}'") for name in (*PETS, "nobody")),
    ("who is three", "SELECT name, age FROM pet WHERE age = 3"),
    ("what colours are there", "SELECT colour FROM pet"),
]
STUDY = """
datasets: [{name: pets, train: train.tsv, test: test.tsv, database: pets.sqlite}]
model: {width: 32, blocks: 1, heads: 2, dropout: 0.0, norm: pre}
training: {learning_rate: 1e-2, warmup_steps: 5, max_epochs: 60, eval_every: 60}
search: {trials: 0}
final.seeds: 1
metrics: [answer_accuracy]
"""


@pytest.fixture
def pets(workspace):
    with closing(sqlite3.connect("pets.sqlite")) as connection, connection:
        connection.execute("CREATE TABLE pet (name, age)")
        connection.executemany("INSERT INTO pet VALUES (?, ?)", PETS.items())
    write_tsv(Path("train.tsv"), EXAMPLES)
    write_tsv(
        Path("test.tsv"), [("how old is tom", "SELECT 3"), ("how old is rex", "SELECT 4"), EXAMPLES[3], EXAMPLES[5]]
    )
    Path("pets.yaml").write_text(STUDY)


def test_a_study_scores_answers_and_its_model_gives_them(workspace, pets):
    drain(launch(study="pets.yaml"), run_job)
    (search,) = read_status(workspace, "pets").searches
    scores = {"answer_accuracy": 0.5, "gold_fails": 0.25, "gold_is_empty": 0.25}
    assert search.final[0].test_metrics == scores

    assert orch("parse", "pets/pets", "--answer", "how old is rex", "who is three").stdout == "5\ntom, 3; kit, 3\n"
    assert "colour" not in orch("parse", "pets/pets", "--n-best=5", "what colours are there").stdout
    listed = json.loads(orch("parse", "pets/pets", "--answer", "--json", "who is three").stdout)["candidates"]
    assert listed[0]["answer"] == [["tom", 3], ["kit", 3]]
    evaluated = orch("evaluate", "pets/pets", "test.tsv", "--metric", "answer_accuracy", "--json", "--all-seeds")
    assert json.loads(evaluated.stdout).items() >= scores.items()

    folder = search.champion_checkpoint
    Path("pets.sqlite").rename("other.sqlite")
    assert "is gone. Give one" in orch("parse", folder, "--answer", "who is three", expect=2).stderr
    assert orch("parse", folder, "--answer", "--database", "other.sqlite", "how old is rex").stdout == "5\n"


def test_decoding_passes_over_candidates_that_do_not_run(workspace, pets):
    drain(
        launch(
            "decoding.must_execute=true",
            "training.transforms.sql_aliases=false",  # which would respell the forms below
            "training.max_epochs=1",
            "final.seeds=2",
            "final.ensemble=true",
            study="pets.yaml",
        ),
        run_job,
    )
    Path("pets.sqlite").unlink()
    parser = load_parser("pets/pets")
    unknown_function = "SELECT years(age) FROM pet"  # which fits the schema, and may be for another engine
    for forms, best in [([unknown_function, "SELECT 1"], "SELECT 1"), (["SELECT", unknown_function], unknown_function)]:
        inner = SimpleNamespace(parse=lambda *_, forms=forms: [[Candidate(form, 0.0) for form in forms]])
        [found] = replace(parser, proposer=replace(parser.proposer, parser=inner)).parse(["a question"])
        assert [candidate.form for candidate in found] == [best]


def test_answers_without_a_database_are_refused_before_any_trial(workspace, pets):
    with pytest.raises(InputError, match="the data set has no database"):
        launch("search.objective=answer_accuracy")
    Path("pets.yaml").write_text(STUDY.replace("database:", "language: tokens, database:"))
    with pytest.raises(InputError, match="can answer only SQL"):
        launch(study="pets.yaml")


def test_a_geo_model_answers_a_raw_question_from_the_public_facts(workspace, mirror):
    Path("g.yaml").write_text(
        "datasets: [geo]\ntrain_fraction: 0.2\nmodel.family: tisp\ntraining.max_epochs: 2\ndecoding.beam_size: 8\n"
        "search: {trials: 1, objective: answer_accuracy}\nfinal.seeds: 0\n"
    )
    drain(launch(study="g.yaml"), run_job)
    (trial,) = read_status(workspace, "g").searches[0].trials
    assert trial.dev_metrics["answer_accuracy"] > trial.dev_accuracy > 0.3
    assert orch("parse", "g/geo", "--answer", "Which states border Maine?").stdout == "new hampshire\n"
