"""Turns a searched key into columns of a linear fit, so that each coefficient is a difference between its values."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Literal, TypeGuard

from orchestrator.study.space import Dimension, Value, size


@dataclass(frozen=True)
class Contrast:
    """A change of one key from one value to another.

    - A "line" goes from the lowest value of a number to the highest.
    - A "bend" goes from the mean of those two to the point midway between them.
    - A "choice" goes from the first of some categories to another.
    """

    key: str
    kind: Literal["line", "bend", "choice"]
    start: Value
    end: Value

    @property
    def shown_values(self) -> tuple[str, str]:
        """The values before and after the change, in words."""
        start, end = (f"{value:.3g}" if isinstance(value, float) else str(value) for value in (self.start, self.end))
        return (f"{start} and {end}", "midway") if self.kind == "bend" else (start, end)

    def column(self, dimension: Dimension, settings: Sequence[Mapping[str, Value]]) -> list[float]:
        """Return its column, with a number for each run's settings.

        A run without the key, because its condition does not hold, gets 0. The key's own values are centred on 0, so
        the effect of the key in the condition is the mean over them.
        """
        choices = len(tried_values(self.key, settings))
        return [self._code(dimension, params[self.key], choices) if self.key in params else 0.0 for params in settings]

    def variance_factor_of_one_run(self, dimension: Dimension) -> float:
        """Return its variance, times the number of runs, where runs of variance 1 are spread evenly over the values."""
        values = size(dimension)
        if self.kind == "choice":
            return 2 * values  # a difference of two means, each over 1 / values of the runs
        return 12 * (1 - 2 / (values + 1))  # 1 / the variance of codes that are evenly spaced from -1/2 to 1/2

    def _code(self, dimension: Dimension, value: Value, choices: int) -> float:
        if self.kind == "choice":
            return (value == self.end) - 1 / choices
        start, end, here = (_position(dimension, place) for place in (self.start, self.end, value))
        offset = (here - fmean((start, end))) / (end - start)  # from -1/2 to 1/2
        # A bend is a parabola that is 1 higher midway than at the ends, and whose mean over the range is 0.
        return offset if self.kind == "line" else 1 / 3 - (2 * offset) ** 2


def is_categorical(dimension: Dimension) -> TypeGuard[list[Value]]:
    """Whether it is a list that has something other than numbers."""
    return isinstance(dimension, list) and any(type(value) not in (int, float) for value in dimension)


def tried_values(key: str, settings: Sequence[Mapping[str, Value]]) -> list[Value]:
    return list(dict.fromkeys(params[key] for params in settings if key in params))


def contrasts_of(key: str, dimension: Dimension, tried: list[Value], tried_elsewhere: list[Value]) -> list[Contrast]:
    """Return the contrasts between the values that a key has had.

    A line also spans the values that were `tried_elsewhere`, on other data sets, so that their effects compare.
    """
    if len(tried) < 2:
        return []
    if is_categorical(dimension):
        first, *others = sorted(tried, key=dimension.index)
        return [Contrast(key, "choice", first, other) for other in others]
    lowest, *_, highest = sorted([*tried, *tried_elsewhere], key=lambda value: _position(dimension, value))
    line = Contrast(key, "line", lowest, highest)
    return [line, Contrast(key, "bend", lowest, highest)] if len(tried) > 2 else [line]


def _position(dimension: Dimension, value: Value) -> float:
    """Place a number on its scale. The numbers of a list, such as 16, 32 and 64, are one step apart."""
    number = float(str(value))
    if isinstance(dimension, list):
        return sum(float(str(other)) < number for other in dimension)
    return math.log(number) if dimension.log else number
