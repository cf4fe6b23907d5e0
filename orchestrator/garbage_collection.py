"""Tunes Python's cycle collector in the processes that orch starts."""

import atexit
import gc

_ALLOCATIONS_BETWEEN_PASSES = 100_000


def collect_seldom() -> None:
    """Make the collector run less often, and not at all at exit.

    Torch, Ray and MLflow make a million lasting objects as they are imported, which each pass would walk again.
    """
    if gc.get_threshold()[0] != _ALLOCATIONS_BETWEEN_PASSES:
        gc.set_threshold(_ALLOCATIONS_BETWEEN_PASSES)
        atexit.register(gc.freeze)
