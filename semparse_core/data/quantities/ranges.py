"""Gives each end of a range what only the other end states: "2 to 3 million", "1-5 March 2024", "2 to 4 pm"."""

import re
from dataclasses import replace
from decimal import Decimal

from semparse_core.data.quantities.dates import MONTH, date_text, month_number
from semparse_core.data.quantities.digits import CURRENCY_SIGNS
from semparse_core.data.quantities.quantity import FLAGS, Quantity, number_text

_JOINER = rf"(?:[ ]?-[ ]?|[ ](?:and|to|or|through|until|till)[ ](?:the[ ])?)[{CURRENCY_SIGNS}]?"
_MONTH_BEFORE = re.compile(rf"\b{MONTH}{_JOINER}$", FLAGS)
_LONGEST_MONTH_BEFORE = len("september through the ")
_YEAR_AFTER = re.compile(r",?[ ]((?:19|20)\d\d)\b")


def with_whole_ranges(text: str, quantities: list[Quantity]) -> list[Quantity]:
    """Return the quantities, with those that begin or end a range completed from its other end."""
    completed: list[Quantity] = []
    for high in quantities:
        low = completed[-1] if completed else None
        if low and high.start < low.end:  # a year that the end of a range has taken in
            continue
        if (
            low
            and len(low.readings) == 1
            and high.readings
            and re.fullmatch(_JOINER, text[low.end : high.start], FLAGS)
        ):
            high = _last_day(text, low, high)
            completed[-1] = _first(text, low, high)
        elif month := _first_month(text, low.end if low else 0, high):
            completed.append(month)
        completed.append(high)
    return completed


def _first(text: str, low: Quantity, high: Quantity) -> Quantity:
    end = high.readings[0]
    if low.kind == "day" and high.kind == "date" and len(high.readings) == 1 and end.count("-") == 2:
        year = int(end[:4]) - (low.readings[0] > end[5:])
        return _dated(low, date_text(year, *map(int, low.readings[0].split("-"))))
    if low.kind != "number":
        return low
    if high.kind == "number":
        scaled = Decimal(low.readings[0]) * high.multiplier
        is_shared = low.multiplier == 1 < high.multiplier and not low.is_ordinal and 0 < abs(scaled) < abs(Decimal(end))
        return replace(low, readings=(number_text(scaled), *low.readings)) if is_shared else low
    count, typed_end = _small_count(low), text[high.start : high.end]
    if high.kind == "time" and 0 < count <= 12 and len(high.readings) == 1 and not typed_end[-1].isdigit():
        earlier = [hour for hour in (count % 12, count % 12 + 12) if f"{hour:02}:00" < end]
        return Quantity(low.start, low.end, "time", (f"{earlier[-1]:02}:00",)) if earlier else low
    starts_with_day = high.kind != "time" and re.match(r"\d\d?(?:st|nd|rd|th)?[ ][a-z]", typed_end, FLAGS)
    if starts_with_day and 0 < count < int(end[-2:]):
        return Quantity(low.start, low.end, high.kind, (f"{end[:-2]}{count:02}",))
    return low


def _last_day(text: str, low: Quantity, high: Quantity) -> Quantity:
    """Read the 5 of "March 1-5, 2024" as a date. After "and" it may count something, so it needs its year."""
    if low.kind != "day" or text[low.start].isdigit() or _small_count(high) <= int(low.readings[0][3:]):
        return high
    month, day = int(low.readings[0][:2]), _small_count(high)
    if year := _YEAR_AFTER.match(text, high.end):
        return _dated(replace(high, end=year.end()), date_text(int(year[1]), month, day))
    if "and" in text[low.end : high.start].lower() and not high.is_ordinal:
        return high
    return Quantity(high.start, high.end, "day", tuple(filter(None, [date_text(None, month, day)])))


def _first_month(text: str, earliest: int, high: Quantity) -> Quantity | None:
    """Read the "March" of "March to May 2024", which alone would be no date."""
    if high.kind != "date" or len(high.readings) != 1 or high.readings[0].count("-") != 1:
        return None
    name = _MONTH_BEFORE.search(text, max(earliest, high.start - _LONGEST_MONTH_BEFORE), high.start)
    if not name:
        return None
    year, last = map(int, high.readings[0].split("-"))
    month = month_number(name["month"])
    return Quantity(*name.span("month"), "date", (f"{year - (month > last)}-{month:02}",))


def _small_count(quantity: Quantity) -> int:
    """Return the value of a plain number that could be a day or an hour, or else 0."""
    is_plain = quantity.kind == "number" and not quantity.unit and re.fullmatch(r"\d\d?", quantity.readings[0])
    return int(quantity.readings[0]) if is_plain else 0


def _dated(span: Quantity, reading: str | None) -> Quantity:
    return Quantity(span.start, span.end, "date", (reading,) if reading else ())
