"""Beta calibration (Kull et al. 2017) of the best candidate's chance.

A softmax over scores is too timid about sure parses and too bold about doubtful ones. This bends it to what dev shows.
"""

from collections.abc import Sequence

import numpy as np

from semparse_core.evaluation.choice_model import Numbers, chances, fit_signed_choices

_UNCHANGED = (1.0, 1.0, 0.0)
_RISING = (1, 1, 0)
_FIRMNESS = 4.0
_MARGIN = 1e-9


def fit_reshaping(shares: Sequence[float], correct: Sequence[bool]) -> list[float]:
    chosen = [0 if is_right else 1 for is_right in correct]
    cases = [_right_or_wrong(_short_of_certain(share)) for share in shares]
    return fit_signed_choices(cases, chosen, _UNCHANGED, _FIRMNESS, _RISING)


def reshaped(shares: Numbers, reshaping: Sequence[float]) -> Numbers:
    """`shares` has the best first. Its rivals shrink, so that none overtakes it and the sum stays within 1."""
    before = _short_of_certain(shares[0])
    after = chances(_right_or_wrong(before) @ reshaping)[0]
    return np.array([after, *shares[1:] * min(after / before, (1 - after) / (1 - before))])


def _short_of_certain(share: float) -> float:
    return min(max(share, _MARGIN), 1 - _MARGIN)


def _right_or_wrong(share: float) -> Numbers:
    return np.array([[np.log(share), -np.log1p(-share), 1.0], [0.0, 0.0, 0.0]])
