"""Length-bucketed batches of packed tokens."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
import torch
from torch import Tensor

from semparse_core.data.codec import END, EncodedQuestion
from semparse_core.neural.packing import Packing, on_device

EncodedExample = tuple[EncodedQuestion, list[int]]
IGNORED = -1  # the gold of a padding row


@dataclass(frozen=True)
class Questions:
    packing: Packing
    ids: Tensor  # [rows]
    copy_ids: Tensor  # [rows]
    # For a pretrained encoder: its ids, [questions, most pieces] and padded with IGNORED, and each row's place there.
    pieces: Tensor | None = None
    piece_starts: Tensor | None = None


@dataclass(frozen=True)
class Batch:
    questions: Questions
    packing: Packing
    previous: Tensor  # [rows], the decoder's inputs
    gold: Tensor  # [rows]
    host_forms: Sequence[list[int]] = ()  # `gold` again, to plan by without reading the device


def pack_questions(questions: Sequence[EncodedQuestion], device: torch.device) -> Questions:
    packed = Questions(
        Packing.packed([len(question.ids) for question in questions], device),
        _joined((question.ids for question in questions), device),
        _joined((question.copy_ids for question in questions), device),
    )
    if not questions[0].piece_starts:
        return packed
    pieces = np.full((len(questions), max(len(question.pieces) for question in questions)), IGNORED, np.int64)
    for row, question in zip(pieces, questions, strict=True):
        row[: len(question.pieces)] = question.pieces
    starts = _joined((question.piece_starts for question in questions), device)
    return replace(packed, pieces=on_device(pieces, device), piece_starts=starts)


def pack_batch(examples: Sequence[EncodedExample], device: torch.device) -> Batch:
    forms = [form for _, form in examples]
    return Batch(
        pack_questions([question for question, _ in examples], device),
        Packing.packed([len(form) for form in forms], device),
        _joined(([END, *form[:-1]] for form in forms), device),
        _joined(forms, device),
        forms,
    )


def bucketed_batches(lengths: Sequence[int], batch_size: int, bucket_batches: int) -> list[list[int]]:
    """Shuffle, sort by length within pools of `bucket_batches` batches, cut, and shuffle the batches."""
    order = torch.randperm(len(lengths)).tolist()
    pool_size = batch_size * bucket_batches
    batches = []
    for start in range(0, len(order), pool_size):
        pool = sorted(order[start : start + pool_size], key=lengths.__getitem__)
        # Even sizes: a remainder of two or three examples would make a very noisy step.
        batches += [part.tolist() for part in np.array_split(pool, -(-len(pool) // batch_size))]
    return [batches[place] for place in torch.randperm(len(batches)).tolist()]


def _joined(sequences: Iterable[Sequence[int]], device: torch.device) -> Tensor:
    return on_device(np.fromiter(chain.from_iterable(sequences), np.int64), device)
