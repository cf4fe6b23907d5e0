"""One form that a parser proposes, with what it made of the question's words."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

OmissionKind = Literal["value", "negation", "unknown word", "known word", "unasked symbol"]

LESS_LIKELY_THAN_NOT = 0.45  # the chance of a reading or a form that has a rival as good as itself
CHANCE_IF_UNREADABLE = 0.1  # of a form whose question has a number or a date that cannot be read


@dataclass(frozen=True)
class Reading:
    """Some words of a question, and what the parser took them for."""

    typed: str
    value: str | None  # as the form has it. None if the words could not be read
    taken_for: str  # a column such as `customers.name`, or a kind of thing such as `number`, `date` or `word`
    remark: str | None = None  # why the reading may be wrong
    chance: float = 1.0  # that the reading is what was meant. It multiplies the form's confidence
    is_used: bool = True  # false for a value that the form leaves out


@dataclass(frozen=True)
class Omission:
    """A part of a question that a form does not account for, or a symbol of the form that no word asks for."""

    text: str
    kind: OmissionKind
    weight: float = 1.0  # from 0 to 1: how sure it is that a right form would account for it


@dataclass(frozen=True)
class Candidate:
    form: str
    score: float
    # The chance that it is right, from a parser that was calibrated on dev.
    confidence: float | None = field(default=None, compare=False, kw_only=True)
    readings: tuple[Reading, ...] = field(default=(), compare=False, kw_only=True)
    omissions: tuple[Omission, ...] = field(default=(), compare=False, kw_only=True)

    def reaches(self, min_confidence: float | None) -> bool:
        """Return whether its confidence is at least this. A missing confidence or minimum counts as zero."""
        return (self.confidence or 0) >= (min_confidence or 0)


@dataclass(frozen=True)
class RescoredCandidate(Candidate):
    """A candidate with each reranker's score for it, before the scores are weighted."""

    reranker_scores: Mapping[str, float] = field(kw_only=True)
