"""Validates one search's settings, once all their layers have been laid over each other."""

import math
from collections.abc import Callable
from itertools import combinations, product
from typing import Any

from orchestrator.study.conditions import WHEN, read_conditions, settle_conditions
from orchestrator.study.known_keys import TRIAL_SECTIONS, check_keys
from orchestrator.study.objectives import Objective
from orchestrator.study.plan import SearchPlan
from orchestrator.study.schema import Sections
from orchestrator.study.settings import SPACE, Layer, Setting, field_names, validated
from orchestrator.study.space import (
    Conditions,
    Dimension,
    Params,
    Range,
    Space,
    Value,
    active,
    first_point,
    point_with,
    probes,
    size,
    value_at,
)
from semparse_core.base.config import as_meant, dotted, nested
from semparse_core.base.errors import InputError, suggest
from semparse_core.evaluation.metrics import ACCURACY, METRICS
from semparse_core.parsing.trial_config import TrialConfig

_MOST_CHOICES = 100
_VALUES = "values"
_RERANKER = "model.rerankers."

SettingsAt = Callable[[Params], dict[str, Any]]  # validates a trial, and returns all its settings by dotted key


def resolve_search(layer: Layer, origin: str) -> SearchPlan:
    """Return the plan that these settings make, with no data set or variant yet.

    An error names the place where its key was written, or else `origin`.
    """
    check_keys(layer)
    values = {key: setting.value for key, setting in layer.items() if not key.startswith(SPACE)}
    searched = {key.removeprefix(SPACE): layer[key] for key in sorted(layer) if key.startswith(SPACE)}
    origins = {key: layer[key].origin for key in values} | {key: setting.origin for key, setting in searched.items()}
    fixed = {key: value for key, value in values.items() if key.partition(".")[0] in TRIAL_SECTIONS}

    def validated_trial(params: Params) -> TrialConfig:
        return validated(TrialConfig, nested(fixed | params), origins, origin)

    def settings_at(params: Params) -> dict[str, Any]:
        return dotted(validated_trial(params).model_dump())

    sections = validated(Sections, nested({key: values[key] for key in values.keys() - fixed}), origins, origin)
    space = {key: _dimension(key, setting) for key, setting in searched.items()}
    written_conditions = read_conditions(searched, layer)
    _check_sections(sections, origins)

    named_keys = {*space, *(parent for when in written_conditions.values() for parent in when)}
    rerankers_off = {key: False for key in named_keys if key.startswith(_RERANKER)}
    sample = rerankers_off | _sample_settings(space, written_conditions, fixed, settings_at)
    space = {key: _of_type(dimension, type(sample.get(key))) for key, dimension in space.items()}
    space, conditions, unreachable_conditions = settle_conditions(written_conditions, space, sample, origins)

    first_config = validated_trial(first_point(space, conditions))
    if sections.final.ensemble and not first_config.model.ensembles:
        raise InputError(
            f"{origins['final.ensemble']}: the family {first_config.model.family} has no ensembles. "
            "Remove final.ensemble."
        )

    settings = {key: value for key, value in dotted(first_config.model_dump()).items() if key not in space}
    for key in conditions:
        where_searched = settings_at(point_with({key: probes(space[key])[0]}, space, conditions))
        space[key] = _of_type(space[key], type(where_searched[key]))
        elsewhere = rerankers_off | settings_at(_point_without(key, space, conditions))
        if key in elsewhere:
            settings[key] = elsewhere[key]
    for key in space:
        if sections.search.sampler == "grid" and math.isinf(size(space[key])):
            raise InputError(f"{origins[key]}: a grid needs separate values, so give {key} a step or a list.")
    for params in _points_to_validate(space, conditions):
        validated_trial(params)

    metrics = dict.fromkeys([*sections.search.objective, *sections.metrics, *first_config.model.own_metrics])
    return SearchPlan(
        dataset="",
        variant=None,
        settings=settings,
        space=space,
        search=sections.search,
        final=sections.final,
        objectives=[Objective.of_metric(name) for name in sections.search.objective],
        metrics=[name for name in metrics if name != ACCURACY],
        train_fraction=sections.train_fraction,
        resources=sections.resources,
        conditions=conditions,
        unreachable_conditions=unreachable_conditions,
    )


def _sample_settings(
    space: Space, written: Conditions, fixed: dict[str, Any], settings_at: SettingsAt
) -> dict[str, Any]:
    """Return the settings of some valid trial, which tell each key's type and default.

    Without those it is not yet certain which conditional keys the first trial has, so a few guesses are tried.
    """
    first = first_point(space, {})
    likeliest = active(fixed | first, written).keys()
    errors = []
    for keys in (likeliest, first.keys(), first.keys() - written.keys()):
        try:
            return settings_at({key: value for key, value in first.items() if key in keys})
        except InputError as error:
            errors.append(error)
    raise errors[0]


def _point_without(key: str, space: Space, conditions: Conditions) -> Params:
    """Return a point at which a conditional key is not searched."""
    parent, wanted = next(iter(conditions[key].items()))
    values = (value_at(space[parent], index) for index in range(int(size(space[parent]))))
    return point_with({parent: next(value for value in values if value not in wanted)}, space, conditions)


def _points_to_validate(space: Space, conditions: Conditions) -> list[Params]:
    """Return points that cover every pair of values. No rule ties more than two settings together."""
    points = []
    for keys in combinations(space, min(2, len(space))):
        for values in product(*(probes(space[key]) for key in keys)):
            points.append(point_with(dict(zip(keys, values, strict=True)), space, conditions))
    return points


def _check_sections(sections: Sections, origins: dict[str, str]) -> None:
    resources, objectives = sections.resources, sections.search.objective
    if (resources.gpus or 0) > 1:
        raise InputError(f"{origins['resources.gpus']}: a trial trains on one GPU, so resources.gpus is at most 1.")
    if resources.cpus > 1 and resources.cpus % 1:
        raise InputError(f"{origins['resources.cpus']}: above 1, resources.cpus must be a whole number.")
    if not sections.search.trials and not sections.final.seeds:
        raise InputError(
            f"{origins['search.trials']}: with 0 trials and 0 final.seeds nothing would run. Raise one of them."
        )
    if len(set(objectives)) != len(objectives) or len(objectives) not in (1, 2):
        raise InputError(f"{origins['search.objective']}: give search.objective one metric, or two different ones.")
    for key, names in {"search.objective": objectives, "metrics": sections.metrics}.items():
        for name in names:
            if name not in METRICS:
                raise InputError(f"{origins[key]}: {METRICS.unknown(name)}")


def _dimension(key: str, setting: Setting) -> Dimension:
    """Read a searched key's range or choices."""
    written = setting.value
    if isinstance(written, dict):
        known = [_VALUES, *field_names(Range), WHEN]
        if unknown := next((name for name in written if name not in known), None):
            raise InputError(f"{setting.origin}: {key}: '{unknown}' is not a known key. {suggest(unknown, known)}")
        written = {name: value for name, value in written.items() if name != WHEN}
        if written and _VALUES not in written:
            return validated(Range, written, {}, setting.origin, prefix=f"{key}: ")
        if len(written) != 1:
            raise InputError(f"{setting.origin}: give {key} either `values: [...]`, or a range with `min` and `max`.")
        written = written[_VALUES]
    choices = written if isinstance(written, list) else [written]
    if not 1 <= len(choices) <= _MOST_CHOICES or not all(isinstance(choice, Value) for choice in choices):
        raise InputError(
            f"{setting.origin}: give {key} a list of 1 to {_MOST_CHOICES} values, or a range as {{min: 6, max: 8}}."
        )
    return list(dict.fromkeys(choices))


def _of_type(dimension: Dimension, kind: type) -> Dimension:
    """Convert a dimension's values to their key's type.

    For a rate, {min: 0, max: 1} is then a continuous range, and for a count, {min: 1e3, max: 4e3} is whole numbers.
    """
    if isinstance(dimension, list):
        return list(dict.fromkeys(as_meant(choice, kind) for choice in dimension))
    if kind is float:
        return dimension.model_copy(update={"min": float(dimension.min), "max": float(dimension.max)})
    return dimension.model_copy(update={name: as_meant(value, kind) for name, value in dimension})
