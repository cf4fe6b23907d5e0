"""Swaps the values in a query for markers, and back. Every other character stays as it is.

A marker is a kind of value and a number, such as `customers_name0`. A date's marker stands for the date as YYYY-MM-DD,
however its column stores it.
"""

import re
from collections.abc import Callable, Container, Iterator, Mapping
from decimal import Decimal
from functools import lru_cache, partial
from types import MappingProxyType

from semparse_core.data.quantities import DateFormat
from semparse_core.sql.kinds import DATE, NUMBER, TIME
from semparse_core.sql.language import Sql, sql_language
from semparse_core.sql.scopes import Query, folded_name, is_name
from semparse_core.sql.value_index import Column

NEXT = "_next"  # after a year's marker: the following year, which ends a range of dates
NO_DATE_FORMATS: Mapping[Column, DateFormat] = MappingProxyType({})

_YEAR_OF_DATE = re.compile(r"\d{4}(?=[-/]\d\d)")
_INTERVAL = re.compile(r"(?i)('[-+]?)(\d+)( (?:second|minute|hour|day|week|month|year)s?')")
_NUMERAL = re.compile(r"-?\d+(?:\.\d+)?")
_COMPARISONS = ("=", "==", "!=", "<>", "<", "<=", ">", ">=", "LIKE", "ILIKE", "BETWEEN")
_BEFORE_A_SIGN = (*_COMPARISONS, "AND", "(", ",", "THEN", "ELSE")


def with_markers(
    form: str,
    values: Mapping[str, str],
    kinds: Mapping[Column, str],
    language: str = "sql",
    date_formats: Mapping[Column, DateFormat] = NO_DATE_FORMATS,
) -> str:
    """Return the query with a marker in place of each of `values`, which are given by marker.

    Where a value has several markers, the kind of the column that it is compared with decides.
    """
    sql = sql_language(language)
    numbers = {Decimal(value): marker for marker, value in reversed(list(values.items())) if _is_number(marker, value)}

    def is_marked_sign(query: Query, index: int) -> bool:
        signed = query.word(index) + query.word(index + 1)
        is_negative = query.word(index) == "-" and query.word(index - 1) in _BEFORE_A_SIGN
        return is_negative and _NUMERAL.fullmatch(signed) is not None and Decimal(signed) in numbers

    def marked(query: Query, index: int) -> str:
        token = query.tokens[index]
        text = sql.string_value(token)
        if is_marked_sign(query, index):
            return ""
        if text is None and not token[0].isdigit():
            return token
        date_format = next(filter(None, map(date_formats.get, tested_columns(query, index))), None)
        date = date_format.read(token if text is None else text) if date_format and not date_format.has_time else None
        if marker := next((marker for marker in values if kind_of(marker) == DATE and values[marker] == date), None):
            return f"'{marker}'"
        if text is None:
            number = "-" * is_marked_sign(query, index - 1) + token
            return numbers.get(Decimal(number), token) if _NUMERAL.fullmatch(number) else token
        value = text.strip("%")
        markers = [marker for marker in values if values[marker].casefold() == value.casefold()]
        if not markers:
            return _with_marked_start(token, values)
        wanted_kind = next((kinds[column] for column in compared_columns(query, index) if column in kinds), None)
        marker = next((marker for marker in markers if kind_of(marker) == wanted_kind), markers[0])
        quote = '"' if token[0] == '"' else "'"
        return quote + text.replace(value, marker) + quote

    return rewrite_tokens(form, marked, sql)


def with_values(form: str, values: Mapping[str, str], language: str = "sql", column_names: Container[str] = ()) -> str:
    """Return the query with each marker's value in its place.

    A value stays text: it is escaped, and gets quotes if the model left them out. It keeps the model's double quotes
    unless they would make it one of the `column_names`.
    """
    if not values:
        return form
    sql = sql_language(language)
    markers = re.compile(rf"(?<!\w)({'|'.join(map(re.escape, values))})({NEXT})?(?!\w)", re.IGNORECASE)

    def spelt(change_case: Callable[[str], str], match: re.Match[str]) -> str:
        value, is_next_year = values[match[1].lower()], bool(match[2])
        return str(int(value) + 1) if is_next_year and value.isdigit() else change_case(value)

    def restored(query: Query, index: int) -> str:
        token = query.tokens[index]
        text = sql.string_value(token)
        if text is None and (match := markers.fullmatch(token)):
            value = spelt(str, match)
            if not _is_number(match[1].lower(), value):
                return sql.string_literal(value)
            return f"({value})" if query.word(index - 1) == "-" and value[0] == "-" else value  # -- starts a comment
        if text is None or not markers.search(text):
            return token
        text = markers.sub(partial(spelt, _case_of_column(query, index)), text)
        keeps_quotes = token[0] == '"' and not set(text) & set('"\\') and text.lower() not in column_names
        return f'"{text}"' if keeps_quotes else sql.string_literal(text)

    return rewrite_tokens(form, restored, sql)


@lru_cache(maxsize=256)  # a candidate passes through several checks
def query_of(form: str, sql: Sql) -> Query:
    """Return the query's tokens with their scopes."""
    return Query(sql.tokens(form))


def kind_of(marker: str) -> str:
    return marker.rstrip("0123456789")


def literals(query: Query, language: str = "sql") -> Iterator[tuple[int, str]]:
    """Yield the index and the text of each string literal."""
    sql = sql_language(language)
    for index, token in enumerate(query.tokens):
        if (text := sql.string_value(token)) is not None:
            yield index, text


def compared_columns(query: Query, index: int) -> list[Column]:
    """Return the columns that the value at this index may have to equal or differ from, the likeliest first."""
    return _columns_at(query, query.compared_column(index))


def tested_columns(query: Query, index: int) -> list[Column]:
    """Return the columns that the value at this index may be compared with by any operator, the likeliest first."""
    operator = operator_before(query, index)
    if operator is None:
        return compared_columns(query, index)
    column = operator - 1 - (query.word(operator - 1) == "NOT")
    return _columns_at(query, column if column >= 0 and is_name(query.tokens[column]) else None)


def columns_in_date_function(query: Query, index: int) -> list[Column]:
    """Return the columns whose `DATE(column)` the value at this index may be compared with."""
    operator = operator_before(query, index)
    if operator is None or query.word(operator - 1) != ")":
        return []
    is_date = "DATE" in (query.word(operator - 4), query.word(operator - 6))  # the second is before (table.column)
    return _columns_at(query, operator - 2 if is_date else None)


def operator_before(query: Query, index: int) -> int | None:
    """Return the index of the operator that has this value on its right, or None if it has none or is in a list."""
    if query.word(index - 1) == "AND" and query.word(index - 3) == "BETWEEN":
        return index - 3
    return index - 1 if query.word(index - 1) in _COMPARISONS else None


def rewrite_tokens(form: str, rewrite: Callable[[Query, int], str], sql: Sql) -> str:
    """Return the query with each token as `rewrite` gives it. The text between the tokens is kept."""
    matches = [match for match in sql.lexer.finditer(form) if match.lastgroup != "comment"]
    query = query_of(form, sql)
    for index in reversed(range(len(matches))):
        before, new, after = form[: matches[index].start()], rewrite(query, index), form[matches[index].end() :]
        # A word that takes the place of a sign brings the spaces that it may need.
        new = new.removeprefix(" ") if before.endswith(" ") else new
        form = before + (new.removesuffix(" ") if after.startswith(" ") else new) + after
    return form


def _is_number(marker: str, value: str) -> bool:
    return kind_of(marker) == NUMBER and _NUMERAL.fullmatch(value) is not None


def _columns_at(query: Query, index: int | None) -> list[Column]:
    return [] if index is None else [(table, folded_name(query.tokens[index])) for table in query.tables_of(index)]


def _with_marked_start(token: str, values: Mapping[str, str]) -> str:
    """Put a marker at the start of a quoted date or time, if the question has its day, its month or its year.

    The year after one of the question's is marked too, and so is the number of an interval such as '30 days'.
    """
    if interval := _INTERVAL.fullmatch(token):
        matching = (marker for marker, value in values.items() if kind_of(marker) == NUMBER and value == interval[2])
        return interval[1] + next(matching, interval[2]) + interval[3]
    for marker, value in values.items():
        rest = token[1 + len(value) :]
        if kind_of(marker) in (DATE, TIME) and token[1:].startswith(value) and not rest[:1].isalnum():
            return token[0] + marker + rest
    if year := _YEAR_OF_DATE.match(token, 1):
        markers = {value: marker for marker, value in values.items() if kind_of(marker) == NUMBER}
        for number, ending in ((year[0], ""), (str(int(year[0]) - 1), NEXT)):
            if number in markers:
                return token[0] + markers[number] + ending + token[year.end() :]
    return token


def _case_of_column(query: Query, index: int) -> Callable[[str], str]:
    """Return the change of letter case that the query applies to the column that this value is compared with.

    In `LOWER(name) = 'x'`, the database's own spelling would match nothing.
    """
    while query.word(index - 1) == "," and index > 2:  # back to the first item of a list
        index -= 2
    if query.word(index - 1) == "(" and query.word(index - 2) == "IN":
        index -= 1 + (query.word(index - 3) == "NOT")
    if query.word(index - 2) != ")":
        return str
    functions = {query.word(index - 5), query.word(index - 7)}  # before `(name) =` and before `(table.name) =`
    if "LOWER" in functions:
        return str.lower
    return str.upper if "UPPER" in functions else str
