"""Workspaces as earlier releases left them. The samples are never rewritten; a new format adds one."""

from pathlib import Path

import pytest

from orchestrator.cluster.capacity import Capacity, NodeKind
from orchestrator.ledger.status import read_status
from orchestrator.search.worker import run_job
from orchestrator.tracking.follower import sync_now
from semparse_core import load_parser
from tests.support.samples import unpack_sample
from tests.support.scripted import drain, launch
from tests.support.studies import mlflow_runs


def test_a_workspace_of_format_1_opens_whole_and_its_stopped_run_resumes(workspace):
    unpack_sample("workspace_1")

    (search,) = read_status(workspace, "toy").searches
    assert [run.dev_accuracy for run in search.trials + search.reruns] == [11 / 12, 9 / 12, 1]
    assert [(run.state, run.epochs, run.test_accuracy) for run in search.final] == [
        ("complete", 30, 1),
        ("running", 15, None),
    ]

    assert [job.key for job in drain(launch(), run_job)] == ["final-0-seed-2"]
    resumed = read_status(workspace, "toy").searches[0].final[1]
    assert (resumed.state, resumed.epochs) == ("complete", 30) and resumed.test_accuracy > 0.5
    sync_now(workspace, "toy")
    assert [run.info.status for run in mlflow_runs(workspace.tracking_uri.reveal(), "toy")[1]] == ["FINISHED"] * 6


@pytest.mark.parametrize(
    ("study", "profile", "former"),
    [
        ("geo_query", "gpu", "published"),
        ("atis", "gpu", "published"),
        ("geo_query", "cpu", "float32"),
        ("paper", "cpu", "narrow"),
        ("paper", "gpu", "published"),
    ],
)
def test_a_built_in_study_begun_with_an_earlier_recipe_carries_on_with_it(workspace, mirror, study, profile, former):
    machine = Capacity("this machine", NodeKind(256, 64, card_gib=22))
    trials = ["search.trials=2"] if study != "paper" else []
    released = str(Path(__file__).parents[1] / "formats" / "studies_1" / f"{study}.yaml")
    begun = launch(*trials, study=released, profile=profile, capacity=machine)
    first = [job for ticket in range(90) if (job := begun.next_job(str(ticket)))]
    carried_on = launch(*trials, study=study, profile=profile, capacity=machine)
    again = [job for ticket in range(90) if (job := carried_on.next_job(str(ticket)))]
    assert {job.config["model"].get("width") for job in first} >= {1024 if former == "published" else 64}
    neural = [job for job in again if job.config["model"]["family"] not in ("zc07", "tisp")]
    assert sorted(map(work_of, neural)) == sorted(map(work_of, first))


@pytest.mark.parametrize("study", ["best", "ablation"])
def test_the_studies_behind_the_results_carry_on_with_their_released_recipes_too(workspace, mirror, capsys, study):
    machine = Capacity("this machine", NodeKind(256, 64))
    released = str(Path(__file__).parents[1] / "formats" / "studies_1" / f"{study}.yaml")
    first, again = (
        {work_of(job) for ticket in range(60) if (job := launched.next_job(str(ticket)))}
        for launched in (launch(study=name, capacity=machine) for name in (released, study))
    )
    assert len(first) >= 14 and first <= again
    assert "Warning" not in capsys.readouterr().out


def work_of(job):
    return job.definition.path, job.key, repr(job.config)


@pytest.mark.parametrize("has_its_ledger", [True, False])
def test_a_workspace_of_format_2_opens_whole_and_its_stopped_run_resumes(workspace, has_its_ledger):
    unpack_sample("workspace_2")
    if not has_its_ledger:
        Path("runs/optuna.db").unlink()
        launch(study="staff.yaml")
    (search,) = read_status(workspace, "staff").searches
    assert (search.language, [one.name for one in search.objectives]) == ("sql", ["accuracy", "parameters"])
    assert [(run.state, list(run.named_tests)) for run in search.final] == [("complete", ["a", "b"]), ("running", [])]
    (found,) = load_parser(search.champion_checkpoint).parse(["Home of O'Kim?"], contexts=["staff"])
    assert found[0].form == "SELECT town FROM staff WHERE name = 'O''Kim'"
    assert [job.key for job in drain(launch(study="staff.yaml"), run_job)] == ["final-0-seed-2", "ensemble-0-seed-2"]
    assert read_status(workspace, "staff").searches[0].ensemble.members == 2
