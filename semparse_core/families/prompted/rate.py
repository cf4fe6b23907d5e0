"""A rate limiter that all the processes of one machine share, through a file in the user's cache folder."""

import hashlib
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from semparse_core.families.prompted.environment import StudyEnvironment

_LONGEST_WAIT = 3600  # seconds. A later time was written by a clock that has since been set back


class RateLimiter:
    """Spaces the requests to one endpoint evenly. Its file holds the earliest time for the next request."""

    def __init__(self, endpoint: str, requests_per_minute: float, environment: StudyEnvironment) -> None:
        folder = user_cache_path("orch") / "rates"
        folder.mkdir(parents=True, exist_ok=True)
        # Each node of a cluster has its own file and part of the rate, though nodes may share a home or a host name.
        node = environment.node if environment.machines > 1 else ""
        key = " ".join([endpoint, socket.gethostname(), node])
        self._file = folder / hashlib.sha256(key.encode()).hexdigest()[:16]
        self._interval = 60 / requests_per_minute * environment.machines

    def wait(self) -> None:
        """Sleep until it is this request's turn."""
        while True:  # another process may take the turn, or ask for a pause, during the sleep
            with self._locked() as next_time:
                seconds_left = next_time - time.time()
                if seconds_left <= 0:
                    self._file.write_text(str(time.time() + self._interval))
                    return
            time.sleep(seconds_left)

    def pause(self, seconds: float) -> None:
        """Hold back every process's requests for at least this long."""
        with self._locked() as next_time:
            self._file.write_text(str(max(next_time, time.time() + seconds)))

    @contextmanager
    def _locked(self) -> Iterator[float]:
        """Lock the file, and yield the time that it holds."""
        with FileLock(Path(f"{self._file}.lock"), poll_interval=0.005):
            next_time = 0.0
            with suppress(FileNotFoundError, ValueError):
                next_time = float(self._file.read_text())
            yield next_time if next_time < time.time() + _LONGEST_WAIT else 0.0
