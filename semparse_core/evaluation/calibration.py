"""How well confidences tell right parses from wrong ones."""

from collections.abc import Sequence

import numpy as np

_BINS = 10


def calibration_error(confidences: Sequence[float], correct: Sequence[bool]) -> float:
    """Return the expected calibration error (Naeini et al. 2015).

    It is the mean gap between confidence and accuracy, over ten equal intervals of confidence.
    """
    bins = np.minimum(np.multiply(confidences, _BINS).astype(int), _BINS - 1)
    return float(np.abs(np.bincount(bins, np.subtract(confidences, correct))).sum() / len(bins))


def accuracy_at_coverage(confidences: Sequence[float], correct: Sequence[bool], coverage: float) -> float:
    """Return the accuracy of the most confident share of the parses. Those that tie with the last of them count too."""
    least = np.sort(confidences)[-max(1, round(coverage * len(confidences)))]
    return float(np.mean(np.compress(np.greater_equal(confidences, least), correct)))
