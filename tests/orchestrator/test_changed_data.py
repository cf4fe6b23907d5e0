"""A change to how the data is divided or read is never ignored in silence."""

from pathlib import Path

import pytest

from orchestrator import InputError
from orchestrator.execution.worker import run_job
from orchestrator.store.store import Store
from tests.support.scripted import drain, launch
from tests.support.shop import EXAMPLES, run_sql, write_examples, write_shop

RECIPE = """
model: {width: 16, blocks: 1, heads: 2}
training: {max_epochs: 1}
decoding: {beam_size: 1}
final.seeds: 1
"""
CORPUS = """
from semparse_core import Corpus, Example, Transform, register_corpus, register_transform

register_transform("idle")(type("Idle", (Transform,), {{"__module__": __name__}}))

def read(files):
    examples = [Example(f"add {{a}} and {{b}}", f"( + {{a}} {{b}} )") for a in range(6) for b in range(6)]
    return {{"train": examples[4:], "test": examples[:4]}}

register_corpus(Corpus(name="additions", description="Sums", read=read, language="sexpr", transforms={transforms}))
"""


def start(entry, *settings, trials=0, **options):
    Path("shop.yaml").write_text(f"datasets: [{{name: shop, {entry}}}]{RECIPE}search.trials: {trials}")
    return launch(*settings, study="shop.yaml", **options)


def present_round(workspace):
    (search,) = Store(workspace).searches("shop")
    return search.definition.round


@pytest.fixture
def shop(workspace):
    write_shop(Path())
    write_examples(Path("shop.csv"), EXAMPLES)


def test_another_rule_for_holding_out_dev_needs_an_update(workspace):
    rows = [(f"size of item{number}", f"( size{' big' * (number % 4)} item{number} )") for number in range(40)]
    write_examples(Path("shop.csv"), rows)
    drain(start("train: shop.csv", trials=1), run_job)

    with pytest.raises(InputError, match="split: was question, is now length"):
        start("train: shop.csv, split: length", trials=1)
    start("train: shop.csv, split: length", trials=1, update=True)
    assert present_round(workspace) == 2


def test_taking_the_database_away_needs_an_update(workspace, shop):
    drain(start("train: shop.csv, database: shop.sqlite"), run_job)

    with pytest.raises(InputError, match="database: was used to look up values"):
        start("train: shop.csv")
    start("train: shop.csv", update=True)
    assert present_round(workspace) == 2


def test_a_database_that_is_added_later_is_said_to_need_an_update(workspace, shop):
    drain(start("train: shop.csv"), run_job)
    said = []
    start("train: shop.csv, database: shop.sqlite", say=said.append)
    assert any("does not look values up" in line and "--update" in line for line in said)


def test_a_corpus_that_asks_for_other_transforms_needs_an_update(workspace):
    Path("additions.yaml").write_text(f"plugins: [additions.py]\ndatasets: [additions]{RECIPE}search.trials: 0")
    Path("additions.py").write_text(CORPUS.format(transforms=()))
    drain(launch(study="additions.yaml"), run_job)

    Path("additions.py").write_text(CORPUS.format(transforms=("idle",)))
    with pytest.raises(InputError, match="transforms"):
        launch(study="additions.yaml")


def test_an_update_is_refused_where_the_earlier_test_questions_are_lost(workspace):
    write_examples(Path("shop.csv"), [(f"size of item{number}", f"( size item{number} )") for number in range(40)])
    drain(start("file: shop.csv, split: question"), run_job)
    for predictions in Path("runs/studies").glob("shop/*/*/final-*/**/predictions*.parquet"):
        predictions.unlink()

    with pytest.raises(InputError, match="which questions were in test"):
        start("file: shop.csv, split: question", "training.max_epochs=2", update=True)


def test_synthetic_pairs_are_refused_without_markers(shop):
    with pytest.raises(InputError, match="synthetic_pairs needs the transform markers"):
        start(
            "train: shop.csv, database: shop.sqlite", "training.synthetic_pairs=9", "training.transforms.markers=false"
        )


def test_skipping_a_column_leaves_a_colleagues_copy_alone(shop, tmp_path, monkeypatch):
    run_sql("shop.sqlite", "ALTER TABLE clients ADD email; UPDATE clients SET email = id || '-secret'")
    monkeypatch.setenv("ORCH_STORAGE", str(tmp_path / "shared"))
    monkeypatch.setenv("ORCH_HOME", str(tmp_path / "theirs"))
    drain(start("train: shop.csv, database: shop.sqlite"), run_job)
    (their_copy,) = (tmp_path / "shared").rglob("resources/orch.database")
    before = their_copy.read_bytes()

    monkeypatch.setenv("ORCH_HOME", str(tmp_path / "ours"))
    start("train: shop.csv, database: shop.sqlite, skip_columns: [clients.email]")
    assert their_copy.read_bytes() == before
