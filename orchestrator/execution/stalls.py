"""Notices a worker that lives but makes no progress, by how long its run usually takes between two reports."""

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass

_TIMES_ITS_PACE = 10
# Multiples of resources.stall_seconds, for a job that has saved no epoch yet, and for a search that has not.
_FOR_STARTING, _FOR_THE_UNKNOWN = 5, 30
_GROWTH = 4  # after each stall at the same place, so that a step which is only slow gets through
_LONGEST_TICK_SECONDS = 5.0  # beyond that it was the driver that stood still


@dataclass
class _Watched:
    search: str
    run: str
    weight: float
    is_starting: bool = True
    silence: float = 0.0
    unsaved_seconds: float = 0.0  # since its last other report, and before the silence
    is_overdue: bool = False


@dataclass(frozen=True)
class Stall:
    ticket: str
    seconds: float
    limit: float  # it is only a warning while `seconds` is under this


class StallWatch:
    def __init__(self, least_seconds: float, clock: Callable[[], float] = time.monotonic) -> None:
        self._least = least_seconds
        self._clock = clock
        self._ticked_at = clock()
        self._watched: dict[str, _Watched] = {}
        self._search_pace: dict[str, float] = defaultdict(float)  # the longest silence that ended well
        self._run_pace: dict[tuple[str, str], float] = {}  # the same, start-up aside
        self._stalls: Counter[tuple[str, str]] = Counter()

    @property
    def overdue(self) -> int:
        return sum(watched.is_overdue for watched in self._watched.values())

    def start(self, ticket: str, search: str, run: str, weight: float) -> None:
        """`weight` is how many epochs' worth of examples its longest step has."""
        self._watched[ticket] = _Watched(search, run, weight)

    def end(self, ticket: str) -> None:
        self._watched.pop(ticket, None)

    def on_unsaved_epoch(self, ticket: str) -> None:
        """It ends the silence. The pace is still that of its saves, which must allow for scoring."""
        if watched := self._watched.get(ticket):
            watched.unsaved_seconds += watched.silence
            watched.silence, watched.is_overdue = 0.0, False

    def on_report(self, ticket: str, has_new_epochs: bool) -> None:
        watched = self._watched.get(ticket)
        if watched is None:
            return
        run = (watched.search, watched.run)
        if has_new_epochs:
            taken = watched.unsaved_seconds + watched.silence
            self._search_pace[watched.search] = max(self._search_pace[watched.search], taken)
            if not watched.is_starting:
                self._run_pace[run] = max(self._run_pace.get(run, 0.0), taken)
            watched.is_starting = False
            del self._stalls[run]
        watched.silence, watched.unsaved_seconds, watched.is_overdue = 0.0, 0.0, False

    def tick(self) -> Iterator[Stall]:
        """Yields a job once at half its limit, and once at its limit, after which it is not watched."""
        now = self._clock()
        passed, self._ticked_at = min(now - self._ticked_at, _LONGEST_TICK_SECONDS), now
        for ticket, watched in list(self._watched.items()):
            watched.silence += passed
            limit = self._limit(watched)
            if watched.silence >= limit:
                self._stalls[watched.search, watched.run] += 1
                self.end(ticket)
                yield Stall(ticket, watched.silence, limit)
            elif watched.silence >= limit / 2 and not watched.is_overdue:
                watched.is_overdue = True
                yield Stall(ticket, watched.silence, limit)

    def _limit(self, watched: _Watched) -> float:
        run, search_pace = (watched.search, watched.run), self._search_pace[watched.search]
        if watched.is_starting:
            least, pace = self._least * (_FOR_STARTING if search_pace else _FOR_THE_UNKNOWN), search_pace
        else:
            least, pace = self._least, self._run_pace.get(run, search_pace)
        return max(least, _TIMES_ITS_PACE * pace * watched.weight) * _GROWTH ** self._stalls[run]
