"""Chooses the share of a card for each run on one node, so that every card gets runs.

Ray puts a share on the fullest card that has room for it, and cannot be told to use another. Six equal shares would
therefore leave one of four cards idle, where two whole cards and four halves leave none. This follows Ray's choices,
to know how much of each card is free.
"""

import math

from orchestrator.cluster.capacity import PARTS_OF_A_CARD, Shape

_ROUNDING = 0.05  # three thirds of a card leave a part of it over


class CardLayout:
    def __init__(self, cards: int) -> None:
        self._free_parts = [PARTS_OF_A_CARD] * cards
        self._placed: dict[str, tuple[int, int]] = {}  # each job's card and its parts of it, by ticket
        self._waiting: dict[str, int] = {}  # the parts that a job needs, where no card has them yet

    def place(self, ticket: str, smallest: Shape, runs_to_place: int) -> Shape:
        """Give a job its fair share of what is free, and at least `smallest`. `runs_to_place` counts this job too."""
        shape = smallest
        if (free_parts := sum(self._free_parts)) >= _parts(smallest):
            fair_runs_per_card = max(1, math.floor(runs_to_place * PARTS_OF_A_CARD / free_parts + _ROUNDING))
            larger = map(smallest.with_runs_per_card, range(fair_runs_per_card, smallest.runs_per_card))
            shape = next((shape for shape in larger if _parts(shape) <= max(self._free_parts)), smallest)
        self._waiting[ticket] = _parts(shape)
        self._place_waiting_jobs()
        return shape

    def release(self, ticket: str) -> None:
        self._waiting.pop(ticket, None)
        if ticket in self._placed:
            card, parts = self._placed.pop(ticket)
            self._free_parts[card] += parts
            self._place_waiting_jobs()

    def _place_waiting_jobs(self) -> None:
        for ticket, parts in list(self._waiting.items()):
            with_room = [card for card, free in enumerate(self._free_parts) if free >= parts]
            if with_room:
                fullest = min(with_room, key=self._free_parts.__getitem__)
                self._free_parts[fullest] -= parts
                self._placed[ticket] = (fullest, self._waiting.pop(ticket))


def _parts(shape: Shape) -> int:
    return round(shape.gpus * PARTS_OF_A_CARD)
