"""The blocks of a Transformer's encoder or decoder, run by blocks.c."""

import ctypes
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from semparse_core.neural.kernels.bindings import Mode, address, call, dense, noise_seed, offsets, present_mode
from semparse_core.neural.kernels.library import compiled_kernels
from semparse_core.neural.packing import Packing

_TABLE_COLUMNS = 11  # the fields of `Sublayer` in blocks.c
_TOKENS_AT_ONCE = 64


class Kind(IntEnum):
    SELF = 0
    CROSS = 1
    FEED = 2


class _Pass(ctypes.Structure):
    _fields_ = (
        ("sublayers", ctypes.c_void_p),
        *((name, ctypes.c_int64) for name in ("count", "width", "heads", "pre_norm", "causal")),
        *((name, ctypes.c_double) for name in ("epsilon", "dropout")),
        ("seed", ctypes.c_int64),
        ("mode", Mode),
        *((name, ctypes.c_int64) for name in ("rows", "source_rows", "sequences", "longest")),
        *((name, ctypes.c_void_p) for name in ("offsets", "source_offsets", "hidden_from", "turns", "memory")),
        *((name, ctypes.c_void_p) for name in ("form", "question", "question_lengths")),
        ("length", ctypes.c_int64),
    )
    held: list[Any]  # what its addresses point into

    def point(self, **tensors: Tensor) -> None:
        self.held.append(tensors)
        for name, tensor in tensors.items():
            setattr(self, name, tensor.data_ptr())

    def room(self, keep: bool, spare: list[Tensor] | None = None) -> Tensor:
        """For its activations: the `spare` one, if that is large enough."""
        size = compiled_kernels().blocks_saved_size(ctypes.byref(self), keep)  # type: ignore[union-attr]
        if spare and len(spare[-1]) >= size:
            return spare.pop()
        if spare:
            spare.clear()
        return torch.empty(size, dtype=torch.float32)


@dataclass(frozen=True)
class Blocks:
    """A sublayer's parameters: the weights and biases of its two linear layers, its norm's, and for CROSS its source's.

    A decoder's sublayers come in threes, and are causal.
    """

    sublayers: Sequence[tuple[Kind, Sequence[Tensor]]]
    width: int
    heads: int
    pre_norm: bool
    epsilon: float
    # The last training step's room. Fresh pages from the system would cost a fifth of the next one's time.
    spare: list[Tensor] = field(default_factory=list, init=False)
    checked: dict[str, Any] = field(default_factory=dict, init=False)  # the parameters, as they last were

    @property
    def is_decoder(self) -> bool:
        return any(kind is Kind.CROSS for kind, _ in self.sublayers)

    def run(
        self,
        stream: tuple[Tensor, Tensor],
        packing: Packing,
        turns: Tensor | None,
        dropout: float,
        source: tuple[Tensor, Packing] | None = None,
        hidden_from: Tensor | None = None,
    ) -> Tensor:
        """The last sublayer's normed output. `source` is the encoder's output, which a decoder needs.

        `hidden_from` is, for each of a decoder's rows, the position from which half the heads no longer see it.
        """
        run, rows = self.new_pass(), int(packing.host_lengths.sum())
        run.rows, run.sequences, run.longest = rows, len(packing.host_lengths), packing.host_lengths.max()
        run.dropout, run.seed = dropout, noise_seed() if dropout else 0
        run.point(offsets=offsets(packing))
        if turns is not None:
            run.point(turns=dense(turns, rows, self.width))
        if hidden_from is not None:
            run.point(hidden_from=dense(hidden_from, rows, dtype=torch.int64))
        if self.is_decoder != (source is not None) or (source and len(source[1].host_lengths) != run.sequences):
            raise ValueError("a kernel needs one source for each sequence of a decoder, and none for an encoder")
        memory = None
        if source:
            run.source_rows, run.longest = source[1].host_lengths.sum(), max(run.longest, source[1].host_lengths.max())
            memory = dense(source[0], run.source_rows, self.width)
            run.point(memory=memory, source_offsets=offsets(source[1]))
        total, normed = (dense(part, rows, self.width) for part in stream)
        if not torch.is_grad_enabled():
            self.spare.clear()
            return _forward(run, total, normed, run.room(keep=False), keep=False)
        return _Run.apply(
            run, self.spare, total, normed, memory, *(one for _, group in self.sublayers for one in group)
        )

    def new_pass(self) -> _Pass:
        addresses = [one.data_ptr() for _, group in self.sublayers for one in group]
        if self.checked.get("addresses") != addresses:
            held = [one.detach() for _, group in self.sublayers for one in group]  # so that no other tensor gets one
            self.checked.update(table=self._table(), held=held, addresses=addresses)
        table = self.checked["table"]
        run = _Pass(table.ctypes.data, len(self.sublayers), self.width, self.heads, self.pre_norm, self.is_decoder)
        run.epsilon, run.mode, run.held = self.epsilon, present_mode(), [table]
        return run

    def _table(self) -> NDArray[np.int64]:
        width = self.width
        if self.heads < 1 or width % self.heads:
            raise ValueError(f"a kernel cannot divide a width of {width} among {self.heads} heads")
        rows = []
        for kind, parameters in self.sublayers:
            projected = (3 * width, width, len(parameters[0]))[kind]
            mixed = projected if kind is Kind.FEED else width
            shapes = [(projected, width), (projected,), (width, mixed), (width,), (width,), (width,)]
            shapes += [(2 * width, width), (2 * width,)] if kind is Kind.CROSS else []
            row = [kind, projected, mixed]
            for one, shape in zip(parameters, shapes, strict=True):
                if one.shape != shape or one.dtype is not torch.float32 or not (one.is_cpu and one.is_contiguous()):
                    raise ValueError(f"a kernel needs contiguous float32 weights of shape {list(shape)} on the CPU")
                row.append(one.data_ptr())
            rows += row + [0] * (_TABLE_COLUMNS - len(row))
        return np.array(rows, np.int64)


class Decoding:
    """Keys and values are written once and never moved: a beam holds the addresses of its own."""

    def __init__(self, blocks: Blocks, memory: Tensor, source: Packing) -> None:
        if [kind for kind, _ in blocks.sublayers] != list(Kind) * (len(blocks.sublayers) // 3):
            raise ValueError("a kernel can decode only with a decoder's blocks")
        blocks.spare.clear()
        self._run = run = blocks.new_pass()
        self._token_size = 2 * blocks.width * (len(blocks.sublayers) // 3)
        self._lengths, self._unused = source.host_lengths.astype(np.int64), np.empty(0, np.int64)
        run.source_rows, run.longest = self._lengths.sum(), self._lengths.max()
        run.point(memory=dense(memory, run.source_rows, blocks.width))
        addresses = self._new_tokens(run.source_rows)
        call("blocks_read", ctypes.byref(run), int(addresses[0]))
        starts = self._lengths.cumsum() - self._lengths
        self._question = addresses.take(starts[:, None] + np.arange(run.longest), mode="clip")
        self._form = np.empty((len(starts), 0), np.int64)
        self._is_one_question, self._room = len(starts) == 1, torch.empty(0)
        self._point_to_questions()

    def step(self, total: Tensor, normed: Tensor, turns: Tensor | None) -> Tensor:
        run, rows = self._run, len(self._form)
        self._form = np.concatenate([self._form, self._new_tokens(rows)[:, None]], axis=1)
        if rows != run.rows:
            run.rows, run.source_rows = rows, 0
            self._room = run.room(keep=False)
        turns = None if turns is None else dense(turns, rows, run.width)
        run.turns, run.form, run.length = address(turns), self._form.ctypes.data, self._form.shape[1]
        return _forward(run, dense(total, rows, run.width), dense(normed, rows, run.width), self._room, keep=False)

    def reorder(self, rows: NDArray[np.int64]) -> None:
        self._form = self._form.take(rows, axis=0)
        if not (self._is_one_question and len(rows) == len(self._lengths)):
            self._question, self._lengths = self._question.take(rows, axis=0), self._lengths[rows]
            self._point_to_questions()

    def _point_to_questions(self) -> None:
        self._run.question, self._run.question_lengths = self._question.ctypes.data, self._lengths.ctypes.data

    def _new_tokens(self, count: int) -> NDArray[np.int64]:
        """The address of each one's keys and values."""
        if len(self._unused) < count:
            tokens = torch.empty(max(count, _TOKENS_AT_ONCE), self._token_size, dtype=torch.float32)
            self._run.held.append(tokens)
            start = tokens.data_ptr()
            self._unused = np.arange(start, start + tokens.nbytes, 4 * self._token_size, dtype=np.int64)
        addresses, self._unused = self._unused[:count], self._unused[count:]
        return addresses


def _forward(run: _Pass, total: Tensor, normed: Tensor, room: Tensor, keep: bool) -> Tensor:
    out = torch.empty_like(total)
    call("blocks_forward", ctypes.byref(run), total, normed, out, room, keep)
    return out


class _Run(torch.autograd.Function):
    @staticmethod
    def forward(
        context: Any,
        run: _Pass,
        spare: list[Tensor],
        total: Tensor,
        normed: Tensor,
        memory: Tensor | None,
        *parameters: Tensor,
    ) -> Tensor:
        context.run, context.room, context.spare = run, run.room(keep=True, spare=spare), spare
        context.save_for_backward(normed, memory, *parameters)
        return _forward(run, total, normed, context.room, keep=True)

    @staticmethod
    def backward(context: Any, out_grad: Tensor) -> tuple[Tensor | None, ...]:
        room, (normed, memory, *parameters) = context.room, context.saved_tensors
        total_grad, normed_grad = torch.zeros_like(normed), torch.empty_like(normed).copy_(out_grad)
        memory_grad = None if memory is None else torch.zeros_like(memory)
        sizes = [parameter.numel() for parameter in parameters]
        grads = room.new_empty(sum(sizes))
        outputs = (total_grad, normed_grad, memory_grad)
        call("blocks_backward", ctypes.byref(context.run), normed, room, *outputs, grads.data_ptr() + grads.nbytes)
        context.spare[:] = [room]
        del context.room  # the next step overwrites it, so a second pass must fail
        parts = zip(grads.split(sizes), parameters, strict=True)
        return None, None, *outputs, *(part if one.dim() == 1 else part.view(one.shape) for part, one in parts)
