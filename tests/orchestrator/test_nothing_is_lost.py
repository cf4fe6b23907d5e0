"""Commands that must not destroy anything, and damage that keeps a file's size."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from mlflow import MlflowClient

from orchestrator import open_study
from orchestrator.execution.worker import run_job
from tests.support.commands import orch
from tests.support.scripted import NO_TRIALS, drain, launch
from tests.support.studies import TOY_STUDY, write_toy_study

QUICK = ("search.trials=1", "final.seeds=1", "training.max_epochs=3")


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("MLFLOW_TRACKING_URI", raising=False)
        patch.chdir(write_toy_study(tmp_path_factory.mktemp("project")).parent)
        drain(launch(*QUICK), run_job)
        open_study("toy").sync()
        return Path.cwd()


@pytest.fixture
def finished(workspace, project):
    """A workspace of its own, and no copy: the original is not there to be found."""
    shutil.copytree(project / "runs", "runs")
    (project / "runs").rename(project / "aside")
    drain(launch(*QUICK), run_job)
    open_study("toy").sync()
    yield workspace
    (project / "aside").rename(project / "runs")


def flip_a_bit(path):
    content = bytearray(path.read_bytes())
    place = len(content) // 2
    while path.suffix == ".json" and content[place : place + 1].isdigit():
        place += 1  # a float's last digit can change and leave its value, and so the record, as it was
    content[place] ^= 1
    path.write_bytes(content)


@pytest.mark.parametrize("command", [("export",), ("report", "--format=csv"), ("report",)])
def test_an_output_never_replaces_data_but_replaces_an_earlier_output(finished, command):
    Path("shop.csv").write_text(data := "question,logical_form\nis the cat red,( colour cat red )\n")
    assert "shop.csv exists" in orch("study", *command, "toy", "-o", "shop.csv", expect=2).stderr
    assert Path("shop.csv").read_text() == data
    for _ in range(2):
        orch("study", *command, "toy", "-o", "out.csv")


@pytest.mark.parametrize("shared", ["studies", "artifacts", "MLFLOW_TRACKING_URI", "ORCH_STORAGE"])
def test_deleting_in_a_copy_spares_what_it_shares_with_the_original(finished, monkeypatch, shared):
    original = Path("runs").resolve()
    if shared.islower():
        (original / shared).symlink_to((original / shared).rename(Path("big-disk").resolve()))
    shutil.copytree(original, "copy", symlinks=True)
    with monkeypatch.context() as patch:
        patch.setenv("ORCH_HOME", "copy")
        patch.delenv("MLFLOW_TRACKING_URI", raising=False)
        settings = {"MLFLOW_TRACKING_URI": f"sqlite:///{original}/mlflow.db", "ORCH_STORAGE": f"{original}/studies"}
        if shared in settings:
            patch.setenv(shared, settings[shared])
        orch("study", "delete", "toy", "--yes")
        assert "no study" in orch("study", "status", "toy", expect=2).stderr
    for model in ("toy/pets", "models:/toy.pets@champion"):
        orch("parse", model, "is the cat red")
    orch("study", "delete", "toy", "--yes")
    assert not list(original.glob("*/toy/**/*.safetensors"))


def test_searches_whose_names_differ_only_in_dots_register_as_two_models(workspace):
    for study, dataset in (("a", "b.c"), ("a.b", "c")):
        Path(f"{study}.yaml").write_text(TOY_STUDY.replace("name: pets", f"name: {dataset}"))
        drain(launch(*NO_TRIALS, "final.seeds=1", "training.max_epochs=1", study=f"{study}.yaml"), run_job)
        for _ in range(2):
            open_study(study).sync()
    models = MlflowClient(workspace.tracking_uri.reveal()).search_registered_models()
    assert [(model.name[:5], model.aliases) for model in models] == [("a.b.c", {"champion": 1})] * 2


@pytest.mark.parametrize(
    "pattern",
    [
        "studies/toy/pets/*/dev.parquet",
        "studies/toy/pets/*/search.json",
        "studies/toy/pets/*/staged.json",
        "studies/toy/pets/*/trial-0/progress.json",
        "studies/toy/pets/*/trial-0/progress.copy.json",
        "studies/toy/pets/*/trial-0/run.json",
        "studies/toy/pets/*/trial-0/run.copy.json",
        "studies/toy/pets/*/final-*/checkpoint-*/weights.safetensors",
        "studies/toy/pets/*/final-*/checkpoint-*/codec.json",
        "studies/toy/pets/*/final-*/predictions.parquet",
        "artifacts/toy/*/artifacts/model/artifacts/checkpoint/weights.safetensors",
    ],
)
def test_repair_names_one_flipped_bit_and_the_next_run_leaves_nothing_wrong(finished, pattern):
    (path,) = Path("runs").glob(pattern)
    flip_a_bit(path)
    assert path.name in orch("study", "repair", "toy").stdout
    drain(launch(*QUICK), run_job)
    assert orch("study", "repair", "toy").stdout == "Nothing is wrong with toy.\n"


def test_weights_with_a_flipped_bit_are_neither_used_nor_uploaded(finished, monkeypatch):
    folder = Path(open_study("toy").status().searches[0].champion_checkpoint)
    flip_a_bit(folder / "weights.safetensors")
    for command in (("parse", "toy/pets", "a"), ("parse", folder, "a"), ("export", folder, "exported")):
        assert "weights.safetensors has changed" in orch(*command, expect=2).stderr
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{Path.cwd()}/empty.db")
    shutil.rmtree("runs/artifacts")
    assert "was not uploaded" in orch("study", "sync", "toy", expect=1).stderr
    assert len(list(Path("runs/artifacts").rglob("weights.safetensors"))) == 1  # the trial's


def test_a_score_that_has_changed_in_optunas_database_is_never_used_and_is_put_right(finished):
    before = open_study("toy").status()
    with closing(sqlite3.connect("runs/optuna.db")) as database, database:
        assert database.execute("UPDATE trial_values SET value = 0.99").rowcount == 1
    assert open_study("toy").status() == before
    orch("study", "sync", "toy")
    with closing(sqlite3.connect("runs/optuna.db")) as database:
        assert database.execute("SELECT value FROM trial_values").fetchall() == [
            (before.searches[0].winner.dev_accuracy,)
        ]


@pytest.mark.parametrize("name", ["paper.tex", "README.md", "index.html"])
def test_a_report_replaces_no_document_that_somebody_wrote_or_edited(finished, name):
    Path(name).write_text("My own words.\n")
    assert f"{name} exists" in orch("study", "report", "toy", "--format=csv", "-o", name, expect=2).stderr
    assert Path(name).read_text() == "My own words.\n"

    Path(name).unlink()
    orch("study", "report", "toy", "--format=csv", "-o", name)
    orch("study", "report", "toy", "--format=latex", "-o", name)
    Path(name).write_text(edited := Path(name).read_text() + "A remark.\n")
    orch("study", "report", "toy", "--format=latex", "-o", name, expect=2)
    assert Path(name).read_text() == edited


def test_predictions_replace_only_the_predictions_that_were_saved_there(workspace):
    drain(launch(*NO_TRIALS, "final.seeds=1", "training.max_epochs=1"), run_job)
    Path("mine.json").write_text(settings := json.dumps({"colour": "red"}, indent=1))
    refused = orch("evaluate", "toy/pets", "test.tsv", "--predictions", "mine.json", expect=2)
    assert "mine.json exists" in refused.stderr and "accuracy" not in refused.stdout  # before any work is paid for
    assert Path("mine.json").read_text() == settings

    Path("out.txt").touch()
    for count in (1, 2):
        Path("few.csv").write_text("question,logical_form\n" + "is the cat red,( colour cat red )\n" * count)
        orch("evaluate", "toy/pets", "few.csv", "--predictions", "out.txt")
        assert Path("out.txt").read_text().count("\n") == count
