"""Reruns and ensembles, with the test in Ray's place."""

from pathlib import Path

import pytest

from orchestrator.execution.worker import run_job
from orchestrator.store.status import read_status
from orchestrator.tracking.sync import sync_now
from semparse_core import load_parser
from semparse_core.base.errors import InputError
from tests.support.scripted import NO_TRIALS, drain, launch, scripted
from tests.support.studies import mlflow_runs
from tests.support.tiny_models import write_tiny_t5

RERUNS = ("search.trials=3", "search.pruner=none", "search.rerun_top=2", "search.rerun_seeds=2", "final.seeds=1")
# Trial 0 was lucky once; trial 1 is better on fresh seeds.
SCORES = {"trial-0": 0.9, "trial-1": 0.8, "trial-2": 0.1, "rerun-0": 0.7, "rerun-1": 0.72, "trial-3": 0.85}


def curve(key):
    return [SCORES.get("-".join(key.split("-")[:2]), 0.5)]


def test_the_mean_of_fresh_seeds_chooses_the_winner_and_reruns_see_no_test(workspace):
    jobs = drain(launch(*RERUNS), scripted(curve))
    (search,) = read_status(workspace, "toy").searches
    assert search.best_trial == 1
    assert [(run.trial, run.seed) for run in search.reruns] == [(0, 501), (0, 502), (1, 501), (1, 502)]
    assert [job.key for job in jobs if job.tests] == ["final-1-seed-1"]
    assert drain(launch(*RERUNS), scripted(curve)) == []


def test_extending_reruns_only_the_newcomer_to_the_shortlist(workspace):
    drain(launch(*RERUNS), scripted(curve))
    jobs = drain(launch(*RERUNS, "search.trials=4"), scripted(curve))
    assert [job.key for job in jobs] == ["trial-3", "rerun-3-seed-501", "rerun-3-seed-502", "final-0-seed-1"]


def test_a_launch_that_dies_among_the_reruns_carries_on(workspace):
    dispatcher = launch(*RERUNS)
    for ticket in "abcd":
        all(dispatcher.on_report(ticket, report) for report in scripted(curve)(dispatcher.next_job(ticket)))
    lost = dispatcher.next_job("e")
    jobs = drain(launch(*RERUNS), scripted(curve))
    assert [job.key for job in jobs] == [lost.key, "rerun-0-seed-502", "rerun-1-seed-502", "final-1-seed-1"]


def test_without_trials_the_final_seeds_run_as_given_and_a_later_trial_keeps_them(workspace):
    jobs = drain(launch(*NO_TRIALS), scripted(curve))
    assert [(job.key, job.config["training"]["max_epochs"], job.dev) for job in jobs] == [
        ("final-0-seed-1", 20, None),
        ("final-0-seed-2", 20, None),
    ]
    jobs = drain(launch(*NO_TRIALS, "search.trials=1", "final.seeds=3"), scripted(curve))
    assert [(job.key, job.config["training"]["max_epochs"]) for job in jobs] == [
        ("trial-0", 20),
        ("final-0-seed-3", 20),
    ]


def test_no_trials_run_the_middle_of_the_space_and_are_refused_only_with_no_seeds(workspace):
    with pytest.raises(InputError, match=r"--set search\.trials=0: .*nothing would run"):
        launch("search.trials=0", "final.seeds=0")
    model = launch("search.trials=0").next_job("1").config["model"]
    assert (model["heads"], model["dropout"]) == (2, 0.15)


def test_an_ensemble_is_scored_once_stands_alone_and_reaches_mlflow(workspace):
    settings = (*NO_TRIALS, "training.max_epochs=2", "final.seeds=2", "final.ensemble=true")
    drain(launch(*settings), run_job)
    assert drain(launch(*settings), run_job) == []
    sync_now(workspace, "toy")
    (search,) = read_status(workspace, "toy").searches
    assert (search.ensemble.state, search.ensemble.members, search.test_scorings) == ("complete", 2, 3)

    client, runs = mlflow_runs(workspace.tracking_uri.reveal(), "toy")
    (run,) = (run for run in runs if run.data.tags["orch.role"] == "ensemble")
    assert run.data.metrics["test_accuracy"] == search.ensemble.test_accuracy
    assert client.get_run(search.run_id).info.status == "FINISHED"
    assert client.get_model_version_by_alias("toy.pets", "champion").run_id == search.final[0].run_id
    folders = [client.download_artifacts(run.info.run_id, "checkpoint"), *(final.checkpoint for final in search.final)]
    scores = [load_parser(folder).parse(["is the cat red"])[0][0].score for folder in folders]
    assert len(set(scores)) == 3


def test_a_served_model_requires_its_familys_packages(workspace, tmp_path):
    Path("tuned.yaml").write_text(
        "datasets: [{name: pets, train: train.tsv}]\n"
        f"model: {{family: t5, pretrained: {write_tiny_t5(tmp_path / 't5')}}}\n"
        "training: {max_epochs: 1}\ndecoding: {max_length: 4}\nsearch: {trials: 1}\nfinal: {seeds: 0}\n"
    )
    drain(launch(study="tuned.yaml"), run_job)
    sync_now(workspace, "tuned")
    client = mlflow_runs(workspace.tracking_uri.reveal(), "tuned")[0]
    version = client.get_model_version_by_alias("tuned.pets", "champion")
    assert "transformers==" in Path(client.download_artifacts(version.run_id, "model/requirements.txt")).read_text()
