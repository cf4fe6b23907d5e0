"""Reads the `when` of each searched key, and settles what it means in one search.

A profile, a variant or the command line may pin or narrow a parent. The conditional key is then searched in every
trial, or in none. That is no mistake, so it is only noted here. The planner refuses a value that no search can have.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter
from typing import Any

from orchestrator.study.known_keys import why_not_searchable
from orchestrator.study.settings import Layer, Setting
from orchestrator.study.space import (
    Conditions,
    Dimension,
    Space,
    Value,
    When,
    describe,
    holds,
    parent_keys,
    probes,
    size,
)
from semparse_core.base.config import as_meant, dotted
from semparse_core.base.errors import InputError

WHEN = "when"
_MOST_PARENT_VALUES = 100
_MOST_BRANCHES = 4096


@dataclass(frozen=True)
class UnreachableCondition:
    """A value in a key's `when` at which no trial of a search can have that key searched."""

    origin: str
    key: str
    parent: str
    value: Value
    reason: str = field(compare=False)

    def __str__(self) -> str:
        return f"{self.origin}: {self.key} is to be searched when {self.parent} is {self.value}, but {self.reason}"


def has_condition(setting: Setting) -> bool:
    return isinstance(setting.value, dict) and WHEN in setting.value


def read_conditions(searched: Layer, layer: Layer) -> Conditions:
    """Return the conditions of the layer's `searched` keys as they were written, with each parent's first."""
    written = {key: _when(key, setting, layer) for key, setting in searched.items() if has_condition(setting)}
    try:
        return {key: written[key] for key in TopologicalSorter(written).static_order() if key in written}
    except CycleError as error:
        cycle = error.args[1][::-1]
        raise InputError(
            f"{searched[cycle[0]].origin}: {cycle[0]} depends on {', which depends on '.join(cycle[1:])}. "
            "Remove one `when`, so that no key depends on itself."
        ) from None


def settle_conditions(
    written: Conditions, space: Space, fixed: Mapping[str, Any], origins: Mapping[str, str]
) -> tuple[Space, Conditions, list[UnreachableCondition]]:
    """Return the space without the keys that no trial can search, its conditions, and the unreachable conditions.

    `fixed` has the value of each key that is not in the space. A key inherits the conditions of its parents.
    """
    space, conditions, unreachable = dict(space), Conditions(), list[UnreachableCondition]()
    for key, as_written in written.items():
        when: When = {}
        is_possible = True
        for parent, values in as_written.items():
            dimension = space.get(parent, [] if parent in written else [fixed.get(parent)])
            taken, never_taken = _split_values(origins[key], key, parent, values, dimension)
            unreachable += never_taken
            always_holds = len(taken) >= size(dimension)
            when = _both(_both(when, conditions.get(parent, {})), {} if always_holds else {parent: taken})
            is_possible = is_possible and bool(taken)

        if is_possible and (contested := [parent for parent in when if not when[parent]]):
            reason = f"its conditions, with those of the keys that they name, leave {contested[0]} no value"
            for parent, values in as_written.items():
                unreachable += (UnreachableCondition(origins[key], key, parent, value, reason) for value in values)
        if not is_possible or not all(when.values()):
            del space[key]
        elif when:
            conditions[key] = dict(sorted(when.items()))

    _check_branches(space, conditions, origins)
    return space, conditions, unreachable


def _split_values(
    origin: str, key: str, parent: str, values: list[Value], dimension: Dimension
) -> tuple[list[Value], list[UnreachableCondition]]:
    """Split the values in a key's `when` into those that the parent's `dimension` has, and the others."""
    if size(dimension) > _MOST_PARENT_VALUES:
        raise InputError(
            f"{origin}: {key} depends on {parent}, which takes too many values to name one. "
            f"Give {parent} a list or a step, with at most {_MOST_PARENT_VALUES} values."
        )
    taken, never_taken = [], []
    for value in values:
        meant = _as_taken(value, probes(dimension))
        if holds(dimension, meant):
            taken.append(meant)
        else:
            never_taken.append(UnreachableCondition(origin, key, parent, value, _why_not_taken(parent, dimension)))
    return list(dict.fromkeys(taken)), never_taken


def _when(key: str, setting: Setting, layer: Layer) -> When:
    example = "as in `when: {training.decay: exponential}`"
    if not isinstance(setting.value[WHEN], dict) or not (parents := dotted(setting.value[WHEN])):
        raise InputError(f"{setting.origin}: the `when` of {key} must name another key and its value, {example}.")
    when = {}
    for parent, wanted in parents.items():
        if parent.endswith((".min", ".max")):
            raise InputError(f"{setting.origin}: the `when` of {key} takes a value or a list, not a range, {example}.")
        if problem := why_not_searchable(parent, layer):
            raise InputError(f"{setting.origin}: in the `when` of {key}, {problem}")
        when[parent] = wanted if isinstance(wanted, list) else [wanted]
        if not when[parent] or not all(isinstance(value, Value) for value in when[parent]):
            raise InputError(f"{setting.origin}: in the `when` of {key}, give {parent} a value or a list, {example}.")
    return when


def _as_taken(value: Value, choices: list[Value]) -> Value:
    """Spell a value as the parent does, so that `yes` is True, and 0 is 0.0 among fractions."""
    return next((choice for choice in choices if choice == as_meant(value, type(choice))), value)


def _why_not_taken(parent: str, dimension: Dimension) -> str:
    if not size(dimension):
        return f"{parent} is not searched either"
    return (
        f"{parent} is always {probes(dimension)[0]}" if size(dimension) == 1 else f"{parent} is {describe(dimension)}"
    )


def _both(first: When, second: When) -> When:
    """Return the condition that holds where both do."""
    shared = {key: [value for value in first[key] if value in second[key]] for key in first.keys() & second.keys()}
    return first | second | shared


def _check_branches(space: Space, conditions: Conditions, origins: Mapping[str, str]) -> None:
    """Refuse conditions that are too many to go through, since counting a space's points does so."""
    named_values = {
        parent: {value for when in conditions.values() for value in when.get(parent, [])}
        for parent in parent_keys(conditions)
    }
    if math.prod(min(len(named_values[parent]) + 1, size(space[parent])) for parent in named_values) > _MOST_BRANCHES:
        raise InputError(
            f"{origins[list(conditions)[-1]]}: the conditions divide the space into over {_MOST_BRANCHES} cases. "
            "Let fewer keys decide what is searched, or compare some of them as variants."
        )
