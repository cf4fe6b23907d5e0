"""Finds all the quantities of a text."""

import re
import unicodedata
from dataclasses import replace

from semparse_core.data.quantities.dates import possible_dates
from semparse_core.data.quantities.numbers import find_numbers, without_overlaps
from semparse_core.data.quantities.quantity import Quantity
from semparse_core.data.quantities.ranges import with_whole_ranges
from semparse_core.data.quantities.times import possible_times

_PLAIN_MARKS = str.maketrans("\u2010\u2011\u2012\u2013\u2212\uff0d\u2019\u066b\u066c\uff0e\t\n", "------'.,.  ")
_OTHER_DIGIT = re.compile(r"(?![0-9])\d")
_OTHER_SPACE = re.compile(r"(?<!\d)[^\S ]|[^\S ](?!\d{3}(?!\d))")  # but not one that separates thousands


def find_quantities(text: str) -> list[Quantity]:
    """Return the numbers, dates and times of a text, in reading order. They do not overlap."""
    text = _plain(text)
    if "  " not in text:
        return _in_plain_text(text)
    places = [place for place in range(len(text)) if not text.startswith("  ", place)]
    found = _in_plain_text("".join(text[place] for place in places))
    return [replace(quantity, start=places[quantity.start], end=places[quantity.end - 1] + 1) for quantity in found]


def _in_plain_text(text: str) -> list[Quantity]:
    dates_and_times = without_overlaps([*possible_dates(text), *possible_times(text)])
    rest = text
    for found in dates_and_times:  # the bracket keeps a hyphen after it from being a sign
        rest = rest[: found.start] + "|" * (found.end - found.start - 1) + ")" + rest[found.end :]
    return with_whole_ranges(text, without_overlaps([*dates_and_times, *find_numbers(rest)]))


def _plain(text: str) -> str:
    """Give each digit, dash and space its ASCII form. Every character keeps its place."""
    text = text.translate(_PLAIN_MARKS)
    if text.isascii():
        return text
    return _OTHER_SPACE.sub(" ", _OTHER_DIGIT.sub(lambda digit: str(unicodedata.digit(digit[0])), text))
