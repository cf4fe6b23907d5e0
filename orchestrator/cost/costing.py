"""Before a launch with a budget: times a few steps of each search, and fits the plan to what there is to spend."""

from dataclasses import replace
from importlib.util import find_spec

from orchestrator.cost.budget import Fit, Spending, fit_to_budget, slot_rates
from orchestrator.cost.timing import RunCost, timed_cost
from orchestrator.cost.work_left import question_usd
from orchestrator.execution.placement import Placement
from orchestrator.search.definitions import wanted_definitions
from orchestrator.search.parents import Parents
from orchestrator.store.definition import Definition
from orchestrator.store.ledger import Ledger, open_storage
from orchestrator.store.search import Search
from orchestrator.study.inputs import Inputs
from orchestrator.study.limits import Budget
from orchestrator.study.plan import Plan
from semparse_core.base.errors import InputError
from semparse_core.families.prompted.replies import sharing


def within_budget(
    plan: Plan,
    budget: Budget,
    began_at: float,
    ledger: Ledger,
    inputs: dict[str, Inputs],
    parents: Parents,
    placement: Placement,
) -> tuple[Plan, Spending, dict[str, RunCost]]:
    """With a run's cost for each search that was timed. The plan's notes say only what it gives up."""
    shape, stored = placement.demand.shape, ledger.searches(plan.name)
    rates = slot_rates(shape, plan.resources)
    _check_unit(budget, plan, rates.get(budget.unit, 1))
    definitions = wanted_definitions(stored, plan, inputs, parents)
    round_ = max(definition.round for definition in definitions)
    spending = Spending(budget, ledger.study_folder(plan.name), round_, began_at, rates, placement.most_slots_of_a_run)
    can_be_timed = all(map(find_spec, plan.packages))  # a head need not have what only the workers use
    timed, fresh = {}, []
    with sharing(open_storage(ledger.workspace), spending.account("timing")):
        for search, definition in zip(plan.searches, definitions, strict=True) if can_be_timed else ():
            begun = _begun(definition, stored)
            if begun is None or (search.first_config.model.has_price and not question_usd(begun)):
                cost = timed[definition.label] = timed_cost(
                    search, definition, inputs[search.dataset], shape, placement.device
                )
                if begun is None:
                    fresh.append((search, definition, cost))
    spending.count(0)
    # A guess at other hardware is no ground for giving anything up.
    if fresh and not any(cost.is_guess for _, _, cost in fresh):
        fit = fit_to_budget(fresh, spending, placement.live_slots)
        spending.fits |= {definition.label: fit for _, definition, _ in fresh}
    fits = [spending.fits.get(definition.label, Fit()) for definition in definitions]
    searches = [fit(search) for fit, search in zip(fits, plan.searches, strict=True)]
    notes = tuple(f"The budget of {budget} allows {fit}." for fit in dict.fromkeys(fits) if fit != Fit())
    return replace(plan, searches=searches, notes=notes), spending, timed


def _begun(wanted: Definition, stored: list[Search]) -> Search | None:
    """Return the stored search that goes on, if it has results. Its own runs then say what a run costs."""
    place = (wanted.label, wanted.round)
    same = (search for search in stored if (search.definition.label, search.definition.round) == place)
    return next((search for search in same if search.has_results), None)


def _check_unit(budget: Budget, plan: Plan, rate: float) -> None:
    if budget.unit == "gpu_hours" and not rate:
        raise InputError(f"--budget is {budget}, and these runs use no GPU. Give a time, as in --budget 2h.")
    if budget.unit == "usd" and not rate and not any(search.first_config.model.has_price for search in plan.searches):
        raise InputError(
            f"--budget is {budget}, and nothing has a price. "
            "Set resources.price_per_hour to the cost of one GPU, or without GPUs of one core."
        )
