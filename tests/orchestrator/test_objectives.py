"""Further metrics, objectives and Pareto fronts, from the study file to the report and MLflow."""

import csv
import io
import json
from pathlib import Path

import pyarrow.parquet as parquet
import pytest

from orchestrator import InputError, open_study
from orchestrator.execution.messages import JobUpdate
from orchestrator.execution.worker import run_job
from orchestrator.store.records import progress_fields
from orchestrator.tracking.sync import sync_now
from semparse_core.base.storage import Folder
from semparse_core.runs.run_files import Epoch, Progress, RunFiles
from tests.support.scripted import EMPTY_CHECKPOINT, drain, launch
from tests.support.studies import mlflow_runs

METRICS = """
from semparse_core import register_metric

@register_metric("length_gap", maximise=False)
def length_gap(prediction):
    return abs(len(prediction.gold) - len(prediction.form))

@register_metric("candidates")
def candidates(prediction):
    return len(prediction.candidates)
"""
TWO = "search.objective=[accuracy, parameters]"


@pytest.fixture(autouse=True)
def _with_metrics(workspace):
    Path("metrics.py").write_text(METRICS)
    Path("toy.yaml").write_text(Path("toy.yaml").read_text() + "plugins: [metrics.py]\n")


def scoring(scores_of, epochs=1):
    """Work whose dev scores the test derives from the job."""

    def work(job):
        files = RunFiles(Folder.at(job.storage) / job.definition.path / job.key, job.attempt)
        progress, scores = Progress(checkpoint="checkpoint-1"), scores_of(job)
        accuracy = scores.pop("accuracy", 0.5)
        for number in range(1, epochs + 1):
            times = {"timestamp_ms": number, "train_seconds": 0}
            progress.history.append(
                Epoch(number=number, train_loss=1, dev_accuracy=accuracy, dev_metrics=scores, **times)
            )
            files.commit(progress, EMPTY_CHECKPOINT)
            yield JobUpdate("complete" if number == epochs else "running", None, True, progress_fields(progress))

    return work


def table(name):
    return list(csv.DictReader(io.StringIO(open_study("toy").report("csv", name))))


def test_a_minimised_metric_chooses_the_epoch_and_the_winner_and_costs_are_measured():
    further = "metrics=[candidates, parameters, train_seconds, ms_per_question]"
    drain(
        launch("search.objective=length_gap", further, "search.trials=2", "final.seeds=1", "search.pruner=none"),
        run_job,
    )
    study = open_study("toy")
    (search,), gaps = study.status().searches, study.trials["dev_length_gap"].to_pylist()
    assert gaps[search.best_trial] == min(gaps)
    history = json.loads(next(Path("runs").rglob("trial-0/progress.json")).read_text())["history"]
    curve = [epoch["dev_metrics"]["length_gap"] for epoch in history if epoch["dev_metrics"]]
    assert gaps[0] == min(curve) < max(curve)
    (result,) = study.results.to_pylist()
    assert result["parameters"] == sum(
        weights.numel() for weights in study.parser().proposer.parser.network.parameters()
    )
    assert result["candidates"] == 2 and result["train_seconds"] > 0 and result["ms_per_question"] > 0
    for row in parquet.read_table(search.final[0].predictions).to_pylist():
        assert len(row["candidates"]) == 2 and row["candidates"][0]["form"] == row["prediction"]
    assert "lowest dev length_gap" in table("winners")[0]["Why"]
    assert {row["Metric"]: row["Mean"] for row in table("metrics")}["candidates"] == "2"


@pytest.mark.parametrize("pruner", ["median", "hyperband"])
def test_pruning_follows_the_objectives_direction(pruner):
    work = scoring(lambda job: {"length_gap": job.config["model"]["dropout"]}, epochs=20)
    settings = ("search.sampler=random", f"search.pruner={pruner}", "search.trials=12", "final.seeds=0")
    drain(launch("search.objective=length_gap", *settings), work)
    trials = open_study("toy").trials.sort_by("dev_length_gap")["state"].to_pylist()
    assert trials[0] == "complete" and "pruned" in trials[6:]


def test_reruns_choose_by_the_objective_and_a_failed_one_is_the_worst():
    work = scoring(lambda job: {"length_gap": job.config["model"]["dropout"]})
    first_rerun = []

    def failing_once(job):
        if job.key.startswith("rerun") and not first_rerun:
            first_rerun.append(job)
            return [JobUpdate("failed", "no")]
        return work(job)

    drain(launch("search.objective=length_gap", "search.rerun_top=3", "final.seeds=0"), failing_once)
    lowest, second, _ = table("reruns")
    assert lowest["Rerun mean"] == "inf" and second["Trial"].endswith("(best)")


def test_two_objectives_give_a_pareto_front_in_the_report_and_in_mlflow(workspace):
    def scores(job):
        model = job.config["model"]
        return {
            "accuracy": 1 - model["dropout"],
            "parameters": 1000 * model["heads"] - round(1000 * model["dropout"], -2),
        }

    drain(launch(TWO, "search.trials=12", "final.seeds=0", "search.keep_checkpoints=1"), scoring(scores))
    study = open_study("toy")
    trials = study.trials.to_pylist()
    points = [(trial["dev_accuracy"], -trial["dev_parameters"]) for trial in trials]
    unbeaten = [
        not any(other != own and min(other[0] - own[0], other[1] - own[1]) >= 0 for other in points) for own in points
    ]
    assert [trial["pareto"] for trial in trials] == unbeaten and 1 < sum(unbeaten) < 12
    assert len(list(Path("runs").rglob("weights"))) == sum(unbeaten), "the whole front keeps its checkpoints"
    assert [row["Pareto front"] for row in table("objectives")].count("yes") == sum(unbeaten)

    sync_now(workspace, "toy")
    runs = [
        run for run in mlflow_runs(workspace.tracking_uri.reveal(), "toy")[1] if run.data.tags["orch.role"] == "trial"
    ]
    tagged = {int(run.data.tags["orch.trial"]): run.data.tags["orch.pareto"] == "true" for run in runs}
    assert [tagged[number] for number in range(12)] == unbeaten
    assert study.report().count('<g class="front dot">') == sum(unbeaten) - 1, "the winner has its own colour"


def test_the_objective_cannot_change_under_trials():
    drain(launch("final.seeds=0"), scoring(lambda _: {}))
    with pytest.raises(InputError, match="was highest accuracy, is now highest accuracy and lowest parameters"):
        launch(TWO)
