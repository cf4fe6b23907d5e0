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
    layer: Layer
    profiles: dict[str, "Block"]
    per_dataset: dict[str, "Block"]

    def layers(self, profile: str, dataset: str) -> Iterator[Layer]:
        """Later ones win."""
        yield self.layer
        for block in filter(None, (self.profiles.get(profile), self.per_dataset.get(dataset))):
            yield from block.layers(profile, dataset)

    def profile_names(self) -> set[str]:
        inner = (*self.profiles.values(), *self.per_dataset.values())
        return set(self.profiles).union(*(block.profile_names() for block in inner))


@dataclass(frozen=True)
class Variant:
    name: str | None  # None where the study has no variants
    datasets: Collection[str]
    block: Block


def read_block(file: StudyFile, content: Any, at: KeyPath, datasets: Collection[str]) -> Block:
    layer = file_layer(file, _without(content, *_OVERRIDES), at)
    if "variants" in at or "per_dataset" in at:
        for key in layer:
            if key.startswith("resources."):
                raise InputError(f"{layer[key].origin}: searches share their resources. Set {key} outside them.")
    profiles, per_dataset = (
        {
            name: read_block(file, inner, (*at, section, name), datasets)
            for name, inner in _named(file, content or {}, (*at, section)).items()
        }
        for section in _OVERRIDES
    )
    for name in per_dataset:
        _check_listed(name, datasets, file.where(*at, "per_dataset", name))
    return Block(layer, profiles, per_dataset)


def read_variants(file: StudyFile, datasets: Collection[str]) -> list[Variant]:
    variants = []
    for name, content in _named(file, file.content, ("variants",)).items():
        at = ("variants", name)
        block = read_block(file, _without(content, "datasets"), at, datasets)
        listed = (content or {}).get("datasets") or list(datasets)
        own = [str(one) for one in (listed if isinstance(listed, list) else [listed])]
        for dataset in own:
            _check_listed(dataset, datasets, file.where(*at, "datasets"))
        variants.append(Variant(name, own, block))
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
    named = content.get(str(at[-1])) or {}
    if not isinstance(named, dict):
        raise InputError(f"{file.where(*at)}: write `NAME: {{KEY: VALUE}}` under '{at[-1]}'.")
    return {checked_name(name, file.where(*at, name)): named[name] for name in named}


def _check_listed(name: str, datasets: Collection[str], origin: str) -> None:
    if name not in datasets:
        raise InputError(f"{origin}: '{name}' is not in datasets. {suggest(name, datasets)}")
