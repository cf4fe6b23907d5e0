"""The driver's handle on the sync, which is a process of its own so that training never waits for MLflow."""

import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable

from orchestrator.provenance import ROOT
from semparse_core.base.addresses import redacted

_HURRIED_SECONDS = 20


class BackgroundSync:
    def __init__(self, study: str) -> None:
        self._study = study
        self._process: subprocess.Popen[bytes] | None = None

    def start(self) -> None:
        self._messages = tempfile.TemporaryFile()  # noqa: SIM115 (read by `finish`)
        # Stopping a Ray job or a container sends SIGTERM to every process. The sync inherits this mask.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTERM})
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "orchestrator.tracking", self._study],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=self._messages,
            env={
                **os.environ,
                "PYTHONPATH": os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), str(ROOT)])),
            },
            start_new_session=True,  # out of reach of Ctrl-C, after which it still has runs to close
        )
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    def wind_up(self) -> None:
        """Start the last pass. The driver must record nothing after this."""
        if self._process and self._process.stdin:
            self._process.stdin.close()

    def finish(self, hurry: Callable[[], bool]) -> str | None:
        """Wait for the last pass, but not for long once `hurry` is true. Returns what went wrong, if anything."""
        if self._process is None:
            return None
        self.wind_up()
        started = time.monotonic()
        with self._messages:
            while self._process.poll() is None:
                if hurry() and time.monotonic() - started > _HURRIED_SECONDS:
                    self._process.kill()
                    return "it was too slow to wait for"
                time.sleep(0.02)
            self._messages.seek(0)
            lines = self._messages.read().decode(errors="replace").splitlines()
        if self._process.returncode == 0:
            return None
        return redacted(lines[-1]) if lines else "the sync's process died"
