"""Turns a plan into stored searches. Each is created, resumed or taken into another round, by identity.py's rule."""

import time
import uuid
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from pathlib import Path

from orchestrator.formatting import counted
from orchestrator.search.identity import changes_to, refusal, with_effort_of
from orchestrator.search.parents import Parents, lineage_of, parent_hashes
from orchestrator.search.plan_checks import check_can_train, configs_to_check
from orchestrator.search.rounds import earlier_parts, needs_another_round, notes_on_kept_test, refuse_another_split
from orchestrator.store.definition import Data, Definition, LastLaunch, PluginModel, Sampling, Split, search_label
from orchestrator.store.ownership import original_sqlite_file, sqlite_file_of
from orchestrator.store.search import Search
from orchestrator.store.search_files import PARENTS
from orchestrator.store.store import Store
from orchestrator.study.datasets import Datasets
from orchestrator.study.inputs import Inputs, load_inputs
from orchestrator.study.other_systems import scored
from orchestrator.study.plan import Plan, SearchPlan, parent_models
from orchestrator.study.planner import StudyPlanner
from semparse_core.base.errors import InputError, Unavailable
from semparse_core.base.plugins import is_built_in
from semparse_core.data.examples import Dataset
from semparse_core.data.lineage import Lineage
from semparse_core.data.splits import MIN_DEV_EXAMPLES, NothingNewToParent, SearchData, search_data
from semparse_core.families.contract import FAMILIES, built_in_ancestor

Say = Callable[[str], None]


def study_inputs(
    study: StudyPlanner, stored: list[Search], cache: Path, datasets: Datasets | None = None
) -> dict[str, Inputs]:
    """Load the study's data sets, or only the given ones, in the way that its stored searches need.

    A data set keeps the language that its searches began in, and the questions of earlier rounds keep their side.
    """
    languages = {search.definition.dataset: search.definition.data.language for search in stored if search.has_results}
    return load_inputs(
        study.datasets if datasets is None else datasets,
        cache,
        languages,
        study.needed_resources(),
        earlier_parts(stored, study.request.update),
    )


def open_searches(store: Store, plan: Plan, inputs: dict[str, Inputs], parents: Parents, say: Say) -> list[Search]:
    """Create or resume each of the plan's searches, and return them in its order.

    Nothing is written unless all of them can go ahead.
    """
    stored = {search.definition.label: search for search in store.searches(plan.name)}
    definitions = wanted_definitions(list(stored.values()), plan, inputs, parents)
    left_out = [search_label(dataset, variant) for dataset, variant in plan.left_out]
    for wanted, search_plan in zip(definitions, plan.searches, strict=True):
        wanted.last_launch.sqlite_file = sqlite_file_of(store.workspace)
        wanted.last_launch.not_begun = [label for label in left_out if label not in stored]
        search = stored.get(wanted.label)
        if not search or not search.has_results or search.definition.round < wanted.round:
            wanted.hub_revisions = _hub_revisions(search_plan, say)

    for note in notes_on_kept_test(plan, inputs):
        say(note)
    searches = []
    for wanted in definitions:
        search = _open_search(store, stored.get(wanted.label), wanted, say)
        _record_launch(store, search, wanted)
        searches.append(search)
    return searches


def wanted_definitions(
    stored: list[Search], plan: Plan, inputs: dict[str, Inputs], parents: Parents
) -> list[Definition]:
    """Return the definition that the plan asks for, for each of its searches. Nothing is written.

    Raises InputError if a search cannot train, or if its identity has changed and the plan is no update.
    """
    by_label = {search.definition.label: search for search in stored}
    definitions = []
    for search_plan in plan.searches:
        data = inputs[search_plan.dataset]
        wanted = definition_of(plan, search_plan, data)
        search = by_label.get(wanted.label)
        wanted.round = search.definition.round if search else 1
        resumed = search if search and search.has_results else None  # a search without a score has nothing to protect
        try:
            if resumed:
                refuse_another_split(resumed.definition, wanted)
            wanted.parent_hashes = parent_hashes(wanted.settings, parents, resumed)
            if resumed and plan.update and needs_another_round(resumed, wanted, data):
                resumed = None
                wanted.round += 1
                wanted.parent_hashes = parent_hashes(wanted.settings, parents)
            wanted.split.held_out = _count_held_out(wanted, search_plan, data, resumed, parents)
            if resumed is None or changes_to(resumed, wanted).exist:
                check_can_train(search_plan, data, None if resumed else parents)
        except InputError as error:
            raise InputError(f"{wanted.label}: {error}") from None
        if resumed and (changes := changes_to(resumed, wanted).identity):
            raise refusal(resumed.definition, wanted, changes)
        definitions.append(wanted)
    return definitions


def definition_of(plan: Plan, search: SearchPlan, inputs: Inputs) -> Definition:
    """Return the definition of a new search, without the fields that depend on its parents or on a model hub."""
    model = search.first_config.model
    plugin_model = None
    if not is_built_in(FAMILIES.module_of(model.family)):
        extends = built_in_ancestor(type(model))
        plugin_model = PluginModel(system=model.system, pretrained=model.pretrained_model, extends=extends)
    other_systems = [system for system in plan.other_systems if system.dataset == search.dataset]
    return Definition(
        uid=uuid.uuid4().hex[:8],
        study=plan.name,
        dataset=search.dataset,
        variant=search.variant,
        profile=plan.profile,
        created_ms=int(time.time() * 1000),
        data=Data(
            hashes=inputs.hashes,
            language=inputs.dataset.language,
            has_context=inputs.has_context,
            anonymised=inputs.anonymised,
            reads_values=inputs.reads_values,
            skip_columns=list(inputs.skip_columns),
            transforms=inputs.transforms,
        ),
        split=Split(
            rule=inputs.dataset.split,
            holdout=search.search.holdout,
            folds=search.search.folds,
            train_fraction=search.train_fraction,
            train_on_dev=search.final.train_on_dev,
            file_seed=inputs.split_seed,
            new_to_parents=list(parent_models(search.settings)),
            earlier_parts=inputs.earlier_parts,
        ),
        settings=search.settings,
        objectives=search.objectives,
        space=search.space,
        conditions=search.conditions,
        sampling=Sampling(
            sampler=search.search.sampler,
            pruner=search.search.pruner,
            seed=search.search.seed,
            position=plan.position_of(search.dataset),
        ),
        plugin_model=plugin_model,
        last_launch=LastLaunch(
            user_keys=list(search.user_keys),
            database_file=inputs.database_file,
            other_results=[scored(system, inputs.dataset) for system in other_systems],
        ),
    )


def data_for(definition: Definition, dataset: Dataset, parents: Lineage, has_trials: bool = False) -> SearchData:
    """Divide a data set into what the search trains on and what it chooses on.

    `parents` holds the questions to keep out of dev. If that leaves none, it is an error unless nothing is chosen on
    dev anyway, which is so for a search with no trials and too small a dev part of its own.
    """
    split = definition.split
    divide = partial(
        search_data,
        dataset,
        split.holdout,
        definition.sampling.seed,
        split.train_fraction,
        by_row=split.rule == "row",
        folds=split.folds or 0,
    )
    try:
        return divide(parents=parents)
    except NothingNewToParent:
        if has_trials or len(dataset.dev) >= MIN_DEV_EXAMPLES:
            raise
        return divide()


def _open_search(store: Store, search: Search | None, wanted: Definition, say: Say) -> Search:
    """Return the search to run, given the stored one of the same label."""
    if search is None:
        return store.create(wanted)
    stored = search.definition

    if stored.round < wanted.round:
        say(f"{wanted.label} begins round {wanted.round}. Its present model stays in use until a new one is promoted.")
        next_round = store.create(wanted)
        next_round.earlier = search
        return next_round

    changes = changes_to(search, wanted)
    if not search.has_results and (changes.exist or not search.runs):
        if search.runs:
            say(f"{stored.label} has changed and had no score yet, so it starts afresh.")
        fresh = store.create(wanted.model_copy(update={"replaces": [*stored.replaces, stored.uid]}))
        search.folder.remove()
        fresh.earlier = search.earlier
        return fresh

    for warning in stored.last_launch.warnings:
        say(f"Warning: {stored.label}: {warning}")
    if wanted.data.reads_values and not stored.data.reads_values:
        say(f"{stored.label} began without its database, and does not look values up. To train it to, add --update.")
    if changes.effort:
        search.redefine(with_effort_of(wanted, stored))
        listed = "".join(f"\n  {change}" for change in changes.effort.values())
        say(
            f"{stored.label} resumes with its {counted(len(search.trials), 'trial')}, "
            f"which count towards search.trials and may still win. What has changed:{listed}"
        )
    return search


def _record_launch(store: Store, search: Search, wanted: Definition) -> None:
    """Store what this launch noted, such as where the database is. A copied workspace goes on naming its original."""
    stored, last_launch = search.definition, wanted.last_launch
    if original := original_sqlite_file(store.workspace, stored):
        last_launch = last_launch.model_copy(update={"sqlite_file": str(original)})
    hub_revisions = wanted.hub_revisions | stored.hub_revisions
    updated = stored.model_copy(update={"last_launch": last_launch, "hub_revisions": hub_revisions})
    if updated != stored:
        search.redefine(updated)


def _count_held_out(
    wanted: Definition, plan: SearchPlan, inputs: Inputs, resumed: Search | None, parents: Parents
) -> int:
    """Return how many training examples join dev. Raises InputError if trials would have no dev new to the parents."""
    if resumed is None:
        checkpoints = [parents.folder(model) for model in parent_models(wanted.settings).values()]
    elif resumed.trials:  # they have passed this check
        checkpoints = []
    else:
        checkpoints = [resumed.folder / PARENTS / key for key in resumed.definition.split.new_to_parents]
    return data_for(wanted, inputs.dataset, lineage_of(checkpoints), has_trials=bool(plan.trials)).held_out


def _hub_revisions(plan: SearchPlan, say: Say) -> dict[str, str]:
    """Look up the present commit of each pretrained model, so that all runs of the search start from those weights."""
    key_by_model = {name: key for config in configs_to_check(plan) for key, name in config.model.hub_models.items()}
    if not key_by_model or find_spec("huggingface_hub") is None:  # a head need not have what only the workers use
        return {}
    from semparse_core.families.hub.access import current_revision

    try:
        return {name: revision for name, key in key_by_model.items() if (revision := current_revision(key, name))}
    except Unavailable as error:
        say(f"Warning: {error}, so the search does not record which revision of it the runs use.")
        return {}
