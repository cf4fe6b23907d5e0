"""Divides examples into batches, and packs a batch's tokens into rows."""

import math
from collections.abc import Callable, Iterable, Sequence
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
    """The questions of a batch, with a row for each word."""

    packing: Packing
    ids: Tensor  # [rows]
    copy_ids: Tensor  # [rows], the token that copying the word would write
    # These two are for a pretrained encoder.
    pieces: Tensor | None = None  # [questions, most pieces], its subword ids, padded with IGNORED
    piece_starts: Tensor | None = None  # [rows], where each word starts among its question's pieces


@dataclass(frozen=True)
class Batch:
    """Questions with their forms, which have a row for each token."""

    questions: Questions
    packing: Packing
    previous: Tensor  # [rows], the decoder's inputs
    gold: Tensor  # [rows]
    host_forms: Sequence[list[int]] = ()  # `gold` again, by form, so that planning need not read the device


def pack_questions(questions: Sequence[EncodedQuestion], device: torch.device) -> Questions:
    packed = Questions(
        Packing.packed([len(question.ids) for question in questions], device),
        _concatenated((question.ids for question in questions), device),
        _concatenated((question.copy_ids for question in questions), device),
    )
    if not questions[0].piece_starts:
        return packed
    pieces = np.full((len(questions), max(len(question.pieces) for question in questions)), IGNORED, np.int64)
    for row, question in zip(pieces, questions, strict=True):
        row[: len(question.pieces)] = question.pieces
    starts = _concatenated((question.piece_starts for question in questions), device)
    return replace(packed, pieces=on_device(pieces, device), piece_starts=starts)


def pack_batch(
    examples: Sequence[EncodedExample],
    device: torch.device,
    pack_questions: Callable[[Sequence[EncodedQuestion], torch.device], Questions] = pack_questions,
) -> Batch:
    forms = [form for _, form in examples]
    return Batch(
        pack_questions([question for question, _ in examples], device),
        Packing.packed([len(form) for form in forms], device),
        _concatenated(([END, *form[:-1]] for form in forms), device),
        _concatenated(forms, device),
        forms,
    )


def bucketed_batches(lengths: Sequence[int], batch_size: int, batches_per_pool: int) -> list[list[int]]:
    """Return an epoch's batches, as lists of the examples' numbers.

    The examples are shuffled, sorted by length within each pool, and cut into batches, which are shuffled again.
    """
    order = torch.randperm(len(lengths)).tolist()
    pool_size = batch_size * batches_per_pool
    batches = []
    for start in range(0, len(order), pool_size):
        pool = sorted(order[start : start + pool_size], key=lengths.__getitem__)
        # The sizes are even, since a remainder of two or three examples would make a very noisy step.
        batches += [part.tolist() for part in np.array_split(pool, math.ceil(len(pool) / batch_size))]
    return [batches[number] for number in torch.randperm(len(batches)).tolist()]


def _concatenated(sequences: Iterable[Sequence[int]], device: torch.device) -> Tensor:
    return on_device(np.fromiter(chain.from_iterable(sequences), np.int64), device)
