"""A conditional logit: one of several options is chosen, by a softmax over linear utilities."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

Numbers = NDArray[np.float64]
_BOUNDS = {1: (0, None), 0: (None, None), -1: (None, 0)}


def chances(utilities: Numbers) -> Numbers:
    """Return the softmax of the utilities, along the last axis."""
    shares = np.exp(utilities - utilities.max(axis=-1, keepdims=True))
    return shares / shares.sum(axis=-1, keepdims=True)


def fit_choices(
    cases: Sequence[Numbers], chosen: Sequence[int], prior: Sequence[float], precision: float, signs: Sequence[int] = ()
) -> list[float]:
    """Return the likeliest weights under a normal prior with this mean and precision.

    Each case is an array [options, features], and `chosen` has the option that was taken in each. Where `signs` has 1
    or -1, that weight keeps to the sign.
    """
    from scipy.optimize import minimize  # slow to import, and not needed for parsing
    from scipy.special import log_softmax

    mean = np.array(prior, float)
    if not cases:
        return mean.tolist()
    rows = np.arange(len(cases))
    options = np.zeros((len(cases), max(map(len, cases)), len(mean)))
    absent = np.full(options.shape[:2], -np.inf)  # added to the utilities, so that padding is never chosen
    for row, case in enumerate(cases):
        options[row, : len(case)] = case
        absent[row, : len(case)] = 0.0
    # The optimiser works on features of one size, since a family's scores may have any.
    scale = np.maximum(np.abs(options).max(axis=(0, 1)), 1.0)

    def cost_and_gradient(scaled: Numbers) -> tuple[float, Numbers]:
        weights = scaled / scale
        log_chances = log_softmax(options @ weights + absent, axis=1)
        cost = precision / 2 * np.square(weights - mean).sum() - log_chances[rows, chosen].sum()
        expected_features = np.tensordot(np.exp(log_chances), options)
        gradient = precision * (weights - mean) + expected_features - options[rows, chosen].sum(axis=0)
        return cost, gradient / scale

    bounds = [_BOUNDS[sign] for sign in signs] or None
    fit = minimize(cost_and_gradient, np.zeros_like(mean), jac=True, method="L-BFGS-B", bounds=bounds)
    return (fit.x / scale).tolist()
