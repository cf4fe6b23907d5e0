"""Progress while a study runs: a live table on a terminal, plain lines elsewhere and in the log."""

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

from orchestrator.addresses import redacted
from orchestrator.cost.work_left import max_epochs
from orchestrator.execution.stalls import StallWatch
from orchestrator.formatting import counted, duration, metric_value, percent, setting
from orchestrator.search.schedule import Schedule
from orchestrator.store.records import Run

_TABLE_SECONDS = 1.0
_LINE_SECONDS = 30.0


class ProgressView:
    def __init__(self, log: Path) -> None:
        log.parent.mkdir(parents=True, exist_ok=True)
        self._log = log
        # A copy of standard error, which itself is sent to a file while Ray runs.
        self._descriptor = os.fdopen(os.dup(2), "w", buffering=1, errors="replace")
        self._stream = self._descriptor if sys.stderr is sys.__stderr__ else sys.stderr  # a notebook has its own
        self._console = Console(file=self._stream, markup=False, emoji=False, highlight=False, force_jupyter=False)
        self._live: Live | None = None
        self._schedules: list[Schedule] = []
        self._seconds_left: Callable[[], float | None] = lambda: None
        self._stalls: StallWatch | None = None
        self._started = self._drawn = self._summarised = time.monotonic()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, _: object) -> None:
        if error:
            self.log(f"Error: {error}")
        with suppress(OSError):
            self._descriptor.close()

    def log(self, message: str) -> None:
        with (
            suppress(OSError),
            self._log.open("a", encoding="utf-8") as file,
        ):  # a full disk is reported elsewhere
            file.write(f"{time.strftime('%Y-%m-%d %H:%M:%S')} {redacted(message)}\n")

    def say(self, message: str) -> None:
        self.log(message)
        with suppress(OSError):  # a closed terminal must not end the study
            if self._live:
                self._console.print(redacted(message), soft_wrap=True)
            else:
                print(redacted(message), file=self._stream, flush=True)

    def on_event(self, schedule: Schedule, run: Run, event: str) -> None:
        subject = run.title + (f" ({setting(run.params)})" if run.role == "trial" else "")
        line = f"{schedule.search.definition.label} {subject} {event}"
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
        self, schedules: list[Schedule], seconds_left: Callable[[], float | None], stalls: StallWatch
    ) -> None:
        self._schedules, self._seconds_left, self._stalls = schedules, seconds_left, stalls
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
        now = time.monotonic()
        if self._live and now - self._drawn > _TABLE_SECONDS:
            self._drawn = now
            with suppress(OSError):
                self._live.update(self._table(), refresh=True)
        if now - self._summarised > _LINE_SECONDS:
            self._summarised = now
            busy = (schedule for schedule in self._schedules if schedule.issued)
            rows = ["{}: trials {}, finals {}, best dev {} ({})".format(*_row(schedule)) for schedule in busy]
            (self.log if self._live else self.say)(f"[{self._timing()}] {'; '.join(rows)}")

    def _table(self) -> Table:
        table = Table("Search", "Trials", "Finals", "Best dev", "Running", box=box.SIMPLE_HEAD, caption=self._timing())
        for schedule in self._schedules:
            table.add_row(*_row(schedule))
        return table

    def _timing(self) -> str:
        elapsed = f"{duration(time.monotonic() - self._started)} elapsed"
        if self._stalls and self._stalls.overdue:
            return f"{elapsed}, {counted(self._stalls.overdue, 'run')} stalled"
        left = self._seconds_left()
        return elapsed if left is None else f"{elapsed}, about {duration(left)} left"


def _under_way(schedule: Schedule, run: Run) -> str:
    pulse = schedule.pulses.get(run.key)
    epochs, loss = (pulse.epochs, pulse.loss) if pulse else (run.epochs, run.train_loss)
    return f"{run.title}: epoch {epochs}/{max_epochs(schedule, run)}" + ("" if loss is None else f", loss {loss:.3f}")


def _row(schedule: Schedule) -> tuple[str, str, str, str, str]:
    search = schedule.search
    trials, running = search.trials, [search.runs[key] for key in sorted(schedule.issued)]
    shown = [_under_way(schedule, run) for run in running[:3]]
    ended, paused = sum(run.state != "running" for run in trials), sum(run.paused for run in trials)
    return (
        search.definition.label,
        f"{ended}/{max(schedule.trials_wanted, len(trials))}" + (f" and {paused} paused" if paused else ""),
        f"{sum(run.state != 'running' for run in search.finals)}/{schedule.seeds}",
        percent(
            max(
                (run.dev_accuracy for run in trials if run.dev_accuracy is not None and run.state != "failed"),
                default=None,
            )
        ),
        "; ".join(shown) + (f" and {len(running) - 3} more" if len(running) > 3 else ""),
    )
