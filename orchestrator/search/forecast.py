"""Forecasts how trials will end, from their settings and their curves so far, with a Gaussian process.

Trials with like settings have like curves, and a score says less about a later rung the further off that is. So a slow
starter of a kind that no trial has finished is uncertain, and a copy of a trial that has finished is not.
"""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cholesky, solve_triangular
from scipy.special import ndtri

from orchestrator.study.space import Dimension, Space, Value, is_on_axis, size

Numbers = NDArray[np.float64]

# Scores are replaced by their normal quantiles, so that these constants suit any metric.
_VARIANCE, _NOISE = 0.5, 0.01
_INDEPENDENT_SHARE = 0.15  # the part of the variance that a trial does not share with its neighbours
_CORRELATION_PER_RUNG = 0.7
# All trials also follow one common curve over the rungs: a constant, a random walk and a slope, with these variances.
_LEVEL_VARIANCE, _WALK_VARIANCE, _SLOPE_VARIANCE = 1, 0.3, 0.1
_NOT_SEARCHED = "\0"  # a value that lies on no axis


class Observation(NamedTuple):
    params: Mapping[str, Value]
    rung: int
    score: float  # higher is better


def optimistic_scores(
    space: Space, observations: Sequence[Observation], candidates: Sequence[Mapping[str, Value]], rung: int
) -> Numbers:
    """Return each candidate's expected score at the rung, plus one standard deviation.

    Only their order has a meaning, since they are normal quantiles and leave out the common curve.
    """
    observed_points = _coordinates(space, [observation.params for observation in observations])
    candidate_points = _coordinates(space, candidates)
    rungs = np.array([observation.rung for observation in observations])
    quantiles = _normal_quantiles(np.array([observation.score for observation in observations]))

    rung_column = rungs[:, None]
    common_curve = (
        _LEVEL_VARIANCE + _WALK_VARIANCE * np.minimum(rung_column, rungs) + _SLOPE_VARIANCE * rung_column * rungs
    )
    covariance = _kernel(observed_points, observed_points) * _CORRELATION_PER_RUNG ** np.abs(rung_column - rungs)
    factor = cholesky(covariance + common_curve + _NOISE * np.eye(len(observations)), lower=True)
    cross_covariance = _kernel(observed_points, candidate_points) * _CORRELATION_PER_RUNG ** np.abs(rung_column - rung)

    solved = solve_triangular(factor, np.column_stack([quantiles, cross_covariance]), lower=True)
    whitened_scores, weights = solved[:, 0], solved[:, 1:]
    mean = weights.T @ whitened_scores
    variance = np.maximum(_VARIANCE - (weights**2).sum(axis=0), 0)
    return mean + np.sqrt(variance)


def _normal_quantiles(scores: Numbers) -> Numbers:
    """Map scores to a standard normal distribution by their ranks. Equal scores share their middle rank."""
    ordered = np.sort(scores)
    ranks = (np.searchsorted(ordered, scores, "left") + np.searchsorted(ordered, scores, "right")) / 2
    return ndtri(ranks / len(scores))


def _kernel(first: Numbers, second: Numbers) -> Numbers:
    """Return the covariance of each pair of points: Matérn 3/2, with an extra part where the two are the same."""
    distance = np.sqrt(3 * ((first[:, None] - second[None]) ** 2).sum(axis=-1))
    shared = (1 - _INDEPENDENT_SHARE) * (1 + distance) * np.exp(-distance)
    return _VARIANCE * (shared + _INDEPENDENT_SHARE * (distance == 0))


def _coordinates(space: Space, points: Sequence[Mapping[str, Value]]) -> Numbers:
    """Return a row of coordinates for each point, scaled so that opposite corners of any space are 2 apart."""
    varied = {key: dimension for key, dimension in space.items() if size(dimension) > 1}
    rows = [
        [coordinate for key in varied for coordinate in _encoded(varied[key], point.get(key, _NOT_SEARCHED))]
        for point in points
    ]
    return np.array(rows, float).reshape(len(points), -1) * 2 / math.sqrt(max(1, len(varied)))


def _encoded(dimension: Dimension, value: Value) -> list[float]:
    """Encode a number as its place from 0 to 1 on its axis, and any other choice as a one-hot vector.

    A number goes in the middle if the space no longer has it, or if the trial does not search its key.
    """
    if isinstance(dimension, list):
        numbers = sorted(choice for choice in dimension if isinstance(choice, int | float))
        if len(numbers) < len(dimension):
            return [(value == choice) / math.sqrt(2) for choice in dimension]
        return [numbers.index(value) / (len(numbers) - 1) if value in numbers else 0.5]
    if not is_on_axis(dimension, value):
        return [0.5]
    scale = math.log if dimension.log else float
    low, high = scale(dimension.min), scale(dimension.max)
    return [(scale(float(str(value))) - low) / (high - low)]
