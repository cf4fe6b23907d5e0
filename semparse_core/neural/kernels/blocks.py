"""Runs all the blocks of a Transformer's encoder or decoder in one call to blocks.c."""

import ctypes
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from semparse_core.neural.kernels.bindings import Mode, call, current_mode, dense, dropout_seed
from semparse_core.neural.kernels.library import compiled_kernels
from semparse_core.neural.packing import Indices, Packing

_TABLE_COLUMNS = 11  # the fields of `Sublayer` in blocks.c
_TOKENS_AT_ONCE = 64


class Kind(IntEnum):
    SELF = 0  # self-attention
    CROSS = 1  # attention to the question
    FEED = 2  # feed-forward


class Sublayer(NamedTuple):
    kind: Kind
    # The weight and bias of each linear layer and of the norm, and for CROSS those of the question's keys and values.
    parameters: Sequence[Tensor]


class _Pass(ctypes.Structure):
    """The struct `Pass` of blocks.c, which describes one run through the blocks."""

    _fields_ = (
        ("sublayers", ctypes.c_void_p),
        *((name, ctypes.c_int64) for name in ("count", "width", "heads", "pre_norm", "causal")),
        *((name, ctypes.c_double) for name in ("epsilon", "dropout")),
        ("seed", ctypes.c_int64),
        ("mode", Mode),
        *((name, ctypes.c_int64) for name in ("rows", "source_rows", "sequences", "longest")),
        *((name, ctypes.c_void_p) for name in ("offsets", "source_offsets", "hidden_from", "rotations", "memory")),
        *((name, ctypes.c_void_p) for name in ("form", "question", "question_lengths")),
        ("length", ctypes.c_int64),
    )
    kept_alive: list[Any]  # what its addresses point into

    def point_to(self, **tensors: Tensor) -> None:
        self.kept_alive.append(tensors)
        for name, tensor in tensors.items():
            setattr(self, name, tensor.data_ptr())

    def activation_buffer(self, for_backward: bool, spare: list[Tensor] | None = None) -> Tensor:
        """Return memory for the pass's activations. It takes the buffer in `spare`, if that is large enough."""
        size = compiled_kernels().blocks_saved_size(ctypes.byref(self), for_backward)  # type: ignore[union-attr]
        if spare and len(spare[-1]) >= size:
            return spare.pop()
        if spare:
            spare.clear()
        return torch.empty(size, dtype=torch.float32)

    def forward(self, residual: Tensor, normed: Tensor, buffer: Tensor, for_backward: bool) -> Tensor:
        out = torch.empty_like(residual)
        call("blocks_forward", ctypes.byref(self), residual, normed, out, buffer, for_backward)
        return out


@dataclass
class Blocks:
    """An encoder's or a decoder's sublayers, in order. A decoder's come in threes, and are causal."""

    sublayers: Sequence[Sublayer]
    width: int
    heads: int
    pre_norm: bool
    epsilon: float
    # The last training step's buffer. Fresh pages from the system would cost a fifth of the next step's time.
    spare: list[Tensor] = field(default_factory=list, init=False)
    # The table that C reads, and the parameters that it was made from, with their addresses.
    _table: Indices = field(init=False, repr=False)
    _checked_parameters: list[Tensor] = field(default_factory=list, init=False)
    _checked_addresses: list[int] | None = field(default=None, init=False)

    @property
    def is_decoder(self) -> bool:
        return any(sublayer.kind is Kind.CROSS for sublayer in self.sublayers)

    @property
    def parameters(self) -> list[Tensor]:
        return [parameter for sublayer in self.sublayers for parameter in sublayer.parameters]

    def run(
        self,
        stream: tuple[Tensor, Tensor],
        packing: Packing,
        rotations: Tensor | None,
        dropout: float,
        source: tuple[Tensor, Packing] | None = None,
        hidden_from: Tensor | None = None,
    ) -> Tensor:
        """Return the last sublayer's normalised output.

        A decoder needs `source`, which is the encoder's output with its packing. With tree attention, `hidden_from` has
        for each row the position from which half the heads no longer see it.
        """
        run, lengths = self.new_pass(), packing.host_lengths
        run.rows, run.sequences, run.longest = lengths.sum(), len(lengths), lengths.max()
        run.dropout = dropout
        run.seed = dropout_seed() if dropout else 0
        run.point_to(offsets=_offsets(packing))
        if rotations is not None:
            run.point_to(rotations=dense(rotations, run.rows, self.width))
        if hidden_from is not None:
            run.point_to(hidden_from=dense(hidden_from, run.rows, dtype=torch.int64))
        memory = self._attach_source(run, source)
        residual, normed = (dense(part, run.rows, self.width) for part in stream)
        if torch.is_grad_enabled():
            return _DifferentiablePass.apply(run, self.spare, residual, normed, memory, *self.parameters)
        self.spare.clear()
        return run.forward(residual, normed, run.activation_buffer(for_backward=False), for_backward=False)

    def new_pass(self) -> _Pass:
        parameters = self.parameters
        addresses = [parameter.data_ptr() for parameter in parameters]
        if addresses != self._checked_addresses:
            self._table = self._checked_table()
            # They are kept alive, so that no other tensor can get one of those addresses.
            self._checked_parameters = [parameter.detach() for parameter in parameters]
            self._checked_addresses = addresses
        table = self._table
        run = _Pass(table.ctypes.data, len(self.sublayers), self.width, self.heads, self.pre_norm, self.is_decoder)
        run.epsilon, run.mode, run.kept_alive = self.epsilon, current_mode(), [table]
        return run

    def _attach_source(self, run: _Pass, source: tuple[Tensor, Packing] | None) -> Tensor | None:
        """Point a decoder's pass to the encoder's output, and return that output."""
        if source is None and not self.is_decoder:
            return None
        if source is None or not self.is_decoder or len(source[1].host_lengths) != run.sequences:
            raise ValueError("a kernel needs one source for each sequence of a decoder, and none for an encoder")
        memory, packing = source
        run.source_rows = packing.host_lengths.sum()
        run.longest = max(run.longest, packing.host_lengths.max())
        memory = dense(memory, run.source_rows, self.width)
        run.point_to(memory=memory, source_offsets=_offsets(packing))
        return memory

    def _checked_table(self) -> Indices:
        """Check the parameters, and return an array of C's struct `Sublayer` with their addresses."""
        width = self.width
        if self.heads < 1 or width % self.heads:
            raise ValueError(f"a kernel cannot divide a width of {width} among {self.heads} heads")
        table = []
        for kind, parameters in self.sublayers:
            projected = {Kind.SELF: 3 * width, Kind.CROSS: width, Kind.FEED: len(parameters[0])}[kind]
            mixed = projected if kind is Kind.FEED else width
            shapes = [(projected, width), (projected,), (width, mixed), (width,), (width,), (width,)]
            if kind is Kind.CROSS:
                shapes += [(2 * width, width), (2 * width,)]
            row = [kind, projected, mixed]
            for parameter, shape in zip(parameters, shapes, strict=True):
                is_plain = parameter.dtype is torch.float32 and parameter.is_cpu and parameter.is_contiguous()
                if parameter.shape != shape or not is_plain:
                    raise ValueError(f"a kernel needs contiguous float32 weights of shape {list(shape)} on the CPU")
                row.append(parameter.data_ptr())
            table += row + [0] * (_TABLE_COLUMNS - len(row))
        return np.array(table, np.int64)


class _DifferentiablePass(torch.autograd.Function):
    @staticmethod
    def forward(
        context: Any,
        run: _Pass,
        spare: list[Tensor],
        residual: Tensor,
        normed: Tensor,
        memory: Tensor | None,
        *parameters: Tensor,
    ) -> Tensor:
        context.run, context.spare = run, spare
        context.buffer = run.activation_buffer(for_backward=True, spare=spare)
        context.save_for_backward(normed, memory, *parameters)
        return run.forward(residual, normed, context.buffer, for_backward=True)

    @staticmethod
    def backward(context: Any, out_grad: Tensor) -> tuple[Tensor | None, ...]:
        buffer = context.buffer
        normed, memory, *parameters = context.saved_tensors
        residual_grad = torch.zeros_like(normed)
        normed_grad = torch.empty_like(normed).copy_(out_grad)
        memory_grad = None if memory is None else torch.zeros_like(memory)
        input_grads = (residual_grad, normed_grad, memory_grad)
        sizes = [parameter.numel() for parameter in parameters]
        flat_grads = buffer.new_empty(sum(sizes))
        end_of_grads = flat_grads.data_ptr() + flat_grads.nbytes  # C fills them in from the last
        call("blocks_backward", ctypes.byref(context.run), normed, buffer, *input_grads, end_of_grads)
        context.spare[:] = [buffer]
        del context.buffer  # the next step overwrites it, so a second backward pass must fail
        parameter_grads = [
            grad if parameter.dim() == 1 else grad.view(parameter.shape)
            for grad, parameter in zip(flat_grads.split(sizes), parameters, strict=True)
        ]
        return None, None, *input_grads, *parameter_grads


class Decoding:
    """Runs a decoder's blocks a token at a time.

    Keys and values are written once and never moved. Each beam lists the addresses of those that it attends to.
    """

    def __init__(self, blocks: Blocks, memory: Tensor, source: Packing) -> None:
        block_count = len(blocks.sublayers) // 3
        if [sublayer.kind for sublayer in blocks.sublayers] != list(Kind) * block_count:
            raise ValueError("a kernel can decode only with a decoder's blocks")
        blocks.spare.clear()
        self._run = run = blocks.new_pass()
        self._floats_per_token = 2 * blocks.width * block_count
        self._free_addresses = np.empty(0, np.int64)
        self._buffer = torch.empty(0)

        self._lengths = source.host_lengths.astype(np.int64)
        self._is_one_question = len(self._lengths) == 1
        run.source_rows, run.longest = self._lengths.sum(), self._lengths.max()
        run.point_to(memory=dense(memory, run.source_rows, blocks.width))
        word_addresses = self._allocate_tokens(run.source_rows)
        call("blocks_read", ctypes.byref(run), int(word_addresses[0]))
        starts = self._lengths.cumsum() - self._lengths
        self._question = word_addresses.take(starts[:, None] + np.arange(run.longest), mode="clip")  # [beams, words]
        self._form = np.empty((len(starts), 0), np.int64)  # [beams, tokens]
        self._point_to_questions()

    def step(self, residual: Tensor, normed: Tensor, rotations: Tensor | None) -> Tensor:
        run, rows = self._run, len(self._form)
        self._form = np.concatenate([self._form, self._allocate_tokens(rows)[:, None]], axis=1)
        run.form, run.length = self._form.ctypes.data, self._form.shape[1]
        if rows != run.rows:
            run.rows, run.source_rows = rows, 0
            self._buffer = run.activation_buffer(for_backward=False)
        rotations = None if rotations is None else dense(rotations, rows, run.width)
        run.rotations = None if rotations is None else rotations.data_ptr()
        residual, normed = dense(residual, rows, run.width), dense(normed, rows, run.width)
        return run.forward(residual, normed, self._buffer, for_backward=False)

    def reorder(self, rows: Indices) -> None:
        self._form = self._form.take(rows, axis=0)
        if not (self._is_one_question and len(rows) == len(self._lengths)):
            self._question, self._lengths = self._question.take(rows, axis=0), self._lengths[rows]
            self._point_to_questions()

    def _point_to_questions(self) -> None:
        self._run.question, self._run.question_lengths = self._question.ctypes.data, self._lengths.ctypes.data

    def _allocate_tokens(self, count: int) -> Indices:
        """Return an address for the keys and values of each of `count` new tokens."""
        if len(self._free_addresses) < count:
            tokens = torch.empty(max(count, _TOKENS_AT_ONCE), self._floats_per_token, dtype=torch.float32)
            self._run.kept_alive.append(tokens)
            start = tokens.data_ptr()
            self._free_addresses = np.arange(start, start + tokens.nbytes, 4 * self._floats_per_token, dtype=np.int64)
        addresses, self._free_addresses = self._free_addresses[:count], self._free_addresses[count:]
        return addresses


def _offsets(packing: Packing) -> Tensor:
    """Return the row at which each sequence starts, followed by the number of rows."""
    return torch.from_numpy(np.cumsum([0, *packing.host_lengths], dtype=np.int64))
