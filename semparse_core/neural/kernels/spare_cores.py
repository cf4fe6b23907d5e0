"""Lets the kernels train on cores that nothing else is using. Their results do not depend on how many they have."""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_SECONDS_BETWEEN_LOOKS = 0.5
_IDLE, _CROWDED = 0.8, 0.25  # as shares of a core: idle time to take it, and time spent waiting to give it back
_MOST = 3  # the steps of a narrow model are too short to share among more

borrowed = 0


@contextmanager
def borrowing(most: int) -> Iterator[None]:
    """Up to `most` cores. It borrows none where the system does not say which are idle, as Linux does."""
    global borrowed
    done = threading.Event()
    watcher = threading.Thread(target=_watch, args=(min(most, _MOST), done), daemon=True)
    if watching := most > 0 and Path("/proc/self/schedstat").exists():
        watcher.start()
    try:
        yield
    finally:
        done.set()
        if watching:
            watcher.join()
        borrowed = 0


def _watch(most: int, done: threading.Event) -> None:
    global borrowed
    before = _counters()
    while not done.wait(_SECONDS_BETWEEN_LOOKS):
        now = _counters()
        seconds, idle, waiting = (later - earlier for later, earlier in zip(now, before, strict=True))
        if waiting > _CROWDED * seconds:  # a thread that waits for a core holds up all the others
            borrowed = 0
        elif idle > _IDLE * seconds:
            borrowed = min(most, borrowed + 1)
        before = now


def _counters() -> tuple[float, float, float]:
    """In seconds: the clock, the idle time of the cores that this process may use, and its threads' waits for one."""
    allowed = {f"cpu{number}" for number in os.sched_getaffinity(0)}
    rows = (line.split() for line in Path("/proc/stat").read_text().splitlines())
    idle = sum(int(row[4]) for row in rows if row[0] in allowed) / os.sysconf("SC_CLK_TCK")
    waiting = 0
    for task in Path("/proc/self/task").iterdir():
        with suppress(OSError):  # the thread has ended
            waiting += int((task / "schedstat").read_text().split()[1])
    return time.monotonic(), idle, waiting / 1e9
