"""Trials that pause, on the real store, with the test in Ray's place."""

import random

import pytest

from orchestrator.execution.worker import run_job
from orchestrator.search import weights
from orchestrator.search.pausing import Ladder
from orchestrator.store.status import read_status
from tests.support.commands import orch
from tests.support.scripted import drain, launch, scripted, tickets
from tests.support.studies import assert_as_if_uninterrupted, only_search_folder

SIXTEEN_SCORES = ("training.max_epochs=16", "training.eval_every=1", "final.seeds=0", "search.rerun_top=0")


def trials(workspace):
    return read_status(workspace, "toy").searches[0].trials


def by_dropout(job):
    """Little dropout starts fast and levels off. Much starts slowly, and wins."""
    share = job.config["model"]["dropout"] / 0.3
    curve = [min(0.6 + 0.3 * share, 0.1 + epoch * (0.3 - 0.2 * share)) for epoch in range(1, 17)]
    return scripted(lambda _: curve)(job)


def take(dispatcher, work, jobs):
    for _ in range(jobs):
        ticket = next(tickets)
        all(dispatcher.on_report(ticket, report) for report in work(dispatcher.next_job(ticket)))


def test_a_slow_starter_is_paused_and_still_wins_for_a_part_of_the_cost(workspace):
    jobs = drain(launch(*SIXTEEN_SCORES, "search.trials=20"), by_dropout)
    search = read_status(workspace, "toy").searches[0]
    assert search.winner.params["model.dropout"] > 0.15
    assert [job.key for job in jobs].count(f"trial-{search.best_trial}") > 1
    assert sum(trial.epochs for trial in search.trials) < 20 * 16 / 2
    assert {trial.state for trial in search.trials} == {"complete", "pruned"}


@pytest.mark.parametrize("seed", range(4))
def test_whatever_the_curves_and_kills_the_best_score_ends_in_a_complete_trial(workspace, seed):
    def work(job):
        draws = random.Random(f"{seed} {job.key}")
        return scripted(lambda _: [draws.random() for _ in range(4)])(job)

    settings = (*SIXTEEN_SCORES, "training.max_epochs=4", "search.trials=7")
    for _ in range(2):
        dispatcher = launch(*settings, slots=2)
        take(dispatcher, work, 1 + seed % 3)
        dispatcher.next_job("a job whose driver is killed")
    drain(launch(*settings), work)
    ended = trials(workspace)
    complete = [trial.dev_accuracy for trial in ended if trial.state == "complete"]
    assert len(ended) == 7 and not any(trial.paused or trial.state == "running" for trial in ended)
    assert len(complete) >= 2 and max(complete) == max(trial.dev_accuracy for trial in ended)


def test_paused_trials_are_shown_and_only_so_many_keep_their_files(workspace, monkeypatch):
    monkeypatch.setattr(weights, "_MOST_PAUSED", 2)
    take(launch(*SIXTEEN_SCORES, "search.trials=30"), by_dropout, 12)
    paused = {f"trial-{trial.number}" for trial in trials(workspace) if trial.paused}
    complete = {f"trial-{trial.number}" for trial in trials(workspace) if trial.state == "complete"}
    assert len(paused) == 2 and len(trials(workspace)) > 4
    assert {path.parent.parent.name for path in workspace.home.rglob("checkpoint-1/weights")} - complete == paused
    assert orch("study", "status", "toy").stdout.count("paused") == 2


def test_a_paused_trial_trains_exactly_as_one_that_never_was(workspace):
    settings = ("search.trials=4", "training.max_epochs=8", "training.eval_every=2", "search.min_accuracy=0")
    keys = [job.key for job in drain(launch(*settings, "final.seeds=0"), run_job)]
    assert len(keys) > len(set(keys))
    assert_as_if_uninterrupted(only_search_folder(workspace.storage.reveal()))


def test_a_long_search_reruns_its_leaders_unless_its_winner_was_chosen_without(workspace):
    flat = scripted(lambda _: [0.5])
    assert len(drain(launch("search.trials=16", "final.seeds=0", "search.pruner=median"), flat)) == 16
    assert not drain(launch("search.trials=16", "final.seeds=0", "search.pruner=pause"), flat)
    later = drain(launch("search.trials=17", "final.seeds=0"), flat)
    assert [job.key.partition("-")[0] for job in later] == ["trial", *["rerun"] * 4]


def test_the_ladder_costs_less_the_more_trials_it_has():
    shares = [Ladder(count, evaluations=8, finishers=0).whole_runs(count) / count for count in (2, 6, 24)]
    assert 1 == shares[0] > shares[1] > shares[2] > 1 / 8
