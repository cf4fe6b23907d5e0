"""Validates one search's settings, once every override has been laid over them."""

import math
from itertools import combinations, product
from typing import Any

from orchestrator.study.known_keys import TRIAL_SECTIONS, check_keys
from orchestrator.study.schema import Sections
from orchestrator.study.settings import SPACE, Layer, Setting, validated
from orchestrator.study.space import Dimension, Range, Space, Value, first_point, probes, size
from semparse_core.base.config import as_meant, dotted, nested
from semparse_core.base.errors import InputError
from semparse_core.evaluation.metrics import METRICS
from semparse_core.parsing.migrations.settings import t5_replacements
from semparse_core.parsing.trial_config import TrialConfig


def resolve_search(layer: Layer, origin: str) -> tuple[dict[str, Any], Space, Sections]:
    """The settings that are not searched, the space, and the sections that are not a trial's own."""
    layer = _without_t5(layer, origin)
    check_keys(layer)
    origins = {
        key.removeprefix(SPACE): layer[key].origin for key in sorted(layer, key=lambda key: key.startswith(SPACE))
    }
    values = {key: setting.value for key, setting in layer.items() if not key.startswith(SPACE)}
    fixed = {key: value for key, value in values.items() if key.partition(".")[0] in TRIAL_SECTIONS}
    sections = validated(Sections, nested({key: values[key] for key in values.keys() - fixed}), origins, origin)
    space = {key.removeprefix(SPACE): _dimension(key, layer[key]) for key in sorted(layer) if key.startswith(SPACE)}

    gpus = sections.resources.gpus or 0
    if gpus > 1:
        raise InputError(f"{origins['resources.gpus']}: a trial trains on one GPU, so resources.gpus is at most 1.")
    if sections.resources.cpus > 1 and sections.resources.cpus % 1:
        raise InputError(f"{origins['resources.cpus']}: above 1, resources.cpus must be a whole number.")
    if not sections.search.trials and not sections.final.seeds:
        raise InputError(
            f"{origins['search.trials']}: with 0 trials and 0 final.seeds nothing would run. Raise one of them."
        )
    _check_metrics(sections, origins)
    first_config = validated(TrialConfig, nested(fixed | first_point(space)), origins, origin)
    if sections.final.ensemble and not first_config.model.ensembles:
        raise InputError(
            f"{origins['final.ensemble']}: the family {first_config.model.family} has no ensembles. "
            "Remove final.ensemble."
        )
    config = dotted(first_config.model_dump())
    for key, dimension in space.items():
        space[key] = _of_type(dimension, type(config[key]))
        if sections.search.sampler == "grid" and math.isinf(size(space[key])):
            raise InputError(f"{origins[key]}: a grid needs separate values, so give {key} a step or a list.")
    first = first_point(space)
    # Every pair of values, since no rule ties more than two settings together.
    for keys in combinations(space, min(2, len(space))):
        for point in product(*(probes(space[key]) for key in keys)):
            validated(TrialConfig, nested(fixed | first | dict(zip(keys, point, strict=True))), origins, origin)
    return {key: value for key, value in config.items() if key not in space}, space, sections


def _without_t5(layer: Layer, origin: str) -> Layer:
    searched = {key.removeprefix(SPACE): None for key in layer if key.startswith(SPACE)}
    replacements = t5_replacements({key: setting.value for key, setting in layer.items()}, searched)
    return layer | {key: Setting(value, origin) for key, value in replacements.items()}


def _of_type(dimension: Dimension, kind: type) -> Dimension:
    """{min: 0, max: 1} of a rate is not two whole numbers, nor is {min: 1e3, max: 4e3} of a count a continuum."""
    if isinstance(dimension, list):
        return list(dict.fromkeys(as_meant(choice, kind) for choice in dimension))
    if kind is float:
        return dimension.model_copy(update={"min": float(dimension.min), "max": float(dimension.max)})
    return dimension.model_copy(update={name: as_meant(value, kind) for name, value in dimension})


def _check_metrics(sections: Sections, origins: dict[str, str]) -> None:
    objectives = sections.search.objective
    if len(set(objectives)) != len(objectives) or len(objectives) not in (1, 2):
        raise InputError(f"{origins['search.objective']}: give search.objective one metric, or two different ones.")
    for key, names in {"search.objective": objectives, "metrics": sections.metrics}.items():
        for name in names:
            if name not in METRICS:
                raise InputError(f"{origins[key]}: {METRICS.unknown(name)}")


def _dimension(key: str, setting: Setting) -> Dimension:
    name, value = key.removeprefix(SPACE), setting.value
    if isinstance(value, dict):
        return validated(Range, value, {}, setting.origin, prefix=f"{name}: ")
    choices = value if isinstance(value, list) else [value]
    if not 1 <= len(choices) <= 100 or not all(isinstance(choice, Value) for choice in choices):
        raise InputError(f"{setting.origin}: give {name} a list of 1 to 100 values, or a range as {{min: 6, max: 8}}.")
    return list(dict.fromkeys(choices))
