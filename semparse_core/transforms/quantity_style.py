"""Learns which of a question's numbers, dates and times the training forms copy, and how they write them.

A notation is a way of typing a quantity: in digits, in words, with a multiplier, as a month, and so on.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from semparse_core.data.quantities import DateFormat, Quantity, date_format_of, find_quantities
from semparse_core.data.quantities.digits import CURRENCY_SIGNS
from semparse_core.logic.languages import LANGUAGES
from semparse_core.transforms.form_values import SUFFIX, parts_of, value_pattern

# If training has no number in one of these notations, that notation is treated as the others are.
_NUMBER_NOTATIONS = frozenset({"digits", "words", "multiplied", "negative"})


@dataclass(frozen=True)
class _Mention:
    """A quantity of a training question, with its example's form."""

    quantity: Quantity
    typed: str
    texts: list[str]  # of the form's literals and names
    rest: str  # of the form


@dataclass(frozen=True)
class QuantityStyle:
    """How a data set's forms write the quantities of their questions."""

    respelt_notations: tuple[str, ...] = ()  # those of `_notation_of` whose values the forms hold
    unchanged_spellings: tuple[str, ...] = ()  # exceptions, such as "one" if no form copies the 1 of "one stop"
    suffix: str = ""  # ".0", or a type such as ":i". Empty if any whole number goes without one
    quotes_numbers: bool = False
    date_format: DateFormat | None = None
    day_first: bool | None = None  # whether 03/04/2023 is in April. None if the examples do not settle it
    has_seconds: bool = False
    currency_signs: str = ""  # that the training questions have

    @classmethod
    def learn(cls, examples: Sequence[tuple[str, str]], language: str, names: Iterable[str] = ()) -> "QuantityStyle":
        """Learn from questions and their forms. A quantity within one of `names` is left as it is typed."""
        mentions = list(_mentions(examples, language))
        unreadable = [mention for mention in mentions if not mention.quantity.readings]  # such as 24/7
        mentions = [mention for mention in mentions if mention.quantity.readings]
        style = cls._of_writing(mentions)
        is_copied: dict[tuple[str, str], list[bool]] = defaultdict(list)
        for mention in mentions:
            if (verdict := style._is_copied(mention)) is not None:
                spelling = _spelling(mention.quantity, mention.typed)
                is_copied[_notation_of(mention.quantity, mention.typed), spelling].append(verdict)
        # Each spelling has one vote, so that a common phrase does not outweigh all the numbers.
        votes: dict[str, list[bool]] = defaultdict(list)
        for (notation, _), verdicts in is_copied.items():
            votes[notation].append(fmean(verdicts) >= 0.5)
        notations = {notation for notation, notation_votes in votes.items() if fmean(notation_votes) > 0.5}
        if notations & _NUMBER_NOTATIONS and ("digits" in notations or "digits" not in votes):
            notations |= _NUMBER_NOTATIONS - votes.keys()
        else:
            notations -= {*_NUMBER_NOTATIONS, "ordinal"}
        unchanged = {
            typed for (notation, typed), verdicts in is_copied.items() if notation in notations and not any(verdicts)
        }
        unchanged |= {
            _spelling(found, name[found.start : found.end]) for name in names for found in find_quantities(name)
        }
        unchanged |= {_spelling(mention.quantity, mention.typed) for mention in unreadable}
        unchanged = {spelling for spelling in unchanged if not spelling.isdigit()}
        return replace(style, respelt_notations=tuple(sorted(notations)), unchanged_spellings=tuple(sorted(unchanged)))

    def should_respell(self, quantity: Quantity, typed: str) -> bool:
        """Tell whether a form would hold the value of a quantity that is typed in this way."""
        return (
            _notation_of(quantity, typed) in self.respelt_notations
            and _spelling(quantity, typed) not in self.unchanged_spellings
        )

    def values(self, quantity: Quantity) -> list[str]:
        """Return a quantity's readings as a form would write them, likeliest first, but without any suffix."""
        readings = list(quantity.readings)
        if quantity.kind == "time":
            return [f"{time}:00" if self.has_seconds and time.count(":") == 1 else time for time in readings]
        if quantity.kind != "date":
            return readings
        if len(readings) == 2 and self.day_first is not None:
            readings = [readings[0 if self.day_first else 1]]
        return list(filter(None, map(self.date_format.write, readings))) if self.date_format else []

    def suffix_of(self, value: str) -> str:
        return self.suffix.lstrip(".0") if "." in value else self.suffix

    @classmethod
    def _of_writing(cls, mentions: Sequence[_Mention]) -> "QuantityStyle":
        """Learn how values are written, from wherever a form has one of its question's."""
        suffixes: Counter[str] = Counter()
        quoted, dates, are_day_first, with_seconds = 0, [], set(), []
        for mention in mentions:
            readings, whole_form = mention.quantity.readings, " ".join([mention.rest, *mention.texts])
            if mention.quantity.kind == "number":
                quoted += readings[0] in mention.texts
                pattern = value_pattern(readings[0], then=f"({SUFFIX})")
                suffixes.update(re.findall(pattern, mention.rest) if "." not in readings[0] else ())
            elif mention.quantity.kind == "time":
                with_seconds.append(f"{readings[0]}:00" in whole_form)
            elif mention.quantity.kind == "date":
                for written, reading in _dates_in(whole_form, readings):
                    dates.append(written)
                    if len(readings) == 2 and reading:
                        are_day_first.add(reading == readings[0])
        days = [written for written in dates if len(re.findall(r"\d+|[a-z]+", written, re.IGNORECASE)) != 2]
        return cls(
            suffix="" if "" in suffixes else max(suffixes, key=suffixes.__getitem__, default=""),
            quotes_numbers=quoted > suffixes.total(),
            date_format=date_format_of(days or dates),
            day_first=are_day_first.pop() if len(are_day_first) == 1 else None,
            has_seconds=bool(with_seconds) and fmean(with_seconds) > 0.5,
            currency_signs="".join(sorted({mention.quantity.unit for mention in mentions} & set(CURRENCY_SIGNS))),
        )

    def _is_copied(self, mention: _Mention) -> bool | None:
        """Tell whether a form has a quantity's value. Return None if a number is just a part of a name in it."""
        is_number = mention.quantity.kind == "number"
        for value in self.values(mention.quantity):
            if re.search(value_pattern(value, then=SUFFIX), mention.rest):
                return True
            if value in mention.texts if is_number else any(value in text for text in mention.texts):
                return True if self.quotes_numbers or not is_number else None
        is_in_a_name = is_number and any(mention.typed.lower() in text.lower() for text in mention.texts)
        return None if is_in_a_name else False


def _notation_of(quantity: Quantity, typed: str) -> str:
    """Return how a quantity is typed. Forms may copy "300", and yet write "2 million" as `million(2)`."""
    first = quantity.readings[0] if quantity.readings else ""
    if quantity.kind != "number":
        return "month" if quantity.kind == "date" and first.count("-") == 1 else quantity.kind
    if quantity.is_ordinal:
        return "ordinal"
    if first.startswith("-"):
        return "negative"
    if not any(map(str.isdigit, typed)):
        return "words"
    return "multiplied" if quantity.multiplier > 1 else "digits"


def _spelling(quantity: Quantity, typed: str) -> str:
    return (typed + quantity.unit).lower()


def _mentions(examples: Sequence[tuple[str, str]], language: str) -> Iterator[_Mention]:
    if LANGUAGES[language].literal("any words"):  # its forms are made of the question's own words, as TOP's are
        return
    for question, form in examples:
        if quantities := find_quantities(question):
            parts = list(parts_of(form, language))
            texts = [part for part, is_text in parts if is_text]
            rest = " ".join(part for part, is_text in parts if not is_text)
            yield from (_Mention(found, question[found.start : found.end], texts, rest) for found in quantities)


def _dates_in(form: str, readings: Sequence[str]) -> Iterator[tuple[str, str | None]]:
    """Yield each way in which a form writes one of these dates, with the one that it is, if that is certain."""
    for found in find_quantities(form):
        if found.kind == "date" and set(found.readings) & set(readings):
            yield form[found.start : found.end], found.readings[0] if len(found.readings) == 1 else None
    yield from ((digits, reading) for reading in readings if (digits := reading.replace("-", "")) in form)
