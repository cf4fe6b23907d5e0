"""What a minimum confidence costs and gains: how many questions are still answered, and how many of those rightly."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from semparse_core.evaluation.metrics import Prediction

THRESHOLDS = (0.0, 0.3, 0.5, 0.7, 0.8, 0.9, 0.95)


@dataclass(frozen=True)
class AtThreshold:
    """The outcome where a parser declines each question whose confidence is below the threshold."""

    threshold: float
    answered: float  # the share of the questions
    right: float | None  # the share of the answered ones, or None if there are none


def at_thresholds(
    confidences: Sequence[float | None], are_right: Sequence[bool], thresholds: Iterable[float] = THRESHOLDS
) -> list[AtThreshold]:
    """Return the outcome at each threshold, lowest first. A question without a parse has None, and is declined."""
    outcomes = []
    for threshold in sorted(set(thresholds)):
        answered = [
            is_right
            for confidence, is_right in zip(confidences, are_right, strict=True)
            if confidence is not None and confidence >= threshold
        ]
        right = sum(answered) / len(answered) if answered else None
        outcomes.append(AtThreshold(threshold, len(answered) / len(confidences), right))
    return outcomes


def best_confidence(prediction: Prediction) -> float | None:
    return prediction.candidates[0].confidence if prediction.candidates else None


def without_doubtful(prediction: Prediction, min_confidence: float) -> Prediction:
    """Return the prediction without the candidates that `parse --min-confidence` would leave out."""
    kept = [candidate for candidate in prediction.candidates if candidate.reaches(min_confidence)]
    return replace(prediction, candidates=kept)
