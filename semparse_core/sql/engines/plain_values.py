"""Turns a driver's values into those that SQLite has, so that every engine's answers compare and print alike."""

import datetime
import json
import math
from decimal import Decimal
from typing import Any


def plain_value(value: Any) -> Any:
    """Return a value as None, a truth value, a number, text or bytes. A date is ISO text, and a list is JSON."""
    if value is None or isinstance(value, str | int | bytes):
        return value
    if isinstance(value, Decimal):
        if value.is_finite() and value == value.to_integral_value():
            return int(value)
        value = float(value)
    if isinstance(value, float):
        return "NaN" if math.isnan(value) else value  # which is not equal to itself
    if isinstance(value, datetime.datetime):
        return value.isoformat(" ")
    if isinstance(value, memoryview | bytearray):
        return bytes(value)
    if isinstance(value, list | tuple | dict):
        return json.dumps(_nested(value), ensure_ascii=False, default=bytes.hex)
    return str(value)


def _nested(value: Any) -> Any:
    if isinstance(value, dict):
        return {str(key): _nested(inner) for key, inner in value.items()}
    return list(map(_nested, value)) if isinstance(value, list | tuple) else plain_value(value)
