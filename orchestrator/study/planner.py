"""Resolves a study file, a profile and the command line into a validated plan."""

from collections import ChainMap
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

from orchestrator.study.blocks import Block, Variant, checked_name, read_block, read_variants
from orchestrator.study.conditions import has_condition
from orchestrator.study.datasets import Datasets, read_datasets
from orchestrator.study.default_recipe import PUBLISHED, default_recipe, is_transformer
from orchestrator.study.known_keys import KEYS_OUTSIDE_SECTIONS, SECTIONS
from orchestrator.study.migrations import STUDY_FILE_VERSION, Migration
from orchestrator.study.other_systems import read_other_systems
from orchestrator.study.plan import Plan, SearchPlan
from orchestrator.study.resuming import StoredStudy, differing_keys
from orchestrator.study.search_settings import resolve_search
from orchestrator.study.settings import SPACE, Layer, Setting, command_line_layer, laid_over
from orchestrator.study.source import EXTENDS, StudyFile, built_in_studies, read_extended_study, read_study
from semparse_core.base.errors import InputError, suggest
from semparse_core.base.plugins import load_plugin
from semparse_core.data.resource_names import DATABASE, LEXICON
from semparse_core.parsing.trial_config import DEFAULT_FAMILY

BUILT_IN = "built_in"  # marks the copy of a built-in study that a job takes to a cluster
_FILE_KEYS = ("version", "description", EXTENDS, "datasets", "variants", BUILT_IN, "plugins", "compare_with")
_BLOCK_KEYS = (*KEYS_OUTSIDE_SECTIONS, "profiles", "per_dataset")

_TOO_WIDE = (
    "The study sets no model.width, so its Transformer has the paper's 1,024, and a run takes hours or days on a CPU. "
    "Set `model.width: 64`, or let `orch study init` choose a recipe for your data."
)
_DEFAULT_RECIPE = (
    "The study sets no model, so it trains a small Transformer that learns on a laptop. For the paper's, add "
    f"--profile {PUBLISHED}. Write `version: {STUDY_FILE_VERSION}` in the file to keep this meaning in later releases."
)
_WITHOUT_THE_RECIPE = "The paper's Transformer, wherever the study does not set another value"

StoredStudies = Mapping[tuple[str, str | None], StoredStudy]  # by data set and variant


@dataclass(frozen=True)
class Request:
    """A study and its options, as the user gave them."""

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
    """Reads a study, loads its plug-ins, and makes its plan for any profile."""

    def __init__(self, request: Request) -> None:
        self.request = request
        file = read_study(request.study)
        if extended := read_extended_study(file):
            file = replace(file, content={"datasets": extended.content["datasets"], **file.content})
        self.file = file
        self._migration = Migration(file)
        self.name = checked_name(request.name or file.default_name, "--name" if request.name else str(file))
        self.is_built_in = file.path in built_in_studies().values() or file.content.get(BUILT_IN) is True
        not_settings = (*_FILE_KEYS, *self._migration.ignored_keys)
        top_level = {key: value for key, value in file.content.items() if key not in not_settings}
        _check_top_level(file, top_level)
        self.plugin_modules = _load_plugins(file)

        self.listed_datasets, self._dataset_layers = read_datasets(file)
        self.other_systems = read_other_systems(file, self.listed_datasets)
        self._extended = _extended_block(extended)
        self._base = read_block(file, top_level, (), self.listed_datasets)
        self._listed_variants = read_variants(file, self.listed_datasets)
        self._variants = self._chosen_variants()
        self.datasets = self._chosen_datasets()

        self._command_line = command_line_layer(request.assignments)
        if request.trials is not None:
            self._command_line["search.trials"] = Setting(request.trials, "--trials")

        blocks = [self._base, *(variant.block for variant in self._listed_variants), self._extended]
        self._sets_model = any(key.startswith("model.") for block in blocks for key in block.setting_keys())
        self._names_transformer = self._migration.means_papers_transformer(self._sets_model) or any(
            DEFAULT_FAMILY in block.values_of("model.family") for block in blocks
        )
        self._file_profiles = {name for block in blocks for name in block.profile_names()}
        self._profiles = {"cpu", "gpu", *self._file_profiles}
        self._profile_descriptions = dict(ChainMap(*(block.profile_descriptions() for block in blocks)))
        if any(self._default_recipe(self._file_layer("cpu", *pair)[0], "cpu") for pair in self._chosen_searches()):
            self._profiles.add(PUBLISHED)
            if PUBLISHED not in self._file_profiles:
                self._profile_descriptions[PUBLISHED] = _WITHOUT_THE_RECIPE
        if request.profile and request.profile not in self._profiles:
            hint = suggest(request.profile, self._profiles)
            raise InputError(f"--profile: {file} has no profile '{request.profile}'. {hint}")
        self._resolved: dict[str, SearchPlan] = {}

    def plan(self, profile: str, stored: StoredStudies | None = None) -> Plan:
        """Return the plan for a profile. Searches that have begun are resolved over their `stored` studies."""
        searches, notes = [], []
        for dataset, variant in self._chosen_searches():
            begun = (stored or {}).get((dataset, variant.name))
            search, search_notes = self._plan_search(profile, dataset, variant, self._command_line, begun)
            searches.append(search)
            notes += [*search_notes, *_notes_on_keys_left_out(search)]
        for other in self._file_profiles - {profile}:  # a mistake there should not wait for other hardware
            for dataset, variant in self._chosen_searches():
                self._plan_search(other, dataset, variant, {}, None)
        self._refuse_dead_conditions(profile)
        return Plan(
            name=self.name,
            profile=profile,
            datasets=self.datasets,
            searches=searches,
            resources=searches[0].resources,
            listed_plugins=list(self.plugin_modules.values()),
            notes=tuple(dict.fromkeys(notes)),
            update=self.request.update,
            other_systems=self.other_systems,
            left_out=self._searches_left_out(),
            listed_datasets=list(self.listed_datasets),
        )

    def describe_profile(self, profile: str, why: str) -> str:
        """Say which profile the study runs with and why, what that is for, and which others there are."""
        lines = [f"Study {self.name}, profile {profile}: {why}."]
        if description := self._profile_descriptions.get(profile):
            lines.append(f"  {description}")
        return "\n".join([*lines, self.list_profiles("Other profiles", but=profile)])

    def list_profiles(self, heading: str, but: str | None = None) -> str:
        """List the profiles that --profile takes, with a line for each if any has a description."""
        descriptions = {name: self._profile_descriptions.get(name, "") for name in sorted(self._profiles - {but})}
        if not any(descriptions.values()):
            return f"{heading}, for --profile: {', '.join(descriptions)}."
        width = max(map(len, descriptions))
        lines = (f"  {name:<{width}}  {description}".rstrip() for name, description in descriptions.items())
        return "\n".join([f"{heading}, for --profile:", *lines])

    def possible_plans(self) -> list[Plan]:
        """Return the plans that a cluster's hardware may choose between. Raises unless at least one is valid."""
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
        """Return the public files that some search needs besides its corpus, as pairs of a data set and a resource."""
        needed = set()
        for plan in self.possible_plans():
            needed |= {(search.dataset, DATABASE) for search in plan.searches if search.needs_database}
            needed |= {(search.dataset, LEXICON) for search in plan.searches if search.needs_lexicon}
        return needed

    def _plan_search(
        self, profile: str, dataset: str, variant: Variant, command_line: Layer, stored: StoredStudy | None
    ) -> tuple[SearchPlan, list[str]]:
        """Return one search's plan, and what the user should know of it."""
        from_file, notes = self._file_layer(profile, dataset, variant)
        written = laid_over(from_file, command_line)
        recipe = self._default_recipe(written, profile)
        if self.is_built_in:
            supplied, users = laid_over(recipe, from_file), [command_line]
        else:
            extended = laid_over(*self._extended.layers(profile, dataset))
            inherited = {key: setting for key, setting in from_file.items() if extended.get(key) == setting}
            own = {key: setting for key, setting in from_file.items() if key not in inherited}
            supplied, users = laid_over(recipe, inherited), [own, command_line]
        # A key that only takes something out of an extended study leaves no trace in the merged layers.
        as_written = self._own_layers(profile, dataset, variant) if EXTENDS in self.file.content else []
        user_keys = sorted({key.removeprefix(SPACE) for layer in (*users, *as_written) for key in layer})

        def resolved_over(base: Layer) -> SearchPlan:
            search = self._resolve(laid_over(base, *users))
            return replace(search, dataset=dataset, variant=variant.name, user_keys=user_keys)

        from_scratch = resolved_over(supplied)
        # A search that has begun keeps each stored value that orch supplied, from a built-in file or a default,
        # although today's may differ. The user's own keys always win. Another profile is a request for another recipe.
        is_same_profile = stored and (stored.profile == profile or stored.profile not in self._profiles)
        if stored and is_same_profile and not stored.matches(from_scratch):
            with suppress(InputError):  # the user's settings do not go with the stored ones, as with another family
                resumed = resolved_over(stored.in_place_of(supplied, user_keys))
                kept_keys = differing_keys(resumed, from_scratch)
                if kept_keys and (stored.has_results or stored.matches(resumed)):
                    return resumed, [*notes, _kept_recipe_note(stored.label, kept_keys)]

        if recipe and not self.file.content.keys() & {"version", EXTENDS} and "model.family" not in written:
            notes.append(_DEFAULT_RECIPE)
        if profile == "cpu" and not recipe and _has_the_papers_width(from_scratch, written):
            notes.append(_TOO_WIDE)
        return from_scratch, notes

    def _refuse_dead_conditions(self, profile: str) -> None:
        """Refuse a value in a `when` that is unreachable in every search that has it, under any profile."""
        cases = [(profile, *search, self._command_line) for search in self._chosen_searches()]
        profiles = sorted({profile, *self._file_profiles, "cpu", "gpu"})
        for other, dataset, variant in product(profiles, self.listed_datasets, self._listed_variants):
            if dataset in variant.datasets:
                cases.append((other, dataset, variant, {}))

        searches: list[tuple[Layer, SearchPlan]] = []
        for case_profile, dataset, variant, command_line in cases:
            written = laid_over(self._file_layer(case_profile, dataset, variant)[0], command_line)
            if any(map(has_condition, written.values())):
                layer = laid_over(self._default_recipe(written, case_profile), written)
                with suppress(InputError):  # a search that has not been asked for may be invalid
                    searches.append((layer, self._resolve(layer)))

        for layer, search in searches:
            for unreachable in search.unreachable_conditions:
                key = SPACE + unreachable.key
                if all(
                    unreachable in other.unreachable_conditions
                    for theirs, other in searches
                    if theirs.get(key) == layer[key]
                ):
                    raise InputError(
                        f"{unreachable}. Correct the `when`, or let search.space give {unreachable.parent} that value."
                    )

    def _default_recipe(self, written: Layer, profile: str) -> Layer:
        return default_recipe(written, profile, self.file.where(), self._names_transformer)

    def _file_layer(self, profile: str, dataset: str, variant: Variant) -> tuple[Layer, list[str]]:
        """Return all that the file sets for one search, and the migration's warnings."""
        layers = [*self._extended.layers(profile, dataset), *self._own_layers(profile, dataset, variant)]
        return self._migration.merged(layers, self._sets_model)

    def _own_layers(self, profile: str, dataset: str, variant: Variant) -> list[Layer]:
        """Return the layers that the file itself has for one search, without those of a study that it extends."""
        return [
            *self._base.layers(profile, dataset),
            self._dataset_layers[dataset],
            *variant.block.layers(profile, dataset),
        ]

    def _resolve(self, layer: Layer) -> SearchPlan:
        """Validate a search's settings. That is slow for a large space, so equal settings are validated once."""
        key = repr(layer)
        if key not in self._resolved:
            self._resolved[key] = resolve_search(layer, self.file.where())
        return self._resolved[key]

    def _chosen_searches(self) -> list[tuple[str, Variant]]:
        pairs = product(self.datasets, self._variants)
        return [(dataset, variant) for dataset, variant in pairs if dataset in variant.datasets]

    def _searches_left_out(self) -> list[tuple[str, str | None]]:
        return [
            (dataset, variant.name)
            for dataset, variant in product(self.listed_datasets, self._listed_variants)
            if dataset in variant.datasets and (dataset not in self.datasets or variant not in self._variants)
        ]

    def _chosen_variants(self) -> list[Variant]:
        asked = self.request.variants
        known = [variant.name for variant in self._listed_variants if variant.name]
        for name in asked:
            if name not in known:
                hint = suggest(name, known) if known else "It has none, so leave the option out."
                raise InputError(f"--variant: {self.file} has no variant '{name}'. {hint}")
        return [variant for variant in self._listed_variants if not asked or variant.name in asked]

    def _chosen_datasets(self) -> Datasets:
        listed = self.listed_datasets
        run_on = [name for name in listed if any(name in variant.datasets for variant in self._variants)]
        for name in self.request.datasets:
            if name not in listed:
                raise InputError(f"--dataset: {self.file} has no data set '{name}'. {suggest(name, listed)}")
            if name not in run_on:
                raise InputError(f"--dataset: no chosen variant runs on '{name}'. Choose from: {', '.join(run_on)}.")
        return {name: listed[name] for name in run_on if name in (self.request.datasets or run_on)}


def _notes_on_keys_left_out(search: SearchPlan) -> list[str]:
    reasons = {
        unreachable.key: unreachable.reason
        for unreachable in search.unreachable_conditions
        if unreachable.key not in search.space
    }
    label = "/".join(filter(None, (search.dataset, search.variant)))
    return [f"{label} does not search {key}, since {reason}." for key, reason in reasons.items()]


def _kept_recipe_note(label: str, keys: list[str]) -> str:
    return (
        f"{label} resumes with the recipe that it began with, which differs from today's in {', '.join(keys)}. "
        "For today's, add --update, or start another study with --name."
    )


def _has_the_papers_width(search: SearchPlan, written: Layer) -> bool:
    settings = search.settings
    return is_transformer(settings["model.family"]) and "model.width" in settings and "model.width" not in written


def _extended_block(extended: StudyFile | None) -> Block:
    """Return the settings of the built-in study that a file extends. They are empty if there is none."""
    if extended is None:
        return Block({}, {}, {})
    settings = {key: value for key, value in extended.content.items() if key not in _FILE_KEYS}
    return read_block(extended, settings, (), read_datasets(extended)[0])


def _check_top_level(file: StudyFile, settings: Mapping[str, Any]) -> None:
    for key in settings:
        if key not in _BLOCK_KEYS and key.partition(".")[0] not in SECTIONS:
            hint = suggest(key, SECTIONS + _FILE_KEYS + _BLOCK_KEYS)
            raise InputError(f"{file.where(key)}: '{key}' is not a known key. {hint}")


def _load_plugins(file: StudyFile) -> dict[str, str]:
    """Load the file's plug-ins, and return the name of each one's module, by its entry in the file."""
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
