"""Batches padded to a few fixed shapes, whose steps replay as CUDA graphs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from semparse_core.data.codec import END, UNKNOWN, EncodedQuestion
from semparse_core.neural.batching import IGNORED, Batch, EncodedExample, Questions
from semparse_core.neural.packing import Packing

_FILLER: EncodedExample = (
    EncodedQuestion([], [END], [UNKNOWN], pieces=[0], piece_starts=[0]),
    [],
)  # it carries no loss


@dataclass
class _Shape:
    table: Tensor  # a row for each example: its ids, copy ids, pieces and their starts, and its form
    words: int
    is_warm: bool = False
    graph: "torch.cuda.CUDAGraph | None" = None

    def batch(self) -> Batch:
        ids, copy_ids, pieces, starts, gold = self.table.tensor_split([n * self.words for n in (1, 2, 3, 4)], dim=1)
        previous = torch.nn.functional.pad(gold[:, :-1].clamp(min=0), (1, 0), value=END)
        ids_by_row, copy_ids, starts = (part.clamp(min=0).flatten() for part in (ids, copy_ids, starts))
        questions = Questions(Packing.padded(ids != IGNORED), ids_by_row, copy_ids, pieces, starts)
        return Batch(questions, Packing.padded(gold != IGNORED), previous.flatten(), gold.flatten())


class StaticBatches:
    def __init__(self, batch_size: int, device: torch.device) -> None:
        self._batch_size = batch_size
        self._device = device
        self._shapes: dict[tuple[int, int], _Shape] = {}
        if device.type == "cuda":
            # The graphs never run at once, and keep nothing between steps, so they can share their memory.
            self._side, self._pool = torch.cuda.Stream(device), torch.cuda.graph_pool_handle()

    def run(self, examples: Sequence[EncodedExample], copies: int, train_step: Callable[[Batch], None]) -> None:
        shape = self._filled([*examples, *[_FILLER] * (self._batch_size - len(examples))] * copies)
        if self._device.type != "cuda":
            train_step(shape.batch())
            return
        if not shape.is_warm:
            # Libraries set themselves up on first use, which cannot be captured. This is a real step too.
            self._side.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(self._side):
                train_step(shape.batch())
            torch.cuda.current_stream().wait_stream(self._side)
            shape.is_warm = True
            return
        if shape.graph is None:
            shape.graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(shape.graph, self._pool, self._side):
                train_step(shape.batch())
        shape.graph.replay()

    def _filled(self, examples: Sequence[EncodedExample]) -> _Shape:
        words = _rounded(max(max(len(question.ids), len(question.pieces)) for question, _ in examples))
        tokens = _rounded(max(len(form) for _, form in examples))
        table = np.full((len(examples), 4 * words + tokens), IGNORED, np.int64)
        for row, (question, form) in zip(table, examples, strict=True):
            for part, values in enumerate(
                (question.ids, question.copy_ids, question.pieces, question.piece_starts, form)
            ):
                row[part * words : part * words + len(values)] = values
        if (words, tokens) not in self._shapes:
            self._shapes[words, tokens] = _Shape(torch.empty(table.shape, dtype=torch.long, device=self._device), words)
        shape = self._shapes[words, tokens]
        shape.table.copy_(torch.from_numpy(table), non_blocking=True)
        return shape


def _rounded(length: int) -> int:
    """24, 32, 48, 64, 96 and so on: few shapes, each a multiple of 8 for the tensor cores."""
    power = 1 << (max(length, 17) - 1).bit_length()
    return power * 3 // 4 if length <= power * 3 // 4 else power
