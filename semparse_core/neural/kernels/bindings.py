"""Calls the compiled kernels, and checks what they are given. Callers ask `serves` first."""

import ctypes
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np
import torch
from torch import Tensor

from semparse_core.neural.kernels import spare_cores
from semparse_core.neural.kernels.library import compiled_kernels
from semparse_core.neural.packing import Packing

_in_training = ContextVar("in_training", default=False)
_in_bfloat16 = ContextVar("in_bfloat16", default=False)


class Mode(ctypes.Structure):
    _fields_ = (("bfloat16", ctypes.c_int64), ("threads", ctypes.c_int64))


def present_mode() -> Mode:
    return Mode(_in_bfloat16.get(), torch.get_num_threads() + (spare_cores.borrowed if _in_training.get() else 0))


def bfloat16_products() -> AbstractContextManager[None]:
    """Factors are rounded and sums stay float32. On a processor without the instruction, nothing changes."""
    return _switched_on(_in_bfloat16)


def on_spare_cores() -> AbstractContextManager[None]:
    """For training alone, so that a parser's time for a question is always that of the cores which it was given."""
    return _switched_on(_in_training)


@contextmanager
def _switched_on(switch: ContextVar[bool]) -> Iterator[None]:
    before = switch.set(True)
    try:
        yield
    finally:
        switch.reset(before)


def serves(tensor: Tensor) -> bool:
    return tensor.is_cpu and tensor.dtype is torch.float32 and compiled_kernels() is not None


def require(tensor: Tensor, *shape: int, dtype: torch.dtype = torch.float32) -> None:
    """C sees only an address, so a tensor of another shape, type or device would be read out of bounds."""
    if tensor.shape != shape or tensor.dtype is not dtype or not tensor.is_cpu:
        raise ValueError(
            f"a kernel needs {dtype} {list(shape)} on the CPU, "
            f"and got {tensor.dtype} {list(tensor.shape)} on {tensor.device}"
        )


def dense(tensor: Tensor, *shape: int, dtype: torch.dtype = torch.float32) -> Tensor:
    """The tensor, checked, and copied if it is not contiguous."""
    require(tensor, *shape, dtype=dtype)
    return tensor.contiguous()


def address(tensor: Tensor | None) -> int | None:
    return None if tensor is None else tensor.data_ptr()


def call(name: str, *arguments: Any) -> None:
    plain = [argument.data_ptr() if isinstance(argument, Tensor) else argument for argument in arguments]
    if getattr(compiled_kernels(), name)(*plain):
        raise MemoryError(f"no memory for the scratch space of {name}")


def noise_seed() -> int:
    """Drawn from torch's generator, so that seeding and resuming cover it."""
    return int(torch.randint(2**32, ()))


def dropout_mask(like: Tensor, dropout: float) -> Tensor:
    mask = torch.empty(like.shape, dtype=torch.float32)
    call("dropout_mask", mask, mask.numel(), dropout, noise_seed())
    return mask


def rmsprop(weights: Tensor, gradient: Tensor, variance: Tensor, excess: float, rate: float, decay: float) -> None:
    for tensor in (weights, gradient, variance):
        if dense(tensor, len(weights)) is not tensor:
            raise ValueError("a kernel cannot update a tensor that is not contiguous")
    call("rmsprop", weights, gradient, variance, len(weights), excess, rate, decay)


def product(left: Tensor, right: Tensor, mode: Mode, bias: Tensor | None = None, room: Tensor | None = None) -> Tensor:
    """It is written to the start of `room`, where that is given."""
    (rows, depth), columns = left.shape, right.shape[1]
    require(left, rows, depth)
    require(right, depth, columns)
    bias = None if bias is None else dense(bias, columns)
    if not depth:
        return left.new_zeros(rows, columns) + (0 if bias is None else bias)
    left, right = (one if 1 in one.stride() else one.contiguous() for one in (left, right))
    out = (
        left.new_empty(rows, columns) if room is None else dense(room[: rows * columns], rows * columns).view(rows, -1)
    )
    sides = (left, *left.stride(), right, *right.stride())
    call("matrix_product", out, *sides, rows, depth, columns, bias, ctypes.byref(mode))
    return out


class FixedLinear:
    """A linear layer without gradients, whose weights are checked once. That counts where a step takes microseconds."""

    def __init__(self, weight: Tensor, bias: Tensor) -> None:
        self._outputs, self._inputs = weight.shape
        self._held = (
            dense(weight.detach(), self._outputs, self._inputs),
            dense(bias.detach(), self._outputs),
            present_mode(),
        )
        self._weight, self._bias = self._held[0].data_ptr(), self._held[1].data_ptr()

    def __call__(self, rows: Tensor) -> Tensor:
        count, width = len(rows), self._inputs
        rows, out = dense(rows, count, width), torch.empty(count, self._outputs, dtype=torch.float32)
        sizes = (count, width, self._outputs)
        call(
            "matrix_product",
            out,
            rows,
            width,
            1,
            self._weight,
            1,
            width,
            *sizes,
            self._bias,
            ctypes.byref(self._held[2]),
        )
        return out


class Linear(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        context.save_for_backward(inputs, weight)
        context.mode = present_mode()
        return product(inputs, weight.T, context.mode, bias)

    @staticmethod
    def backward(context: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        inputs, weight = context.saved_tensors
        bias_grad = grad.sum(0) if context.needs_input_grad[2] else None
        return product(grad, weight, context.mode), product(grad.T, inputs, context.mode), bias_grad


class LinearLogSumExp(torch.autograd.Function):
    """Of each row of a linear layer with very many outputs. Those are made once, in the room that `spare` keeps."""

    @staticmethod
    def forward(context: Any, inputs: Tensor, weight: Tensor, bias: Tensor, spare: list[Tensor]) -> Tensor:
        size, room = len(inputs) * len(weight), spare.pop() if spare else torch.empty(0)
        if len(room) < size:
            del room
            room = torch.empty(size * 5 // 4)  # the next batches are of about this size
        context.mode, context.room, context.spare = present_mode(), room, spare
        shares, ends = product(inputs, weight.T, context.mode, bias, room), inputs.new_empty(len(inputs), 2)
        call("exponentials", shares, ends, *shares.shape)
        context.save_for_backward(inputs, weight, shares, ends)
        return ends[:, 0] + ends[:, 1].log()

    @staticmethod
    def backward(context: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        inputs, weight, shares, ends = context.saved_tensors
        factors = (grad / ends[:, 1])[:, None]
        both = product(torch.cat([inputs * factors, factors], dim=1).T, shares, context.mode)  # weight's and bias's
        inputs_grad = product(shares, weight, context.mode) * factors
        context.spare[:] = [context.room]
        del context.room  # the next step overwrites it, so a second pass must fail
        return inputs_grad, both[:-1].T, both[-1], None


def offsets(packing: Packing) -> Tensor:
    return torch.from_numpy(np.cumsum([0, *packing.host_lengths], dtype=np.int64))


class PlainAttention(torch.autograd.Function):
    """Each packed query over the words of its own sequence, which are both keys and values."""

    @staticmethod
    def forward(context: Any, queries: Tensor, words: Tensor, packing: Packing, source: Packing) -> Tensor:
        starts, word_starts, width = offsets(packing), offsets(source), queries.shape[1]
        require(word_starts, len(starts), dtype=torch.int64)
        queries, keys_values = (
            dense(queries, int(starts[-1]), width),
            dense(words, int(word_starts[-1]), width).repeat(1, 2),
        )
        longest = int(max(packing.host_lengths.max(), source.host_lengths.max()))
        context.layout = (starts, word_starts, len(starts) - 1, longest, width, torch.get_num_threads())
        context.save_for_backward(queries, keys_values)
        call("plain_attention", out := torch.empty_like(queries), queries, keys_values, None, None, *context.layout)
        return out

    @staticmethod
    def backward(context: Any, out_grad: Tensor) -> tuple[Tensor | None, ...]:
        queries_grad, both_grad = map(torch.empty_like, context.saved_tensors)
        inputs = (dense(out_grad, *queries_grad.shape), *context.saved_tensors)
        call("plain_attention", *inputs, queries_grad, both_grad, *context.layout)
        return queries_grad, torch.add(*both_grad.chunk(2, dim=1)), None, None
