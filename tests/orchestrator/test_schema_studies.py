"""A parser is trained on a folder of databases, and then serves or is fine-tuned on another. No Ray runs here."""

import json
from pathlib import Path

import pytest

from orchestrator import open_study
from orchestrator.execution.worker import run_job
from tests.support.commands import orch
from tests.support.invented import write_small_databases
from tests.support.scripted import drain, launch
from tests.support.shop import run_sql, write_examples, write_shop

SMALL = ("model.width=32", "model.blocks=2", "model.heads=4", "model.dropout=0.05", "training.learning_rate=0.008")
ONE_RUN = ("search.trials=0", "final.seeds=1")
EXACT = "training.precision=float32"  # so that the test does not depend on the processor


@pytest.fixture
def parent(workspace):
    write_small_databases(Path())
    orch("study", "init", "questions.json", "--form-column=query", "--database=database")
    schedule = ("training.max_epochs=40", "training.eval_every=40", "training.batch_size=12", "training.warmup_steps=9")
    drain(launch(*SMALL, *ONE_RUN, EXACT, *schedule, "search.folds=2", study="questions.yaml"), run_job)
    write_shop(Path())
    return "questions/questions"


def test_a_parser_of_other_databases_works_on_a_new_one_and_is_fine_tuned_on_it(parent):
    def answer(model, question):
        return orch("parse", model, question, "--database=shop.sqlite", "--answer").stdout

    assert answer(parent, "What is the mean total of each order?") == "41.25\n"
    assert "is about with --database" in orch("parse", parent, "How many?", expect=2).stderr

    orch("study", "init", "shop.csv", "--database=shop.sqlite", f"--start-from={parent}")
    drain(
        launch(
            "search.trials=1",
            "final.seeds=1",
            "training.learning_rate=0.005",
            EXACT,
            "training.max_epochs=30",
            "training.eval_every=30",
            study="shop.yaml",
        ),
        run_job,
    )
    (final,) = open_study("shop").status().searches[0].final
    assert final.test_metrics["answer_accuracy"] >= 0.75
    run_sql("shop.sqlite", "INSERT INTO clients VALUES (9, 'Yusuf Tán', 'Ely', 'England')")
    reply = json.loads(orch("parse", "shop/shop", "where does yusuf tan live?", "--answer", "--json").stdout)
    assert reply["candidates"][0]["logical_form"] == "SELECT town FROM clients WHERE name = 'Yusuf Tán'"
    assert [(read["typed"], read["taken_for"]) for read in reply["values"]] == [("yusuf tan", "clients.name")]
    assert answer("shop/shop", "") == "\n"
    said = orch("parse", "shop/shop", "Will it rain tomorrow?").stderr
    assert 'does not account for "Will it rain tomorrow?"' in said

    # The parent was asked the same words of another database, which is no leak.
    write_examples(Path("test.csv"), [("How many rows does truck have?", "SELECT COUNT(*) FROM orders")])
    orch(
        "study",
        "init",
        "shop.csv",
        "--test=test.csv",
        "--database=shop.sqlite",
        f"--start-from={parent}",
        "-o",
        "s.yaml",
    )
    orch("study", "check", "s.yaml")


def test_init_says_what_it_needs_to_start_from_a_model(workspace):
    write_shop(Path())
    plain = Path(__file__).parents[1] / "formats" / "models_6" / "database_values"
    assert "Name that with --database" in orch("study", "init", "shop.csv", f"--start-from={plain}", expect=2).stderr
    said = orch("study", "init", "shop.csv", "--database=shop.sqlite", f"--start-from={plain}", expect=2).stderr
    assert "does not read the schema" in said and not Path("shop.yaml").exists()


def test_reading_the_schema_needs_a_database(workspace):
    write_shop(Path())
    Path("shop.yaml").write_text(
        "datasets: [{name: shop, file: shop.csv, split: question}]\nmodel.reads_schema: true\n"
    )
    assert "Give the data set a `database`" in orch("study", "check", "shop.yaml", expect=2).stderr
