"""Says what a query takes each value of its question for, and what is doubtful about that."""

from collections.abc import Iterator

from semparse_core.base.candidate import LESS_LIKELY_THAN_NOT, Reading
from semparse_core.sql.as_stored import with_whole_values
from semparse_core.sql.kinds import DATE, NUMBER, QUANTITIES
from semparse_core.sql.linking import Marked, ValueLinker
from semparse_core.sql.markers import NEXT, kind_of, operator_before, query_of, tested_columns
from semparse_core.sql.mentions import Doubt, Mention, Values
from semparse_core.sql.query_check import absent_literals
from semparse_core.sql.scopes import Query
from semparse_core.sql.value_index import Column

_CHANCE_OF_A_WRONG_COMPARISON = 0.1


def readings_in(form: str, marked: Marked, linker: ValueLinker, values: Values) -> list[Reading]:
    """Return a reading for each of the question's mentions, and one for each other value that the database lacks.

    The form may have markers or values.
    """
    query = query_of(linker.with_markers(form, marked.entities), linker.sql)
    places: dict[tuple[str, str], int] = {}  # where the query first has each kind and value
    for index, token in enumerate(query.tokens):
        for marker in linker.marker_pattern.findall(token):
            marker = marker.lower().removesuffix(NEXT)
            places.setdefault((kind_of(marker), marked.entities.get(marker, "")), index)
    readings = [reading for mention in marked.mentions for reading in _reading(mention, marked, query, places, linker)]
    read = {reading.value for reading in readings}
    restored = with_whole_values(linker, form, marked, values)
    for column, text in absent_literals(linker, restored, values):
        if text not in read and linker.needs_database:
            chance = 1.0 if linker.kind_of_column[column] in linker.kinds_with_absent_values else LESS_LIKELY_THAN_NOT
            readings.append(Reading(text, text, ".".join(column), "the database lacks it", chance))
    return readings


def _reading(
    mention: Mention, marked: Marked, query: Query, places: dict[tuple[str, str], int], linker: ValueLinker
) -> Iterator[Reading]:
    """Yield the mention's reading, unless the query may rightly pass over it."""
    typed = marked.typed[mention.start : mention.end]
    if not mention.values:
        yield Reading(typed, None, mention.quantity_type or "value", *mention.doubt or ())
        return
    used = next((item for item in mention.values.items() if item in places), None)
    kind, value = used or next(iter(mention.values.items()))
    name = kind if kind in QUANTITIES else ".".join(linker.kinds[kind][0])
    if used is None:
        if not linker.may_be_words(marked.typed, mention) and linker.key_of(mention) not in linker.optional_values:
            yield Reading(typed, value, name, "the query does not use it", is_used=False)
        return
    columns = tested_columns(query, places[used])
    known = (column for column in columns if column in linker.known_columns or column in linker.date_format_of)
    column = next(known, None)
    doubt = (
        column and kind in (DATE, NUMBER) and _doubt_of_date(query, places[used], value, column, linker)
    ) or mention.doubt
    yield Reading(typed, value, ".".join(column) if column else name, *doubt or ())


def _doubt_of_date(query: Query, index: int, date: str, column: Column, linker: ValueLinker) -> Doubt | None:
    """Return a doubt if the query compares a date with its column in a way that the column's format does not allow."""
    date_format, operator = linker.date_format_of.get(column), operator_before(query, index)
    if date_format is None:
        return None
    is_day, is_equality = date.count("-") == 2, operator is None or query.word(operator) in ("=", "==", "!=", "<>")
    ends_with_it = query.tokens[index].startswith("'%") and kind_of(query.tokens[index][2:-1]) == NUMBER  # a year
    if not date_format.sorts_as_text and not (is_equality and is_day) and not ends_with_it:
        remark = f"the column stores dates as {date_format.layout}, which do not sort by date"
        return Doubt(remark, _CHANCE_OF_A_WRONG_COMPARISON)
    if date_format.order == "unsettled" and is_day and date[5:7] != date[8:]:
        return Doubt("the column does not show whether it has the day or the month first", LESS_LIKELY_THAN_NOT)
    return None
