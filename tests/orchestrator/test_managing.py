"""Listing, comparing, exporting, retraining, deleting and moving studies that were really trained."""

import csv
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pyarrow.parquet as parquet
import pytest
from mlflow import MlflowClient

import orchestrator
from orchestrator import open_study
from orchestrator.execution.worker import run_job
from orchestrator.store.locks import holding_study
from tests.support.commands import orch
from tests.support.disks import read_only
from tests.support.documented_plugins import save_documented_files
from tests.support.scripted import NO_TRIALS, drain, launch, scripted
from tests.support.studies import write_toy_study

QUESTION, FORM = "is the cat red", "( colour cat red )"


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = write_toy_study(tmp_path_factory.mktemp("project")).parent
    (folder / "weak.yaml").write_text((folder / "toy.yaml").read_text().replace("name: pets", "name: animals"))
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("MLFLOW_TRACKING_URI", raising=False)
        patch.chdir(folder)
        drain(launch("search.trials=2", "training.max_epochs=30"), run_job)
        drain(launch(*NO_TRIALS, "training.max_epochs=1", study="weak.yaml"), run_job)
        Path("runs/logs").mkdir()
        for name in ("toy", "weak"):
            Path(f"runs/logs/{name}.log").write_text("Finished.\n")
            open_study(name).sync()
    return folder


@pytest.fixture
def finished(workspace, project):
    shutil.copytree(project, ".", dirs_exist_ok=True)
    return open_study("toy").status().searches[0]


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def test_list_shows_state_score_size_and_last_activity(workspace, finished):
    launch(study="demo").next_job("1")
    with holding_study(workspace, "weak"):
        listed = {one["name"]: one for one in json.loads(orch("study", "list", "--json").stdout)}
    states = {name: one["state"] for name, one in listed.items()}
    assert states == {"demo": "unfinished", "toy": "finished", "weak": "running"}
    size = sum(len(content) for part in ("studies", "artifacts") for content in contents(f"runs/{part}/toy").values())
    assert (listed["toy"]["best_dev_accuracy"], listed["toy"]["bytes"]) == (finished.winner.dev_accuracy, size)
    assert listed["demo"]["last_activity"] >= listed["toy"]["last_activity"]
    (line,) = [line for line in orch("study", "list").stdout.splitlines() if line.startswith("  toy")]
    assert f"{100 * finished.winner.dev_accuracy:.2f} on pets" in line and "MB" in line


def test_compare_pairs_studies_by_their_test_examples_whatever_they_call_them(finished):
    (row,) = csv.DictReader(
        orch("study", "compare", "weak", "toy", "--format=csv", "--table=significance").stdout.splitlines()
    )
    gain = sum(finished.test_accuracies) / 2 - sum(open_study("weak").status().searches[0].test_accuracies) / 2
    assert (row["Variant"], row["Against"]) == ("toy", "weak") and float(row["Difference"]) == round(100 * gain, 2) > 0
    shown = orch("study", "compare", "toy", "weak").stdout
    assert "Corrected p" in shown and "Corrected p" in Path(shown.splitlines()[-1]).read_text()

    shutil.copyfile("toy.yaml", "other.yaml")
    Path("test.tsv").write_text(f"{QUESTION}\t{FORM}\nis the dog red\t( colour dog red )\n")
    drain(launch(*NO_TRIALS, "training.max_epochs=1", study="other.yaml"), run_job)
    unpaired = orch("study", "compare", "toy", "other").stdout
    assert "it is not paired" in unpaired and "Holm p" not in unpaired
    assert "two or more" in orch("study", "compare", "toy", "toy", expect=2).stderr


def test_export_has_a_row_for_each_run_and_a_number_in_each_cell(finished):
    orch("study", "export", "toy", "-o", "runs.PARQUET")
    orch("study", "export", "toy", "-o", "out/runs.csv")
    rows = parquet.read_table("runs.PARQUET").to_pylist()
    assert [row["role"] for row in rows] == ["trial", "trial", "final", "final"]
    assert [row["test_accuracy"] for row in rows] == [None, None, *finished.test_accuracies]
    assert rows[-1]["model.dropout"] == finished.winner.params["model.dropout"]
    as_text = [{key: "" if value is None else str(value) for key, value in row.items()} for row in rows]
    assert list(csv.DictReader(Path("out/runs.csv").read_text().splitlines())) == as_text
    assert ".csv or .parquet" in orch("study", "export", "toy", "-o", "runs.xlsx", expect=2).stderr


def test_retrain_repeats_a_trial_bit_for_bit_and_leaves_test_and_the_study_alone(finished):
    before = open_study("toy").status()
    for name in ("train.tsv", "test.tsv"):
        Path(name).unlink()
    same = json.loads(orch("study", "retrain", "toy", "--trial", 1, "--json").stdout)
    assert (same["seed"], same["identical"], same["dev_accuracy"]) == (1001, True, finished.trials[1].dev_accuracy)
    other = json.loads(orch("study", "retrain", "toy", "--trial", 1, "--seed", 7, "--json").stdout)
    (original,) = Path("runs").glob("studies/toy/pets/*/trial-1/checkpoint-*")
    weights = [
        Path(folder, "weights.safetensors").read_bytes()
        for folder in (original, same["checkpoint"], other["checkpoint"])
    ]
    assert weights[0] == weights[1] != weights[2] and open_study("toy").status() == before
    assert "has no trial 9" in orch("study", "retrain", "toy", "--trial", 9, expect=2).stderr


def test_evaluate_scores_every_seed_with_the_reports_interval(finished):
    scores = json.loads(orch("evaluate", "toy/pets", "test.tsv", "--all-seeds", "--json").stdout)
    assert [one["accuracy"] for one in scores["seeds"]] == finished.test_accuracies and scores["examples"] == 13
    assert scores["accuracy"] == pytest.approx(sum(finished.test_accuracies) / 2)
    assert "{:.1f} to {:.1f}".format(*(100 * end for end in scores["interval"])) in open_study("toy").report("csv")
    assert "95% interval" in orch("evaluate", "toy/pets", "test.tsv", "--all-seeds").stdout
    assert "STUDY/DATASET" in orch("evaluate", finished.champion_checkpoint, "test.tsv", "--all-seeds", expect=2).stderr


def test_python_loads_any_model_that_the_command_line_takes(finished):
    for model in (
        "toy/pets",
        Path(finished.champion_checkpoint),
        f"runs:/{finished.final[0].run_id}",
        "models:/toy.pets@champion",
    ):
        assert orchestrator.load_parser(model).parse([QUESTION])[0][0].form == FORM


def parse_with_a_small_install(folder, question):
    """Python sees the folder, and only the packages that its requirements bring."""
    program = f"""
import runpy, sys
from importlib import metadata
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

wanted, needed = [Requirement(line.strip()) for line in open("requirements.txt")], set()
while wanted:
    one = wanted.pop()
    if (not one.marker or one.marker.evaluate({{"extra": ""}})) and canonicalize_name(one.name) not in needed:
        needed.add(canonicalize_name(one.name))
        wanted += map(Requirement, metadata.requires(one.name) or [])
assert not needed & {{"ray", "optuna", "mlflow"}}
modules = metadata.packages_distributions()
absent = {{name for name, owners in modules.items() if not needed & set(map(canonicalize_name, owners))}}
sys.modules.update(dict.fromkeys(({{"orchestrator", *absent}} - {{"semparse_core"}}) - sys.modules.keys()))
sys.argv = ["parse.py", {question!r}]
runpy.run_path("parse.py", run_name="__main__")
assert sys.modules["semparse_core"].__file__.startswith({str(Path(folder).resolve())!r})
"""
    return subprocess.run(
        [sys.executable, "-c", program], cwd=folder, check=True, stdout=subprocess.PIPE, text=True
    ).stdout


def test_an_exported_model_parses_without_the_orchestrator_and_is_still_a_model(finished):
    orch("export", "toy/pets", "out/model")
    shutil.rmtree("runs")
    assert (
        parse_with_a_small_install("out/model", QUESTION) == orch("parse", "out/model", QUESTION).stdout == f"{FORM}\n"
    )
    assert "exists already" in orch("export", "out/model", "out", expect=2).stderr
    orch("export", "out/model", "again")
    assert contents("again").keys() == {
        Path("again", *path.parts[2:]) for path in contents("out/model") if "__pycache__" not in path.parts
    }


def test_an_exported_model_takes_its_plug_in_along(workspace):
    save_documented_files(".")
    drain(launch("search.trials=1", "final.seeds=0", study="mine.yaml"), run_job)
    orch("export", "mine/demo", "model")
    Path("nearest.py").unlink()
    assert parse_with_a_small_install("model", "which rivers are there").startswith("(")


def test_delete_asks_and_then_frees_the_name_everywhere_and_spares_other_studies(workspace, project, finished):
    before, original = contents("runs/studies"), contents(project)
    for answer in ("n\n", ""):
        assert "Nothing was deleted" in orch("study", "delete", "toy", stdin=answer, expect=2).stderr
    with holding_study(workspace, "toy"):
        assert "already running" in orch("study", "delete", "toy", "--yes", expect=2).stderr
    for name in ("..", "to"):
        orch("study", "delete", name, "--yes", expect=2)
    assert contents("runs/studies") == before

    orch("study", "delete", "toy", stdin="y\n")
    client = MlflowClient(workspace.tracking_uri.reveal())
    assert client.get_experiment_by_name("toy") is None and not list(Path("runs").rglob("toy*"))
    assert [model.name for model in client.search_registered_models()] == ["weak.animals"]
    assert [one["name"] for one in json.loads(orch("study", "list", "--json").stdout)] == ["weak"]
    assert contents(project) == original, "this workspace is a copy of that one"
    orch("parse", "models:/weak.animals@champion", QUESTION)
    drain(launch("model.width=64", "final.seeds=0"), scripted(lambda _: [0.5]))
    open_study("toy").sync()
    assert len(client.search_runs([client.get_experiment_by_name("toy").experiment_id])) == 4


@pytest.mark.parametrize("name", ["moved", "a%20b ?c#d&e;é@f:g*[h]'"])
def test_a_moved_workspace_serves_its_models_and_writes_only_in_its_new_place(workspace, finished, monkeypatch, name):
    open_study("toy").sync()
    Path("runs").rename(name)
    monkeypatch.setenv("ORCH_HOME", name)
    beside = set(Path().iterdir())
    assert orch("parse", "models:/toy.pets@champion", QUESTION).stdout == f"{FORM}\n"
    drain(launch("search.trials=2", "training.max_epochs=30", "final.seeds=3"), run_job)
    orch("study", "sync", "toy")
    assert orch("parse", f"runs:/{open_study('toy').status().searches[0].final[2].run_id}", QUESTION).stdout.strip()
    assert set(Path().iterdir()) == beside


def test_a_new_workspace_under_any_name_keeps_its_database(workspace, monkeypatch):
    monkeypatch.setenv("ORCH_HOME", "new%20one")
    launch()
    open_study("toy").sync()
    assert Path("new%20one/optuna.db").exists() and not Path("new one").exists()


def test_a_read_only_copy_is_read_by_every_command(finished, tmp_path):
    shutil.rmtree("runs/locks")
    with read_only(tmp_path / "runs"):
        for command in (
            "status toy",
            "logs toy",
            "list",
            "export toy",
            "compare toy weak",
            "check weak.yaml --name=new",
        ):
            assert orch("study", *command.split()).stdout
        page = orch("study", "report", "toy")
        assert Path(page.stdout.splitlines()[0]).exists() and not page.stderr
        for model in ("toy/pets", "models:/toy.pets@champion"):
            assert orch("parse", model, QUESTION).stdout == f"{FORM}\n"
        assert "Read-only" in orch("study", "run", "toy.yaml", expect=1).stderr


def test_bash_completes_the_names_of_studies_and_models(finished, tmp_path):
    script = """
        eval "$(_ORCH_COMPLETE=bash_source orch)"
        offer() { COMP_WORDS=(orch "$@"); COMP_CWORD=$#; COMPREPLY=(); _orch_completion orch; echo "${COMPREPLY[*]}"; }
        offer study status ""; offer study compare toy w; offer study run t; offer parse to
    """
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    offered = subprocess.check_output(["bash", "-c", script], env={**os.environ, "PATH": path}, text=True)
    assert offered.splitlines() == ["toy weak", "weak", "t5 toy.yaml", "toy/pets"]
