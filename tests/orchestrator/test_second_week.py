"""A parser that uses its database, as rows and examples are added. The test stands in Ray's place."""

import csv
import io
import json
import subprocess
import sys
from pathlib import Path

import pytest

from orchestrator import InputError, open_study
from orchestrator.execution.worker import run_job
from orchestrator.search.promotion import promote
from orchestrator.store.store import Store
from orchestrator.tracking.sync import sync_now
from tests.support.commands import orch
from tests.support.scripted import drain, launch
from tests.support.shop import EXAMPLES, TOWNS, run_sql, write_examples, write_shop
from tests.support.studies import mlflow_runs

STUDY = """
datasets: [{name: shop, file: shop.csv, split: question, database: shop.sqlite}]
model: {width: 32, blocks: 1, dropout: 0.0, norm: pre, copy: true, word_dropout: 0.1}
training: {learning_rate: 1e-2, warmup_steps: 5, batch_size: 8, max_epochs: 25, eval_every: 25}
search: {trials: 1, folds: 2, space: {model.heads: [2, 4]}}
final: {seeds: 1, train_on_dev: true}
"""
FIRST_WEEK = [*EXAMPLES, *((f"Tell me: {question}", form) for question, form in EXAMPLES)]
SECOND_WEEK = [
    (f"{asked} {town} in?", f"SELECT DISTINCT country FROM clients WHERE town = '{town}'")
    for town in TOWNS
    for asked in ("Which country is", "What land is", "What nation is")
]


@pytest.fixture
def shop(workspace):
    write_shop(Path())
    write_examples(Path("shop.csv"), FIRST_WEEK)
    Path("shop.yaml").write_text(STUDY)


def run(*settings, update=False):
    dispatcher = launch(*settings, study="shop.yaml", update=update)
    jobs, (schedule,) = drain(dispatcher, run_job), dispatcher._schedules
    return jobs, promote(schedule.search, schedule.inputs)


def champion_version(workspace):
    sync_now(workspace, "shop")
    client, _ = mlflow_runs(workspace.tracking_uri.reveal(), "shop")
    return int(client.get_model_version_by_alias("shop.shop", "champion").version)


def questions_in_test():
    import pyarrow.parquet as parquet

    (final,) = open_study("shop").status().searches[0].final
    return set(parquet.read_table(final.predictions)["question"].to_pylist())


def test_new_rows_need_no_training_and_every_way_to_ask_gives_confidences_and_abstains(workspace, shop, tmp_path):
    run()
    run_sql("shop.sqlite", "INSERT INTO clients VALUES (9, 'Yusuf Tan', 'Ely', 'England')")
    assert run(update=True) == run() == ([], None)
    asked = ["where does yusuf tan live?", "What is the weather like?"]
    assert orch("parse", "shop/shop", *asked, "--answer", "--min-confidence=0.5").stdout == "Ely\n\n"

    orch("export", "shop/shop", "exported")
    Path("shop.sqlite").rename("moved.sqlite")
    command = [sys.executable, "parse.py", *asked, "--json", "--answer", "--database=../moved.sqlite"]
    printed = subprocess.run([*command, "--min-confidence=0.5"], cwd="exported", capture_output=True, text=True)
    known, unknown = (json.loads(line)["candidates"] for line in printed.stdout.splitlines())
    assert known[0]["answer"] == [["Ely"]] and 0.5 < known[0]["confidence"] < 1 and not unknown
    assert not any(b"Okafor" in path.read_bytes() for path in Path("exported").glob("orch.*"))

    write_examples(Path("later.csv"), [EXAMPLES[0], SECOND_WEEK[0], ("Who is oldest?", "SELECT age FROM clients")])
    options = ["--database=moved.sqlite", "--metric=answer_accuracy", "--predictions=saved.csv"]
    shown = orch("evaluate", "shop/shop", "later.csv", *options).stderr
    assert "1 gold form does not run" in shown and "SELECT age" not in shown
    assert "1 of 3 answers are wrong" in shown and SECOND_WEEK[0][1] in shown
    assert EXAMPLES[0][1] in Path("saved.csv").read_text()


def test_evaluate_and_the_report_give_thresholds_and_errors_by_shape(workspace, shop):
    run()
    lucky = ("Who lives in Leeds?", "SELECT name FROM clients WHERE town = 'Leeds' AND id < 99")
    mislabelled = ("Who lives in Graz?", "SELECT name FROM clients WHERE town = 'Oslo'")
    foreign = ("What is the weather like?", "SELECT 'fine'")
    write_examples(Path("later.csv"), [EXAMPLES[2], lucky, mislabelled, foreign])

    def evaluated(*options):
        return orch("evaluate", "shop/shop", "later.csv", *options)

    scores = json.loads(evaluated("--json").stdout)
    assert (scores["accuracy"], scores["answer_accuracy"], scores["right_by"]) == (0.25, 0.5, "answer")
    assert {"threshold": 0.5, "answered": 0.75, "right": 2 / 3} in scores["thresholds"]
    known, unknown, with_right_answer = scores["shapes"]
    assert known["shape"] == "SELECT name FROM clients WHERE town = □" and known["examples"] == 2
    assert 0 < known["training_examples"] <= 8 and unknown["training_examples"] == 0
    assert known["mistakes"][0]["confidence"] > 0.5 and known["mistakes"][0]["answer_is_right"] is False
    assert with_right_answer["mistakes"][0]["answer_is_right"] is True

    shown = evaluated("--min-confidence=0.5", "--predictions=saved.txt")
    assert "right by answer" in shown.stdout and "75.00%           66.67%  <- --min-confidence" in shown.stdout
    assert "1 of 3 answers are wrong. 1 question was declined." in shown.stderr and foreign[0] not in shown.stderr
    assert f"1 of 2 answers wrong; {known['training_examples']} training examples" in shown.stderr
    assert Path("saved.txt").read_text().splitlines()[3] == ""
    declined = json.loads(evaluated("--min-confidence=1", "--json", "--all-seeds").stdout)
    assert declined["accuracy"] == 0 and declined["thresholds"][-1] == {"threshold": 1, "answered": 0, "right": None}

    row = next(csv.DictReader(io.StringIO(open_study("shop").report("csv", "thresholds"))))
    assert (row["Threshold"], row["Part"], row["Right by"]) == ("0.00", "test", "answer")


def test_grown_data_keeps_its_test_and_the_alias_moves_only_to_a_model_that_is_no_worse(workspace, shop):
    (trial, _), _ = run()
    tested, first_model = questions_in_test(), open_study("shop").status().searches[0].champion_checkpoint
    write_examples(Path("shop.csv"), [*SECOND_WEEK, *FIRST_WEEK])
    with pytest.raises(InputError, match="add --update"):
        run()

    jobs, decision = run("training.max_epochs=1", update=True)
    assert jobs[0].config["model"] == trial.config["model"] and tested < questions_in_test()
    assert "is worse, so the earlier one stays" in decision and champion_version(workspace) == 1
    assert open_study("shop").status().searches[0].champion_checkpoint == first_model

    assert "takes over" in run(update=True)[1] and champion_version(workspace) == 3
    assert orch("parse", "shop/shop", "--answer", "What land is graz in?").stdout == "Austria\n"
    assert "round 3" in open_study("shop").report()

    deployed = open_study("shop").status().searches[0].champion_checkpoint
    (workspace.home / "optuna.db").unlink()
    orch("study", "repair", "shop")
    assert len(Store(workspace).rounds("shop")) == 3
    assert open_study("shop").status().searches[0].champion_checkpoint == deployed
    orch("study", "delete", "shop", "--yes")
    assert not list((workspace.home / "studies").rglob("*.json"))


def test_init_and_both_checks_count_the_gold_queries_that_do_not_run(workspace, shop):
    write_examples(Path("pairs.csv"), [*FIRST_WEEK, ("Who is oldest?", "SELECT age FROM clients")])
    said = "1 of 41 gold queries do not run"
    assert said in orch("study", "init", "pairs.csv", "--database=shop.sqlite").stderr
    assert said in orch("data", "check", "pairs.csv", "--database=shop.sqlite").stdout
    plan = orch("study", "check", "pairs.yaml").stdout
    assert said in plan and "on 3 folds" in plan and "width=64" in plan
