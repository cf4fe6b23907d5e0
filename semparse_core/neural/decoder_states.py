"""Decoder states made of others: an ensemble, and one that keeps to a grammar."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from semparse_core.data.codec import END
from semparse_core.logic.grammar import START, Choices, Grammar, Prefix
from semparse_core.neural.beam_search import DecoderState
from semparse_core.neural.packing import on_device

_COPIED = "copied word"  # stands for any word outside the vocabulary; no token holds a space
_MOST_REMEMBERED_PREFIXES = 20_000


class EnsembleState:
    """The mean of the members' probabilities."""

    def __init__(self, members: Sequence[DecoderState]) -> None:
        self._members = members

    def step(self, tokens: Tensor) -> Tensor:
        each = torch.stack([member.step(tokens) for member in self._members])
        return each.logsumexp(dim=0) - math.log(len(self._members))

    def reorder(self, rows: Tensor) -> None:
        for member in self._members:
            member.reorder(rows)


@dataclass(eq=False)
class _Place:
    """A prefix of a form, with what has been worked out about it."""

    prefix: Prefix | None  # None for a beam that had only forbidden tokens left
    mask: NDArray[np.float32]
    after: dict[int, "_Place"] = field(default_factory=dict)


class GrammarAutomaton:
    """A grammar over token ids, built as far as searches have walked it and kept between them."""

    def __init__(self, grammar: Grammar, vocabulary: Sequence[str]) -> None:
        """`vocabulary` holds the tokens after END; higher ids copy words of the question."""
        self._grammar = grammar
        self._tokens = [*vocabulary, _COPIED]
        self.last_id = END + len(self._tokens)
        self._places: dict[Prefix | None, _Place] = {}
        self._masks: dict[Choices, NDArray[np.float32]] = {}

    def start(self) -> _Place:
        if len(self._places) > _MOST_REMEMBERED_PREFIXES:
            self._places = {}
        return self._place(START)

    def advance(self, place: _Place, id_: int) -> _Place:
        alive = place.prefix and id_ > END and place.mask[id_] == 0
        prefix = self._grammar.advance(place.prefix, self._tokens[id_ - END - 1]) if place.prefix and alive else None
        return place.after.setdefault(id_, self._place(prefix))

    def _place(self, prefix: Prefix | None) -> _Place:
        if known := self._places.get(prefix):
            return known
        choices = self._grammar.choices(prefix) if prefix else Choices()
        if choices not in self._masks:
            allowed = [False, choices.ending, *(self._grammar.permits(choices, token) for token in self._tokens)]
            self._masks[choices] = np.where(allowed, 0, -np.inf).astype(np.float32)
        return self._places.setdefault(prefix, _Place(prefix, self._masks[choices]))


class GrammarState:
    """Rules out what the grammar forbids. The rest is not renormalised, so scores stay the network's own."""

    def __init__(self, inner: DecoderState, automaton: GrammarAutomaton) -> None:
        self._inner = inner
        self._automaton = automaton
        self._places: list[_Place] = []

    def step(self, tokens: Tensor) -> Tensor:
        scores, automaton = self._inner.step(tokens), self._automaton
        steps = zip(self._places, tokens.clamp(max=automaton.last_id).tolist(), strict=False)
        self._places = [place.after.get(id_) or automaton.advance(place, id_) for place, id_ in steps]
        self._places = self._places or [automaton.start()] * len(tokens)
        masks = np.array([place.mask for place in self._places]).take(np.arange(scores.shape[1]), axis=1, mode="clip")
        return scores + on_device(masks, scores.device)

    def reorder(self, rows: Tensor) -> None:
        self._inner.reorder(rows)
        self._places = [self._places[row] for row in rows.tolist()]
