"""Opens a plan's searches in the ledger, where each is new, carries on, or starts afresh."""

import time
import uuid
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from orchestrator.formatting import counted
from orchestrator.ledger.ledger import Ledger
from orchestrator.ledger.records import Definition, PluginModel
from orchestrator.ledger.search import Search
from orchestrator.search.changes import carried_on, differences, incomparable, refuse_incomparable
from orchestrator.search.parents import Parents
from orchestrator.search.plan_checks import check_trainable
from orchestrator.study.inputs import Inputs, load_inputs
from orchestrator.study.plan import Plan, SearchPlan, parent_models
from orchestrator.study.planner import StudyPlanner
from semparse_core.base.errors import InputError
from semparse_core.base.plugins import is_built_in
from semparse_core.data.holdout import search_data
from semparse_core.families.contract import FAMILIES


def study_inputs(study: StudyPlanner, stored: list[Search], cache: Path) -> dict[str, Inputs]:
    """A data set keeps the language that its searches began in, and so its split and the meaning of its scores."""
    return load_inputs(study.datasets, cache, begun_languages(stored), study.needed_resources())


def begun_languages(stored: list[Search]) -> dict[str, str]:
    return {search.definition.dataset: search.definition.language for search in stored if search.has_results}


def continued_plan(study: StudyPlanner, profile: str, stored: list[Search], inputs: dict[str, Inputs]) -> Plan:
    """The profile's plan, in which a search that was begun with the profile's former recipe keeps that."""
    plan = study.plan(profile)
    started = {search.definition.label: search.definition for search in stored if search.runs}
    if not started or profile not in study.former_profiles:
        return plan

    def fits(search: SearchPlan) -> bool:
        wanted = _definition(plan, search, inputs[search.dataset])
        if wanted.label not in started:
            return True
        wanted.parent_hashes = started[wanted.label].parent_hashes  # a parent is no part of a recipe
        return not incomparable(started[wanted.label], wanted, has_finals=False)

    if all(map(fits, plan.searches)):
        return plan
    former = study.plan(study.former_profiles[profile])
    searches = [
        old if not fits(new) and fits(old) else new for new, old in zip(plan.searches, former.searches, strict=True)
    ]
    if searches == plan.searches:
        return plan
    return replace(plan, searches=searches, resources=former.resources, former_profile=former.profile)


def wanted_definitions(
    stored: list[Search], plan: Plan, inputs: dict[str, Inputs], parents: Parents
) -> list[Definition]:
    """Refuses a plan that cannot train, or whose scores would not compare with those of a stored search."""
    scored, wanted = {search.definition.label: search for search in stored if search.has_results}, []
    for search in plan.searches:
        definition = _definition(plan, search, inputs[search.dataset])
        begun = scored.get(definition.label)
        try:
            definition.parent_hashes = _parent_hashes(definition, begun.definition if begun else None, parents)
            if begun is None or differences(begun.definition, definition):
                check_trainable(search, inputs[search.dataset], None if begun else parents)
        except InputError as error:
            raise InputError(f"{definition.label}: {error}") from None
        if begun:
            has_finals = any(run.sees_test for run in begun.runs.values())
            refuse_incomparable(begun.definition, definition, has_finals)
            _require_files(begun)
        wanted.append(definition)
    return wanted


def open_searches(
    ledger: Ledger, plan: Plan, inputs: dict[str, Inputs], parents: Parents, say: Callable[[str], None]
) -> list[Search]:
    """The plan's searches, in its order. Nothing is written unless every stored one can carry on."""
    stored = {search.definition.label: search for search in ledger.searches(plan.name)}
    searches = []
    for wanted in wanted_definitions(list(stored.values()), plan, inputs, parents):
        search = stored.get(wanted.label)
        if search is None:
            search = ledger.create(wanted)
        elif search.has_results:
            _carry_on(search, wanted, say)
        elif not search.runs or differences(search.definition, wanted):
            search = _start_afresh(ledger, search, wanted, say)
        searches.append(search)
    return searches


def _carry_on(search: Search, wanted: Definition, say: Callable[[str], None]) -> None:
    stored = search.definition
    if changes := differences(stored, wanted):
        search.redefine(carried_on(stored, wanted))
    if changes and not stored.inferred:
        listed = "".join(f"\n  {change}" for change in changes.values())
        say(
            f"{stored.label} carries on with its {counted(len(search.trials), 'trial')}, "
            f"which count towards search.trials and may still win. What has changed:{listed}"
        )


def _start_afresh(ledger: Ledger, search: Search, wanted: Definition, say: Callable[[str], None]) -> Search:
    stored = search.definition
    if search.runs:
        say(f"{stored.label} has changed and had no score yet, so it starts afresh.")
    fresh = ledger.create(wanted.model_copy(update={"replaces": [*stored.replaces, stored.uid]}))
    search.folder.remove()
    return fresh


def _require_files(search: Search) -> None:
    if not search.folder.files():
        raise InputError(
            f"The ledger lists trials of '{search.definition.study}', but their files are not in {search.folder}. "
            "Set ORCH_STORAGE to where they are, or start afresh with --name."
        )


def _definition(plan: Plan, search: SearchPlan, inputs: Inputs) -> Definition:
    protocol = {f"search.{name}": getattr(search.search, name) for name in ("sampler", "pruner", "seed", "holdout")}
    protocol["final.train_on_dev"] = search.final.train_on_dev
    how = search.search
    protocol |= {"search.folds": how.folds} if how.folds else {}
    data = search_data(inputs.dataset, how.holdout, how.seed, search.train_fraction, folds=how.folds or 0)
    model = search.first_config.model
    plugin_model = None
    if not is_built_in(FAMILIES.module_of(model.family)):
        plugin_model = PluginModel(system=model.system, pretrained=model.pretrained_model)
    return Definition(
        uid=uuid.uuid4().hex[:8],
        study=plan.name,
        dataset=search.dataset,
        variant=search.variant,
        profile=plan.profile,
        created_ms=int(time.time() * 1000),
        settings=search.settings,
        space=search.space,
        protocol=protocol,
        data_hashes=inputs.hashes,
        held_out=data.held_out,
        objectives=search.objectives,
        train_fraction=search.train_fraction,
        anonymised=inputs.anonymised,
        plugin_model=plugin_model,
        language=inputs.dataset.language,
        held_out_by=inputs.dataset.split,
        has_context=inputs.has_context,
    )


def _parent_hashes(definition: Definition, before: Definition | None, parents: Parents) -> dict[str, str]:
    hashes = {}
    for key, model in parent_models(definition.settings).items():
        try:
            hashes[key] = parents.hash(model)
        except InputError as error:
            if before is None or before.settings.get(key) != model:
                raise InputError(f"{key}: {error}") from None
            hashes[key] = before.parent_hashes[key]  # it is gone, and the search has its own copy
    return hashes
