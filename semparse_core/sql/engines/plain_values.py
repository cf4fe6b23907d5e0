"""Turns a driver's values into those that SQLite has, so that every engine's answers compare and print alike."""

import datetime
import json
import math
from decimal import Decimal
from typing import Any

# A quotient has more digits than any float, and must stay a number to be compared with one. So a float may round a
# decimal, but not within its first four places, which hold any amount of money.
_LARGEST_ROUNDING = Decimal("0.00005")


def plain_value(value: Any, exact: bool = True) -> Any:
    """Return a value as None, a truth value, a number, text or bytes. A date is ISO text, and a list is JSON.

    If `exact`, a decimal that is too long for a float is given as its digits, in text.
    """
    if value is None or isinstance(value, str | int | bytes):
        return value
    if isinstance(value, Decimal):
        if value.is_finite() and value == value.to_integral_value():
            return int(value)
        if exact and value.is_finite() and abs(Decimal(repr(float(value))) - value) >= _LARGEST_ROUNDING:
            return f"{value:f}".rstrip("0")
        value = float(value)
    if isinstance(value, float):
        return "NaN" if math.isnan(value) else value  # which is not equal to itself
    if isinstance(value, datetime.datetime):
        return value.isoformat(" ")
    if isinstance(value, datetime.timedelta):
        return _as_clock_time(value)
    if isinstance(value, memoryview | bytearray):
        return bytes(value)
    if isinstance(value, list | tuple | dict):
        return json.dumps(_nested(value), ensure_ascii=False, default=bytes.hex)
    return str(value)


def _as_clock_time(duration: datetime.timedelta) -> str:
    """Write a duration as MySQL writes a TIME, such as -01:00:00 or 26:30:00."""
    hours, rest = divmod(abs(duration), datetime.timedelta(hours=1))
    sign = "-" if duration < datetime.timedelta() else ""
    return f"{sign}{hours:02}:{str(rest).removeprefix('0:')}"


def _nested(value: Any) -> Any:
    if isinstance(value, dict):
        return {str(key): _nested(inner) for key, inner in value.items()}
    return list(map(_nested, value)) if isinstance(value, list | tuple) else plain_value(value)
