"""Finds whole numbers in a text: joins the parts of one, and gives each its sign."""

import re
from collections.abc import Iterable
from dataclasses import replace
from decimal import Decimal
from itertools import pairwise

from semparse_core.data.quantities.digits import CURRENCY_SIGNS, numbers_in_digits
from semparse_core.data.quantities.number_words import COMPARISONS, is_pronoun, numbers_in_words
from semparse_core.data.quantities.quantity import FLAGS, Quantity, number_text, words_before

_SIGN = re.compile(
    rf"(?:(?<![\w%°)+-])(?P<mark>[-+])(?P<gap>[ ])?"
    rf"|(?:(?<=\d-)|(?<=\bbelow))-|\b(?P<word>minus|negative)[ ])[{CURRENCY_SIGNS}]?$",
    FLAGS,
)
_BELOW_ZERO = re.compile(r"(?:°[cf]?|[ ]degrees?)?[ ]below[ ]zero\b", FLAGS)
_BEFORE_UPPER_END = re.compile(rf"(?:[ ][a-z]+)?[ ](?:and|to)[ ][{CURRENCY_SIGNS}]?", FLAGS)  # a unit may come first
_MOST_PARTS = 8  # of a range in words
_CENTURIES = ("17", "18", "19", "20")


def find_numbers(text: str) -> list[Quantity]:
    """Return the numbers of a text, in reading order."""
    parts = without_overlaps([*numbers_in_digits(text), *numbers_in_words(text)])
    numbers = [number for number in _joined(text, parts) if not is_pronoun(text, number)]
    signed: list[Quantity] = []
    for number in numbers:
        if not signed or number.start >= signed[-1].end:
            signed.append(_signed(text, number, signed[-1].end if signed else None))
    return signed


def without_overlaps(quantities: Iterable[Quantity]) -> list[Quantity]:
    """Put quantities in reading order. Of two that overlap, keep the one that starts first, or else the longer."""
    kept: list[Quantity] = []
    for quantity in sorted(quantities, key=lambda quantity: (quantity.start, -quantity.end)):
        if not kept or quantity.start >= kept[-1].end:
            kept.append(quantity)
    return kept


def _joined(text: str, parts: list[Quantity]) -> list[Quantity]:
    """Join neighbours that are one number, as "two million", "three hundred" and "five thousand" are."""
    numbers: list[Quantity] = []
    for place, part in enumerate(parts):
        numbers.append(part)
        while len(numbers) > 1 and (whole := _as_one(text, *numbers[-2:])):
            if _are_ends_of_range(text, numbers[-2], numbers[-1], whole, parts[place + 1 : place + _MOST_PARTS]):
                break
            numbers[-2:] = [whole]
    return numbers


def _are_ends_of_range(text: str, left: Quantity, right: Quantity, whole: Quantity, later: list[Quantity]) -> bool:
    """Tell whether the "and" between two parts belongs to a "between", as in "between one hundred and five thousand".

    It is within a number if a later "and" brings the upper end, as in "between one hundred and five and two hundred".
    """
    if text[left.end : right.start].lower() != " and " or words_before(text, left.start)[0] != "between":
        return False
    for place, (before, part) in enumerate(pairwise([right, *later])):
        gap = text[before.end : part.start]
        if _BEFORE_UPPER_END.fullmatch(gap):
            upper = _joined(text, later[place:])[0]
            return _value(left) < _value(right) and _value(upper) < _value(whole)
        if gap not in (" ", "-", ", "):
            break
    return True


def _value(number: Quantity) -> Decimal:
    return Decimal(number.readings[0] if number.readings else 0)


def _as_one(text: str, left: Quantity, right: Quantity) -> Quantity | None:
    gap, phrase = text[left.end : right.start].lower(), text[left.start : right.end]
    if gap not in (" ", "-", " and ", ", ") or len(left.readings) != 1 or len(right.readings) != 1 or left.is_ordinal:
        return None
    first, second = Decimal(left.readings[0]), Decimal(right.readings[0])
    whole = replace(right, start=left.start)
    is_in_words = not any(map(str.isdigit, phrase))
    if left.multiplier >= 100:
        if not is_in_words and (gap != " " or second < 100):  # "2 thousand 5 star hotels"
            return None
        if second < left.multiplier:
            return replace(whole, readings=(number_text(first + second),))
        if right.multiplier > left.multiplier and second < left.multiplier * right.multiplier:
            # "two hundred" and "five thousand": the thousands are those of the last group, and not of any millions.
            group = first % right.multiplier
            total = first - group + group * right.multiplier + second
            return replace(whole, readings=(number_text(total),))
        return None
    if gap != " " or not is_in_words or right.is_ordinal or text.startswith("-", right.end):
        return None
    if left.readings[0] in _CENTURIES and 10 <= second < 100:  # a year
        return replace(whole, readings=(left.readings[0] + right.readings[0],))
    return replace(whole, readings=())  # "two fifty"


def _signed(text: str, number: Quantity, previous_end: int | None) -> Quantity:
    """Extend a number over its sign. The hyphen of a range and the "minus" of a subtraction are not signs."""
    sign = _SIGN.search(text, max(previous_end or 0, number.start - len("negative $")), number.start)
    if sign is None:
        below_zero = _BELOW_ZERO.match(text, number.end)
        return _negated(replace(number, end=below_zero.end(), unit="")) if below_zero else number
    if sign["gap"] and words_before(text, sign.start())[0] not in COMPARISONS:
        return number
    if sign["word"] and previous_end is not None and not text[previous_end : sign.start()].strip():
        return number
    number = replace(number, start=sign.start())
    return number if sign["mark"] == "+" else _negated(number)


def _negated(number: Quantity) -> Quantity:
    return replace(number, readings=tuple(f"-{text}" if Decimal(text) else text for text in number.readings))
