"""Value linking: finds the database's values in a question, and puts a marker in place of each.

A marker names the value's kind, so "orders of acme ltd" becomes "orders of customers_name0". What the linker learns
from training, in linker_training.py, holds no row of the database.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from types import MappingProxyType
from typing import NamedTuple

from semparse_core.data.english import COMMON_WORDS, FUNCTION_WORDS, PREPOSITIONS, name_words, singular
from semparse_core.data.quantities import DateFormat
from semparse_core.sql.executor import SqlDatabase
from semparse_core.sql.kinds import NUMBER, QUANTITIES, YEARLIKE, could_be_year, kinds_of_value
from semparse_core.sql.language import Sql, sql_language
from semparse_core.sql.markers import NEXT, with_markers
from semparse_core.sql.mentions import Doubt, Mention, Values, absent_mention, possible_mentions
from semparse_core.sql.schema import Schema
from semparse_core.sql.typed_words import TypedQuestion, Word
from semparse_core.sql.value_index import Column, ColumnValues, folded, value_key

NO_VALUES: Values = MappingProxyType({})
_NO_ROWS = ColumnValues.of([])

OR = "|"  # between the markers of one value that has several kinds
LONGEST_CODE = 2  # letters in a code such as a state's or a grade's, which is often a word too
_ALWAYS_MARKED = (None, "number", "date", "month")  # quantity types. The others are marked where training uses them
_BY_ITS_PLACE = Doubt("it may be an ordinary word", 0.8)


class Marked(NamedTuple):
    """A question with markers in place of its values."""

    question: str
    entities: dict[str, str]  # the value that each marker stands for
    mentions: Sequence[Mention] = ()
    typed: str = ""  # the question that those are spans of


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
    kinds_with_absent_values: list[str] = field(
        default_factory=list
    )  # those for which training asks for any absent value
    optional_values: list[str] = field(default_factory=list)  # the keys of those that training's queries mostly omit
    # For each kind, the words that training has just before and just after its values.
    words_before: dict[str, list[str]] = field(default_factory=dict)
    words_after: dict[str, list[str]] = field(default_factory=dict)
    marked_quantity_types: list[str] = field(default_factory=list)  # such as times, that training's queries use
    date_formats: list[tuple[Column, DateFormat]] = field(default_factory=list)
    # Columns of dates that training compares with a bare day, month or year. Their queries are not given ranges.
    columns_without_ranges: list[Column] = field(default_factory=list)
    # Texts that training's queries compare with something other than a text column, such as a field of JSON.
    unindexed_texts: list[str] = field(default_factory=list)
    pattern_shapes: list[str] = field(
        default_factory=list
    )  # of training's LIKE patterns, as `shapes_of_patterns` gives
    day_first: bool | None = None  # how 03/04/2023 is meant, if the questions or the database show it
    language: str = "sql"
    # For a parser that has no database: the values of the training queries, by kind.
    shown_values: dict[str, list[str]] | None = None

    @classmethod
    def of_schema(cls, database: SqlDatabase, schema: Schema, language: str = "sql") -> "ValueLinker":
        """Return a linker that has seen no training example."""
        kinds = kinds_of_value(schema, database.values.of(schema.text_columns()))
        others = [field.column for field in schema.fields.values() if field.role in ("number", "key", "date")]
        names = {word for field in schema.fields.values() for word in name_words(f"{field.table} {field.name}")}
        formats = [(column, field.date_format) for column, field in schema.fields.items() if field.date_format]
        orders = {found.order for _, found in formats if "M" in found.layout and "o" not in found.layout.lower()}
        day_first = agreed({order == "day-first" for order in orders & {"day-first", "month-first"}})
        return cls(kinds, others, sorted(names), date_formats=formats, day_first=day_first, language=language)

    @cached_property
    def sql(self) -> Sql:
        return sql_language(self.language)

    @cached_property
    def date_format_of(self) -> dict[Column, DateFormat]:
        return dict(self.date_formats)

    @cached_property
    def kind_of_column(self) -> dict[Column, str]:
        return {column: kind for kind, columns in self.kinds.items() for column in columns}

    @cached_property
    def marker_pattern(self) -> re.Pattern[str]:
        return re.compile(rf"(?<!\w)(?:{'|'.join([*self.kinds, *QUANTITIES])})\d+(?:{NEXT})?(?!\w)", re.IGNORECASE)

    @property
    def needs_database(self) -> bool:
        return self.shown_values is None

    def values_in(self, database: SqlDatabase | None) -> Values:
        """Return the database's values as they are now. With no database, only numbers and dates can be marked."""
        if self.shown_values is not None:
            return self._shown_values
        indexed = database.values.of(self.kind_of_column) if database else {}
        return {kind: [indexed.get(column, _NO_ROWS) for column in columns] for kind, columns in self.kinds.items()}

    def holding_values_of(self, shown: SqlDatabase) -> "ValueLinker":
        """Return a linker that keeps the values of a database that was made from the training queries."""
        shown_values = {
            kind: sorted({value for column in columns for value in column.values})
            for kind, columns in self.values_in(shown).items()
        }
        return replace(self, shown_values=shown_values)

    def mentions(self, text: str, values: Values) -> list[Mention]:
        """Return the question's mentions of values, in reading order. Of two that overlap, the longer wins."""

        def priority(mention: Mention) -> tuple[bool, tuple[int, int]]:
            return mention.labels <= set(self.yielding_kinds), mention.rank

        question, chosen = TypedQuestion(text), list[Mention]()
        possible = possible_mentions(question, values, self._ordinary_words, self.day_first)
        for mention in sorted(possible, key=priority):
            if not any(map(mention.overlaps, chosen)) and (meant := self._as_meant(question, mention, possible)):
                chosen.append(meant)
        whole = [self._with_whole_name(question, mention, chosen) for mention in chosen]
        return sorted(whole, key=lambda mention: mention.start)

    def marked(self, question: str, values: Values) -> Marked:
        """Return the question with a marker in place of each value that it mentions."""
        markers: dict[tuple[str, str], str] = {}  # by kind and value
        parts, end = [], 0
        mentions = self.mentions(question, values)
        for mention in mentions:
            if not mention.values:
                continue
            for kind, value in mention.values.items():
                number = sum(earlier_kind == kind for earlier_kind, _ in markers)
                markers.setdefault((kind, value), f"{kind}{number}")
            parts.append(question[end : mention.start])
            if self.may_be_words(question, mention):
                parts.append(question[mention.start : mention.end])
            if could_be_year(mention.values.get(NUMBER, "")) and question[mention.start : mention.end].isdigit():
                parts.append(YEARLIKE)
            parts.append(f" {OR} ".join(markers[kind, value] for kind, value in mention.values.items()))
            end = mention.end
        parts.append(question[end:])
        text = " ".join(part.strip() for part in parts if part.strip())
        return Marked(text, {marker: value for (_, value), marker in markers.items()}, mentions, question)

    def with_markers(self, form: str, markers: Mapping[str, str]) -> str:
        """Return the query with each of these markers in place of its value."""
        return with_markers(form, markers, self.kind_of_column, self.language, self.date_format_of)

    def may_be_words(self, question: str, mention: Mention) -> bool:
        """Return whether training also has the mention's words as ordinary ones, so that only the model can tell."""
        typed = question[mention.start : mention.end]
        return not mention.quantity_type and self.are_ordinary(typed) and not self._is_function_word(typed)

    @staticmethod
    def key_of(mention: Mention) -> str:
        return value_key(next(iter(mention.values.values()), ""))

    @cached_property
    def _ordinary_words(self) -> frozenset[str]:
        return COMMON_WORDS.union(self.ordinary_words)

    @cached_property
    def _shown_values(self) -> Values:
        return {kind: [ColumnValues.of(values)] for kind, values in (self.shown_values or {}).items()}

    @cached_property
    def known_columns(self) -> frozenset[Column]:
        return frozenset([*self.kind_of_column, *self.other_columns])

    @cached_property
    def column_names(self) -> frozenset[str]:
        return frozenset(name for _, name in self.known_columns)

    @cached_property
    def _schema_words(self) -> frozenset[str]:
        return frozenset(singular(word) for column in self.known_columns for word in name_words(" ".join(column)))

    def _as_meant(self, question: TypedQuestion, mention: Mention, possible: Sequence[Mention]) -> Mention | None:
        """Return the mention if its words are meant as a value: `in` is not the state IN, and `a pex` is not Apex."""
        typed = question.text[mention.start : mention.end]
        if mention.quantity_type:
            return (
                mention
                if mention.quantity_type in (*_ALWAYS_MARKED, *self.marked_quantity_types) or not mention.values
                else None
            )
        if not self._is_function_word(typed):
            is_as_stored = any(folded(typed).split() == folded(value).split() for value in mention.values.values())
            return mention if is_as_stored or not self.are_ordinary(typed) else None
        # An OR between two values is a conjunction in capitals.
        before, after = question.word_before(mention.start), question.word_after(mention.end)
        beside_values = [word for word in (before, after) if word and self._is_plain_value(word, possible)]
        if len(beside_values) == 2:
            return None
        if question.is_typed_as_name(mention.start, mention.end) or typed[-1] in "+-#":
            return mention
        neighbours = question.neighbours(mention.start, mention.end)
        values = {kind: value for kind, value in mention.values.items() if self._fits_context(kind, typed, *neighbours)}
        return replace(mention, values=values, doubt=mention.doubt or _BY_ITS_PLACE) if values else None

    def _is_plain_value(self, word: Word, possible: Sequence[Mention]) -> bool:
        return word.key not in self._ordinary_words and any(mention.covers(word) for mention in possible)

    def _fits_context(self, kind: str, typed: str, before: str, after: str) -> bool:
        """Return whether a function word with these neighbours stands where values of this kind do."""
        column_words = {word for _, name in self.kinds[kind] for word in name_words(name)}
        usual_before = {*self.words_before.get(kind, ()), *column_words, "or", "and"}
        if len(typed) > LONGEST_CODE:
            usual_before |= PREPOSITIONS
        return before in usual_before and after in {*self.words_after.get(kind, ()), *column_words, "or", "and", ""}

    def _with_whole_name(self, question: TypedQuestion, mention: Mention, chosen: Sequence[Mention]) -> Mention:
        """Widen a mention to the capitalised words beside it, since Northern Ireland is not Ireland."""
        if mention.quantity_type or not question.is_typed_as_name(mention.start, mention.end):
            return mention

        def is_unusual(usual: Mapping[str, list[str]], word: Word) -> bool:
            is_usual = any(word.key in usual.get(kind, ()) for kind in mention.values)
            return not is_usual and self.is_free(word, chosen)

        tests = partial(is_unusual, self.words_before), partial(is_unusual, self.words_after)
        span = question.widened(mention.start, mention.end, *tests)
        return mention if span == (mention.start, mention.end) else absent_mention(question, *span, mention.values)

    def is_free(self, word: Word, mentions: Sequence[Mention]) -> bool:
        """Return whether a word names no table or column, and is in none of these mentions."""
        return singular(word.key) not in self._schema_words and not any(other.covers(word) for other in mentions)

    def _is_function_word(self, typed: str) -> bool:
        key = value_key(typed)
        return " " not in typed and (key in FUNCTION_WORDS or (len(key) <= LONGEST_CODE and self.are_ordinary(typed)))

    def are_ordinary(self, typed: str) -> bool:
        return self._ordinary_words.issuperset(folded(typed).split())


def agreed(answers: set[bool] | set[bool | None]) -> bool | None:
    """Return the answer if there is exactly one."""
    return next(iter(answers)) if len(answers) == 1 else None
