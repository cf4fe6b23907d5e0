"""What is learned from dev about a parser's n best: how to weigh its rerankers, and how far to trust the result."""

import math
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from semparse_core.base.candidate import Candidate, ReviewedCandidate
from semparse_core.evaluation.beta_calibration import fit_reshaping, reshaped
from semparse_core.evaluation.choice_model import Numbers, chances, fit_choices, fit_signed_choices
from semparse_core.evaluation.matching import is_same_tree, meaning
from semparse_core.evaluation.metrics import Prediction
from semparse_core.logic.languages import LANGUAGES

FEWEST_EXAMPLES = 30
_PARTS = 5
_OWN_SCORE = "parser"
# Near those that cross-validation on the GEO sets gives. A small dev part moves them little.
_FIRST_WEIGHTS = {
    _OWN_SCORE: 1.0,
    "question": 0.3,
    "right to left": 0.4,
    "symbols explained": 0.6,
    "words explained": 0.5,
    "brevity": -0.6,  # it offsets what each further symbol takes from "symbols explained"
    "names kept": 0.4,
    "names not made up": 0.3,
}
# Dev has few questions from outside the domain, so distrust of unknown words comes mostly from this prior.
_FIRST_CALIBRATION = (0.5, 0.0, -1.0, 0.0, 0.0, 0.0, 8.0)
# Far from dev, a weight of the wrong sign would make a hopeless parse look certain.
_CALIBRATION_SIGNS = (1, 0, 0, -1, -1, 0, 1)
_LARGEST_SCORE = 1e6


@dataclass(frozen=True)
class Judge:
    weights: dict[str, float]  # of the parser's own score and of each review
    calibration: list[float] | None  # for the columns of `_options`
    reshaping: list[float] | None = None

    @classmethod
    def unfitted(cls) -> "Judge":
        return cls({}, None)

    @classmethod
    def fitted(cls, predictions: Sequence[Prediction]) -> "Judge":
        return _Evidence(predictions).judge(range(len(predictions)))

    def judged(self, candidates: Sequence[Candidate], novelty: float, language: str) -> list[Candidate]:
        """`novelty` is the share of the question's words that training never had."""
        ranked = self._reranked(candidates)
        if self.calibration is None or not ranked:
            return ranked
        options, places = _options(ranked, novelty, language)
        shares = chances(options @ self.calibration)
        if self.reshaping is not None:
            shares = reshaped(shares[:-1], self.reshaping)
        return [replace(one, confidence=float(shares[place])) for one, place in zip(ranked, places, strict=True)]

    def to_json(self) -> dict[str, Any]:
        return vars(self)

    def _reranked(self, candidates: Sequence[Candidate]) -> list[Candidate]:
        if not any(isinstance(one, ReviewedCandidate) for one in candidates):
            return list(candidates)
        scores = (sum(self._weight(name) * value for name, value in _reviews(one).items()) for one in candidates)
        rescored = (Candidate(one.form, score) for one, score in zip(candidates, scores, strict=True))
        return sorted(rescored, key=lambda one: -one.score)

    def _weight(self, name: str) -> float:
        return self.weights.get(name, _FIRST_WEIGHTS.get(name, 0.0))


def cross_judged(predictions: Sequence[Prediction]) -> tuple[Judge, list[Prediction]]:
    """The judge that all of them teach, and each as it is judged by one that never saw its gold form."""
    if len(predictions) < FEWEST_EXAMPLES:
        judges, parts = [Judge.unfitted()] * 2, [0] * len(predictions)
    else:
        evidence, parts = _Evidence(predictions), [zlib.crc32(one.gold.encode()) % _PARTS for one in predictions]
        judges = [evidence.judge([row for row, own in enumerate(parts) if own != part]) for part in range(_PARTS + 1)]
    judged = [
        replace(one, candidates=judges[part].judged(one.candidates, one.novelty, one.language))
        for one, part in zip(predictions, parts, strict=True)
    ]
    return judges[-1], judged


class _Evidence:
    def __init__(self, predictions: Sequence[Prediction]) -> None:
        self._predictions = predictions
        self._right = [
            {own.form for own in one.candidates if is_same_tree(one.gold, own.form, one.language)}
            for one in predictions
        ]
        self._names = list(
            dict.fromkeys(name for one in predictions for own in one.candidates for name in _reviews(own))
        )
        self._cases: dict[tuple[int, tuple[Candidate, ...]], tuple[Numbers, int]] = {}

    def judge(self, rows: Sequence[int]) -> Judge:
        judge = Judge(self._weights(rows), None)
        cases = [
            self._case(row, judge._reranked(self._predictions[row].candidates))
            for row in rows
            if self._predictions[row].candidates
        ]
        options, chosen = [case for case, _ in cases], [right for _, right in cases]
        weights = fit_signed_choices(options, chosen, _FIRST_CALIBRATION, 0.5, _CALIBRATION_SIGNS)
        first_shares = [chances(case @ weights)[0] for case in options]
        reshaping = fit_reshaping(first_shares, [right == 0 for right in chosen])
        return replace(judge, calibration=weights, reshaping=reshaping)

    def _weights(self, rows: Sequence[int]) -> dict[str, float]:
        if len(self._names) < 2:
            return {}
        cases, chosen = [], []
        for row in rows:
            candidates, right = self._predictions[row].candidates, self._right[row]
            # The first right one against the wrong ones. Later right ones only put its conjuncts in another order.
            if first := next((one for one in candidates if one.form in right), None):
                options = [first, *(one for one in candidates if one.form not in right)]
                cases.append(np.array([[_reviews(one).get(name, 0.0) for name in self._names] for one in options]))
                chosen.append(0)
        prior = [Judge.unfitted()._weight(name) for name in self._names]
        return dict(zip(self._names, fit_choices(cases, chosen, prior, 4.0), strict=True))

    def _case(self, row: int, ranked: Sequence[Candidate]) -> tuple[Numbers, int]:
        if (key := (row, tuple(ranked))) not in self._cases:
            options, places = _options(ranked, self._predictions[row].novelty, self._predictions[row].language)
            right = (place for one, place in zip(ranked, places, strict=True) if one.form in self._right[row])
            self._cases[key] = options, next(right, len(options) - 1)
        return self._cases[key]


def _reviews(candidate: Candidate) -> dict[str, float]:
    return {_OWN_SCORE: candidate.score, **(candidate.reviews if isinstance(candidate, ReviewedCandidate) else {})}


def _options(ranked: Sequence[Candidate], novelty: float, language: str) -> tuple[Numbers, list[int]]:
    """A row for each distinct meaning, and a last one for none of them. Also each candidate's row."""
    rules, rows, scores = LANGUAGES[language], dict[Any, int](), list[float]()
    places = [rows.setdefault(meaning(rules, one.form), len(rows)) for one in ranked]
    for one, place in zip(ranked, places, strict=True):
        if place == len(scores):
            scores.append(min(max(one.score, -_LARGEST_SCORE), _LARGEST_SCORE) if not math.isnan(one.score) else 0.0)
    length = max(1, len(rules.tokens(ranked[0].form)))
    options = [[score - scores[0], not row, 0, 0, 0, 0, 0] for row, score in enumerate(scores)]
    return np.array([*options, [0, 0, 1, scores[0], 10 * scores[0] / length, length / 10, novelty]], float), places
