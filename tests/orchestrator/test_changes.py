"""Changing a study that has trials, on the real ledger and MLflow."""

import json
import random
import statistics
from pathlib import Path

import pytest

from orchestrator import InputError, open_study
from orchestrator.execution.messages import JobUpdate
from orchestrator.study import default_recipe
from orchestrator.tracking.sync import sync_now
from tests.support.commands import orch
from tests.support.samples import unpack_sample
from tests.support.scripted import NO_TRIALS, drain, launch, scripted
from tests.support.studies import TOY_STUDY, mlflow_runs

NO_FINALS, NO_RERUNS = "final.seeds=0", "search.rerun_top=0"


def flat(job):
    return scripted(lambda _: [0.5])(job)


def trials():
    return open_study("toy").status().searches[0].trials


def model(jobs, key):
    return [job.config["model"][key] for job in jobs]


def test_a_space_is_widened_narrowed_and_given_new_choices_and_keys_with_no_trial_lost(workspace):
    first = drain(launch(NO_FINALS), flat)
    sync_now(workspace, "toy")
    wider = ("search.space.model.heads=[8, 2]", "search.space.model.dropout={min: 0.4, max: 0.9, log: true}")
    said = []
    second = drain(
        launch(NO_FINALS, *wider, "search.space.model.blocks=[2, 3]", "search.trials=9", say=said.append), flat
    )
    assert [job.key for job in second] == [f"trial-{number}" for number in range(3, 9)]
    assert set(model(second, "heads")) == {8, 2} and min(model(second, "dropout")) >= 0.4
    assert "resumes with its 3 trials" in said[0] and "model.blocks: was 1, is now searched over 2 or 3" in said[0]
    pinned = drain(launch(NO_FINALS, "model.heads=4", "model.blocks=2", "model.dropout=0.5", "search.trials=50"), flat)
    assert len(pinned) == 1

    ran = first + second + pinned
    for key in ("blocks", "dropout", "heads"):
        assert [trial.params[f"model.{key}"] for trial in trials()] == model(ran, key)
    (final,) = drain(launch("final.seeds=1", *wider, "search.space.model.blocks=[2, 3]"), flat)
    assert final.config["model"] == first[0].config["model"], "the first of equals wins, with the settings that it had"
    sync_now(workspace, "toy")
    runs = {run.info.run_name: run.data for run in mlflow_runs(workspace.tracking_uri.reveal(), "toy")[1]}
    assert len(runs) == 12 and runs["trial 0 (winner), pets"].params["model.blocks"] == "1"
    assert json.loads(runs["pets search"].tags["orch.space"])["model.heads"] == "8 or 2"
    assert "Dev accuracy against model.blocks" in open_study("toy").report()


@pytest.mark.parametrize("best", [0.05, 0.25])
def test_the_sampler_learns_from_the_trials_before_the_change(workspace, best):
    def work(job):
        return scripted(lambda _: [1 - abs(job.config["model"]["dropout"] - best)])(job)

    drain(launch(NO_FINALS, NO_RERUNS, "search.trials=20", "search.sampler=random"), work)
    changed = ("search.space.model.dropout={min: 0.02, max: 0.32}", "search.space.model.heads=[4, 2, 8]")
    later = drain(
        launch(NO_FINALS, NO_RERUNS, "search.trials=25", *changed), work
    )  # too few to learn from by themselves
    misses = [abs(dropout - best) for dropout in model(later, "dropout")]
    assert len(misses) == 5 and statistics.median(misses) < 0.04  # random draws would give 0.08 or more


def test_any_run_of_changes_keeps_each_trial_and_draws_only_from_the_present_space(workspace):
    spaces = {
        "[0, 0.2, 0.7]": lambda value: value in (0, 0.2, 0.7),
        "{min: 0.1, max: 0.5, step: 0.2}": lambda value: value in (0.1, 0.3, 0.5),
        "{min: 0.01, max: 0.1, log: true}": lambda value: 0.01 <= value <= 0.1,
        "{min: 0.6, max: 0.8}": lambda value: 0.6 <= value <= 0.8,
    }
    rng, ran = random.Random(0), []
    for space in rng.sample(list(spaces), 4) + rng.sample(list(spaces), 4):
        changes = (f"search.space.model.dropout={space}", f"search.trials={len(ran) + 3}")
        jobs = drain(launch(NO_FINALS, NO_RERUNS, *changes), scripted(lambda _: [rng.random()]))
        assert all(map(spaces[space], model(jobs, "dropout")))
        ran += zip(model(jobs, "dropout"), model(jobs, "heads"), strict=True)
        assert [tuple(trial.params.values()) for trial in trials()] == ran
    assert len(set(ran)) == len(ran) >= 18


def test_finals_that_ran_as_given_stay_with_the_trial_of_their_settings(workspace):
    drain(launch(*NO_TRIALS), flat)
    jobs = drain(launch("model.dropout=0.1", "search.space.model.heads=[8, 4]"), flat)
    assert model(jobs, "heads")[0] == 2 and sorted(model(jobs, "heads")) == [2, 4, 8]
    assert not [job for job in jobs if job.tests]


def test_a_released_study_carries_on_in_a_wider_space(workspace):
    unpack_sample("workspace_1")
    before = trials()
    jobs = drain(launch("search.space.model.heads=[1, 8]", "search.trials=3", NO_FINALS), flat)
    assert trials()[:2] == [one.model_copy(update={"params": one.params | {"model.heads": 2}}) for one in before]
    assert model(jobs, "heads")[0] in (1, 8)


def test_the_sampler_pruner_and_an_unused_seed_may_change(workspace):
    settings = (NO_FINALS, "search.sampler=random", "search.pruner=none", "search.seed=1", "search.holdout=0.3")
    drain(launch(NO_FINALS, "search.trials=1", study="demo"), flat)
    drain(launch(*settings, "search.trials=2", study="demo"), flat)
    assert [trial.seed for trial in open_study("demo").status().searches[0].trials] == [1000, 201_001]


@pytest.mark.parametrize(
    ("change", "difference"),
    [
        ("model.width=64", "model.width: was 32, is now 64.*list them under search.space"),
        ("search.seed=1", "search.seed: was 0, is now 1"),  # it draws the held-out share
        ("search.objective=string_accuracy", "search.objective"),
        ("search.trials=3", "the train data's hash"),
    ],
)
def test_a_change_that_makes_scores_incomparable_is_refused_by_run_and_check_alike(workspace, change, difference):
    drain(launch("search.trials=1", NO_FINALS), flat)
    launch("resources.cpus=2", "final.seeds=5", "search.trials=9")
    if "hash" in difference:
        with Path("train.tsv").open("a") as file:
            file.write("one more\t( row )\n")
    with pytest.raises(InputError, match=f"(?s){difference}") as refusal:
        launch(change)
    assert "--name" in str(refusal.value)
    assert str(refusal.value) in orch("study", "check", "toy.yaml", "--set", change, expect=2).stderr


def test_a_study_with_no_score_does_not_block_its_name(workspace):
    drain(launch("training.learning_rate=1e30"), lambda _: [JobUpdate("failed", "NaN")])
    sync_now(workspace, "toy")
    launch("training.learning_rate=1e29").next_job("a trial that is stopped before its first score")
    drain(launch(NO_FINALS), flat)
    assert [trial.state for trial in trials()] == ["complete"] * 3
    sync_now(workspace, "toy")
    assert [run.info.status for run in mlflow_runs(workspace.tracking_uri.reveal(), "toy")[1]] == ["FINISHED"] * 4
    assert len(list(Path("runs/studies/toy/pets").iterdir())) == 1


def test_a_search_keeps_the_defaults_that_it_began_with_and_an_update_takes_todays(workspace, monkeypatch):
    Path("bare.yaml").write_text("datasets: [demo]\nsearch: {trials: 1, space: {model.heads: [2, 4]}}\nfinal.seeds: 0")
    (first,) = drain(launch(study="bare.yaml"), flat)
    monkeypatch.setitem(default_recipe._LAPTOP_RECIPE, "model.width", 48)
    assert "differs from today's in model.width." in orch("study", "check", "bare.yaml").stderr
    (second,) = drain(launch("search.trials=2", study="bare.yaml"), flat)
    assert model([first, second], "width") == [64, 64]
    assert model(drain(launch(study="bare.yaml", update=True), flat), "width") == [48]


@pytest.mark.parametrize(
    ("old", "new", "difference"),
    [
        ("norm: pre, ", "", "model.norm: was pre, is now post"),
        ("decoding: {beam_size: 2}", "", "decoding.beam_size: was 2"),
        ("final:", "model.rerankers: []\nfinal:", "model.rerankers.matching: was True"),
    ],
)
def test_a_key_that_the_user_takes_out_is_a_change(workspace, old, new, difference):
    study = Path("toy.yaml")
    study.write_text(TOY_STUDY + "model.rerankers: [matching]\n" * ("rerankers" in new))
    drain(launch("search.trials=1", NO_FINALS), flat)
    study.write_text(TOY_STUDY.replace(old, new))
    with pytest.raises(InputError, match=difference):
        launch()


def test_another_family_is_refused_as_a_change_and_not_as_a_mistake(workspace):
    Path("bare.yaml").write_text("datasets: [demo]\nfinal.seeds: 0")
    drain(launch(study="bare.yaml"), flat)
    with pytest.raises(InputError, match=r"(?s)model\.family: was transformer, is now seq2seq.*--update"):
        launch("model.family=seq2seq", study="bare.yaml")
