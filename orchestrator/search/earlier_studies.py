"""The best settings of the study that `search.settings_from` names, to be tried before any that are sampled."""

from collections.abc import Collection

from orchestrator.store.definition import search_label
from orchestrator.store.search import Search
from orchestrator.store.store import Store
from orchestrator.study.plan import SearchPlan
from orchestrator.study.space import Value, holds
from semparse_core.base.errors import InputError, suggest

_MOST_SETTINGS = 3


def settings_to_enqueue(store: Store | None, plan: SearchPlan, begun: Collection[str]) -> list[dict[str, Value]]:
    """Best first. A search whose label is among those `begun` goes on even if the earlier study is gone."""
    try:
        return _earlier_best(store, plan.search.settings_from, plan) if plan.search.settings_from else []
    except InputError:
        if search_label(plan.dataset, plan.variant) in begun:
            return []
        raise


def _earlier_best(store: Store | None, name: str, plan: SearchPlan) -> list[dict[str, Value]]:
    studies = store.studies() if store else []
    if store is None or name not in studies:
        hint = suggest(name, studies) if studies else "Run it first."
        raise InputError(f"search.settings_from: there is no study '{name}'. {hint}")
    searches = [search for search in store.searches(name) if search.best]
    if not searches:
        raise InputError(f"search.settings_from: the study '{name}' has no complete trial. Run it first.")
    # Its search of this data set and variant, or else the nearest to that.
    search = max(
        searches, key=lambda one: (one.definition.dataset == plan.dataset, one.definition.variant == plan.variant)
    )
    return best_settings(search, plan)


def best_settings(search: Search, plan: SearchPlan) -> list[dict[str, Value]]:
    """A value outside the present space is left out, and so to the sampler."""
    leaders = sorted(search.ranking, key=lambda run: run != search.best)[:_MOST_SETTINGS]
    whole = ({**search.definition.settings, **run.params} for run in leaders)
    return [{key: one[key] for key in plan.space if key in one and holds(plan.space[key], one[key])} for one in whole]
