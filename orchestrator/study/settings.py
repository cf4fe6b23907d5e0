"""Settings by dotted key, laid over one another, each remembering where it was written."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from orchestrator.study.migrations import current_study_keys
from orchestrator.study.source import KeyPath, StudyFile, read_yaml
from semparse_core.base.errors import InputError, suggest

SPACE = "search.space."
_RERANKERS = "model.rerankers"
Model = TypeVar("Model", bound=BaseModel)


@dataclass(frozen=True)
class Setting:
    value: Any
    origin: str


Layer = dict[str, Setting]


def file_layer(file: StudyFile, mapping: Any, at: KeyPath) -> Layer:
    """Nested and dotted keys mean the same."""
    if not isinstance(mapping, dict | None):
        raise InputError(f"{file.where(*at)}: '{at[-1]}' must hold keys and values, such as `model.width: 64`.")
    layer: Layer = {}
    for keys, value in _leaves(mapping or {}, ()):
        key, origin = ".".join(keys), file.where(*at, *keys)
        if key in layer:
            raise InputError(f"{origin}: '{key}' is already set at {layer[key].origin}. Keep one.")
        layer[key] = Setting(value, origin)
    return current_study_keys(layer)


def command_line_layer(assignments: tuple[str, ...]) -> Layer:
    layer: Layer = {}
    for assignment in assignments:
        key, equals, text = assignment.partition("=")
        origin = f"--set {assignment}"
        if not equals:
            raise InputError(f"{origin}: write KEY=VALUE, such as --set model.width=128.")
        for keys, value in _leaves({key.strip(): read_yaml(text, origin)[0]}, ()):
            layer[".".join(keys)] = Setting(value, origin)
    return current_study_keys(layer)


def laid_over(*layers: Layer) -> Layer:
    """Setting a key that an earlier layer searches pins it, and `search.space.KEY: null` stops searching it."""
    merged: Layer = {}
    for given in layers:
        layer, merged = _with_rerankers_as_switches(given), _without_replaced_rerankers(merged, given)
        if "search.space" in layer:
            merged = {key: setting for key, setting in merged.items() if not key.startswith(SPACE)}
        for key in layer:
            merged.pop(SPACE + key, None)
        merged |= layer
    return {key: setting for key, setting in merged.items() if not (key.startswith(SPACE) and setting.value is None)}


def _with_rerankers_as_switches(layer: Layer) -> Layer:
    """`model.rerankers: [a]` is `model.rerankers.a: true`, so that one can be switched off or searched."""
    listed = layer.get(_RERANKERS)
    names = listed and ([listed.value] if isinstance(listed.value, str) else listed.value or [])
    if not listed or not isinstance(names, list):
        return layer
    rest = {key: setting for key, setting in layer.items() if key != _RERANKERS}
    return {f"{_RERANKERS}.{name}": Setting(True, listed.origin) for name in names} | rest


def _without_replaced_rerankers(earlier: Layer, layer: Layer) -> Layer:
    """A list of rerankers is the whole list."""
    if _RERANKERS not in layer:
        return earlier
    return {key: setting for key, setting in earlier.items() if not key.removeprefix(SPACE).startswith(_RERANKERS)}


def field_names(model: type[BaseModel]) -> list[str]:
    return [field.alias or name for name, field in model.model_fields.items()]


def validated(model: type[Model], values: Any, origins: Mapping[str, str], origin: str, prefix: str = "") -> Model:
    """`origins` says where each dotted key was written, and `origin` stands in for the rest."""
    try:
        return model.model_validate(values)
    except ValidationError as error:
        problem = min(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
    path = [str(part) for part in problem["loc"] if part not in ("int", "float")]
    key = ".".join(path)
    if problem["type"] == "extra_forbidden":
        message = f"'{key}' is not a known key. {suggest(path[-1], field_names(model))}"
    elif problem["type"] == "missing":
        message = f"'{key}' is missing. Add it."
    elif problem["type"] == "value_error":
        message = problem["msg"].removeprefix("Value error, ")
        key = min((name for name in origins if "." in name and name in message), key=message.index, default=key)
    else:
        message = f"{key} is {problem['input']!r}, but {problem['msg'].replace('Input', 'it')}."
        if problem["type"] in ("int_type", "float_type", "bool_type") and isinstance(problem["input"], str):
            message += " Write true or false." if problem["type"] == "bool_type" else " Write a number, without quotes."
    raise InputError(f"{origins.get(key, origin)}: {prefix}{message}")


def _leaves(mapping: dict[str, Any], above: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Any]]:
    for name, value in mapping.items():
        keys = (*above, name)
        key = ".".join(keys)
        if isinstance(value, dict) and value and not _is_range(key, value):
            yield from _leaves(value, keys)
        elif "." in key or value not in (None, {}):  # an empty section sets nothing
            yield keys, value


def _is_range(key: str, mapping: dict[str, Any]) -> bool:
    """Rather than a section of the search space, whose values are ranges and lists themselves."""
    is_in_a_section = key.startswith(SPACE) and "." in key.removeprefix(SPACE)
    return is_in_a_section and ("min" in mapping or not any(isinstance(one, dict | list) for one in mapping.values()))
