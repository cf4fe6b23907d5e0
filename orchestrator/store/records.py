"""What the ledger holds, as plain values."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

from pydantic import BaseModel

from orchestrator.formatting import counted
from orchestrator.store.definition import Definition
from orchestrator.store.migrations import current_run
from orchestrator.study.objectives import Objective
from orchestrator.study.space import Value
from semparse_core.evaluation.metrics import ACCURACY

if TYPE_CHECKING:
    from semparse_core.runs.run_files import Progress

FIRST_TRIAL_SEED = 1000  # above every final and rerun seed
TRIAL_SEEDS_PER_SEARCH_SEED = 200_000
State = Literal["running", "complete", "pruned", "failed"]
Role = Literal["trial", "rerun", "final", "ensemble"]


class Handover(BaseModel):
    """A later round's champion against the model that was in use, on examples that neither was trained on."""

    challenger: str  # its run's key
    holder_round: int
    holder: str
    metric: str
    examples: int
    challenger_score: float
    holder_score: float
    is_won: bool
    part: Literal["dev", "test"] = "test"  # that the examples are from
    uses_of_test: int = 1  # by this comparison, and by the round's earlier ones

    def __str__(self) -> str:
        outcome = "takes over" if self.is_won else "is worse, so the earlier one stays in use"
        return (
            f"on the same {counted(self.examples, f'{self.part} example')}, the new champion has {self.metric} "
            f"{self.challenger_score:.4f}, and that of round {self.holder_round} has {self.holder_score:.4f}. "
            f"The new one {outcome}."
        )


class Choice(BaseModel):
    """What the last launch to choose a winner decided."""

    trials: int | None = None  # how many there were
    rerun_winner: int | None = None
    final_seeds: int = 0
    handover: Handover | None = None


class SearchCopy(BaseModel):
    """With each run's own record, all that it takes to put a search back in the ledger."""

    definition: Definition
    choice: Choice


@dataclass(frozen=True)
class Run:
    """A trial, or a later run of the trial `number`'s configuration."""

    role: Role
    number: int
    seed: int  # 0 for an ensemble, which trains nothing
    params: dict[str, Value]
    started_ms: int
    state: State = "running"
    ended_ms: int | None = None
    epochs: int = 0
    best_epoch: int | None = None
    dev_accuracy: float | None = None  # at the best epoch
    dev_metrics: dict[str, float] = field(default_factory=dict)  # the further ones, at that epoch too
    test: dict[str, float] | None = None
    named_tests: dict[str, dict[str, float]] = field(default_factory=dict)
    reason: str | None = None
    busy_seconds: float = 0.0
    overrides: dict[str, Value] = field(default_factory=dict)
    retry_of: int | None = None  # the failed trial whose configuration, and place in the budget, it takes
    members: int = 0  # an ensemble joins the final seeds from 1 to this
    train_loss: float | None = None  # in the last epoch
    paid_usd: float = 0.0  # to an endpoint
    paused: bool = False  # a running trial that waits to be chosen again
    earlier_scorings: int = 0  # of test, by a final that was run again because its files were damaged

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> "Run":
        return cls(**current_run(stored))

    @property
    def key(self) -> str:
        return run_key(self.role, self.number, self.members or self.seed)

    @property
    def title(self) -> str:
        return {
            "trial": f"trial {self.number}",
            "rerun": f"trial {self.number} rerun seed {self.seed}",
            "final": f"final seed {self.seed}",
            "ensemble": f"ensemble of {self.members}",
        }[self.role]

    @property
    def sees_test(self) -> bool:
        return self.role in ("final", "ensemble")

    @property
    def test_scorings(self) -> int:
        return self.earlier_scorings + (self.test is not None)

    def dev_score(self, metric: str) -> float | None:
        return self.dev_accuracy if metric == ACCURACY else self.dev_metrics.get(metric)

    def merit(self, objective: Objective) -> float:
        """Higher is better, whatever the objective's direction."""
        return objective.merit(self.dev_score(objective.name))


def trial_seed(search_seed: int, number: int) -> int:
    return FIRST_TRIAL_SEED + TRIAL_SEEDS_PER_SEARCH_SEED * search_seed + number


def progress_fields(progress: "Progress") -> dict[str, Any]:
    """The fields of a `Run` that training changes."""
    best = progress.best
    return {
        "epochs": len(progress.history),
        "train_loss": progress.history[-1].train_loss if progress.history else None,
        "best_epoch": best.number if best else None,
        "dev_accuracy": best.dev_accuracy if best else None,
        "dev_metrics": best.dev_metrics if best else {},
        "test": progress.test,
        "named_tests": progress.named_tests,
        "busy_seconds": progress.busy_seconds,
        "paid_usd": progress.paid_usd,
    }


def run_key(role: Role, number: int, seed_or_members: int = 0) -> str:
    """The name of a run's folder."""
    return f"trial-{number}" if role == "trial" else f"{role}-{number}-seed-{seed_or_members}"
