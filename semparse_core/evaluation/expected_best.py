"""What a smaller search would have found (Dodge et al., 2019)."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np


class ExpectedBest(NamedTuple):
    mean: float
    deviation: float


def expected_best(scores: Sequence[float], trials: int) -> ExpectedBest:
    """Return the mean and deviation of the highest of `trials` draws, with replacement, from `scores`."""
    ordered = np.sort(scores)
    chances = np.diff(np.linspace(0, 1, len(ordered) + 1) ** trials)
    mean = float(chances @ ordered)
    return ExpectedBest(mean, float(np.sqrt(chances @ (ordered - mean) ** 2)))
