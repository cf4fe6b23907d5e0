"""Swaps the values in a query for markers, and back. Every other character stays as it is.

A marker is a kind of value and a number, such as `customers_name0`.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from functools import partial

from semparse_core.logic.languages import LANGUAGES
from semparse_core.sql.kinds import NUMBER
from semparse_core.sql.scopes import Query, folded_name
from semparse_core.sql.value_index import Column

NEXT = "_next"  # after a year's marker: the following year, which ends a range of dates

_SQL = LANGUAGES["sql"]
_YEAR_OF_DATE = re.compile(r"\d{4}(?=-\d\d)")


def with_markers(form: str, values: Mapping[str, str], kinds: Mapping[Column, str]) -> str:
    """Return the query with a marker in place of each of `values`, which are given by marker.

    Where a value has several markers, the kind of the column that it is compared with decides.
    """

    def marked(query: Query, index: int) -> str:
        token = query.tokens[index]
        text = string_text(token)
        value = token if text is None else text.strip("%")
        markers = [marker for marker in values if values[marker].casefold() == value.casefold()]
        if text is None:
            return next((marker for marker in markers if kind_of(marker) == NUMBER), token)
        if not markers:
            return _with_marked_year(token, values)
        wanted_kind = next((kinds[column] for column in compared_columns(query, index) if column in kinds), None)
        marker = next((marker for marker in markers if kind_of(marker) == wanted_kind), markers[0])
        quote = token[0]
        return quote + text.replace(value, marker) + quote

    return _rewrite_tokens(form, marked)


def with_values(form: str, values: Mapping[str, str]) -> str:
    """Return the query with each marker's value in its place.

    A value stays text: it is escaped, and gets quotes if the model left them out.
    """
    if not values:
        return form
    markers = re.compile(rf"(?<!\w)({'|'.join(map(re.escape, values))})({NEXT})?(?!\w)", re.IGNORECASE)

    def spelt(quote: str, change_case: Callable[[str], str], match: re.Match[str]) -> str:
        marker, is_next_year = match[1].lower(), bool(match[2])
        value = values[marker]
        if kind_of(marker) == NUMBER:
            return str(int(value) + 1) if is_next_year and value.isdigit() else value
        if quote:
            return change_case(value).replace(quote, 2 * quote)
        return "'" + value.replace("'", "''") + "'"

    def restored(query: Query, index: int) -> str:
        token = query.tokens[index]
        is_string = string_text(token) is not None
        if not is_string and not markers.fullmatch(token):
            return token
        quote = token[0] if is_string else ""
        return markers.sub(partial(spelt, quote, _case_of_column(query, index)), token)

    return _rewrite_tokens(form, restored)


def kind_of(marker: str) -> str:
    return marker.rstrip("0123456789")


def string_text(token: str) -> str | None:
    """Return the text of a string literal, or None if the token is not one."""
    quote, inside = _SQL.literal(token) or (None, "")
    return inside.replace(2 * quote, quote) if quote else None


def literals(query: Query) -> Iterator[tuple[int, str]]:
    """Yield the index and the text of each string literal."""
    for index, token in enumerate(query.tokens):
        if (text := string_text(token)) is not None:
            yield index, text


def compared_columns(query: Query, index: int) -> list[Column]:
    """Return the columns that the value at this index may be compared with, the likeliest first."""
    column_index = query.compared_column(index)
    if column_index is None:
        return []
    return [(table, folded_name(query.tokens[column_index])) for table in query.tables_of(column_index)]


def _with_marked_year(token: str, values: Mapping[str, str]) -> str:
    """Put a marker in place of the year of a quoted date, if the question has that year or the one before it."""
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
    if query.word(index - 2) != ")":
        return str
    functions = {query.word(index - 5), query.word(index - 7)}  # before `(name) =` and before `(table.name) =`
    if "LOWER" in functions:
        return str.lower
    return str.upper if "UPPER" in functions else str


def _rewrite_tokens(form: str, rewrite: Callable[[Query, int], str]) -> str:
    matches = [match for match in _SQL.lexer.finditer(form) if match.lastgroup != "comment"]
    query = Query([match[0] for match in matches])
    for index in reversed(range(len(matches))):
        form = form[: matches[index].start()] + rewrite(query, index) + form[matches[index].end() :]
    return form
