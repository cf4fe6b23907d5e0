"""What the ledger holds, as plain values."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

from pydantic import BaseModel

from orchestrator.formatting import counted
from orchestrator.migrations import LEDGER_VERSION, current_run
from orchestrator.study.objectives import BY_ACCURACY, Objective
from orchestrator.study.other_systems import OtherResult
from orchestrator.study.space import Space, Value
from semparse_core.data.earlier_parts import NO_EARLIER_PARTS, EarlierParts
from semparse_core.evaluation.metrics import ACCURACY

if TYPE_CHECKING:
    from semparse_core.runs.run_files import Progress

FIRST_TRIAL_SEED = 1000  # above every final and rerun seed
TRIAL_SEEDS_PER_SEARCH_SEED = 200_000
State = Literal["running", "complete", "pruned", "failed"]
Role = Literal["trial", "rerun", "final", "ensemble"]


class PluginModel(BaseModel):
    """What a plug-in's family says of itself, kept so that showing a study runs none of its code."""

    system: str
    pretrained: str | None


class Definition(BaseModel):
    """A search's settings, space and data. The space may change, and a key that has been in it stays in it."""

    format_version: int = LEDGER_VERSION
    uid: str
    study: str
    dataset: str
    variant: str | None
    profile: str
    created_ms: int
    settings: dict[str, Any]
    space: Space
    protocol: dict[str, Any]
    data_hashes: dict[str, str]
    held_out: int
    objectives: list[Objective] = [BY_ACCURACY]
    train_fraction: float = 1.0
    anonymised: bool | None = None  # None leaves it to the training forms
    parent_hashes: dict[str, str] = {}  # by the key that names the parent
    plugin_model: PluginModel | None = None
    language: str = "lambda"
    held_out_by: str = "row"  # or the data set's split rule
    split_seed: int | None = None  # where orch divided the data set's file
    dev_is_new_to_parents: bool = True
    has_context: bool = False
    context_is_question: bool = False  # and so is anonymised with it
    hub_revisions: dict[str, str] = {}  # the commit of each model from Hugging Face, by its name
    recipe: str = ""  # a digest of what the study file said when it began
    database_file: str | None = None  # where the data set's database was at the last launch
    reads_values: bool = False  # whether a question's values are looked up in that database
    skip_columns: list[str] = []
    round: int = 1  # each `--update` that finds a change begins another, and the earlier ones are kept
    earlier_parts: EarlierParts = NO_EARLIER_PARTS  # of those rounds
    other_results: list[OtherResult] = []  # as the study file had them at the last launch
    not_begun: list[str] = []  # labels that the study file had at the last launch, and no launch had chosen
    ledger_file: str | None = None  # the SQLite ledger that it was run in, by which a copy knows that it is one
    former_values: dict[str, Value] = {}  # what the trials that do not record one of these keys ran with
    replaces: list[str] = []  # the uids of earlier searches of this label, which were given up with no score
    inferred: bool = False  # from the runs' files, where the ledger was lost with no copy; a launch completes it

    @property
    def label(self) -> str:
        return search_label(self.dataset, self.variant)

    @property
    def path(self) -> str:
        """Of its folder, within the storage."""
        return f"{self.study}/{self.label}/{self.uid}"

    @property
    def final_has_dev(self) -> bool:
        """Otherwise the final stage trains on what the search chose on, for the winner's number of epochs."""
        return not self.held_out and not self.protocol["final.train_on_dev"]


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


def search_label(dataset: str, variant: str | None) -> str:
    return f"{dataset}/{variant}" if variant else dataset
