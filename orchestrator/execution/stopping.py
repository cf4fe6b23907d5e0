"""What ends work early: a signal, `orch study stop` or the time limit ends a launch, and a stall ends one worker."""

import signal
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from types import FrameType
from typing import Self

from orchestrator.errors import RunError
from orchestrator.store.locks import Lock
from orchestrator.store.store import Store
from orchestrator.workspace import Workspace
from semparse_core.base.storage import Folder

STOP_REQUEST = "stop-request"  # a file in the study's folder
_POLL_SECONDS = 1.0
_STOP_WAIT_SECONDS = 120

_PACES_BEFORE_A_STALL = 10
# Multiples of resources.stall_seconds, for a job that has saved no epoch yet, and for a search that has saved none.
_FACTOR_FOR_NEW_JOB, _FACTOR_FOR_NEW_SEARCH = 5, 30
_FACTOR_AFTER_A_STALL = 4  # for each stall at the same place, so that a step which is only slow gets through
_LONGEST_TICK_SECONDS = 5.0  # a longer gap between ticks means that it was the driver that stood still


class StopConditions:
    """Watches for a reason to stop the launch. As a context manager, it catches the signals that ask for that."""

    def __init__(self, study_folder: Folder, lock: Lock, deadline: float | None) -> None:
        self.reason: str | None = None
        self.exit_code = 0
        self.signal: int | None = None
        self._folder = study_folder
        self._lock = lock
        self._deadline = deadline
        self._polled_at = 0.0
        study_folder.delete(STOP_REQUEST)

    def __enter__(self) -> Self:
        self._former_handlers = {number: signal.getsignal(number) for number in _stop_signals()}
        self.catch_signals()
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._former_handlers.items():
            signal.signal(number, handler or signal.SIG_DFL)

    def catch_signals(self) -> None:
        """Install the signal handlers. Call it again after starting or ending Ray, which replaces that of SIGTERM."""
        for number in _stop_signals():
            is_under_nohup = number == signal.SIGHUP and signal.getsignal(number) is signal.SIG_IGN
            if not is_under_nohup:
                signal.signal(number, self._on_signal)

    def met(self) -> bool:
        """Return whether the launch must stop. Once a second, also confirm that it still holds the study's lock."""
        now = time.monotonic()
        if self.reason is None and self._deadline is not None and now > self._deadline:
            self.reason = "The time limit was reached"
        if self.reason is None and now - self._polled_at > _POLL_SECONDS:
            self._polled_at = now
            self._lock.confirm()
            if self._folder.read_if_present(STOP_REQUEST) is not None:
                self.reason, self.exit_code = "Stopped by `orch study stop`", 128 + signal.SIGTERM
        return self.reason is not None

    def _on_signal(self, number: int, _: FrameType | None) -> None:
        if self.exit_code:  # this is the second request, so let a third end the process at once, which is safe too
            signal.signal(number, signal.SIG_DFL)
        self.reason, self.exit_code, self.signal = "Interrupted", 128 + number, number


def _stop_signals() -> tuple[signal.Signals, ...]:
    """Return the signals that ask a launch to stop, or none outside the main thread, which alone can catch them."""
    is_main_thread = threading.current_thread() is threading.main_thread()
    return (signal.SIGINT, signal.SIGTERM, signal.SIGHUP) if is_main_thread else ()


def request_stop(workspace: Workspace, name: str) -> bool:
    """Ask the study's driver to stop, wherever it runs, and wait until it has. Return False if none was running."""
    store = Store.of_study(workspace, name)
    lock = store.lock(name)
    if not lock.is_held():
        return False
    for _ in range(_STOP_WAIT_SECONDS):
        store.study_folder(name).write(STOP_REQUEST, b"stop")  # again each second: a driver clears it as it starts
        if lock.acquire(1):
            lock.release()
            return True
    raise RunError(f"The study '{name}' has not stopped after {_STOP_WAIT_SECONDS} s. Ending its process is safe.")


@dataclass(frozen=True)
class Stall:
    """A job that has been silent for too long. It is only a warning while `seconds` is under `limit`."""

    ticket: str
    seconds: float
    limit: float


@dataclass
class _WatchedJob:
    search: str
    run: str
    longest_step: float
    is_starting: bool = True  # it has saved no epoch yet
    silent_seconds: float = 0.0
    unsaved_seconds: float = 0.0  # from its last save to the start of the present silence
    is_overdue: bool = False


class StallWatch:
    """Notices a worker that is alive but makes no progress.

    A job's limit follows from its pace, which is the longest that it has taken from one save to the next.
    """

    def __init__(self, least_seconds: float, clock: Callable[[], float] = time.monotonic) -> None:
        self._least_seconds = least_seconds
        self._clock = clock
        self._ticked_at = clock()
        self._jobs: dict[str, _WatchedJob] = {}  # by ticket
        self._search_pace: dict[str, float] = defaultdict(float)  # over all its runs, their start-up included
        self._run_pace: dict[tuple[str, str], float] = {}  # without its start-up
        self._stalls: Counter[tuple[str, str]] = Counter()  # of each run, since its last new epoch

    @property
    def overdue(self) -> int:
        """How many jobs have been silent for over half their limit."""
        return sum(job.is_overdue for job in self._jobs.values())

    def start(self, ticket: str, search: str, run: str, longest_step: float) -> None:
        """Begin to watch a job. `longest_step` is the most examples that it handles between reports, in epochs."""
        self._jobs[ticket] = _WatchedJob(search, run, longest_step)

    def end(self, ticket: str) -> None:
        self._jobs.pop(ticket, None)

    def on_unsaved_epoch(self, ticket: str) -> None:
        """End the job's silence. Its pace is still measured between saves, so that it allows for an evaluation."""
        if job := self._jobs.get(ticket):
            job.unsaved_seconds += job.silent_seconds
            job.silent_seconds, job.is_overdue = 0.0, False

    def on_report(self, ticket: str, has_new_epochs: bool) -> None:
        """End the job's silence, and learn its pace if it has saved new epochs."""
        job = self._jobs.get(ticket)
        if job is None:
            return
        run = (job.search, job.run)
        if has_new_epochs:
            seconds = job.unsaved_seconds + job.silent_seconds
            self._search_pace[job.search] = max(self._search_pace[job.search], seconds)
            if not job.is_starting:
                self._run_pace[run] = max(self._run_pace.get(run, 0.0), seconds)
            job.is_starting = False
            del self._stalls[run]
        job.silent_seconds, job.unsaved_seconds, job.is_overdue = 0.0, 0.0, False

    def tick(self) -> Iterator[Stall]:
        """Let time pass. Yield a job once at half its limit, and once at its limit, after which it is not watched."""
        now = self._clock()
        passed = min(now - self._ticked_at, _LONGEST_TICK_SECONDS)
        self._ticked_at = now
        for ticket, job in list(self._jobs.items()):
            job.silent_seconds += passed
            limit = self._limit(job)
            if job.silent_seconds >= limit:
                self._stalls[job.search, job.run] += 1
                self.end(ticket)
                yield Stall(ticket, job.silent_seconds, limit)
            elif job.silent_seconds >= limit / 2 and not job.is_overdue:
                job.is_overdue = True
                yield Stall(ticket, job.silent_seconds, limit)

    def _limit(self, job: _WatchedJob) -> float:
        """Return the seconds of silence at which the job counts as stalled."""
        run, pace = (job.search, job.run), self._search_pace[job.search]
        least_seconds = self._least_seconds
        if job.is_starting:
            least_seconds *= _FACTOR_FOR_NEW_JOB if pace else _FACTOR_FOR_NEW_SEARCH
        else:
            pace = self._run_pace.get(run, pace)
        first_limit = max(least_seconds, _PACES_BEFORE_A_STALL * pace * job.longest_step)
        return first_limit * _FACTOR_AFTER_A_STALL ** self._stalls[run]
