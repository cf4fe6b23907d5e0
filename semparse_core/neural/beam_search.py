"""The one beam search. Greedy decoding is a beam of 1."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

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
    # The bookkeeping is small and branches on its values, so it stays on the host.
    to_beat = np.full(questions, -np.inf, np.float32)
    live = np.arange(questions)
    scores = np.zeros((questions, 1), np.float32)  # [live * beams, 1]
    history = np.full((questions, 1), END)  # [live * beams, length]
    for length in range(1, max_length + 2):
        totals = state.step(torch.from_numpy(history[:, -1]).to(device)) + torch.from_numpy(scores).to(device)
        beams, vocabulary = len(scores) // len(live), totals.shape[1]
        if length > max_length:
            totals[:, :END] = totals[:, END + 1 :] = -torch.inf
        # At most `beams` candidates end here, so twice the width always leaves a full beam.
        best = totals.view(len(live), -1).topk(min(2 * beam_size, beams * vocabulary))
        top, (parents, tokens) = best.values.cpu().numpy(), np.divmod(best.indices.cpu().numpy(), vocabulary)
        parents += np.arange(0, len(scores), beams)[:, None]

        ended = tokens == END
        if ended[:, :beam_size].any():
            final = top[:, :beam_size] / length**length_penalty
            for place, rank in zip(*(ended[:, :beam_size] & (final > to_beat[live, None])).nonzero(), strict=True):
                question, form = int(live[place]), history[parents[place, rank], 1:].tolist()
                if accepts and not accepts(question, form):
                    continue
                entrant = Hypothesis(form, float(final[place, rank]))
                found[question] = sorted([*found[question], entrant], key=lambda one: -one.score)[:n_best]
                if len(found[question]) == n_best:
                    to_beat[question] = found[question][-1].score
            top[ended if beam_size > 1 else ended[:, 0]] = -np.inf
            going_on = np.arange(len(live))[:, None], ended.argsort(axis=1, kind="stable")
            top, parents, tokens = top[going_on], parents[going_on], tokens[going_on]

        # Log-probabilities only fall, so the most that a beam can score is its total over the longest length.
        hopeful = top[:, 0] / (max_length + 1) ** length_penalty > to_beat[live]
        if not hopeful.all():
            live, top, parents, tokens = live[hopeful], top[hopeful], parents[hopeful], tokens[hopeful]
            if not len(live):
                break
        scores, rows = top[:, :beam_size].reshape(-1, 1), parents[:, :beam_size].flatten()
        history = np.concatenate([history[rows], tokens[:, :beam_size].reshape(-1, 1)], axis=1)
        state.reorder(torch.from_numpy(rows).to(device))
    return found
