"""Pads batches to a few fixed shapes, so that training steps can replay as CUDA graphs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from semparse_core.data.codec import END, UNKNOWN, EncodedQuestion
from semparse_core.neural.batching import IGNORED, Batch, EncodedExample, Questions
from semparse_core.neural.packing import Packing

# Fills a short batch. Its form is empty, so it adds nothing to the loss.
_FILLER: EncodedExample = (EncodedQuestion([], [END], [UNKNOWN], pieces=[0], piece_starts=[0]), [])


@dataclass
class _Shape:
    """The input buffer for batches of one shape, and the graph that reads it."""

    # A row for each example. It holds the question's ids, copy ids, pieces and piece starts, in `words` columns each,
    # and then the form.
    table: Tensor
    words: int
    is_warm: bool = False
    graph: "torch.cuda.CUDAGraph | None" = None

    def batch(self) -> Batch:
        boundaries = [part * self.words for part in (1, 2, 3, 4)]
        ids, copy_ids, pieces, piece_starts, gold = self.table.tensor_split(boundaries, dim=1)
        questions = Questions(
            Packing.padded(ids != IGNORED),
            ids.clamp(min=0).flatten(),
            copy_ids.clamp(min=0).flatten(),
            pieces,
            piece_starts.clamp(min=0).flatten(),
        )
        previous = torch.nn.functional.pad(gold[:, :-1].clamp(min=0), (1, 0), value=END)
        return Batch(questions, Packing.padded(gold != IGNORED), previous.flatten(), gold.flatten())


class StaticBatches:
    def __init__(self, batch_size: int, device: torch.device) -> None:
        self._batch_size = batch_size
        self._device = device
        self._shapes: dict[tuple[int, int], _Shape] = {}
        if device.type == "cuda":
            self._side_stream = torch.cuda.Stream(device)
            # The graphs never run at once, and keep nothing between steps, so they can share their memory.
            self._pool = torch.cuda.graph_pool_handle()

    def run(self, examples: Sequence[EncodedExample], copies: int, train_step: Callable[[Batch], None]) -> None:
        """Take a training step on the examples, repeated `copies` times.

        On CUDA a shape's first step runs as usual, its second is captured, and later ones replay the capture.
        """
        fillers = [_FILLER] * (self._batch_size - len(examples))
        shape = self._shape_holding([*examples, *fillers] * copies)
        if self._device.type != "cuda":
            train_step(shape.batch())
            return
        if not shape.is_warm:
            # Libraries set themselves up on first use, which cannot be captured. This is a real step too.
            self._side_stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(self._side_stream):
                train_step(shape.batch())
            torch.cuda.current_stream().wait_stream(self._side_stream)
            shape.is_warm = True
            return
        if shape.graph is None:
            shape.graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(shape.graph, self._pool, self._side_stream):
                train_step(shape.batch())
        shape.graph.replay()

    def _shape_holding(self, examples: Sequence[EncodedExample]) -> _Shape:
        """Copy the examples into the buffer of the smallest shape that fits them, and return that shape."""
        words = _padded_length(max(max(len(question.ids), len(question.pieces)) for question, _ in examples))
        tokens = _padded_length(max(len(form) for _, form in examples))
        table = np.full((len(examples), 4 * words + tokens), IGNORED, np.int64)
        for row, (question, form) in zip(table, examples, strict=True):
            parts = (question.ids, question.copy_ids, question.pieces, question.piece_starts, form)
            for number, values in enumerate(parts):
                row[number * words : number * words + len(values)] = values
        if (words, tokens) not in self._shapes:
            self._shapes[words, tokens] = _Shape(torch.empty(table.shape, dtype=torch.long, device=self._device), words)
        shape = self._shapes[words, tokens]
        shape.table.copy_(torch.from_numpy(table), non_blocking=True)
        return shape


def _padded_length(length: int) -> int:
    """Round up to 24, 32, 48, 64, 96 and so on. That gives few shapes, each a multiple of 8 for the tensor cores."""
    power = 1 << (max(length, 17) - 1).bit_length()
    return power * 3 // 4 if length <= power * 3 // 4 else power
