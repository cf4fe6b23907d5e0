"""Validates one search's settings, once all their layers have been laid over each other."""

import math
from itertools import combinations, product
from typing import Any

from orchestrator.study.known_keys import TRIAL_SECTIONS, check_keys
from orchestrator.study.objectives import Objective
from orchestrator.study.plan import SearchPlan
from orchestrator.study.schema import Sections
from orchestrator.study.settings import SPACE, Layer, Setting, validated
from orchestrator.study.space import Dimension, Range, Space, Value, first_point, probes, size
from semparse_core.base.config import as_meant, dotted, nested
from semparse_core.base.errors import InputError
from semparse_core.evaluation.metrics import ACCURACY, METRICS
from semparse_core.parsing.trial_config import TrialConfig

_MOST_CHOICES = 100


def resolve_search(layer: Layer, origin: str) -> SearchPlan:
    """Return the plan that these settings make, with no data set or variant yet.

    An error names the place where its key was written, or else `origin`.
    """
    check_keys(layer)
    values = {key: setting.value for key, setting in layer.items() if not key.startswith(SPACE)}
    searched = {key.removeprefix(SPACE): layer[key] for key in sorted(layer) if key.startswith(SPACE)}
    origins = {key: layer[key].origin for key in values} | {key: setting.origin for key, setting in searched.items()}
    fixed = {key: value for key, value in values.items() if key.partition(".")[0] in TRIAL_SECTIONS}

    def validated_trial(params: dict[str, Value]) -> TrialConfig:
        return validated(TrialConfig, nested(fixed | params), origins, origin)

    sections = validated(Sections, nested({key: values[key] for key in values.keys() - fixed}), origins, origin)
    space = {key: _dimension(key, setting) for key, setting in searched.items()}
    _check_sections(sections, origins)
    first_config = validated_trial(first_point(space))
    if sections.final.ensemble and not first_config.model.ensembles:
        raise InputError(
            f"{origins['final.ensemble']}: the family {first_config.model.family} has no ensembles. "
            "Remove final.ensemble."
        )

    settings = dotted(first_config.model_dump())
    for key, dimension in space.items():
        space[key] = _of_type(dimension, type(settings[key]))
        if sections.search.sampler == "grid" and math.isinf(size(space[key])):
            raise InputError(f"{origins[key]}: a grid needs separate values, so give {key} a step or a list.")
    for params in _points_to_validate(space):
        validated_trial(params)

    metrics = dict.fromkeys([*sections.search.objective, *sections.metrics, *first_config.model.own_metrics])
    return SearchPlan(
        dataset="",
        variant=None,
        settings={key: value for key, value in settings.items() if key not in space},
        space=space,
        search=sections.search,
        final=sections.final,
        objectives=[Objective.of_metric(name) for name in sections.search.objective],
        metrics=[name for name in metrics if name != ACCURACY],
        train_fraction=sections.train_fraction,
        resources=sections.resources,
    )


def _points_to_validate(space: Space) -> list[dict[str, Any]]:
    """Return points that cover every pair of values. No rule ties more than two settings together."""
    first, points = first_point(space), []
    for keys in combinations(space, min(2, len(space))):
        for values in product(*(probes(space[key]) for key in keys)):
            points.append(first | dict(zip(keys, values, strict=True)))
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
    if isinstance(setting.value, dict):
        return validated(Range, setting.value, {}, setting.origin, prefix=f"{key}: ")
    choices = setting.value if isinstance(setting.value, list) else [setting.value]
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
