"""Layers of settings, by dotted key. Each setting remembers where it was written, for error messages."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from orchestrator.study.source import KeyPath, StudyFile, read_yaml
from semparse_core.base.errors import InputError, suggest

SPACE = "search.space."
LIST_KEYS = ("model.rerankers", "training.transforms", "training.augmenters")  # each takes a list, or switches
Model = TypeVar("Model", bound=BaseModel)


@dataclass(frozen=True)
class Setting:
    value: Any
    origin: str


Layer = dict[str, Setting]


def file_layer(file: StudyFile, mapping: Any, at: KeyPath) -> Layer:
    """Return the settings in the mapping at one place in a file. Nested and dotted keys mean the same."""
    if not isinstance(mapping, dict | None):
        raise InputError(f"{file.where(*at)}: '{at[-1]}' must hold keys and values, such as `model.width: 64`.")
    layer: Layer = {}
    for keys, value in _leaves(mapping or {}, ()):
        key, origin = ".".join(keys), file.where(*at, *keys)
        if key in layer:
            raise InputError(f"{origin}: '{key}' is already set at {layer[key].origin}. Keep one.")
        layer[key] = Setting(value, origin)
    return layer


def command_line_layer(assignments: tuple[str, ...]) -> Layer:
    """Return the settings of `--set KEY=VALUE` options. Each value is YAML."""
    layer: Layer = {}
    for assignment in assignments:
        key, equals, text = assignment.partition("=")
        origin = f"--set {assignment}"
        if not equals:
            raise InputError(f"{origin}: write KEY=VALUE, such as --set model.width=128.")
        for keys, value in _leaves({key.strip(): read_yaml(text, origin)[0]}, ()):
            layer[".".join(keys)] = Setting(value, origin)
    return layer


def laid_over(*layers: Layer) -> Layer:
    """Merge layers so that later ones win.

    Setting a key that an earlier layer searches pins it, and `search.space.KEY: null` stops searching it.
    `search.space: {}` empties the space, and a list of rerankers, transforms or augmenters replaces the earlier one.
    """
    merged: Layer = {}
    for layer in layers:
        for list_key in LIST_KEYS:
            if list_key in layer:
                merged = {key: merged[key] for key in merged if not key.removeprefix(SPACE).startswith(list_key)}
                layer = _with_list_as_switches(layer, list_key)
        if "search.space" in layer:
            merged = {key: setting for key, setting in merged.items() if not key.startswith(SPACE)}
        for key in layer:
            merged.pop(SPACE + key, None)
        merged |= layer
    return {key: setting for key, setting in merged.items() if not (key.startswith(SPACE) and setting.value is None)}


def _with_list_as_switches(layer: Layer, list_key: str) -> Layer:
    """Rewrite `model.rerankers: [a]` as `model.rerankers.a: true`, so that each can be switched off or searched."""
    listed = layer[list_key]
    names = [listed.value] if isinstance(listed.value, str) else listed.value or []
    if not isinstance(names, list):  # validation will say what is wrong with it
        return layer
    switches = {f"{list_key}.{name}": Setting(True, listed.origin) for name in names}
    return switches | {key: setting for key, setting in layer.items() if key != list_key}


def field_names(model: type[BaseModel]) -> list[str]:
    return [field.alias or name for name, field in model.model_fields.items()]


def validated(model: type[Model], values: Any, origins: Mapping[str, str], origin: str, prefix: str = "") -> Model:
    """Validate values with a pydantic model, or raise an InputError that says where the first mistake was written.

    `origins` says where each dotted key was written, and `origin` stands in for the rest.
    """
    try:
        return model.model_validate(values)
    except ValidationError as error:
        problems = error.errors()
    # A misspelt key comes first, since it also makes the right one missing.
    problem = next((problem for problem in problems if problem["type"] == "extra_forbidden"), problems[0])
    path = [str(part) for part in problem["loc"] if part not in ("int", "float")]
    key = ".".join(path)
    if problem["type"] == "extra_forbidden":
        message = f"'{key}' is not a known key. {suggest(path[-1], field_names(model))}"
    elif problem["type"] == "missing":
        message = f"'{key}' is missing. Add it."
    elif problem["type"] == "value_error":
        message = problem["msg"].removeprefix("Value error, ")
        named_keys = [name for name in origins if "." in name and name in message]
        key = min(named_keys, key=message.index, default=key)
    else:
        message = f"{key} is {problem['input']!r}, but {problem['msg'].replace('Input', 'it')}."
        if problem["type"] in ("int_type", "float_type", "bool_type") and isinstance(problem["input"], str):
            message += " Write true or false." if problem["type"] == "bool_type" else " Write a number, without quotes."
    raise InputError(f"{origins.get(key, origin)}: {prefix}{message}")


def _leaves(mapping: dict[str, Any], above: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Any]]:
    """Yield the path and the value of each setting in nested sections."""
    for name, value in mapping.items():
        keys = (*above, name)
        key = ".".join(keys)
        if isinstance(value, dict) and value and not _is_dimension(key, value):
            yield from _leaves(value, keys)
        elif "." in key or value not in (None, {}):  # an empty section sets nothing
            yield keys, value


def _is_dimension(key: str, mapping: dict[str, Any]) -> bool:
    """Whether a mapping describes one searched key, and is not a section of the space that holds several."""
    if not key.startswith(SPACE) or "." not in key.removeprefix(SPACE):
        return False
    return bool(mapping.keys() & {"min", "values", "when"}) or not any(
        isinstance(value, dict | list) for value in mapping.values()
    )
