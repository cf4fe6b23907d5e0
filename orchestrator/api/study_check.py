"""`orch study check`: validates a study for this machine, and describes its plan."""

import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from orchestrator.api.models import ModelFinder
from orchestrator.cluster.capacity import choose_profile, local_capacity, trial_shape
from orchestrator.errors import warning_if_out_of_reach
from orchestrator.report.reading import as_read
from orchestrator.search.definitions import study_inputs, wanted_definitions
from orchestrator.search.earlier_studies import settings_to_enqueue
from orchestrator.search.identity import resumed_plan
from orchestrator.search.parents import Parents
from orchestrator.search.plan_checks import check_networks, configs_to_check, idle_pruner, inert_keys, why_never_pruned
from orchestrator.search.rounds import notes_on_kept_test
from orchestrator.store.definition import search_label
from orchestrator.store.search import Search
from orchestrator.store.store import Store
from orchestrator.study.inputs import Inputs
from orchestrator.study.known_keys import TRIAL_SECTIONS
from orchestrator.study.objectives import BY_ACCURACY
from orchestrator.study.plan import Plan, SearchPlan, parent_models
from orchestrator.study.planner import StudyPlanner
from orchestrator.study.space import describe
from orchestrator.workspace import Workspace
from semparse_core.base.errors import InputError
from semparse_core.corpora.catalogue import CORPORA
from semparse_core.evaluation.gold_check import check_gold


def check_study(study: StudyPlanner, workspace: Workspace) -> tuple[str, list[str]]:
    """Return a description of the plan, and warnings.

    Raises what `orch study run` would raise before its first epoch, and stores no trial.
    """
    warnings: list[str] = []
    capacity = local_capacity()
    profile, why = choose_profile(study.request.profile, capacity)
    plan = study.plan(profile)
    # What only this machine lacks does not stop a study that is meant for another.
    is_for_here = not study.request.profile and os.environ.get("RAY_ADDRESS", "local") == "local"
    try:
        trial_shape(plan, capacity)
    except InputError as error:
        if is_for_here:
            raise
        warnings.append(f"It cannot run on this machine. {error}")

    stored = _stored_searches(study.name, workspace, warnings.append)
    needs_data = stored or any(parent_models(search.settings) for search in plan.searches)
    at_hand = {
        name: own_data
        for name, own_data in plan.datasets.items()
        if own_data or needs_data or _is_at_hand(name, workspace)
    }
    if absent := " ".join(name for name in plan.datasets if name not in at_hand):
        warnings.append(f"The checks that need the examples were left out. For those, run `orch data fetch {absent}`.")
    inputs = study_inputs(study, stored, workspace.data_cache, at_hand)

    plan = resumed_plan(study, profile, stored)
    checkable = replace(plan, searches=[search for search in plan.searches if search.dataset in inputs])
    with ModelFinder(workspace, study.file.folder) as finder:
        wanted_definitions(stored, checkable, inputs, Parents(finder.checkpoint, warnings.append))
    warnings += [*plan.notes, *notes_on_kept_test(plan, inputs)]
    begun = {search.definition.label for search in stored if search.trials}
    for search in plan.searches:
        settings_to_enqueue(Store(workspace), search, begun)
        check_networks(search, inputs.get(search.dataset), warnings.append)
        warnings += [*inert_keys(search), *idle_pruner(search)]
    return _describe_plan(plan, study.describe_profile(profile, why), inputs), list(dict.fromkeys(warnings))


def _stored_searches(study: str, workspace: Workspace, warn: Callable[[str], None]) -> list[Search]:
    with warning_if_out_of_reach("It was not compared with any stored trials", warn):
        store = Store(workspace)
        if store.has_study(study):
            return store.searches(study)
        # The study may have run with another storage. Only the database can tell, and a check does not depend on it.
        with warning_if_out_of_reach("", warn=lambda _: None):
            if not store.search_folders(study) and store.has_launched(study):
                raise store.no_such_study(study)
    return []


def _describe_plan(plan: Plan, choice_of_profile: str, inputs: dict[str, Inputs]) -> str:
    lines = [
        choice_of_profile,
        f"Each trial takes {plan.resources.cpus:g} CPUs and {_gpus(plan)}.",
    ]
    for name, own_data in plan.datasets.items():
        if own_data:
            lines += ["", f"Data set {name}", as_read(inputs[name].dataset, is_stated=own_data.language is not None)]
        if own_data and own_data.database:
            lines.append(str(check_gold(inputs[name].dataset, own_data.database, own_data.skip_columns)))
    for search in plan.searches:
        own_data = plan.datasets[search.dataset]
        has_database = bool(own_data and own_data.database)
        lines += ["", *_describe_search(search)]
        sent_away = dict.fromkeys(config.model.what_leaves(has_database) for config in configs_to_check(search))
        lines += [f"  {sentence}" for sentence in sent_away if sentence]
    return "\n".join(lines)


def _is_at_hand(corpus: str, workspace: Workspace) -> bool:
    """Whether a corpus's files are on this machine. A check waits for no download, and works with no network."""
    places = [workspace.data_cache, Path(os.environ.get("ORCH_DATA_MIRROR") or workspace.data_cache)]
    return any(all((place / file.path).exists() for file in CORPORA[corpus].files.values()) for place in places)


def _gpus(plan: Plan) -> str:
    if not plan.uses_gpu:
        return "0 GPUs"
    if plan.resources.gpus is not None:
        return f"{plan.resources.gpus:g} GPUs"
    if plan.resources.gpu_memory:
        return f"{plan.resources.gpu_memory:g} GiB of a GPU"
    return "one GPU if there is any"


def _describe_search(search: SearchPlan) -> list[str]:
    options, final = search.search, search.final
    reason = why_never_pruned(search) if options.pruner != "none" else None
    pruning = f"no pruning, since {reason}" if reason else f"pruner {options.pruner}"
    stages = [f"{search.trials} trials (sampler {options.sampler}, {pruning})" if search.trials else "no trials"]
    if search.trials and options.folds:
        stages[0] += f" on {options.folds} folds"
    if search.shortlist:
        stages.append(f"the best {search.shortlist} again on {options.rerun_seeds} seeds")
    stages.append(f"then {final.seeds} final seeds")
    if final.ensemble and final.seeds > 1:
        stages[-1] += " and their ensemble"
    lines = [f"{search_label(search.dataset, search.variant)}: {', '.join(stages)}"]
    if search.objectives != [BY_ACCURACY]:
        lines.append(f"  objective: {' and '.join(map(str, search.objectives))}")
    if search.metrics:
        lines.append(f"  metrics: {' '.join(search.metrics)}")
    if search.train_fraction < 1:
        lines.append(f"  train_fraction: {search.train_fraction:g}")
    for key, dimension in search.space.items():
        otherwise = f"; otherwise {search.settings[key]}" if key in search.settings else ""
        lines.append(f"  search {key}: {describe(dimension, search.conditions.get(key))}{otherwise}")
    fixed = {key: value for key, value in search.settings.items() if key not in search.space}
    for section in TRIAL_SECTIONS:
        values = {key.partition(".")[2]: value for key, value in fixed.items() if key.startswith(section)}
        lines.append(f"  {section}: {' '.join(f'{name}={value}' for name, value in values.items())}")
    return lines
