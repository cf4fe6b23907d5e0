"""The stages that follow a search's trials: reruns of the best few, the winner's final seeds, and their ensemble."""

import statistics
from collections.abc import Iterator
from dataclasses import dataclass

from orchestrator.store.checked_files import result_damage
from orchestrator.store.records import Role, Run, run_key
from orchestrator.store.search import Search
from orchestrator.store.standings import Standings
from orchestrator.study.plan import SearchPlan, trial_config
from orchestrator.study.space import Value, middle_point

_FIRST_RERUN_SEED = 501  # above every final seed


@dataclass(frozen=True)
class Stage:
    role: Role
    runs: list[Run]  # all that it needs, some of which an earlier launch may have begun or finished

    def runs_to_do(self, search: Search, retry_failed: bool) -> list[Run]:
        return [run for run in self.runs if not _has_result(search, run.key, retry_failed)]

    def abandoned_runs(self, search: Search) -> list[Run]:
        """Return the unfinished runs that an earlier launch began for this stage, and that it no longer needs."""
        needed = {run.key for run in self.runs}
        unfinished = (run for run in search.runs.values() if run.role == self.role and run.state == "running")
        return [run for run in unfinished if run.key not in needed]


def follow_up_stages(search: Search, plan: SearchPlan, final_seeds: int) -> Iterator[Stage]:
    """Yield each stage in turn, and record the winner after the reruns.

    A stage depends on the results of the one before, so ask for it only when that has ended.
    """
    shortlist = search.ranking[: shortlist_length(search, plan)]
    if len(shortlist) == 1 and plan.search.rerun_top is None and not search.reruns:
        shortlist = []  # there is nothing to choose between, and the study has not asked for reruns
    rerun_seeds = range(_FIRST_RERUN_SEED, _FIRST_RERUN_SEED + plan.search.rerun_seeds)
    yield Stage("rerun", [_new_run(search, "rerun", trial.number, seed) for seed in rerun_seeds for trial in shortlist])

    rerun_winner = max(shortlist, key=lambda trial: _mean_of_reruns(search, trial, rerun_seeds), default=None)
    search.record_winner(rerun_winner.number if rerun_winner else None, final_seeds)
    if search.best is None and plan.trials:
        return
    winner = search.chosen_number
    yield Stage("final", [_new_run(search, "final", winner, seed) for seed in range(1, final_seeds + 1)])

    complete = [run for run in search.finals if run.state == "complete" and run.seed <= final_seeds]
    has_ensemble = plan.final.ensemble and final_seeds > 1 and len(complete) == final_seeds
    yield Stage("ensemble", [_new_run(search, "ensemble", winner, members=final_seeds)] if has_ensemble else [])


def shortlist_length(search: Standings, plan: SearchPlan) -> int:
    """Return how many of the best trials are run again on fresh seeds.

    A winner that was chosen without reruns stands, unless the study asks for them.
    """
    if plan.search.rerun_top is not None:
        return plan.search.rerun_top
    return 0 if search.winner_chosen and not search.reruns else plan.shortlist


def _has_result(search: Search, key: str, retry_failed: bool) -> bool:
    """Whether a run needs no more work. A rerun's failure is a result, but a final run that failed is tried again."""
    run = search.runs.get(key)
    if run is None:
        return False
    if run.state == "failed":
        return run.role == "rerun" and not retry_failed
    return run.state == "complete" and not (run.sees_test and result_damage(search, run))


def _mean_of_reruns(search: Search, trial: Run, seeds: range) -> float:
    """Return the mean score of a trial's reruns. The trial's score is left out, since luck in it made the shortlist."""
    objective = search.definition.objectives[0]
    reruns = (search.runs[run_key("rerun", trial.number, seed)] for seed in seeds)
    scores = [
        run.signed_score(objective) if run.state == "complete" else objective.signed_score(None) for run in reruns
    ]
    return round(statistics.fmean(scores), 9)


def _new_run(search: Search, role: Role, number: int, seed: int = 0, members: int = 0) -> Run:
    """Return a run with the settings of trial `number`. It is not stored until it starts."""
    if trial := search.runs.get(run_key("trial", number)):
        params = trial.params
    elif search.finals:  # in a search without trials, every seed has the settings of the first
        params = search.finals[0].params
    else:
        params = middle_point(search.definition.space, search.definition.conditions)
    overrides: dict[str, Value] = {}
    if role != "rerun" and not search.definition.final_has_dev:
        overrides["training.max_epochs"] = _epochs_without_dev(search, number, params)
    return Run(role, number, seed, params, started_ms=0, overrides=overrides, members=members)


def _epochs_without_dev(search: Search, number: int, params: dict[str, Value]) -> int:
    """Return the epochs for a final run that has no dev part: the median best epoch of the trial and its reruns.

    Once a final run has used that number it stays, so that all seeds match.
    """
    runs_of_trial = [run for run in search.runs.values() if run.number == number]
    if finals := [run for run in runs_of_trial if run.role == "final"]:
        return int(str(finals[0].overrides["training.max_epochs"]))
    if best_epochs := [run.best_epoch or run.epochs for run in runs_of_trial if run.state == "complete"]:
        return statistics.median_high(best_epochs)
    return trial_config(search.definition.settings, params).training.max_epochs
