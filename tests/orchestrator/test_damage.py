"""Files that are empty, cut short or missing, with the real worker, store and MLflow."""

import json
import os
import re
import shutil
from itertools import islice
from pathlib import Path

import optuna
import pyarrow.parquet as parquet
import pytest

from orchestrator import RunError, open_study
from orchestrator.execution.worker import run_job
from orchestrator.tracking.sync import sync_now
from semparse_core import load_parser
from semparse_core.runs.run_files import RunFiles
from tests.support.commands import orch
from tests.support.disks import HARMS, LOSSES, fill, harm, small_disk
from tests.support.samples import unpack_sample
from tests.support.scripted import drain, launch, scripted
from tests.support.studies import assert_each_run_once, mlflow_runs, write_toy_study

SHORT = ("search.trials=1", "final.seeds=1", "training.max_epochs=3", "training.eval_every=1")


def only(pattern):
    (path,) = Path("runs").glob(f"studies/toy/pets/*/{pattern}")
    return path


def lose(record, how="cut"):
    """Damage a record and its backup."""
    for path in (only(f"{record}.json"), only(f"{record}.copy.json")):
        harm(path, how)


def results():
    curves = {}
    for path in Path("runs").glob("studies/toy/pets/*/*/progress.json"):
        progress = json.loads(path.read_text())
        curve = [(epoch["train_loss"], epoch["dev_accuracy"]) for epoch in progress["history"]]
        weights = (path.parent / progress["checkpoint"] / "weights.safetensors").read_bytes()
        curves[path.parent.name] = (curve, progress["test"], weights)
    return curves


def parses(model):
    return json.loads(orch("parse", model, "is the cat red", "--json").stdout)["candidates"]


def stop_in_mid_trial():
    dispatcher = launch(*SHORT)
    for report in islice(run_job(dispatcher.next_job("1")), 2):
        dispatcher.on_report("1", report)


def finish():
    """What it said."""
    said = []
    drain(launch(*SHORT, say=said.append), run_job)
    return "\n".join(said)


def assert_mlflow_is_whole(workspace):
    sync_now(workspace, "toy")
    assert_each_run_once(open_study("toy").status().model_dump(), workspace.tracking_uri.reveal(), trials=1)


@pytest.fixture(scope="module")
def stages(tmp_path_factory):
    """Projects whose study was stopped and was finished, and the results that any way of finishing must give."""
    folder = tmp_path_factory.mktemp("stages")
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("MLFLOW_TRACKING_URI", raising=False)
        patch.chdir(write_toy_study(folder / "finished").parent)
        stop_in_mid_trial()
        open_study("toy").sync()
        shutil.copytree(folder / "finished", folder / "stopped")
        finish()
        return folder, results()


@pytest.fixture
def stopped(workspace, stages):
    shutil.copytree(stages[0] / "stopped", ".", dirs_exist_ok=True)
    return stages[1]


@pytest.fixture
def finished(workspace, stages):
    shutil.copytree(stages[0] / "finished", ".", dirs_exist_ok=True)
    return stages[1]


@pytest.mark.parametrize("how", HARMS)
@pytest.mark.parametrize(
    "pattern", ["trial-0/state-*", "trial-0/progress.json", "trial-0/checkpoint-*/weights.safetensors", "train.parquet"]
)
def test_a_stopped_run_ends_as_if_its_file_had_never_been_damaged(workspace, stopped, pattern, how):
    path = only(pattern)
    harm(path, how)
    assert re.search(f"{re.escape(str(path.resolve()))} {f'is {how}' if how in LOSSES else '.*has changed'}", finish())
    assert results() == stopped
    if how == "cut":
        assert_mlflow_is_whole(workspace)


def test_a_good_checkpoint_outlives_the_recovery(workspace, stopped):
    checkpoint = only("trial-0/checkpoint-*")
    harm(only("trial-0/state-*"), "cut")
    reports = run_job(launch(*SHORT).next_job("1"))
    assert "is cut short" in next(reports).warning and next(reports).outcome == "running"
    assert load_parser(checkpoint).parse(["is the cat red"])
    finish()
    assert results() == stopped and len(list(checkpoint.parent.glob("checkpoint-*"))) == 1
    assert_mlflow_is_whole(workspace)


def test_a_stopped_run_whose_progress_and_backup_are_both_lost_starts_again(workspace, stopped):
    lose("trial-0/progress")
    assert "The run starts again" in finish() and results() == stopped
    assert_mlflow_is_whole(workspace)


@pytest.mark.parametrize("pattern", ["dev.parquet", "final-0-seed-1/checkpoint-*/codec.json"])
def test_damage_while_the_study_runs_fails_nothing(stopped, pattern):
    said, harmed = [], []

    def work(job):
        if pattern == "dev.parquet" and not harmed:
            harmed.append(harm(only(pattern), "cut"))
        yield from run_job(job)

    def commit(files, progress, written, real=RunFiles.commit):
        real(files, progress, written)
        if "final" in pattern and "final" in files.folder.path and progress.trained and not harmed:
            harmed.append(harm(only(pattern), "cut"))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(RunFiles, "commit", commit)
        drain(launch(*SHORT, say=said.append), work)
    assert f"{pattern.rpartition('/')[2]} is cut short" in said[0] and results() == stopped


@pytest.mark.parametrize("name", ["checkpoint-*/weights.safetensors", "predictions.parquet"])
def test_a_damaged_final_is_named_never_uploaded_and_made_again(workspace, finished, name):
    path = only(f"final-0-seed-1/{name}")
    harm(path, "empty")
    assert f"{path.resolve()} is empty" in orch("study", "status", "toy").stderr
    assert f"{path.resolve()} is empty" in orch("study", "repair", "toy").stdout
    with pytest.raises(RunError, match="is empty, so it was not uploaded"):
        sync_now(workspace, "toy")
    assert all(file.stat().st_size for file in Path("runs/artifacts").rglob(path.name))
    if "weights" in name:
        assert "Run the study again" in orch("parse", "toy/pets", "is the cat red", expect=2).stderr
        orch("parse", "models:/toy.pets@champion", "is the cat red", expect=2)
    finish()
    assert results() == finished and open_study("toy").status().searches[0].test_scorings == 2
    assert_mlflow_is_whole(workspace)
    assert parses("models:/toy.pets@champion")


def test_a_winners_damaged_checkpoint_is_mended_by_retraining_it(finished):
    harm(only("trial-0/checkpoint-*/weights.safetensors"), "cut")
    assert "orch study retrain toy --dataset pets --trial 0" in orch("study", "repair", "toy").stdout
    orch("study", "retrain", "toy", "--dataset", "pets", "--trial", 0)
    assert results()["trial-0"] == finished["trial-0"] and "Nothing is wrong" in orch("study", "repair", "toy").stdout


@pytest.mark.parametrize("how", HARMS)
def test_every_record_may_be_damaged_at_once_and_its_backup_gives_the_same_results(workspace, finished, how):
    sync_now(workspace, "toy")
    before = open_study("toy").status().searches[0]
    records = ["search.json", "*/run.json", "*/progress.json", "index.json"]
    for path in [path for pattern in records for path in Path("runs").glob(f"studies/toy/pets/*/{pattern}")]:
        harm(path, how)
    after = open_study("toy").status().searches[0]
    assert len(after.damage) == 5 and after.model_copy(update={"damage": []}) == before
    assert parses("toy/pets")
    assert "progress.json" in orch("study", "report", "toy", "--format=markdown").stdout
    assert finish().count("is restored from") == 5 and results() == finished
    assert open_study("toy").status().searches[0] == before


@pytest.mark.parametrize("how", ["empty", "cut"])
def test_the_files_that_can_be_written_again_are_named_and_the_study_still_reads(workspace, finished, how):
    Path("runs/jobs").mkdir()
    Path("runs/jobs/toy.json").write_text('{"address": "http://127.0.0.1:8265"}')
    for path in (Path("runs/jobs/toy.json"), only("mlflow_runs.json"), only("staged.json")):
        harm(path, how)
    shown = orch("study", "status", "toy", "--json")
    assert all(f"{name}.json is {how}" in shown.stderr for name in ("jobs/toy", "mlflow_runs"))
    assert parses("toy/pets")
    assert "staged.json" in orch("study", "repair", "toy").stdout
    assert drain(launch(*SHORT), run_job) == [] and not Path("runs/jobs/toy.json").exists()
    assert parses("models:/toy.pets@champion")


@pytest.mark.parametrize("how", ["cut", "missing"])
@pytest.mark.parametrize(("key", "evaluations"), [("trial-0", 1), ("final-0-seed-1", 2)])
def test_a_result_that_is_lost_with_its_backup_is_not_used_and_is_trained_again(finished, key, evaluations, how):
    lose(f"{key}/progress", how)
    assert f"{key}/progress.json is {how}" in orch("study", "status", "toy").stderr
    assert "Run the study again" in orch("parse", "toy/pets", "a", expect=2).stderr
    assert "has to be trained again" in finish() and results() == finished
    search = open_study("toy").status().searches[0]
    assert (search.damage, search.test_scorings) == ([], evaluations) and parses("toy/pets")


def test_a_trial_whose_settings_are_lost_is_left_out_and_its_number_is_not_used_again(workspace):
    drain(launch("final.seeds=0"), falling)
    lose("trial-0/run")
    assert "so that run is left out" in orch("parse", "toy/pets", "a", expect=2).stderr
    assert [job.key for job in drain(launch("final.seeds=0"), falling)] == ["trial-3"]
    search = open_study("toy").status().searches[0]
    assert ([trial.number for trial in search.trials], search.best_trial, search.damage) == ([1, 2, 3], 1, [])
    sync_now(workspace, "toy")
    assert optuna.load_study(study_name="toy/pets", storage=workspace.database.reveal()).best_trial.number == 1


def test_repair_names_the_lost_progress_of_a_pruned_trial(workspace):
    drain(launch("search.trials=8", "training.max_epochs=3", "final.seeds=0"), falling)
    pruned = next(trial for trial in open_study("toy").status().searches[0].trials if trial.state == "pruned")
    lose(f"trial-{pruned.number}/progress")
    assert f"trial-{pruned.number}/progress.json is cut short" in orch("study", "repair", "toy").stdout
    trial = open_study("toy").status().searches[0].trials[pruned.number]
    assert (trial.state, trial.dev_accuracy) == ("pruned", None)


def test_a_search_whose_record_is_lost_with_its_backup_is_never_begun_again_unasked(finished):
    lose("search")
    for command in ("status toy", "repair toy", "run toy.yaml"):
        assert "search.json is cut short" in orch("study", *command.split(), expect=2).stderr
    assert json.loads(orch("study", "list", "--json").stdout)[0]["state"] == "needs repair"
    orch("study", "delete", "toy", "--yes")
    assert not Path("runs/studies/toy").exists()


def falling(job):
    return scripted(lambda key: [0.9 - int(key.split("-")[1]) / 100] * 3)(job)


@pytest.mark.parametrize("how", LOSSES)
def test_a_study_reads_and_goes_on_as_it_would_have_without_optunas_database(workspace, how):
    settings = ("training.max_epochs=3", "search.rerun_top=1", "search.space.model.blocks=[1, 2]")
    drain(launch("search.trials=8", *settings), falling)
    sync_now(workspace, "toy")
    before = open_study("toy").status()
    assert {trial.state for trial in before.searches[0].trials} == {"complete", "pruned"}
    shutil.copytree("runs", "twin")
    harm(Path("runs/optuna.db"), how)
    assert open_study("toy").status() == before

    def extended():
        drain(launch("search.trials=10", *settings), falling)
        return [(trial.params, trial.state, trial.epochs) for trial in open_study("toy").status().searches[0].trials]

    without_database = extended()
    sync_now(workspace, "toy")
    assert len(optuna.load_study(study_name="toy/pets", storage=workspace.database.reveal()).trials) == 10
    assert len(list(Path("runs").glob("optuna.db.damaged-*"))) == (how != "missing")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ORCH_HOME", "twin")
        assert without_database == extended()


def test_repair_makes_a_damaged_database_again_for_every_study(workspace):
    for study in ("toy.yaml", "demo"):
        drain(launch("search.trials=1", "final.seeds=0", study=study), falling)
    sync_now(workspace, "toy")
    harm(Path("runs/optuna.db"), "cut")
    assert "optuna.db is damaged" in orch("study", "repair", "toy").stdout
    assert sorted(optuna.get_all_study_names(workspace.database.reveal())) == ["demo/demo", "toy/pets"]
    assert "Nothing is wrong" in orch("study", "repair", "toy").stdout


def test_searches_in_a_shared_storage_are_not_taken_over_unasked(workspace, monkeypatch):
    monkeypatch.setenv("ORCH_STORAGE", "bucket")
    drain(launch("final.seeds=0"), falling)
    monkeypatch.setenv("ORCH_HOME", "colleague")
    said = []
    assert launch(say=said.append).next_job("1").key == "trial-0" and "orch study repair toy" in said[0]
    orch("study", "repair", "toy")
    assert [trial.state for trial in open_study("toy").status().searches[0].trials].count("running") == 0


def test_a_workspace_of_format_1_which_has_no_checksums_recovers_too(workspace):
    unpack_sample("workspace_1")
    before = open_study("toy").status().searches[0]
    harm(only("final-0-seed-2/state-*"), "cut")
    dev = only("dev.parquet").read_bytes()
    harm(only("train.parquet"), "cut")
    assert [job.key for job in drain(launch(), run_job)] == ["final-0-seed-2"]
    resumed = open_study("toy").status().searches[0]
    assert [trial.params for trial in resumed.trials] == [trial.params for trial in before.trials]
    assert resumed.final[1].test_accuracy > 0.5 and only("dev.parquet").read_bytes() == dev
    parts = [set(parquet.read_table(only(f"{part}.parquet"))["question"].to_pylist()) for part in ("train", "dev")]
    assert not parts[0] & parts[1], "it was staged again by the rule of its own time"


def test_a_damaged_upload_is_found_and_made_again(workspace, finished):
    sync_now(workspace, "toy")
    harm(next(Path("runs/artifacts").rglob("model/artifacts/checkpoint/weights.safetensors")), "cut")
    orch("parse", "models:/toy.pets@champion", "is the cat red", expect=2)
    assert "weights.safetensors of pets final seed 1 is damaged" in orch("study", "repair", "toy").stdout
    assert parses("models:/toy.pets@champion")
    assert_mlflow_is_whole(workspace)


def test_a_damaged_mlflow_store_is_named_and_rebuilt(workspace, finished):
    harm(Path("runs/mlflow.db"), "cut")
    assert "orch study repair" in orch("study", "sync", "toy", expect=1).stderr
    assert "mlflow.db is damaged" in orch("study", "repair", "toy").stdout
    assert len(mlflow_runs(workspace.tracking_uri.reveal(), "toy")[1]) == 3


@pytest.mark.parametrize(
    ("free", "exit_code", "remedy"),
    [
        (0, 1, "run the same command again"),
        (8, 1, "run the same command again"),
        (16, 1, "run the same command again"),
        (120, 0, "orch study sync toy"),  # the record fits, and its copies do not
    ],
)
def test_a_disk_that_is_full_from_the_start_is_a_message(workspace, tmp_path, monkeypatch, free, exit_code, remedy):
    with small_disk(tmp_path / "disk", "1m") as disk:
        filler = fill(disk)
        os.truncate(filler, filler.stat().st_size - free * 1024)
        monkeypatch.setenv("ORCH_HOME", str(disk / "runs"))
        said = orch("study", "run", "toy.yaml", "--time-limit=0.001s", expect=exit_code).stderr
        assert re.search("space|disk is full", said) and remedy in said
