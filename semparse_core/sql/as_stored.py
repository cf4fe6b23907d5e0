"""Writes a query's values whole, and as their columns store them: a date in its format, a text in each letter case.

A day, a month or a year is a period. Where a column is finer than that, the period becomes its start, its end or both,
since "after March" begins in April.
"""

import re
from calendar import monthrange
from collections.abc import Iterator, Mapping
from functools import partial
from typing import NamedTuple

from semparse_core.data.quantities import DateFormat
from semparse_core.sql.language import Sql
from semparse_core.sql.linking import Marked, ValueLinker
from semparse_core.sql.markers import (
    columns_in_date_function,
    compared_columns,
    literals,
    operator_before,
    query_of,
    rewrite_tokens,
    tested_columns,
    with_values,
)
from semparse_core.sql.mentions import Values
from semparse_core.sql.query_check import absent_literals
from semparse_core.sql.scopes import Query
from semparse_core.sql.typed_words import TypedQuestion
from semparse_core.sql.value_index import Column, ColumnValues, value_key

Changes = dict[int, str]  # new text for some of a query's tokens, by their indexes

_DATE = re.compile(r"(?P<period>[12]\d{3}(?:-(?:0[1-9]|1[0-2])(?:-\d\d)?)?)(?P<rest>%| .*)?")
_EQUAL, _UNEQUAL = ("=", "=="), ("!=", "<>")
_OF_DATE_FUNCTION = DateFormat("YYYY-MM-DD", "year-first")


class _Date(NamedTuple):
    """A date in a query, and the column that it is compared with."""

    place: int  # the index of its token
    period: str  # YYYY, YYYY-MM or YYYY-MM-DD
    rest: str  # a wildcard, or a time of day
    column: Column
    format: DateFormat


def with_whole_values(linker: ValueLinker, form: str, marked: Marked, values: Values) -> str:
    """Return the query with the question's values, whole, in place of their markers."""
    query = with_values(form, marked.entities, linker.language, linker.column_names)
    return _with_whole_names(linker, query, marked, values)


def as_stored(linker: ValueLinker, form: str, values: Values) -> str:
    """Return the query with each value as the column that it is compared with has it."""
    sql, changes = linker.sql, Changes()
    query = query_of(form, sql)
    for index, text in unindexed_literals(linker, form):
        spellings = [known for known in linker.unindexed_texts if known.casefold() == text.casefold()]
        if len(spellings) == 1 and spellings != [text]:
            changes[index] = sql.string_literal(spellings[0])
    for index, text in literals(query, sql.name):
        columns = (_values_of(linker, column, values) for column in compared_columns(query, index))
        if column_values := next(filter(None, columns), None):
            changes |= _in_each_case(query, index, text, column_values, sql)
    for date in _dates(query, sql, linker.date_format_of):
        # The user's own bounds are followed, but equality with a bare period would never find a row.
        is_bound = query.word(date.place - 1) not in (*_EQUAL, *_UNEQUAL, "LIKE", "ILIKE")
        as_range = {} if is_bound and date.column in linker.columns_without_ranges else _as_range(query, date, sql)
        changes |= as_range or _in_format(date, sql)
    return rewrite_tokens(form, lambda _, index: changes.get(index, query.tokens[index]), sql) if changes else form


def columns_given_ranges(linker: ValueLinker, form: str) -> list[Column]:
    """Return the columns for which `as_stored` would change what this query asks for."""
    query, sql = query_of(form, linker.sql), linker.sql
    return [date.column for date in _dates(query, sql, linker.date_format_of) if _as_range(query, date, sql)]


def unindexed_literals(linker: ValueLinker, form: str) -> Iterator[tuple[int, str]]:
    """Yield the index and the text of each word that must equal an expression, whose values are not looked up."""
    query = query_of(form, linker.sql)
    for index, text in literals(query, linker.language):
        is_word = query.tokens[index][0] == "'" and any(map(str.isalpha, text))
        if is_word and query.word(index - 1) == "=" and query.compared_column(index) is None:
            yield index, text


def letter_cases(text: str, column: ColumnValues) -> list[str]:
    """Return the column's values that differ from this text in letter case at most."""
    return sorted(value for value in column.spellings(value_key(text)) if value.casefold() == text.casefold())


def _with_whole_names(linker: ValueLinker, form: str, marked: Marked, values: Values) -> str:
    """Complete each absent value of which the query has copied only a part, such as 'New' of New Zealand."""
    question, is_free = TypedQuestion(marked.typed), partial(linker.is_free, mentions=marked.mentions)
    for _, text in list(absent_literals(linker, form, values)):
        copied = re.search(rf"(?<!\w)(?:\w+[-/])*{re.escape(text)}(?:[-/]\w+)*(?!\w)", marked.typed)
        is_whole = any(text == marked.typed[mention.start : mention.end] for mention in marked.mentions)
        if copied and question.is_typed_as_name(*copied.span()) and not is_whole:
            start, end = question.widened(*copied.span(), is_free, is_free)
            form = form.replace(linker.sql.string_literal(text), linker.sql.string_literal(marked.typed[start:end]))
    return form


def _values_of(linker: ValueLinker, column: Column, values: Values) -> ColumnValues | None:
    """Return one column's values, if it holds text and the database is at hand."""
    kind = linker.kind_of_column.get(column)
    if kind is None or not linker.needs_database or not values.get(kind):
        return None
    return values[kind][linker.kinds[kind].index(column)]


def _in_each_case(query: Query, index: int, text: str, column: ColumnValues, sql: Sql) -> Changes:
    """Widen a comparison with a text to all the letter cases that the column has it in."""
    operator = query.word(index - 1)
    is_in_list = operator not in (*_EQUAL, *_UNEQUAL)
    listed = {other for _, other in literals(query, sql.name)} if is_in_list else set()
    cases = letter_cases(text, column)
    if not cases or listed.issuperset(cases) or cases == [text] or query.word(index + 1) in ("||", "COLLATE", "::"):
        return {}
    if is_in_list and query.word(index - 1) == "," and query.tokens[index - 2] == query.tokens[index]:
        return {index - 1: "", index: ""}  # the model has learned to list one item for each letter case
    written = ", ".join(map(sql.string_literal, cases))
    if is_in_list or len(cases) == 1:
        return {index: written}
    return {index - 1: " IN " if operator in _EQUAL else " NOT IN ", index: f"({written})"}


def _dates(query: Query, sql: Sql, date_formats: Mapping[Column, DateFormat]) -> Iterator[_Date]:
    for index, text in literals(query, sql.name):
        date = _DATE.fullmatch(text)
        if date is None:
            continue
        through_function = columns_in_date_function(query, index)
        for column in through_function or tested_columns(query, index):
            if column in date_formats:
                date_format = _OF_DATE_FUNCTION if through_function else date_formats[column]
                yield _Date(index, date["period"], date["rest"] or "", column, date_format)
                break


def _in_format(date: _Date, sql: Sql) -> Changes:
    written = date.format.write(date.period) or date.period
    return {} if written == date.period else {date.place: sql.string_literal(written + date.rest)}


def _as_range(query: Query, date: _Date, sql: Sql) -> Changes:
    """Return the changes that make a comparison cover the whole of a period. There are none if it does so already."""
    operator = operator_before(query, date.place)
    is_day, has_days = date.period.count("-") == 2, "D" in date.format.layout
    is_coarser = date.format.has_time if is_day else has_days
    if operator is None or not is_coarser or not date.format.sorts_as_text or date.rest not in ("", "%"):
        return {}
    if query.word(operator) in ("LIKE", "ILIKE"):
        start = date.format.write(date.period) or date.period
        return {} if date.rest else {date.place: sql.string_literal(f"{start}%")}
    first_day, last_day = _first_and_last_day(date.period)
    first = sql.string_literal(date.format.write(first_day) or first_day)
    last = sql.string_literal((date.format.write(last_day) or last_day) + _end_of_day(date.format, sql))
    if query.word(operator) in (*_EQUAL, *_UNEQUAL):
        between = " BETWEEN " if query.word(operator) in _EQUAL else " NOT BETWEEN "
        return {operator: between, date.place: f"{first} AND {last}"}
    ends_range = query.word(operator) in (">", "<=") or operator < date.place - 1
    bound = last if ends_range else first
    return {} if bound == query.tokens[date.place] else {date.place: bound}


def _first_and_last_day(period: str) -> tuple[str, str]:
    year, month, day = [*period.split("-"), "", ""][:3]
    last_month = month or "12"
    last_day = day or monthrange(int(year), int(last_month))[1]
    return f"{year}-{month or '01'}-{day or '01'}", f"{year}-{last_month}-{last_day}"


def _end_of_day(date_format: DateFormat, sql: Sql) -> str:
    """Return what makes a day's date its last moment. As text, the T sorts after a space, so it suits either form."""
    if not date_format.has_time:
        return ""
    return "T23:59:59.999999" if sql.dialect == "sqlite" else " 23:59:59.999999"
