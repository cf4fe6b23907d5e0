"""Finds every span of a question that could be a value: one of the database's, a number or a date."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import product

from semparse_core.data.words import pieces
from semparse_core.sql.english import NUMBER_WORDS
from semparse_core.sql.kinds import DATE, NUMBER
from semparse_core.sql.value_index import LONGEST_VALUE, ColumnValues, folded, value_key

_DATE = re.compile(r"(?<![\w-])\d{4}-\d\d(?:-\d\d)?(?![\w-])", re.ASCII)
_NUMBER = re.compile(
    rf"(?<![\w.])(?:(\d{{1,3}}(?:,\d{{3}})+|\d+)(\.\d+)?(k)?|({'|'.join(NUMBER_WORDS)}))(?!\w)",
    re.IGNORECASE | re.ASCII,
)
_LETTERS_PER_SLIP, _MOST_SLIPS = 5, 2
_MOST_CORRECTIONS = 4  # of one word
_MOST_WORDS_WITH_SLIPS = 6


@dataclass(frozen=True)
class Mention:
    start: int  # in characters
    end: int
    values: Mapping[str, str]  # as the database spells it, by each kind that has it
    slips: int = 0  # letters that were mistyped


@dataclass(frozen=True)
class _Word:
    start: int
    end: int
    key: str


def possible_mentions(
    question: str, kinds: Mapping[str, Sequence[ColumnValues]], ordinary_words: Collection[str]
) -> list[Mention]:
    """They may overlap. An ordinary word is not taken for a slip, unless a value's other words stand beside it."""
    words = [_Word(*piece.span(), key) for piece in pieces(question) if (key := value_key(piece[0]))]
    columns = [column for own in kinds.values() for column in own]
    found = {(mention.start, mention.end): mention for mention in _numbers_and_dates(question)}
    exact: set[_Word] = set()
    for span in _spans(words):
        if mention := _mention(question, span, "".join(word.key for word in span), kinds):
            same = found.get(place := (mention.start, mention.end))
            found[place] = Mention(*place, {**mention.values, **(same.values if same else {})})
            exact.update(span)
    corrections = {word.key: _corrections(word.key, columns) for word in words}
    for span in _spans(words):
        is_all_known = all(word in exact or word.key in ordinary_words for word in span)
        if not is_all_known and len(span) <= _MOST_WORDS_WITH_SLIPS and (span[0].start, span[-1].end) not in found:
            mentions = (_mention(question, span, key, kinds, slips) for slips, key in _corrected(span, corrections))
            if mention := next(filter(None, mentions), None):
                found[mention.start, mention.end] = mention
    return list(found.values())


def one_typo_away(word: str, letters: Collection[str]) -> set[str]:
    """With a letter left out, added or replaced, or with two neighbours swapped."""
    cuts = [(word[:at], word[at:]) for at in range(len(word) + 1)]
    return {
        *(left + right[1:] for left, right in cuts),
        *(left + right[1] + right[0] + right[2:] for left, right in cuts if len(right) > 1),
        *(left + letter + right[skip:] for left, right in cuts for letter in letters for skip in (0, 1)),
    } - {word}


one_slip_away = one_typo_away


def _spans(words: Sequence[_Word]) -> Iterator[Sequence[_Word]]:
    for first in range(len(words)):
        for last in range(first, len(words)):
            if words[last].end - words[first].start > LONGEST_VALUE:
                break
            yield words[first : last + 1]


def _mention(
    question: str, span: Sequence[_Word], key: str, kinds: Mapping[str, Sequence[ColumnValues]], slips: int = 0
) -> Mention | None:
    start, end, values = span[0].start, span[-1].end, {}
    for kind, columns in kinds.items():
        spellings = [one for column in columns if key in column.by_key for one in column.spellings(key)]
        if not any(map(str.isalpha, key)):  # 1.5 is not 15
            spellings = [one for one in spellings if folded(one).split() == folded(question[start:end]).split()]
        if spellings:
            values[kind] = max(spellings, key=lambda one: _likeness(one, question[start:]))
    if not values:
        return None
    # Its closing punctuation is a part of it, as in C++ or Acme Inc.
    typed = [len(one) for one in values.values() if question[start:].lower().startswith(one.lower())]
    return Mention(start, max([end, *(start + length for length in typed)]), values, slips)


def _likeness(spelling: str, typed: str) -> tuple[int, bool, int]:
    """Of spellings with one key, such as C and C++, the longest that was typed, and failing that the plainest."""
    is_typed = typed.lower().startswith(spelling.lower())
    return is_typed * len(spelling), typed.startswith(spelling), -len(spelling)


def _corrections(word: str, columns: Sequence[ColumnValues]) -> list[str]:
    """A digit is never a slip, since Model 12 and Model 13 are two things."""
    letters = set[str]().union(*(column.letters for column in columns))
    if not 3 <= len(word) <= 30 or not word.isalpha() or letters.isdisjoint(word):
        return []
    near = one_typo_away(word, letters)
    return sorted({one for column in columns for one in near & column.words})[:_MOST_CORRECTIONS]


def _corrected(span: Sequence[_Word], corrections: Mapping[str, list[str]]) -> list[tuple[int, str]]:
    """The keys that it may have been meant as, each after its number of slips, fewest first."""
    keys = []
    for meant in product(*([word.key, *corrections[word.key]] for word in span)):
        key, slips = "".join(meant), sum(one != word.key for one, word in zip(meant, span, strict=True))
        if 0 < slips <= min(_MOST_SLIPS, len(key) // _LETTERS_PER_SLIP):
            keys.append((slips, key))
    return sorted(keys)


def _numbers_and_dates(question: str) -> Iterator[Mention]:
    for found in _DATE.finditer(question):
        yield Mention(*found.span(), {DATE: found[0]})
    for found in _NUMBER.finditer(question):
        whole, fraction, thousands, word = found.groups("")
        number = str(NUMBER_WORDS[word.lower()]) if word else whole.replace(",", "") + fraction
        if thousands:
            number = f"{(Decimal(number) * 1000).normalize():f}"
        yield Mention(*found.span(), {NUMBER: number})
