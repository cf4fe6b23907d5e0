"""Writes a query's values as their columns store them: a date in its format, and a text in each of its letter cases.

A day, a month or a year is a period. Where a column is finer than that, the period becomes its start, its end or both,
since "after March" begins in April.
"""

import re
from calendar import monthrange
from collections.abc import Callable, Container, Iterator, Mapping
from typing import NamedTuple

from semparse_core.data.quantities import DateFormat
from semparse_core.sql.language import Sql
from semparse_core.sql.markers import (
    columns_in_date_function,
    compared_columns,
    literals,
    operator_before,
    query_of,
    rewrite_tokens,
    tested_columns,
)
from semparse_core.sql.scopes import Query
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


def as_stored(
    form: str,
    sql: Sql,
    values_of: Callable[[Column], ColumnValues | None],
    date_formats: Mapping[Column, DateFormat],
    without_ranges: Container[Column] = (),
) -> str:
    """Return the query with each value as the column that it is compared with has it."""
    query, changes = query_of(form, sql), Changes()
    for date in _dates(query, sql, date_formats):
        # The user's own bounds are followed, but equality with a bare period would never find a row.
        is_bound = query.word(date.place - 1) not in (*_EQUAL, *_UNEQUAL, "LIKE", "ILIKE")
        as_range = {} if is_bound and date.column in without_ranges else _as_range(query, date, sql)
        changes |= as_range or _in_format(date, sql)
    for index, text in literals(query, sql.name):
        if column := next(filter(None, map(values_of, compared_columns(query, index))), None):
            changes = _in_each_case(query, index, text, column, sql) | changes
    return rewrite_tokens(form, lambda _, index: changes.get(index, query.tokens[index]), sql) if changes else form


def columns_given_ranges(form: str, sql: Sql, date_formats: Mapping[Column, DateFormat]) -> list[Column]:
    """Return the columns for which `as_stored` would change what this query asks for."""
    query = query_of(form, sql)
    return [date.column for date in _dates(query, sql, date_formats) if _as_range(query, date, sql)]


def letter_cases(text: str, column: ColumnValues) -> list[str]:
    """Return the column's values that differ from this text in letter case at most."""
    return sorted(value for value in column.spellings(value_key(text)) if value.casefold() == text.casefold())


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
