"""A conditional logit: one of several options is chosen, by a softmax over linear utilities."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

Numbers = NDArray[np.float64]
_ROUNDS = 25


def chances(utilities: Numbers) -> Numbers:
    shares = np.exp(utilities - utilities.max(axis=-1, keepdims=True))
    return shares / shares.sum(axis=-1, keepdims=True)


def fit_signed_choices(
    cases: Sequence[Numbers], chosen: Sequence[int], prior: Sequence[float], firmness: float, signs: Sequence[int]
) -> list[float]:
    """As `fit_choices`, but a feature whose weight takes the sign opposite to its entry in `signs` is left out."""
    kept = np.ones(len(prior))
    while True:
        weights = fit_choices([case * kept for case in cases], chosen, (prior * kept).tolist(), firmness)
        if not (contrary := np.multiply(weights, signs) < 0).any():
            return weights
        kept[contrary] = 0


def fit_choices(
    cases: Sequence[Numbers], chosen: Sequence[int], prior: Sequence[float], firmness: float
) -> list[float]:
    """The likeliest weights under a normal prior, by Newton's method. A case is [options, features]."""
    mean = weights = np.array(prior, float)
    if not cases:
        return mean.tolist()
    options, rows = np.zeros((len(cases), max(map(len, cases)), len(mean))), np.arange(len(cases))
    absent = np.full(options.shape[:2], -np.inf)
    for row, case in enumerate(cases):
        options[row, : len(case)], absent[row, : len(case)] = case, 0.0

    def cost(weights: Numbers) -> float:
        right = chances(options @ weights + absent)[rows, chosen]
        return float(firmness / 2 * np.square(weights - mean).sum() - np.log(right + 1e-300).sum())

    for _ in range(_ROUNDS):
        shares = chances(options @ weights + absent)
        centred = options - np.einsum("co,cof->cf", shares, options)[:, None]
        slope = firmness * (weights - mean) - centred[rows, chosen].sum(axis=0)
        flat = centred.reshape(-1, len(mean))
        step = np.linalg.solve((flat.T * shares.ravel()) @ flat + firmness * np.eye(len(mean)), slope)
        before = cost(weights)
        while step @ slope > 1e-6 and not cost(weights - step) < before:
            step /= 2
        if not step @ slope > 1e-6:
            break
        weights = weights - step
    return weights.tolist()
