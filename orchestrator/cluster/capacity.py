"""What the nodes can give, and the profile and trial size that follow from it."""

import math
import os
import subprocess
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING

from semparse_core.base.errors import InputError

if TYPE_CHECKING:  # workers import this module, and need no YAML reader
    from orchestrator.study.plan import Plan

MOST_SLOTS = 1000  # stands for "no limit", where nothing says how far a cluster may grow
PARTS_OF_A_CARD = 10_000  # Ray counts resources in ten-thousandths
_SMALLEST_CLOUD_CARD_GIB = 15.0  # a T4
_USABLE_SHARE_OF_CARD = 0.95


@dataclass(frozen=True)
class Shape:
    """The CPUs and GPUs that one run reserves. Either may be a fraction."""

    cpus: float
    gpus: float

    def __str__(self) -> str:
        return f"{self.cpus:g} CPUs and {self.gpus:g} GPUs"

    @property
    def runs_per_card(self) -> int:
        return math.floor(1 / self.gpus + 1e-9)

    def with_runs_per_card(self, runs: int) -> "Shape":
        return Shape(self.cpus, PARTS_OF_A_CARD // runs / PARTS_OF_A_CARD)


@dataclass(frozen=True)
class NodeKind:
    """The resources of a node, or of each node of a type that an autoscaler may start."""

    cpus: float
    gpus: float
    count: int = 1  # for an autoscaler, the most that it may start
    card_gib: float | None = None

    def slots(self, shape: Shape) -> int:
        """Return how many runs of this shape fit on one such node at once."""
        by_gpu = int(self.gpus) * shape.runs_per_card if shape.gpus else math.inf  # a share lies on one card
        return int(min(math.floor(self.cpus / shape.cpus + 1e-9), by_gpu))


@dataclass(frozen=True)
class Scaling:
    """The workers that an autoscaler may start."""

    kinds: tuple[NodeKind, ...] = ()
    most_workers: int = 0
    unreadable: str | None = None  # why they are not known, where there may be some

    def largest_total(self, amount_on: Callable[[NodeKind], float]) -> int:
        """Return the most of something, such as GPUs, that the workers can have together."""
        total, workers_left = 0.0, self.most_workers
        for kind in sorted(self.kinds, key=amount_on, reverse=True):
            workers = min(kind.count, workers_left)
            total += workers * amount_on(kind)
            workers_left -= workers
        return int(total)


@dataclass(frozen=True)
class Capacity:
    """The nodes that are up, and those that an autoscaler may add."""

    place: str  # as a message names it: "this machine", "the cluster"
    head: NodeKind
    workers: dict[str, NodeKind] = field(default_factory=dict)  # those alive, by Ray's node id
    scaling: Scaling = Scaling()
    head_id: str | None = None  # None on a single machine, whose Ray may not have started
    note: str = ""  # follows "has no GPU" in a message

    @property
    def kinds(self) -> list[NodeKind]:
        return [self.head, *self.workers.values(), *self.scaling.kinds]

    @property
    def gpus(self) -> int:
        alive = sum(node.gpus for node in self.workers.values())
        return int(self.head.gpus + max(alive, self.scaling.largest_total(lambda kind: kind.gpus)))

    def slots(self, shape: Shape, barred: Collection[str] = ()) -> int:
        """Return how many runs fit at once with the cluster at its largest.

        `barred` are the ids of nodes that have failed and get no more runs. An autoscaler can replace those.
        """
        if self.scaling.unreadable:
            return MOST_SLOTS
        startable = self.scaling.largest_total(lambda kind: kind.slots(shape))
        return max(self.live_slots(shape, barred), self._head_slots(shape, barred) + startable)

    def live_slots(self, shape: Shape, barred: Collection[str] = ()) -> int:
        """Return how many runs fit at once on the nodes that are up now."""
        on_workers = sum(node.slots(shape) for node_id, node in self.workers.items() if node_id not in barred)
        return self._head_slots(shape, barred) + on_workers

    def spread(self, shape: Shape, runs: int, barred: Collection[str] = ()) -> Shape:
        """Enlarge a share of a card as far as `runs` runs allow, since Ray fills one card before it uses the next.

        No fewer runs fit at once than before. An autoscaler is never made to start a node for the sake of spreading.
        """

        def holds_as_many(larger: Shape) -> bool:
            if self.scaling.kinds:
                return all(kind.slots(larger) >= min(runs, kind.slots(shape)) for kind in self.kinds)
            return self.live_slots(larger, barred) >= min(runs, self.live_slots(shape, barred))

        if not shape.gpus or self.scaling.unreadable:
            return shape
        for runs_per_card in range(1, shape.runs_per_card):
            larger = shape.with_runs_per_card(runs_per_card)
            if holds_as_many(larger):
                return larger
        return shape

    def _head_slots(self, shape: Shape, barred: Collection[str]) -> int:
        is_barred = self.head_id in barred if self.head_id else bool(barred)
        return 0 if is_barred else self.head.slots(shape)


def local_capacity() -> Capacity:
    cards = card_sizes()
    if cards and metadata.version("torch").endswith("+cpu"):
        return Capacity("this machine", NodeKind(_local_cpus(), 0), note=" that this CPU build of torch can use")
    if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is None:
        count = len(cards)
    else:
        count = min(len(cards), sum(part not in ("", "-1") for part in visible.split(",")))
    return Capacity("this machine", NodeKind(_local_cpus(), count, card_gib=min(filter(None, cards), default=None)))


def choose_profile(asked: str | None, capacity: Capacity) -> tuple[str, str]:
    """Return the profile to run with, and the reason for it."""
    if asked:
        return asked, "chosen with --profile"
    if capacity.gpus:
        return "gpu", f"{capacity.place} can give {capacity.gpus} GPU(s)"
    if capacity.scaling.unreadable:
        raise InputError(
            f"Whether the cluster can start GPU workers is not known: {capacity.scaling.unreadable}. "
            "Fix that, or choose with --profile gpu or --profile cpu."
        )
    return "cpu", f"{capacity.place} has no GPU{capacity.note}"


def trial_shape(plan: "Plan", capacity: Capacity) -> Shape:
    """Return what a run reserves while every slot is in use.

    Ray would wait for ever for a shape that no node has, so that is refused.
    """
    shape, resources = _asked_shape(plan, capacity), plan.resources
    if slots := capacity.slots(shape):
        return shape if resources.gpus else capacity.spread(shape, resources.max_concurrent_trials or slots)
    offered = "; ".join(sorted({str(Shape(node.cpus, node.gpus)) for node in capacity.kinds}))
    if not any(node.cpus for node in capacity.kinds):
        remedy = "Start a worker, or give the autoscaler a node type with max_workers above 0"
    elif shape.gpus and not capacity.gpus:
        remedy = "Use --profile cpu or --set resources.gpus=0"
    else:
        remedy = "Lower resources.cpus"
    raise InputError(
        f"A trial asks for {shape}, but no node of {capacity.place} can ever give that "
        f"(nodes have {offered}). {remedy}."
    )


def card_sizes() -> list[float | None]:
    """Return the memory of each of this machine's GPUs, in GiB. It asks nvidia-smi, since torch is slow to import."""
    command = ["nvidia-smi", "--query-gpu=memory.total", "--format=csv,noheader,nounits"]
    try:
        listed = subprocess.run(command, capture_output=True, text=True, check=True, timeout=20).stdout
    except (OSError, subprocess.SubprocessError):
        return []
    # In MiB, or "[N/A]" for a card that shares the host's memory.
    return [int(line) / 1024 if line.strip().isdigit() else None for line in listed.splitlines()]


def _asked_shape(plan: "Plan", capacity: Capacity) -> Shape:
    resources = plan.resources
    if not plan.uses_gpu:
        return Shape(resources.cpus, 0)
    if resources.gpus is not None:
        return Shape(resources.cpus, resources.gpus)
    if resources.gpu_memory is None:
        may_have_gpus = capacity.gpus or capacity.scaling.unreadable
        return Shape(resources.cpus, 1 if may_have_gpus and plan.profile != "cpu" else 0)
    # Ray gives the same share on every card, so the smallest decides.
    sizes = [node.card_gib or _SMALLEST_CLOUD_CARD_GIB for node in capacity.kinds if node.gpus and node.cpus]
    usable = min(sizes, default=_SMALLEST_CLOUD_CARD_GIB) * _USABLE_SHARE_OF_CARD
    return Shape(resources.cpus, 1).with_runs_per_card(max(1, int(usable / resources.gpu_memory)))


def _local_cpus() -> int:
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    limit = Path("/sys/fs/cgroup/cpu.max")  # a container sees all its host's cores
    quota, period = limit.read_text().split() if limit.exists() else ("max", "")
    return cpus if quota == "max" else max(1, min(cpus, int(quota) // int(period)))
