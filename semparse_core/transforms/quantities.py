"""The transform that respells a question's numbers and dates as the forms write them, so that they are copied whole.

"Over 1,200kg" becomes "over 1200 kg". A number that turns out to be a part of a name, as in 'Ocean's Eleven', gets its
spelling back in the form. Where there is a database, its markers do all this instead.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import count
from typing import Self

from semparse_core.base.candidate import CHANCE_IF_UNREADABLE, LESS_LIKELY_THAN_NOT, Reading
from semparse_core.data.quantities import Quantity, find_quantities
from semparse_core.data.quantities.digits import CURRENCY_SIGNS
from semparse_core.logic.languages import LAMBDA
from semparse_core.transforms.contract import Question, TrainingData, Transform, register_transform
from semparse_core.transforms.form_values import rewritten, value_pattern
from semparse_core.transforms.quantity_style import QuantityStyle
from semparse_core.transforms.respelling import Respelling

# A model that has seen no negative number would drop the sign, so it is shown an unusual positive one in its place.
_FIRST_STAND_IN = 9001
_WORD = re.compile(r"[^\W_]+")


@register_transform("quantities")
@dataclass(frozen=True)
class Quantities(Transform):
    writes_valid_forms = True

    style: QuantityStyle
    language: str

    @classmethod
    def fit(cls, data: TrainingData) -> Self | None:
        if data.database is not None:
            return None
        names = [entry.phrase for entry in data.lexicon.entries] if data.lexicon else []
        style = QuantityStyle.learn(data.examples, data.language, names)
        return cls(style, data.language) if style.respelt_notations else None

    def rewrite_question(self, question: Question) -> Question:
        text, parts, respellings, end = question.text, [], [], 0
        readings = list(question.readings)
        stand_ins = (str(number) for number in count(_FIRST_STAND_IN) if str(number) not in text)
        for quantity in find_quantities(text):
            typed, values = text[quantity.start : quantity.end], self.style.values(quantity)
            if not self.style.should_respell(quantity, typed):
                continue
            readings.append(_reading(typed, quantity, values))
            if not values:
                continue
            token = next(stand_ins) if values[0].startswith("-") else values[0]
            start, stop, written = self._set_apart(text, quantity, token)
            start = max(start, end)
            neighbours = _neighbours(text, start, stop)
            is_number = quantity.kind == "number"
            respellings.append(Respelling(text[start:stop], written, token, values[0], is_number, neighbours))
            parts += [text[end:start], written]
            end = stop
        text = "".join([*parts, text[end:]])
        return replace(question, text=text, respellings=tuple(respellings), readings=tuple(readings))

    def rewrite_form(self, form: str, question: Question) -> str:
        def in_text(text: str) -> str:
            for number in _numbers(question):
                text = self._respelt_name(text, number, number.typed, number.written)
                text = number.token if self.style.quotes_numbers and text == number.value else text
            return text

        tokens = {number.value + self.style.suffix_of(number.value): number.token for number in _numbers(question)}
        return rewritten(form, self.language, in_text, lambda rest: _replaced(rest, tokens)) if tokens else form

    def restore_form(self, form: str, question: Question) -> str:
        def in_text(text: str) -> str:
            for number in _numbers(question):
                text = self._respelt_name(text, number, number.written, number.typed)
            return text

        values = {number.token: number.value + self.style.suffix_of(number.value) for number in _numbers(question)}
        if not values:
            return form
        form = rewritten(form, self.language, in_text, lambda rest: _replaced(rest, values))
        # No stand-in is left, wherever the model has put it.
        stand_ins = {number.token: number.value for number in _numbers(question) if number.token != number.value}
        return _replaced(form, stand_ins, r"(?<!\d){}(?!\d)".format) if stand_ins else form

    @property
    def may_reject(self) -> bool:
        return False

    def _set_apart(self, text: str, quantity: Quantity, token: str) -> tuple[int, int, str]:
        """Return the span to replace and its new text, in which no unit or hyphen is in one word with the token."""
        # Lambda calculus copies whole words, such as $300 or 10-20. Other languages cut them at each mark.
        touching = r"""[^\s?!,;:."'()\[\]{}]""" if self.language == LAMBDA else r"[A-Za-zµ]"
        start, end = quantity.start, quantity.end
        # A sign that training never had tells the model nothing, and it might be copied in place of the number.
        if start and text[start - 1] in CURRENCY_SIGNS and text[start - 1] not in self.style.currency_signs:
            start -= 1
        if start and re.match(touching, text[start - 1]):
            token = " " + token
        if re.match(touching, text[end : end + 1]):
            unit = quantity.unit if text.startswith(quantity.unit, end) else ""
            token, end = f"{token} {unit}", end + len(unit)
        return start, end, token

    def _respelt_name(self, name: str, number: Respelling, old: str, new: str) -> str:
        """Respell a number within a name, where it has the same word beside it as in the question, or stands alone."""

        def respelt(found: re.Match[str]) -> str:
            neighbours = _neighbours(name, *found.span())
            is_alone = not any(neighbours) and not self.style.quotes_numbers
            if not is_alone and not any(
                word and word == meant for word, meant in zip(neighbours, number.neighbours, strict=True)
            ):
                return found[0]
            return new.lower() if name.islower() else new.upper() if name.isupper() else new

        return name if old == new else re.sub(value_pattern(old.strip()), respelt, name, flags=re.IGNORECASE)


def _reading(typed: str, quantity: Quantity, values: Sequence[str]) -> Reading:
    if not values:
        return Reading(typed, None, quantity.kind, f"it cannot be read as a {quantity.kind}", CHANCE_IF_UNREADABLE)
    if len(values) > 1:
        return Reading(typed, values[0], quantity.kind, f"it could also be {values[1]}", LESS_LIKELY_THAN_NOT)
    return Reading(typed, values[0], quantity.kind)


def _numbers(question: Question) -> Sequence[Respelling]:
    return [respelling for respelling in question.respellings if respelling.is_number]


def _neighbours(text: str, start: int, end: int) -> tuple[str, str]:
    """Return the words before and after a span, in lower case. Each is empty if there is none."""
    return "".join(_WORD.findall(text[:start])[-1:]).lower(), "".join(_WORD.findall(text[end:])[:1]).lower()


def _replaced(text: str, replacements: dict[str, str], pattern_of: Callable[[str], str] = value_pattern) -> str:
    def replacement(found: re.Match[str]) -> str:
        new = replacements[found[0]]
        # In SQL, two hyphens would begin a comment.
        return f" {new}" if new.startswith("-") and text[: found.start()].endswith("-") else new

    return re.sub("|".join(f"{pattern_of(old)}(?!:[A-Za-z])" for old in replacements), replacement, text)
