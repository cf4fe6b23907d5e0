"""Varies a command together with its calls: other values, more or fewer arguments and items, and other manners."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
from random import Random
from typing import Any, NamedTuple

from semparse_core.augment.commands.command import ARTICLES, Command, is_flat, loose_words, phrase_around
from semparse_core.augment.commands.english import CLOSINGS, OPENINGS, remarks, uncapitalised, without_politeness
from semparse_core.augment.commands.values import Said, Values
from semparse_core.data.english import FILLERS, name_words
from semparse_core.data.words import CONTEXT_MARK, with_context, without_context
from semparse_core.logic.json_values import Call
from semparse_core.tools.accounting import forbids
from semparse_core.tools.mentions import Span, Wording
from semparse_core.tools.places import Place
from semparse_core.tools.short_form import Filled, ShortForms

_SHARE_SWAPPED, _SHARE_DROPPED, _SHARE_ADDED, _SHARE_RELISTED = 0.9, 0.15, 0.35, 0.5
_SHARE_POLITE, _SHARE_WITH_A_REMARK, _SHARE_IN_LOWER_CASE, _SHARE_REPUNCTUATED = 0.2, 0.06, 0.1, 0.3
_SHARE_CROSSED, _SHARE_REORDERED, _SHARE_WITH_A_WORD_DROPPED, _SHARE_BARE = 0.4, 0.15, 0.3, 0.5
_SHARE_LATER, _SHARE_OPENED = 0.5, 0.6  # of first turns, and of polite commands
_MOST_ITEMS, _DEEPEST = 4, 4


class _Edit(NamedTuple):
    start: int  # in characters
    end: int
    text: str


class Variants:
    """Draws commands like the examples."""

    def __init__(self, short_forms: ShortForms, commands: Sequence[Command], in_english: bool, random: Random) -> None:
        self._short_forms, self._random, self._in_english = short_forms, random, in_english
        self._single_calls = [command for command in commands if len(command.calls) == 1]
        self._contexts = [
            command.text.partition(CONTEXT_MARK)[2] for command in commands if CONTEXT_MARK in command.text
        ]
        spelt = [(command.wording, filled) for command in commands for filled in command.filled if filled.span]
        seen = ((place, Said(wording.typed(span), value)) for wording, (place, value, span) in spelt if span)
        self.values = Values(seen, [without_context(command.text) for command in commands], in_english, random)
        self._with_value_at: dict[Place, list[tuple[Command, Span]]] = defaultdict(list)
        for command in self._single_calls:
            for place, _, span in command.filled if is_flat(command) else ():
                self._with_value_at[place] += [(command, span)] if span else []
        # By key: the words that have led up to its value, such as "in the".
        self._leads: dict[str, list[str]] = defaultdict(list)
        for wording, (place, _, span) in spelt:
            if span and (phrase := phrase_around(wording, span)):
                self._leads[place.key].append(
                    wording.text[wording.pieces[phrase.start].start() : wording.characters(span)[0]]
                )

    def of(self, command: Command) -> Command:
        """Return a variant of an example. Its calls may turn out not to fit its words or the tools."""
        if self._random.random() < _SHARE_CROSSED:
            command = self._crossed(command) or command
        if self._random.random() < _SHARE_REORDERED:
            command = self._reordered(command) or command
        edits: list[_Edit] = []
        calls = self._varied_calls(command, edits)
        if len(calls) == 1 and self._random.random() < _SHARE_ADDED:
            self._add_argument(calls[0], command, edits)
        if self._random.random() < _SHARE_WITH_A_WORD_DROPPED:
            self._drop_word(command, edits)
        text = _edited(command.text, edits)
        if text.endswith(CONTEXT_MARK) and self._random.random() < _SHARE_LATER:
            text = self.with_any_context(without_context(text))  # what opens a chat may as well come later in one
        return self.restyled(Command(text, calls))

    def with_other_values(self, command: Command) -> Command:
        edits: list[_Edit] = []
        calls = self._varied_calls(command, edits)
        return Command(_edited(command.text, edits), calls)

    def joined(self) -> Command | None:
        """Return two commands in one."""
        if not self._single_calls:
            return None
        first, second = (self.of(self._random.choice(self._single_calls)) for _ in range(2))
        if any(command.text.partition(CONTEXT_MARK)[2] for command in (first, second)):
            return None
        joint = self._random.choice([" and ", " and ", ", and ", ", then ", " and then ", ". Also "])
        text = first.text.rstrip(f" .?!{CONTEXT_MARK}") + joint + uncapitalised(second.text)
        return Command(text, [*first.calls, *second.calls])

    def from_schema(self, place: Place) -> Command | None:
        """Return a command in the words of a tool's own name or description, and of its keys."""
        random, phrases = self._random, list[str]()
        arguments = self._invented(place, phrases, 0)
        description = re.split(r"(?<=[.!?])\s|\n", place.tool.description.strip())[0].rstrip(".")
        opening = random.choice([" ".join(name_words(place.tool.name)), *([description[:200]] if description else [])])
        text = self.with_any_context(" ".join([*opening.split(), *phrases]))
        return self.restyled(Command(text, [Call(place.tool.name, arguments)])) if opening else None

    def with_any_context(self, text: str) -> str:
        """Give a new question the context of some example, if they have contexts."""
        if not self._contexts or CONTEXT_MARK in text:
            return text
        return with_context(text, self._random.choice(self._contexts).strip())

    def restyled(self, command: Command) -> Command:
        """Return a command as another person might type it."""
        random = self._random
        question, mark, context = command.text.partition(f" {CONTEXT_MARK}")
        if self._in_english and random.random() < _SHARE_POLITE:
            bare = without_politeness(question)
            if random.random() < _SHARE_OPENED:
                question = f"{random.choice(OPENINGS)} {uncapitalised(bare)}"
            elif not any(
                isinstance(value, str) and bare.endswith(value) and " " in value for value in _leaves(command.calls)
            ):
                question = bare + random.choice(CLOSINGS)
        elif self._in_english and random.random() < _SHARE_WITH_A_REMARK:
            question = random.choice(remarks()) + random.choice([f", {uncapitalised(question)}", f". {question}"])
        if random.random() < _SHARE_REPUNCTUATED:
            question = question.rstrip(".?!") + random.choice(["", "", ".", "?", "!"])
        if random.random() < _SHARE_IN_LOWER_CASE:
            question = question.lower()
        return Command(question + mark + context, command.calls)

    def _crossed(self, first: Command) -> Command | None:
        """Return the words of one example up to a value, and then those of another from its value at the same place."""
        joints = [filled for filled in first.filled if filled.span] if is_flat(first) else []
        if not joints:
            return None
        place, _, cut = self._random.choice(joints)
        second, resumed = self._random.choice(self._with_value_at[place])
        assert cut is not None
        unspelt = [
            {filled.place: filled.value for filled in command.filled if not filled.span} for command in (first, second)
        ]
        kept = [filled for filled in first.filled if not filled.span or filled.span.start < cut.start]
        kept += [filled for filled in second.filled if filled.span and filled.span.start >= resumed.start]
        arguments = {filled.place.key: filled.value for filled in kept}
        # A value that no words spell out may come from the words on either side, so both must have it.
        if unspelt[0] != unspelt[1] or len(arguments) < len(kept):
            return None
        text = first.text[: first.wording.characters(cut)[0]] + second.text[second.wording.characters(resumed)[0] :]
        return self._with_text(text, [Call(place.tool.name, arguments)])

    def _drop_word(self, command: Command, edits: list[_Edit]) -> None:
        """Leave out a word that gives no value, so that no one word is relied on."""
        wording = command.wording
        loose = loose_words(command)
        # A word that no other is needed beside, or that may say what no span does, has to stay.
        is_all_spelt = all(filled.span or filled.value is None for filled in command.filled)
        spare = [
            index
            for index in loose
            if wording.folded[index] in FILLERS - {"on", "in"} or (is_all_spelt and len(loose) > 3)
        ]
        if spare and not any(forbids(command.text)):
            start, end = wording.pieces[self._random.choice(spare)].span()
            is_free = (
                all(end < edit.start or edit.end < start for edit in edits)
                and "'" not in wording.text[max(0, start - 1) : end + 1]
            )
            edits += [_Edit(start, end, "")] if is_free else []

    def _varied_calls(self, command: Command, edits: list[_Edit]) -> list[Call]:
        filled, places = iter(command.filled), self._short_forms.places
        return [
            Call(name, self._varied(places[name], _with_leaves(arguments, filled), command, edits))
            for name, arguments in command.calls
        ]

    def _varied(self, place: Place, node: Any, command: Command, edits: list[_Edit]) -> Any:
        """Return a value with some of its parts changed, and add the edits that make the words follow."""
        if isinstance(node, Filled):
            return self._swapped(node, command, edits)
        if isinstance(node, list):
            assert place.item or not node
            return self._relisted(place, node, command, edits) or [
                self._varied(place.item, item, command, edits) for item in node if place.item
            ]
        varied: dict[str, Any] = {}
        for key, inner in node.items():
            phrase = phrase_around(command.wording, inner.span) if isinstance(inner, Filled) and inner.span else None
            is_in_question = phrase and phrase.end <= command.wording.question_length
            if phrase and is_in_question and self._random.random() < _SHARE_DROPPED and _is_optional(place, key):
                edits.append(_Edit(*command.wording.characters(phrase), ""))
                varied |= {} if _may_lack(place, key) else {key: None}
            else:
                varied[key] = self._varied(place.members[key], inner, command, edits)
        return varied

    def _swapped(self, filled: Filled, command: Command, edits: list[_Edit]) -> Any:
        (place, value, span), wording = filled, command.wording
        is_shared = span and any(
            other is not filled and other.span and span.overlaps(other.span) for other in command.filled
        )
        if not span or is_shared or self._random.random() >= _SHARE_SWAPPED:
            return value
        said = self.values.draw(place, Said(wording.typed(span), value))
        if said is None:
            return value
        in_context = [other for other in wording.spans_for(place, value) if other.start > wording.question_length]
        edits += (_Edit(*wording.characters(other), said.typed) for other in {span, *in_context})
        return said.value

    def _relisted(self, place: Place, items: list[Any], command: Command, edits: list[_Edit]) -> list[Any] | None:
        """Sometimes return another number of values for an array, if the question lists its items side by side."""
        spans = [item.span for item in items if isinstance(item, Filled) and item.span]
        if not (self._in_english and place.item and spans and len(spans) == len(items)) or spans != sorted(spans):
            return None
        between = {
            piece for first, second in pairwise(spans) for piece in command.wording.folded[first.end : second.start]
        }
        if self._random.random() >= _SHARE_RELISTED or not between <= {",", "and", *ARTICLES}:
            return None
        listed = self._listed(place)
        if listed:
            edits.append(_Edit(*command.wording.characters(Span(spans[0].start, spans[-1].end)), listed.typed))
        return listed and listed.value

    def _listed(self, place: Place) -> Said | None:
        count = min(self._random.randint(1, _MOST_ITEMS), self._random.randint(1, _MOST_ITEMS))
        drawn = (self.values.draw(place.item) for _ in range(max(count, place.lengths[0])) if place.item)
        items = list({said.value: said for said in drawn if said}.values())
        if not items:
            return None
        *first, last = (said.typed for said in items)
        joint = self._random.choice([" and ", " and ", " and ", ", and ", ", "] if len(first) > 1 else [" and "])
        return Said(", ".join(first) + joint + last if first else last, [said.value for said in items])

    def _add_argument(self, call: Call, command: Command, edits: list[_Edit]) -> None:
        """Give a call an argument that it lacks: in a phrase at the end of its question, or bare between two words."""
        place, wording, random = self._short_forms.places[call.name], command.wording, self._random
        given = {filled.place.path[:2] for filled in command.filled if filled.value is not None}
        lacking = [key for key, member in place.members.items() if member.path not in given]
        if not isinstance(call.arguments, dict) or not lacking:
            return
        key = random.choice(lacking)
        if not (said := self.values.draw(place.members[key])):
            return
        at = len(wording.text.partition(CONTEXT_MARK)[0].rstrip(" .?!"))
        if self._leads[key] and random.random() >= _SHARE_BARE:
            edits.append(_Edit(at, at, f" {random.choice(self._leads[key]).lower()}{said.typed}"))
        else:
            loose = loose_words(command)
            gaps = [
                wording.pieces[index].end() for index in loose if index + 1 in loose or index + 1 == len(wording.pieces)
            ]
            if not gaps:
                return
            edits.append(_Edit(at := random.choice(gaps), at, f" {said.typed}"))
        call.arguments[key] = said.value

    def _reordered(self, command: Command) -> Command | None:
        """Return a command with its phrases in another order. Each ends with a value, or with the command."""
        wording = command.wording
        ends = sorted(wording.characters(span)[1] for _, _, span in command.filled if span)
        if not is_flat(command) or not ends:
            return None
        text = command.text.rstrip(f" .?!{CONTEXT_MARK}")
        phrases = [phrase for start, end in pairwise([0, *ends, len(text)]) if (phrase := text[start:end].strip(" ,:"))]
        phrases[0] = uncapitalised(phrases[0]) if loose_words(command)[:1] == [0] else phrases[0]
        self._random.shuffle(phrases)
        return self._with_text(
            self._random.choice([" ", ", "]).join(phrases) + f" {CONTEXT_MARK}" * (CONTEXT_MARK in command.text),
            command.calls,
        )

    def _with_text(self, text: str, calls: Sequence[Call]) -> Command | None:
        return Command.read(self._short_forms, text, self._short_forms.short_form(calls, Wording(text)))

    def _invented(self, place: Place, phrases: list[str], depth: int) -> Any:
        """Return a new value for a place, and add the phrases that say it. It may turn out not to fit."""
        random, named = self._random, " ".join(name_words(place.key))
        if place.layouts and depth < _DEEPEST:
            layout = random.choice(place.layouts)
            keys = [
                key
                for key in place.members
                if key in layout.required or (key in layout.allowed and random.random() < 0.5)
            ]
            members = {key: self._invented(place.members[key], phrases, depth + 1) for key in keys}
            return {key: value for key, value in members.items() if value is not None or key in layout.required}
        if place.item and place.item.layouts and depth < _DEEPEST:
            return [self._invented(place.item, phrases, depth + 1)]
        if depth > 1 and place.fits(None) and random.random() < 0.5:
            return None
        if said := self._listed(place) if place.item else self.values.draw(place):
            phrases.append(random.choice([*self._leads[place.key][:3], f"{named} "]).lower() + said.typed)
            return said.value
        if place.fits(True) and place.fits(False):
            is_true = random.random() < 0.5
            phrases.append(named if is_true else {"on": "off"}.get(named, f"not {named}"))
            return is_true
        return None


def _is_optional(place: Place, key: str) -> bool:
    return _may_lack(place, key) or place.members[key].fits(None)


def _may_lack(place: Place, key: str) -> bool:
    return any(key not in layout.required for layout in place.layouts)


def _with_leaves(value: Any, leaves: Iterator[Filled]) -> Any:
    if isinstance(value, dict):
        return {key: _with_leaves(inner, leaves) for key, inner in value.items()}
    return [_with_leaves(item, leaves) for item in value] if isinstance(value, list) else next(leaves)


def _leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, dict | list | tuple):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _leaves(inner)
    else:
        yield value


def _edited(text: str, edits: Sequence[_Edit]) -> str:
    """Apply the edits from the last to the first, but none that overlaps a later one."""
    limit = len(text)
    for start, end, new in sorted(edits, reverse=True):
        if end <= limit:
            text, limit = text[: start - (not new and text[max(0, start - 1) : start] == " ")] + new + text[end:], start
    return " ".join(text.split())
