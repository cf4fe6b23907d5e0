"""The job that the driver sends to a worker, and the updates that come back."""

from dataclasses import dataclass, field
from typing import Any, Literal

from orchestrator.cluster.capacity import Shape
from orchestrator.cost.budget import Allowance
from orchestrator.cost.model import Pulse
from orchestrator.store.definition import Definition
from orchestrator.store.search_files import DEV, FINAL_TRAIN, TRAIN
from semparse_core.base.checksums import Fingerprint
from semparse_core.base.plugins import Plugin
from semparse_core.parsing.ranking import Ranking

Outcome = Literal[
    "running",  # after a save
    "training",  # between saves, with only a pulse
    "complete",
    "failed",  # this configuration cannot train
    "out_of_memory",  # nor can it, unless it was sharing a card
    # The rest are no fault of the run's.
    "interrupted",  # its files are out of reach, or damaged
    "unavailable",  # a service that it needs, such as a model hub, is down
    "over_budget",  # the study's budget does not pay for its next request
    "gpu_fault",
    "gpu_taken",  # its card admits one process at a time
    "gpu_unusable",  # the node's torch, driver and card do not go together
]


@dataclass(frozen=True)
class Demand:
    """What a job needs of the cluster."""

    shape: Shape
    barred_nodes: tuple[str, ...] = ()
    machines: int = field(default=1, compare=False)  # that can run trials now, and so share an endpoint's rate
    spare_cores: int = field(default=0, compare=False)  # that a run may borrow while they are idle


@dataclass(frozen=True)
class Job:
    """All that a worker needs for one attempt at a run."""

    storage: str = field(repr=False)  # may hold credentials
    definition: Definition
    key: str  # the name of the run's folder
    attempt: str  # the token that lets it write there
    config: dict[str, Any]
    seed: int
    sees_test: bool
    # Parquet, by name, in a final run's job only. They are never in storage, so no trial can read them.
    tests: dict[str, bytes] = field(repr=False)
    staged: dict[str, Fingerprint]  # the files that it reads from the search's folder
    metrics: tuple[str, ...]  # besides accuracy
    plugins: list[Plugin] = field(repr=False)
    members: list[str]  # for an ensemble, the keys of the runs to join; it trains nothing
    demand: Demand
    device: str
    code: dict[str, str]  # the driver's version, for the run's record
    ranking: Ranking  # the winner's, for a final run that has no dev to learn its own on
    credentials: dict[str, str] = field(repr=False)  # the driver's variables that the run needs, by name
    allowance: Allowance | None = None  # where the launch has a budget

    @property
    def train(self) -> str:
        """The name of the staged table to train on."""
        return FINAL_TRAIN if self.sees_test else TRAIN

    @property
    def dev(self) -> str | None:
        """The name of the staged table to evaluate on, if the run has one."""
        return DEV if self.definition.final_has_dev or not self.sees_test else None


@dataclass(frozen=True)
class JobUpdate:
    """What a worker tells the driver of a job."""

    outcome: Outcome
    reason: str | None = None
    scored_dev: bool = False  # whether its last epoch was evaluated on dev
    progress: dict[str, Any] = field(default_factory=dict)
    node: str = ""  # Ray's id
    spoils_worker: bool = False  # its process can do no more work
    warning: str | None = None  # about its node or its files
    pulse: Pulse | None = None
    doing: str | None = None  # what it is busy with before its first epoch, and how far that has come
