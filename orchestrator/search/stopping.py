"""The ways that a launch is told to stop: a signal, `orch study stop`, or the time limit."""

import signal
import time
from types import FrameType

from orchestrator.errors import RunError
from orchestrator.search.ledger import Ledger
from orchestrator.search.locks import Lock
from orchestrator.workspace import Workspace
from semparse_core.storage import Folder

STOP_REQUEST = "stop-request"
_POLL_SECONDS = 1.0
_STOP_WAIT_SECONDS = 120


class StopConditions:
    def __init__(self, folder: Folder, lock: Lock, deadline: float | None) -> None:
        self.reason: str | None = None
        self.exit_code = 0
        self._folder = folder
        self._lock = lock
        self._deadline = deadline
        self._polled = 0.0
        folder.delete(STOP_REQUEST)

    def catch_signals(self) -> None:
        """Call again after starting or ending Ray: each replaces the handler of SIGTERM."""
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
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
        self.reason, self.exit_code = "Interrupted", 128 + number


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
