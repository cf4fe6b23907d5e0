"""Applies the workers' reports to one search's schedule, and retries the runs that meet a setback."""

import time
from collections import Counter
from dataclasses import replace

from orchestrator.cost.model import Backlog, Pulse
from orchestrator.errors import RunError
from orchestrator.execution.messages import JobUpdate
from orchestrator.execution.staging import Staging
from orchestrator.search.backlog import backlog_of
from orchestrator.search.schedule import Schedule


class SearchRunner:
    """Passes the reports of one search's runs on to its schedule, and retries a run after a setback.

    A setback is a lost worker, files out of reach or a service that is down. The run resumes from its last save.
    Only setbacks with no new epoch between them count towards `retries`, so a night of pre-emptions fails nothing.
    """

    def __init__(self, schedule: Schedule, staging: Staging, retries: int) -> None:
        self.schedule = schedule
        self.pulses: dict[str, Pulse] = {}  # the latest of each run, by its key
        self._staging = staging
        self._retries = retries
        self._setbacks: Counter[str] = Counter()

    def backlog(self) -> Backlog:
        schedule = self.schedule
        backlog = backlog_of(schedule.search, schedule.plan, schedule.inputs.dataset, schedule.trials_to_add)
        return replace(backlog, pulses=self.pulses)

    def on_issue(self, key: str) -> None:
        self.pulses.pop(key, None)  # it is from before the run was paused or interrupted

    def on_report(self, key: str, report: JobUpdate) -> bool:
        """Take in a worker's report, and return whether the run goes on."""
        search = self.schedule.search
        if report.pulse:
            self.pulses[key] = replace(report.pulse, received_at=time.monotonic())
        epochs_before = search.runs[key].epochs
        self.schedule.record_progress(key, report.progress, report.scored_dev)
        if search.runs[key].epochs > epochs_before:
            del self._setbacks[key]

        if report.outcome in ("running", "training"):
            return self.schedule.continue_or_stop(key, report.scored_dev)
        if report.outcome == "interrupted":
            self._on_files_out_of_reach(key, report.reason)
        elif report.outcome == "unavailable":
            self._on_service_down(key, report.reason)
        else:
            self.schedule.finish(key, "complete" if report.outcome == "complete" else "failed", report.reason)
        return False

    def on_death(self, key: str, cause: str) -> None:
        if not self._retry(key, f"lost its worker ({cause})"):
            reason = f"its worker died {self._setbacks[key]} times with no progress: {cause}"
            self.schedule.finish(key, "failed", reason)

    def _on_files_out_of_reach(self, key: str, cause: str | None) -> None:
        search = self.schedule.search
        if not self._retry(key, f"could not reach its files ({cause})"):
            raise RunError(
                f"{search.definition.label} {key} cannot use {search.folder} from {cause}\n"
                "If the disk is full, free some space; otherwise check that every node can reach ORCH_STORAGE. "
                "Nothing is lost: run the same command again."
            )
        self._staging.stage()  # the fault may have been damage to a staged file

    def _on_service_down(self, key: str, cause: str | None) -> None:
        if not self._retry(key, f"is waiting: {cause}"):
            raise RunError(f"{cause}.\nNo trial has failed for it. Run the same command again when it is back.")

    def _retry(self, key: str, cause: str) -> bool:
        """Count a setback and queue the run again. Return False instead if it has used up its retries."""
        self._setbacks[key] += 1
        if self._setbacks[key] > self._retries:
            return False
        self.schedule.resume_later(key, cause)
        return True
