"""The schedule and the real store, files and MLflow, with the test in Ray's place."""

import io
import json
import subprocess
from contextlib import redirect_stdout
from dataclasses import fields, replace

import optuna
import pytest

from orchestrator.errors import RunError
from orchestrator.execution.driver import _failures
from orchestrator.execution.messages import JobUpdate
from orchestrator.execution.worker import run_job
from orchestrator.report.rendering import print_tables
from orchestrator.report.status_tables import all_tables
from orchestrator.store.status import read_status
from orchestrator.tracking.sync import sync_now
from orchestrator.workspace import Workspace
from semparse_core.base.addresses import Address
from semparse_core.base.storage import Folder
from tests.support.disks import small_disk
from tests.support.scripted import drain, launch, scripted
from tests.support.studies import mlflow_runs
from tests.support.toy import EXAMPLES


def by_number(key):
    return [int(key.split("-")[1]) / 100]


def searched(workspace):
    return read_status(workspace, "toy").searches[0]


def test_a_curve_that_peaks_and_falls_ranks_by_its_peak_everywhere(workspace):
    curves = {"trial-0": [0.2, 0.5, 0.6], "trial-1": [0.3, 0.9, 0.1], "trial-2": [0.4, 0.7, 0.7]}
    drain(launch("final.seeds=0", "search.pruner=none"), scripted(curves.get))
    sync_now(workspace, "toy")
    best = optuna.load_study(study_name="toy/pets", storage=workspace.database.reveal()).best_trial
    assert (best.number, best.value) == (1, 0.9)

    with redirect_stdout(io.StringIO()) as terminal:
        print_tables(all_tables(read_status(workspace, "toy")))
    assert "90.00" in next(line for line in terminal.getvalue().splitlines() if line.startswith("trial 1 (best)"))

    sync_now(workspace, "toy")
    client, runs = mlflow_runs(workspace.tracking_uri.reveal(), "toy")
    ranked = client.search_runs(
        [runs[0].info.experiment_id], "tags.`orch.role` = 'trial'", order_by=["metrics.best_dev_accuracy DESC"]
    )
    assert [run.data.tags["orch.trial"] for run in ranked] == ["1", "2", "0"]
    assert (ranked[0].data.metrics["best_dev_accuracy"], ranked[0].data.metrics["dev_accuracy"]) == (0.9, 0.1)
    assert [bool(client.list_artifacts(run.info.run_id, "checkpoint")) for run in ranked] == [True, False, False]


def test_no_trial_can_read_test(workspace):
    held_back = {question for question, _ in EXAMPLES[::7]}
    dispatcher = launch("training.max_epochs=2", "search.trials=2")

    def work(job):
        if job.key.startswith("trial"):
            assert not job.tests
            assert not any(
                question in repr(getattr(job, field.name)) for field in fields(job) for question in held_back
            )
            storage = Folder.at(job.storage)
            tables = [storage.read_table(name) for name in storage.files() if name.endswith(".parquet")]
            assert tables and not held_back & {text for table in tables for text in table["question"].to_pylist()}
        return run_job(job)

    jobs = drain(dispatcher, work)
    assert [(job.train, job.dev, bool(job.tests)) for job in jobs[2:]] == [("final_train.parquet", None, True)] * 2
    assert len({job.seed for job in jobs}) == 4


def test_the_final_stage_takes_its_epoch_count_from_the_search_unless_there_is_a_real_dev_part(workspace):
    work = scripted(lambda key: [0.1, 0.8, 0.3])
    final = drain(launch("search.trials=1"), work)[-1]
    assert (final.config["training"]["max_epochs"], final.dev) == (2, None)
    final = drain(launch("search.trials=1", study="demo"), work)[-1]
    assert (final.config["training"]["max_epochs"], final.dev) == (20, "dev.parquet")
    assert len((Folder.at(final.storage) / final.definition.path).read_table(final.train)) == 600


@pytest.mark.parametrize("sampler", ["tpe", "random", "grid"])
def test_no_configuration_is_trained_twice_and_a_used_up_space_ends_the_search(workspace, sampler):
    space = (f"search.sampler={sampler}", "search.space.model.dropout={min: 0.1, max: 0.7, step: 0.1}", "final.seeds=0")
    jobs = [
        job for trials in (3, 9, 50) for job in drain(launch(*space, f"search.trials={trials}"), scripted(by_number))
    ]
    tried = sorted((job.config["model"]["heads"], job.config["model"]["dropout"]) for job in jobs)
    assert tried == [(heads, tenths / 10) for heads in (2, 4) for tenths in range(1, 8)]
    sync_now(workspace, "toy")
    assert len(optuna.load_study(study_name="toy/pets", storage=workspace.database.reveal()).trials) == 14


def test_tpe_moves_towards_what_scores_well(workspace):
    def work(job):
        return scripted(lambda _: [1 - abs(job.config["model"]["dropout"] - 0.05)])(job)

    late = drain(launch("search.trials=30", "final.seeds=0"), work)[15:]
    assert sum(job.config["model"]["dropout"] < 0.1 for job in late) >= 10  # random draws would give 5


def test_extending_adds_the_difference_and_redoes_the_final_stage_only_for_a_new_winner(workspace):
    work = scripted(lambda key: [{"trial-0": 0.5, "trial-3": 0.9}.get(key, 0.1)])

    def keys(trials):
        return [job.key for job in drain(launch(f"search.trials={trials}"), work)]

    assert keys(2) == ["trial-0", "trial-1", "final-0-seed-1", "final-0-seed-2"]
    assert keys(2) == []
    assert keys(3) == ["trial-2"]
    assert keys(4) == ["trial-3", "final-3-seed-1", "final-3-seed-2"]
    assert (searched(workspace).best_trial, len(searched(workspace).final)) == (3, 2)


@pytest.mark.parametrize("pruner", ["median", "hyperband"])
def test_poor_trials_are_pruned_and_only_the_best_keep_their_weights(workspace, pruner):
    settings = (f"search.pruner={pruner}", "search.trials=12", "search.keep_checkpoints=2", "final.seeds=0")
    drain(launch(*settings), scripted(lambda key: [0.9 - by_number(key)[0]] * 20))
    pruned = [trial for trial in searched(workspace).trials if trial.state == "pruned"]
    assert len(pruned) > 4 and all(trial.epochs < 20 and trial.dev_accuracy for trial in pruned)
    kept = {name.split("/")[3] for name in Folder.at(workspace.storage.reveal()).files() if "checkpoint" in name}
    assert kept == {"trial-0", "trial-1"}


def test_searches_share_the_slots(workspace, tmp_path):
    with (tmp_path / "toy.yaml").open("a") as file:
        file.write("variants: {a: {}, b: {search.trials: 1}}")
    dispatcher = launch(slots=8)
    jobs = {ticket: dispatcher.next_job(ticket) for ticket in "12345"}
    assert [job and job.definition.path.split("/")[2] for job in jobs.values()] == ["a", "b", "a", "a", None]
    dispatcher.on_report("2", next(scripted(by_number)(jobs["2"])))
    assert dispatcher.next_job("6").key == "final-0-seed-1"


def test_a_dead_worker_is_retried_a_bounded_number_of_times(workspace):
    dispatcher, keys = launch("resources.retries=2"), []
    for ticket in "1234":
        keys.append(dispatcher.next_job(ticket).key)
        dispatcher.on_death(ticket, "the node went")
    assert keys == ["trial-0", "trial-0", "trial-0", "trial-1"]
    failed = searched(workspace).trials[0]
    assert failed.state == "failed" and "died 3 times" in failed.reason


@pytest.mark.parametrize(
    ("space", "reason"),
    [("training.learning_rate=[1e30, 0.01]", "NaN"), ("training.batch_size=[7, 16]", "out of memory")],
)
def test_a_failing_trial_fails_alone_with_its_reason(workspace, monkeypatch, space, reason):
    import torch

    from semparse_core.neural import trainer

    def greedy_for_memory(lengths, batch_size, pool, batches=trainer.bucketed_batches):
        torch.empty(2**50 if batch_size == 7 else 0)
        return batches(lengths, batch_size, pool)

    monkeypatch.setattr(trainer, "bucketed_batches", greedy_for_memory)
    drain(
        launch(
            "search.space={}", f"search.space.{space}", "search.sampler=grid", "training.max_epochs=2", "final.seeds=0"
        ),
        run_job,
    )
    sync_now(workspace, "toy")
    failed, complete = searched(workspace).trials
    assert (failed.state, complete.state) == ("failed", "complete") and reason in failed.reason
    run = mlflow_runs(workspace.tracking_uri.reveal(), "toy")[0].get_run(failed.run_id)
    assert (run.info.status, run.data.tags["orch.reason"]) == ("FAILED", failed.reason)


def test_a_search_whose_every_trial_fails_gives_up_early(workspace):
    assert len(drain(launch("search.trials=50"), lambda job: [JobUpdate("failed", "no")])) == 5


def test_failed_trials_are_run_again_on_request_and_at_no_cost_to_the_budget(workspace):
    def flaky(job):
        return [JobUpdate("failed", "no")] if job.key == "trial-1" else scripted(by_number)(job)

    first = drain(launch("final.seeds=0"), flaky)
    assert drain(launch("final.seeds=0"), flaky) == []
    launch("final.seeds=0", retry_failed=True).next_job("a driver that is killed at once")
    (again,) = drain(launch("final.seeds=0", retry_failed=True), flaky)
    assert (again.key, again.config) == ("trial-3", first[1].config)
    assert [trial.retry_of for trial in searched(workspace).trials] == [None, None, None, 1]
    assert [job.key for job in drain(launch("final.seeds=0", "search.trials=4"), flaky)] == ["trial-4"]


@pytest.mark.parametrize(
    ("curve", "settings", "jobs"),
    [
        ([0.01] * 20, (), 3),
        ([0.01] * 20, ("search.min_accuracy=0",), 8 + 2),
        ([0.0] * 19 + [0.05], (), 8 + 2),
        ([0.0] * 2, (), 8 + 2),  # a smoke test
    ],
)
def test_a_search_that_stays_near_zero_stops_early_and_says_so(workspace, curve, settings, jobs):
    for expected in (jobs, 0):
        dispatcher = launch("search.trials=8", "search.pruner=none", *settings)
        assert len(drain(dispatcher, scripted(lambda _: curve))) == expected
        assert ("is not learning" in "".join(_failures(dispatcher._schedules[0]))) == (jobs == 3)


def test_a_full_disk_is_a_clear_error_and_the_study_resumes(workspace, tmp_path, monkeypatch):
    with small_disk(tmp_path / "disk", "200k") as disk:
        monkeypatch.setenv("ORCH_STORAGE", str(disk))
        settings = ("training.max_epochs=6", "search.trials=1", "final.seeds=1")
        with pytest.raises(RunError, match=r"(?s)No space left.*run the same command again"):
            drain(launch(*settings), run_job)
        subprocess.run(["mount", "-o", "remount,size=20m", disk], check=True)
        drain(launch(*settings), run_job)
        search = json.loads(searched(Workspace.from_environment()).model_dump_json())
        assert [run["state"] for run in search["trials"] + search["final"]] == ["complete", "complete"]


def test_experiments_have_paths_for_names_on_databricks_or_in_a_chosen_folder(workspace, monkeypatch):
    # "Must be an absolute path", says the description of `set_experiment` in mlflow/tracking/fluent.py.
    assert replace(workspace, tracking_uri=Address("databricks://profile")).experiment_name("toy") == "/Shared/toy"
    monkeypatch.setenv("ORCH_EXPERIMENT_FOLDER", "/Users/me/")
    drain(launch("final.seeds=0"), scripted(by_number))
    sync_now(Workspace.from_environment(), "toy")
    client, runs = mlflow_runs(workspace.tracking_uri.reveal(), "/Users/me/toy")
    assert client.get_experiment(runs[0].info.experiment_id).tags["mlflow.experimentKind"] == "custom_model_development"
