"""The ways that a launch is told to stop: a signal, `orch study stop`, or the time limit."""

import signal
import threading
import time
from types import FrameType
from typing import Self

from orchestrator.errors import RunError
from orchestrator.store.ledger import Ledger
from orchestrator.store.locks import Lock
from orchestrator.workspace import Workspace
from semparse_core.base.storage import Folder

STOP_REQUEST = "stop-request"
_POLL_SECONDS = 1.0
_STOP_WAIT_SECONDS = 120


class StopConditions:
    def __init__(self, folder: Folder, lock: Lock, deadline: float | None) -> None:
        self.reason: str | None = None
        self.exit_code = 0
        self.signal: int | None = None
        self._folder = folder
        self._lock = lock
        self._deadline = deadline
        self._polled = 0.0
        folder.delete(STOP_REQUEST)

    def __enter__(self) -> Self:
        self._former_handlers = {number: signal.getsignal(number) for number in _stop_signals()}
        self.catch_signals()
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._former_handlers.items():
            signal.signal(number, handler or signal.SIG_DFL)

    def catch_signals(self) -> None:
        """Call again after starting or ending Ray: each replaces the handler of SIGTERM."""
        for number in _stop_signals():
            if signal.getsignal(number) is not signal.SIG_IGN or number != signal.SIGHUP:  # as under nohup
                signal.signal(number, self._on_signal)

    def met(self) -> bool:
        now = time.monotonic()
        if self.reason is None and self._deadline is not None and now > self._deadline:
            self.reason = "The time limit was reached"
        if self.reason is None and now - self._polled > _POLL_SECONDS:
            self._polled = now
            self._lock.confirm()
            if self._folder.read_if_present(STOP_REQUEST) is not None:
                self.reason, self.exit_code = "Stopped by `orch study stop`", 128 + signal.SIGTERM
        return self.reason is not None

    def _on_signal(self, number: int, _: FrameType | None) -> None:
        if self.exit_code:
            signal.signal(number, signal.SIG_DFL)  # a third ends the process at once, which is safe too
        self.reason, self.exit_code, self.signal = "Interrupted", 128 + number, number


def _stop_signals() -> tuple[signal.Signals, ...]:
    """Only Python's main thread can catch any."""
    is_main = threading.current_thread() is threading.main_thread()
    return (signal.SIGINT, signal.SIGTERM, signal.SIGHUP) if is_main else ()


def request_stop(workspace: Workspace, name: str) -> bool:
    """Ask the study's driver to stop, wherever it runs, and wait until it has. False if none was running."""
    ledger = Ledger.of_study(workspace, name)
    lock = ledger.lock(name)
    if not lock.is_held():
        return False
    for _ in range(_STOP_WAIT_SECONDS):
        ledger.study_folder(name).write(STOP_REQUEST, b"stop")  # each time: a driver clears it as it starts
        if lock.acquire(1):
            lock.release()
            return True
    raise RunError(f"The study '{name}' has not stopped after {_STOP_WAIT_SECONDS} s. Ending its process is safe.")
