"""What follows a search's trials: reruns of the best few, the winner's final seeds, and their ensemble."""

import statistics
from collections.abc import Iterator

from orchestrator.store.records import Role, Run, run_key
from orchestrator.store.search import Search
from orchestrator.study.plan import SearchPlan, trial_config
from orchestrator.study.space import Value, middle_point

_FIRST_RERUN_SEED = 501  # above every final seed


def shortlist_length(search: Search, plan: SearchPlan) -> int:
    """A winner that was chosen without reruns stands, unless the study asks for them."""
    if plan.search.rerun_top is not None:
        return plan.search.rerun_top
    return 0 if search.winner_chosen and not search.reruns else plan.shortlist


def follow_up_stages(search: Search, plan: SearchPlan, final_seeds: int) -> Iterator[tuple[Role, list[Run]]]:
    """The runs that each stage needs. They depend on the stage before, so ask only when that has ended."""
    shortlist = search.ranking[: shortlist_length(search, plan)]
    seeds = range(_FIRST_RERUN_SEED, _FIRST_RERUN_SEED + plan.search.rerun_seeds)
    yield "rerun", [_follow_up_run(search, "rerun", trial.number, seed) for seed in seeds for trial in shortlist]

    def rerun_mean(trial: Run) -> float:
        """The trial's own score is left out, since luck in it is what made the shortlist."""
        objective = search.definition.objectives[0]
        reruns = (search.runs[run_key("rerun", trial.number, seed)] for seed in seeds)
        merits = [run.merit(objective) if run.state == "complete" else objective.merit(None) for run in reruns]
        return round(statistics.fmean(merits), 9)

    search.record_winner(max(shortlist, key=rerun_mean).number if shortlist else None, final_seeds)
    if search.best is None and plan.trials:
        return
    winner = search.chosen_number
    yield "final", [_follow_up_run(search, "final", winner, seed) for seed in range(1, final_seeds + 1)]

    complete = [run for run in search.finals if run.state == "complete" and run.seed <= final_seeds]
    can_join = plan.final.ensemble and len(complete) == final_seeds > 1
    yield "ensemble", [_follow_up_run(search, "ensemble", winner, members=final_seeds)] if can_join else []


def _follow_up_run(search: Search, role: Role, number: int, seed: int = 0, members: int = 0) -> Run:
    """Of the trial `number`'s configuration. It is not in the ledger until it starts."""
    trial = search.runs.get(run_key("trial", number))
    begun = trial or next(iter(search.finals), None)  # every seed of a search without trials has the first one's
    params = begun.params if begun else middle_point(search.definition.space)
    overrides: dict[str, Value] = {}
    trains_without_dev = role != "rerun" and not search.definition.final_has_dev
    if trains_without_dev:
        overrides["training.max_epochs"] = _epochs_without_dev(search, number, params)
    return Run(role, number, seed, params, started_ms=0, overrides=overrides, members=members)


def _epochs_without_dev(search: Search, number: int, params: dict[str, Value]) -> int:
    """The median best epoch of a trial and its reruns. Once a final has used it, it stays, so all seeds match."""
    own = [run for run in search.runs.values() if run.number == number]
    if finals := [run for run in own if run.role == "final"]:
        return int(str(finals[0].overrides["training.max_epochs"]))
    if best_epochs := [run.best_epoch or run.epochs for run in own if run.state == "complete"]:
        return statistics.median_high(best_epochs)
    return trial_config(search.definition.settings, params).training.max_epochs
