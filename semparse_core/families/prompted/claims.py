"""A lock between processes that works on any storage. A bucket has no locks, so a claim on a name is a file."""

import itertools
import random
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from semparse_core.base.storage import Folder, StorageError

_RENEWAL_SECONDS = 3.0
_ABANDONED_SECONDS = 15.0  # a claim that is not renewed for this long was left by a process that died
_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.02, 1.0  # seconds


@contextmanager
def claimed(folder: Folder, name: str) -> Iterator[None]:
    """Wait until no other process holds `name`, and hold it. Where the folder cannot be written, go ahead anyway."""
    try:
        claim = _acquire(folder, name)
    except StorageError:
        claim = None
    if claim is None:
        yield
        return
    released = threading.Event()
    renewer = threading.Thread(target=_renew_until, args=(released, folder, claim), daemon=True)
    renewer.start()
    try:
        yield
    finally:
        released.set()
        renewer.join()


def _acquire(folder: Folder, name: str) -> str:
    """Wait for the claim on `name`, and return the name of its file.

    A process writes its claim and then looks for others. Of two that come at once, at least one sees the other and
    steps back.
    """
    first_seen: dict[str, float] = {}
    pause = _SHORTEST_PAUSE
    while True:
        claim = f"{name}-{uuid.uuid4().hex[:12]}"
        folder.write(claim, b"")
        rivals = [other for other in _claims_on(folder, name) if other != claim]
        if not rivals:
            return claim
        folder.delete(claim)
        while rivals:
            time.sleep(random.SystemRandom().uniform(pause / 2, pause))  # the run's own generator is seeded
            pause = min(1.3 * pause, _LONGEST_PAUSE)
            for rival in rivals:
                first_seen.setdefault(rival, time.monotonic())
                if time.monotonic() - first_seen[rival] > _ABANDONED_SECONDS:
                    folder.delete(rival)
            rivals = _claims_on(folder, name)


def _claims_on(folder: Folder, name: str) -> list[str]:
    return [claim for claim in folder.files() if claim.startswith(f"{name}-")]


def _renew_until(released: threading.Event, folder: Folder, claim: str) -> None:
    """Renew a claim until it is released, and then delete it. Each renewal has a new name, so no clocks need agree."""
    renewals = itertools.count()
    files = [claim]
    with suppress(StorageError):
        while not released.wait(_RENEWAL_SECONDS):
            files.append(f"{claim}-{next(renewals)}")
            folder.write(files[-1], b"")
            # The one before stays too, since a listing that is under way may have passed the place of the new one.
            if len(files) > 2:
                folder.delete(files.pop(0))
        for file in files:
            folder.delete(file)
