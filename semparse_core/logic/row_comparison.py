"""Compares rows, with numbers that differ only by floating-point noise counted as equal."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

Row = tuple[Any, ...]
_NOISE = 1e-12  # what adding tens of thousands of numbers in another order can change, as a share of the sum
_LARGEST_RESIDUE = 1e-9
_RESIDUE_BITS = 20
_LARGEST_EXACT = 2**53


def are_same_rows(ours: Sequence[Row], theirs: Sequence[Row], in_order: bool) -> bool:
    if len(ours) != len(theirs):
        return False
    if ours == theirs:
        return True
    ours, theirs = without_noise(ours, theirs)
    return ours == theirs if in_order else Counter(ours) == Counter(theirs)


def without_noise(*tables: Sequence[Row]) -> list[list[Row]]:
    """Replace numbers that differ only by noise by one of them, across all the tables.

    Rounding would not do, since it separates numbers that lie on either side of a digit.
    """
    standard = _standard_numbers(value for rows in tables for row in rows for value in row)
    return [[tuple(standard.get(value, value) for value in row) for row in rows] for rows in tables]


def _standard_numbers(values: Iterable[Any]) -> dict[float, float]:
    """Map each number to the smallest one that it is the same as."""
    standard: dict[float, float] = {}
    first = previous = math.nan
    for number in sorted({value for value in values if isinstance(value, int | float)}):
        if not (_is_same(first, number) and _is_same(previous, number)):
            first = number
        standard[number] = 0 if _is_residue(number) else first
        previous = number
    return standard


def _is_same(first: float, second: float) -> bool:
    if _is_exact(first) and _is_exact(second):
        return first == second
    return math.isclose(first, second, rel_tol=_NOISE)


def _is_exact(number: float) -> bool:
    return isinstance(number, int) or (number.is_integer() and abs(number) < _LARGEST_EXACT)


def _is_residue(number: float) -> bool:
    """Tell whether a number is a rounding residue, as 0.1 + 0.2 - 0.3 is.

    A residue has few significant bits, where a tiny measured value has all 53.
    """
    return abs(number) < _LARGEST_RESIDUE and (math.frexp(number)[0] * 2**_RESIDUE_BITS).is_integer()
