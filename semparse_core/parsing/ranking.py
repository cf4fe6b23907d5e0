"""What a parser learns on dev: the weights of its rerankers' scores, and its calibration."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from semparse_core.base.candidate import Candidate
from semparse_core.evaluation.metrics import ACCURACY, Prediction
from semparse_core.evaluation.predictions import right_forms
from semparse_core.logic.json_values import calls_of
from semparse_core.logic.languages import JSON
from semparse_core.parsing.calibrate import Calibration, Options
from semparse_core.parsing.rerank import fit_weights, reranked

FEWEST_EXAMPLES = 30
_FOLDS = 5


@dataclass(frozen=True)
class Ranking:
    """The fitted last two steps of parsing."""

    weights: dict[str, float] = field(default_factory=dict)
    calibration: Calibration | None = None

    def ranked(self, candidates: Sequence[Candidate], novelty: float, language: str) -> list[Candidate]:
        """Order the candidates by their weighted scores, and give them confidences if it is calibrated."""
        ordered = reranked(candidates, self.weights)
        return self.calibration.calibrated(ordered, novelty, language) if self.calibration else ordered


def cross_fitted(
    predictions: Sequence[Prediction], objective: str = ACCURACY, unanswerable: Sequence[Prediction] = ()
) -> tuple[Ranking, list[Prediction]]:
    """Fit a ranking to dev predictions, and rank the predictions out of fold.

    Each prediction is ranked by a fit that never saw its gold form, so that dev scores are not flattered. A form
    is right if the `objective` says so. The calibration also learns from `unanswerable` questions, whose forms are all
    wrong, and whose gold is that of the example that they were made from. For tool calls, their gold is no call, and
    that is right.
    """
    folds = [_fold_of(prediction) for prediction in [*predictions, *unanswerable]]
    on_all, without_fold = Ranking(), [Ranking()] * _FOLDS
    if len(predictions) >= FEWEST_EXAMPLES:
        right = [right_forms(prediction, objective) for prediction in predictions]
        right += [right_forms(made) if made.language == JSON else set() for made in unanswerable]
        fitter = _RankingFitter([*predictions, *unanswerable], right)
        without_fold = [
            fitter.fit([row for row, fold in enumerate(folds) if fold != left_out]) for left_out in range(_FOLDS)
        ]
        on_all = fitter.fit(range(len(folds)))
    ranked = []
    for prediction, fold in zip(predictions, folds, strict=False):
        candidates = without_fold[fold].ranked(prediction.candidates, prediction.novelty, prediction.language)
        ranked.append(replace(prediction, candidates=candidates))
    return on_all, ranked


def _fold_of(prediction: Prediction) -> int:
    """Return a fold that paraphrases share. Lines that get no call are no paraphrases, though they have one form."""
    is_declined = prediction.language == JSON and calls_of(prediction.gold) == []
    return zlib.crc32((prediction.question if is_declined else prediction.gold).encode()) % _FOLDS


class _RankingFitter:
    """Fits rankings to parts of one dev set, and keeps the work that they have in common."""

    def __init__(self, predictions: Sequence[Prediction], right: Sequence[set[str]]) -> None:
        self._predictions = predictions
        self._right_forms = right
        self._options: dict[tuple[int, tuple[Candidate, ...]], Options] = {}

    def fit(self, rows: Sequence[int]) -> Ranking:
        rows = [row for row in rows if self._predictions[row].candidates]
        parses = [self._predictions[row].candidates for row in rows]
        weights = fit_weights(parses, [self._right_forms[row] for row in rows])
        options, right_rows = [], []
        for row, candidates in zip(rows, parses, strict=True):
            ranked = reranked(candidates, weights)
            options.append(self._options_of(row, ranked))
            right_rows.append(_right_row(options[-1], ranked, self._right_forms[row]))
        return Ranking(weights, Calibration.fitted(options, right_rows))

    def _options_of(self, row: int, ranked: Sequence[Candidate]) -> Options:
        key = (row, tuple(ranked))
        if key not in self._options:
            prediction = self._predictions[row]
            self._options[key] = Options.of(ranked, prediction.novelty, prediction.language)
        return self._options[key]


def _right_row(options: Options, ranked: Sequence[Candidate], right: set[str]) -> int:
    """Return the row of the first right candidate, or else the last row, which is "none of them"."""
    for row, candidate in zip(options.rows, ranked, strict=True):
        if candidate.form in right:
            return row
    return len(options.features) - 1
