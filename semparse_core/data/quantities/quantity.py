"""A number, date or time that a text mentions."""

import re
from dataclasses import dataclass
from decimal import Decimal
from typing import Literal

Kind = Literal["number", "date", "day", "time"]
FLAGS = re.ASCII | re.IGNORECASE | re.VERBOSE  # ASCII, since in Chinese or Thai a number touches the next word
_LOOK_BACK = 40  # characters


@dataclass(frozen=True)
class Quantity:
    """A span of a text, and what it could mean.

    | kind   | A reading                                                           |
    | number | "-18", "2000000", "0.5". Typed zeros are kept, as in "02134", "1.50" |
    | date   | "2023-11-20", or "2023-11" for a month. A year alone is a number     |
    | day    | "11-20": a month and a day, with no year                            |
    | time   | "17:00", or "17:00:30"                                              |
    """

    start: int  # in characters
    end: int
    kind: Kind
    # The likeliest first. If a date's day and month could be swapped, the day-first reading comes first.
    # There is none if the span looks like a quantity but cannot be read, as 31/02/2023 or 1,20,0.
    readings: tuple[str, ...]
    # A unit, currency or time zone that touches the span, as typed. It lies outside the span, except in -$5.
    unit: str = ""
    is_ordinal: bool = False
    multiplier: int = 1  # that the span ends with, as in "2 million". The readings include it


def number_text(value: Decimal) -> str:
    """Write a number with no exponent and no needless zeros."""
    text = f"{value:f}"
    return text.rstrip("0").rstrip(".") if "." in text else text


def word_set(words: str) -> frozenset[str]:
    return frozenset(words.split())


def words_before(text: str, place: int) -> list[str]:
    """Return the last few words and marks before a place, in lower case and nearest first, and then empty strings."""
    return [*reversed(re.findall(r"[\w']+|\S", text[max(0, place - _LOOK_BACK) : place].lower())), "", ""]
