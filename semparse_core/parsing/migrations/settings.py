"""A trial's settings as earlier releases named them."""

import re
from collections.abc import Mapping
from typing import Any, TypeVar

from semparse_core.base.config import dotted, nested

_Value = TypeVar("_Value")
_SWITCHES = {
    "model.rerank_by_question": "model.rerankers.question",
    "model.rerank_right_to_left": "model.rerankers.right_to_left",
    "model.rerank_by_matching": "model.rerankers.matching",
    "model.rerank_by_coverage": "model.rerankers.coverage",
}
_NEW_NAMES = _SWITCHES | {
    "training.entity_swaps": "training.recombine_words",
    "training.phrase_swaps": "training.recombine_phrases",
}
_SWITCH, _RENAMED = (re.compile(rf"(?<![^.])({'|'.join(map(re.escape, keys))})$") for keys in (_SWITCHES, _NEW_NAMES))
# What the family `t5` had by default, where `pretrained` has something else.
_T5_DEFAULTS = {
    "model.pretrained": "google-t5/t5-small",
    "model.dropout": 0.1,
    "training.batch_size": 32,
    "training.label_smoothing": 0.1,
    "training.max_epochs": 720,
    "training.warmup_steps": 100,
}


def with_current_keys(values: Mapping[str, _Value]) -> dict[str, _Value]:
    """For anything by dotted key: settings, a space, or a trial's values."""
    return {_RENAMED.sub(lambda found: _NEW_NAMES[found[1]], key): value for key, value in values.items()}


def t5_replacements(settings: Mapping[str, Any], searched: Mapping[str, Any]) -> dict[str, Any]:
    """The settings that turn each family `t5`, nested ones too, into `pretrained` with the same recipe."""
    replacements: dict[str, Any] = {}
    for key, family in settings.items():
        if key.endswith("model.family") and family == "t5":
            prefix = key.removesuffix("model.family")
            defaults = {prefix + name: value for name, value in _T5_DEFAULTS.items()}
            replacements |= {name: defaults[name] for name in defaults.keys() - settings.keys() - searched.keys()}
            replacements |= {key: "pretrained", f"{prefix}training.execution": "eager"}
    return replacements


def current_settings(settings: Mapping[str, Any], searched: Mapping[str, Any]) -> dict[str, Any]:
    """Of stored settings, which list every key. A nested family's reranker switches are dropped."""
    kept = {key: value for key, value in settings.items() if not _SWITCH.search(key) or (value and _SWITCH.match(key))}
    return with_current_keys(kept) | t5_replacements(settings, searched)


def current_config(config: Mapping[str, Any]) -> dict[str, Any]:
    return nested(current_settings(dotted(config), {}))
