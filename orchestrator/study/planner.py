"""A study file, a profile and the command line, resolved into a validated plan."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product
from typing import Any

from orchestrator.study.blocks import Variant, checked_name, read_block, read_variants
from orchestrator.study.datasets import Datasets, read_datasets
from orchestrator.study.known_keys import KEYS_OUTSIDE_SECTIONS, SECTIONS
from orchestrator.study.objectives import Objective
from orchestrator.study.other_systems import read_other_systems
from orchestrator.study.plan import Plan, SearchPlan, trial_config
from orchestrator.study.search_settings import resolve_search
from orchestrator.study.settings import Layer, Setting, command_line_layer, laid_over
from orchestrator.study.source import StudyFile, built_in_studies, read_study
from orchestrator.study.space import first_point
from semparse_core.base.errors import InputError, suggest
from semparse_core.base.plugins import load_plugin
from semparse_core.data.resource_names import DATABASE, LEXICON
from semparse_core.evaluation.metrics import ACCURACY
from semparse_core.parsing.trial_config import DEFAULT_FAMILY

BUILT_IN = "built_in"  # marks the copy of a built-in study that a job takes to a cluster
_OWN_KEYS = ("version", "description", "datasets", "variants", BUILT_IN, "plugins", "compare_with")
_OTHER_KEYS = (*_OWN_KEYS, *KEYS_OUTSIDE_SECTIONS, "profiles", "per_dataset")

_TOO_WIDE = (
    "The study sets no model.width, so its Transformer has the paper's 1,024, and a run takes hours or days on a CPU. "
    "Set `model.width: 64`, or let `orch study init` choose a recipe for your data."
)


@dataclass(frozen=True)
class Request:
    """What the user typed."""

    study: str | Mapping[str, Any]  # a built-in name, a path, or a file's content
    name: str | None = None
    profile: str | None = None
    trials: int | None = None
    datasets: tuple[str, ...] = ()
    assignments: tuple[str, ...] = ()
    variants: tuple[str, ...] = ()
    update: bool = False

    def as_arguments(self) -> list[str]:
        options = {"name": self.name, "profile": self.profile, "trials": self.trials}
        return [
            str(self.study),
            *(f"--{option}={value}" for option, value in options.items() if value is not None),
            *(f"--dataset={name}" for name in self.datasets),
            *(f"--variant={name}" for name in self.variants),
            *(f"--set={assignment}" for assignment in self.assignments),
            *(["--update"] if self.update else []),
        ]


class StudyPlanner:
    """Reads a study, loads its plug-ins, and checks all that does not depend on the hardware."""

    def __init__(self, request: Request) -> None:
        self.request = request
        self.file = file = read_study(request.study)
        self.name = checked_name(request.name or file.default_name, "--name" if request.name else str(file))
        _check_top_level(file)
        self.plugin_modules = _load_plugins(file)
        listed, self._dataset_layers = read_datasets(file)
        self.listed_datasets = listed
        self.other_systems = read_other_systems(file, listed)
        self._base = read_block(
            file, {key: file.content[key] for key in file.content if key not in _OWN_KEYS}, (), listed
        )
        variants = read_variants(file, listed)
        self._variants = self._chosen_variants(variants)
        self.datasets = self._chosen_datasets(listed)
        self._left_out = [
            (dataset, variant.name)
            for dataset, variant in product(listed, variants)
            if dataset in variant.datasets and (dataset not in self.datasets or variant not in self._variants)
        ]
        blocks = (self._base, *(variant.block for variant in variants))
        self._profiles = set().union(*(block.profile_names() for block in blocks))
        self.typed = command_line_layer(request.assignments)
        if request.trials is not None:
            self.typed["search.trials"] = Setting(request.trials, "--trials")
        known = {"cpu", "gpu", *self._profiles}
        if request.profile and request.profile not in known:
            raise InputError(f"--profile: {file} has no profile '{request.profile}'. {suggest(request.profile, known)}")
        self.profiles = known
        self.is_built_in = file.path in built_in_studies().values() or file.content.get(BUILT_IN) is True

    def plan(self, profile: str) -> Plan:
        plan = self._resolve(profile, self.typed)
        for other in self._profiles - {profile}:  # a mistake there should not wait for other hardware
            self._resolve(other, {})
        return plan

    def possible_plans(self) -> list[Plan]:
        """Those that a cluster's hardware may choose. Raises unless at least one is valid."""
        plans, errors = [], []
        for profile in [self.request.profile] if self.request.profile else ["gpu", "cpu"]:
            try:
                plans.append(self.plan(profile))
            except InputError as error:
                errors.append(error)
        if not plans:
            raise errors[-1]
        return plans

    def needed_resources(self) -> set[tuple[str, str]]:
        """The public files that some search needs besides its corpus: each as the data set's name and its own."""
        return {
            (search.dataset, name)
            for plan in self.possible_plans()
            for search in plan.searches
            for name, is_needed in ((DATABASE, search.needs_database), (LEXICON, search.needs_lexicon))
            if is_needed
        }

    def _resolve(self, profile: str, typed: Layer) -> Plan:
        resolved, searches, notes = {}, [], []
        for dataset, variant in product(self.datasets, self._variants):
            if dataset not in variant.datasets:
                continue
            layers = [
                *self._base.layers(profile, dataset),
                self._dataset_layers[dataset],
                *variant.block.layers(profile, dataset),
                typed,
            ]
            key = tuple(id(layer) for layer in layers if layer)  # data sets with the same settings are checked once
            if key not in resolved:
                resolved[key] = resolve_search(laid_over(*layers), self.file.where())
            settings, space, sections = resolved[key]
            if profile == "cpu" and _has_default_width(settings, laid_over(*layers)):
                notes.append(_TOO_WIDE)
            own_metrics = trial_config(settings, first_point(space)).model.own_metrics
            scored = dict.fromkeys([*sections.search.objective, *sections.metrics, *own_metrics])
            searches.append(
                SearchPlan(
                    dataset,
                    variant.name,
                    settings,
                    space,
                    sections.search,
                    sections.final,
                    objectives=[Objective.of_metric(name) for name in sections.search.objective],
                    metrics=[name for name in scored if name != ACCURACY],
                    train_fraction=sections.train_fraction,
                    recipe=_digest(laid_over(*layers[:-1])),
                )
            )
        plugins = list(self.plugin_modules.values())
        return Plan(
            self.name,
            profile,
            self.datasets,
            searches,
            sections.resources,
            plugins,
            tuple(notes[:1]),
            self.request.update,
            self.other_systems,
            self._left_out,
        )

    def _chosen_variants(self, variants: list[Variant]) -> list[Variant]:
        asked, known = self.request.variants, [variant.name for variant in variants if variant.name]
        for name in asked:
            if name not in known:
                hint = suggest(name, known) if known else "It has none, so leave the option out."
                raise InputError(f"--variant: {self.file} has no variant '{name}'. {hint}")
        return [variant for variant in variants if not asked or variant.name in asked]

    def _chosen_datasets(self, datasets: Datasets) -> Datasets:
        run_on = [name for name in datasets if any(name in variant.datasets for variant in self._variants)]
        for name in self.request.datasets:
            if name not in datasets:
                raise InputError(f"--dataset: {self.file} has no data set '{name}'. {suggest(name, datasets)}")
            if name not in run_on:
                raise InputError(f"--dataset: no chosen variant runs on '{name}'. Choose from: {', '.join(run_on)}.")
        return {name: datasets[name] for name in run_on if name in (self.request.datasets or run_on)}


def _has_default_width(settings: Mapping[str, Any], layer: Layer) -> bool:
    is_transformer = settings["model.family"] == DEFAULT_FAMILY
    return is_transformer and "model.width" in settings and "model.width" not in layer


def _digest(layer: Layer) -> str:
    return hashlib.sha256(repr(sorted((key, repr(one.value)) for key, one in layer.items())).encode()).hexdigest()[:16]


def _check_top_level(file: StudyFile) -> None:
    for key in file.content:
        if key not in _OTHER_KEYS and key.partition(".")[0] not in SECTIONS:
            raise InputError(f"{file.where(key)}: '{key}' is not a known key. {suggest(key, SECTIONS + _OTHER_KEYS)}")


def _load_plugins(file: StudyFile) -> dict[str, str]:
    """The module of each, by its entry in the file."""
    listed = file.content.get("plugins") or []
    modules: dict[str, str] = {}
    for index, spec in enumerate(listed if isinstance(listed, list) else [listed]):
        where = file.where("plugins", index)
        if not isinstance(spec, str) or not spec:
            raise InputError(f"{where}: list files or modules, as in `plugins: [my_model.py]`.")
        try:
            module = load_plugin(spec, file.folder.resolve())
        except InputError as error:
            raise InputError(f"{where}: {error}") from None
        if spec not in modules and module in modules.values():
            raise InputError(f"{where}: another plug-in has the same name as {spec}. Rename one.")
        modules[spec] = module
    return modules
