"""Writes a query's values as their columns store them: a date in its format, and a text in each of its letter cases."""

import re
from calendar import monthrange
from collections.abc import Callable, Mapping

from semparse_core.data.quantities import DateFormat
from semparse_core.sql.language import Sql
from semparse_core.sql.markers import (
    compared_columns,
    literals,
    operator_before,
    query_of,
    rewrite_tokens,
    tested_columns,
)
from semparse_core.sql.scopes import Query
from semparse_core.sql.value_index import Column, ColumnValues, value_key

_DATE = re.compile(r"(\d{4})-(0[1-9]|1[0-2])(-\d\d)?(%| .*)?")
_EQUAL, _UNEQUAL = ("=", "=="), ("!=", "<>")


def as_stored(
    form: str, sql: Sql, values_of: Callable[[Column], ColumnValues | None], date_formats: Mapping[Column, DateFormat]
) -> str:
    """Return the query with each value as the column that it is compared with has it."""
    query = query_of(form, sql)
    changes: dict[int, str] = {}  # new text for some of the tokens
    for index, text in literals(query, sql.name):
        if date_format := next(filter(None, map(date_formats.get, tested_columns(query, index))), None):
            changes |= _in_format(query, index, text, date_format, sql)
        elif column := next(filter(None, map(values_of, compared_columns(query, index))), None):
            changes |= _in_each_case(query, index, text, column, sql)
    return rewrite_tokens(form, lambda _, index: changes.get(index, query.tokens[index]), sql) if changes else form


def letter_cases(text: str, column: ColumnValues) -> list[str]:
    """Return the column's values that differ from this text in letter case at most."""
    return sorted(value for value in column.spellings(value_key(text)) if value.casefold() == text.casefold())


def _in_each_case(query: Query, index: int, text: str, column: ColumnValues, sql: Sql) -> dict[int, str]:
    """Widen a comparison with a text to all the letter cases that the column has it in."""
    operator = query.word(index - 1)
    is_in_list = operator not in (*_EQUAL, *_UNEQUAL)
    listed = {other for _, other in literals(query, sql.name)} if is_in_list else set()
    cases = letter_cases(text, column)
    if not cases or listed.issuperset(cases) or cases == [text] or query.word(index + 1) in ("||", "COLLATE", "::"):
        return {}
    written = ", ".join(map(sql.string_literal, cases))
    if is_in_list or len(cases) == 1:
        return {index: written}
    return {index - 1: " IN " if operator in _EQUAL else " NOT IN ", index: f"({written})"}


def _in_format(query: Query, index: int, text: str, date_format: DateFormat, sql: Sql) -> dict[int, str]:
    """Write a date in the column's format. Where the column has days, a month becomes its first or last, or both."""
    date = _DATE.fullmatch(text)
    if date is None:
        return {}
    year, month, day, rest = date.groups("")
    operator = operator_before(query, index)

    def written(of_month: str) -> str:
        reading = f"{year}-{month}{of_month}"
        return sql.string_literal((date_format.write(reading) or reading) + rest)

    if day or rest or "D" not in date_format.layout or operator is None:
        return {index: written(day)} if written(day) != sql.string_literal(text) else {}
    last_day = f"-{monthrange(int(year) or 1, int(month))[1]}"
    first, last = written("-01"), written(last_day)
    if date_format.has_time:
        last = f"{last[:-1]} 23:59:59'"
    if query.word(operator) in (*_EQUAL, *_UNEQUAL):
        between = " BETWEEN " if query.word(operator) in _EQUAL else " NOT BETWEEN "
        return {operator: between, index: f"{first} AND {last}"}
    return {index: last if query.word(operator) in (">", "<=") or operator < index - 1 else first}
