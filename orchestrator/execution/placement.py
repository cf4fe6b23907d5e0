"""Decides how many runs may be under way, and what each asks of Ray. Both change as nodes come, go and fail."""

import math
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import replace

from orchestrator.cluster.capacity import Capacity, Shape
from orchestrator.cluster.cards import CardLayout
from orchestrator.errors import RunError
from orchestrator.execution.messages import Demand
from orchestrator.formatting import duration
from orchestrator.study.schema import Resources

_POLL_SECONDS = 2.0
_WAITING_LINE_SECONDS = 60.0
_FAULTS_BEFORE_BARRING = 3
_BARRED_BEFORE_GIVING_UP = 3


class Placement:
    """A slot is the room for one run. A barred node is one whose GPU keeps failing, and it gets no more runs."""

    def __init__(
        self, shape: Shape, resources: Resources, read_capacity: Callable[[], Capacity], say: Callable[[str], None]
    ) -> None:
        self.device = resources.device_for(shape.gpus)
        self._shape = shape  # the least that a run reserves
        self._has_fixed_share = resources.gpus is not None or not shape.gpus
        self._most_runs = resources.max_concurrent_trials
        self._read_capacity = read_capacity
        self._say = say
        self._capacity = read_capacity()
        self._layout = CardLayout(self._cards_of_only_node)
        self._polled_at = time.monotonic()
        self._waiting_since: float | None = None
        self._next_waiting_line_at = 0.0
        self._barred: list[str] = []
        self._barred_since_progress = 0
        self._has_progressed = False
        self._warnings: set[str] = set()
        self._faults: Counter[str] = Counter()  # by node, since a run last made progress on it
        self._last_fault_at: dict[str, float] = {}

    @property
    def demand(self) -> Demand:
        """The least that a job asks of Ray."""
        nodes = [node for node in (self._capacity.head, *self._capacity.workers.values()) if node.slots(self._shape)]
        spare_cores = 0
        if nodes and not self._most_runs:  # whoever limits the runs at once wishes to keep cores free
            spare_cores = max(0, int(min(node.cpus for node in nodes) - math.ceil(self._shape.cpus)))
        return Demand(self._shape, tuple(self._barred), max(1, len(nodes)), spare_cores)

    @property
    def slots(self) -> int:
        """The slots of the cluster at its largest. Jobs that wait for one are what makes an autoscaler start nodes."""
        slots = self._capacity.slots(self._shape, self._barred)
        return max(1, min(slots, self._most_runs or slots))

    @property
    def live_slots(self) -> int:
        """The slots of the nodes that are up."""
        return max(1, min(self.slots, self._capacity.live_slots(self._shape, self._barred)))

    @property
    def most_jobs(self) -> int:
        """How many jobs may be out at once: one for each slot, and one that waits.

        The waiting job takes over a worker that finishes, which would otherwise be shut down. Where the cards take
        unequal numbers of runs none waits, since it is not known which share will come free.
        """
        cards = self._cards_of_only_node
        are_cards_unequal = self.slots > cards > 1 and self.slots % cards > 0
        if are_cards_unequal:
            return self.slots
        return min(self.slots + 1, self._most_runs or self.slots + 1)

    @property
    def on_cluster(self) -> bool:
        return self._capacity.head_id is not None

    @property
    def _cards_of_only_node(self) -> int:
        """The number of cards to spread runs over if one node has them all, and otherwise 0."""
        capacity = self._capacity
        nodes = [node for node in capacity.kinds if node.slots(self._shape)]
        is_only_node = len(nodes) == 1 and not (capacity.scaling.kinds or capacity.scaling.unreadable)
        return int(nodes[0].gpus) if is_only_node and not self._has_fixed_share else 0

    def reserve(self, ticket: str, jobs_issued: int, runs_ready: int) -> Demand:
        """Return what a new job asks of Ray: a larger share of a GPU where there are too few runs to fill the cards.

        `runs_ready` counts this job, and the others that could start now.
        """
        runs_at_once = min(self.slots, jobs_issued + runs_ready)
        if self._has_fixed_share:
            return self.demand
        if self._cards_of_only_node:
            shape = self._layout.place(ticket, self._shape, runs_at_once - jobs_issued)
        else:
            shape = self._capacity.spread(self._shape, runs_at_once, self._barred)
        return replace(self.demand, shape=shape)

    def release(self, ticket: str) -> None:
        self._layout.release(ticket)

    def watch(self, issued: int, started: int) -> None:
        """Follow the cluster's size, and say what jobs are waiting for. It is cheap to call often."""
        now = time.monotonic()
        if not self.on_cluster or now - self._polled_at < _POLL_SECONDS:
            return
        workers_before = len(self._capacity.workers)
        self._capacity, self._polled_at = self._read_capacity(), now
        workers = len(self._capacity.workers)
        if workers != workers_before:
            self._say(f"The cluster now has {workers} worker(s).")
        waiting = min(issued, self.slots) - started
        if waiting <= 0:
            self._waiting_since = None
            return
        lacks_nodes = self._capacity.live_slots(self._shape, self._barred) <= started
        if self._waiting_since is None:
            self._waiting_since = now
            # On a node that is up, a worker process takes some seconds to start.
            self._next_waiting_line_at = now if lacks_nodes else now + _WAITING_LINE_SECONDS
        if now >= self._next_waiting_line_at:
            self._next_waiting_line_at = now + _WAITING_LINE_SECONDS
            what = "a new node" if lacks_nodes else "room on a node"
            self._say(
                f"Waiting for {what}: {waiting} run(s) need {self._shape} each, {duration(now - self._waiting_since)} "
                f"so far. {workers} worker(s) are up; `ray status` on the head shows what the autoscaler is doing."
            )

    def warn_once(self, warning: str) -> None:
        """Show a warning unless it has been shown before, since every run on a node would repeat it."""
        if warning not in self._warnings:
            self._warnings.add(warning)
            self._say(f"Warning: {warning}")

    def on_progress(self, node: str) -> None:
        """Forgive a node its earlier faults, since a run has made progress on it."""
        self._has_progressed, self._barred_since_progress = True, 0
        del self._faults[node]

    def give_more_memory(self, failed_with: Shape) -> bool:
        """Halve the runs on a card, for the rest of the launch. Return False if the run had a card to itself."""
        if not failed_with.gpus or failed_with.runs_per_card == 1:
            return False
        if failed_with.runs_per_card <= self._shape.runs_per_card:  # its neighbours may have run out at the same moment
            self._shape = failed_with.with_runs_per_card(failed_with.runs_per_card // 2)
            self._say(
                f"A GPU ran out of memory, so each now takes {self._shape.runs_per_card} run(s). "
                "To start that way, raise resources.gpu_memory, or resources.gpus if that is set."
            )
        return True

    def give_whole_cards(self, refused_with: Shape) -> bool:
        """Stop sharing cards, since one admits a single process. Return False if the run had a card to itself."""
        if not refused_with.gpus or refused_with.runs_per_card == 1:
            return False
        if self._shape.runs_per_card > 1:
            self._shape = self._shape.with_runs_per_card(1)
            self._say(
                "A GPU is in exclusive mode, so each now takes one run. To start that way, set resources.gpus: 1."
            )
        return True

    def on_unusable_gpu(self, node: str, cause: str) -> None:
        """Bar a node whose torch, driver and card do not go together. If no node has worked yet, end the launch."""
        if not self._has_progressed:  # the other nodes have the same image, so starting more would only cost money
            raise RunError(
                f"A trial was given a GPU that it cannot use. {cause}\n"
                "Or train on CPUs, with --profile cpu. No trial is marked failed: run the same command again."
            )
        self._bar(node, cause)

    def on_gpu_fault(self, node: str, cause: str, issued_at: float) -> bool:
        """Count a fault against a node, and return whether the node is now barred.

        Most faults end with their process, so a node gets several tries.
        """
        if issued_at > self._last_fault_at.get(node, 0.0):  # one fault of a card hits all the runs on it
            self._faults[node] += 1
            self._last_fault_at[node] = time.monotonic()
        if self._faults[node] >= _FAULTS_BEFORE_BARRING:
            self._bar(node, cause)
        return node in self._barred

    def _bar(self, node: str, cause: str) -> None:
        if node in self._barred:
            return
        self._barred.append(node)
        self._barred_since_progress += 1
        has_slots = self._capacity.slots(self._shape, self._barred)
        if not has_slots or self._barred_since_progress >= _BARRED_BEFORE_GIVING_UP:
            raise RunError(
                f"The GPUs keep failing. The last: {cause}\n"
                "Check them with nvidia-smi. No trial is marked failed: run the same command again."
            )
        self._say(f"Node {node[:8]} gets no more runs, since its GPU keeps failing: {cause}")
