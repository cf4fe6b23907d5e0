"""The search space: for each dotted key, a list of choices or a range.

A conditional key is searched only where other keys, its parents, have certain values. Elsewhere a point of the space
lacks it, and the trial takes the key's value from the fixed settings.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from typing import Any, Self

from pydantic import model_validator

from semparse_core.base.config import Config

Value = bool | int | float | str | None
Params = dict[str, Value]  # a point of the space
_MOST_PROBES = 64


class Range(Config):
    """The numbers from `min` to `max`. Without a step, a range of fractions is continuous."""

    min: int | float
    max: int | float
    step: int | float | None = None
    log: bool = False

    @model_validator(mode="after")
    def _is_not_empty(self) -> Self:
        if self.min > self.max:
            raise ValueError(f"the range is empty: min {self.min} is above max {self.max}. Swap them.")
        if self.step is not None and self.step <= 0:
            raise ValueError("step must be above 0.")
        if self.log and (self.min <= 0 or self.step is not None):
            raise ValueError("a log range needs a min above 0, and no step.")
        steps = (_exact(self.max) - _exact(self.min)) / _exact(self.step or 1)
        if self.step and steps != steps.to_integral_value():
            raise ValueError(f"steps of {self.step} from {self.min} do not reach {self.max}. Change max or step.")
        return self

    @property
    def whole(self) -> bool:
        """Whether its values are whole numbers."""
        return all(isinstance(number, int) for number in (self.min, self.max, self.step or 1))


Dimension = Range | list[Value]
Space = dict[str, Dimension]
# The values that each parent must have for a key to be searched. The parents of a parent are listed too.
When = dict[str, list[Value]]
Conditions = dict[str, When]  # by the conditional key


def size(dimension: Dimension) -> float:
    """Return the number of values, which is infinite for a continuous range."""
    if isinstance(dimension, list):
        return len(dimension)
    if dimension.step is None and not dimension.whole and dimension.min != dimension.max:
        return math.inf
    return round((dimension.max - dimension.min) / (dimension.step or 1)) + 1


def value_at(dimension: Dimension, index: int) -> Value:
    if isinstance(dimension, list):
        return dimension[index]
    value = _exact(dimension.min) + index * _exact(dimension.step or 1)
    return int(value) if dimension.whole else float(value)


def active(point: Mapping[str, Value], conditions: Conditions) -> Params:
    """Return the point without the keys whose conditions it does not meet."""
    return {
        key: value
        for key, value in point.items()
        if all(parent in point and point[parent] in values for parent, values in conditions.get(key, {}).items())
    }


def parent_keys(conditions: Conditions) -> set[str]:
    return {parent for when in conditions.values() for parent in when}


def space_size(space: Space, conditions: Conditions) -> float:
    return sum(math.prod(map(size, branch.values())) for branch in _branches(space, conditions))


def grid(space: Space, conditions: Conditions) -> Iterator[Params]:
    """Yield every point of a finite space."""
    for branch in _branches(space, conditions):
        for index in range(int(space_size(branch, {}))):
            point = {}
            for key, dimension in branch.items():
                index, place = divmod(index, int(size(dimension)))
                point[key] = value_at(dimension, place)
            yield point


def _branches(space: Space, conditions: Conditions) -> Iterator[Space]:
    """Divide the space into parts that have no conditions, by the values of the parents."""
    if not conditions:
        yield space
        return
    parent = min(parent_keys(conditions) - conditions.keys())
    values_by_kept_keys: dict[tuple[str, ...], list[Value]] = {}
    for index in range(int(size(space[parent]))):
        value = value_at(space[parent], index)
        kept_keys = tuple(key for key in space if value in conditions.get(key, {}).get(parent, [value]))
        values_by_kept_keys.setdefault(kept_keys, []).append(value)
    for kept_keys, values in values_by_kept_keys.items():
        unsettled = {
            key: {other: wanted for other, wanted in when.items() if other != parent}
            for key, when in conditions.items()
            if key in kept_keys and when.keys() != {parent}
        }
        yield from _branches({key: space[key] for key in kept_keys} | {parent: values}, unsettled)


def is_in_space(point: Params, space: Space, conditions: Conditions) -> bool:
    """Whether a sampler could propose the point. A trial from before the space was changed may lie outside it."""
    searched = active(dict.fromkeys(space) | point, conditions)
    return searched.keys() == point.keys() and all(holds(space[key], value) for key, value in point.items())


def probes(dimension: Dimension) -> list[Value]:
    """Return the values to validate: all of a list, or the first ones and the last of a range."""
    if isinstance(dimension, list):
        return dimension
    count = size(dimension)
    first = range(1 if math.isinf(count) else min(int(count) - 1, _MOST_PROBES))
    return [*(value_at(dimension, index) for index in first), dimension.max]


def holds(dimension: Dimension, value: Value) -> bool:
    """Whether the value is one that the dimension can take."""
    if isinstance(dimension, list):
        return value in dimension
    if not is_on_axis(dimension, value) or not dimension.min <= float(str(value)) <= dimension.max:
        return False
    if math.isinf(size(dimension)):
        return True
    return (_exact(value) - _exact(dimension.min)) % _exact(dimension.step or 1) == 0


def is_on_axis(dimension: Dimension, value: Value) -> bool:
    """Whether a sampler or a plot can place the value: as a choice, or as a number that may lie beyond the range."""
    if isinstance(dimension, list):
        return value in dimension
    return isinstance(value, int | float) and not isinstance(value, bool) and (value > 0 or not dimension.log)


def covering(dimension: Dimension, values: Sequence[Value]) -> Dimension:
    """Return the dimension, widened if need be to hold these values, which trials took before it was changed."""
    if all(holds(dimension, value) for value in values):
        return dimension
    if isinstance(dimension, list):
        return list(dict.fromkeys([*dimension, *values]))
    if not all(is_on_axis(dimension, value) for value in values):
        return list(dict.fromkeys(values))
    numbers: list[Any] = [dimension.min, dimension.max, *values]
    kind = int if all(isinstance(number, int) for number in numbers) else float
    return Range(min=kind(min(numbers)), max=kind(max(numbers)), log=dimension.log)


def describe(dimension: Dimension, when: When | None = None) -> str:
    if when:
        return f"{describe(dimension)}, when {describe_condition(when)}"
    if isinstance(dimension, list):
        return " or ".join(map(str, dimension))
    extra = " (log)" if dimension.log else f" by {dimension.step}" if dimension.step else ""
    return f"{dimension.min} to {dimension.max}{extra}"


def describe_condition(when: When) -> str:
    return " and ".join(f"{parent} is {describe(values)}" for parent, values in when.items())


def first_point(space: Space, conditions: Conditions) -> Params:
    return point_with({}, space, conditions)


def point_with(values: Params, space: Space, conditions: Conditions) -> Params:
    """Return the first point that has these values. It lacks a key that cannot be searched beside the others."""
    point = {key: probes(dimension)[0] for key, dimension in space.items()}
    allowed: When = {}
    for key in values:
        for parent, wanted in conditions.get(key, {}).items():
            allowed[parent] = [value for value in allowed.get(parent, wanted) if value in wanted] or wanted
    return active(point | {parent: wanted[0] for parent, wanted in allowed.items()} | values, conditions)


def middle_point(space: Space, conditions: Conditions) -> Params:
    """Return the middle value of each key, or the earlier of two. A search with no trials trains these."""
    return active({key: _middle(dimension) for key, dimension in space.items()}, conditions)


def _middle(dimension: Dimension) -> Value:
    if isinstance(dimension, Range) and (dimension.log or math.isinf(size(dimension))):
        middle = math.sqrt(dimension.min * dimension.max) if dimension.log else (dimension.min + dimension.max) / 2
        return round(middle) if dimension.whole else float(f"{middle:.4g}")
    return value_at(dimension, (int(size(dimension)) - 1) // 2)


def _exact(number: Any) -> Decimal:
    """Return a number as it was written, so that steps such as 0.1 add up exactly."""
    return Decimal(str(number))
