"""What a data set's entry makes of the task, and of the test scores."""

import csv
import io
from pathlib import Path

import pyarrow.parquet as parquet
import pytest

from orchestrator import InputError, open_study
from orchestrator.execution.worker import run_job
from semparse_core.testing import ANIMALS
from tests.support.documented_plugins import save_documented_files
from tests.support.scripted import drain, launch
from tests.support.toy import EXAMPLES, write_tsv

ENTITIES = """
from semparse_core import register_metric

@register_metric("entities")
def entities(prediction):
    return len(prediction.entities)
"""


@pytest.fixture
def run(workspace):
    def run(entry, more=""):
        settings = "plugins: [nearest.py, entities.py]\nmodel.family: nearest\nsearch.trials: 1\nfinal.seeds: 1\n"
        Path("toy.yaml").write_text(f"datasets: [{{name: pets, train: train.tsv, {entry}}}]\n{settings}{more}")
        drain(launch(), run_job)
        return open_study("toy")

    save_documented_files(".")
    Path("entities.py").write_text(ENTITIES)
    rows = "".join(f"{name}\t{name}\ttown\n" for name in [*ANIMALS, "yak"])
    Path("lexicon.tsv").write_text("phrase\tconstant\ttype\n" + rows)
    return run


def test_an_alias_that_looks_like_a_marker_turns_nothing_off(run):
    alias = ("list every place", "( select town0 ( from places town0 ) )")
    write_tsv(Path("train.tsv"), [*EXAMPLES, alias])
    write_tsv(Path("test.tsv"), [("is the yak red", "( colour yak red )"), alias])
    (result,) = run("test: test.tsv, lexicon: lexicon.tsv", "metrics: entities").results.to_pylist()
    assert (result["test_accuracy"], result["entities"]) == (1, 0.5)


def test_data_that_comes_anonymised_says_so_and_its_parser_takes_raw_questions(run):
    examples = [(f"is the town0 {colour}", f"( colour town0 {colour} )") for colour in "abcdefgh"]
    write_tsv(Path("train.tsv"), examples)
    write_tsv(Path("test.tsv"), examples[:2])
    study = run("test: test.tsv, lexicon: lexicon.tsv, anonymised: true")
    assert study.results["test_accuracy"].to_pylist() == [1]
    assert study.parser().parse(["is the yak c"])[0][0].form == "( colour yak c )"


def test_each_named_test_set_is_scored_and_the_first_is_the_headline(run):
    write_tsv(Path("seen.tsv"), EXAMPLES[1:5])
    study = run("test: {seen: seen.tsv, new: test.tsv}")
    (result,) = study.results.to_pylist()
    assert (result["test_accuracy"], result["seen.accuracy"], result["new.accuracy"]) == (1, 1, 0)
    rows = csv.DictReader(io.StringIO(study.report("csv", "metrics")))
    assert [(row["Test set"], row["Mean"]) for row in rows] == [("seen", "100.00"), ("new", "0.00")]
    assert len(parquet.read_table(next(Path("runs").rglob("predictions-new.parquet")))) == 13


def test_variants_on_shares_of_train_draw_a_learning_curve_with_one_dev(run):
    variants = "variants: {quarter: {train_fraction: 0.25}, half: {}, all: {train_fraction: 1}}"
    study = run("test: test.tsv, train_fraction: 0.5", variants)

    def questions(variant, part):
        return set(parquet.read_table(next(Path("runs").rglob(f"{variant}/*/{part}.parquet")))["question"].to_pylist())

    quarter, half, whole = (questions(name, "final_train") for name in ("quarter", "half", "all"))
    assert quarter < half < whole and len(whole) == 77 and abs(len(half) - 38.5) <= 1 and abs(len(quarter) - 19) <= 1
    assert questions("quarter", "dev") == questions("all", "dev")
    assert not questions("half", "train") & questions("half", "dev")
    assert "25% of train" in study.report("csv")
    with pytest.warns(match="not in MLflow"):
        assert 'aria-label="Test accuracy by share of pets' in study.report()


@pytest.mark.parametrize(
    ("entry", "said"),
    [
        ("train_fraction: 50", "line 1.*train_fraction"),
        ("test: {}", "names no file"),
        ("test: {../up: test.tsv}", "part of a file's name"),
        ("test: {long: tset.tsv}", "Did you mean 'test.tsv'"),
    ],
)
def test_a_bad_entry_is_refused(run, entry, said):
    with pytest.raises(InputError, match=said):
        run(entry)
