"""Keeps a study to its budget, by ending each search while what is left still pays for its final stage."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from orchestrator.cluster.capacity import Shape
from orchestrator.cost.allowance import SPENT, Allowance, payments_folder, run_as_payer
from orchestrator.cost.timing import RunCost
from orchestrator.cost.work_left import (
    LiveEstimate,
    Work,
    final_stage_usd,
    planned_work,
    seconds_for,
    seconds_left_of,
    slot_seconds_held,
)
from orchestrator.formatting import counted
from orchestrator.search.schedule import Schedule
from orchestrator.store.definition import Definition
from orchestrator.store.records import Run
from orchestrator.study.limits import Budget, Unit
from orchestrator.study.plan import SearchPlan
from orchestrator.study.schema import Resources
from semparse_core.base.checksums import checked_json, read_checked_json
from semparse_core.base.errors import InputError
from semparse_core.base.storage import Folder
from semparse_core.families.prompted.payments import Account, Payments

STARTING_SECONDS = 15.0  # for Ray and its first workers
CLOSING_SECONDS = 8.0  # for Ray's end, and MLflow's last pass
_REPORT_SECONDS = 6.0
_MARGIN = 1.2  # on what the final stage is expected to take
_TICK_SECONDS, _SAVE_SECONDS = 0.5, 5.0


def slot_rates(shape: Shape, resources: Resources) -> dict[Unit, float]:
    """What a second of one run costs."""
    hours = (shape.gpus or shape.cpus) / 3600
    return {"gpu_hours": shape.gpus / 3600, "usd": hours * (resources.price_per_hour or 0)}


class Fit(NamedTuple):
    """How far a search is cut down."""

    has_reruns: bool = True
    most_seeds: int | None = None
    has_trials: bool = True

    def __call__(self, plan: SearchPlan) -> SearchPlan:
        search = ({} if self.has_reruns else {"rerun_top": 0}) | ({} if self.has_trials else {"trials": 0})
        final = {"seeds": min(plan.final.seeds, self.most_seeds)} if self.most_seeds else {}
        return replace(plan, search=plan.search.model_copy(update=search), final=plan.final.model_copy(update=final))

    def __str__(self) -> str:
        parts = {
            "no reruns": not self.has_reruns,
            f"only {counted(self.most_seeds or 0, 'final seed')}": self.most_seeds,
            "no trials": not self.has_trials,
        }
        return ", and ".join(part for part, applies in parts.items() if applies)


class Spending:
    """What has been spent by all the launches of a study that had a budget, since its last `--update`.

    The driver counts time. What an endpoint charges is recorded by whichever process sends the request.
    """

    def __init__(
        self,
        budget: Budget,
        folder: Folder,
        round_: int,
        began_at: float,
        rates: dict[Unit, float],
        most_slots_of_a_run: float = 1,
    ) -> None:
        self._most_slots_of_a_run = most_slots_of_a_run
        self.budget, self._folder, self._round, self._rates = budget, folder, round_, rates
        self._totals: dict[Unit, float] = {"seconds": 0.0, "gpu_hours": 0.0, "usd": 0.0}
        self._payments = Payments(payments_folder(folder, round_))
        self._paid_usd = 0.0  # the part of the total that has been read from the payments
        # What was given up to fit this very budget, by each search's label. A resume gives it up again.
        self.fits: dict[str, Fit] = {}
        with suppress(ValueError):
            stored = read_checked_json(folder.read_if_present(SPENT) or b"")
            if stored["round"] == round_:
                self._totals, self._paid_usd = stored["spent"], stored.get("paid_usd", 0.0)
            if (stored["round"], stored["budget"]) == (round_, budget.as_typed()):
                self.fits = {label: Fit(*fit) for label, fit in stored["fits"].items()}
        self._counted_until = self._saved_at = began_at
        self._read_payments()

    @property
    def left(self) -> float:
        return self.budget.amount - self._totals[self.budget.unit]

    @property
    def allowance(self) -> Allowance:
        if self.budget.unit != "usd":
            return Allowance(self._round, None)
        return Allowance(self._round, self.budget.amount - (self._totals["usd"] - self._paid_usd))

    def account(self, payer: str) -> Account:
        """Return an account for requests that the driver sends itself."""
        return self.allowance.account(self._folder, payer)

    def count(self, busy_slots: float) -> None:
        now = time.monotonic()
        seconds, self._counted_until = now - self._counted_until, now
        self._totals["seconds"] += seconds
        self._read_payments()
        for unit, rate in self._rates.items():
            self._totals[unit] += seconds * busy_slots * rate
        if now - self._saved_at > _SAVE_SECONDS:
            self.save()

    def save(self) -> None:
        self._saved_at = time.monotonic()
        stored = {"round": self._round, "spent": self._totals, "budget": self.budget.as_typed(), "fits": self.fits}
        self._folder.write(SPENT, checked_json({**stored, "paid_usd": self._paid_usd}))

    def cost_of(self, works: Sequence[Work], slots: int, is_started: bool = True) -> float:
        if self.budget.unit == "seconds":
            around = CLOSING_SECONDS + _REPORT_SECONDS + (0 if is_started else STARTING_SECONDS)
            return _MARGIN * seconds_for(works, slots) + around
        paid = sum(work.usd for work in works) if self.budget.unit == "usd" else 0
        return _MARGIN * (
            slot_seconds_held(works, slots, self._most_slots_of_a_run) * self._rates[self.budget.unit] + paid
        )

    def cost_of_stopping(self, busy_slots: float) -> float:
        if self.budget.unit == "seconds":
            return CLOSING_SECONDS
        return CLOSING_SECONDS * busy_slots * self._rates[self.budget.unit]

    def _read_payments(self) -> None:
        self.paid_by = self._payments.by_payer()
        paid_usd = sum(self.paid_by.values())
        self._totals["usd"] += paid_usd - self._paid_usd
        self._paid_usd = paid_usd


def fit_to_budget(searches: Sequence[tuple[SearchPlan, Definition, RunCost]], spending: Spending, slots: int) -> Fit:
    """For searches that have not begun. Reruns are given up first, then all seeds but one, then the trials."""
    plans, budget, fit = [plan for plan, _, _ in searches], spending.budget, Fit()

    def least_cost(trials: int = 1) -> float:
        works = []
        for whole, definition, cost in searches:
            plan = fit(whole)
            short = plan.search.model_copy(update={"trials": min(trials, plan.trials), "rerun_top": plan.shortlist})
            works.append(planned_work(replace(plan, search=short), definition, cost, plan.final.seeds))
        return spending.cost_of(works, slots, is_started=False)

    # Reruns are worth their cost only after a search of some breadth.
    if (shortlist := max(plan.shortlist for plan in plans)) and least_cost(trials=4 * shortlist) > spending.left:
        fit = fit._replace(has_reruns=False)
    for seeds in range(max(plan.final.seeds for plan in plans) - 1, 0, -1):
        if least_cost() > spending.left:
            fit = fit._replace(most_seeds=seeds)
    if least_cost() > spending.left and all(plan.final.seeds for plan in plans):
        fit = fit._replace(has_trials=False)
    if (least := least_cost()) > spending.left:
        spent = f", and {budget.shown(budget.amount - spending.left)} of it is spent"
        is_for_replies = budget.unit == "usd" and any(cost.final_usd for _, _, cost in searches)
        setting = "model.examples or decoding.n_best" if is_for_replies else "training.max_epochs"
        raise InputError(
            f"--budget is {budget}{spent}. One run of each search, with its scoring, takes about "
            f"{budget.shown(least)} more. Raise the budget, lower {setting}, or run one --dataset."
        )
    return fit


class BudgetKeeper:
    def __init__(
        self,
        spending: Spending,
        schedules: list[Schedule],
        estimate: LiveEstimate,
        slots: Callable[[], int],
        say: Callable[[str], None],
    ) -> None:
        self._spending, self._schedules, self._estimate = spending, schedules, estimate
        self._slots, self._say = slots, say
        self._ticked_at, self._trials_at_tick = 0.0, 0
        self._busy_slots = 0.0
        self.has_cut_short = False

    @property
    def is_used_up(self) -> bool:
        """Whether what is left only just pays for stopping the runs."""
        return round(self._spending.left, 9) < self._spending.cost_of_stopping(self._busy_slots)

    @property
    def seconds_left(self) -> float | None:
        return max(0, self._spending.left) if self._spending.budget.unit == "seconds" else None

    def tick(self, busy_slots: float) -> None:
        """Count what has been spent, and end the searches if the rest is needed for their final stages.

        Several trials can be handed out in an instant, so each new one brings the next check forward.
        """
        trial_count = sum(len(schedule.search.trials) for schedule in self._schedules)
        if time.monotonic() - self._ticked_at < _TICK_SECONDS and trial_count == self._trials_at_tick:
            return
        self._ticked_at, self._trials_at_tick = time.monotonic(), trial_count
        self._busy_slots = busy_slots
        self._spending.count(busy_slots)
        searching = [schedule for schedule in self._schedules if _is_searching(schedule)]
        costs = {schedule: cost for schedule in self._schedules if (cost := self._estimate.cost(schedule))}
        if self.has_cut_short or not searching or len(costs) < len(self._schedules):
            return
        finishing = {schedule: self._trials_to_finish(schedule, costs[schedule]) for schedule in searching}
        needed = self._cost_of_ending(costs, finishing)
        next_trial_usd = max(costs[schedule].trial_usd if schedule.trials_to_add else 0.0 for schedule in searching)
        if needed + (_MARGIN * next_trial_usd if self._spending.budget.unit == "usd" else 0) < self._spending.left:
            return
        if needed > _MARGIN * self._spending.left:
            finishing = {schedule: [] if schedule.search.ranking else runs for schedule, runs in finishing.items()}
        if any(not runs and not schedule.search.ranking for schedule, runs in finishing.items()):
            return  # each search needs one trial
        self.has_cut_short = True
        trials = counted(sum(len(schedule.search.trials) for schedule in searching), "trial")
        self._say(f"The search ends after {trials}, so that the final stage fits the budget.")
        for schedule, runs in finishing.items():
            schedule.cut_short(runs)

    def _trials_to_finish(self, schedule: Schedule, cost: RunCost) -> list[Run]:
        """Return the trials that would go on if the search ended now. One that pays an endpoint cannot stop midway."""
        if cost.trial_usd and self._spending.budget.unit == "usd":
            return [run for run in schedule.search.trials if run.state == "running"]
        leader = _unfinished_leader(schedule)
        return [leader] if leader else []

    def _cost_of_ending(self, costs: dict[Schedule, RunCost], finishing: dict[Schedule, list[Run]]) -> float:
        works = []
        for schedule, cost in costs.items():
            work = self._estimate.work(schedule, cost)
            if schedule in finishing:
                work = replace(
                    work, trials=[seconds_left_of(schedule, run, cost) for run in finishing[schedule]] or [0]
                )
            works.append(replace(work, usd=self._usd_to_end(schedule, cost, finishing.get(schedule))))
        return self._spending.cost_of(works, self._slots())

    def _usd_to_end(self, schedule: Schedule, cost: RunCost, finishing: list[Run] | None) -> float:
        """Return what a search has still to pay an endpoint. `finishing` is None once its trials are over."""
        search = schedule.search

        def paid(run: Run) -> float:
            return self._spending.paid_by.get(run_as_payer(search.definition, run.key), 0.0)

        final_stage = final_stage_usd(search.definition, cost, bool(schedule.plan.trials)) if schedule.seeds else 0.0
        if finishing is not None:
            return sum(max(0.0, cost.trial_usd - paid(run)) for run in finishing) + final_stage
        return max(0.0, final_stage - sum(map(paid, search.finals))) if schedule.has_work() else 0.0


def _is_searching(schedule: Schedule) -> bool:
    return bool(schedule.trials_to_add) or any(run.state == "running" for run in schedule.search.trials)


def _unfinished_leader(schedule: Schedule) -> Run | None:
    """The best so far, unless a complete trial is as good."""
    search, objective = schedule.search, schedule.search.definition.objectives[0]
    unfinished = (run for run in search.trials if run.state == "running")
    leader = max(unfinished, key=lambda run: (run.merit(objective), run.epochs, -run.number), default=None)
    is_ahead = leader and all(leader.merit(objective) > best.merit(objective) for best in search.ranking[:1])
    return leader if is_ahead else None
