"""Value linking: finds the database's values in a question, and puts a marker in place of each.

A marker names the value's kind, so "orders of acme ltd" becomes "orders of customers_name0". What the linker learns
from training holds no row of the database.
"""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from types import MappingProxyType
from typing import NamedTuple

from semparse_core.data.words import pieces
from semparse_core.logic.languages import LANGUAGES
from semparse_core.sql.english import COMMON_WORDS, name_words
from semparse_core.sql.executor import SqlDatabase
from semparse_core.sql.kinds import DATE, NUMBER, YEARLIKE, could_be_year, kinds_of_value
from semparse_core.sql.markers import NEXT, compared_columns, literals, with_markers
from semparse_core.sql.mentions import Mention, possible_mentions
from semparse_core.sql.schema import Schema
from semparse_core.sql.scopes import Query
from semparse_core.sql.value_index import Column, ColumnValues, folded, value_key

Values = Mapping[str, Sequence[ColumnValues]]  # the values of the columns of each kind
NO_VALUES: Values = MappingProxyType({})

OR = "|"  # between the markers of one value that has several kinds
_LONGEST_CODE = 2  # letters in a code such as a state's or a grade's, which is often a word too
_LETTERS_A_TYPO_COSTS = 2  # so that an exact value is not stretched over a short word beside it
_SQL = LANGUAGES["sql"]


class Marked(NamedTuple):
    """A question with markers in place of its values."""

    question: str
    entities: dict[str, str]  # the value that each marker stands for


@dataclass(frozen=True)
class ValueLinker:
    """Knows the kinds of value that a database has, and how the training questions mention them."""

    kinds: dict[str, list[Column]]
    other_columns: list[Column] = field(default_factory=list)  # those that hold no text
    # Words that training has outside any value. They stay beside a marker, since they may be meant as words.
    ordinary_words: list[str] = field(default_factory=list)
    # Kinds whose values lose to a shorter one inside them, as the place "Colorado River" does to the river "Colorado".
    yielding_kinds: list[str] = field(default_factory=list)
    # Each column that a training query compares with a value of another kind, with that kind.
    mixed_kinds: list[tuple[Column, str]] = field(default_factory=list)
    absent_values: list[str] = field(default_factory=list)  # that training asks for, though the database lacks them
    # For a parser that has no database: the values of the training queries, by kind.
    shown_values: dict[str, list[str]] | None = None

    @classmethod
    def of_schema(cls, database: SqlDatabase, schema: Schema) -> "ValueLinker":
        """Return a linker that has seen no training example."""
        kinds = kinds_of_value(schema, database.values.of(schema.text_columns()))
        others = [field.column for field in schema.fields.values() if field.role in ("number", "key", "date")]
        names = {word for field in schema.fields.values() for word in name_words(f"{field.table} {field.name}")}
        return cls(kinds, others, sorted(names))

    @classmethod
    def learn(cls, examples: Sequence[tuple[str, str]], database: SqlDatabase, schema: Schema) -> "ValueLinker":
        """Return a linker that has learned from the examples which mentions their queries use."""
        linker = cls.of_schema(database, schema)
        values = linker.values_in(database)
        ordinary_words = set(linker.ordinary_words)
        votes: Counter[str] = Counter()  # for each kind: its mentions that were used, less those that lost to another
        for question, form in examples:
            mentions = possible_mentions(question, values, COMMON_WORDS)
            used = [mention for mention in mentions if _is_used(mention, form)]
            for piece in pieces(question):
                if not any(mention.start <= piece.start() < mention.end for mention in used):
                    ordinary_words.add(value_key(piece[0]))
            for mention in mentions:
                if mention in used:
                    votes.update(mention.values.keys())
                elif any(_overlap(mention, rival) and _rank(mention) < _rank(rival) for rival in used):
                    votes.subtract(mention.values.keys())
        linker = replace(linker, ordinary_words=sorted(ordinary_words - {""}))
        return replace(
            linker,
            absent_values=sorted({text for _, form in examples for text in linker.made_up_values(form, values)}),
            yielding_kinds=sorted(kind for kind, count in votes.items() if count < 0),
            mixed_kinds=sorted({mismatch for _, form in examples for mismatch in linker.mismatches(form, values)}),
        )

    @cached_property
    def kind_of_column(self) -> dict[Column, str]:
        return {column: kind for kind, columns in self.kinds.items() for column in columns}

    @cached_property
    def marker_pattern(self) -> re.Pattern[str]:
        return re.compile(rf"(?<!\w)(?:{'|'.join([*self.kinds, NUMBER, DATE])})\d+(?:{NEXT})?(?!\w)", re.IGNORECASE)

    @property
    def needs_database(self) -> bool:
        return self.shown_values is None

    def values_in(self, database: SqlDatabase | None) -> Values:
        """Return the database's values as they are now. With no database, only numbers and dates can be marked."""
        if self.shown_values is not None:
            return self._shown_values
        indexed = database.values.of(self.kind_of_column) if database else {}
        return {
            kind: [indexed[column] for column in columns if column in indexed] for kind, columns in self.kinds.items()
        }

    def holding_values_of(self, shown: SqlDatabase) -> "ValueLinker":
        """Return a linker that keeps the values of a database that was made from the training queries."""
        shown_values = {
            kind: sorted({value for column in columns for value in column.values})
            for kind, columns in self.values_in(shown).items()
        }
        return replace(self, shown_values=shown_values)

    def mentions(self, question: str, values: Values) -> list[Mention]:
        """Return the question's mentions of values, in reading order. Of two that overlap, the longer wins."""

        def priority(mention: Mention) -> tuple[bool, tuple[int, int]]:
            yields = set(mention.values) <= set(self.yielding_kinds)
            return yields, _rank(mention)

        chosen: list[Mention] = []
        for mention in sorted(possible_mentions(question, values, self._ordinary_words), key=priority):
            if self._is_meant(question, mention) and not any(_overlap(mention, other) for other in chosen):
                chosen.append(mention)
        return sorted(chosen, key=lambda mention: mention.start)

    def marked(self, question: str, values: Values) -> Marked:
        """Return the question with a marker in place of each value that it mentions."""
        markers: dict[tuple[str, str], str] = {}  # by kind and value
        parts, end = [], 0
        for mention in self.mentions(question, values):
            for kind, value in mention.values.items():
                number = sum(earlier_kind == kind for earlier_kind, _ in markers)
                markers.setdefault((kind, value), f"{kind}{number}")
            parts.append(question[end : mention.start])
            typed = question[mention.start : mention.end]
            if self._may_be_words(typed, mention):
                parts.append(typed)
            if could_be_year(mention.values.get(NUMBER, "")):
                parts.append(YEARLIKE)
            parts.append(f" {OR} ".join(markers[kind, value] for kind, value in mention.values.items()))
            end = mention.end
        parts.append(question[end:])
        text = " ".join(part.strip() for part in parts if part.strip())
        return Marked(text, {marker: value for (_, value), marker in markers.items()})

    def mismatches(self, form: str, values: Values) -> Iterator[tuple[Column, str]]:
        """Yield each column that is compared with a value of another kind, as in `city = 'Germany'`, with that kind."""
        query = Query(_SQL.tokens(form))
        for index, text in literals(query):
            column = next((column for column in compared_columns(query, index) if column in self._known_columns), None)
            key = value_key(text)
            if column is None or (column in self.other_columns and not any(map(str.isalpha, key))):
                continue
            kinds = [kind for kind, columns in values.items() if any(held.spellings(key) for held in columns)]
            if not kinds and text.isdigit() and self._holds_only_words(column, values):
                kinds = [NUMBER]
            if self.kind_of_column.get(column) not in kinds:
                yield from ((column, kind) for kind in kinds)

    def made_up_values(self, form: str, values: Values) -> Iterator[str]:
        """Yield the query's values that the database lacks and that are only ordinary words, as in `name = 'bills'`."""
        query = Query(_SQL.tokens(form))
        for index, text in literals(query):
            kind = next(filter(None, map(self.kind_of_column.get, compared_columns(query, index))), "")
            columns, key = values.get(kind, ()), value_key(text)
            is_absent = bool(columns) and not any(column.spellings(key) for column in columns)
            if is_absent and key.isalpha() and self._are_ordinary(text):
                yield text

    @cached_property
    def _ordinary_words(self) -> frozenset[str]:
        return COMMON_WORDS.union(self.ordinary_words)

    @cached_property
    def _shown_values(self) -> Values:
        return {kind: [ColumnValues.of(values)] for kind, values in (self.shown_values or {}).items()}

    @cached_property
    def _known_columns(self) -> frozenset[Column]:
        return frozenset([*self.kind_of_column, *self.other_columns])

    def _holds_only_words(self, column: Column, values: Values) -> bool:
        columns = values.get(self.kind_of_column.get(column, ""), ())
        return bool(columns) and not any(held.has_digits for held in columns)

    def _is_meant(self, question: str, mention: Mention) -> bool:
        """Return whether the words are meant as a value: `in` is not the state IN, and `a pex` is not Apex."""
        typed = question[mention.start : mention.end]
        if NUMBER in mention.values or not self._are_ordinary(typed):
            return True
        if len(value_key(typed)) <= _LONGEST_CODE:
            return typed in mention.values.values() and (mention.start > 0 or len(typed) > 1)
        return any(folded(typed).split() == folded(value).split() for value in mention.values.values())

    def _may_be_words(self, typed: str, mention: Mention) -> bool:
        is_number_in_words = NUMBER in mention.values and typed.isalpha()
        return self._are_ordinary(typed) and not is_number_in_words

    def _are_ordinary(self, typed: str) -> bool:
        return self._ordinary_words.issuperset(folded(typed).split())


def _is_used(mention: Mention, form: str) -> bool:
    """Return whether the query has one of the mention's values."""
    return with_markers(form, {f"{kind}0": value for kind, value in mention.values.items()}, {}) != form


def _rank(mention: Mention) -> tuple[int, int]:
    """Return a key that sorts longer mentions first, and then earlier ones."""
    length = mention.end - mention.start - _LETTERS_A_TYPO_COSTS * mention.typos
    return -length, mention.start


def _overlap(first: Mention, second: Mention) -> bool:
    return first.start < second.end and second.start < first.end
