"""Shows progress while a study runs: a live table on a terminal, plain lines elsewhere and in the log."""

import os
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Self

from rich import box
from rich.console import Console
from rich.live import Live
from rich.table import Table

from orchestrator.cost.model import max_epochs
from orchestrator.execution.runner import SearchRunner
from orchestrator.execution.stopping import StallWatch
from orchestrator.formatting import counted, duration, metric_value, percent, setting
from orchestrator.store.records import Run
from orchestrator.store.search import Search
from semparse_core.base.addresses import redacted

_TABLE_SECONDS = 1.0
_LINE_SECONDS = 30.0
_RUNS_SHOWN = 3  # of each search


class ProgressView:
    def __init__(self, log: Path) -> None:
        log.parent.mkdir(parents=True, exist_ok=True)
        self._log = log
        # A copy of standard error, which itself is sent to a file while Ray runs.
        self._descriptor = os.fdopen(os.dup(2), "w", buffering=1, errors="replace")
        self._stream = self._descriptor if sys.stderr is sys.__stderr__ else sys.stderr  # a notebook has its own
        self._console = Console(file=self._stream, markup=False, emoji=False, highlight=False, force_jupyter=False)
        self._live: Live | None = None
        self._runners: list[SearchRunner] = []
        self._seconds_left: Callable[[], float | None] = lambda: None
        self._stalls: StallWatch | None = None
        self._started_at = self._drawn_at = self._summarised_at = time.monotonic()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, _: object) -> None:
        if error:
            self.log(f"Error: {error}")
        with suppress(OSError):
            self._descriptor.close()

    def log(self, message: str) -> None:
        """Write a line to the study's log alone. A failure is ignored, since a full disk is reported elsewhere."""
        with suppress(OSError), self._log.open("a", encoding="utf-8") as file:
            file.write(f"{time.strftime('%Y-%m-%d %H:%M:%S')} {redacted(message)}\n")

    def say(self, message: str) -> None:
        """Show a line, and write it to the log."""
        self.log(message)
        with suppress(OSError):  # a closed terminal must not end the study
            if self._live:
                self._console.print(redacted(message), soft_wrap=True)
            else:
                print(redacted(message), file=self._stream, flush=True)

    def on_event(self, search: Search, run: Run, event: str) -> None:
        """Say what has happened to a run, with its scores if it has ended."""
        subject = run.title + (f" ({setting(run.params)})" if run.role == "trial" else "")
        line = f"{search.definition.label} {subject} {event}"
        if event == run.state:
            if run.role != "ensemble":
                line += f" after {run.epochs} epochs"
            if run.dev_accuracy is not None:
                line += f", dev {percent(run.dev_accuracy)}"
            for name, value in run.dev_metrics.items():
                line += f", {name} {metric_value(name, value)}"
            if run.test:
                line += f", test {percent(run.test['accuracy'])}"
        self.say(f"{line}: {run.reason}" if run.reason else line)

    def start_table(
        self, runners: list[SearchRunner], seconds_left: Callable[[], float | None], stalls: StallWatch
    ) -> None:
        self._runners, self._seconds_left, self._stalls = runners, seconds_left, stalls
        if self._console.is_terminal and not self._console.is_dumb_terminal:
            self._live = Live(
                self._table(),
                console=self._console,
                auto_refresh=False,
                transient=True,
                redirect_stdout=False,
                redirect_stderr=False,
            )
            self._live.start(refresh=True)

    def end_table(self) -> None:
        if self._live:
            with suppress(OSError):
                self._live.stop()
            self._live = None

    def refresh(self) -> None:
        """Redraw the table and write a line of summary, if either is due."""
        now = time.monotonic()
        if self._live and now - self._drawn_at > _TABLE_SECONDS:
            self._drawn_at = now
            with suppress(OSError):
                self._live.update(self._table(), refresh=True)
        if now - self._summarised_at > _LINE_SECONDS:
            self._summarised_at = now
            busy = (runner for runner in self._runners if runner.schedule.issued)
            rows = ["{}: trials {}, finals {}, best dev {} ({})".format(*_row(runner)) for runner in busy]
            summary = f"[{self._timing()}] {'; '.join(rows)}"
            if self._live:
                self.log(summary)
            else:
                self.say(summary)

    def _table(self) -> Table:
        table = Table("Search", "Trials", "Finals", "Best dev", "Running", box=box.SIMPLE_HEAD, caption=self._timing())
        for runner in self._runners:
            table.add_row(*_row(runner))
        return table

    def _timing(self) -> str:
        elapsed = f"{duration(time.monotonic() - self._started_at)} elapsed"
        if self._stalls and self._stalls.overdue:
            return f"{elapsed}, {counted(self._stalls.overdue, 'run')} stalled"
        left = self._seconds_left()
        return elapsed if left is None else f"{elapsed}, about {duration(left)} left"


def _row(runner: SearchRunner) -> tuple[str, str, str, str, str]:
    """Return a search's cells in the table: its label, trials, final runs, best dev accuracy and runs under way."""
    schedule, search = runner.schedule, runner.schedule.search
    trials = search.trials
    ended = sum(trial.state != "running" for trial in trials)
    trials_cell = f"{ended}/{max(schedule.trials_wanted, len(trials))}"
    if paused := sum(trial.paused for trial in trials):
        trials_cell += f" and {paused} paused"
    finals_cell = f"{sum(run.state != 'running' for run in search.finals)}/{schedule.seeds}"
    accuracies = [trial.dev_accuracy for trial in trials if trial.dev_accuracy is not None and trial.state != "failed"]
    keys = sorted(schedule.issued)
    running_cell = "; ".join(_run_progress(runner, search.runs[key]) for key in keys[:_RUNS_SHOWN])
    if len(keys) > _RUNS_SHOWN:
        running_cell += f" and {len(keys) - _RUNS_SHOWN} more"
    return search.definition.label, trials_cell, finals_cell, percent(max(accuracies, default=None)), running_cell


def _run_progress(runner: SearchRunner, run: Run) -> str:
    pulse = runner.pulses.get(run.key)
    epochs, loss = (pulse.epochs, pulse.loss) if pulse else (run.epochs, run.train_loss)
    text = f"{run.title}: epoch {epochs}/{max_epochs(runner.schedule.plan, run)}"
    return text if loss is None else f"{text}, loss {loss:.3f}"
