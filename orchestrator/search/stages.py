"""What follows a search's trials: reruns of the best few, the winner's final seeds, and their ensemble."""

import statistics
from collections.abc import Iterator
from typing import NamedTuple

from orchestrator.search.ledger import Search
from orchestrator.search.records import Role, Run, run_key
from orchestrator.study.plan import SearchPlan

_FIRST_RERUN_SEED = 501  # above every final seed


class Wanted(NamedTuple):
    role: Role
    number: int  # of the trial whose configuration it runs
    seed: int

    @property
    def key(self) -> str:
        return run_key(self.role, self.number, self.seed)


def later_stages(search: Search, plan: SearchPlan, final_seeds: int) -> Iterator[tuple[Role, list[Wanted]]]:
    """Each stage depends on the results of the one before, so ask for it only when that has ended."""
    shortlist = search.ranking[: plan.search.rerun_top]
    seeds = range(_FIRST_RERUN_SEED, _FIRST_RERUN_SEED + plan.search.rerun_seeds)
    yield "rerun", [Wanted("rerun", trial.number, seed) for seed in seeds for trial in shortlist]

    def fresh_mean(trial: Run) -> float:
        """The trial's own score is left out, since luck in it is what made the shortlist. A failure counts as 0."""
        reruns = (search.runs[run_key("rerun", trial.number, seed)] for seed in seeds)
        return round(statistics.mean((run.dev_accuracy or 0) * (run.state == "complete") for run in reruns), 9)

    search.settle(max(shortlist, key=fresh_mean).number if shortlist else None, final_seeds)
    if search.best is None and plan.trials:
        return
    winner = search.chosen_number
    yield "final", [Wanted("final", winner, seed) for seed in range(1, final_seeds + 1)]

    members = [run for run in search.finals if run.state == "complete" and run.seed <= final_seeds]
    whole = plan.final.ensemble and len(members) == final_seeds > 1
    yield "ensemble", [Wanted("ensemble", winner, final_seeds)] if whole else []
