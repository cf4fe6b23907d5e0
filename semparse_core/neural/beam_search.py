"""The beam search of every neural family. Greedy decoding is a beam of 1."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from operator import attrgetter
from typing import Any, NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor

from semparse_core.data.codec import END


class DecoderState(Protocol):
    """A network in the middle of decoding, with its caches and masks. It starts with one row for each question."""

    def step(self, tokens: Tensor) -> Tensor:
        """Feed each row its last token, and return the [rows, vocabulary] log-probabilities of the next."""

    def reorder(self, rows: Tensor) -> None:
        """Keep these rows, in this order. A row may be kept more than once."""


@dataclass(frozen=True)
class Hypothesis:
    """A finished form."""

    tokens: list[int]  # without the end mark
    score: float


class _Beam(NamedTuple):
    """An unfinished form, as its last token and the beam that it extends."""

    score: float
    token: int
    parent: "_Beam | None"
    parent_row: int

    def tokens(self) -> list[int]:
        backwards, beam = [], self
        while beam.parent:
            backwards.append(beam.token)
            beam = beam.parent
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
    """Return each question's best hypotheses, best first, by log-probability over `length ** length_penalty`.

    The length counts the end mark. A question leaves the batch as soon as none of its beams can enter its list.
    `accepts` gets the question's number and the tokens of each finished hypothesis. The search goes on past a refusal.
    """
    results: list[list[Hypothesis]] = [[] for _ in range(questions)]
    # The bookkeeping is small and branches on its values, so it stays on the host, in plain lists.
    live_questions = list(range(questions))
    beams = [_Beam(0.0, END, None, row) for row in range(questions)]  # the same number for each live question
    for length in range(1, max_length + 2):
        totals = state.step(_tensor([beam.token for beam in beams], np.int64, device))
        totals = totals + _tensor([[beam.score] for beam in beams], np.float32, device)
        if length > max_length:
            totals[:, :END] = totals[:, END + 1 :] = -torch.inf
        # A cell is one of a question's beams together with a next token.
        width, vocabulary = len(beams) // len(live_questions), totals.shape[1]
        next_width = min(beam_size, width * vocabulary)
        # At most `width` cells end a form, so twice the beam size always leaves a full beam.
        top_scores, top_cells = totals.view(len(live_questions), -1).topk(min(2 * beam_size, width * vocabulary))

        next_questions, next_beams = [], []
        by_question = zip(live_questions, top_scores.tolist(), top_cells.tolist(), strict=True)
        for index, (question, scores, cells) in enumerate(by_question):
            finished = results[question]
            extended: list[_Beam] = []
            for rank, (score, cell) in enumerate(zip(scores, cells, strict=True)):
                row, token = index * width + cell // vocabulary, cell % vocabulary
                if token != END:
                    extended.append(_Beam(score, token, beams[row], row))
                    if len(extended) == next_width:
                        break
                elif rank < beam_size and score / length**length_penalty > _score_to_beat(finished, n_best):
                    form = beams[row].tokens()
                    if accepts is None or accepts(question, form):
                        finished.append(Hypothesis(form, score / length**length_penalty))
                        finished.sort(key=attrgetter("score"), reverse=True)
                        del finished[n_best:]

            greedy_has_ended = beam_size == 1 and cells[0] == END
            if not extended or greedy_has_ended:
                continue
            # Log-probabilities only fall, so the most that a beam can score is its total over the longest length.
            if extended[0].score / (max_length + 1) ** length_penalty > _score_to_beat(finished, n_best):
                next_questions.append(question)
                next_beams += extended + [extended[0]._replace(score=-math.inf)] * (next_width - len(extended))

        if not next_questions:
            break
        live_questions, beams = next_questions, next_beams
        state.reorder(_tensor([beam.parent_row for beam in beams], np.int64, device))
    return results


def _score_to_beat(finished: list[Hypothesis], n_best: int) -> float:
    return finished[-1].score if len(finished) == n_best else -math.inf


def _tensor(values: list[Any], dtype: type, device: torch.device | None) -> Tensor:
    return torch.from_numpy(np.array(values, dtype)).to(device)
