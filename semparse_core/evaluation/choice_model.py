"""A conditional logit: one of several options is chosen, by a softmax over linear utilities."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

Numbers = NDArray[np.float64]
_BOUNDS = {1: (0, None), 0: (None, None), -1: (None, 0)}


def chances(utilities: Numbers) -> Numbers:
    shares = np.exp(utilities - utilities.max(axis=-1, keepdims=True))
    return shares / shares.sum(axis=-1, keepdims=True)


def fit_choices(
    cases: Sequence[Numbers], chosen: Sequence[int], prior: Sequence[float], precision: float, signs: Sequence[int] = ()
) -> list[float]:
    """The likeliest weights under a normal prior. A case is [options, features].

    Where `signs` has 1 or -1, that weight keeps to the sign.
    """
    from scipy.optimize import minimize  # slow to import, and not needed for parsing
    from scipy.special import log_softmax

    mean = np.array(prior, float)
    if not cases:
        return mean.tolist()
    options, rows = np.zeros((len(cases), max(map(len, cases)), len(mean))), np.arange(len(cases))
    absent = np.full(options.shape[:2], -np.inf)
    for row, case in enumerate(cases):
        options[row, : len(case)], absent[row, : len(case)] = case, 0.0
    # The optimiser works on features of one size, since a family's scores may have any.
    scale = np.maximum(np.abs(options).max(axis=(0, 1)), 1.0)

    def cost_and_slope(scaled: Numbers) -> tuple[float, Numbers]:
        weights = scaled / scale
        logs = log_softmax(options @ weights + absent, axis=1)
        cost = precision / 2 * np.square(weights - mean).sum() - logs[rows, chosen].sum()
        slope = precision * (weights - mean) + np.tensordot(np.exp(logs), options) - options[rows, chosen].sum(axis=0)
        return cost, slope / scale

    bounds = [_BOUNDS[sign] for sign in signs] or None
    return (
        minimize(cost_and_slope, np.zeros_like(mean), jac=True, method="L-BFGS-B", bounds=bounds).x / scale
    ).tolist()
