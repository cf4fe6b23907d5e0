"""Finds the best settings of an earlier study or round, which are tried before any that are sampled."""

from collections.abc import Collection

from orchestrator.store.definition import search_label
from orchestrator.store.search import Search
from orchestrator.store.store import Store
from orchestrator.study.plan import SearchPlan
from orchestrator.study.space import Value, holds
from semparse_core.base.errors import InputError, suggest

_MOST_SETTINGS = 3


def settings_to_enqueue(store: Store, plan: SearchPlan, begun: Collection[str]) -> list[dict[str, Value]]:
    """Return the best settings of the study that `search.settings_from` names, best first.

    It is an error if that study is missing, unless this search's label is among those that have `begun`.
    """
    try:
        return _earlier_best(store, plan.search.settings_from, plan) if plan.search.settings_from else []
    except InputError:
        if search_label(plan.dataset, plan.variant) in begun:
            return []
        raise


def _earlier_best(store: Store, name: str, plan: SearchPlan) -> list[dict[str, Value]]:
    studies = store.studies()
    if name not in studies:
        hint = suggest(name, studies) if studies else "Run it first."
        raise InputError(f"search.settings_from: there is no study '{name}'. {hint}")
    searches = [search for search in store.searches(name) if search.best]
    if not searches:
        raise InputError(f"search.settings_from: the study '{name}' has no complete trial. Run it first.")
    # Prefer its search of the same data set, and then that of the same variant.
    search = max(
        searches, key=lambda other: (other.definition.dataset == plan.dataset, other.definition.variant == plan.variant)
    )
    return best_settings(search, plan)


def best_settings(search: Search, plan: SearchPlan) -> list[dict[str, Value]]:
    """Return the settings of a search's winner and next best trials, for the keys that the plan searches.

    A value outside the plan's space is left out, so the sampler chooses that key.
    """
    leaders = sorted(search.ranking, key=lambda run: run != search.best)[:_MOST_SETTINGS]
    settings = []
    for trial in leaders:
        values = {**search.definition.settings, **trial.params}
        settings.append(
            {key: values[key] for key in plan.space if key in values and holds(plan.space[key], values[key])}
        )
    return settings
