"""Tells a tree decoder which slot each step fills: for all the steps of a batch, or for each beam of a search.

A slot names the step's parent, and its field, which decides the actions that are allowed. See logic/layouts/.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from semparse_core.data.codec import END
from semparse_core.logic.layouts.layout import NOWHERE, Frontier, Layout, Slot
from semparse_core.neural.batching import Batch
from semparse_core.neural.packing import Indices, on_device

_COMPLETE = Slot(NOWHERE, "the form is whole")
_MAX_CACHED_FORMS = 200_000


class Slots(NamedTuple):
    """The slot of each row, on the host. Steps are counted from the start of the row's form."""

    parent: Indices
    field: Indices
    anchor: Indices


class SlotTable(nn.Module):
    """Numbers a layout's fields, and holds the actions that each allows."""

    allowed: Tensor  # [fields, target size]

    def __init__(self, layout: Layout, vocabulary: Sequence[str]) -> None:
        super().__init__()
        self.layout = layout
        self.actions = ["", "", *vocabulary]  # by id; the first two are UNKNOWN and END
        fields = layout.fields(vocabulary)
        self.fields = {field: number for number, field in enumerate([*fields, _COMPLETE.field])}
        allowed = [[False, False, *(layout.permits(field, action) for action in vocabulary)] for field in fields]
        allowed.append([id_ == END for id_ in range(len(self.actions))])
        self.register_buffer("allowed", torch.tensor(allowed), persistent=False)
        self._cache: dict[tuple[int, ...], Indices] = {}

    def allowed_in(self, fields: Indices) -> Tensor:
        """Return the [rows, target size] mask of the actions that each row's field allows."""
        return self.allowed.index_select(0, on_device(fields, self.allowed.device))

    def of_batch(self, batch: Batch) -> tuple[Slots, Indices]:
        """Return the slot of each of a batch's rows, and its depth, which is its number of ancestors."""
        parent, field, anchor, depth = np.concatenate([self._of_form(tuple(form)) for form in batch.host_forms]).T
        return Slots(parent, field, anchor), depth

    def next_slot(self, frontier: Frontier) -> tuple[int, int, int]:
        parent, field, anchor = frontier[0] if frontier else _COMPLETE
        return parent, self.fields[field], anchor

    def _of_form(self, ids: tuple[int, ...]) -> Indices:
        """Return [steps, 4]: the parent, field, anchor and depth of each step."""
        if ids in self._cache:
            return self._cache[ids]
        if len(self._cache) > _MAX_CACHED_FORMS:  # recombination makes new forms without end
            self._cache.clear()
        rows, history = [], []
        depths: list[int] = []
        frontier = self.layout.start
        for id_ in ids:
            parent, field, anchor = self.next_slot(frontier)
            depths.append(0 if parent == NOWHERE else depths[parent] + 1)
            rows.append((parent, field, anchor, depths[-1]))
            history.append(self.actions[id_])
            if frontier:
                frontier = self.layout.advance(frontier, history)
        self._cache[ids] = np.array(rows, np.int64)
        return self._cache[ids]


class BeamSlots:
    """Follows the layout for each beam of a search."""

    def __init__(self, table: SlotTable, count: int) -> None:
        self._table = table
        self._beams: list[tuple[Frontier, tuple[str, ...]]] = [(table.layout.start, ())] * count
        self._has_started = False

    def step(self, tokens: Tensor) -> Slots:
        """Take each beam's last action, and return the slot that it fills next."""
        if self._has_started:
            self._beams = [self._advance(*beam, id_) for beam, id_ in zip(self._beams, tokens.tolist(), strict=True)]
        self._has_started = True
        rows = [self._table.next_slot(frontier) for frontier, _ in self._beams]
        return Slots(*np.array(rows, np.int64).T)

    def reorder(self, rows: Tensor) -> None:
        self._beams = [self._beams[row] for row in rows.tolist()]

    def _advance(self, frontier: Frontier, history: tuple[str, ...], id_: int) -> tuple[Frontier, tuple[str, ...]]:
        layout, action = self._table.layout, self._table.actions[id_]
        history = (*history, action)
        # Where too few actions are allowed, a search fills its beam with forbidden ones, which score minus infinity.
        if frontier and id_ > END and layout.permits(frontier[0].field, action):
            return layout.advance(frontier, history), history
        return (), history
