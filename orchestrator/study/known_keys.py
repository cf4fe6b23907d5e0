"""Refuses a setting that the study's family does not have, and suggests the one that was meant."""

from collections.abc import Iterator
from typing import Any, get_args, get_origin

from pydantic import BaseModel

from orchestrator.study.datasets import TRAIN_FRACTION
from orchestrator.study.migrations import NEW_NAMES
from orchestrator.study.schema import FinalSettings, Resources, SearchSettings
from orchestrator.study.settings import LIST_KEYS, SPACE, Layer, Setting, field_names
from semparse_core.base.errors import InputError, suggest
from semparse_core.base.plugins import is_built_in
from semparse_core.families.contract import FAMILIES, built_in_ancestor, setting_keys
from semparse_core.parsing.migrations.settings import removed_key_error
from semparse_core.parsing.trial_config import DEFAULT_FAMILY, TrialConfig

TRIAL_SECTIONS = ("model", "training", "decoding")
_STUDY_SECTIONS: dict[str, type[BaseModel]] = {"search": SearchSettings, "final": FinalSettings, "resources": Resources}
SECTIONS = (*TRIAL_SECTIONS, *_STUDY_SECTIONS)
KEYS_OUTSIDE_SECTIONS = ("metrics", TRAIN_FRACTION)
_NOT_SEARCHABLE = ("model.family", "model.start_from", *LIST_KEYS)


def check_keys(layer: Layer) -> None:
    trial_keys = dict(_trial_keys(layer, ""))
    known = [*trial_keys, *KEYS_OUTSIDE_SECTIONS]
    known += [f"{section}.{name}" for section, model in _STUDY_SECTIONS.items() for name in field_names(model)]
    searchable = [key for key in trial_keys if not key.endswith(_NOT_SEARCHABLE)]
    mappings = tuple(f"{key}." for key, annotation in trial_keys.items() if _holds_keys(annotation))
    for key, setting in layer.items():
        name = key.removeprefix(SPACE)
        allowed = searchable if key.startswith(SPACE) else known
        if key in SECTIONS:
            raise InputError(
                f"{setting.origin}: '{key}' must hold keys and values. Write `key: value`, with the space."
            )
        if name in allowed or name.startswith(mappings):
            continue
        if name in NEW_NAMES:
            raise InputError(f"{setting.origin}: '{name}' is no longer a setting. Write '{NEW_NAMES[name]}' instead.")
        if message := removed_key_error(name, {key: setting.value for key, setting in layer.items()}):
            raise InputError(f"{setting.origin}: {message}")
        if name.rpartition(".")[2] == "seed" and not name.startswith("final."):
            raise InputError(
                f"{setting.origin}: a run's seed is not a setting. `orch study retrain NAME --trial N` repeats a trial "
                "with its own seed, or with --seed; search.seed and final.seeds decide the others."
            )
        if name == "model.family":
            raise InputError(f"{setting.origin}: '{name}' cannot be searched. Give each family a variant instead.")
        if name.partition(".")[0] == "when":
            raise InputError(
                f"{setting.origin}: `when` belongs inside the key that it applies to, as in "
                "`training.decay_rate: {values: [0.9, 0.99], when: {training.decay: exponential}}`."
            )
        kind = "a setting that can be searched" if key != name else "a known setting"
        if name.startswith(TRIAL_SECTIONS) and (family := _family(layer, "").value) != DEFAULT_FAMILY:
            kind += f" of the family {family}"
        raise InputError(f"{setting.origin}: '{name}' is not {kind}. {_hint(name, allowed)}")


def why_not_searchable(name: str, layer: Layer) -> str | None:
    """Return what is wrong with searching this key beside the layer's settings, or None if nothing is."""
    try:
        check_keys(layer | {SPACE + name: Setting(None, "")})
    except InputError as error:
        return str(error).removeprefix(": ")
    return None


def _family(layer: Layer, prefix: str) -> Setting:
    return layer.get(f"{prefix}model.family", Setting(DEFAULT_FAMILY, ""))


def _trial_keys(layer: Layer, prefix: str) -> Iterator[tuple[str, Any]]:
    """Yield each key of the family that the layer names, with its type. Those of nested families are included."""
    family = _family(layer, prefix)
    if family.value == "t5" and "t5" not in FAMILIES:
        raise InputError(f"{family.origin}: the family 't5' is now called 'pretrained'. Set model.pretrained too.")
    if str(family.value) not in FAMILIES:
        raise InputError(f"{family.origin}: {FAMILIES.unknown(str(family.value))}")
    model = FAMILIES[family.value]
    for section, config in zip(TRIAL_SECTIONS, (model, model.training_class, model.decoding_class), strict=True):
        for name, field in config.model_fields.items():
            key = f"{prefix}{section}.{field.alias or name}"
            if TrialConfig in (field.annotation, *get_args(field.annotation)):
                yield from _trial_keys(layer, f"{key}.")
            else:
                yield key, field.annotation


def _holds_keys(annotation: Any) -> bool:
    """Whether a setting of this type has keys of its own, as `model.rerankers` has."""
    kind = get_origin(annotation) or annotation
    return isinstance(kind, type) and issubclass(kind, dict | BaseModel)


def _hint(name: str, allowed: list[str]) -> str:
    """Suggest the plug-in that has the key, the same name in another section, or else the nearest name."""
    owners = [family for family in FAMILIES if not is_built_in(FAMILIES.module_of(family))]
    owners = [family for family in owners if name in setting_keys(FAMILIES[family])]
    if owners and name not in setting_keys(FAMILIES[built_in_ancestor(FAMILIES[owners[0]]) or DEFAULT_FAMILY]):
        return f"It belongs to a plug-in, so set `model.family: {owners[0]}` beside it."
    moved = [other for other in allowed if other.rpartition(".")[2] == name.rpartition(".")[2]]
    beside = [other for other in allowed if other.partition(".")[0] == name.partition(".")[0]]
    return f"Did you mean '{moved[0]}'?" if moved else suggest(name, beside or allowed)
