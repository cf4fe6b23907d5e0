"""Schema linking: which words of a question match the name of a table or column, or a value that a column holds."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Literal, NamedTuple

from semparse_core.data.english import COMMON_WORDS, FUNCTION_WORDS, base_forms, singular
from semparse_core.data.words import pieces
from semparse_core.sql.graph.schema_graph import SchemaGraph
from semparse_core.sql.kinds import could_be_year
from semparse_core.sql.linking import Marked
from semparse_core.sql.mentions import Mention
from semparse_core.sql.value_index import Column, ColumnValues, folded, value_key

MatchKind = Literal["whole name", "word of name", "letters of name", "whole value", "word of value"]

_SHORTEST_PART = 3  # letters, for a word to match a part of another
_SHARED_START = 4  # letters, by which "European" suggests Europe
_FEW_VALUES = 12  # distinct values of a column
_FLAG_VALUES, _LONGEST_FLAG = 3, 5  # a flag is a column of so few values of so few letters, such as true and false
_LONGEST_CODE = 3  # letters
_MOST_SUGGESTED = 10
_BEFORE_A_YEAR = ("in", "during", "before", "after", "since", "until", "till", "year")
# What comes before a column's name to say that it is empty, as in "owners who don't have an email".
_LACKING = re.compile(
    r"(?i)(?:\bno|\bwithout|\bmissing|\black(?:s|ing)?|(?:\bnot|n['\u2019]?t)\s+(?:have|got))\s+(?:(?:an?|any)\s+)?$"
)
_DENYING = re.compile(r"(?i)(?:\b(?:not|never|non)|n['\u2019]t|\b(?:is|are|was|were)nt)[\s-]+(?:(?:an?|been)\s+)?$")
_FALSE = {"1": "0", "TRUE": "FALSE"}
NULL = "NULL"


class Word(NamedTuple):
    text: str
    start: int
    end: int


class Match(NamedTuple):
    word: int
    item: int
    kind: MatchKind


class SuggestedValue(NamedTuple):
    """A stored value that the question may mean without typing it, as "female" may mean F."""

    column: int
    text: str
    words: list[int]  # those that suggest it
    literal: str | None = None  # its SQL, if it is no text, such as 1, FALSE or NULL

    @property
    def is_negative(self) -> bool:
        """Whether it has a negation of the question in it already, as NULL has for "with no email"."""
        return self.literal in (NULL, *_FALSE.values())


@dataclass(frozen=True, eq=False)
class LinkedQuestion:
    """A question, its database's graph, and the matches between the two."""

    marked: Marked
    schema: SchemaGraph
    words: list[Word]
    matches: list[Match]
    suggested: list[SuggestedValue]
    taught_words: Collection[str] = ()  # of the examples for this database, and of its names

    @classmethod
    def of(
        cls,
        marked: Marked,
        schema: SchemaGraph,
        values: Mapping[int, ColumnValues],
        taught_words: Collection[str],
        taught_values: Mapping[str, list[tuple[Column, str]]],
    ) -> "LinkedQuestion":
        """Link a question whose mentions of values have been found. `values` are those of each text column."""
        words = [Word(piece[0], *piece.span()) for piece in pieces(marked.typed)]
        keys = [value_key(word.text) for word in words]
        by_name = [*_name_matches(keys, schema), *_letter_matches(keys, schema)]
        by_value = [*_value_matches(words, keys, marked.mentions, values), *_year_matches(keys, by_name, schema)]
        suggested = [
            SuggestedValue(schema.number_of[column], text, [word])
            for word, key in enumerate(keys)
            for column, text in taught_values.get(singular(key), ())
            if column in schema.number_of
        ]
        suggested += _suggested_values(keys, by_name, by_value, values)
        suggested += _implied_values(marked.typed, words, by_name, schema)[:_MOST_SUGGESTED]
        return cls(marked, schema, words, list(dict.fromkeys([*by_name, *by_value])), suggested, taught_words)

    @property
    def text(self) -> str:
        return self.marked.typed

    @cached_property
    def mention_at(self) -> dict[int, Mention]:
        """The mention that each word is a part of, if any."""
        return {place: mention for mention in self.marked.mentions for place in _words_in(mention, self.words)}

    @cached_property
    def is_about_database(self) -> bool:
        """Whether some word other than a function word matches a name or a stored value, or has been taught."""
        if any(word in self.taught_words and word not in COMMON_WORDS for word in self.unmatched_words):
            return True
        places = [match.word for match in self.matches if match.kind != "letters of name"]
        places += [word for value in self.suggested if len(value.text) > 1 for word in value.words]
        return not FUNCTION_WORDS.issuperset(value_key(self.words[place].text) for place in places)

    @cached_property
    def unmatched_words(self) -> list[str]:
        """The words that match nothing in the database, apart from those that any question has."""
        matched = {*self.mention_at, *(match.word for match in self.matches)}
        matched.update(word for value in self.suggested for word in value.words)
        keys = (value_key(word.text) for place, word in enumerate(self.words) if place not in matched)
        return [key for key in keys if key and key not in FUNCTION_WORDS]


class Linked(str):
    """A question's text that also carries its links, since a family is given only text."""

    question: LinkedQuestion


def _name_matches(keys: Sequence[str], schema: SchemaGraph) -> Iterator[Match]:
    """Match each word with the items whose names have it. Where a whole name is typed, its words match as that."""
    places_of: dict[int, set[tuple[int, int]]] = defaultdict(set)  # by item: a word, and its place in the name
    for word, key in enumerate(keys):
        for base in base_forms(key):
            for item, place in schema.named_with.get(base, ()):
                places_of[item].add((word, place))
    for item, places in sorted(places_of.items()):
        length = len(schema.items[item].words)
        for word, place in sorted(places):
            if all((word - place + other, other) in places for other in range(length)):
                yield Match(word, item, "whole name")
            if keys[word] not in ("the", "of", "a", "in", "to", "and", "s"):
                yield Match(word, item, "word of name")


def _letter_matches(keys: Sequence[str], schema: SchemaGraph) -> Iterator[Match]:
    """Match words with the names that abbreviate them or run them together, as `dept` and `firstname` do."""
    for word, key in enumerate(keys):
        if len(key) < _SHORTEST_PART or not key.isalpha() or key in ("the", "and", "are", "all", "for", "that"):
            continue
        bases = base_forms(key)
        stem = min(bases, key=lambda base: (len(base) < _SHORTEST_PART, len(base), base))
        for part, places in schema.named_with.items():
            if part not in bases and _share_letters(stem, part):
                yield from (Match(word, item, "letters of name") for item, _ in places)


def _share_letters(word: str, part: str) -> bool:
    if part.startswith(word) or part.endswith(word):
        return True
    if len(part) < _SHORTEST_PART or part[0] != word[0]:
        return False
    letters = iter(word)
    is_abbreviation = part[1] == word[1] or set(part[1:]).isdisjoint("aeiou")
    if is_abbreviation and all(letter in letters for letter in part):
        return True
    return _start_alike(word, part, _SHARED_START + 1)


def _value_matches(
    words: Sequence[Word], keys: Sequence[str], mentions: Sequence[Mention], values: Mapping[int, ColumnValues]
) -> Iterator[Match]:
    """Match words with the columns that hold the value which they mention, or any value that has the word."""
    mentioned = [(set(map(value_key, mention.values.values())), _words_in(mention, words)) for mention in mentions]
    content_words = [(word, key) for word, key in enumerate(keys) if key and key not in FUNCTION_WORDS]
    for column, held in values.items():
        for value_keys, places in mentioned:
            if any(key in held.by_key for key in value_keys):
                yield from (Match(word, column, "whole value") for word in places)
        for word, key in content_words:
            if key in held.words:
                yield Match(word, column, "word of value")


def _year_matches(keys: Sequence[str], by_name: Sequence[Match], schema: SchemaGraph) -> Iterator[Match]:
    """Match a year, as in "since 2023", with the columns of dates and of years, whose values are not looked up.

    If the question names the table of some such columns, or the columns themselves, only those match.
    """
    years = [
        word for word, (before, key) in enumerate(pairwise(keys), 1) if before in _BEFORE_A_YEAR and could_be_year(key)
    ]
    columns = [
        number
        for number, item in enumerate(schema.items if years else ())
        if item.role == "date" or (item.role == "number" and "year" in item.words)
    ]
    named = {match.item for match in by_name}
    of_named = [column for column in columns if not named.isdisjoint((column, schema.items[column].table))]
    return (Match(word, column, "whole value") for word in years for column in of_named or columns)


def _implied_values(
    text: str, words: Sequence[Word], by_name: Sequence[Match], schema: SchemaGraph
) -> list[SuggestedValue]:
    """Return the values that naming a column implies: true for "active customers", and NULL for "with no email"."""
    names_a_table = {word for word, item, kind in by_name if kind == "whole name" and schema.items[item].is_table}
    implied: dict[int, SuggestedValue] = {}
    for word, column, kind in by_name:
        item, typed = schema.items[column], words[word]
        if kind == "letters of name" or word in names_a_table or typed.text.lower() in FUNCTION_WORDS:
            continue
        is_lacking = _LACKING.search(text, 0, typed.start)
        if literal := item.true_literal:
            literal = _FALSE[literal] if is_lacking or _DENYING.search(text, 0, typed.start) else literal
            implied.setdefault(column, SuggestedValue(column, typed.text, [word], literal))
        elif is_lacking and not (item.is_table or item.is_primary):
            implied.setdefault(column, SuggestedValue(column, typed.text, [word], NULL))
    return list(implied.values())


def _suggested_values(
    keys: Sequence[str], by_name: Sequence[Match], by_value: Sequence[Match], values: Mapping[int, ColumnValues]
) -> list[SuggestedValue]:
    """Return the values that a word starts like or is a part of, and those of a flag that the question names."""
    content_words = [(word, key) for word, key in enumerate(keys) if len(key) > 1 and key not in FUNCTION_WORDS]
    named = {match.item for match in by_name}
    typed = {match.item for match in by_value if match.kind == "whole value"}
    resembling, flags = [], []
    for column, held in values.items():
        if len(held.by_key) > _FEW_VALUES or column in typed:
            continue
        for text in sorted(held.by_key.values()):
            value_words = folded(text).split()
            if words := [word for word, key in content_words if _suggests(key, value_words)]:
                resembling.append(SuggestedValue(column, text, words))
            elif column in named and len(held.by_key) <= _FLAG_VALUES and len(text) <= _LONGEST_FLAG:
                flags.append(SuggestedValue(column, text, []))
    resembling.sort(key=lambda value: (value.column not in named, len(values[value.column].by_key)))
    return [*resembling[: _MOST_SUGGESTED - min(len(flags), _FLAG_VALUES)], *flags][:_MOST_SUGGESTED]


def _suggests(word: str, value_words: Sequence[str]) -> bool:
    if len(value_words) == 1 and len(value_words[0]) <= _LONGEST_CODE:
        return word.startswith(value_words[0])
    return len(value_words) <= 2 and any(_start_alike(word, other, _SHARED_START) for other in value_words)


def _start_alike(first: str, second: str, letters: int) -> bool:
    return len(first) >= letters and first[:letters] == second[:letters]


def _words_in(mention: Mention, words: Sequence[Word]) -> list[int]:
    return [place for place, word in enumerate(words) if word.start < mention.end and mention.start < word.end]
