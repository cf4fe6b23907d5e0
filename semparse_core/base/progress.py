"""Says how far a long loop has come, to whoever has asked to be told."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

_Item = TypeVar("_Item")
_SECONDS_TO_THE_FIRST_LINE, _SECONDS_BETWEEN_LINES = 2.0, 5.0
_SAY: ContextVar[Callable[[str], None] | None] = ContextVar("say", default=None)


@contextmanager
def progress_shown_by(say: Callable[[str], None]) -> Iterator[None]:
    token = _SAY.set(say)
    try:
        yield
    finally:
        _SAY.reset(token)


def with_progress(items: Sequence[_Item], doing: str) -> Iterator[_Item]:
    """Yield the items, and every few seconds say how many are done. A quick loop says nothing."""
    say, due = _SAY.get(), time.monotonic() + _SECONDS_TO_THE_FIRST_LINE
    for done, item in enumerate(items):
        if say and time.monotonic() >= due:
            say(f"{doing}: {done:,} of {len(items):,}.")
            due = time.monotonic() + _SECONDS_BETWEEN_LINES
        yield item
