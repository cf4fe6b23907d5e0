"""Tells the user, and the run that is training, when changed layers keep the kernels from being used."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from threading import Event

RECORDED_AS = "torch, because of changed layers"  # in a run's `hardware.kernels`
WARNING = (
    "The Transformer's layers have been changed, so torch runs them in place of the CPU kernels, which can take three "
    "times as long. Compare its train_seconds only with a baseline that ran with ORCH_KERNELS=0."
)

_watcher: ContextVar[Event | None] = ContextVar("watcher", default=None)


@contextmanager
def watching() -> Iterator[Event]:
    """Yield an event that is set if a network goes without the kernels, for this reason, inside the block."""
    bypassed = Event()
    token = _watcher.set(bypassed)
    try:
        yield bypassed
    finally:
        _watcher.reset(token)


def report() -> None:
    _warn_once()
    if bypassed := _watcher.get():
        bypassed.set()


@cache
def _warn_once() -> None:
    logging.getLogger(__name__).warning(WARNING)
