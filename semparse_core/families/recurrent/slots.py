"""A layout's slots as tensors: for every step of a batch, or for each beam of a search."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from semparse_core.data.codec import END
from semparse_core.logic.layouts.layout import NOWHERE, Frontier, Layout, Slot
from semparse_core.neural.batching import Batch

_WHOLE = Slot(NOWHERE, "the form is whole")
_MOST_REMEMBERED_FORMS = 200_000


class Slots(NamedTuple):
    """One entry a row. Steps count from the start of the row's own form."""

    parent: Tensor
    field: Tensor
    anchor: Tensor


class Plan(NamedTuple):
    """The slots of a batch's rows, on the host."""

    parent: NDArray[np.int64]
    field: NDArray[np.int64]
    anchor: NDArray[np.int64]
    depth: NDArray[np.int64]  # the number of ancestors


class SlotTable(nn.Module):
    allowed: Tensor  # [fields, target size]

    def __init__(self, layout: Layout, vocabulary: Sequence[str]) -> None:
        super().__init__()
        self.layout = layout
        self.actions = ["", "", *vocabulary]
        fields = layout.fields(vocabulary)
        self.fields = {field: number for number, field in enumerate([*fields, _WHOLE.field])}
        allowed = [[False, False, *(layout.permits(field, action) for action in vocabulary)] for field in fields]
        allowed.append([id_ == END for id_ in range(len(self.actions))])
        self.register_buffer("allowed", torch.tensor(allowed), persistent=False)
        self._known: dict[tuple[int, ...], NDArray[np.int64]] = {}

    def of_batch(self, batch: Batch) -> Plan:
        return Plan(*np.concatenate([self._of_form(tuple(form)) for form in batch.host_forms]).T)

    def first(self, frontier: Frontier) -> tuple[int, int, int]:
        parent, field, anchor = frontier[0] if frontier else _WHOLE
        return parent, self.fields[field], anchor

    def _of_form(self, ids: tuple[int, ...]) -> NDArray[np.int64]:
        if ids not in self._known:
            if len(self._known) > _MOST_REMEMBERED_FORMS:  # recombination makes new ones without end
                self._known.clear()
            rows: list[tuple[int, int, int, int]] = []
            frontier, history = self.layout.start, []
            for id_ in ids:
                slot = self.first(frontier)
                rows.append((*slot, 0 if slot[0] == NOWHERE else rows[slot[0]][3] + 1))
                history.append(self.actions[id_])
                frontier = frontier and self.layout.advance(frontier, history)
            self._known[ids] = np.array(rows, np.int64)
        return self._known[ids]


class Beams:
    """Follows the layout for each beam."""

    def __init__(self, table: SlotTable, count: int) -> None:
        self._table = table
        self._beams: list[tuple[Frontier, tuple[str, ...]]] = [(table.layout.start, ())] * count
        self._started = False

    def step(self, tokens: Tensor) -> Slots:
        if self._started:
            self._beams = [self._advance(*beam, id_) for beam, id_ in zip(self._beams, tokens.tolist(), strict=True)]
        self._started = True
        rows = [self._table.first(frontier) for frontier, _ in self._beams]
        return Slots(*torch.tensor(rows, device=tokens.device).T)

    def reorder(self, rows: Tensor) -> None:
        self._beams = [self._beams[row] for row in rows.tolist()]

    def _advance(self, frontier: Frontier, history: tuple[str, ...], id_: int) -> tuple[Frontier, tuple[str, ...]]:
        layout, history = self._table.layout, (*history, self._table.actions[id_])
        # A search fills its beam with forbidden actions where too few are allowed. They score minus infinity.
        alive = frontier and id_ > END and layout.permits(frontier[0].field, history[-1])
        return layout.advance(frontier, history) if alive else (), history
