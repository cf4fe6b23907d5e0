"""Brings a trial's settings from an earlier release up to date.

Checkpoints, stored searches and study files all hold settings, so each of their migrations calls this one. Everything
here is by dotted key. The keys of a nested family have a prefix, as in `model.base.training.max_epochs`.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from semparse_core.base.config import DecodingConfig, dotted, nested
from semparse_core.families.contract import FAMILIES, ModelConfig
from semparse_core.families.neural_config import NeuralConfig
from semparse_core.families.prompted.config import PromptedConfig
from semparse_core.families.recurrent.config import RecurrentConfig
from semparse_core.families.symbolic.config import SymbolicConfig
from semparse_core.parsing.trial_config import DEFAULT_FAMILY

_Value = TypeVar("_Value")
Settings = Mapping[str, Any]

_RERANKER_SWITCHES = {
    "model.rerank_by_question": "model.rerankers.question",
    "model.rerank_right_to_left": "model.rerankers.right_to_left",
    "model.rerank_by_matching": "model.rerankers.matching",
    "model.rerank_by_coverage": "model.rerankers.coverage",
}
_NEW_NAMES = _RERANKER_SWITCHES | {
    "training.entity_swaps": "training.recombine_words",
    "training.phrase_swaps": "training.recombine_phrases",
    "training.plain_sql": "training.transforms.sql_aliases",
}
# The defaults of the former family `t5`, where those of `pretrained` differ.
_T5_DEFAULTS = {
    "model.pretrained": "google-t5/t5-small",
    "model.dropout": 0.1,
    "training.batch_size": 32,
    "training.label_smoothing": 0.1,
    "training.max_epochs": 720,
    "training.warmup_steps": 100,
}
_FORMER_N_BEST = 5


@dataclass(frozen=True)
class _RemovedKey:
    families: type  # the base class of the families that had the key
    behaviour: str  # what happens now, as a sentence


_REMOVED_KEYS = {
    "training.bucket_batches": _RemovedKey(
        NeuralConfig,
        "Batches are sorted by length in pools of 8 for a pretrained model, and are of mixed lengths otherwise.",
    ),
    "training.average_epochs": _RemovedKey(
        NeuralConfig, "Weights are never averaged, because that gained nothing in the ablation."
    ),
    "training.clip_norm": _RemovedKey(
        NeuralConfig, "The gradient's norm is clipped at 5 in the recurrent families, and at 1 in the others."
    ),
    "training.decay_from_epoch": _RemovedKey(
        NeuralConfig, "Exponential decay begins after epoch 5 in seq2seq and seq2tree, and after epoch 1 otherwise."
    ),
    "model.timeout_seconds": _RemovedKey(PromptedConfig, "A request to an endpoint is sent again after 10 minutes."),
    "model.init_range": _RemovedKey(RecurrentConfig, "Weights start uniformly between -0.08 and 0.08."),
    "model.locked_dropout": _RemovedKey(RecurrentConfig, "Each token gets a dropout mask of its own."),
    "model.longest_phrase": _RemovedKey(SymbolicConfig, "Each lexical entry that is learned is for one word."),
    "training.margin": _RemovedKey(SymbolicConfig, "The perceptron's margin is 5."),
    "training.beam_size": _RemovedKey(SymbolicConfig, "A training question is parsed with a beam of 16."),
    "training.gold_beam_size": _RemovedKey(SymbolicConfig, "A gold form is derived with a beam of 32."),
    "training.longest_question": _RemovedKey(SymbolicConfig, "Questions of over 30 words are left out of training."),
}


def _equivalent_values(family: type[ModelConfig]) -> dict[str, Any]:
    """Return the value of each removed key that trained a family as it trains now."""
    name = family.model_fields["family"].default
    is_recurrent = issubclass(family, RecurrentConfig)
    return {
        "training.bucket_batches": 8 if name == "pretrained" else 1,
        "training.average_epochs": 0,
        "training.clip_norm": 5 if is_recurrent else 1,
        "training.decay_from_epoch": 5 if name in ("seq2seq", "seq2tree") else 1,
        "model.timeout_seconds": 120,  # the former default; waiting longer changes no result
        "model.init_range": 0.08,
        "model.locked_dropout": False,
        "model.longest_phrase": 1,
        "training.margin": 5,
        "training.beam_size": 16,
        "training.gold_beam_size": 32,
        "training.longest_question": 30,
    }


def current_config(config: Mapping[str, Any]) -> dict[str, Any]:
    """Migrate a checkpoint's configuration, which is in nested sections."""
    return nested(current_settings(dotted(config), {}))


def current_settings(settings: Settings, space: Settings) -> dict[str, Any]:
    """Migrate stored settings, which list every key that is not in the search's `space`."""
    kept = {}
    for key, value in settings.items():
        prefix, name = _split(key)
        if name in _RERANKER_SWITCHES and (prefix or not value):  # a nested family has no rerankers
            continue
        if name == "training.plain_sql" and (prefix or not value):  # false was the default; a nested one had no effect
            continue
        kept[key] = value
    renamed = with_current_keys(kept)
    renamed |= former_defaults(renamed, space)
    return current_values(renamed, renamed)


def current_values(values: Mapping[str, _Value], settings: Settings) -> dict[str, _Value]:
    """Migrate a search's space, or one trial's values. The search's `settings` say which family they are for."""
    return {key: value for key, value in with_current_keys(values).items() if not is_removed(key, settings)}


def with_current_keys(values: Mapping[str, _Value]) -> dict[str, _Value]:
    """Give renamed keys their present names. Removed keys stay, since only the family tells which those are."""
    renamed = {}
    for key, value in values.items():
        prefix, name = _split(key)
        renamed[prefix + _NEW_NAMES.get(name, name)] = value
    return renamed


def former_defaults(settings: Settings, space: Settings) -> dict[str, Any]:
    """Return the settings to lay over old ones, so that they keep their meaning although defaults have changed."""
    replacements = _t5_replacements(settings, space)
    nested_prefixes = [key.removesuffix("model.family") for key in settings if key.endswith(".model.family")]
    for prefix in ("", *nested_prefixes):
        replacements |= _former_n_best(prefix, settings, space)
    return replacements


def _t5_replacements(settings: Settings, space: Settings) -> dict[str, Any]:
    """Return the settings that turn each family `t5`, nested ones too, into `pretrained` with the same recipe."""
    replacements: dict[str, Any] = {}
    for key, family in settings.items():
        if key.endswith("model.family") and family == "t5":
            prefix = key.removesuffix("model.family")
            defaults = {prefix + name: value for name, value in _T5_DEFAULTS.items()}
            replacements |= {name: defaults[name] for name in defaults.keys() - settings.keys() - space.keys()}
            replacements |= {key: "pretrained", f"{prefix}training.execution": "eager"}
    return replacements


def is_removed(key: str, settings: Settings) -> bool:
    """Return whether the family that `settings` name once had this key. A plug-in's own key of that name stays."""
    prefix, name = _split(key)
    if name not in _REMOVED_KEYS:
        return False
    family = _family(prefix, settings)
    section, _, field = name.partition(".")
    section_class = {"model": family, "training": family.training_class, "decoding": family.decoding_class}[section]
    return issubclass(family, _REMOVED_KEYS[name].families) and field not in section_class.model_fields


def removed_key_error(key: str, settings: Settings) -> str | None:
    """Return the message for a present-day study that names a removed or renamed key, or None for any other key."""
    prefix, name = _split(key)
    if name in _NEW_NAMES:
        return f"'{key}' is no longer a setting. Write '{prefix}{_NEW_NAMES[name]}' instead."
    if is_removed(key, settings):
        return f"'{key}' is no longer a setting. {_REMOVED_KEYS[name].behaviour} Remove the key."
    return None


def lost_settings(settings: Settings, space: Settings) -> dict[str, str]:
    """Return a warning, by key, for each old setting or searched key that can no longer be honoured.

    A removed key whose value asks for what happens now anyway gets no warning.
    """
    warnings = {}
    for key in {**settings, **space}:
        if not is_removed(key, settings):
            continue
        prefix, name = _split(key)
        family, behaviour = _family(prefix, settings), _REMOVED_KEYS[name].behaviour
        equivalent = _equivalent_values(family)
        if key in space:
            warnings[key] = f"{key} is no longer a setting, so it is not searched. {behaviour}"
        elif name not in equivalent or settings[key] != equivalent[name]:
            warnings[key] = f"{key} is no longer a setting, so its value {settings[key]} is ignored. {behaviour}"
    return warnings


def _former_n_best(prefix: str, settings: Settings, space: Settings) -> dict[str, int | None]:
    """Keep a neural family's number of candidates, which was 5 by default and is now its whole beam."""
    family, key, beam_key = _family(prefix, settings), f"{prefix}decoding.n_best", f"{prefix}decoding.beam_size"
    if not issubclass(family.decoding_class, DecodingConfig) or key in space:
        return {}
    n_best = settings.get(key, _FORMER_N_BEST)
    beam_size = settings.get(beam_key, DecodingConfig.model_fields["beam_size"].default)
    if beam_key not in space and isinstance(n_best, int) and isinstance(beam_size, int) and n_best >= beam_size:
        return {key: None} if key in settings else {}
    return {key: n_best}


def _family(prefix: str, settings: Settings) -> type[ModelConfig]:
    """Return the class of the family at `prefix`, or the nearest base class where its plug-in is not loaded."""
    name = str(settings.get(f"{prefix}model.family", DEFAULT_FAMILY))
    name = "pretrained" if name == "t5" else name
    if name in FAMILIES:
        return FAMILIES[name]
    return NeuralConfig if f"{prefix}training.execution" in settings else ModelConfig


def _split(key: str) -> tuple[str, str]:
    """Split `model.base.training.margin` into the prefix `model.base.` and the name `training.margin`."""
    match = re.fullmatch(r"(.*\.)?([^.]+\.[^.]+)", key)
    return (match[1] or "", match[2]) if match else ("", key)
