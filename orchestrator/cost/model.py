"""The cost model: the time and money that a study's remaining runs will take.

A probe gives the first figure for the cost of a run (execution/probe.py), and the search's own runs replace it as they
report. search/backlog.py counts the runs that remain.
"""

import heapq
import math
import statistics
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from orchestrator.cluster.capacity import Shape
from orchestrator.store.definition import Definition
from orchestrator.store.records import Role, Run
from orchestrator.study.limits import Unit
from orchestrator.study.plan import SearchPlan
from orchestrator.study.schema import Resources
from semparse_core.data.examples import Dataset
from semparse_core.evaluation.metrics import USD_PER_QUESTION

STARTING_SECONDS = 15.0  # for Ray and its first workers
CLOSING_SECONDS = 8.0  # for Ray's shutdown, and the last MLflow sync
_DISPATCH_SECONDS = 0.5  # to hand one job to a worker
_MOST_TRIAL_JOBS = 256  # that are simulated for one search
_STAGES: tuple[Role, ...] = ("trial", "rerun", "final")

Jobs = dict[Role, list[float]]  # the seconds of each job that one search has left, by its stage


@dataclass(frozen=True)
class Cost:
    """An amount of work, in each of the units that it can be counted in."""

    seconds: float  # of wall-clock time
    core_hours: float
    gpu_hours: float
    usd: float

    @classmethod
    def of_holding(cls, held: Shape, seconds: float, price_per_hour: float | None) -> "Cost":
        """Return the cost of holding cores and GPUs. The price is that of one GPU, or without GPUs of one core."""
        hours = seconds / 3600
        usd = hours * (held.gpus or held.cpus) * (price_per_hour or 0)
        return cls(seconds, hours * held.cpus, hours * held.gpus, usd)

    def in_unit(self, unit: Unit) -> float:
        return getattr(self, unit)


@dataclass(frozen=True)
class RunCost:
    """What one whole trial and one final run of a search take."""

    trial_seconds: float
    final_seconds: float
    usd_per_question: float = 0.0  # paid to an endpoint
    checkpoint_bytes: int = 0  # only a probe measures it
    is_guess: bool = False  # the runs will use a GPU, and the probe had none


@dataclass(frozen=True)
class Pulse:
    """A worker's word of how far its run has got, saved or not. It is only for showing and estimating."""

    epochs: int
    loss: float
    epoch_seconds: float  # the mean, with its share of the evaluations
    busy_seconds: float
    received_at: float = 0.0  # by the driver's clock


@dataclass(frozen=True)
class Backlog:
    """What one search has run, and what it has still to run."""

    plan: SearchPlan
    definition: Definition
    dataset: Dataset
    runs: list[Run]  # those that have begun, but not the final runs of a former winner
    under_way: list[Run]  # those that are neither finished nor paused
    new_trials: int
    # The expected cost of all trials, past ones included, in full-length runs. None if only those under way are left.
    whole_trials: float | None
    new_reruns: int
    new_finals: int
    pulses: Mapping[str, Pulse] = field(default_factory=dict)  # the latest of each run, by its key
    paid_usd: Mapping[str, float] = field(default_factory=dict)  # to an endpoint, by the run's key

    @property
    def dev_size(self) -> int:
        """How many questions a trial is evaluated on."""
        return len(self.dataset.dev) + self.definition.split.held_out

    @property
    def is_searching(self) -> bool:
        return self.new_trials > 0 or any(run.role == "trial" and run.state == "running" for run in self.runs)

    def ending_with(self, last_trials: Sequence[Run]) -> "Backlog":
        """Return the backlog that would be left if only these trials went on."""
        follow_ups = [run for run in self.under_way if run.role != "trial"]
        return replace(self, under_way=[*last_trials, *follow_ups], new_trials=0, whole_trials=None)


class CostModel:
    """Prices the backlogs of a study's searches, for runs that each reserve `shape`."""

    def __init__(self, shape: Shape, resources: Resources) -> None:
        self.probes: dict[str, RunCost] = {}  # by the search's label
        self.usd_per_request: dict[str, float] = {}  # what its runs have really paid, by the search's label
        self._shape = shape
        self._price_per_hour = resources.price_per_hour
        # Unless the study fixes a run's share of a GPU, runs that are too few to fill the cards take up to one each.
        self._most_gpus_of_a_run = 1 if shape.gpus and resources.gpus is None else shape.gpus

    def remaining(self, backlogs: Sequence[Backlog], slots: int) -> Cost | None:
        """Return the cost of finishing these searches with `slots` runs at once, or None if nothing is known yet.

        A search with no probe and no runs is taken to cost as much for each run as another search does.
        """
        run_costs = [self.run_cost(backlog) for backlog in backlogs]
        fallback = next(filter(None, run_costs), None)
        if fallback is None:
            return None
        priced = [(backlog, run_cost or fallback) for backlog, run_cost in zip(backlogs, run_costs, strict=True)]
        jobs = [_jobs_left(backlog, run_cost) for backlog, run_cost in priced]
        stages = [self._machine_cost([job for search in jobs for job in search[stage]], slots) for stage in _STAGES]
        endpoint_usd = sum(_endpoint_usd_left(backlog, run_cost) for backlog, run_cost in priced)
        return Cost(
            seconds=wall_seconds(jobs, slots),
            core_hours=sum(stage.core_hours for stage in stages),
            gpu_hours=sum(stage.gpu_hours for stage in stages),
            usd=sum(stage.usd for stage in stages) + endpoint_usd,
        )

    def run_cost(self, backlog: Backlog) -> RunCost | None:
        """Return the cost of one of a search's runs: from its runs so far, or until it has any, from its probe."""
        label = backlog.definition.label
        cost = _timed_by_runs(backlog, self.probes.get(label))
        if cost is None:
            return None
        # A cached reply counts at its old cost in a probe and in a run's metrics, so the payments may know better.
        usd_per_question = highest_usd_per_question(backlog.runs) or cost.usd_per_question
        return replace(cost, usd_per_question=max(usd_per_question, self.usd_per_request.get(label, 0.0)))

    def _machine_cost(self, job_seconds: list[float], slots: int) -> Cost:
        """Return the cost of what one stage's jobs reserve. Fewer jobs than slots spread over the free GPUs."""
        slots_per_job = max(1, slots / max(1, len(job_seconds)))
        gpus = min(self._most_gpus_of_a_run, self._shape.gpus * slots_per_job)
        return Cost.of_holding(Shape(self._shape.cpus, gpus), sum(job_seconds), self._price_per_hour)


def wall_seconds(searches: Sequence[Jobs], slots: int) -> float:
    """Simulate the searches' jobs on the slots, and return when the last one ends.

    Each job goes to the slot that is free first, the longest job first, once its search's previous stage has ended.
    """
    slot_free_at = [0.0] * slots
    search_ends_at = [0.0] * len(searches)
    for stage in _STAGES:
        stage_opens_at = list(search_ends_at)
        jobs = [(search, seconds) for search, stages in enumerate(searches) for seconds in stages[stage]]
        jobs.sort(key=lambda job: (stage_opens_at[job[0]], -job[1]))
        for search, seconds in jobs:
            ends_at = max(slot_free_at[0], stage_opens_at[search]) + seconds
            heapq.heapreplace(slot_free_at, ends_at)
            search_ends_at[search] = max(search_ends_at[search], ends_at)
    return max(slot_free_at)


def highest_usd_per_question(runs: Sequence[Run]) -> float:
    """Return the most that an endpoint has charged per question in any of the runs, or 0 if none has measured it."""
    all_metrics = (metrics for run in runs for metrics in (run.dev_metrics, run.test or {}))
    return max((metrics.get(USD_PER_QUESTION, 0.0) for metrics in all_metrics), default=0.0)


def max_epochs(plan: SearchPlan, run: Run) -> int:
    return {**plan.settings, **run.params, **run.overrides}["training.max_epochs"]


def _jobs_left(backlog: Backlog, run_cost: RunCost) -> Jobs:
    jobs: Jobs = {
        stage: [_seconds_left(backlog, run, run_cost) for run in backlog.under_way if run.role == stage]
        for stage in _STAGES
    }
    trial_seconds = run_cost.trial_seconds + _DISPATCH_SECONDS
    if backlog.whole_trials is not None:
        expected_seconds = _whole_trials_left(backlog) * trial_seconds
        total_seconds = max(expected_seconds, backlog.new_trials * _DISPATCH_SECONDS, *jobs["trial"])
        jobs["trial"] = _as_trial_jobs(total_seconds, trial_seconds)
    jobs["rerun"] += [trial_seconds] * backlog.new_reruns
    jobs["final"] += [run_cost.final_seconds + _DISPATCH_SECONDS] * backlog.new_finals
    return jobs


def _as_trial_jobs(total_seconds: float, trial_seconds: float) -> list[float]:
    """Divide the trials' seconds into jobs. One trial runs to its end, and the rest is shared out in equal jobs."""
    if total_seconds <= trial_seconds:
        return [total_seconds] if total_seconds else []
    rest = total_seconds - trial_seconds
    count = math.ceil(round(rest / trial_seconds, 3))  # a rounding error must not add a job
    count = min(_MOST_TRIAL_JOBS, max(1, count))
    return [trial_seconds] + [rest / count] * count


def _seconds_left(backlog: Backlog, run: Run, run_cost: RunCost) -> float:
    """Return the seconds that a run needs to reach its end. Between two of its pulses, the figure counts down."""
    pulse = backlog.pulses.get(run.key)
    if pulse is None or run.paused:
        whole_seconds = run_cost.final_seconds if run.sees_test else run_cost.trial_seconds
        return whole_seconds * (1 - _share_done(backlog, run)) + _DISPATCH_SECONDS
    left_at_pulse = (max_epochs(backlog.plan, run) - pulse.epochs) * pulse.epoch_seconds
    return max(0.0, left_at_pulse - (time.monotonic() - pulse.received_at)) + _DISPATCH_SECONDS


def _endpoint_usd_left(backlog: Backlog, run_cost: RunCost) -> float:
    """Return what the search has still to pay an endpoint."""

    def paid(run: Run) -> float:
        return backlog.paid_usd.get(run.key, 0.0)

    trial_usd = backlog.dev_size * run_cost.usd_per_question
    if backlog.whole_trials is None:
        usd = sum(max(0.0, trial_usd - paid(run)) for run in backlog.under_way if run.role == "trial")
    else:
        usd = _whole_trials_left(backlog) * trial_usd
    final_stage_usd = _questions_after_trials(backlog) * run_cost.usd_per_question
    if backlog.is_searching and backlog.new_finals:
        usd += final_stage_usd
    elif backlog.new_finals or any(run.role == "final" for run in backlog.under_way):
        usd += max(0.0, final_stage_usd - sum(paid(run) for run in backlog.runs if run.role == "final"))
    return usd


def _questions_after_trials(backlog: Backlog) -> int:
    """Return how many questions an endpoint is paid for in all that follows a search's trials.

    A prompt does not depend on the seed, so reruns and all final seeds but one get their replies from the cache.
    So does a final run's dev part, if a trial has been evaluated on it. A later round also asks the model in use.
    """
    questions = test_size = sum(map(len, backlog.dataset.tests.values()))
    if backlog.definition.final_has_dev and not backlog.plan.trials:
        questions += backlog.dev_size
    if backlog.definition.round > 1:
        questions += max(backlog.dev_size, test_size)  # the comparison is on dev or on test
    return questions


def _timed_by_runs(backlog: Backlog, probe: RunCost | None) -> RunCost | None:
    """Return the cost of a run as the search's own runs have timed it, or the probe's figures if none has yet."""
    trial_seconds = _mean_seconds(backlog, [run for run in backlog.runs if not run.sees_test])
    final_seconds = _mean_seconds(backlog, [run for run in backlog.runs if run.sees_test])
    if not trial_seconds and not final_seconds:
        return probe
    final_per_trial = probe.final_seconds / probe.trial_seconds if probe else _final_per_trial(backlog)
    return RunCost(
        trial_seconds=trial_seconds or final_seconds / final_per_trial,
        final_seconds=final_seconds or trial_seconds * final_per_trial,
        usd_per_question=probe.usd_per_question if probe else 0.0,
    )


def _mean_seconds(backlog: Backlog, runs: list[Run]) -> float:
    """Return the mean length of the complete runs, or else the others' projected length, or 0 if neither is known."""
    if lengths := [run.busy_seconds for run in runs if run.state == "complete" and run.busy_seconds]:
        return statistics.mean(lengths)
    projected = []
    for run in runs:
        epochs = max_epochs(backlog.plan, run)
        if pulse := backlog.pulses.get(run.key):
            projected.append(pulse.busy_seconds + (epochs - pulse.epochs) * pulse.epoch_seconds)
        elif run.epochs and run.busy_seconds:  # it ran in an earlier launch
            projected.append(run.busy_seconds / run.epochs * epochs)
    return statistics.mean(projected) if projected else 0.0


def _final_per_trial(backlog: Backlog) -> float:
    """Return a final run's length as a multiple of a trial's, judging by the examples that each trains on."""
    if folds := backlog.plan.search.folds:
        return 1 / (folds - 1)
    train_size = len(backlog.dataset.train)
    return train_size / (train_size - backlog.definition.split.held_out)


def _whole_trials_left(backlog: Backlog) -> float:
    done = sum(_share_done(backlog, run) for run in backlog.runs if run.role == "trial")
    return max(0.0, (backlog.whole_trials or 0) - done)


def _share_done(backlog: Backlog, run: Run) -> float:
    if run.state == "complete":
        return 1
    pulse = backlog.pulses.get(run.key)
    return max(run.epochs, pulse.epochs if pulse else 0) / max_epochs(backlog.plan, run)
