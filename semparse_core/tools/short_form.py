"""The short form in which a model writes JSON, and the way back.

    Wake me at 5 pm on Monday    {"name": "set_alarm", "arguments": {"day": "monday", "time": "17:00"}}
                                 tool_set_alarm key_time "5 pm" key_day is_monday }

Keys come in the schema's order. A value in quotes is a span of the question, which is read as its place requires, so
the model never has to convert or spell anything. Any other value is a constant, which the model names.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any, NamedTuple, Self

from semparse_core.logic.json_values import ARGUMENTS_KEYS, NAME_KEYS, Call, read_json, write_json
from semparse_core.logic.languages import LANGUAGES
from semparse_core.tools.definitions import WHOLE_FORM, ToolSet
from semparse_core.tools.habits import learn_habits
from semparse_core.tools.mentions import Span, Wording, rank_of
from semparse_core.tools.places import Habits, Place

LANGUAGE = "tokens"
NO_CALL = "no_call"
OTHER_READING = "other_reading"  # follows a span that has its second reading, as "7:30" may be 19:30
OPEN_OBJECT, CLOSE_OBJECT, OPEN_ARRAY, CLOSE_ARRAY = "{", "}", "[", "]"


class Filled(NamedTuple):
    """A string, number, boolean or null of a form, with its place and the words that give it."""

    place: Place
    value: Any
    span: Span | None


class Outline(NamedTuple):
    """The symbols of a short form."""

    tools: list[str]
    quotes: list[tuple[str, Span]]  # each after its key
    constants: list[str]  # each with its key


@dataclass(frozen=True)
class Envelope:
    """How a data set's forms spell a reply with its calls."""

    name_key: str = NAME_KEYS[0]
    arguments_key: str = ARGUMENTS_KEYS[0]
    lists_one_call: bool = False
    no_call: str = "[]"

    @classmethod
    def learn(cls, values: Sequence[Any]) -> Self:
        calls = [call for value in values if value for call in (value if isinstance(value, list) else [value])]
        uses = Counter(key for call in calls for key in call)
        return cls(
            max(NAME_KEYS, key=uses.__getitem__),
            max(ARGUMENTS_KEYS, key=uses.__getitem__),
            lists_one_call=not any(isinstance(value, dict) for value in values),
            no_call="null" if values.count(None) > values.count([]) else "[]",
        )

    def form(self, calls: Sequence[Call]) -> str:
        if [call.name for call in calls] == [WHOLE_FORM]:
            return write_json(calls[0].arguments)
        written = [{self.name_key: call.name, self.arguments_key: call.arguments} for call in calls]
        return write_json(written if self.lists_one_call or len(written) > 1 else written[0]) if calls else self.no_call


@dataclass(frozen=True)
class ShortForms:
    """Converts between the JSON forms of one data set and their short forms."""

    tools: ToolSet
    habits: dict[str, Habits] = field(default_factory=dict)  # by `path_key`
    envelope: Envelope = field(default_factory=Envelope)
    has_several_calls: bool = False  # whether any training form has

    @classmethod
    def learn(cls, tools: ToolSet, examples: Sequence[tuple[str, str]]) -> Self:
        """Learn from questions, each with its context, and forms that fit the tools."""
        values = [read_json(form) for _, form in examples]
        replies = [tools.calls(value) or [] for value in values]
        habits = learn_habits(
            tools, [(Wording(text), calls) for (text, _), calls in zip(examples, replies, strict=True)]
        )
        envelope = Envelope.learn(values) if tools.has_calls else Envelope()
        return cls(tools, habits, envelope, any(len(calls) > 1 for calls in replies))

    @cached_property
    def places(self) -> dict[str, Place]:
        """The place of each tool's arguments, by its name."""
        return {tool.name: Place(tool, (tool.name,), [tool.parameters], self.habits) for tool in self.tools.tools}

    def short_form(self, calls: Sequence[Call], wording: Wording) -> str:
        """Write calls that fit the tools."""
        tokens = []
        for call in calls:
            written = list(_tokens(self.places[call.name], call.arguments, wording))
            tokens += written if call.name == WHOLE_FORM else [symbol("tool", call.name), *written[1:]]
        return " ".join(tokens) or NO_CALL

    def read(self, short_form: str, wording: Wording) -> tuple[list[Call], list[Filled]] | None:
        """Return the calls that a short form stands for, and their values. Return None unless they fit the tools."""
        if short_form == NO_CALL and self.tools.has_calls:
            return [], []
        reader, calls = _Reader(LANGUAGES[LANGUAGE].tokens(short_form), wording), []
        try:
            if not self.tools.has_calls:
                calls.append(Call(WHOLE_FORM, reader.value(self.places[WHOLE_FORM])))
            while self.tools.has_calls and reader.tokens:
                place = self.places_by_symbol[reader.tokens.pop()]
                calls.append(Call(place.tool.name, reader.members(place)))
            fit = all(self.places[call.name].fits(call.arguments) for call in calls)
        except (LookupError, ValueError, RecursionError):
            return None
        return (calls, reader.filled) if calls and fit and not reader.tokens else None

    @cached_property
    def places_by_symbol(self) -> dict[str, Place]:
        return {symbol("tool", name): place for name, place in self.places.items()}


def outline(short_form: str, wording: Wording) -> Outline:
    """Return the parts of a short form, which takes no knowledge of the tools."""
    found, key = Outline([], [], []), ""
    for token in LANGUAGES[LANGUAGE].tokens(short_form):
        if token.startswith("key_"):
            key = token
        elif token.startswith("tool_") or token == NO_CALL:
            found.tools.append(token)
        elif token.startswith(("is_", "value_")):
            found.constants.append(f"{key} {token}")
        elif token.startswith('"') and (spans := wording.spans_of(_unquoted(token))):
            found.quotes.append((key, _least_used(spans, [span for _, span in found.quotes], wording)))
    return found


@lru_cache(maxsize=65_536)
def symbol(kind: str, name: str) -> str:
    """Return a token of one piece for a name. No two names have the same one."""
    return f"{kind}_" + re.sub(r"[^A-Za-z0-9_]|_(?=x[0-9a-f]+_|[^A-Za-z0-9])", _escape, name)


def constant_symbol(value: Any) -> str:
    if isinstance(value, str):
        return symbol("is", value)
    return symbol("value", write_json(int(value) if isinstance(value, float) and value.is_integer() else value))


def _unquoted(literal: str) -> str:
    return re.sub(r'\\.|""', lambda escape: escape[0][1], literal[1:-1])


def _least_used(spans: Sequence[Span], taken: Sequence[Span], wording: Wording) -> Span:
    """Return the first of these spans of the question itself that overlaps no earlier value, or else the first."""
    free = (span for span in spans if not any(span.overlaps(other) for other in taken))
    return next((span for span in free if span.end <= wording.question_length), spans[0])


def _escape(character: re.Match[str]) -> str:
    return f"_x{ord(character[0]):x}_"


def _tokens(place: Place, value: Any, wording: Wording) -> Iterator[str]:
    if isinstance(value, dict):
        yield OPEN_OBJECT
        for key, member in place.members.items():
            if key in value:
                yield symbol("key", key)
                yield from _tokens(member, value[key], wording)
        yield CLOSE_OBJECT
    elif isinstance(value, list):
        yield OPEN_ARRAY
        for item in value:
            yield from _tokens(place.item, item, wording) if place.item else ()
        yield CLOSE_ARRAY
    elif not place.is_named(value) and (spans := wording.spans_for(place, value)):
        readings = {span: wording.values(place, span) for span in spans}
        span = min(spans, key=lambda span: len(readings[span]))  # "14:00" rather than the 2 of "table for 2"
        yield '"' + wording.typed(span).replace("\\", "\\\\").replace('"', '\\"') + '"'
        yield from [OTHER_READING] * (rank_of(value, readings[span]) or 0)
    else:
        yield constant_symbol(value)


class _Reader:
    """Reads the values of a short form. It raises LookupError at a token that its place does not take."""

    def __init__(self, tokens: Sequence[str], wording: Wording) -> None:
        self.tokens = list(reversed(tokens))
        self.filled: list[Filled] = []
        self._wording = wording

    def value(self, place: Place) -> Any:
        token = self.tokens.pop()
        if token == OPEN_OBJECT:
            return self.members(place)
        if token == OPEN_ARRAY and place.item:
            items = []
            while not self._skips(CLOSE_ARRAY):
                items.append(self.value(place.item))
            return items
        self.filled.append(self._pointed_at(place, token) if token[0] == '"' else self._named(place, token))
        return self.filled[-1].value

    def members(self, place: Place) -> dict[str, Any]:
        keys, members = {symbol("key", key): key for key in place.members}, {}
        while not self._skips(CLOSE_OBJECT):
            key = keys.pop(self.tokens.pop())
            members[key] = self.value(place.members[key])
        return members

    def _pointed_at(self, place: Place, literal: str) -> Filled:
        rank = 0
        while self._skips(OTHER_READING):
            rank += 1
        spans = [span for span in self._wording.spans_of(_unquoted(literal)) if self._wording.values(place, span)]
        span = self._least_used(spans)
        return Filled(place, self._wording.values(place, span)[rank], span)

    def _named(self, place: Place, token: str) -> Filled:
        value = {constant_symbol(value): value for value in place.constants}[token]
        spans = self._wording.spans_for(place, value)
        return Filled(place, value, self._least_used(spans) if spans else None)

    def _least_used(self, spans: Sequence[Span]) -> Span:
        return _least_used(spans, [filled.span for filled in self.filled if filled.span], self._wording)

    def _skips(self, token: str) -> bool:
        if self.tokens[-1:] != [token]:
            return False
        self.tokens.pop()
        return True
