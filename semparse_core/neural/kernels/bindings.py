"""Calls the compiled kernels from torch, and checks the tensors that they are given. Callers ask `can_take` first."""

import ctypes
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from typing import Any

import torch
from torch import Tensor

from semparse_core.neural.kernels import spare_cores
from semparse_core.neural.kernels.library import compiled_kernels

_may_borrow_cores = ContextVar("may_borrow_cores", default=False)
_in_bfloat16 = ContextVar("in_bfloat16", default=False)


class Mode(ctypes.Structure):
    """How a kernel computes its matrix products."""

    _fields_ = (("bfloat16", ctypes.c_int64), ("threads", ctypes.c_int64))


def current_mode() -> Mode:
    borrowed = spare_cores.borrowed if _may_borrow_cores.get() else 0
    return Mode(_in_bfloat16.get(), torch.get_num_threads() + borrowed)


def bfloat16_products() -> AbstractContextManager[None]:
    """Round the factors of matrix products to bfloat16, where the processor has the instruction. Sums stay float32."""
    return _switched_on(_in_bfloat16)


def on_spare_cores() -> AbstractContextManager[None]:
    """Let the kernels use borrowed cores. Only training does, so that a parser is timed on the cores it was given."""
    return _switched_on(_may_borrow_cores)


@contextmanager
def _switched_on(switch: ContextVar[bool]) -> Iterator[None]:
    token = switch.set(True)
    try:
        yield
    finally:
        switch.reset(token)


def can_take(tensor: Tensor) -> bool:
    """Return whether the kernels are available, and work on this tensor's device and type."""
    return tensor.is_cpu and tensor.dtype is torch.float32 and compiled_kernels() is not None


def require(tensor: Tensor, *shape: int, dtype: torch.dtype = torch.float32) -> None:
    """Raise ValueError unless a tensor has this shape and type, on the CPU.

    C sees only an address, so it would read any other tensor out of bounds.
    """
    if tensor.shape != shape or tensor.dtype is not dtype or not tensor.is_cpu:
        raise ValueError(
            f"a kernel needs {dtype} {list(shape)} on the CPU, "
            f"and got {tensor.dtype} {list(tensor.shape)} on {tensor.device}"
        )


def dense(tensor: Tensor, *shape: int, dtype: torch.dtype = torch.float32) -> Tensor:
    """Check a tensor as `require` does, and return it contiguous."""
    require(tensor, *shape, dtype=dtype)
    return tensor.contiguous()


def call(name: str, *arguments: Any) -> None:
    """Call a kernel, passing each tensor by its address."""
    c_arguments = [argument.data_ptr() if isinstance(argument, Tensor) else argument for argument in arguments]
    if getattr(compiled_kernels(), name)(*c_arguments):
        raise MemoryError(f"no memory for the scratch space of {name}")


def dropout_seed() -> int:
    """Draw the seed of a dropout mask from torch's generator, so that seeding and resuming cover it."""
    return int(torch.randint(2**32, ()))


def dropout_mask(like: Tensor, rate: float) -> Tensor:
    mask = torch.empty(like.shape, dtype=torch.float32)
    call("dropout_mask", mask, mask.numel(), rate, dropout_seed())
    return mask


def product(
    left: Tensor, right: Tensor, mode: Mode, bias: Tensor | None = None, buffer: Tensor | None = None
) -> Tensor:
    """Return `left @ right + bias`. If a `buffer` is given, the result is written to its start."""
    (rows, depth), columns = left.shape, right.shape[1]
    require(left, rows, depth)
    require(right, depth, columns)
    bias = None if bias is None else dense(bias, columns)
    if not depth:
        return left.new_zeros(rows, columns) + (0 if bias is None else bias)
    left, right = (matrix if 1 in matrix.stride() else matrix.contiguous() for matrix in (left, right))
    if buffer is None:
        out = left.new_empty(rows, columns)
    else:
        out = dense(buffer[: rows * columns], rows * columns).view(rows, -1)
    factors = (left, *left.stride(), right, *right.stride())
    call("matrix_product", out, *factors, rows, depth, columns, bias, ctypes.byref(mode))
    return out


class FixedLinear:
    """A linear layer without gradients. It checks its weights only once, since a decoding step takes microseconds."""

    def __init__(self, weight: Tensor, bias: Tensor) -> None:
        self._outputs, self._inputs = weight.shape
        self._weight = dense(weight.detach(), self._outputs, self._inputs)
        self._bias = dense(bias.detach(), self._outputs)
        self._mode = current_mode()

    def __call__(self, rows: Tensor) -> Tensor:
        count, width = len(rows), self._inputs
        out = torch.empty(count, self._outputs, dtype=torch.float32)
        factors = (dense(rows, count, width), width, 1, self._weight, 1, width)  # each with its two strides
        call("matrix_product", out, *factors, count, width, self._outputs, self._bias, ctypes.byref(self._mode))
        return out


class Linear(torch.autograd.Function):
    """`torch.nn.functional.linear`, by the kernels' matrix product."""

    @staticmethod
    def forward(context: Any, inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        context.save_for_backward(inputs, weight)
        context.mode = current_mode()
        return product(inputs, weight.T, context.mode, bias)

    @staticmethod
    def backward(context: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        inputs, weight = context.saved_tensors
        bias_grad = grad.sum(0) if context.needs_input_grad[2] else None
        return product(grad, weight, context.mode), product(grad.T, inputs, context.mode), bias_grad


class LinearLogSumExp(torch.autograd.Function):
    """The log-sum-exp of each row of a linear layer's outputs, for a layer with very many of them.

    The outputs are computed once, in a buffer that the list `spare` keeps from one step to the next.
    """

    @staticmethod
    def forward(context: Any, inputs: Tensor, weight: Tensor, bias: Tensor, spare: list[Tensor]) -> Tensor:
        size = len(inputs) * len(weight)
        buffer = spare.pop() if spare else torch.empty(0)
        if len(buffer) < size:
            del buffer  # before the larger one is allocated
            buffer = torch.empty(size * 5 // 4)  # the next batches are of about this size
        context.mode, context.buffer, context.spare = current_mode(), buffer, spare
        exponentials = product(inputs, weight.T, context.mode, bias, buffer)
        maxima_and_sums = inputs.new_empty(len(inputs), 2)
        call("exponentials", exponentials, maxima_and_sums, *exponentials.shape)
        maxima, sums = maxima_and_sums.unbind(1)
        context.save_for_backward(inputs, weight, exponentials, sums)
        return maxima + sums.log()

    @staticmethod
    def backward(context: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        inputs, weight, exponentials, sums = context.saved_tensors
        factors = (grad / sums)[:, None]
        # One product gives the weight's gradient, and in its last row the bias's.
        layer_grad = product(torch.cat([inputs * factors, factors], dim=1).T, exponentials, context.mode)
        inputs_grad = product(exponentials, weight, context.mode) * factors
        context.spare[:] = [context.buffer]
        del context.buffer  # the next step overwrites it, so a second backward pass must fail
        return inputs_grad, layer_grad[:-1].T, layer_grad[-1], None
