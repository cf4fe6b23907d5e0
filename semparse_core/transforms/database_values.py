"""Puts a marker in place of each value that a question mentions. The marker names the value's kind.

"Orders of acme ltd" becomes "Orders of customers_name0". What it learns from training holds no row of the database.
"""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from types import MappingProxyType

from semparse_core.data.words import pieces
from semparse_core.logic.languages import LANGUAGES
from semparse_core.sql.english import COMMON_WORDS, name_words
from semparse_core.sql.executor import SqlDatabase
from semparse_core.sql.kinds import DATE, NUMBER, YEARLIKE, could_be_year, kinds_of_value
from semparse_core.sql.mentions import Mention, possible_mentions
from semparse_core.sql.schema import Schema
from semparse_core.sql.scopes import Query
from semparse_core.sql.value_index import Column, ColumnValues, folded, value_key
from semparse_core.transforms.anonymisation import Anonymised
from semparse_core.transforms.sql_markers import NEXT, compared_columns, literals, with_markers

Values = Mapping[str, Sequence[ColumnValues]]  # by kind
NO_VALUES: Values = MappingProxyType({})

OR = "|"  # between the markers of one value that has several kinds
_LONGEST_CODE = 2  # a state's or a grade's, which is often a word too
_SQL = LANGUAGES["sql"]


@dataclass(frozen=True)
class ValueLinker:
    kinds: dict[str, list[Column]]
    other_columns: list[Column] = field(default_factory=list)  # those that hold no text
    # Words that training has outside any value. They stay beside a marker, since they may be meant as words.
    ordinary_words: list[str] = field(default_factory=list)
    # Kinds whose values lose to a shorter one inside them, as the place "Colorado River" does to the river "Colorado".
    yielding_kinds: list[str] = field(default_factory=list)
    mixed_kinds: list[tuple[Column, str]] = field(default_factory=list)  # a column and another kind, as training has
    absent_values: list[str] = field(default_factory=list)  # that training asks for, though the database lacks them
    # For a parser that has no database: the values of the training queries, by kind.
    shown_values: dict[str, list[str]] | None = None

    @classmethod
    def of_schema(cls, database: SqlDatabase, schema: Schema) -> "ValueLinker":
        """One that has seen no example."""
        kinds = kinds_of_value(schema, database.values.of(schema.text_columns()))
        others = [column for column, one in schema.fields.items() if one.role in ("number", "key", "date")]
        names = {word for column in schema.fields.values() for word in name_words(f"{column.table} {column.name}")}
        return cls(kinds, others, sorted(names))

    @classmethod
    def learn(cls, examples: Sequence[tuple[str, str]], database: SqlDatabase, schema: Schema) -> "ValueLinker":
        linker = cls.of_schema(database, schema)
        values, votes, ordinary = linker.values_in(database), Counter[str](), set(linker.ordinary_words)
        for question, form in examples:
            mentions = possible_mentions(question, values, COMMON_WORDS)
            used = [one for one in mentions if linker._is_used(one, form)]
            ordinary.update(
                value_key(piece[0])
                for piece in pieces(question)
                if not any(one.start <= piece.start() < one.end for one in used)
            )
            for one in mentions:
                inside = [
                    other for other in used if other != one and _overlap(one, other) and _rank(one) < _rank(other)
                ]
                votes.update(dict.fromkeys(one.values, 1 if one in used else -bool(inside)))
        mixed = {pair for _, form in examples for pair in linker.mismatches(form, values)}
        linker = replace(linker, ordinary_words=sorted(ordinary - {""}))
        return replace(
            linker,
            absent_values=sorted({text for _, form in examples for text in linker.made_up_values(form, values)}),
            yielding_kinds=sorted(kind for kind, count in votes.items() if count < 0),
            mixed_kinds=sorted(mixed),
        )

    @cached_property
    def kind_of_column(self) -> dict[Column, str]:
        return {column: kind for kind, columns in self.kinds.items() for column in columns}

    @cached_property
    def marker_pattern(self) -> re.Pattern[str]:
        return re.compile(rf"(?<!\w)(?:{'|'.join([*self.kinds, NUMBER, DATE])})\d+(?:{NEXT})?(?!\w)", re.IGNORECASE)

    def values_in(self, database: SqlDatabase | None) -> Values:
        """As they are now. Where its database is gone, only numbers and dates are marked."""
        if self.shown_values is not None:
            return self._shown
        read = database.values.of(self.kind_of_column) if database else {}
        return {kind: [read[one] for one in columns if one in read] for kind, columns in self.kinds.items()}

    def holding_values_of(self, shown: SqlDatabase) -> "ValueLinker":
        values = self.values_in(shown).items()
        return replace(
            self, shown_values={kind: sorted({value for one in own for value in one.values}) for kind, own in values}
        )

    @property
    def needs_database(self) -> bool:
        return self.shown_values is None

    def marked(self, question: str, values: Values) -> Anonymised:
        markers: dict[tuple[str, str], str] = {}
        parts, end = [], 0
        for mention in self.mentions(question, values):
            for kind, value in mention.values.items():
                markers.setdefault((kind, value), f"{kind}{sum(other == kind for other, _ in markers)}")
            typed = question[mention.start : mention.end]
            parts += [question[end : mention.start], typed if self._may_be_words(typed, mention) else ""]
            parts.append(YEARLIKE if could_be_year(mention.values.get(NUMBER, "")) else "")
            parts.append(f" {OR} ".join(markers[one] for one in mention.values.items()))
            end = mention.end
        text = " ".join(filter(None, map(str.strip, [*parts, question[end:]])))
        return Anonymised(text, {marker: value for (_, value), marker in markers.items()})

    def mismatches(self, form: str, values: Values) -> Iterator[tuple[Column, str]]:
        """Each column that is compared with a value of another kind, as in `city = 'Germany'`, with that kind."""
        query = Query(_SQL.tokens(form))
        for at, text in literals(query):
            known = (one for one in compared_columns(query, at) if one in self.kind_of_column or one in self._others)
            if column := next(known, None):
                key = value_key(text)
                holders = [kind for kind, own in values.items() if any(one.spellings(key) for one in own)]
                may_fit = column in self._others and not any(map(str.isalpha, key))
                holders = holders or ([NUMBER] if text.isdigit() and self._holds_only_words(column, values) else [])
                if holders and not may_fit and self.kind_of_column.get(column) not in holders:
                    yield from ((column, kind) for kind in holders)

    def made_up_values(self, form: str, values: Values) -> Iterator[str]:
        """Those that the database lacks and that are only ordinary words, as in `name = 'bills'`."""
        query = Query(_SQL.tokens(form))
        for at, text in literals(query):
            kind = next(filter(None, map(self.kind_of_column.get, compared_columns(query, at))), None)
            own, key = values.get(kind or "", ()), value_key(text)
            if own and key.isalpha() and self._are_ordinary(text) and not any(one.spellings(key) for one in own):
                yield text

    @cached_property
    def _ordinary(self) -> frozenset[str]:
        return COMMON_WORDS.union(self.ordinary_words)

    @cached_property
    def _shown(self) -> Values:
        return {kind: [ColumnValues.of(values)] for kind, values in (self.shown_values or {}).items()}

    @cached_property
    def _others(self) -> frozenset[Column]:
        return frozenset(self.other_columns)

    def _holds_only_words(self, column: Column, values: Values) -> bool:
        own = values.get(self.kind_of_column.get(column, ""), ())
        return bool(own) and not any(one.has_digits for one in own)

    def mentions(self, question: str, values: Values) -> list[Mention]:
        """In reading order. Of two that overlap, the longer wins."""
        mentions = [one for one in possible_mentions(question, values, self._ordinary) if self._is_meant(question, one)]
        chosen: list[Mention] = []
        for one in sorted(mentions, key=lambda one: (set(one.values) <= set(self.yielding_kinds), _rank(one))):
            if not any(_overlap(one, other) for other in chosen):
                chosen.append(one)
        return sorted(chosen, key=lambda one: one.start)

    def _is_meant(self, question: str, mention: Mention) -> bool:
        """`in` is not the state IN, and `a pex` is not Apex."""
        typed = question[mention.start : mention.end]
        if NUMBER in mention.values or not self._are_ordinary(typed):
            return True
        if len(value_key(typed)) <= _LONGEST_CODE:
            return typed in mention.values.values() and (mention.start > 0 or len(typed) > 1)
        return any(folded(typed).split() == folded(value).split() for value in mention.values.values())

    def _may_be_words(self, typed: str, mention: Mention) -> bool:
        return self._are_ordinary(typed) and not (NUMBER in mention.values and typed.isalpha())

    def _are_ordinary(self, typed: str) -> bool:
        return self._ordinary.issuperset(folded(typed).split())

    def _is_used(self, mention: Mention, form: str) -> bool:
        return with_markers(form, {f"{kind}0": value for kind, value in mention.values.items()}, {}) != form


def _rank(mention: Mention) -> tuple[int, int]:
    """A slip costs two letters, so that an exact value is not stretched over a short word beside it."""
    return mention.start - mention.end + 2 * mention.slips, mention.start


def _overlap(first: Mention, second: Mention) -> bool:
    return first.start < second.end and second.start < first.end
