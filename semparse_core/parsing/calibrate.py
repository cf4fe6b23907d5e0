"""The last step of parsing: each candidate gets the chance that it is right.

A softmax chooses among the candidates' distinct meanings and "none of them". It is too timid about sure parses and
too bold about doubtful ones, so beta calibration (Kull et al. 2017) then bends the best one's chance to what dev shows.

Dev has few questions that cannot be answered, and none whose value was misread. So the chance is then multiplied by
that of each doubtful reading, and a form that omits a part of its question never counts as likelier right than wrong.
"""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import get_args

import numpy as np

from semparse_core.base.candidate import LESS_LIKELY_THAN_NOT, Candidate, OmissionKind
from semparse_core.evaluation.choice_model import Numbers, chances, fit_choices
from semparse_core.evaluation.matching import meaning
from semparse_core.logic.languages import LANGUAGES

_OMISSION_KINDS = get_args(OmissionKind)
# For each column of `Options.features`: its prior, and the sign that its weight must keep. Far from dev, a weight of
# the wrong sign would make a hopeless parse look certain.
_PRIORS, _SIGNS = zip(
    (1.0, 1),  # the score, less the best one's: the prior takes scores for log-probabilities
    (0.0, 0),  # being the best
    (0.0, 0),  # being "none of them", which the remaining columns describe
    (0.0, -1),  # the best score
    (0.0, -1),  # the best score for each token
    (0.0, 0),  # the best form's length
    (8.0, 1),  # the share of unknown words: dev has few questions from outside the domain, so this rests on its prior
    *[(3.0, 1)] * len(_OMISSION_KINDS),  # how much the best form omits, of each kind
    strict=True,
)
_PRIOR_PRECISION = 0.5
_BETA_PRIORS, _BETA_SIGNS, _BETA_PRECISION = (1.0, 1.0, 0.0), (1, 1, 0), 4.0
_LARGEST_SCORE = 1e6
_MARGIN = 1e-9


@dataclass(frozen=True)
class Options:
    """What one question's softmax chooses among."""

    features: Numbers  # a row for each distinct meaning, and a last one for none of them
    rows: list[int]  # for each candidate, the row of its meaning

    @classmethod
    def of(cls, ranked: Sequence[Candidate], novelty: float, language: str) -> "Options":
        rules = LANGUAGES[language]
        row_of_meaning: dict[Hashable, int] = {}
        scores: list[float] = []  # of the best candidate with each meaning
        rows = []
        for candidate in ranked:
            key = meaning(rules, candidate.form)
            if key not in row_of_meaning:
                row_of_meaning[key] = len(scores)
                scores.append(_bounded(candidate.score))
            rows.append(row_of_meaning[key])
        length = max(1, len(rules.tokens(ranked[0].form)))
        # The columns are those of _PRIORS, in its order.
        features = [[score - scores[0], row == 0, *[0] * (len(_PRIORS) - 2)] for row, score in enumerate(scores)]
        tens_of_tokens = length / 10  # which keeps the features on like scales, since they share one prior precision
        omitted = [
            sum(omission.weight for omission in ranked[0].omissions if omission.kind == kind)
            for kind in _OMISSION_KINDS
        ]
        none_of_them = [0, 0, 1, scores[0], scores[0] / tens_of_tokens, tens_of_tokens, novelty, *omitted]
        return cls(np.array([*features, none_of_them], float), rows)


@dataclass(frozen=True)
class Calibration:
    """The fitted parameters of both stages."""

    weights: list[float]  # of the softmax's features. Any that it was fitted without keep their priors
    beta: list[float]

    @classmethod
    def fitted(cls, options: Sequence[Options], right_rows: Sequence[int]) -> "Calibration":
        """Fit it to each question's options, and the row of the right one."""
        weights = fit_choices([choice.features for choice in options], right_rows, _PRIORS, _PRIOR_PRECISION, _SIGNS)
        firsts = [_beta_features(chances(choice.features @ weights)[0]) for choice in options]
        outcomes = [min(row, 1) for row in right_rows]
        return cls(weights, fit_choices(firsts, outcomes, _BETA_PRIORS, _BETA_PRECISION, _BETA_SIGNS))

    def calibrated(self, ranked: Sequence[Candidate], novelty: float, language: str) -> list[Candidate]:
        """Return the candidates with their confidences."""
        if not ranked:
            return []
        options = Options.of(ranked, novelty, language)
        shares = chances(options.features @ [*self.weights, *_PRIORS[len(self.weights) :]])
        before = _short_of_certain(shares[0])
        after = chances(_beta_features(shares[0]) @ self.beta)[0]
        # The rivals shrink, so that none overtakes the best and the sum stays within 1.
        shrinkage = min(after / before, (1 - after) / (1 - before))
        shares = np.array([after, *shares[1:] * shrinkage])
        doubted = [_doubted(float(shares[row]), candidate) for candidate, row in zip(ranked, options.rows, strict=True)]
        is_best_doubted = doubted[0] < shares[0]
        return [
            replace(candidate, confidence=min(chance, doubted[0]) if is_best_doubted else chance)
            for candidate, chance in zip(ranked, doubted, strict=True)
        ]


def _doubted(chance: float, candidate: Candidate) -> float:
    """Return a candidate's chance, lowered for its doubtful readings and its omissions."""
    chance *= math.prod(reading.chance for reading in candidate.readings)
    if any(omission.weight == 1 for omission in candidate.omissions):
        return min(chance, LESS_LIKELY_THAN_NOT)
    return chance


def _bounded(score: float) -> float:
    return 0.0 if math.isnan(score) else min(max(score, -_LARGEST_SCORE), _LARGEST_SCORE)


def _short_of_certain(share: float) -> float:
    return min(max(share, _MARGIN), 1 - _MARGIN)


def _beta_features(share: float) -> Numbers:
    """Return the features of two outcomes: that the best candidate is right, and that it is wrong."""
    share = _short_of_certain(share)
    return np.array([[np.log(share), -np.log1p(-share), 1.0], [0.0, 0.0, 0.0]])
