"""Shares the free slots among a study's searches."""

import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from operator import methodcaller

from orchestrator.addresses import Address
from orchestrator.cluster.capacity import Shape
from orchestrator.cost.allowance import Allowance
from orchestrator.execution.job_building import job_for
from orchestrator.execution.messages import Demand, Job, JobUpdate
from orchestrator.execution.placement import Placement
from orchestrator.execution.stalls import StallWatch
from orchestrator.formatting import duration
from orchestrator.search.schedule import Schedule
from orchestrator.store.records import Run
from semparse_core.base.plugins import Plugin

# More than it takes to bar a node, so a run gets this far only where other runs do well on the same cards.
_GPU_FAULTS_BEFORE_FAILING = 6


@dataclass
class _Issued:
    schedule: Schedule
    key: str
    shape: Shape
    issued_at: float
    started: bool = False


class StudyDispatcher:
    def __init__(
        self,
        schedules: list[Schedule],
        plugins: list[Plugin],
        storage: Address,
        placement: Placement,
        stalls: StallWatch,
        should_stop: Callable[[], bool],
        allowance: Callable[[], Allowance | None] = lambda: None,
    ) -> None:
        self._schedules = schedules
        self._plugins = plugins
        self._storage = storage
        self._placement = placement
        self._stalls = stalls
        self._should_stop = should_stop
        self._allowance = allowance
        self.is_over_budget = False  # whether a run has been refused a request
        self._tickets: dict[str, _Issued] = {}
        self._gpu_faults: Counter[tuple[Schedule, str]] = Counter()  # each run's, since its last new epoch

    @property
    def has_waiting_jobs(self) -> bool:
        return not all(issued.started for issued in self._tickets.values())

    @property
    def busy_runs(self) -> int:
        return sum(issued.started for issued in self._tickets.values())

    @property
    def busy_slots(self) -> float:
        """What the busy runs hold, in units of what a run reserved when the launch began. A budget pays for that."""
        return sum(self._placement.slots_in(issued.shape) for issued in self._tickets.values() if issued.started)

    def next_job(self, ticket: str) -> Job | None:
        if len(self._tickets) >= self._placement.most_jobs:
            return None
        # Trials before finals: the finals of early searches then fill the slots beside the last trials.
        order = sorted(self._schedules, key=lambda schedule: (len(schedule.issued), -schedule.trials_to_add))
        for take in (methodcaller("next_trial"), methodcaller("next_follow_up_run")):
            for schedule in order:
                if run := take(schedule):
                    runs_ready = 1 + sum(schedule.runs_ready for schedule in self._schedules)
                    job = self._job(schedule, run, self._placement.reserve(ticket, len(self._tickets), runs_ready))
                    job = replace(job, allowance=self._allowance())
                    self._tickets[ticket] = _Issued(schedule, run.key, job.demand.shape, time.monotonic())
                    return job
        return None

    def on_start(self, ticket: str) -> None:
        if issued := self._tickets.get(ticket):
            issued.started = True
            search, data = issued.schedule.search, issued.schedule.inputs.dataset
            tested = sum(map(len, data.tests.values())) if search.runs[issued.key].sees_test else 0
            trained = len(data.train) * search.definition.train_fraction
            self._stalls.start(ticket, search.definition.label, issued.key, weight=max(1, tested / trained))

    def on_report(self, ticket: str, report: JobUpdate) -> bool:
        issued = self._tickets.get(ticket)
        if issued is None:  # it woke just as it was given up for stalled
            return False
        schedule, key = issued.schedule, issued.key
        has_new_epochs = report.progress.get("epochs", 0) > schedule.search.runs[key].epochs
        if report.outcome == "training":
            self._stalls.on_unsaved_epoch(ticket)
        else:
            self._stalls.on_report(ticket, has_new_epochs)
        if report.outcome == "complete" or has_new_epochs:
            self._placement.on_progress(report.node)
            del self._gpu_faults[schedule, key]
        if report.warning:
            self._placement.warn_once(report.warning)
        goes_on = False
        if excuse := self._hardware_excuse(issued, report):
            schedule.resume_later(key, excuse)
        elif report.outcome == "over_budget":
            self.is_over_budget = True
            schedule.resume_later(key, "has reached the end of the budget")
        elif report.outcome in ("out_of_memory", "gpu_fault", "gpu_taken"):
            schedule.on_report(key, replace(report, outcome="failed"))
        else:
            goes_on = schedule.on_report(key, report)
        if not goes_on:
            self._close(ticket)
        return goes_on

    def on_death(self, ticket: str, cause: str) -> None:
        # A signal to stop may have reached the workers too, which is no fault of their trials.
        if ticket in self._tickets and not self._should_stop():
            issued = self._close(ticket)
            issued.schedule.on_death(issued.key, cause)

    def give_up_stalled(self) -> list[str]:
        """Their tickets, whose workers must be ended. Each run resumes as after a death."""
        stalled = []
        for stall in self._stalls.tick():
            issued, silence = self._tickets[stall.ticket], duration(stall.seconds)
            if stall.seconds < stall.limit:
                issued.schedule.on_silence(issued.key, silence, duration(stall.limit))
            else:
                self.on_death(
                    stall.ticket, f"stalled for {silence}; if it was only slow, raise resources.stall_seconds"
                )
                stalled.append(stall.ticket)
        return stalled

    def watch_nodes(self) -> None:
        self._placement.watch(len(self._tickets), self.busy_runs)

    def should_end(self) -> bool:
        return self._should_stop() or not any(schedule.has_work() for schedule in self._schedules)

    def _close(self, ticket: str) -> _Issued:
        self._stalls.end(ticket)
        self._placement.release(ticket)
        return self._tickets.pop(ticket)

    def _hardware_excuse(self, issued: _Issued, report: JobUpdate) -> str | None:
        """What happened, if the hardware is to blame. Such a run resumes, and uses up none of its retries."""
        cause = str(report.reason)
        if report.outcome == "out_of_memory" and self._placement.give_more_memory(issued.shape):
            return "ran out of memory on a shared GPU"
        if report.outcome == "gpu_unusable":
            self._placement.on_unusable_gpu(report.node, cause)
            return "was given a GPU that it cannot use"
        if report.outcome == "gpu_taken" and self._placement.give_whole_cards(issued.shape):
            return "was given a share of a GPU that cannot be shared"
        if report.outcome in ("gpu_fault", "gpu_taken"):
            self._gpu_faults[issued.schedule, issued.key] += 1
            if self._placement.on_gpu_fault(report.node, cause, issued.issued_at):
                self._gpu_faults.clear()  # the node was at fault
            if self._gpu_faults[issued.schedule, issued.key] < _GPU_FAULTS_BEFORE_FAILING:
                return f"met a GPU fault ({cause})"
        return None

    def _job(self, schedule: Schedule, run: Run, demand: Demand) -> Job:
        search, place, tests = schedule.search, self._placement, schedule.inputs.dataset.tests
        return job_for(
            search,
            run,
            search.files(run),
            self._storage,
            demand,
            place.device,
            schedule.plan.metrics,
            self._plugins,
            tests,
        )
