"""Shares the free slots among a study's searches, and routes each worker's reports back to its search.

Ray Tune calls the dispatcher (see tuning.py), and knows each job by a ticket.
"""

import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace

from orchestrator.cluster.capacity import Shape
from orchestrator.cost.budget import Allowance
from orchestrator.execution.job_building import job_for
from orchestrator.execution.messages import Job, JobUpdate
from orchestrator.execution.placement import Placement
from orchestrator.execution.runner import SearchRunner
from orchestrator.execution.stopping import StallWatch
from orchestrator.formatting import duration
from orchestrator.search.schedule import Schedule
from orchestrator.store.records import Run
from semparse_core.base.addresses import Address
from semparse_core.base.plugins import Plugin

# More than it takes to bar a node, so a run gets this far only where other runs do well on the same cards.
_GPU_FAULTS_BEFORE_FAILING = 6


@dataclass
class _IssuedJob:
    runner: SearchRunner
    key: str  # of its run
    shape: Shape
    issued_at: float
    has_started: bool = False

    @property
    def schedule(self) -> Schedule:
        return self.runner.schedule


class StudyDispatcher:
    """Hands out the jobs of all of a study's searches, and keeps track of those that are under way."""

    def __init__(
        self,
        runners: list[SearchRunner],
        plugins: list[Plugin],
        storage: Address,
        placement: Placement,
        stalls: StallWatch,
        should_stop: Callable[[], bool],
        allowance: Callable[[], Allowance | None] = lambda: None,
    ) -> None:
        self.is_over_budget = False  # whether a run has been refused a request to an endpoint
        self._runners = runners
        self._schedules = [runner.schedule for runner in runners]
        self._plugins = plugins
        self._storage = storage
        self._placement = placement
        self._stalls = stalls
        self._should_stop = should_stop
        self._allowance = allowance
        self._jobs: dict[str, _IssuedJob] = {}  # by ticket
        self._gpu_faults: Counter[tuple[SearchRunner, str]] = Counter()  # of each run, since its last new epoch

    @property
    def has_waiting_jobs(self) -> bool:
        return not all(job.has_started for job in self._jobs.values())

    @property
    def held(self) -> Shape:
        """The cores and GPUs that all the started jobs hold together. A budget pays for these."""
        shapes = [job.shape for job in self._jobs.values() if job.has_started]
        return Shape(sum(shape.cpus for shape in shapes), sum(shape.gpus for shape in shapes))

    def next_job(self, ticket: str) -> Job | None:
        """Return a job from the search that has the fewest under way, or None if no job can start now.

        Trials come before follow-up runs, so that the final runs of early searches fill the slots beside the last
        trials.
        """
        if len(self._jobs) >= self._placement.most_jobs:
            return None
        runners = sorted(
            self._runners, key=lambda runner: (len(runner.schedule.issued), -runner.schedule.trials_to_add)
        )
        for runner in runners:
            if run := runner.schedule.next_trial():
                return self._issue(ticket, runner, run)
        for runner in runners:
            if run := runner.schedule.next_follow_up_run():
                return self._issue(ticket, runner, run)
        return None

    def on_start(self, ticket: str) -> None:
        job = self._jobs.get(ticket)
        if job is None:
            return
        job.has_started = True
        search, dataset = job.schedule.search, job.schedule.inputs.dataset
        test_size = sum(map(len, dataset.tests.values())) if search.runs[job.key].sees_test else 0
        train_size = len(dataset.train) * search.definition.split.train_fraction
        self._stalls.start(ticket, search.definition.label, job.key, longest_step=max(1, test_size / train_size))

    def on_report(self, ticket: str, report: JobUpdate) -> bool:
        """Take in a worker's report, and return whether its job goes on."""
        job = self._jobs.get(ticket)
        if job is None:  # it woke just as it was given up as stalled
            return False
        self._note_progress(ticket, job, report)
        if report.warning:
            self._placement.warn_once(report.warning)
        if report.doing:
            job.schedule.announce(job.key, f"is {report.doing[0].lower()}{report.doing[1:]}")
        goes_on = False
        if fault := self._handle_hardware_fault(job, report):
            job.schedule.resume_later(job.key, fault)
        elif report.outcome == "over_budget":
            self.is_over_budget = True
            job.schedule.resume_later(job.key, "has reached the end of the budget")
        else:
            goes_on = job.runner.on_report(job.key, report)
        if not goes_on:
            self._close(ticket)
        return goes_on

    def on_death(self, ticket: str, cause: str) -> None:
        # A signal to stop may have reached the workers too, which is no fault of their runs.
        if ticket in self._jobs and not self._should_stop():
            job = self._close(ticket)
            job.runner.on_death(job.key, cause)

    def give_up_stalled(self) -> list[str]:
        """Return the tickets of the stalled jobs, whose workers must be ended. Their runs resume as after a death."""
        stalled = []
        for stall in self._stalls.tick():
            job, silence = self._jobs[stall.ticket], duration(stall.seconds)
            if stall.seconds < stall.limit:
                warning = f"has made no progress for {silence}; at {duration(stall.limit)} its worker is replaced"
                job.schedule.announce(job.key, warning)
            else:
                cause = f"stalled for {silence}; if it was only slow, raise resources.stall_seconds"
                self.on_death(stall.ticket, cause)
                stalled.append(stall.ticket)
        return stalled

    def watch_nodes(self) -> None:
        self._placement.watch(len(self._jobs), sum(job.has_started for job in self._jobs.values()))

    def should_end(self) -> bool:
        return self._should_stop() or not any(schedule.has_work() for schedule in self._schedules)

    def _issue(self, ticket: str, runner: SearchRunner, run: Run) -> Job:
        schedule = runner.schedule
        runs_ready = 1 + sum(other.runs_ready for other in self._schedules)
        demand = self._placement.reserve(ticket, len(self._jobs), runs_ready)
        job = job_for(
            schedule.search,
            run,
            schedule.search.files(run),
            self._storage,
            demand,
            self._placement.device,
            schedule.plan.metrics,
            self._plugins,
            schedule.inputs.dataset.tests,
        )
        runner.on_issue(run.key)
        self._jobs[ticket] = _IssuedJob(runner, run.key, demand.shape, time.monotonic())
        return replace(job, allowance=self._allowance())

    def _close(self, ticket: str) -> _IssuedJob:
        self._stalls.end(ticket)
        self._placement.release(ticket)
        return self._jobs.pop(ticket)

    def _note_progress(self, ticket: str, job: _IssuedJob, report: JobUpdate) -> None:
        """Note that the worker is alive, and after new epochs that its node works."""
        has_new_epochs = report.progress.get("epochs", 0) > job.schedule.search.runs[job.key].epochs
        if report.outcome == "training":
            self._stalls.on_unsaved_epoch(ticket)
        else:
            self._stalls.on_report(ticket, has_new_epochs)
        if report.outcome == "complete" or has_new_epochs:
            self._placement.on_progress(report.node)
            del self._gpu_faults[job.runner, job.key]

    def _handle_hardware_fault(self, job: _IssuedJob, report: JobUpdate) -> str | None:
        """If the hardware is to blame for a report, tell the placement, and return what happened to the run.

        Such a run resumes, and uses up none of its retries.
        """
        cause = str(report.reason)
        if report.outcome == "out_of_memory" and self._placement.give_more_memory(job.shape):
            return "ran out of memory on a shared GPU"
        if report.outcome == "gpu_unusable":
            self._placement.on_unusable_gpu(report.node, cause)
            return "was given a GPU that it cannot use"
        if report.outcome == "gpu_taken" and self._placement.give_whole_cards(job.shape):
            return "was given a share of a GPU that cannot be shared"
        if report.outcome in ("gpu_fault", "gpu_taken"):
            self._gpu_faults[job.runner, job.key] += 1
            if self._placement.on_gpu_fault(report.node, cause, job.issued_at):
                self._gpu_faults.clear()  # the node was at fault
            if self._gpu_faults[job.runner, job.key] < _GPU_FAULTS_BEFORE_FAILING:
                return f"met a GPU fault ({cause})"
        return None
