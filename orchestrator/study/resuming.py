"""Resolves a search that has begun over the study that was stored with it.

Some of a search's values come from the user's own file and command line. orch supplies the rest, from a built-in
study or as defaults, and those may change with a release. A search that has begun keeps the ones that it began with.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from orchestrator.study.known_keys import TRIAL_SECTIONS
from orchestrator.study.plan import SearchPlan
from orchestrator.study.settings import SPACE, Layer, Setting
from orchestrator.study.space import Conditions, Range, Space, first_point, size


@dataclass(frozen=True)
class StoredStudy:
    """The resolved study of one search, as its last launch left it."""

    label: str
    profile: str
    values: Mapping[str, Any]  # by their keys in a study file
    user_keys: Collection[str]  # those that the user set, and so may since have changed or taken out
    has_results: bool
    run_counts: Mapping[str, int]  # of a search that began as final runs alone, so that it gains no trials

    def in_place_of(self, supplied: Layer, user_keys: Collection[str]) -> Layer:
        """Return what orch supplies today, with the stored values in its place.

        The keys that the user sets now, or set at the last launch, are left as they are.
        """
        user_keys = {*user_keys, *self.user_keys}
        layer = {key: supplied[key] for key in supplied if _is_among(key, user_keys) or not _is_of_a_trial(key)}
        for key, value in {**self.values, **self.run_counts}.items():
            if not _is_among(key, user_keys):
                layer[key] = Setting(value, f"The stored search {self.label}")
        return layer

    def matches(self, search: SearchPlan) -> bool:
        return plan_values(search) == self.values


def resolved_values(settings: Mapping[str, Any], space: Space, conditions: Conditions) -> dict[str, Any]:
    """Return a trial's settings and the space as a study file would give them. A key with one value is fixed."""
    values = dict(settings)
    for key, dimension in space.items():
        if key in conditions:
            written = dimension.model_dump() if isinstance(dimension, Range) else {"values": dimension}
            values[SPACE + key] = written | {"when": conditions[key]}
        elif size(dimension) == 1:
            values |= first_point({key: dimension}, {})
        else:
            values[SPACE + key] = dimension.model_dump() if isinstance(dimension, Range) else dimension
    return values


def plan_values(search: SearchPlan) -> dict[str, Any]:
    """Return the values of a planned search, by the same keys as `StoredStudy.values`."""
    values = resolved_values(search.settings, search.space, search.conditions)
    for name in ("objective", "sampler", "pruner", "seed", "holdout", "folds"):
        values[f"search.{name}"] = getattr(search.search, name)
    return values | {"final.train_on_dev": search.final.train_on_dev, "train_fraction": search.train_fraction}


def differing_keys(first: SearchPlan, second: SearchPlan) -> list[str]:
    before, after = plan_values(first), plan_values(second)
    keys = [key for key in before.keys() | after.keys() if before.get(key) != after.get(key)]
    return sorted({key.removeprefix(SPACE) for key in keys})


def _is_among(key: str, user_keys: Collection[str]) -> bool:
    """Whether the user set this key, or one that holds it, such as `model.rerankers` or `search.space`."""
    spellings = (key, key.removeprefix(SPACE))
    return any(f"{name}.".startswith(f"{user_key}.") for name in spellings for user_key in user_keys)


def _is_of_a_trial(key: str) -> bool:
    return key.removeprefix(SPACE).partition(".")[0] in TRIAL_SECTIONS
