"""A run and a search's choices as plain values, and the records in which they are stored."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

from pydantic import BaseModel

from orchestrator.store.definition import Definition
from orchestrator.store.promotion import Promotion
from orchestrator.study.objectives import Objective
from orchestrator.study.space import Value
from semparse_core.evaluation.metrics import ACCURACY

if TYPE_CHECKING:
    from semparse_core.runs.run_files import Progress

WORKSPACE_VERSION = 5
FIRST_TRIAL_SEED = 1000  # above every final and rerun seed
TRIAL_SEEDS_PER_SEARCH_SEED = 200_000
State = Literal["running", "complete", "pruned", "failed"]
Role = Literal["trial", "rerun", "final", "ensemble"]
# The fields of a `Run` that the driver decides, and stores in run.json. The others come from progress.json.
RUN_RECORD_FIELDS = (
    *("role", "number", "seed", "params", "overrides", "members", "retry_of"),
    *("state", "paused", "reason", "started_ms", "ended_ms", "earlier_test_evaluations"),
)


class Choice(BaseModel):
    """What the last launch to choose a winner decided."""

    trials: int | None = None  # how many there were
    rerun_winner: int | None = None
    final_seeds: int = 0
    promotion: Promotion | None = None


class SearchRecord(BaseModel):
    """The content of search.json."""

    format_version: int = WORKSPACE_VERSION
    definition: Definition
    choice: Choice = Choice()
    position: int = 0  # orders the searches of a study; it is the time of their creation, in nanoseconds
    uses_postgresql: bool = False  # if so, it belongs to every workspace that has this storage and uses PostgreSQL


@dataclass(frozen=True)
class Run:
    """A trial, or a later run with the settings of the trial `number`."""

    role: Role
    number: int
    seed: int  # 0 for an ensemble, which trains nothing
    params: dict[str, Value]
    started_ms: int
    state: State = "running"
    ended_ms: int | None = None
    reason: str | None = None
    paused: bool = False  # a running trial that waits to be chosen again
    overrides: dict[str, Value] = field(default_factory=dict)
    retry_of: int | None = None  # the failed trial whose settings, and place in the budget, it takes
    members: int = 0  # an ensemble joins the final seeds from 1 to this
    earlier_test_evaluations: int = 0  # by a final that was run again because its files were damaged

    # Its results.
    epochs: int = 0
    best_epoch: int | None = None
    dev_accuracy: float | None = None  # at the best epoch
    dev_metrics: dict[str, float] = field(default_factory=dict)  # the further ones, at that epoch too
    test: dict[str, float] | None = None
    named_tests: dict[str, dict[str, float]] = field(default_factory=dict)
    train_loss: float | None = None  # in the last epoch
    busy_seconds: float = 0.0
    paid_usd: float = 0.0  # to an endpoint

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
    def test_evaluations(self) -> int:
        """How many times it has been evaluated on test."""
        return self.earlier_test_evaluations + (self.test is not None)

    def dev_score(self, metric: str) -> float | None:
        return self.dev_accuracy if metric == ACCURACY else self.dev_metrics.get(metric)

    def signed_score(self, objective: Objective) -> float:
        """Return its dev score, with the sign that makes higher better."""
        return objective.signed_score(self.dev_score(objective.name))

    def record(self) -> dict[str, Any]:
        """Return the content of its run.json."""
        return {name: getattr(self, name) for name in RUN_RECORD_FIELDS}


def trial_seed(search_seed: int, number: int) -> int:
    return FIRST_TRIAL_SEED + TRIAL_SEEDS_PER_SEARCH_SEED * search_seed + number


def progress_fields(progress: "Progress") -> dict[str, Any]:
    """Return the results of a `Run`, by the names of their fields."""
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
    """Return the name of a run's folder."""
    return f"trial-{number}" if role == "trial" else f"{role}-{number}-seed-{seed_or_members}"
