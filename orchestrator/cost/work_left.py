"""The work that a search has left, and how long the slots will take over it."""

import heapq
import statistics
import time
from collections.abc import Sequence
from dataclasses import dataclass

from orchestrator.cost.timing import RunCost
from orchestrator.search.pausing import Ladder, can_stop_early, scorings_of
from orchestrator.search.schedule import Schedule
from orchestrator.search.stages import shortlist_length
from orchestrator.store.definition import Definition
from orchestrator.store.records import Run
from orchestrator.store.search import Search
from orchestrator.store.search_files import DEV
from orchestrator.study.plan import SearchPlan
from semparse_core.evaluation.metrics import USD_PER_QUESTION

_HANDING_SECONDS = 0.5  # for each job
_SHARE_RUN = {"median": 0.75, "hyperband": 0.5}  # of their epochs, by the trials of a long search
_UNPRUNED_TRIALS = 2
_MOST_PIECES = 256


@dataclass(frozen=True)
class Work:
    """Seconds of one slot for each run, in three stages that follow one another."""

    trials: list[float]
    reruns: list[float]
    finals: list[float]
    usd: float = 0.0  # to be paid to an endpoint

    @property
    def slot_seconds(self) -> float:
        return sum(self.trials) + sum(self.reruns) + sum(self.finals)


def seconds_for(works: Sequence[Work], slots: int) -> float:
    """Each run goes to the slot that is free first, once its search's stage before it has ended."""
    free, ready = [0.0] * slots, [0.0] * len(works)
    for stage in ("trials", "reruns", "finals"):
        opened = list(ready)
        runs = (
            (opened[search], -seconds, search) for search, work in enumerate(works) for seconds in vars(work)[stage]
        )
        for opens, shortness, search in sorted(runs):
            ends = max(free[0], opens) - shortness
            heapq.heapreplace(free, ends)
            ready[search] = max(ready[search], ends)
    return max(free)


def slot_seconds_held(works: Sequence[Work], slots: int, most_slots_of_a_run: float) -> float:
    """Return the slot-seconds that the runs reserve. Where a stage has fewer runs than slots, they spread over GPUs."""
    held = 0.0
    for stage in ("trials", "reruns", "finals"):
        if runs := [seconds for work in works for seconds in vars(work)[stage]]:
            held += sum(runs) * min(most_slots_of_a_run, max(1, slots / len(runs)))
    return held


def planned_work(plan: SearchPlan, definition: Definition, cost: RunCost, seeds: int) -> Work:
    """Of a search that has not begun."""
    runs = whole_runs(definition, Ladder(plan.trials, scorings_of(definition), plan.shortlist), plan.trials)
    reruns, trial = plan.shortlist * plan.search.rerun_seeds, cost.trial_seconds + _HANDING_SECONDS
    usd = runs * cost.trial_usd + (final_stage_usd(definition, cost, has_trials=runs > 0) if seeds else 0)
    return Work(_pieces(runs * trial, trial), [trial] * reruns, [cost.final_seconds + _HANDING_SECONDS] * seeds, usd)


def final_stage_usd(definition: Definition, cost: RunCost, has_trials: bool) -> float:
    """Return what an endpoint charges for all that follows a search's trials.

    A prompt does not depend on the seed, so reruns and all final seeds but one get their replies from the cache.
    So does a final's dev part, where a trial has scored it. A later round also asks the model that is in use.
    """
    dev_usd = cost.trial_usd if definition.final_has_dev else 0.0
    test_usd = cost.final_usd - dev_usd
    comparison_usd = max(cost.trial_usd, test_usd) if definition.round > 1 else 0.0  # it is on dev or on test
    return test_usd + (0.0 if has_trials else dev_usd) + comparison_usd


def question_usd(search: Search) -> float:
    """Return the most that an endpoint has charged for a question in any run, or 0 where none has scored that."""
    scores = (scored for run in search.runs.values() for scored in (run.dev_metrics, run.test or {}))
    return max((scored.get(USD_PER_QUESTION, 0.0) for scored in scores), default=0.0)


def whole_runs(definition: Definition, ladder: Ladder, trials: int) -> float:
    """What that many trials cost, given that some stop early."""
    pruner = definition.protocol["search.pruner"] if can_stop_early(definition) else "none"
    if pruner == "pause":
        return ladder.whole_runs(trials)
    return min(trials, _UNPRUNED_TRIALS) + max(0, trials - _UNPRUNED_TRIALS) * _SHARE_RUN.get(pruner, 1)


class LiveEstimate:
    """From the runs so far. Until a search has any, from its timed steps or else from the other searches."""

    def __init__(self, schedules: list[Schedule], timed: dict[str, RunCost]) -> None:
        self._schedules, self._timed = schedules, timed
        self._dev_sizes: dict[Schedule, int] = {}

    def works(self) -> list[Work] | None:
        costs = [self.cost(schedule) for schedule in self._schedules]
        if not (known := next(filter(None, costs), None)):
            return None
        return [self.work(schedule, cost or known) for schedule, cost in zip(self._schedules, costs, strict=True)]

    def cost(self, schedule: Schedule) -> RunCost | None:
        search, timed = schedule.search, self._timed.get(schedule.search.definition.label)
        trial = _usual_seconds(schedule, [run for run in search.runs.values() if not run.sees_test])
        final = _usual_seconds(schedule, search.finals)
        if timed:
            final_share = timed.final_seconds / timed.trial_seconds
        else:
            folds, held_out = schedule.plan.search.folds, search.definition.held_out
            final_share = 1 / (folds - 1) if folds else 1 + held_out / (len(schedule.inputs.dataset.train) - held_out)
        if not (trial := trial or (final and final / final_share)):
            return timed
        usd = self._usd_of_runs(schedule) or ((timed.trial_usd, timed.final_usd) if timed else (0.0, 0.0))
        return RunCost(trial, final or trial * final_share, 0, *usd)

    def _usd_of_runs(self, schedule: Schedule) -> tuple[float, float] | None:
        """Return what an endpoint charges for a trial and for a final, at the dearest rate that a run has scored."""
        search = schedule.search
        if not (usd := question_usd(search)):
            return None
        if schedule not in self._dev_sizes:
            self._dev_sizes[schedule] = search.folder.read_table(DEV).num_rows
        dev, test = self._dev_sizes[schedule], sum(map(len, schedule.inputs.dataset.tests.values()))
        return dev * usd, (test + dev * search.definition.final_has_dev) * usd

    def work(self, schedule: Schedule, cost: RunCost) -> Work:
        search, trial = schedule.search, cost.trial_seconds + _HANDING_SECONDS
        unfinished = [run for run in search.runs.values() if run.state == "running" and not run.paused]
        left = {run.key: seconds_left_of(schedule, run, cost) for run in unfinished}
        trials = [left[run.key] for run in unfinished if run.role == "trial"]
        if schedule.trials_to_add or any(run.paused for run in search.trials):
            runs = whole_runs(search.definition, schedule.ladder, len(search.trials) + schedule.trials_to_add)
            done = sum(_share_done(schedule, run) for run in search.trials)
            trials = _pieces(max((runs - done) * trial, *trials, schedule.trials_to_add * _HANDING_SECONDS), trial)
        reruns = shortlist_length(search, schedule.plan) * schedule.plan.search.rerun_seeds
        reruns = 0 if search.winner_chosen and not trials else max(0, reruns - len(search.reruns))
        finals = schedule.seeds if trials else max(0, schedule.seeds - len(search.finals))
        return Work(
            trials,
            [left[run.key] for run in unfinished if run.role == "rerun"] + [trial] * reruns,
            [left[run.key] for run in unfinished if run.role == "final"]
            + [cost.final_seconds + _HANDING_SECONDS] * finals,
        )


def max_epochs(schedule: Schedule, run: Run) -> int:
    return {**schedule.plan.settings, **run.params, **run.overrides}["training.max_epochs"]


def seconds_left_of(schedule: Schedule, run: Run, cost: RunCost) -> float:
    """It counts down between reports."""
    pulse = schedule.pulses.get(run.key)
    whole = cost.final_seconds if run.sees_test else cost.trial_seconds
    if pulse is None or run.paused:
        return whole * (1 - _share_done(schedule, run)) + _HANDING_SECONDS
    at_its_pace = (max_epochs(schedule, run) - pulse.epochs) * pulse.epoch_seconds
    return max(0.0, at_its_pace - (time.monotonic() - pulse.received_at)) + _HANDING_SECONDS


def _usual_seconds(schedule: Schedule, runs: list[Run]) -> float | None:
    """Of a whole run."""
    if finished := [run.busy_seconds for run in runs if run.state == "complete" and run.busy_seconds]:
        return statistics.mean(finished)
    projected = []
    for run in runs:
        if pulse := schedule.pulses.get(run.key):
            projected.append(pulse.busy_seconds + (max_epochs(schedule, run) - pulse.epochs) * pulse.epoch_seconds)
        elif run.epochs and run.busy_seconds:  # in an earlier launch
            projected.append(run.busy_seconds / run.epochs * max_epochs(schedule, run))
    return statistics.mean(projected) if projected else None


def _share_done(schedule: Schedule, run: Run) -> float:
    pulse = schedule.pulses.get(run.key)
    epochs = max(run.epochs, pulse.epochs if pulse else 0)
    return 1 if run.state == "complete" else epochs / max_epochs(schedule, run)


def _pieces(seconds: float, longest: float) -> list[float]:
    """One trial runs to its end, and the others' epochs can be shared out."""
    first = min(seconds, longest)
    count = min(_MOST_PIECES, round((seconds - first) / longest + 0.499))
    return [first, *[(seconds - first) / max(1, count)] * count] if seconds else []
