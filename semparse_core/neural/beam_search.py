"""The one beam search. Greedy decoding is a beam of 1."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor

from semparse_core.data.codec import END


class DecoderState(Protocol):
    """Starts with one row per question. Caches and masks live inside it."""

    def step(self, tokens: Tensor) -> Tensor:
        """Feed each row its last token. Returns [rows, vocabulary] log-probabilities of the next."""

    def reorder(self, rows: Tensor) -> None:
        """Keep these rows, in this order. A row may be kept more than once."""


@dataclass(frozen=True)
class Hypothesis:
    tokens: list[int]  # without the end mark
    score: float


class _Beam(NamedTuple):
    score: float
    token: int
    before: "_Beam | None"
    row: int  # of the one before

    def tokens(self) -> list[int]:
        backwards, beam = [], self
        while beam.before:
            backwards.append(beam.token)
            beam = beam.before
        return backwards[::-1]


def beam_search(
    state: DecoderState,
    questions: int,
    *,
    beam_size: int,
    max_length: int,
    n_best: int = 1,
    length_penalty: float = 0.0,
    device: torch.device | None = None,
    accepts: Callable[[int, list[int]], bool] | None = None,
) -> list[list[Hypothesis]]:
    """Each question's best hypotheses, best first, by log-probability over `length ** length_penalty`.

    The length counts the end mark. A question leaves the batch as soon as no live beam can enter its list.
    `accepts` is asked of each finished hypothesis, with its question's number, and the search goes on past a refusal.
    """
    found: list[list[Hypothesis]] = [[] for _ in range(questions)]
    # The bookkeeping is small and branches on its values, so it stays on the host, in plain lists.
    live, beams = list(range(questions)), [_Beam(0.0, END, None, row) for row in range(questions)]
    for length in range(1, max_length + 2):
        totals = state.step(_tensor([one.token for one in beams], np.int64, device))
        totals = totals + _tensor([[one.score] for one in beams], np.float32, device)
        width, vocabulary = len(beams) // len(live), totals.shape[1]
        if length > max_length:
            totals[:, :END] = totals[:, END + 1 :] = -torch.inf
        # At most `width` candidates end here, so twice the beam always leaves a full one.
        top, chosen = totals.view(len(live), -1).topk(min(2 * beam_size, width * vocabulary))
        kept, going_on = min(beam_size, width * vocabulary), list[_Beam]()
        still_live = []
        for place, (question, scores, cells) in enumerate(zip(live, top.tolist(), chosen.tolist(), strict=True)):
            own, best = list[_Beam](), found[question]
            for score, cell in zip(scores, cells, strict=True):
                row, token = divmod(place * width * vocabulary + cell, vocabulary)
                if token != END:
                    own.append(_Beam(score, token, beams[row], row))
                    if len(own) == kept:
                        break
                elif cell in cells[:beam_size] and (final := score / length**length_penalty) > _to_beat(best, n_best):
                    form = beams[row].tokens()
                    if not accepts or accepts(question, form):
                        best[:] = sorted([*best, Hypothesis(form, final)], key=lambda one: -one.score)[:n_best]
            # Log-probabilities only fall, so the most that a beam can score is its total over the longest length.
            is_hopeful = own and own[0].score / (max_length + 1) ** length_penalty > _to_beat(best, n_best)
            if is_hopeful and (beam_size > 1 or cells[0] != END):
                going_on += own + [own[0]._replace(score=-math.inf)] * (kept - len(own))
                still_live.append(question)
        if not still_live:
            break
        live, beams = still_live, going_on
        state.reorder(_tensor([one.row for one in beams], np.int64, device))
    return found


def _to_beat(best: list[Hypothesis], n_best: int) -> float:
    return best[-1].score if len(best) == n_best else -math.inf


def _tensor(values: list[Any], kind: type, device: torch.device | None) -> Tensor:
    return torch.from_numpy(np.array(values, kind)).to(device)
