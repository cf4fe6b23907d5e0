"""Reads and writes JSON strictly, and recognises the tool calls in it."""

import json
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

MAX_JSON_DEPTH = 40  # a tree has two levels for each, which stays under `tree.MAX_DEPTH`
NAME_KEYS = ("name", "tool", "tool_name", "function")
ARGUMENTS_KEYS = ("arguments", "args", "parameters", "params", "input")
_BOOKKEEPING_KEYS = frozenset(["id", "call_id", "type", "index"])  # that an API adds to a call


class Numeral(str):
    """A number in the spelling of its file."""


class Call(NamedTuple):
    name: str
    arguments: dict[str, Any]


def read_json(text: str, number: Callable[[str], Any] | None = None) -> Any:
    """Return the value of a JSON text. Raise ValueError if it is none, has a key twice, or is nested too deeply.

    `number` converts the text of each number, which otherwise becomes an int or a float.
    """
    try:
        value = json.loads(
            text,
            object_pairs_hook=_object,
            parse_int=number,
            parse_float=number or _finite,
            parse_constant=_finite,
            strict=False,
        )
        is_too_deep = text.count("{") + text.count("[") > MAX_JSON_DEPTH and _depth(value) > MAX_JSON_DEPTH
    except RecursionError:
        is_too_deep = True
    if is_too_deep:
        raise ValueError(f"it is nested over {MAX_JSON_DEPTH} deep")
    return value


def write_json(value: Any) -> str:
    """Write a value on one line. A character that a terminal could act on is escaped, and no other."""
    if isinstance(value, Numeral):
        return str(value)
    if isinstance(value, str):
        text = json.encoder.encode_basestring(value)
        return text if text.isprintable() else "".join(map(_printable, text))
    if isinstance(value, dict):
        return "{" + ", ".join([f"{write_json(str(key))}: {write_json(inner)}" for key, inner in value.items()]) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(write_json, value)) + "]"
    return json.dumps(value, default=str)


def calls_in(value: Any) -> list[Call] | None:
    """Return the calls in a value that is one call, a list of them, or null. Return None for any other value."""
    calls = [_call(item) for item in ([] if value is None else value if isinstance(value, list) else [value])]
    return [call for call in calls if call] if all(calls) else None


def calls_of(form: str) -> list[Call] | None:
    """Return the calls in a form, or None if it is ill-formed or holds something else."""
    try:
        return calls_in(read_json(form))
    except ValueError:
        return None


def are_calls(values: Sequence[Any]) -> bool:
    """Tell whether all these values are replies with any number of calls, and at least one has arguments."""
    items = (item for value in values for item in (value if isinstance(value, list) else [value]))
    return all(calls_in(value) is not None for value in values) and any(item and len(item) > 1 for item in items)


def without_envelope(value: Any) -> Any:
    """Strip calls of what an API wraps them in: their ids, the object `function`, and the quotes around arguments."""
    if isinstance(value, list):
        return list(map(without_envelope, value))
    if not isinstance(value, dict):
        return value
    is_wrapped = isinstance(value.get("function"), dict) and _BOOKKEEPING_KEYS.issuperset(value.keys() - {"function"})
    bare = value["function"] if is_wrapped else value
    bare = {key: inner for key, inner in bare.items() if key not in _BOOKKEEPING_KEYS}
    if isinstance(arguments := bare.get("arguments", {}), str | None):
        try:
            bare["arguments"] = read_json((arguments or "").strip() or "{}", Numeral)
        except ValueError:
            return value
    return bare if (is_wrapped or len(bare) > 1) and _call(bare) else value


def _call(value: Any) -> Call | None:
    if not isinstance(value, dict) or len(value) > 2:
        return None
    names = [value[key] for key in NAME_KEYS if type(value.get(key)) is str]
    arguments = [value[key] for key in ARGUMENTS_KEYS if isinstance(value.get(key), dict)]
    if len(names) != 1 or len(arguments) != len(value) - 1:
        return None
    return Call(names[0], arguments[0] if arguments else {})


def _object(members: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(members)
    if len(fields) < len(members):
        raise ValueError("an object has a key twice")
    return fields


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(f"{text[:20]} is not a finite number")
    return number


def _depth(value: Any) -> int:
    if not isinstance(value, dict | list):
        return 0
    return 1 + max(map(_depth, value.values() if isinstance(value, dict) else value), default=0)


def _printable(character: str) -> str:
    return character if character.isprintable() else json.dumps(character)[1:-1]
