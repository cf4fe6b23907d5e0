"""Waves of recurrent steps, run by cells.c."""

import ctypes
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, TypeAlias

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from semparse_core.neural.kernels.bindings import address, call, dense, present_mode, product

Numbers: TypeAlias = NDArray[np.int64]
_ADDRESSES = (
    *("widths", "reads", "weight", "bias", "given", "mask", "gathered", "gates", "given_grad"),
    *("keys", "values", "spans", "keys_grad", "values_grad"),
)


class Kind(IntEnum):
    LSTM = 0
    GRU = 1
    ATTENDING = 2  # tanh of its inputs and of what its first source attends to


@dataclass(frozen=True)
class Attended:
    keys: Tensor  # [words, the first source's width]
    values: Tensor  # [words, size]
    spans: Numbers  # [steps, 2]: where the words that each step sees start and end


@dataclass(frozen=True)
class Cell:
    """With its steps in the order in which they run. They write the states' rows from `first` on."""

    kind: Kind
    first: int
    given: Tensor  # [steps, gates]
    reads: Numbers
    widths: Sequence[int]
    weight: Tensor
    bias: Tensor | None
    mask: Tensor | None
    attended: Attended | None

    @property
    def gate_count(self) -> int:
        return (4, 3, 1)[self.kind]

    @property
    def size(self) -> int:
        return len(self.weight) // self.gate_count

    @property
    def state_width(self) -> int:
        return self.size * (1 if self.kind is Kind.ATTENDING else 2)

    def learned(self) -> tuple[Tensor | None, ...]:
        words = (self.attended.keys, self.attended.values) if self.attended else (None, None)
        return self.given, self.weight, self.bias, *words


class _Cell(ctypes.Structure):
    _fields_ = (
        *((name, ctypes.c_int64) for name in ("kind", "size", "outputs", "inputs", "sources", "first")),
        *((name, ctypes.c_void_p) for name in _ADDRESSES),
    )


def run(initial: Tensor, cells: Sequence[Cell], waves: Sequence[Sequence[int]]) -> Tensor:
    """All the states. A wave is a cell's number, and where its steps start and end."""
    return _Run.apply(initial, cells, waves, *(tensor for cell in cells for tensor in cell.learned()))


class _Run(torch.autograd.Function):
    @staticmethod
    def forward(
        context: Any, initial: Tensor, cells: Sequence[Cell], waves: Sequence[Sequence[int]], *_: Any
    ) -> Tensor:
        states = torch.empty(
            len(initial) + sum(len(cell.reads) for cell in cells), initial.shape[1], dtype=torch.float32
        )
        states[: len(initial)] = initial
        states[len(initial) :, min(cell.state_width for cell in cells) :] = 0
        for number, start, end in waves:
            if not (number >= 0 and 0 <= start <= end <= len(cells[number].reads)):
                raise IndexError("a wave is out of range")
        context.parts = [_checked(cell, states) for cell in cells]
        context.shapes = [(cell.kind, cell.size, *cell.weight.shape, len(cell.widths), cell.first) for cell in cells]
        context.waves, context.mode = torch.tensor(waves, dtype=torch.int64), present_mode()
        context.initial_rows = len(initial)
        _call(context, states, None)
        for parts in context.parts:
            parts["given"] = None
        context.save_for_backward(states)
        return states

    @staticmethod
    def backward(context: Any, out_grad: Tensor) -> tuple[Tensor | None, ...]:
        (states,), results = context.saved_tensors, []
        for (kind, *_), parts in zip(context.shapes, context.parts, strict=True):
            parts["given_grad"] = torch.empty_like(parts["gates"]) if kind is Kind.GRU else parts["gates"]
            if kind is Kind.ATTENDING:
                parts |= {f"{name}_grad": torch.zeros_like(parts[name]) for name in ("keys", "values")}
        grads = torch.empty_like(states).copy_(out_grad)
        _call(context, states, grads)
        for parts in context.parts:
            weight_grad = product(parts["gates"].T, parts["gathered"], context.mode)
            bias_grad = None if parts["bias"] is None else parts["gates"].sum(0)
            results += [parts["given_grad"], weight_grad, bias_grad, parts.get("keys_grad"), parts.get("values_grad")]
        del context.parts  # the gates have been overwritten, so a second pass must fail
        return grads[: context.initial_rows], None, None, *results


def _checked(cell: Cell, states: Tensor) -> dict[str, Tensor | None]:
    steps, outputs, inputs = len(cell.reads), cell.size * cell.gate_count, sum(cell.widths)
    fits = 0 <= cell.first <= len(states) - steps and 0 < min(cell.widths) <= max(cell.widths) <= states.shape[1]
    if not fits or cell.state_width > states.shape[1] or ((cell.reads < 0) | (cell.reads >= len(states))).any():
        raise IndexError("a state that a step reads or writes is out of range")
    parts = {
        "widths": torch.tensor(cell.widths, dtype=torch.int64),
        "reads": dense(torch.from_numpy(cell.reads), steps, len(cell.widths), dtype=torch.int64),
        "weight": dense(cell.weight, outputs, inputs),
        "bias": None if cell.bias is None else dense(cell.bias, outputs),
        "given": dense(cell.given, steps, outputs),
        "mask": None if cell.mask is None else dense(cell.mask, steps, cell.size),
        "gathered": states.new_empty(steps, inputs),
        "gates": states.new_empty(steps, outputs),
    }
    if cell.kind is Kind.ATTENDING:
        words = cell.attended
        if words is None or ((words.spans < 0) | (words.spans > len(words.keys))).any():
            raise IndexError("the words that a step attends to are out of range")
        parts["keys"] = dense(words.keys, len(words.keys), cell.widths[0])
        parts["values"] = dense(words.values, len(words.keys), cell.size)
        parts["spans"] = dense(torch.from_numpy(words.spans), steps, 2, dtype=torch.int64)
    return parts


def _call(context: Any, states: Tensor, grads: Tensor | None) -> None:
    described = [
        _Cell(*shape, *(address(parts.get(name)) for name in _ADDRESSES))
        for shape, parts in zip(context.shapes, context.parts, strict=True)
    ]
    widest = int((context.waves[:, 2] - context.waves[:, 1]).max())
    words = max(len(parts.get("keys", ())) for parts in context.parts)
    spare = states.new_empty(2 * (widest * max(cell.inputs + cell.outputs for cell in described) + words))
    schedule = ((_Cell * len(described))(*described), len(described), context.waves, len(context.waves))
    call("recur", *schedule, states, grads, states.shape[1], spare, ctypes.byref(context.mode))
