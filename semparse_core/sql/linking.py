"""Value linking: finds the database's values in a question, and puts a marker in place of each.

A marker names the value's kind, so "orders of acme ltd" becomes "orders of customers_name0". What the linker learns
from training holds no row of the database.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from types import MappingProxyType
from typing import NamedTuple

from semparse_core.data.english import COMMON_WORDS, FUNCTION_WORDS, PREPOSITIONS, name_words, singular
from semparse_core.data.quantities import DateFormat, find_quantities
from semparse_core.sql.as_stored import as_stored, columns_given_ranges
from semparse_core.sql.executor import SqlDatabase
from semparse_core.sql.kinds import NUMBER, QUANTITIES, YEARLIKE, could_be_year, kinds_of_value
from semparse_core.sql.language import Sql, sql_language
from semparse_core.sql.markers import NEXT, compared_columns, literals, query_of, with_markers, with_values
from semparse_core.sql.mentions import Doubt, Mention, Values, absent_mention, possible_mentions, typed_day_first
from semparse_core.sql.schema import Schema
from semparse_core.sql.typed_words import TypedQuestion, Word
from semparse_core.sql.value_index import Column, ColumnValues, folded, value_key

NO_VALUES: Values = MappingProxyType({})
_NO_ROWS = ColumnValues.of([])

OR = "|"  # between the markers of one value that has several kinds
_LONGEST_CODE = 2  # letters in a code such as a state's or a grade's, which is often a word too
_LETTERS_A_TYPO_COSTS = 2  # so that an exact value is not stretched over a short word beside it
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
        day_first = _agreed({order == "day-first" for order in orders & {"day-first", "month-first"}})
        return cls(kinds, others, sorted(names), date_formats=formats, day_first=day_first, language=language)

    @classmethod
    def learn(
        cls, examples: Sequence[tuple[str, str]], database: SqlDatabase, schema: Schema, language: str = "sql"
    ) -> "ValueLinker":
        """Return a linker that has learned from the examples which mentions their queries use."""
        linker = cls.of_schema(database, schema, language)
        values = linker.values_in(database)
        orders = {typed_day_first(question, find_quantities(question)) for question, _ in examples} - {None}
        linker = replace(linker, day_first=_agreed(orders)) if orders else linker
        linker = linker._with_wordings(examples, values)
        uses: Counter[str] = Counter()  # for each value's key: the queries that have it, less those that omit it
        for question, form in examples:
            for mention in linker.mentions(question, values):
                uses[linker.key_of(mention)] += 1 if linker._is_used(mention, form) else -1
        absent_values = [found for _, form in examples for found in linker.absent_literals(form, values)]
        return replace(
            linker,
            absent_values=sorted({text for _, text in absent_values if linker._is_made_up(text)}),
            kinds_with_absent_values=sorted({linker.kind_of_column[column] for column, _ in absent_values}),
            optional_values=sorted(key for key, count in uses.items() if count < 0 and key),
            columns_without_ranges=sorted(
                {
                    column
                    for _, form in examples
                    for column in columns_given_ranges(form, linker.sql, linker.date_format_of)
                }
            ),
            mixed_kinds=sorted({mismatch for _, form in examples for mismatch in linker.mismatches(form, values)}),
        )

    def _with_wordings(self, examples: Sequence[tuple[str, str]], values: Values) -> "ValueLinker":
        """Return a linker that knows the examples' ordinary words, and which mentions win and stand where."""
        ordinary_words = set(self.ordinary_words)
        before, after = defaultdict[str, set[str]](set), defaultdict[str, set[str]](set)
        votes: Counter[str] = Counter()  # for each label: its mentions that were used, less those that lost
        for text, form in examples:
            question = TypedQuestion(text)
            mentions = possible_mentions(question, values, COMMON_WORDS, self.day_first)
            used = [mention for mention in mentions if self._is_used(mention, form)]
            outside = {word for word in question.words if not any(_covers(mention, word) for mention in used)}
            ordinary_words.update(word.key for word in outside)
            for mention in mentions:
                if mention not in used:
                    if any(mention.overlaps(rival) and _rank(mention) < _rank(rival) for rival in used):
                        votes.subtract(_labels(mention))
                    continue
                votes.update(_labels(mention))
                is_plain = self.key_of(mention) not in FUNCTION_WORDS
                if is_plain or question.is_typed_as_name(mention.start, mention.end):
                    beside = question.word_before(mention.start), question.word_after(mention.end)
                    for words, word in zip((before, after), beside, strict=True):
                        for kind in mention.values.keys() & self.kinds.keys() if word in outside else ():
                            words[kind].add(word.key if word else "")
        return replace(
            self,
            ordinary_words=sorted(ordinary_words),
            yielding_kinds=sorted(label for label, count in votes.items() if count < 0),
            marked_quantity_types=sorted(
                label for label, count in votes.items() if count > 0 and label not in self.kinds
            ),
            words_before={kind: sorted(words) for kind, words in before.items()},
            words_after={kind: sorted(words) for kind, words in after.items()},
        )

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

    def _values_of(self, column: Column, values: Values) -> ColumnValues | None:
        """Return one column's values, if it holds text and the database is at hand."""
        kind = self.kind_of_column.get(column)
        if kind is None or not self.needs_database or not values.get(kind):
            return None
        return values[kind][self.kinds[kind].index(column)]

    def mentions(self, text: str, values: Values) -> list[Mention]:
        """Return the question's mentions of values, in reading order. Of two that overlap, the longer wins."""

        def priority(mention: Mention) -> tuple[bool, tuple[int, int]]:
            return _labels(mention) <= set(self.yielding_kinds), _rank(mention)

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

    def _with_whole_names(self, form: str, marked: Marked, values: Values) -> str:
        """Complete each absent value of which the query has copied only a part, such as 'New' of New Zealand."""
        question, is_free = TypedQuestion(marked.typed), partial(self._is_free, mentions=marked.mentions)
        for _, text in list(self.absent_literals(form, values)):
            copied = re.search(rf"(?<!\w)(?:\w+[-/])*{re.escape(text)}(?:[-/]\w+)*(?!\w)", marked.typed)
            is_whole = any(text == marked.typed[mention.start : mention.end] for mention in marked.mentions)
            if copied and question.is_typed_as_name(*copied.span()) and not is_whole:
                start, end = question.widened(*copied.span(), is_free, is_free)
                form = form.replace(self.sql.string_literal(text), self.sql.string_literal(marked.typed[start:end]))
        return form

    def with_values(self, form: str, marked: Marked, values: Values) -> str:
        """Return the query with the question's values, whole, in place of their markers."""
        query = with_values(form, marked.entities, self.language, self._column_names)
        return self._with_whole_names(query, marked, values)

    def as_stored(self, form: str, values: Values) -> str:
        """Return the query with each value as the column that it is compared with has it."""
        values_of = partial(self._values_of, values=values)
        return as_stored(form, self.sql, values_of, self.date_format_of, self.columns_without_ranges)

    def may_be_words(self, question: str, mention: Mention) -> bool:
        """Return whether training also has the mention's words as ordinary ones, so that only the model can tell."""
        typed = question[mention.start : mention.end]
        return not mention.quantity_type and self._are_ordinary(typed) and not self._is_function_word(typed)

    @staticmethod
    def key_of(mention: Mention) -> str:
        return value_key(next(iter(mention.values.values()), ""))

    def mismatches(self, form: str, values: Values) -> Iterator[tuple[Column, str]]:
        """Yield each column that is compared with a value of another kind, as in `city = 'Germany'`, with that kind."""
        query = query_of(form, self.sql)
        for index, text in literals(query, self.language):
            column = next((column for column in compared_columns(query, index) if column in self.known_columns), None)
            key = value_key(text)
            if column is None or (column in self.other_columns and not any(map(str.isalpha, key))):
                continue
            kinds = (
                [kind for kind, columns in values.items() if any(key in held.by_key for held in columns)] if key else []
            )
            if not kinds and text.isdigit() and self._holds_only_words(column, values):
                kinds = [NUMBER]
            if self.kind_of_column.get(column) not in kinds:
                yield from ((column, kind) for kind in kinds)

    def made_up_values(self, form: str, values: Values) -> Iterator[str]:
        """Yield the query's values that the database lacks and that are only ordinary words, as in `name = 'bills'`."""
        return (text for _, text in self.absent_literals(form, values) if self._is_made_up(text))

    def absent_literals(self, form: str, values: Values) -> Iterator[tuple[Column, str]]:
        """Yield each text that the query compares with a column though no column of that kind has it."""
        query = query_of(form, self.sql)
        for index, text in literals(query, self.language):
            column = next((column for column in compared_columns(query, index) if column in self.kind_of_column), None)
            columns = values.get(self.kind_of_column[column], ()) if column else ()
            if column and any(held.by_key for held in columns) and not any(held.has(text) for held in columns):
                yield column, text

    @cached_property
    def _ordinary_words(self) -> frozenset[str]:
        return COMMON_WORDS.union(self.ordinary_words)

    @cached_property
    def _shown_values(self) -> Values:
        return {kind: [ColumnValues.of(values)] for kind, values in (self.shown_values or {}).items()}

    @cached_property
    def known_columns(self) -> frozenset[Column]:
        return frozenset([*self.kind_of_column, *self.other_columns])

    def _holds_only_words(self, column: Column, values: Values) -> bool:
        columns = values.get(self.kind_of_column.get(column, ""), ())
        return bool(columns) and not any(held.has_digits for held in columns)

    @cached_property
    def _column_names(self) -> frozenset[str]:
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
            return mention if is_as_stored or not self._are_ordinary(typed) else None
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
        return word.key not in self._ordinary_words and any(_covers(mention, word) for mention in possible)

    def _fits_context(self, kind: str, typed: str, before: str, after: str) -> bool:
        """Return whether a function word with these neighbours stands where values of this kind do."""
        column_words = {word for _, name in self.kinds[kind] for word in name_words(name)}
        usual_before = {*self.words_before.get(kind, ()), *column_words, "or", "and"}
        if len(typed) > _LONGEST_CODE:
            usual_before |= PREPOSITIONS
        return before in usual_before and after in {*self.words_after.get(kind, ()), *column_words, "or", "and", ""}

    def _with_whole_name(self, question: TypedQuestion, mention: Mention, chosen: Sequence[Mention]) -> Mention:
        """Widen a mention to the capitalised words beside it, since Northern Ireland is not Ireland."""
        if mention.quantity_type or not question.is_typed_as_name(mention.start, mention.end):
            return mention

        def is_unusual(usual: Mapping[str, list[str]], word: Word) -> bool:
            is_usual = any(word.key in usual.get(kind, ()) for kind in mention.values)
            return not is_usual and self._is_free(word, chosen)

        tests = partial(is_unusual, self.words_before), partial(is_unusual, self.words_after)
        span = question.widened(mention.start, mention.end, *tests)
        return mention if span == (mention.start, mention.end) else absent_mention(question, *span, mention.values)

    def _is_free(self, word: Word, mentions: Sequence[Mention]) -> bool:
        """Return whether a word names no table or column, and is in none of these mentions."""
        return singular(word.key) not in self._schema_words and not any(_covers(other, word) for other in mentions)

    def _is_function_word(self, typed: str) -> bool:
        key = value_key(typed)
        return " " not in typed and (key in FUNCTION_WORDS or (len(key) <= _LONGEST_CODE and self._are_ordinary(typed)))

    def _is_made_up(self, text: str) -> bool:
        return text.replace(" ", "").isalpha() and len(text) > _LONGEST_CODE and self._are_ordinary(text)

    def _are_ordinary(self, typed: str) -> bool:
        return self._ordinary_words.issuperset(folded(typed).split())

    def _is_used(self, mention: Mention, form: str) -> bool:
        """Return whether the query has one of the mention's values."""
        return self.with_markers(form, {f"{kind}0": value for kind, value in mention.values.items()}) != form


def _agreed(answers: set[bool] | set[bool | None]) -> bool | None:
    """Return the answer if there is exactly one."""
    return next(iter(answers)) if len(answers) == 1 else None


def _labels(mention: Mention) -> set[str]:
    """Return the labels under which training counts a mention: its type of quantity, or else its kinds."""
    return {mention.quantity_type} if mention.quantity_type else set(mention.values)


def _covers(mention: Mention, word: Word) -> bool:
    return mention.start <= word.start < mention.end


def _rank(mention: Mention) -> tuple[int, int]:
    """Return a key that sorts longer mentions first, and then earlier ones."""
    length = mention.end - mention.start - _LETTERS_A_TYPO_COSTS * mention.typos
    return -length, mention.start
