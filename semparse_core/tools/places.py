"""A place where a value can stand in a call, with what the schema allows there and what the examples do there."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import product
from typing import Any, Literal, NamedTuple

from semparse_core.data.english import name_words
from semparse_core.data.quantities import DateFormat
from semparse_core.data.quantities.durations import unit_named
from semparse_core.logic.json_values import read_json, write_json
from semparse_core.tools.definitions import Schema, Tool

Path = tuple[str | None, ...]  # the tool's name, and then each key. None stands for any item of an array
StringKind = Literal["text", "digits", "time", "date", "date-time"]

_COMBINERS = ("$ref", "allOf", "anyOf", "oneOf")
_MOST_OPTIONS = 64  # of one place, since each `anyOf` within an `allOf` multiplies them
_MOST_NAMED_VALUES = 24  # in an enumeration whose values a model names. In a longer one, it points at their words
_REMEMBERED_CHECKS = 4096


@dataclass(frozen=True)
class Habits:
    """How the training examples fill one place."""

    types: list[str] = field(default_factory=list)
    keys: list[str] = field(default_factory=list)
    constants: list[str] = field(default_factory=list)  # the JSON of each value that its question did not spell out
    string_kind: StringKind | None = None  # None leaves it to the schema
    case: str = "typed"  # of a text, by its name in `mentions.CASES`
    unit: str | None = None  # of time, if its numbers are lengths of time
    hours: list[int] = field(default_factory=list)  # that its times have had
    has_seconds: bool = False
    date_format: DateFormat | None = None
    day_first: bool = True  # whether 03/04/2023 is in April
    year: str | None = None  # of a date that is typed without one, if the examples agree on it
    separator: str = "T"  # between a date and its time
    zone: str = ""  # what follows that time


class Layout(NamedTuple):
    """One of the ways to fill an object."""

    allowed: frozenset[str]
    required: frozenset[str]


class Place:
    """The arguments of a tool, or a value within them.

    It knows enough of the schema to say what may be written next. `fits` leaves the rest to the validator.
    """

    def __init__(self, tool: Tool, path: Path, schemas: Sequence[Schema], all_habits: Mapping[str, Habits]) -> None:
        """Make a place whose value fits any of `schemas`. `all_habits` has those of every place, by `path_key`."""
        self.tool, self.path = tool, path
        self.habits = all_habits.get(path_key(path), Habits())
        self._all_habits = all_habits
        self._validator = tool.validator.evolve(schema={"anyOf": list(schemas)})
        self._options = [option for schema in schemas for option in _options(schema, tool)]
        self._fits_json = lru_cache(_REMEMBERED_CHECKS)(lambda text: self._validator.is_valid(read_json(text)))

    def fits(self, value: Any) -> bool:
        return self._fits_json(write_json(value))

    @property
    def key(self) -> str:
        """The name of the nearest key above it."""
        return next((step for step in reversed(self.path[1:]) if step is not None), "")

    @cached_property
    def words(self) -> list[str]:
        """The words of its key, and then of its description."""
        return name_words(" ".join([self.key, *(str(option.get("description", "")) for option in self._options)]))

    @cached_property
    def unit(self) -> str | None:
        """The unit of time of its numbers, as the examples show it or else as its key or description names it."""
        named = (unit_named(word) for word in self.words if word.endswith("s"))  # an `hour` may be the clock's
        return self.habits.unit or next(filter(None, named), None)

    @cached_property
    def members(self) -> dict[str, "Place"]:
        """The places within an object here, in the order in which a model writes them."""
        schemas: dict[str, list[Schema]] = {}
        for option in self._of_type("object"):
            for key, schema in self._properties(option).items():
                schemas.setdefault(key, []).append(schema)
        return {key: Place(self.tool, (*self.path, key), inner, self._all_habits) for key, inner in schemas.items()}

    @cached_property
    def layouts(self) -> list[Layout]:
        """The ways to fill an object here. There are none if it takes no object."""
        return [
            Layout(frozenset(self._properties(option)), frozenset(option.get("required", ())))
            for option in self._of_type("object")
        ]

    @cached_property
    def item(self) -> "Place | None":
        """The place of each item of an array here, or None if it takes no array."""
        schemas: list[Schema] = []
        for option in self._of_type("array"):
            first, others = option.get("prefixItems", []), option.get("items", "prefixItems" not in option)
            schemas += [*first, *(others if isinstance(others, list) else [others])]
        return Place(self.tool, (*self.path, None), schemas, self._all_habits) if schemas else None

    @cached_property
    def lengths(self) -> tuple[int, float]:
        """The fewest and the most items of an array here."""
        arrays = self._of_type("array")
        fewest = min(option.get("minItems", 0) for option in arrays)
        return fewest, max(option.get("maxItems", float("inf")) for option in arrays)

    @cached_property
    def enumeration(self) -> list[Any]:
        listed = (option.get("enum", [option["const"]] if "const" in option else []) for option in self._options)
        return [value for values in listed for value in values if not isinstance(value, dict | list)]

    @cached_property
    def values_by_letters(self) -> dict[str, list[str]]:
        """The strings of the enumeration, by their letters and digits."""
        values: dict[str, list[str]] = {}
        for value in self.enumeration:
            if isinstance(value, str):
                values.setdefault(letters_of(value), []).append(value)
        return values

    def is_named(self, value: Any) -> bool:
        """Tell whether a model names this value even where the question spells it out."""
        return len(self.enumeration) <= _MOST_NAMED_VALUES and value in self.enumeration

    @cached_property
    def constants(self) -> list[Any]:
        """The values that a model may write here without pointing at any word."""
        values = [*self.enumeration, *([True, False] if self._of_type("boolean") else [])]
        values += [*([None] if self._of_type("null") else []), *map(read_json, self.habits.constants)]
        return [value for value in {write_json(value): value for value in values}.values() if self.fits(value)]

    @cached_property
    def takes_numbers(self) -> bool:
        """Whether it takes numbers beyond those of an enumeration."""
        return bool(self._open("number") or self._open("integer"))

    @cached_property
    def string_kind(self) -> StringKind | None:
        """What its strings are, beyond those of an enumeration. None if it takes no others."""
        strings = self._open("string")
        if not strings or self.habits.string_kind:
            return self.habits.string_kind if strings else None
        for kind in ("date-time", "date", "time"):
            if any(option.get("format") == kind for option in strings):
                return kind
        samples: dict[StringKind, list[str]] = {"time": ["17:00", "17:00:00"], "date": ["2030-01-31"]}
        told_apart = (kind for kind in samples if any(map(self.fits, samples[kind])) and not self.fits("a b-c"))
        return next(told_apart, "text")

    @cached_property
    def takes_any_text(self) -> bool:
        """Whether nearly any words of a question could be its value."""
        return self.string_kind == "text" and any(
            option.keys().isdisjoint(("pattern", "format")) for option in self._open("string")
        )

    @cached_property
    def bounds(self) -> tuple[float | None, float | None]:
        """The schema's minimum and maximum for this value. Either is None where the schema sets none."""
        lowest, highest = (
            [option[key] for option in self._options for key in keys if key in option]
            for keys in (("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum"))
        )
        return min(lowest, default=None), max(highest, default=None)

    def _of_type(self, kind: str) -> list[dict[str, Any]]:
        return [option for option in self._options if kind in self._types(option)]

    def _open(self, kind: str) -> list[dict[str, Any]]:
        return [option for option in self._of_type(kind) if "enum" not in option and "const" not in option]

    def _types(self, option: dict[str, Any]) -> Sequence[str]:
        """Return the types that a schema states, or else those that its keywords and the examples suggest."""
        if "type" in option:
            return [option["type"]] if isinstance(option["type"], str) else option["type"]
        if "properties" in option or "items" in option or (len(self.path) == 1 and self.tool.name):
            return [*self.habits.types, "array" if "items" in option else "object"]
        return self.habits.types or ([] if "enum" in option or "const" in option else ["string"])

    def _properties(self, option: dict[str, Any]) -> dict[str, Schema]:
        """Return an object's declared keys, and any others that it requires or that it allows and the examples use."""
        declared = option.get("properties", {})
        others = True if "patternProperties" in option else option.get("additionalProperties", True)
        undeclared = [*option.get("required", ()), *self.habits.keys] if others is not False else []
        return declared | {key: others for key in undeclared if key not in declared}


@lru_cache(maxsize=65_536)
def letters_of(text: str) -> str:
    """Return a text's letters and digits in lower case, which are the same for `living_room` and "Living room"."""
    return "".join(filter(str.isalnum, text.casefold()))


def path_key(path: Path) -> str:
    return write_json(path)


def _options(schema: Schema, tool: Tool) -> list[dict[str, Any]]:
    """Return schemas without references or combinations, such that a value which fits `schema` fits one of them."""
    if isinstance(schema, bool):
        return [{}] if schema else []
    factors = [[{key: value for key, value in schema.items() if key not in _COMBINERS}]]
    if "$ref" in schema:
        factors.append(_options(tool.referred_to(schema["$ref"]), tool))
    factors += [_options(part, tool) for part in schema.get("allOf", ())]
    for keyword in ("anyOf", "oneOf"):
        if keyword in schema:
            factors.append([option for part in schema[keyword] for option in _options(part, tool)])
    options = factors[0]
    for factor in factors[1:]:
        options = [_both(first, second) for first, second in product(options, factor)][:_MOST_OPTIONS]
    return options


def _both(first: dict[str, Any], second: dict[str, Any]) -> dict[str, Any]:
    both = second | first
    if "required" in both:
        both["required"] = [*first.get("required", ()), *second.get("required", ())]
    if "properties" in first and "properties" in second:
        ours, theirs = first["properties"], second["properties"]
        both["properties"] = ours | theirs | {key: {"allOf": [ours[key], theirs[key]]} for key in ours if key in theirs}
    return both
