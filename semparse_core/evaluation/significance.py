"""How far an accuracy would move with other seeds and other test examples.

Results are arrays with a row for each seed and a column for each example, true where the parse was right.
Each random draw reweights the examples (a Bayesian bootstrap) and adds the error of the mean over seeds as
Student's t. Seeds are not resampled, since a bootstrap of three values is far too sure of itself.
Examples with the same number in `groups` were drawn together, so they are reweighted together.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

_DRAWS = 40_000
_TAILS = (0.025, 0.975)


class Interval(NamedTuple):
    """A mean and its 95% interval."""

    mean: float
    low: float
    high: float


class Comparison(NamedTuple):
    difference: Interval
    p_value: float  # two-sided


def accuracy_interval(correct: ArrayLike, seed: int = 0, groups: Sequence[int] = ()) -> Interval:
    """Return the mean accuracy and its interval. With one row it covers only the examples, and is Jeffreys'."""
    results, rng = _by_seed(correct), np.random.default_rng(seed)
    draws = _example_draws(results.mean(axis=0), groups, 0.0, rng) + _seed_errors([results], rng)
    return _interval(float(results.mean()), draws.clip(0, 1))


def paired_test(first: ArrayLike, second: ArrayLike, seed: int = 0, groups: Sequence[int] = ()) -> Comparison:
    """Test `second` minus `first`. Examples are paired and seeds are not, so the numbers of seeds may differ."""
    before, after, rng = _by_seed(first), _by_seed(second), np.random.default_rng(seed)
    if before.shape[1] != after.shape[1]:
        raise ValueError(f"{before.shape[1]} examples cannot be paired with {after.shape[1]}")
    gains = after.mean(axis=0) - before.mean(axis=0)
    draws = _example_draws(gains, groups, -1.0, rng) + _seed_errors([before, after], rng)
    rarer_side = int(min((draws <= 0).sum(), (draws >= 0).sum()))
    p_value = min(1.0, 2 * (rarer_side + 1) / (_DRAWS + 1))
    return Comparison(_interval(float(gains.mean()), draws.clip(-1, 1)), p_value)


def holm(p_values: Sequence[float]) -> list[float]:
    """Apply Holm's correction, so that the chance of any false finding stays at the level that each test is held to."""
    corrected, floor = list(p_values), 0.0
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        scaled = min(1.0, (len(p_values) - rank) * p_values[index])
        floor = max(floor, scaled)
        corrected[index] = floor
    return corrected


def _by_seed(correct: ArrayLike) -> NDArray[np.float64]:
    results = np.asarray(correct, dtype=float)
    if results.ndim != 2 or not results.size:
        raise ValueError("results need a row for each seed and a column for each example")
    return results


def _example_draws(
    values: NDArray[np.float64], groups: Sequence[int], least: float, rng: np.random.Generator
) -> NDArray[np.float64]:
    """Draw the mean of `values`, which lie between `least` and 1, under random weights for their groups."""
    _, members = np.unique(groups or range(len(values)), return_inverse=True)
    sums_and_sizes = np.column_stack([np.bincount(members, values).round(12), np.bincount(members)])
    distinct, counts = np.unique(sums_and_sizes, axis=0, return_counts=True)
    # Half an example at each extreme, or ten right out of ten would leave no doubt at all.
    weights = rng.dirichlet([*counts, 0.5, 0.5], _DRAWS)
    sums, sizes = (weights @ np.array([*distinct, (least, 1), (1, 1)])).T
    return sums / sizes


def _seed_errors(systems: list[NDArray[np.float64]], rng: np.random.Generator) -> NDArray[np.float64]:
    """Draw the error of a mean over seeds, or of a difference between two such means."""
    repeated = [results for results in systems if len(results) > 1]
    variances = np.array([results.mean(axis=1).var(ddof=1) / len(results) for results in repeated])
    if not variances.any():
        return np.zeros(_DRAWS)
    freedom = variances.sum() ** 2 / (variances**2 / [len(results) - 1 for results in repeated]).sum()  # Welch's
    return np.sqrt(variances.sum()) * rng.standard_t(freedom, _DRAWS)


def _interval(mean: float, draws: NDArray[np.float64]) -> Interval:
    low, high = np.quantile(draws, _TAILS)
    return Interval(mean, min(mean, float(low)), max(mean, float(high)))
