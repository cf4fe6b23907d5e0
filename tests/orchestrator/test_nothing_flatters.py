"""Scores that must not be higher than the truth, and choices that must not rest on memorised data."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pyarrow.parquet as parquet
import pytest

from orchestrator import InputError, open_study
from orchestrator.execution.worker import run_job
from tests.support.commands import orch
from tests.support.scripted import NO_TRIALS, drain, launch
from tests.support.studies import TOY_STUDY
from tests.support.toy import EXAMPLES, write_tsv

QUICK = ("search.trials=1", "final.seeds=1", "training.max_epochs=1")
NEW = [
    (f"is the {animal} {colour}", f"( colour {animal} {colour} )")
    for animal in ("yak", "elk", "emu")
    for colour in "abcdefghij"
]


def staged(study, name):
    (path,) = Path("runs/studies", study).glob(f"*/*/{name}.parquet")
    return {row["question"] for row in parquet.read_table(path).to_pylist()}


@pytest.fixture
def last_week(workspace):
    drain(launch(*NO_TRIALS, "final.seeds=1", "training.max_epochs=1"), run_job)
    shutil.copytree(open_study("toy").status().searches[0].champion_checkpoint, "parent")
    Path("child.yaml").write_text(TOY_STUDY + "model.start_from: parent\n")
    return staged("toy", "final_train")


@pytest.mark.parametrize("folds", [(), ("search.folds=3",)])
def test_last_weeks_model_and_thirty_new_examples_choose_on_what_it_has_not_seen(last_week, folds):
    with Path("train.tsv").open("a") as file:
        file.writelines(f"{question}\t{form}\n" for question, form in NEW)
    drain(launch(*QUICK, *folds, study="child.yaml"), run_job)
    dev, new = staged("child", "dev"), {question for question, _ in NEW}
    assert dev <= new and len(dev) == (30 if folds else len(new - staged("child", "train"))) >= 15
    assert staged("child", "final_train") == last_week | new and len(open_study("child").results) == 1


def test_trials_are_refused_where_the_parent_has_seen_every_question(last_week):
    with pytest.raises(InputError, match="trained on all of these questions"):
        launch(*QUICK, study="child.yaml")
    drain(launch(*NO_TRIALS, "final.seeds=1", "training.max_epochs=1", study="child.yaml"), run_job)
    with pytest.raises(InputError, match="trained on all of these questions"):
        launch(*NO_TRIALS, *QUICK, study="child.yaml")


@pytest.mark.parametrize("has_dev", [True, False])
def test_an_ensemble_never_takes_a_members_calibration(workspace, has_dev):
    write_tsv(Path("dev.tsv"), EXAMPLES[1::2] + NEW)
    Path("toy.yaml").write_text(TOY_STUDY.replace("test:", "dev: dev.tsv, test:") if has_dev else TOY_STUDY)
    settings = ("search.trials=1", "search.holdout=0.5", "training.max_epochs=10", "final.ensemble=true")
    drain(launch(*settings), run_job)
    (search,) = open_study("toy").status().searches

    def calibration(run):
        manifest = json.loads(Path(run.checkpoint, "parser.json").read_text())
        return manifest["ranking"]["calibration"]

    assert all(map(calibration, search.final)) and calibration(search.ensemble) not in map(calibration, search.final)
    assert bool(calibration(search.ensemble)) == has_dev


def test_evaluate_compares_in_the_models_language(workspace):
    rows = [(f"is {name} big", f"ask(big({name}),old({name}))") for name in ("hale", "wick", "rye")]
    rows.append(("old big ports", "ask(A,(old(A),big(A)))"))
    write_tsv(Path("train.tsv"), rows)
    write_tsv(Path("few.tsv"), [("old big ports", "ask(B,(big(B),old(B)))"), *rows[:3], *rows[:3]])
    Path("toy.yaml").write_text(TOY_STUDY.replace("test: test.tsv", "language: prolog"))
    drain(launch(*NO_TRIALS, "model.dropout=0.0", "training.max_epochs=80"), run_job)
    evaluated = orch("evaluate", "toy/pets", "few.tsv", "--json")
    assert json.loads(evaluated.stdout)["accuracy"] == 1 and "(prolog)" in evaluated.stderr


def test_another_systems_predictions_are_scored_by_their_answers(workspace):
    with closing(sqlite3.connect("boats.sqlite")) as connection:
        connection.executescript("CREATE TABLE boat (crew); INSERT INTO boat VALUES (2), (5)")
    golds = [
        "SELECT max(crew) FROM boat",
        "SELECT min(crew) FROM boat",
        "SELECT sail FROM boat",
        "SELECT sum(crew) FROM boat WHERE 0",
    ]
    write_tsv(Path("gold.tsv"), [(f"question {number}", gold) for number, gold in enumerate(golds)])
    Path("theirs.txt").write_text("SELECT 5\nSELECT 3\nSELECT sail FROM boat\n\n")
    scores = orch("score", "gold.tsv", "theirs.txt", "--database", "boats.sqlite", "--metric", "precision", "--json")
    expected = {
        "answer_accuracy": 0.25,
        "gold_fails": 0.25,
        "gold_is_empty": 0.25,
        "accuracy": 0.25,
        "precision": 1 / 3,
    }
    assert json.loads(scores.stdout).items() >= expected.items()
    assert "need a database" in orch("score", "gold.tsv", "theirs.txt", "--metric", "gold_fails", expect=2).stderr


def test_a_built_in_set_is_scored_by_its_name_on_the_public_facts(workspace, mirror):
    Path("theirs.txt").write_text("( count $0 ( state:t $0 ) )\n" * 280)
    scores = json.loads(orch("score", "geo", "theirs.txt", "--database", "geo", "--json").stdout)
    assert scores["examples"] == 280 and scores["accuracy"] <= scores["answer_accuracy"] < 0.05 > scores["gold_fails"]


def test_data_check_agrees_with_itself(workspace):
    write_tsv(
        Path("a.tsv"),
        [
            ("boats with 3 masts", "SELECT a FROM boat WHERE masts = 3"),
            ("last", "SELECT a FROM boat LIMIT 1 ORDER BY a"),
        ],
    )
    write_tsv(Path("b.tsv"), [("boats with three masts", "SELECT a FROM boat WHERE masts = 3")])
    report = json.loads(orch("data", "check", "a.tsv", "--test", "b.tsv", "--json").stdout)
    assert (
        report["overlap"]["test"]["templates_in_train"]["count"]
        == report["overlap"]["test"]["forms_in_train"]["count"]
        == 1
    )
    assert report["parts"]["train"]["malformed"]["questions"] == ["last"]
    write_tsv(Path("c.tsv"), [("hop twice", "HOP HOP"), ("spin and hop", "SPIN HOP")])
    assert json.loads(orch("data", "check", "c.tsv", "--json").stdout)["parts"]["train"]["trees"] == 2
