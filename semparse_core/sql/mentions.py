"""Finds every span of a question that could be a value: one of the database's, a number or a date.

A span that is only near a value is never passed off as that value. If it has a typo it is corrected, with a doubt. If
it is another name, as Gambia is beside Zambia, it stays as it was typed, and takes only the value's kind.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import groupby
from typing import NamedTuple

from semparse_core.base.candidate import CHANCE_IF_UNREADABLE, LESS_LIKELY_THAN_NOT
from semparse_core.data.english import is_dictionary_word, one_typo_away, singulars
from semparse_core.data.quantities import Quantity, find_quantities
from semparse_core.sql.kinds import DATE, NUMBER, TIME
from semparse_core.sql.typed_words import TypedQuestion, Word
from semparse_core.sql.value_index import LONGEST_VALUE, ColumnValues, folded

Values = Mapping[str, Sequence[ColumnValues]]  # the values of the columns of each kind

_CHANCE_IF_NEARLY_THE_SAME = 0.75  # two letters swapped or one doubled, which seldom turns one name into another

_LETTERS_PER_TYPO, _MOST_TYPOS = 5, 2
_LETTERS_A_TYPO_COSTS = 2  # so that an exact value is not stretched over a short word beside it
_MOST_CORRECTIONS = 4  # of one word
_MOST_WORDS_WITH_TYPOS = 6
_MOST_REMEMBERED_WORDS = 4096
_CORRECTED_LENGTHS = range(3, 31)  # of a word
_SIGNS = re.compile(r"[-+#*\u2212]+(?![\w+#*-])")  # that end a value, as in B- or C++
_KIND_OF_QUANTITY = {"number": NUMBER, "date": DATE, "day": DATE, "time": TIME}


class Doubt(NamedTuple):
    """Why a mention may not mean its value, and the chance that it does."""

    remark: str
    chance: float


@dataclass(frozen=True)
class Mention:
    """A span of a question, and the values that it could stand for."""

    start: int  # in characters
    end: int
    values: Mapping[str, str]  # by each kind that has it. It is empty for a number or date that cannot be read
    typos: int = 0  # letters in which it differs from the database's value
    doubt: Doubt | None = None
    # What type of quantity it is, if any: "number", "ordinal", "date", "month", "day" or "time". A number
    # inside one is, for example, "part of date".
    quantity_type: str | None = None

    @property
    def labels(self) -> set[str]:
        """What training counts it under: its type of quantity, or else its kinds."""
        return {self.quantity_type} if self.quantity_type else set(self.values)

    @property
    def rank(self) -> tuple[int, int]:
        """A key that sorts longer mentions first, and then earlier ones."""
        return self.start - self.end + _LETTERS_A_TYPO_COSTS * self.typos, self.start

    def covers(self, word: Word) -> bool:
        return self.start <= word.start < self.end

    def overlaps(self, other: "Mention") -> bool:
        return self.start < other.end and other.start < self.end


def possible_mentions(
    question: TypedQuestion, values: Values, ordinary_words: Collection[str], day_first: bool | None = None
) -> list[Mention]:
    """Return every span that could be a value. They may overlap.

    An ordinary word is not taken for a near value, unless the value's other words stand beside it. `day_first` says
    how 03/04/2023 is meant, if that is known.
    """
    quantities = find_quantities(question.text)
    found = {(mention.start, mention.end): mention for mention in _quantities(question.text, quantities, day_first)}
    spans = [span for span in _spans(question.words) if not _cuts_a_number(span, quantities)]

    in_exact_mentions: set[Word] = set()
    stored = _stored_spellings({_key(span) for span in spans}, values)
    for span in spans:
        if mention := _mention(question, span, stored.get(_key(span), {})):
            place = mention.start, mention.end
            if place not in found or not found[place].values:
                found[place] = mention
            elif not mention.doubt:  # a number or a date, which a column also holds as text
                found[place] = replace(found[place], values={**mention.values, **found[place].values})
            in_exact_mentions.update(span)

    inexact = [
        span
        for span in spans
        if len(span) <= _MOST_WORDS_WITH_TYPOS
        and _key(span) not in stored
        and not all(word in in_exact_mentions or word.key in ordinary_words for word in span)
    ]
    for mention in _near_mentions(question, inexact, values):
        found.setdefault((mention.start, mention.end), mention)
    return list(found.values())


def absent_mention(
    question: TypedQuestion, start: int, end: int, nearest: Mapping[str, str], typos: int = 0
) -> Mention:
    """Return a mention of a value that the database lacks. It is as typed, and of the kinds of its nearest values."""
    remark = f"the database lacks it, and the nearest value is {next(iter(nearest.values()))}"
    values = dict.fromkeys(nearest, question.text[start:end])
    return Mention(start, end, values, typos, Doubt(remark, LESS_LIKELY_THAN_NOT))


# Values of the database


def _spans(words: Sequence[Word]) -> Iterator[Sequence[Word]]:
    for first in range(len(words)):
        for last in range(first, len(words)):
            if words[last].end - words[first].start > LONGEST_VALUE:
                break
            yield words[first : last + 1]


def _key(span: Sequence[Word]) -> str:
    return "".join(word.key for word in span)


def _cuts_a_number(span: Sequence[Word], quantities: Sequence[Quantity]) -> bool:
    """Return whether the span starts or ends inside a number, as the value "2" would in "2 million"."""
    edges = span[0].start, span[-1].end
    return any(number.start < edge < number.end for number in quantities if number.kind == "number" for edge in edges)


def _stored_spellings(keys: set[str], values: Values) -> dict[str, dict[str, list[str]]]:
    """Return the spellings that the database has for these keys, by key and then by kind."""
    stored: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for kind, columns in values.items():
        for column in columns:
            for key in column.by_key.keys() & keys:
                stored[key][kind] += column.spellings(key)
    return dict(stored)


def _mention(question: TypedQuestion, span: Sequence[Word], spellings: Mapping[str, list[str]]) -> Mention | None:
    """Return the span as a mention of one of these spellings, which have its key.

    A key lacks punctuation, which tells 2.5m from 25m and B- from B+. If none has the span's, the value is absent.
    """
    if not spellings:
        return None
    start, end, text = span[0].start, span[-1].end, question.text
    if signs := _SIGNS.match(text, end):
        end = signs.end()
    marks = _digits_and_signs(text[start:end])
    values = {
        kind: max(alike, key=lambda spelling: _likeness(spelling, text[start:]))
        for kind, of_kind in spellings.items()
        if (alike := [spelling for spelling in of_kind if _digits_and_signs(spelling) == marks])
    }
    if not values:
        is_number = not any(map(str.isalpha, _key(span)))
        return (
            None
            if is_number
            else absent_mention(question, start, end, {kind: min(of) for kind, of in spellings.items()})
        )
    for value in values.values():
        if text[start:].lower().startswith(value.lower()):
            end = max(end, start + len(value))  # its closing punctuation is a part of it, as in Acme Inc.
    return Mention(start, end, values)


def _digits_and_signs(text: str) -> tuple[list[str], str]:
    """Return what must be the same in two spellings of one value: the groups of digits, and the closing signs."""
    signs = re.search(r"(?<=\w)[-+#*]*$", text.strip().replace("\u2212", "-"))
    return re.findall(r"\d+", folded(text)), signs[0] if signs else ""


def _likeness(spelling: str, typed: str) -> tuple[int, bool, int]:
    """Rank spellings that have one key: the longest that was typed, or else the plainest."""
    is_typed = typed.lower().startswith(spelling.lower())
    return is_typed * len(spelling), typed.startswith(spelling), -len(spelling)


# Near values


def _near_mentions(question: TypedQuestion, spans: Sequence[Sequence[Word]], values: Values) -> Iterator[Mention]:
    """Yield a mention for each span that is near a value."""
    if not spans:
        return
    vocabulary = _vocabulary(tuple(column for columns in values.values() for column in columns))
    near_words = {key: vocabulary.near(key) for key in {word.key for span in spans for word in span}}
    attempts = [(span, meant) for span in spans for meant in _respellings(span, near_words)]
    stored = _stored_spellings({"".join(meant) for _, meant in attempts}, values)
    for span, meant in attempts:
        mention = _mention(question, span, stored.get("".join(meant), {}))
        if mention and not mention.doubt and (judged := _judged(question, span, meant, mention)):
            yield judged


def _judged(question: TypedQuestion, span: Sequence[Word], meant: Sequence[str], near: Mention) -> Mention | None:
    """Decide whether a span that is near a value is its plural, a typo of it, another name, or no value at all."""
    changes = [(word.key, key) for word, key in zip(span, meant, strict=True) if word.key != key]
    is_name = question.is_typed_as_name(near.start, near.end)
    if all(_differ_in_number(*change) for change in changes):
        # "Laptops" is Laptop, but Williams may not be William.
        doubt = Doubt("it differs in its ending", _CHANCE_IF_NEARLY_THE_SAME) if is_name else None
        return replace(near, typos=len(changes), doubt=doubt)
    if any(is_dictionary_word(typed) for typed, _ in changes):
        return (
            absent_mention(question, near.start, near.end, near.values, len(changes))
            if is_name or len(span) > 1
            else None
        )
    chance = (
        _CHANCE_IF_NEARLY_THE_SAME if all(_is_swap_or_doubling(*change) for change in changes) else LESS_LIKELY_THAN_NOT
    )
    return replace(near, typos=len(changes), doubt=Doubt("the database lacks it as typed, so it was corrected", chance))


def _differ_in_number(first: str, second: str) -> bool:
    """Return whether two words are the same, or one is the plural of the other."""
    return first in singulars(second) or second in singulars(first)


def _is_swap_or_doubling(typed: str, meant: str) -> bool:
    """Return whether two letters were swapped, or one was typed twice or a double one once."""
    without_doubles = ([letter for letter, _ in groupby(word)] for word in (typed, meant))
    return sorted(typed) == sorted(meant) or next(without_doubles) == next(without_doubles)


def _respellings(span: Sequence[Word], near_words: Mapping[str, list[str]]) -> list[tuple[str, ...]]:
    """Return the words that the span may have been meant as, those with the fewest changes first."""
    if not any(near_words[word.key] for word in span):
        return []
    starts: list[tuple[int, tuple[str, ...]]] = [(0, ())]  # each with its number of typos
    for word in span:
        choices = [(key, not _differ_in_number(key, word.key)) for key in (word.key, *near_words[word.key])]
        longer = ((typos + is_typo, (*meant, key)) for typos, meant in starts for key, is_typo in choices)
        starts = [(typos, meant) for typos, meant in longer if typos <= _MOST_TYPOS]
    typed = _key(span)
    return [
        meant
        for typos, meant in sorted(starts)
        if (key := "".join(meant)) != typed and typos <= len(key) // _LETTERS_PER_TYPO
    ]


@dataclass(frozen=True)
class _Vocabulary:
    """The words of all of a database's values."""

    words: frozenset[str]
    letters: frozenset[str]

    @cached_property
    def near(self) -> Callable[[str], list[str]]:
        return lru_cache(_MOST_REMEMBERED_WORDS)(self._near)

    def _near(self, word: str) -> list[str]:
        """Return the words of which this one could be a typo, the singular or the plural.

        A digit is never a typo, since Model 12 and Model 13 are two things.
        """
        if len(word) not in _CORRECTED_LENGTHS or not word.isalpha() or self.letters.isdisjoint(word):
            return []
        others = {*singulars(word), f"{word}s", f"{word}es", f"{word[:-1]}ies"} - {word}
        inflections = {other for other in others if _differ_in_number(word, other)}
        typos = {near for form in singulars(word) for near in one_typo_away(form, self.letters)} - inflections - {word}
        return [*sorted(inflections & self.words), *sorted(typos & self.words)][:_MOST_CORRECTIONS]


@lru_cache(maxsize=2)  # a column is the same object until its values change
def _vocabulary(columns: tuple[ColumnValues, ...]) -> _Vocabulary:
    words = frozenset[str]().union(*(column.words for column in columns))
    return _Vocabulary(words, frozenset[str]().union(*(column.letters for column in columns)))


# Numbers, dates and times


def _quantities(text: str, quantities: Sequence[Quantity], day_first: bool | None) -> Iterator[Mention]:
    """Yield a mention for each quantity, and one for each number inside a date or a time."""
    if (shown := typed_day_first(text, quantities)) is not None:
        day_first = shown
    for quantity in quantities:
        kind, readings, quantity_type = _KIND_OF_QUANTITY[quantity.kind], quantity.readings, _type_of(quantity)
        if kind == DATE and len(readings) == 2 and day_first is not None:
            readings = (readings[not day_first],)
        if not readings:
            doubt = Doubt(f"it cannot be read as one {kind}", CHANCE_IF_UNREADABLE)
            yield Mention(quantity.start, quantity.end, {}, doubt=doubt, quantity_type=kind)
            continue
        rival = Doubt(f"it could also be {readings[1]}", LESS_LIKELY_THAN_NOT) if len(readings) > 1 else None
        yield Mention(quantity.start, quantity.end, {kind: readings[0]}, doubt=rival, quantity_type=quantity_type)
        for part in re.compile(r"\d+").finditer(text, quantity.start, quantity.end) if kind != NUMBER else ():
            yield Mention(*part.span(), {NUMBER: part[0]}, quantity_type=f"part of {quantity_type}")


def typed_day_first(text: str, quantities: Sequence[Quantity]) -> bool | None:
    """Return whether the text's dates in digits put the day first, as 20/11/2023 does, or None if none shows it."""
    for quantity in quantities:
        typed = re.match(r"(\d\d?)[-/](\d\d?)[-/]", text[quantity.start : quantity.end])
        if typed and quantity.kind == "date" and len(quantity.readings) == 1 and int(typed[1]) != int(typed[2]):
            return int(typed[1]) == int(quantity.readings[0][-2:])
    return None


def _type_of(quantity: Quantity) -> str:
    if quantity.is_ordinal:
        return "ordinal"
    is_month = quantity.kind == "date" and all(reading.count("-") == 1 for reading in quantity.readings)
    return "month" if is_month else quantity.kind
