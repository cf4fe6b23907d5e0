"""Opens a plan's searches in the ledger, where each is new, resumes, or starts afresh."""

import time
import uuid
from collections.abc import Callable
from importlib.util import find_spec
from itertools import starmap
from pathlib import Path

from orchestrator.execution.staging import data_for
from orchestrator.formatting import counted
from orchestrator.search.changes import carried_on, differences, refuse_incomparable
from orchestrator.search.parents import Parents, lineage_of
from orchestrator.search.plan_checks import check_can_train, configs_to_check
from orchestrator.search.rounds import earlier_parts, needs_another_round, refuse_another_split
from orchestrator.store.copies import other_ledger_with, own_ledger_file
from orchestrator.store.definition import Definition, PluginModel, search_label
from orchestrator.store.ledger import Ledger
from orchestrator.store.run_damage import checkpoint_damage
from orchestrator.store.search import Search
from orchestrator.store.search_files import PARENTS
from orchestrator.study.datasets import Datasets
from orchestrator.study.inputs import Inputs, load_inputs
from orchestrator.study.other_systems import scored
from orchestrator.study.plan import Plan, SearchPlan, parent_models
from orchestrator.study.planner import StudyPlanner
from semparse_core.base.errors import InputError, Unavailable
from semparse_core.base.plugins import is_built_in
from semparse_core.families.contract import FAMILIES
from semparse_core.parsing.checkpoint import checkpoint_hash


def study_inputs(
    study: StudyPlanner, stored: list[Search], cache: Path, datasets: Datasets | None = None
) -> dict[str, Inputs]:
    """A data set keeps the language that its searches began in, and so its split and the meaning of its scores."""
    parts = earlier_parts(stored, study.request.update)
    return load_inputs(
        study.datasets if datasets is None else datasets,
        cache,
        _begun_languages(stored),
        study.needed_resources(),
        parts,
    )


def _begun_languages(stored: list[Search]) -> dict[str, str]:
    return {search.definition.dataset: search.definition.language for search in stored if search.has_results}


def wanted_definitions(
    stored: list[Search], plan: Plan, inputs: dict[str, Inputs], parents: Parents
) -> list[Definition]:
    """Refuses a plan that cannot train, or whose scores would not compare with those of a stored search."""
    with_results, wanted = {search.definition.label: search for search in stored if search.has_results}, []
    rounds = {search.definition.label: search.definition.round for search in stored}
    for search in plan.searches:
        definition = definition_of(plan, search, inputs[search.dataset])
        begun, definition.round = with_results.get(definition.label), rounds.get(definition.label, 1)
        try:
            if begun:
                refuse_another_split(begun.definition, definition)
            definition.parent_hashes = _parent_hashes(definition, begun, parents)
            if begun and plan.update and needs_another_round(begun, definition, inputs[search.dataset]):
                begun, definition.round = None, definition.round + 1
                definition.parent_hashes = _parent_hashes(definition, None, parents)
            definition.held_out = _held_out(definition, search, inputs[search.dataset], begun, parents)
            if begun is None or differences(begun.definition, definition):
                check_can_train(search, inputs[search.dataset], None if begun else parents)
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
    """The plan's searches, in its order. Nothing is written unless every stored one can resume."""
    stored = {search.definition.label: search for search in ledger.searches(plan.name)}
    searches = []
    definitions = wanted_definitions(list(stored.values()), plan, inputs, parents)
    for wanted, search_plan in zip(definitions, plan.searches, strict=True):
        wanted.ledger_file = own_ledger_file(ledger.workspace)
        wanted.not_begun = [label for label in starmap(search_label, plan.left_out) if label not in stored]
        before = stored.get(wanted.label)
        if not before or not before.has_results or before.definition.round < wanted.round:
            wanted.hub_revisions = _hub_revisions(search_plan, say)
    for wanted in definitions:
        search = stored.get(wanted.label)
        if search is None:
            search = ledger.create(wanted)
        elif search.definition.round < wanted.round:
            say(f"{wanted.label} begins round {wanted.round}. Its model stays in use until a new one matches it.")
            earlier, search = search, ledger.create(wanted)
            search.earlier = earlier
        elif search.has_results:
            _carry_on(search, wanted, say)
        elif not search.runs or differences(search.definition, wanted):
            search = _start_afresh(ledger, search, wanted, say)
        _note_circumstances(ledger, search, wanted)
        searches.append(search)
    return searches


def _carry_on(search: Search, wanted: Definition, say: Callable[[str], None]) -> None:
    stored = search.definition
    if changes := differences(stored, wanted):
        search.redefine(carried_on(stored, wanted))
    if changes and not stored.inferred:
        listed = "".join(f"\n  {change}" for change in changes.values())
        say(
            f"{stored.label} resumes with its {counted(len(search.trials), 'trial')}, "
            f"which count towards search.trials and may still win. What has changed:{listed}"
        )


def _note_circumstances(ledger: Ledger, search: Search, wanted: Definition) -> None:
    """What may change without bearing on any score, such as where its files are. A copy goes on naming its original."""
    stored = search.definition
    original = other_ledger_with(ledger.workspace, stored)
    update = {
        "database_file": wanted.database_file,
        "other_results": wanted.other_results,
        "not_begun": wanted.not_begun,
        "ledger_file": str(original) if original else wanted.ledger_file,
        "hub_revisions": wanted.hub_revisions | stored.hub_revisions,
    }
    if (moved := stored.model_copy(update=update)) != stored:
        search.redefine(moved)


def _start_afresh(ledger: Ledger, search: Search, wanted: Definition, say: Callable[[str], None]) -> Search:
    stored = search.definition
    if search.runs:
        say(f"{stored.label} has changed and had no score yet, so it starts afresh.")
    fresh = ledger.create(wanted.model_copy(update={"replaces": [*stored.replaces, stored.uid]}))
    search.folder.remove()
    fresh.earlier = search.earlier
    return fresh


def _held_out(definition: Definition, plan: SearchPlan, inputs: Inputs, begun: Search | None, parents: Parents) -> int:
    """Refuses trials for which every dev example is one that a parent has memorised."""
    models = parent_models(definition.settings)
    if begun and (begun.trials or not begun.definition.dev_is_new_to_parents):
        models = {}
    folders = [begun.folder / PARENTS / key if begun else parents.folder(model) for key, model in models.items()]
    return data_for(definition, inputs.dataset, lineage_of(folders), has_trials=bool(plan.trials)).held_out


def _hub_revisions(plan: SearchPlan, say: Callable[[str], None]) -> dict[str, str]:
    """So that every run of a search fine-tunes the same weights, whatever is published under their name later."""
    models = {name: key for config in configs_to_check(plan) for key, name in config.model.hub_models.items()}
    if not models or find_spec("huggingface_hub") is None:  # a head need not have what only the workers use
        return {}
    from semparse_core.families.hub.access import current_revision

    try:
        return {name: revision for name, key in models.items() if (revision := current_revision(key, name))}
    except Unavailable as error:
        say(f"Warning: {error}, so the search does not record which revision of it the runs use.")
        return {}


def _require_files(search: Search) -> None:
    if not search.folder.files():
        raise InputError(
            f"The ledger lists trials of '{search.definition.study}', but their files are not in {search.folder}. "
            "Set ORCH_STORAGE to where they are, or start afresh with --name."
        )


def definition_of(plan: Plan, search: SearchPlan, inputs: Inputs) -> Definition:
    """Without what depends on its parents or on a model hub."""
    protocol = {f"search.{name}": getattr(search.search, name) for name in ("sampler", "pruner", "seed", "holdout")}
    protocol["final.train_on_dev"] = search.final.train_on_dev
    how = search.search
    protocol |= {"search.folds": how.folds} if how.folds else {}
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
        held_out=0,
        objectives=search.objectives,
        train_fraction=search.train_fraction,
        anonymised=inputs.anonymised,
        plugin_model=plugin_model,
        language=inputs.dataset.language,
        held_out_by=inputs.dataset.split,
        has_context=inputs.has_context,
        recipe=search.recipe,
        database_file=inputs.database_file,
        reads_values=inputs.reads_values,
        skip_columns=list(inputs.skip_columns),
        earlier_parts=inputs.earlier_parts,
        split_seed=inputs.split_seed,
        other_results=[scored(one, inputs.dataset) for one in plan.other_systems if one.dataset == search.dataset],
    )


def _parent_hashes(definition: Definition, begun: Search | None, parents: Parents) -> dict[str, str]:
    """Hash the checkpoints that the warm starts name.

    A search that has `begun` keeps to its own copy of a parent that is gone. So it does where the parent's name, such
    as STUDY/DATASET, has come to mean a model that this very search trained.
    """
    hashes = {}
    for key, model in parent_models(definition.settings).items():
        is_copied = begun is not None and begun.definition.settings.get(key) == model
        try:
            hashes[key] = parents.hash(model)
        except InputError as error:
            if not is_copied:
                raise InputError(f"{key}: {error}") from None
        if begun and is_copied and (key not in hashes or _is_own_model(begun, hashes[key])):
            hashes[key] = begun.definition.parent_hashes[key]
    return hashes


def _is_own_model(search: Search, checkpoint_digest: str) -> bool:
    """Whether the model in use is from the search's present round, and has this hash."""
    its_round, run = search.deployed or (None, None)
    folder = search.checkpoint(run) if run and its_round is search and not checkpoint_damage(search, run) else None
    return folder is not None and checkpoint_hash(folder) == checkpoint_digest
