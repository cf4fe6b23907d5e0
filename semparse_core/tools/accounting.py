"""Says what a call took the question's words for, and which of them it does not account for."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from semparse_core.base.candidate import Omission, Reading
from semparse_core.data.english import FUNCTION_WORDS, NEGATION, base_forms, name_words
from semparse_core.logic.json_values import Call, read_json, write_json
from semparse_core.tools.mentions import Span, Wording
from semparse_core.tools.places import Place
from semparse_core.tools.short_form import Filled, ShortForms

# These ask for something to be done. The word after any other negation is what it forbids.
_REMINDER = re.compile(r"(?:\s+let\s+\w+)?\s+forget\b|\s+(?:mind|problem|worries|rush)\b", re.IGNORECASE)
_HARMLESS_IN_A_COMMAND = ("outside", "nobody", "non")  # they negate in a query, but here they describe
_UNKNOWN_WEIGHT = 0.5  # a few hundred examples lack many harmless words, so these alone never cap a confidence
_UNSURE_WEIGHT = 0.9


@dataclass(frozen=True)
class Accounting:
    """What the training questions of each tool say besides their values."""

    words: dict[str, list[str]]  # by tool, in their base forms, with those of its name, keys and descriptions
    negations: dict[str, list[str]]  # by tool, each with the word after it
    idle_quantities: list[str]  # that a question has had and its calls have not, such as "one"

    @classmethod
    def learn(cls, short_forms: ShortForms, examples: Sequence[tuple[str, str]]) -> Self:
        words = {name: set(described_words(place)) for name, place in short_forms.places.items()}
        negations: dict[str, set[str]] = {name: set() for name in words}
        idle: set[str] = set()
        for text, form in examples:
            wording, calls = Wording(text), short_forms.tools.calls(read_json(form)) or []
            _, filled = short_forms.read(short_forms.short_form(calls, wording), wording) or ([], [])
            used = _used_pieces(filled)
            for call in calls:
                words[call.name].update(word for _, word in _loose_words(wording, used))
                negations[call.name].update(key for _, key in _negations(wording, used))
                idle.update(typed.casefold() for typed in _loose_quantities(wording, used))
        return cls(
            {name: sorted({base for word in found for base in base_forms(word)}) for name, found in words.items()},
            {name: sorted(found) for name, found in negations.items()},
            sorted(idle),
        )

    def readings(self, filled: Sequence[Filled], wording: Wording) -> list[Reading]:
        """Return what each span was taken for. A remark gives any other reading that it has."""
        found = []
        for place, value, span in filled:
            if span:
                others = [_shown(other) for other in wording.values(place, span) if other != value]
                remark = f"it could also be {others[0]}" if others else None
                found.append(Reading(wording.typed(span), _shown(value), ".".join(filter(None, place.path)), remark))
        return found

    def omissions(
        self, short_forms: ShortForms, calls: Sequence[Call], filled: Sequence[Filled], wording: Wording
    ) -> list[Omission]:
        """Return the negations, values and words of a question that its calls ignore. A decline has none."""
        if not calls:
            return []
        names, used = {call.name for call in calls}, _used_pieces(filled)
        usual = {key for name in names for key in self.negations[name]}
        found = [Omission(typed, "negation") for typed, key in _negations(wording, used) if key not in usual]
        found += [
            Omission(typed, "value")
            for typed in _loose_quantities(wording, used)
            if typed.casefold() not in self.idle_quantities
        ]
        for span in _enumerated_spans([short_forms.places[name] for name in sorted(names)], wording):
            is_usual = all(self._knows(names, word) for word in wording.folded[span.start : span.end])
            if span.end <= wording.question_length and used.isdisjoint(range(*span)):
                found.append(Omission(wording.typed(span), "value", _UNKNOWN_WEIGHT if is_usual else _UNSURE_WEIGHT))
                used |= set(range(*span))
        # A value of another tool shows a second command, or a condition, that these calls leave out.
        for span in _enumerated_spans(
            [place for name, place in short_forms.places.items() if name not in names], wording
        ):
            is_usual = all(
                word in FUNCTION_WORDS or self._knows(names, word) for word in wording.folded[span.start : span.end]
            )
            if span.end <= wording.question_length and used.isdisjoint(range(*span)) and not is_usual:
                found.append(Omission(wording.typed(span), "value"))
        found += _misquoted(short_forms, filled, wording)
        found += (Omission(typed, "value", _UNSURE_WEIGHT) for typed in _cut_off(filled, wording, used))
        if len(calls) == 1:  # two calls may well share a value
            found += (Omission(wording.typed(span), "unasked symbol", _UNSURE_WEIGHT) for span in _used_twice(filled))
        found += [
            Omission(typed, "unknown word", _UNKNOWN_WEIGHT)
            for typed, word in _loose_words(wording, used)
            if word not in FUNCTION_WORDS and len(word) > 2 and not self._knows(names, word)
        ]
        return list({omission.text: omission for omission in reversed(found)}.values())[::-1]

    def _knows(self, tools: set[str], word: str) -> bool:
        return any(not self._word_sets[tool].isdisjoint(base_forms(word)) for tool in tools)

    @cached_property
    def _word_sets(self) -> dict[str, frozenset[str]]:
        return {tool: frozenset(words) for tool, words in self.words.items()}


def described_words(place: Place) -> list[str]:
    """Return the words of a tool's name and description, and of its keys and theirs."""
    keys = (word for member in place.members.values() for word in member.words)
    return [*name_words(f"{place.tool.name} {place.tool.description}"), *keys]


def forbids(text: str) -> Iterator[re.Match[str]]:
    """Yield a text's negations, but not those of a phrase such as "don't forget"."""
    return (found for found in NEGATION.finditer(text) if not _REMINDER.match(text, found.end()))


def _used_pieces(filled: Sequence[Filled]) -> set[int]:
    return {piece for _, _, span in filled if span for piece in range(*span)}


def _used_twice(filled: Sequence[Filled]) -> Iterator[Span]:
    used: set[int] = set()
    for span in (span for _, _, span in filled if span):
        if not used.isdisjoint(range(*span)):
            yield span
        used.update(range(*span))


def _cut_off(filled: Sequence[Filled], wording: Wording, used: set[int]) -> Iterator[str]:
    """Yield each word with a capital that stands beside a quoted name, as "Aires" does beside "Buenos"."""
    for place, _, span in filled:
        for inner, outer in (
            ((span.start, span.start - 1), (span.end - 1, span.end)) if span and place.takes_any_text else ()
        ):
            if outer in used or not 0 <= outer < len(wording.pieces) or not wording.pieces[inner][0].istitle():
                continue
            typed = wording.pieces[outer][0]
            # Any word that opens a sentence has a capital, and so has "I".
            if typed.istitle() and len(typed) > 1 and not wording.opens_sentence(outer):
                yield typed


def _misquoted(short_forms: ShortForms, filled: Sequence[Filled], wording: Wording) -> Iterator[Omission]:
    """Yield each text that leaves a quotation mark or a bracket open, or is a number that its tool has no use for."""
    numbers = {wording.span_over(found.start, found.end) for found in wording.quantities if found.kind == "number"}
    given = {place for place, value, _ in filled if value is not None}
    for place, _, span in filled:
        if not span or not place.takes_any_text:
            continue
        if not _is_balanced(wording.typed(span)) and _is_balanced(wording.text):
            yield Omission(wording.typed(span), "value", _UNSURE_WEIGHT)
        # A number that is out of its own argument's range would otherwise end up as some text.
        members = short_forms.places[place.tool.name].members.values()
        if span in numbers and any(
            other.takes_numbers and other not in given and span not in wording.mentions(other) for other in members
        ):
            yield Omission(wording.typed(span), "value")


def _is_balanced(text: str) -> bool:
    return text.count('"') % 2 == 0 and all(
        text.count(pair[0]) == text.count(pair[1]) for pair in ("()", "\u201c\u201d")
    )


def _loose_words(wording: Wording, used: set[int]) -> Iterator[tuple[str, str]]:
    """Yield each word of the question that gives no value, as it was typed and in lower case."""
    for index, word in enumerate(wording.folded[: wording.question_length]):
        if index not in used and word.isalpha():
            yield wording.pieces[index][0], word


def _loose_quantities(wording: Wording, used: set[int]) -> Iterator[str]:
    for quantity in wording.quantities:
        span = wording.span_over(quantity.start, quantity.end)
        if span.end <= wording.question_length and used.isdisjoint(range(*span)):
            yield wording.typed(span)


def _negations(wording: Wording, used: set[int]) -> Iterator[tuple[str, str]]:
    """Yield each negation that is no part of a value, as it was typed and as a key that has the word after it."""
    for found in forbids(wording.text):
        span = wording.span_over(*found.span())
        is_loose = span.end <= wording.question_length and used.isdisjoint(range(*span))
        if is_loose and found[0].casefold() not in _HARMLESS_IN_A_COMMAND:
            negation = re.sub(r"^\w+n['\u2019]?t$", "not", found[0].casefold())
            negated = "a value" if span.end in used else "".join(wording.folded[span.end : span.end + 1])
            yield found[0], f"{negation} {negated}"


def _enumerated_spans(places: Sequence[Place], wording: Wording) -> Iterator[Span]:
    """Yield the spans that spell a value of an enumeration among these tools' own arguments."""
    for member in (member for place in places for member in place.members.values()):
        for place in filter(None, (member, member.item)):
            if place.values_by_letters and not place.string_kind:
                yield from wording.mentions(place)


def _shown(value: object) -> str:
    return value if isinstance(value, str) else write_json(value)
