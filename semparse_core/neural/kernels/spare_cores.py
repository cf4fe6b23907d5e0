"""Lets the kernels train on cores that nothing else is using. Their results do not depend on how many they have."""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_POLL_SECONDS = 0.5
_IDLE_SHARE = 0.8  # another core is borrowed once this much of one has been idle
_WAITING_SHARE = 0.25  # all are given back once our threads spend this much of the time waiting for a core
_MAX_BORROWED = 3  # the steps of a narrow model are too short to share among more

borrowed = 0


@contextmanager
def borrowing(limit: int) -> Iterator[None]:
    """Borrow up to `limit` idle cores inside the block. Only Linux says which are idle, so others lend none."""
    global borrowed
    done = threading.Event()
    watcher = threading.Thread(target=_watch, args=(min(limit, _MAX_BORROWED), done), daemon=True)
    if watching := limit > 0 and Path("/proc/self/schedstat").exists():
        watcher.start()
    try:
        yield
    finally:
        done.set()
        if watching:
            watcher.join()
        borrowed = 0


def _watch(limit: int, done: threading.Event) -> None:
    global borrowed
    before = _counters()
    while not done.wait(_POLL_SECONDS):
        now = _counters()
        seconds, idle, waiting = (later - earlier for later, earlier in zip(now, before, strict=True))
        if waiting > _WAITING_SHARE * seconds:  # a thread that waits for a core holds up all the others
            borrowed = 0
        elif idle > _IDLE_SHARE * seconds:
            borrowed = min(limit, borrowed + 1)
        before = now


def _counters() -> tuple[float, float, float]:
    """Return the clock, the idle time of this process's cores, and its threads' waits for a core, in seconds."""
    allowed = {f"cpu{number}" for number in os.sched_getaffinity(0)}
    rows = (line.split() for line in Path("/proc/stat").read_text().splitlines())
    idle = sum(int(row[4]) for row in rows if row[0] in allowed) / os.sysconf("SC_CLK_TCK")
    waiting = 0
    for task in Path("/proc/self/task").iterdir():
        with suppress(OSError):  # the thread has ended
            waiting += int((task / "schedstat").read_text().split()[1])
    return time.monotonic(), idle, waiting / 1e9
