"""What a parser learns on dev: the weights of its rerankers' scores, and its calibration."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from semparse_core.base.candidate import Candidate
from semparse_core.evaluation.matching import is_same_tree
from semparse_core.evaluation.metrics import Prediction
from semparse_core.parsing.calibrate import Calibration, Options
from semparse_core.parsing.rerank import fit_weights, reranked

FEWEST_EXAMPLES = 30
_FOLDS = 5


@dataclass(frozen=True)
class Ranking:
    weights: dict[str, float] = field(default_factory=dict)
    calibration: Calibration | None = None

    def ranked(self, candidates: Sequence[Candidate], novelty: float, language: str) -> list[Candidate]:
        ordered = reranked(candidates, self.weights)
        return self.calibration.calibrated(ordered, novelty, language) if self.calibration else ordered


def cross_fitted(predictions: Sequence[Prediction]) -> tuple[Ranking, list[Prediction]]:
    """The ranking that all of them teach, and each as it is ranked by one that never saw its gold form."""
    folds = [zlib.crc32(one.gold.encode()) % _FOLDS for one in predictions]
    rankings = [Ranking()] * (_FOLDS + 1)  # the last leaves out no fold
    if len(predictions) >= FEWEST_EXAMPLES:
        dev = _Dev(predictions)
        rankings = [dev.ranking([row for row, own in enumerate(folds) if own != fold]) for fold in range(_FOLDS + 1)]
    ranked = [
        replace(one, candidates=rankings[fold].ranked(one.candidates, one.novelty, one.language))
        for one, fold in zip(predictions, folds, strict=True)
    ]
    return rankings[-1], ranked


class _Dev:
    """Keeps what several fits on parts of one dev set have in common."""

    def __init__(self, predictions: Sequence[Prediction]) -> None:
        self._predictions = predictions
        self._right_forms = [
            {own.form for own in one.candidates if is_same_tree(one.gold, own.form, one.language)}
            for one in predictions
        ]
        self._options: dict[tuple[int, tuple[Candidate, ...]], Options] = {}

    def ranking(self, rows: Sequence[int]) -> Ranking:
        parses = {row: found for row in rows if (found := self._predictions[row].candidates)}
        weights = fit_weights(list(parses.values()), [self._right_forms[row] for row in parses])
        options, right_rows = [], []
        for row, found in parses.items():
            one, ranked = self._predictions[row], reranked(found, weights)
            if (key := (row, tuple(ranked))) not in self._options:
                self._options[key] = Options.of(ranked, one.novelty, one.language)
            options.append(own := self._options[key])
            right = (
                at for at, candidate in zip(own.rows, ranked, strict=True) if candidate.form in self._right_forms[row]
            )
            right_rows.append(next(right, len(own.features) - 1))
        return Ranking(weights, Calibration.fitted(options, right_rows))
