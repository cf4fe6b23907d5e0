"""Python's cycle collector, for the processes that are orch's own."""

import atexit
import gc

_ALLOCATIONS_BETWEEN_PASSES = 100_000


def collect_seldom() -> None:
    """Torch, Ray and MLflow make a million lasting objects as they are imported, which each pass would walk again."""
    if gc.get_threshold()[0] != _ALLOCATIONS_BETWEEN_PASSES:
        gc.set_threshold(_ALLOCATIONS_BETWEEN_PASSES)
        atexit.register(gc.freeze)
