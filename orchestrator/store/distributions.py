"""Converts the dimensions of a search space to Optuna's distributions."""

from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution

from orchestrator.study.space import Dimension


def distribution(dimension: Dimension) -> BaseDistribution:
    if isinstance(dimension, list):
        return CategoricalDistribution(dimension)
    if dimension.whole:
        return IntDistribution(int(dimension.min), int(dimension.max), dimension.log, int(dimension.step or 1))
    return FloatDistribution(dimension.min, dimension.max, dimension.log, dimension.step)
