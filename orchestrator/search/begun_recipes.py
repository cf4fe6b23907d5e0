"""A built-in study's recipe may change between releases. A search that has begun resumes with its own."""

from dataclasses import replace

from orchestrator.search.changes import incomparable
from orchestrator.search.definitions import definition_of
from orchestrator.store.definition import search_label
from orchestrator.store.search import Search
from orchestrator.study.inputs import Inputs
from orchestrator.study.plan import Plan, SearchPlan
from orchestrator.study.planner import StudyPlanner
from orchestrator.study.settings import SPACE


def continued_plan(study: StudyPlanner, profile: str, stored: list[Search], inputs: dict[str, Inputs]) -> Plan:
    plan = study.plan(profile)
    begun = {
        search.definition.label: search
        for search in stored
        if study.is_built_in and _has_work(search) and not plan.update
    }
    typed = {key.removeprefix(SPACE) for key in study.typed}
    searches, notes = [], []
    for search in plan.searches:
        earlier = begun.get(search_label(search.dataset, search.variant))
        before = earlier.definition if earlier else None
        is_this_profile = before and (before.profile == profile or before.profile not in study.profiles)
        # Where the file is as it was, any difference is the user's own, and is refused later.
        if earlier and before and is_this_profile and before.recipe != search.recipe and not before.inferred:
            wanted = definition_of(plan, search, inputs[search.dataset])
            wanted.parent_hashes = before.parent_hashes
            if changes := incomparable(before, wanted, has_finals=False).keys() - typed:
                search = _as_begun(search, earlier, typed)
                notes.append(
                    f"{before.label} resumes with the recipe that it began with, which differs from today's in "
                    f"{', '.join(sorted(changes))}. For today's, start another study with --name."
                )
        searches.append(search if plan.update else _with_begun_pruner(search, stored))
    return replace(plan, searches=searches, notes=(*plan.notes, *notes))


def _with_begun_pruner(plan: SearchPlan, stored: list[Search]) -> SearchPlan:
    """Unless the study names one, since the default may have been another when it began."""
    label = search_label(plan.dataset, plan.variant)
    begun = next((one.definition for one in stored if one.definition.label == label and _has_work(one)), None)
    if begun is None or "pruner" in plan.search.model_fields_set:
        return plan
    return replace(plan, search=plan.search.model_copy(update={"pruner": begun.protocol["search.pruner"]}))


def _has_work(search: Search) -> bool:
    return any(run.state != "failed" for run in search.runs.values())


def _as_begun(search: SearchPlan, stored: Search, typed: set[str]) -> SearchPlan:
    """What the command line sets is still asked for. One that began as final seeds alone stays so."""
    begun, choice = stored.definition, stored.choice
    counts = {"search.trials": 0, "final.seeds": choice.final_seeds} if choice.trials == 0 and not begun.space else {}

    def begun_or_typed(before: dict, now: dict) -> dict:
        return {key: before[key] for key in before if key not in typed} | {key: now[key] for key in now if key in typed}

    protocol = {
        key: value for key, value in {"search.folds": None, **begun.protocol, **counts}.items() if key not in typed
    }
    sections = {
        name: {key.partition(".")[2]: value for key, value in protocol.items() if key.startswith(name)}
        for name in ("search", "final")
    }
    return replace(
        search,
        settings=begun_or_typed(begun.settings, search.settings),
        space=begun_or_typed(begun.space, search.space),
        search=search.search.model_copy(update=sections["search"]),
        final=search.final.model_copy(update=sections["final"]),
    )
