"""Counts the runs that a search has still to do, so that the cost model can price them."""

from orchestrator.cost.model import Backlog
from orchestrator.search.pausing import Ladder
from orchestrator.search.policy import pruner_in_effect
from orchestrator.search.stages import shortlist_length
from orchestrator.store.definition import Definition
from orchestrator.store.records import Choice
from orchestrator.store.standings import Standings
from orchestrator.study.plan import SearchPlan
from semparse_core.data.examples import Dataset

# A pruner lets the first trials run to their end, and the later ones for about this share of their epochs.
_UNPRUNED_TRIALS = 2
_SHARE_OF_EPOCHS = {"median": 0.75, "hyperband": 0.5, "none": 1.0}


def backlog_of(search: Standings, plan: SearchPlan, dataset: Dataset, new_trials: int) -> Backlog:
    """Return the backlog of a search that will start `new_trials` more trials."""
    trials = search.trials
    runs = [*trials, *search.reruns, *search.finals]
    trial_count = len(trials) + new_trials
    is_choosing = new_trials > 0 or any(trial.paused for trial in trials)
    is_searching = new_trials > 0 or any(trial.state == "running" for trial in trials)
    reruns = min(shortlist_length(search, plan), trial_count) * plan.search.rerun_seeds
    seeds = plan.seeds_for(dataset)
    return Backlog(
        plan,
        search.definition,
        dataset,
        runs=runs,
        under_way=[run for run in runs if run.state == "running" and not run.paused],
        new_trials=new_trials,
        whole_trials=_whole_trials(search.definition, plan, trial_count) if is_choosing else None,
        new_reruns=0 if search.winner_chosen and not is_searching else max(0, reruns - len(search.reruns)),
        new_finals=seeds if is_searching else max(0, seeds - len(search.finals)),  # a new winner needs every seed
    )


def backlog_at_start(definition: Definition, plan: SearchPlan, dataset: Dataset) -> Backlog:
    """Return the backlog of a search that has not begun."""
    return backlog_of(Standings(definition, Choice()), plan, dataset, plan.trials)


def _whole_trials(definition: Definition, plan: SearchPlan, trials: int) -> float:
    """Return the cost of that many trials in whole runs, given that some stop early."""
    pruner = pruner_in_effect(definition)
    if pruner == "pause":
        return Ladder.of_search(definition, trials, plan.shortlist).whole_runs(trials)
    unpruned = min(trials, _UNPRUNED_TRIALS)
    return unpruned + (trials - unpruned) * _SHARE_OF_EPOCHS[pruner]
