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
_LETTERS_PER_TYPO, _MOST_TYPOS = 5, 2
_MOST_CORRECTIONS = 4  # of one word
_MOST_WORDS_WITH_TYPOS = 6
_CORRECTED_LENGTHS = range(3, 31)  # of a word


@dataclass(frozen=True)
class Mention:
    """A span of a question, and the values that it could stand for."""

    start: int  # in characters
    end: int
    values: Mapping[str, str]  # by each kind that has it, the value as the database spells it
    typos: int = 0  # letters that were mistyped


@dataclass(frozen=True)
class _Word:
    start: int
    end: int
    key: str


def possible_mentions(
    question: str, kinds: Mapping[str, Sequence[ColumnValues]], ordinary_words: Collection[str]
) -> list[Mention]:
    """Return every span that could be a value. They may overlap.

    An ordinary word is not taken for a typo, unless a value's other words stand beside it.
    """
    words = [_Word(*piece.span(), key) for piece in pieces(question) if (key := value_key(piece[0]))]
    found = {(mention.start, mention.end): mention for mention in _numbers_and_dates(question)}

    in_exact_mentions: set[_Word] = set()
    for span in _spans(words):
        if mention := _mention(question, span, "".join(word.key for word in span), kinds):
            place = mention.start, mention.end
            other_values = found[place].values if place in found else {}
            found[place] = Mention(*place, {**mention.values, **other_values})
            in_exact_mentions.update(span)

    all_columns = [column for columns in kinds.values() for column in columns]
    corrections = {word.key: _corrections(word.key, all_columns) for word in words}
    for span in _spans(words):
        is_all_known = all(word in in_exact_mentions or word.key in ordinary_words for word in span)
        if is_all_known or len(span) > _MOST_WORDS_WITH_TYPOS or (span[0].start, span[-1].end) in found:
            continue
        for typos, key in _corrected(span, corrections):
            if mention := _mention(question, span, key, kinds, typos):
                found[mention.start, mention.end] = mention
                break
    return list(found.values())


def one_typo_away(word: str, letters: Collection[str]) -> set[str]:
    """Return the word with a letter left out, added or replaced, or with two neighbours swapped, in every way."""
    cuts = [(word[:index], word[index:]) for index in range(len(word) + 1)]
    return {
        *(left + right[1:] for left, right in cuts),
        *(left + right[1] + right[0] + right[2:] for left, right in cuts if len(right) > 1),
        *(left + letter + right[skip:] for left, right in cuts for letter in letters for skip in (0, 1)),
    } - {word}


def _spans(words: Sequence[_Word]) -> Iterator[Sequence[_Word]]:
    for first in range(len(words)):
        for last in range(first, len(words)):
            if words[last].end - words[first].start > LONGEST_VALUE:
                break
            yield words[first : last + 1]


def _mention(
    question: str, span: Sequence[_Word], key: str, kinds: Mapping[str, Sequence[ColumnValues]], typos: int = 0
) -> Mention | None:
    """Return the span as a mention of the values that have this key, or None if no value has it."""
    start, end, values = span[0].start, span[-1].end, {}
    for kind, columns in kinds.items():
        spellings = [spelling for column in columns if key in column.by_key for spelling in column.spellings(key)]
        if spellings and not any(map(str.isalpha, key)):  # 1.5 is not 15
            typed_parts = folded(question[start:end]).split()
            spellings = [spelling for spelling in spellings if folded(spelling).split() == typed_parts]
        if spellings:
            values[kind] = max(spellings, key=lambda spelling: _likeness(spelling, question[start:]))
    if not values:
        return None
    for value in values.values():
        if question[start:].lower().startswith(value.lower()):
            end = max(end, start + len(value))  # its closing punctuation is a part of it, as in C++ or Acme Inc.
    return Mention(start, end, values, typos)


def _likeness(spelling: str, typed: str) -> tuple[int, bool, int]:
    """Rank spellings that have one key, such as C and C++: the longest that was typed, or else the plainest."""
    is_typed = typed.lower().startswith(spelling.lower())
    return is_typed * len(spelling), typed.startswith(spelling), -len(spelling)


def _corrections(word: str, columns: Sequence[ColumnValues]) -> list[str]:
    """Return the words in these columns of which this word could be a typo.

    A digit is never a typo, since Model 12 and Model 13 are two things.
    """
    letters = set[str]().union(*(column.letters for column in columns))
    if len(word) not in _CORRECTED_LENGTHS or not word.isalpha() or letters.isdisjoint(word):
        return []
    near = one_typo_away(word, letters)
    return sorted({meant for column in columns for meant in near & column.words})[:_MOST_CORRECTIONS]


def _corrected(span: Sequence[_Word], corrections: Mapping[str, list[str]]) -> list[tuple[int, str]]:
    """Return the keys that the span may have been meant as, each after its number of typos, fewest first."""
    keys = []
    for meant in product(*([word.key, *corrections[word.key]] for word in span)):
        key = "".join(meant)
        typos = sum(meant_key != word.key for meant_key, word in zip(meant, span, strict=True))
        if 0 < typos <= min(_MOST_TYPOS, len(key) // _LETTERS_PER_TYPO):
            keys.append((typos, key))
    return sorted(keys)


def _numbers_and_dates(question: str) -> Iterator[Mention]:
    for match in _DATE.finditer(question):
        yield Mention(*match.span(), {DATE: match[0]})
    for match in _NUMBER.finditer(question):
        whole, fraction, thousands, word = match.groups("")
        number = str(NUMBER_WORDS[word.lower()]) if word else whole.replace(",", "") + fraction
        if thousands:
            number = f"{(Decimal(number) * 1000).normalize():f}"
        yield Mention(*match.span(), {NUMBER: number})
