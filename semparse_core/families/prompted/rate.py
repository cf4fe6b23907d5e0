"""Spaces the requests that all the processes of this machine send to one endpoint."""

import hashlib
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from semparse_core.families.prompted.replies import Surroundings

_LONGEST_WAIT = 3600  # a later time was written by a clock that has since been set back


class SharedRate:
    def __init__(self, endpoint: str, requests_per_minute: float, surroundings: Surroundings) -> None:
        folder = user_cache_path("orch") / "rates"
        folder.mkdir(parents=True, exist_ok=True)
        # Each node of a cluster spaces its own part of the rate, though they may share a home or a host's name.
        spaced = [endpoint, socket.gethostname(), surroundings.node if surroundings.machines > 1 else ""]
        self._file = folder / hashlib.sha256(" ".join(spaced).encode()).hexdigest()[:16]  # has the next request's time
        self._gap = 60 / requests_per_minute * surroundings.machines

    def wait(self) -> None:
        """Until it is this request's turn. It asks again after each sleep, since a pause may have been asked for."""
        while True:
            with self._next_at() as next_at:
                if (early := next_at - time.time()) <= 0:
                    self._file.write_text(str(time.time() + self._gap))
                    return
            time.sleep(early)

    def hold(self, seconds: float) -> None:
        with self._next_at() as next_at:
            self._file.write_text(str(max(next_at, time.time() + seconds)))

    @contextmanager
    def _next_at(self) -> Iterator[float]:
        with FileLock(Path(f"{self._file}.lock"), poll_interval=0.005):
            next_at = 0.0
            with suppress(FileNotFoundError, ValueError):
                next_at = float(self._file.read_text())
            yield next_at if next_at < time.time() + _LONGEST_WAIT else 0.0
