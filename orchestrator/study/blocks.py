"""Blocks of settings: the file itself and each variant, with their overrides for a profile or a data set."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any

from orchestrator.study.settings import Layer, file_layer
from orchestrator.study.source import KeyPath, StudyFile
from semparse_core.base.errors import InputError, suggest

_NAME = re.compile(r"\w[\w .+-]{0,99}")
_OVERRIDES = ("profiles", "per_dataset")


@dataclass(frozen=True)
class Block:
    """A layer of settings, with the blocks that override it for a profile or a data set."""

    layer: Layer
    profiles: dict[str, "Block"]
    per_dataset: dict[str, "Block"]
    description: str = ""  # what a profile is for

    def layers(self, profile: str, dataset: str) -> Iterator[Layer]:
        """Yield the layers that apply to a profile and a data set. Later ones win."""
        yield self.layer
        for block in filter(None, (self.profiles.get(profile), self.per_dataset.get(dataset))):
            yield from block.layers(profile, dataset)

    def profile_names(self) -> set[str]:
        return {name for block in self._with_inner_blocks() for name in block.profiles}

    def profile_descriptions(self) -> dict[str, str]:
        """Return what each profile is for, where the file says. The outermost block that says so wins."""
        descriptions: dict[str, str] = {}
        for block in self._with_inner_blocks():
            for name, profile in block.profiles.items():
                if profile.description:
                    descriptions.setdefault(name, profile.description)
        return descriptions

    def setting_keys(self) -> set[str]:
        """Return the keys that it sets for any profile or data set."""
        return {key for block in self._with_inner_blocks() for key in block.layer}

    def values_of(self, key: str) -> list[Any]:
        """Return the values that it gives to a key for any profile or data set."""
        return [block.layer[key].value for block in self._with_inner_blocks() if key in block.layer]

    def _with_inner_blocks(self) -> Iterator["Block"]:
        yield self
        for block in (*self.profiles.values(), *self.per_dataset.values()):
            yield from block._with_inner_blocks()


@dataclass(frozen=True)
class Variant:
    name: str | None  # None where the study has no variants
    datasets: Collection[str]
    block: Block


def read_block(file: StudyFile, content: Any, at: KeyPath, datasets: Collection[str]) -> Block:
    """Read the block whose `content` is at the place `at` in the file."""
    layer = file_layer(file, _without(content, *_OVERRIDES), at)
    description = ""
    if at[-2:-1] == ("profiles",) and (described := layer.pop("description", None)):
        if not isinstance(described.value, str):
            raise InputError(f"{described.origin}: a profile's description must be text. Put it in quotes.")
        description = " ".join(described.value.split())
    if "variants" in at or "per_dataset" in at:
        for key in layer:
            if key.startswith("resources."):
                raise InputError(f"{layer[key].origin}: searches share their resources. Set {key} outside them.")

    def read_overrides(section: str) -> dict[str, Block]:
        named = _named(file, content or {}, (*at, section))
        return {name: read_block(file, inner, (*at, section, name), datasets) for name, inner in named.items()}

    profiles, per_dataset = read_overrides("profiles"), read_overrides("per_dataset")
    for name in per_dataset:
        _check_listed(name, datasets, file.where(*at, "per_dataset", name))
    return Block(layer, profiles, per_dataset, description)


def read_variants(file: StudyFile, datasets: Collection[str]) -> list[Variant]:
    """Read the file's variants. A file without any has one, with no name and no settings."""
    variants = []
    for name, content in _named(file, file.content, ("variants",)).items():
        at = ("variants", name)
        block = read_block(file, _without(content, "datasets"), at, datasets)
        listed = (content or {}).get("datasets") or list(datasets)
        runs_on = [str(dataset) for dataset in (listed if isinstance(listed, list) else [listed])]
        for dataset in runs_on:
            _check_listed(dataset, datasets, file.where(*at, "datasets"))
        variants.append(Variant(name, runs_on, block))
    for dataset in datasets:
        if variants and not any(dataset in variant.datasets for variant in variants):
            raise InputError(f"{file.where('datasets')}: no variant runs on '{dataset}'. Give it to one, or remove it.")
    return variants or [Variant(None, datasets, Block({}, {}, {}))]


def checked_name(name: str, origin: str) -> str:
    if not _NAME.fullmatch(name):
        raise InputError(
            f"{origin}: '{name}' cannot name a folder. Use up to 100 letters, digits, spaces and _ . + -, "
            "starting with a letter or digit."
        )
    return name


def _without(content: Any, *keys: str) -> Any:
    return {key: content[key] for key in content if key not in keys} if isinstance(content, dict) else content


def _named(file: StudyFile, content: dict[str, Any], at: KeyPath) -> dict[str, Any]:
    """Return the blocks of a section such as `variants`, by their names."""
    named = content.get(str(at[-1])) or {}
    if not isinstance(named, dict):
        raise InputError(f"{file.where(*at)}: write `NAME: {{KEY: VALUE}}` under '{at[-1]}'.")
    return {checked_name(name, file.where(*at, name)): named[name] for name in named}


def _check_listed(name: str, datasets: Collection[str], origin: str) -> None:
    if name not in datasets:
        raise InputError(f"{origin}: '{name}' is not in datasets. {suggest(name, datasets)}")
