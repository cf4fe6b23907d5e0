"""Swaps values and their markers in a query, leaving every other character as it is."""

import re
from collections.abc import Callable, Iterator, Mapping
from functools import partial

from semparse_core.logic.languages import LANGUAGES
from semparse_core.sql.kinds import NUMBER
from semparse_core.sql.scopes import Query, folded_name
from semparse_core.sql.value_index import Column

NEXT = "_next"  # after a year's marker: the year that follows, which ends a range of dates

_SQL = LANGUAGES["sql"]
_YEAR = re.compile(r"\d{4}(?=-\d\d)")


def kind_of(marker: str) -> str:
    return marker.rstrip("0123456789")


def text_of(token: str) -> str | None:
    """Of a literal."""
    quote, inside = _SQL.literal(token) or (None, "")
    return inside.replace(2 * quote, quote) if quote else None


def compared_columns(query: Query, at: int) -> list[Column]:
    """Those that the value at this place may be compared with, the likeliest first."""
    place = query.compared_column(at)
    return [] if place is None else [(table, folded_name(query.tokens[place])) for table in query.tables_of(place)]


def with_markers(form: str, values: Mapping[str, str], kinds: Mapping[Column, str]) -> str:
    """`values` are by their markers. Where a value has several, the column that it is compared with decides."""

    def marked(query: Query, at: int) -> str:
        token, text = query.tokens[at], text_of(query.tokens[at])
        core = token if text is None else text.strip("%")
        fitting = [marker for marker, value in values.items() if value.casefold() == core.casefold()]
        if text is None:
            return next((marker for marker in fitting if kind_of(marker) == NUMBER), token)
        wanted = [kinds[column] for column in compared_columns(query, at) if column in kinds][:1]
        if marker := next((one for one in fitting if kind_of(one) in wanted), next(iter(fitting), None)):
            return token[0] + text.replace(core, marker) + token[0]
        return _with_marked_year(token, values)

    return _rewritten(form, marked)


def with_values(form: str, values: Mapping[str, str]) -> str:
    """A value stays text: it is escaped, and gets quotes if the model left them out."""
    if not values:
        return form
    markers = re.compile(rf"(?<!\w)({'|'.join(map(re.escape, values))})({NEXT})?(?!\w)", re.IGNORECASE)

    def spelt(quote: str, case: Callable[[str], str], found: re.Match[str]) -> str:
        value = values[found[1].lower()]
        if kind_of(found[1].lower()) == NUMBER:
            return str(int(value) + 1) if found[2] and value.isdigit() else value
        return case(value).replace(quote, 2 * quote) if quote else "'" + value.replace("'", "''") + "'"

    def restored(query: Query, at: int) -> str:
        token = query.tokens[at]
        if text_of(token) is None and not markers.fullmatch(token):
            return token
        quote = "" if text_of(token) is None else token[0]
        return markers.sub(partial(spelt, quote, _case_of_column(query, at)), token)

    return _rewritten(form, restored)


def literals(query: Query) -> Iterator[tuple[int, str]]:
    return ((at, text) for at, token in enumerate(query.tokens) if (text := text_of(token)) is not None)


def _with_marked_year(token: str, values: Mapping[str, str]) -> str:
    if year := _YEAR.match(token, 1):
        numbers = {value: marker for marker, value in values.items() if kind_of(marker) == NUMBER}
        for number, ending in ((year[0], ""), (str(int(year[0]) - 1), NEXT)):
            if number in numbers:
                return token[0] + numbers[number] + ending + token[year.end() :]
    return token


def _case_of_column(query: Query, at: int) -> Callable[[str], str]:
    """In `LOWER(name) = 'x'`, the database's own spelling would match nothing."""
    functions = {query.word(at - 5), query.word(at - 7)} if query.word(at - 2) == ")" else set()
    return str.lower if "LOWER" in functions else str.upper if "UPPER" in functions else str


def _rewritten(form: str, rewrite: Callable[[Query, int], str]) -> str:
    found = [one for one in _SQL.lexer.finditer(form) if one.lastgroup != "comment"]
    query = Query([one[0] for one in found])
    for at in reversed(range(len(found))):
        form = form[: found[at].start()] + rewrite(query, at) + form[found[at].end() :]
    return form
