"""One form that a parser proposes."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Candidate:
    form: str
    score: float
    # The chance that it is right, from a parser that was calibrated on dev.
    confidence: float | None = field(default=None, compare=False, kw_only=True)


@dataclass(frozen=True)
class RescoredCandidate(Candidate):
    """A candidate with each reranker's score for it, before the scores are weighted."""

    reranker_scores: Mapping[str, float] = field(kw_only=True)
