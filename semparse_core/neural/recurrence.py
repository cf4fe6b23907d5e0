"""Recurrent cells over any graph of states: chains in either direction, trees, or trees whose steps see their siblings.

A state is a row: the hidden state, and after it an LSTM's cell. Steps of one level do not depend on each other, so they
run as one wave across the batch.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from semparse_core.base.errors import InputError
from semparse_core.neural.kernels import bindings, cells, guard
from semparse_core.neural.kernels.cells import Attended, Cell, Kind, Numbers
from semparse_core.neural.operations import dropout_mask, project
from semparse_core.neural.packing import on_device

_NEVER = -1e9


@dataclass(frozen=True)
class Steps:
    """The steps of one cell. States are numbered in order: the initial ones, and then those of each `Steps`."""

    kind: Kind
    inputs: Tensor | None  # [steps, width]: all that is known beforehand
    input_weight: Tensor | None
    input_bias: Tensor
    # [steps, sources]: the states whose first `widths` columns `weight` multiplies. A step carries on from the first.
    reads: Numbers
    widths: Sequence[int]
    weight: Tensor
    bias: Tensor | None
    levels: Numbers  # each above those of the states that it reads
    cell_dropout: float = 0.0  # on what an LSTM adds to its cell (Semeniuta et al. 2016)
    attended: Attended | None = None


@dataclass(frozen=True)
class States:
    table: Tensor
    places: Numbers  # each state's row

    def take(self, numbers: Numbers, width: int) -> Tensor:
        parts, rest = divmod(self.table.shape[1], width)
        # A view spares the gradient of a slice, which is as large as the table.
        rows, step = (self.table[:, :width], 1) if rest else (self.table.view(-1, width), parts)
        return rows.index_select(0, on_device(self.places[numbers] * step, rows.device))


def recur(initial: Tensor, groups: Sequence[Steps]) -> States:
    orders = [np.argsort(steps.levels, kind="stable") for steps in groups]
    firsts = np.cumsum([len(initial), *map(len, orders)]).tolist()
    places = np.arange(firsts[-1])
    for first, order in zip(firsts, orders, strict=False):
        places[first + order] = np.arange(first, first + len(order))
    in_order, waves = [], []
    for number, (steps, order) in enumerate(zip(groups, orders, strict=True)):
        in_order.append(_in_order(steps, order, places, firsts[number]))
        levels, starts = np.unique(steps.levels[order], return_index=True)
        ends = [*starts[1:].tolist(), len(order)]
        waves += [(level, number, *span) for level, *span in zip(levels.tolist(), starts.tolist(), ends, strict=False)]
    width = max(initial.shape[1], *(cell.state_width for cell in in_order))
    table = functional.pad(initial, (0, width - initial.shape[1]))
    run = cells.run if bindings.serves(table) and guard.is_as_tested(__name__) else _run_in_torch
    return States(run(table, in_order, [wave[1:] for wave in sorted(waves)]), places)


def require_plain(layer: nn.Module, *classes: type) -> None:
    """Refuse a changed layer whose weights are to go into `Steps`, since `recur` never calls the layer itself."""
    if not all(guard.is_plain(part, *classes) for part in layer.modules()):
        raise InputError(
            f"A change to this model's {type(layer).__name__} cannot take effect, since training reads its weights and "
            "never calls it. Undo the change, or make it in semparse_core/neural/recurrence.py."
        )


def _in_order(steps: Steps, order: Numbers, places: Numbers, first: int) -> Cell:
    if steps.inputs is None or steps.input_weight is None:
        given = steps.input_bias.expand(len(order), -1)
    else:
        inputs = steps.inputs.index_select(0, on_device(order, steps.inputs.device))
        given = project(inputs, steps.input_weight, steps.input_bias)
    mask = dropout_mask(given[:, : given.shape[1] // 4], steps.cell_dropout) if steps.cell_dropout else None
    attended = steps.attended and replace(steps.attended, spans=steps.attended.spans[order])
    reads = places[steps.reads[order]]
    return Cell(steps.kind, first, given, reads, steps.widths, steps.weight, steps.bias, mask, attended)


def _run_in_torch(initial: Tensor, all_cells: Sequence[Cell], waves: Sequence[Sequence[int]]) -> Tensor:
    table = functional.pad(initial, (0, 0, 0, sum(len(cell.reads) for cell in all_cells)))
    reads = [on_device(cell.reads, table.device) for cell in all_cells]
    # Split once, since each slice would have a gradient of the whole size.
    sizes = [[end - start for own, start, end in waves if own == number] for number in range(len(all_cells))]
    givens = [iter(cell.given.split(own)) for cell, own in zip(all_cells, sizes, strict=True)]
    unseen = [_unseen_words(cell.attended) if cell.attended else None for cell in all_cells]
    for number, start, end in waves:
        cell, given = all_cells[number], next(givens[number])
        sources, size = table[reads[number][start:end]].unbind(1), cell.size
        gathered = torch.cat([source[:, :width] for source, width in zip(sources, cell.widths, strict=True)], dim=1)
        gates = functional.linear(gathered, cell.weight, cell.bias)
        if cell.kind is Kind.LSTM:
            mask = None if cell.mask is None else cell.mask[start:end]
            state = lstm_step(given + gates, sources[0][:, size : 2 * size], mask)
        elif cell.kind is Kind.GRU:
            reset, update = (given + gates)[:, : 2 * size].sigmoid().chunk(2, dim=1)
            new = (given[:, 2 * size :] + reset * gates[:, 2 * size :]).tanh()
            state = new + update * (sources[0][:, :size] - new)
        else:
            words, barred = cell.attended, unseen[number]
            assert words is not None and barred is not None
            scores = (gathered[:, : cell.widths[0]] @ words.keys.T).masked_fill(barred[start:end], _NEVER)
            state = (given + gates + scores.softmax(dim=1) @ words.values).tanh()
        table[cell.first + start : cell.first + end, : state.shape[1]] = state
    return table


def lstm_step(gates: Tensor, cell: Tensor, mask: Tensor | None = None) -> Tensor:
    admit, forget, _, show = gates.sigmoid().chunk(4, dim=1)
    added = admit * gates.chunk(4, dim=1)[2].tanh()
    cell = forget * cell + (added if mask is None else added * mask)
    return torch.cat([show * cell.tanh(), cell], dim=1)


def _unseen_words(words: Attended) -> Tensor:
    rows = np.arange(len(words.keys))
    return on_device((rows < words.spans[:, :1]) | (rows >= words.spans[:, 1:]), words.keys.device)


guard.watch(__name__)
