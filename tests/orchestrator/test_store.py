"""The run folders as the record: what each file holds, how little a reader reads, and Optuna's copy."""

import json
import shutil
from pathlib import Path

import optuna
import pytest

from orchestrator import InputError, open_study
from orchestrator.store.store import Store
from orchestrator.tracking.sync import Sync, sync_now
from semparse_core.base.damage import read_record, write_record
from semparse_core.base.storage import Folder
from semparse_core.runs.run_files import RunFiles, Superseded
from tests.support.commands import orch
from tests.support.scripted import drain, launch, scripted, tickets

SETTINGS = ("training.max_epochs=3", "search.pruner=none", "search.rerun_top=0", "final.seeds=0")
rising = scripted(lambda key: [0.2, 0.5 + int(key.split("-")[1]) / 100, 0.3])


def optuna_study(workspace):
    return optuna.load_study(study_name="toy/pets", storage=workspace.database.reveal())


def folder_of(key):
    (path,) = Path("runs").glob(f"studies/toy/pets/*/{key}")
    return Folder.at(path)


@pytest.fixture
def opened(monkeypatch):
    """The names of the files that are opened for reading."""
    names = []

    def open_and_note(folder, name, real=Folder.open):
        names.append(name)
        return real(folder, name)

    monkeypatch.setattr(Folder, "open", open_and_note)
    return names


def test_a_result_is_stored_in_one_record_and_read_from_there(workspace):
    drain(launch(*SETTINGS), rising)
    sync_now(workspace, "toy")
    run, _ = read_record(folder_of("trial-1"), "run.json")
    assert run["state"] == "complete" and "0.51" not in json.dumps({**run, "params": None})
    progress, _ = read_record(folder_of("trial-1"), "progress.json")
    progress["history"][1]["dev_accuracy"] = 0.875
    write_record(folder_of("trial-1"), "progress.json", progress)
    search = open_study("toy").status().searches[0]
    assert (search.best_trial, search.winner.dev_accuracy) == (1, 0.875), "neither the index nor Optuna overrules it"
    sync_now(workspace, "toy")
    assert optuna_study(workspace).best_value == 0.875


def test_status_opens_no_more_files_for_many_trials_than_for_few(workspace, opened):
    counts = []
    for trials in (2, 12):
        drain(launch(*SETTINGS, f"search.trials={trials}"), rising)
        sync_now(workspace, "toy")
        opened.clear()
        indexed = open_study("toy").status()
        counts.append(len(opened))
    assert counts[0] == counts[1] and "run.json" not in opened
    folder_of("").delete("index.json")
    assert open_study("toy").status() == indexed and opened.count("run.json") == 12


def test_optunas_copy_follows_a_running_search_and_a_changed_space(workspace):
    dispatcher, sync, ticket = launch(*SETTINGS), Sync(workspace, "toy"), next(tickets)
    reports = rising(dispatcher.next_job(ticket))
    dispatcher.on_report(ticket, next(reports))
    assert sync.one_pass(live=True) is None
    (trial,) = optuna_study(workspace).trials
    assert (trial.state.name, trial.intermediate_values) == ("RUNNING", {1: 0.2})
    all(dispatcher.on_report(ticket, report) for report in reports)
    assert sync.one_pass(live=True) is None
    (trial,) = optuna_study(workspace).trials
    assert (trial.state.name, trial.value, trial.intermediate_values) == ("COMPLETE", 0.5, {1: 0.2, 2: 0.5, 3: 0.5})

    drain(launch(*SETTINGS, "search.space.model.heads=[1, 8]", "search.space.model.blocks=[2, 3]"), rising)
    assert sync.one_pass(live=False) is None
    trials = open_study("toy").status().searches[0].trials
    assert [trial.params for trial in optuna_study(workspace).trials] == [trial.params for trial in trials]
    orch("study", "delete", "toy", "--yes")
    assert optuna.get_all_study_names(workspace.database.reveal()) == []


def test_a_worker_cannot_change_a_run_that_was_ended_without_it(workspace):
    job = launch(*SETTINGS).next_job("1")
    (search,) = Store(workspace).searches("toy")
    search.finish(search.runs[job.key], "failed", "its worker stalled")
    files = RunFiles(search.folder / job.key, job.attempt)
    with pytest.raises(Superseded):
        files.commit(files.progress(), {})


def test_the_folders_alone_make_a_workspace(workspace, monkeypatch):
    drain(launch(*SETTINGS), rising)
    trials = open_study("toy").status().searches[0].trials
    shutil.copytree("runs/studies", "other/studies")
    monkeypatch.setenv("ORCH_HOME", "other")
    assert open_study("toy").status().searches[0].trials == trials and drain(launch(*SETTINGS), rising) == []


def test_a_colleagues_study_of_the_same_name_is_neither_shown_nor_deleted(workspace, monkeypatch):
    monkeypatch.setenv("ORCH_STORAGE", "bucket")
    drain(launch(*SETTINGS), rising)
    before = open_study("toy").status()
    with monkeypatch.context() as patch:
        patch.setenv("ORCH_HOME", "colleague")
        assert "orch study repair toy" in orch("study", "status", "toy", expect=2).stderr
        assert len(drain(launch(*SETTINGS, "search.trials=1"), rising)) == 1
        orch("study", "repair", "toy")
        assert len(open_study("toy").trials) == 1, "a search with results of its own is not replaced"
        orch("study", "delete", "toy", "--yes")
    assert open_study("toy").status() == before


def test_a_study_is_not_begun_again_because_the_storage_is_set_wrongly(workspace, monkeypatch):
    drain(launch(*SETTINGS), rising)
    monkeypatch.setenv("ORCH_STORAGE", "empty")
    with pytest.raises(InputError, match="Set ORCH_STORAGE to where they are"):
        launch(*SETTINGS)
    assert "Set ORCH_STORAGE" in orch("study", "status", "toy", expect=2).stderr
    orch("study", "delete", "toy", "--yes")
    assert launch(*SETTINGS).next_job("1").key == "trial-0"


def test_a_folder_that_was_copied_under_another_name_is_not_run_as_the_original(workspace):
    drain(launch(*SETTINGS), rising)
    shutil.copytree("runs/studies/toy", "runs/studies/other")
    shutil.copytree("runs/studies/toy/pets", "runs/studies/toy/animals")
    assert Store(workspace).studies() == ["toy"]
    assert [search.folder for search in Store(workspace).searches("toy")] == [folder_of("")]


@pytest.mark.parametrize("name", ["", "..", "toy/pets"])
def test_a_path_is_not_taken_for_a_study(workspace, name):
    launch(*SETTINGS)
    with pytest.raises(InputError, match="There is no study"):
        open_study(name)


def test_a_search_of_a_newer_release_is_refused(workspace):
    launch(*SETTINGS)
    record, _ = read_record(folder_of(""), "search.json")
    write_record(folder_of(""), "search.json", {**record, "format_version": 6})
    assert "newer orch" in orch("study", "status", "toy", expect=2).stderr
