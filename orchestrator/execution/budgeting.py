"""Keeps a launch to its budget.

Before it starts, `within_budget` cuts the plan down to what the budget can pay for. While it runs, `BudgetKeeper` ends
the searches when what is left is needed for their final stages. Both ask the cost model for the work remaining.
"""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from importlib.util import find_spec

from orchestrator.cluster.capacity import Shape
from orchestrator.cost.budget import NOTHING_HELD, Cuts, Spending
from orchestrator.cost.model import CLOSING_SECONDS, STARTING_SECONDS, Backlog, CostModel, highest_usd_per_question
from orchestrator.execution.placement import Placement
from orchestrator.execution.probe import probe_run_cost
from orchestrator.execution.runner import SearchRunner
from orchestrator.formatting import counted
from orchestrator.search.backlog import backlog_at_start
from orchestrator.search.definitions import wanted_definitions
from orchestrator.search.parents import Parents
from orchestrator.store.definition import Definition
from orchestrator.store.records import Run
from orchestrator.store.search import Search
from orchestrator.store.store import Store, open_storage
from orchestrator.study.inputs import Inputs
from orchestrator.study.limits import Budget, Unit
from orchestrator.study.plan import Plan, SearchPlan
from semparse_core.base.errors import InputError
from semparse_core.families.prompted.environment import study_environment

_MARGIN = 1.2  # on what the remaining runs are expected to take
_REPORT_SECONDS = 6.0
_TRIALS_FOR_EACH_RERUN = 4  # reruns are worth their cost only after a search of this breadth
_CHECK_SECONDS = 0.5
_CUT_REASON = "the rest of the budget was needed for the final stage"


def within_budget(
    plan: Plan,
    budget: Budget,
    began_at: float,
    store: Store,
    inputs: dict[str, Inputs],
    parents: Parents,
    placement: Placement,
    costs: CostModel,
) -> tuple[Plan, Spending]:
    """Seed the cost model with probes, and return the plan cut down to the budget, with the count of what is spent.

    The notes of the returned plan say only what it gives up.
    """
    shape, stored = placement.demand.shape, store.searches(plan.name)
    _check_unit(budget, plan, shape)
    definitions = wanted_definitions(stored, plan, inputs, parents)
    round_ = max(definition.round for definition in definitions)
    spending = Spending(budget, store.study_folder(plan.name), round_, began_at, plan.resources.price_per_hour)

    can_probe = all(map(find_spec, plan.packages))  # a cluster's head need not have what only its workers use
    not_begun: list[Backlog] = []
    with study_environment(open_storage(store.workspace), spending.account("timing")):
        for search_plan, definition in zip(plan.searches, definitions, strict=True):
            earlier, search_inputs = _stored_search(definition, stored), inputs[search_plan.dataset]
            if earlier:
                costs.usd_per_request[definition.label] = spending.usd_per_request(earlier.definition)
            begun = earlier if earlier and earlier.has_results else None
            if can_probe and _needs_probe(search_plan, begun):
                costs.probes[definition.label] = probe_run_cost(
                    search_plan, definition, search_inputs, shape, placement.device
                )
                if begun is None:
                    not_begun.append(backlog_at_start(definition, search_plan, search_inputs.dataset))
    spending.count()

    # A study is neither shortened nor refused on a guess at a GPU that could not be timed.
    if not_begun and not any(probe.is_guess for probe in costs.probes.values()):
        cuts = cuts_to_fit(not_begun, costs, spending, placement.live_slots)
        spending.cuts |= {backlog.definition.label: cuts for backlog in not_begun}
    all_cuts = [spending.cuts.get(definition.label, Cuts()) for definition in definitions]
    searches = [cuts.applied_to(search_plan) for cuts, search_plan in zip(all_cuts, plan.searches, strict=True)]
    notes = tuple(f"The budget of {budget} allows {cuts}." for cuts in dict.fromkeys(all_cuts) if cuts != Cuts())
    return replace(plan, searches=searches, notes=notes), spending


def cuts_to_fit(not_begun: Sequence[Backlog], costs: CostModel, spending: Spending, slots: int) -> Cuts:
    """Return the least that these searches must give up: first reruns, then all seeds but one, then the trials.

    Raises InputError if the budget cannot pay for even one run of each.
    """
    budget, plans = spending.budget, [backlog.plan for backlog in not_begun]

    def needed(cuts: Cuts, trials: int = 1) -> float:
        backlogs = [
            backlog_at_start(backlog.definition, _with_trials(cuts.applied_to(backlog.plan), trials), backlog.dataset)
            for backlog in not_begun
        ]
        start_up = STARTING_SECONDS if budget.unit == "seconds" else 0
        return start_up + _needed_for(backlogs, costs, slots, budget.unit)

    cuts = Cuts()
    shortlist = max(plan.shortlist for plan in plans)
    if shortlist and needed(cuts, trials=_TRIALS_FOR_EACH_RERUN * shortlist) > spending.left:
        cuts = cuts._replace(has_reruns=False)
    seeds = max(plan.final.seeds for plan in plans)
    while seeds > 1 and needed(cuts) > spending.left:
        seeds -= 1
        cuts = cuts._replace(most_seeds=seeds)
    if needed(cuts) > spending.left and all(plan.final.seeds for plan in plans):
        cuts = cuts._replace(has_trials=False)
    if needed(cuts) > spending.left:
        pays_endpoint = budget.unit == "usd" and any(probe.usd_per_question for probe in costs.probes.values())
        setting = "model.examples or decoding.n_best" if pays_endpoint else "training.max_epochs"
        raise InputError(
            f"--budget is {budget}, and {budget.shown(spending.spent)} of it is spent. One run of each search, with "
            f"its evaluation, takes about {budget.shown(needed(cuts))} more. "
            f"Raise the budget, lower {setting}, or run one --dataset."
        )
    return cuts


class BudgetKeeper:
    """Counts what a running launch spends, and ends its searches in time to pay for their final stages."""

    def __init__(
        self,
        spending: Spending,
        runners: list[SearchRunner],
        costs: CostModel,
        slots: Callable[[], int],
        say: Callable[[str], None],
    ) -> None:
        self.is_used_up = False  # whether every run must now stop
        self._spending = spending
        self._runners = runners
        self._costs = costs
        self._slots = slots
        self._say = say
        self._checked_at = 0.0
        self._trials_at_last_check = 0

    def check(self, held: Shape = NOTHING_HELD) -> None:
        """Count what the runs, which hold these cores and GPUs, have spent, and act on it. It is cheap to call often.

        Several trials can be handed out in an instant, so each new trial brings the next check forward.
        """
        trial_count = sum(len(runner.schedule.search.trials) for runner in self._runners)
        if time.monotonic() - self._checked_at < _CHECK_SECONDS and trial_count == self._trials_at_last_check:
            return
        self._checked_at, self._trials_at_last_check = time.monotonic(), trial_count
        self._spending.count(held)
        self.is_used_up = self._spending.is_used_up(held)
        for runner in self._runners:
            definition = runner.schedule.search.definition
            self._costs.usd_per_request[definition.label] = self._spending.usd_per_request(definition)
        if not any(runner.schedule.is_cut_short for runner in self._runners):
            self._end_searches_if_due()

    def _end_searches_if_due(self) -> None:
        backlogs = {runner: self._backlog(runner) for runner in self._runners}
        searching = [runner for runner, backlog in backlogs.items() if backlog.is_searching]
        if not searching or not all(map(self._costs.run_cost, backlogs.values())):
            return
        last_trials = {runner: self._last_trials(runner, backlogs[runner]) for runner in searching}
        if_ended_now = [backlog.ending_with(last_trials.get(runner, [])) for runner, backlog in backlogs.items()]
        needed = _needed_for(if_ended_now, self._costs, self._slots(), self._spending.budget.unit)
        next_trial_usd = max(
            (self._trial_usd(backlog) for backlog in backlogs.values() if backlog.new_trials), default=0
        )
        if needed + _MARGIN * next_trial_usd < self._spending.left:
            return

        is_margin_gone = needed > _MARGIN * self._spending.left
        for runner in searching:
            has_complete_trial = bool(runner.schedule.search.ranking)
            if not has_complete_trial and not last_trials[runner]:
                return  # each search needs one trial
            if has_complete_trial and is_margin_gone:
                last_trials[runner] = []
        trial_count = sum(len(runner.schedule.search.trials) for runner in searching)
        self._say(f"The search ends after {counted(trial_count, 'trial')}, so that the final stage fits the budget.")
        for runner in searching:
            runner.schedule.cut_short(last_trials[runner], _CUT_REASON)

    def _backlog(self, runner: SearchRunner) -> Backlog:
        backlog = runner.backlog()
        paid_usd = {run.key: self._spending.paid_by_run(backlog.definition, run.key) for run in backlog.runs}
        return replace(backlog, paid_usd=paid_usd)

    def _trial_usd(self, backlog: Backlog) -> float:
        """Return what one trial pays an endpoint, or 0 if the budget does not count money."""
        run_cost = self._costs.run_cost(backlog)
        if run_cost is None or self._spending.budget.unit != "usd":
            return 0.0
        return backlog.dev_size * run_cost.usd_per_question

    def _last_trials(self, runner: SearchRunner, backlog: Backlog) -> list[Run]:
        """Return the trials that would go on if the search ended now.

        That is the best unfinished trial, unless a complete one is as good. Trials that pay an endpoint all go on,
        since they cannot stop midway.
        """
        search, objective = runner.schedule.search, backlog.definition.objectives[0]
        unfinished = [trial for trial in search.trials if trial.state == "running"]
        if not unfinished or self._trial_usd(backlog):
            return unfinished
        leader = max(unfinished, key=lambda trial: (trial.signed_score(objective), trial.epochs, -trial.number))
        ranking = search.ranking
        return [] if ranking and ranking[0].signed_score(objective) >= leader.signed_score(objective) else [leader]


def _needed_for(backlogs: Sequence[Backlog], costs: CostModel, slots: int, unit: Unit) -> float:
    """Return how much of a budget to set aside for the backlogs, and for closing the launch after them."""
    cost = costs.remaining(backlogs, slots)
    assert cost is not None, "Every search has had a probe or a run."
    closing = CLOSING_SECONDS + _REPORT_SECONDS if unit == "seconds" else 0
    return _MARGIN * cost.in_unit(unit) + closing


def _with_trials(plan: SearchPlan, trials: int) -> SearchPlan:
    """Return the plan with at most that many trials, but with the shortlist of the whole plan."""
    search = plan.search.model_copy(update={"trials": min(trials, plan.trials), "rerun_top": plan.shortlist})
    return replace(plan, search=search)


def _stored_search(wanted: Definition, stored: list[Search]) -> Search | None:
    """Return the stored search that this launch will continue, if there is one."""
    for search in stored:
        if (search.definition.label, search.definition.round) == (wanted.label, wanted.round):
            return search
    return None


def _needs_probe(plan: SearchPlan, begun: Search | None) -> bool:
    """Whether the search's own runs cannot yet say what a run costs."""
    if begun is None:
        return True
    return plan.first_config.model.has_price and not highest_usd_per_question(list(begun.runs.values()))


def _check_unit(budget: Budget, plan: Plan, shape: Shape) -> None:
    if budget.unit == "gpu_hours" and not shape.gpus:
        raise InputError(f"--budget is {budget}, and these runs use no GPU. Give a time, as in --budget 2h.")
    if budget.unit == "usd" and not has_price(plan):
        raise InputError(
            f"--budget is {budget}, and nothing has a price. "
            "Set resources.price_per_hour to the cost of one GPU, or without GPUs of one core."
        )


def has_price(plan: Plan) -> bool:
    """Whether the study gives a price for its machines or for an endpoint."""
    return bool(plan.resources.price_per_hour) or any(search.first_config.model.has_price for search in plan.searches)
