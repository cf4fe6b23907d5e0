"""What a search optimises."""

import math
from dataclasses import dataclass

from semparse_core.evaluation.metrics import ACCURACY, METRICS


@dataclass(frozen=True)
class Objective:
    """A metric and its direction. It is stored with the search, so that showing a study needs no plug-in."""

    name: str
    maximise: bool
    is_cost: bool = False  # whether it measures a run's size, time or price, and not its predictions

    @classmethod
    def of_metric(cls, name: str) -> "Objective":
        return cls(name, METRICS[name].maximise, is_cost=METRICS[name].score is None)

    def __str__(self) -> str:
        return f"{'highest' if self.maximise else 'lowest'} {self.name}"

    @property
    def worst_score(self) -> float:
        """The score that stands in for a run that has none."""
        if self.name == ACCURACY:
            return 0.0
        return -math.inf if self.maximise else math.inf

    def signed_score(self, score: float | None) -> float:
        """Return the score, negated if lower is better, so that a higher value is always the better one."""
        score = self.worst_score if score is None else score
        return score if self.maximise else -score


BY_ACCURACY = Objective(ACCURACY, maximise=True)


def epoch_objective(objectives: list[Objective]) -> Objective:
    """Return the objective that chooses a run's best epoch. A cost cannot, since it would always choose the first."""
    return next((objective for objective in objectives if not objective.is_cost), BY_ACCURACY)
