"""Forecasts how trials will end, from their settings and their curves so far, with a Gaussian process.

Trials with like settings have like curves, and a score says less about a later rung the further off that is. So a slow
starter of a kind that no trial has finished is uncertain, and a copy of one that has finished is not.
"""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cholesky, solve_triangular
from scipy.special import ndtri

from orchestrator.study.space import Dimension, Space, Value, is_on_axis, size

Params = Mapping[str, Value]
Numbers = NDArray[np.float64]

# In units of the scores' normal quantiles, so that they suit any metric.
_VARIANCE, _NOISE = 0.5, 0.01
_OWN_SHARE = 0.15  # of the variance: what a trial does not share with its neighbours
_KEPT_PER_RUNG = 0.7


class Observation(NamedTuple):
    params: Params
    rung: int
    merit: float


def promise(space: Space, seen: Sequence[Observation], wanted: Sequence[Params], rung: int) -> Numbers:
    """For each of `wanted`, its expected merit at that rung plus one standard deviation. Only their order counts."""
    known, asked = _coordinates(space, [one.params for one in seen]), _coordinates(space, wanted)
    rungs, merits = np.array([one.rung for one in seen]), np.array([one.merit for one in seen])
    ordered = np.sort(merits)
    ranks = (np.searchsorted(ordered, merits, "left") + np.searchsorted(ordered, merits, "right")) / 2
    column = rungs[:, None]
    common_curve = 1 + 0.3 * np.minimum(column, rungs) + 0.1 * column * rungs  # a level, a wander and a slope
    covariance = _alike(known, known) * _KEPT_PER_RUNG ** np.abs(column - rungs) + common_curve
    factor = cholesky(covariance + _NOISE * np.eye(len(seen)), lower=True)
    with_wanted = _alike(known, asked) * _KEPT_PER_RUNG ** np.abs(column - rung)
    solved = solve_triangular(factor, np.column_stack([ndtri(ranks / len(seen)), with_wanted]), lower=True)
    scores, weights = solved[:, 0], solved[:, 1:]
    return weights.T @ scores + np.sqrt(np.maximum(_VARIANCE - (weights**2).sum(axis=0), 0))


def _alike(first: Numbers, second: Numbers) -> Numbers:
    """Matérn 3/2."""
    distance = np.sqrt(3 * ((first[:, None] - second[None]) ** 2).sum(axis=-1))
    return _VARIANCE * ((1 - _OWN_SHARE) * (1 + distance) * np.exp(-distance) + _OWN_SHARE * (distance == 0))


def _coordinates(space: Space, points: Sequence[Params]) -> Numbers:
    """Opposite corners of any space are 2 apart."""
    varied = {key: dimension for key, dimension in space.items() if size(dimension) > 1}
    rows = [[part for key in varied for part in _placed(varied[key], point[key])] for point in points]
    return np.array(rows, float).reshape(len(points), -1) * 2 / math.sqrt(max(1, len(varied)))


def _placed(dimension: Dimension, value: Value) -> list[float]:
    """From 0 to 1. One that the space no longer has goes in the middle."""
    if isinstance(dimension, list):
        numbers = sorted(one for one in dimension if isinstance(one, int | float))
        if len(numbers) < len(dimension):
            return [(value == choice) / math.sqrt(2) for choice in dimension]
        return [numbers.index(value) / (len(numbers) - 1) if value in numbers else 0.5]
    if not is_on_axis(dimension, value):
        return [0.5]
    scale = math.log if dimension.log else float
    low, high = scale(dimension.min), scale(dimension.max)
    return [(scale(float(str(value))) - low) / (high - low)]
