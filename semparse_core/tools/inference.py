"""Learns tools from the training forms: their names, required keys, types and enumerations."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from semparse_core.data.quantities import find_quantities
from semparse_core.data.resource_names import TOOLS
from semparse_core.logic.json_values import Call, are_calls, calls_in, read_json
from semparse_core.tools.definitions import WHOLE_FORM, Tool, ToolSet

_FEWEST_USES = 5  # of an object or a string, before a key counts as required or the strings as an enumeration
_MOST_SEEN_ONCE = 0.15  # of an enumeration's uses. It estimates the chance that the next value is new (Good 1953)
_TYPES = {dict: "object", list: "array", str: "string", bool: "boolean", int: "number", float: "number"}


class _Use(NamedTuple):
    value: Any
    question: str


def tools_for(examples: Sequence[tuple[str, str]], resources: Mapping[str, bytes]) -> ToolSet:
    """Return a data set's own tools, or else those that its examples show. Their forms must be valid JSON."""
    return ToolSet.from_bytes(resources[TOOLS]) if TOOLS in resources else inferred_tools(examples)


def inferred_tools(examples: Sequence[tuple[str, str]]) -> ToolSet:
    """Return tools that every one of these forms fits."""
    values = [read_json(form) for _, form in examples]
    has_calls = are_calls(values)
    uses_of: dict[str, list[_Use]] = defaultdict(list)
    for (question, _), value in zip(examples, values, strict=True):
        for call in (calls_in(value) or []) if has_calls else [Call(WHOLE_FORM, value)]:
            uses_of[call.name].append(_Use(call.arguments, question))
    strings: dict[str, list[list[_Use]]] = defaultdict(list)  # by key, those of each place that has it
    for uses in uses_of.values():
        for key, texts in _strings_by_place(uses, ""):
            strings[key].append(texts)
    return ToolSet([Tool(name, "", _schema(uses, "", strings)) for name, uses in sorted(uses_of.items())])


def _schema(uses: Sequence[_Use], key: str, strings: Mapping[str, list[list[_Use]]]) -> dict[str, Any]:
    options: list[dict[str, Any]] = []
    for kind in sorted({_TYPES.get(type(use.value), "null") for use in uses}):
        option: dict[str, Any] = {"type": kind}
        if kind == "object":
            members, count = _members(uses), sum(isinstance(use.value, dict) for use in uses)
            option["properties"] = {name: _schema(inner, name, strings) for name, inner in members.items()}
            option["required"] = [name for name, inner in members.items() if len(inner) == count >= _FEWEST_USES]
            option["additionalProperties"] = False
        elif kind == "array":
            option["items"] = _schema(_items(uses), key, strings) if _items(uses) else False
        elif kind == "string" and (values := _enumeration(_texts(uses), strings[key])):
            option["enum"] = values
        options.append(option)
    return options[0] if len(options) == 1 else {"anyOf": options}


def _enumeration(uses: list[_Use], namesakes: Sequence[list[_Use]]) -> list[str] | None:
    """Return the values of a string that seldom has a new one. Keys of one name pool theirs, if they share most."""
    own = {use.value for use in uses}
    pooled = []
    for other in namesakes:
        values = {use.value for use in other}
        if 2 * len(own & values) >= min(len(own), len(values)):
            pooled += other
    counts = Counter(use.value for use in pooled)
    seen_once = sum(count == 1 for count in counts.values())
    # A few names or times may recur in the examples, but users will have others.
    are_names = all(use.value[:1].isupper() and use.value in use.question for use in pooled)
    are_quantities = all(map(find_quantities, counts))
    if len(pooled) < _FEWEST_USES or seen_once > _MOST_SEEN_ONCE * len(pooled) or are_names or are_quantities:
        return None
    return sorted(counts)


def _strings_by_place(uses: Sequence[_Use], key: str) -> Iterator[tuple[str, list[_Use]]]:
    if texts := _texts(uses):
        yield key, texts
    if items := _items(uses):
        yield from _strings_by_place(items, key)
    for name, inner in _members(uses).items():
        yield from _strings_by_place(inner, name)


def _members(uses: Sequence[_Use]) -> dict[str, list[_Use]]:
    members = defaultdict(list)
    for value, question in uses:
        for name, inner in value.items() if isinstance(value, dict) else ():
            members[name].append(_Use(inner, question))
    return dict(sorted(members.items(), key=lambda member: (-len(member[1]), member[0])))


def _items(uses: Sequence[_Use]) -> list[_Use]:
    return [_Use(item, question) for value, question in uses if isinstance(value, list) for item in value]


def _texts(uses: Sequence[_Use]) -> list[_Use]:
    return [use for use in uses if isinstance(use.value, str)]
