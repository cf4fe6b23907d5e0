"""Compares JSON forms part by part: the tools that they call, and each argument."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from semparse_core.logic.json_values import Call, Numeral, calls_in, read_json, without_envelope
from semparse_core.logic.languages.json_forms import canonical_tree

# Each with what it means. A wrong form has the first that applies to it.
CALL_ERRORS = {
    "no parse": "There is no form, or it is not valid JSON.",
    "missing call": "A call is missing, as when a command is declined.",
    "needless call": "There is a call too many, as when a line should have been declined.",
    "wrong tool": "Another tool is called, or the calls are in another order.",
    "missing argument": "The tool is right, but the call lacks an argument.",
    "extra argument": "The tool is right, but the call has an argument too many.",
    "wrong value": "The tool and the keys are right, but a value is not.",
}
NO_CALL = "(no call)"
_ABSENT = object()


class Argument(NamedTuple):
    """An argument that either form has."""

    name: str  # such as `set_alarm.time`. A key within an object is an argument of its own, and an array is one
    error: str | None  # of CALL_ERRORS


class Comparison(NamedTuple):
    gold_tools: tuple[str, ...]
    tools_are_right: bool
    arguments: tuple[Argument, ...]  # those of a call that the prediction lacks count as missing
    error: str | None  # of CALL_ERRORS


class Tally(NamedTuple):
    """How often a tool, or one of its arguments, is right."""

    examples: int
    right: int


@lru_cache(maxsize=16_384)
def compare_calls(gold: str, prediction: str) -> Comparison:
    """Compare two forms. JSON that holds no calls counts as the arguments of one, whose tool has no name."""
    expected, predicted = _calls(gold) or [], _calls(prediction)
    arguments, unpaired = list[Argument](), list(predicted or ())
    for call in expected:
        namesakes = (other for other in unpaired if other.name == call.name)
        pairings = [(list(_arguments(call.name, call.arguments, other.arguments)), other) for other in namesakes]
        if pairings:
            compared, other = min(pairings, key=lambda pairing: sum(bool(found.error) for found in pairing[0]))
            unpaired.remove(other)
        else:
            compared = list(_arguments(call.name, call.arguments, _ABSENT))
        arguments += compared
    gold_tools, tools = (tuple(call.name for call in calls) for calls in (expected, predicted or ()))
    is_reordered = not any(found.error for found in arguments) and _trees(expected) != _trees(predicted or ())
    errors = {
        "no parse": predicted is None,
        "missing call": len(tools) < len(gold_tools),
        "needless call": len(tools) > len(gold_tools),
        "wrong tool": tools != gold_tools or is_reordered,
        **{found.error: True for found in arguments if found.error},
    }
    error = next((kind for kind in CALL_ERRORS if errors.get(kind)), None)
    return Comparison(gold_tools, predicted is not None and tools == gold_tools, tuple(arguments), error)


def tallies(pairs: Iterable[tuple[str, str]]) -> tuple[dict[str, Tally], dict[str, Tally]]:
    """Tally the tools and the arguments of gold forms and their predictions.

    Only those that some gold form has are listed. An argument counts wherever either form has it.
    """
    tools: dict[str, list[bool]] = defaultdict(list)
    arguments: dict[str, list[bool]] = defaultdict(list)
    in_gold = set()
    for gold, prediction in pairs:
        comparison = compare_calls(gold, prediction)
        for name in filter(None, set(comparison.gold_tools or [NO_CALL])):
            tools[name].append(comparison.tools_are_right)
        for name, error in comparison.arguments:
            arguments[name].append(error is None)
            in_gold |= set() if error == "extra argument" else {name}
    return (
        {name: Tally(len(tools[name]), sum(tools[name])) for name in sorted(tools)},
        {name: Tally(len(arguments[name]), sum(arguments[name])) for name in sorted(in_gold)},
    )


def call_scores(pairs: Iterable[tuple[str, str]]) -> dict[str, Any]:
    """Return the accuracy of each tool and of each argument, and the number of errors of each kind."""
    pairs = list(pairs)
    tools, arguments = (
        {name: {"examples": examples, "accuracy": right / examples} for name, (examples, right) in tallied.items()}
        for tallied in tallies(pairs)
    )
    errors = Counter(compare_calls(*pair).error for pair in pairs)
    return {"tools": tools, "arguments": arguments, "error_kinds": {kind: errors[kind] for kind in CALL_ERRORS}}


def _calls(form: str) -> list[Call] | None:
    try:
        value = without_envelope(read_json(form, Numeral))
        canonical_tree(value)
    except (ValueError, ArithmeticError):
        return None
    calls = calls_in(value)
    return [Call("", value)] if calls is None else calls


def _trees(calls: Iterable[Call]) -> list[object]:
    return [canonical_tree(call.arguments) for call in calls]


def _arguments(name: str, expected: Any, predicted: Any) -> Iterator[Argument]:
    objects = [value for value in (expected, predicted) if isinstance(value, dict)]
    is_whole_call = "." not in name
    if all(isinstance(value, dict) or value is _ABSENT for value in (expected, predicted)) and (
        any(objects) or is_whole_call
    ):
        ours, theirs = (dict[str, Any]() if value is _ABSENT else value for value in (expected, predicted))
        if not ours and not is_whole_call and expected is not _ABSENT:
            yield Argument(name, "wrong value")
        for key in ours | theirs:
            yield from _arguments(f"{name}.{key}", ours.get(key, _ABSENT), theirs.get(key, _ABSENT))
        return
    name = name.removeprefix(".") or "(whole form)"
    if expected is _ABSENT or predicted is _ABSENT:
        yield Argument(name, "extra argument" if expected is _ABSENT else "missing argument")
    else:
        yield Argument(name, None if canonical_tree(expected) == canonical_tree(predicted) else "wrong value")
