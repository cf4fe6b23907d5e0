"""Finds lengths of time, such as "an hour and a half", so that they can be given in any unit."""

import re
from collections.abc import Sequence
from decimal import Decimal
from typing import NamedTuple

from semparse_core.data.quantities.quantity import FLAGS, Quantity

SECONDS_IN = {"second": 1, "minute": 60, "hour": 3600, "day": 86_400, "week": 604_800}
_ABBREVIATIONS = {"sec": "second", "min": "minute", "hr": "hour", "h": "hour"}
_UNIT = rf"(?P<unit>{'|'.join([*SECONDS_IN, *_ABBREVIATIONS])})s?\b(?P<and_a_half>[ ]and[ ]a[ ]half\b)?"
_AFTER_A_NUMBER = re.compile(rf"[-\ ]?(?:more[ ])?{_UNIT}", FLAGS)
_WITHOUT_A_NUMBER = re.compile(
    rf"""\b(?: (?P<share>half|quarter|three[-\ ]quarters)(?:[ ]of)?(?:[-\ ]an?)? | an? )[-\ ]{_UNIT}""", FLAGS
)
_SHARES = {"h": Decimal("0.5"), "q": Decimal("0.25"), "t": Decimal("0.75")}  # by their first letter
_JOINT = re.compile(r",?[ ](?:and[ ])?", FLAGS)


class Duration(NamedTuple):
    start: int  # in characters
    end: int
    seconds: Decimal


def unit_named(word: str) -> str | None:
    """Return the unit of time that a word names, as "minute" for "mins"."""
    word = word.lower().removesuffix("s")
    return word if word in SECONDS_IN else _ABBREVIATIONS.get(word)


def find_durations(text: str, quantities: Sequence[Quantity]) -> list[Duration]:
    """Return a text's lengths of time, given its quantities. "1 hour and 10 minutes" is one."""
    parts = [
        (found.start(), found, _SHARES[found["share"][0].lower()] if found["share"] else Decimal(1))
        for found in _WITHOUT_A_NUMBER.finditer(text)
    ]
    for number in quantities:
        is_count = number.kind == "number" and number.readings and not number.is_ordinal
        if is_count and (found := _AFTER_A_NUMBER.match(text, number.end)):
            parts.append((number.start, found, Decimal(number.readings[0])))
    durations: list[Duration] = []
    last_unit = 0
    for start, found, count in sorted(parts, key=lambda part: part[0]):
        if durations and start < durations[-1].end:
            continue
        unit = SECONDS_IN[str(unit_named(found["unit"]))]
        seconds = unit * (count + (_SHARES["h"] if found["and_a_half"] else 0))
        if unit < last_unit and _JOINT.fullmatch(text, durations[-1].end, start):
            start, _, before = durations.pop()
            seconds += before
        durations.append(Duration(start, found.end(), seconds))
        last_unit = unit
    return durations
