"""Decoder states that wrap others: an ensemble, and states that keep to a grammar or to each question's constraint."""

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from semparse_core.data.codec import END, EncodedQuestion
from semparse_core.data.notation.constraint import END_OF_FORM, Constraint
from semparse_core.logic.grammar import START, Choices, Grammar, Prefix
from semparse_core.neural.beam_search import DecoderState
from semparse_core.neural.packing import on_device

_COPIED = "copied word"  # stands for any word outside the vocabulary; no token holds a space
_MAX_CACHED_PREFIXES = 20_000


class EnsembleState:
    """Decodes with the mean of its members' probabilities."""

    def __init__(self, members: Sequence[DecoderState]) -> None:
        self._members = members

    def step(self, tokens: Tensor) -> Tensor:
        log_probabilities = torch.stack([member.step(tokens) for member in self._members])
        return log_probabilities.logsumexp(dim=0) - math.log(len(self._members))

    def reorder(self, rows: Tensor) -> None:
        for member in self._members:
            member.reorder(rows)


@dataclass(eq=False)
class _Node:
    """A prefix of a form, with the tokens that may follow it."""

    prefix: Prefix | None  # None for a beam that had only forbidden tokens left
    mask: NDArray[np.float32]  # by id: 0 where the token is allowed, and minus infinity elsewhere
    successors: dict[int, "_Node"] = field(default_factory=dict)


class GrammarAutomaton:
    """A grammar over token ids. It is built as far as searches have walked it, and is kept between them."""

    def __init__(self, grammar: Grammar, vocabulary: Sequence[str]) -> None:
        """Wrap a grammar. `vocabulary` holds the tokens whose ids follow END, and higher ids copy a word."""
        self._grammar = grammar
        self._tokens = [*vocabulary, _COPIED]
        self.last_id = END + len(self._tokens)
        self._nodes: dict[Prefix | None, _Node] = {}
        self._masks: dict[Choices, NDArray[np.float32]] = {}

    def start(self) -> _Node:
        if len(self._nodes) > _MAX_CACHED_PREFIXES:
            self._nodes = {}
        return self._node(START)

    def advance(self, node: _Node, id_: int) -> _Node:
        prefix = None
        if node.prefix and id_ > END and node.mask[id_] == 0:
            prefix = self._grammar.advance(node.prefix, self._tokens[id_ - END - 1])
        return node.successors.setdefault(id_, self._node(prefix))

    def _node(self, prefix: Prefix | None) -> _Node:
        if known := self._nodes.get(prefix):
            return known
        choices = self._grammar.choices(prefix) if prefix else Choices()
        if choices not in self._masks:
            allowed = [False, choices.ending, *(self._grammar.permits(choices, token) for token in self._tokens)]
            self._masks[choices] = np.where(allowed, 0, -np.inf).astype(np.float32)
        return self._nodes.setdefault(prefix, _Node(prefix, self._masks[choices]))


class GrammarState:
    """Rules out the tokens that a grammar forbids. The rest are not renormalised, so scores stay the network's."""

    def __init__(self, inner: DecoderState, automaton: GrammarAutomaton) -> None:
        self._inner = inner
        self._automaton = automaton
        self._nodes: list[_Node] = []  # one for each beam, from the first step on

    def step(self, tokens: Tensor) -> Tensor:
        scores, automaton = self._inner.step(tokens), self._automaton
        if self._nodes:
            steps = zip(self._nodes, tokens.clamp(max=automaton.last_id).tolist(), strict=True)
            self._nodes = [node.successors.get(id_) or automaton.advance(node, id_) for node, id_ in steps]
        else:
            self._nodes = [automaton.start()] * len(tokens)
        masks = np.array([node.mask for node in self._nodes])
        masks = masks.take(np.arange(scores.shape[1]), axis=1, mode="clip")  # all copied words share the last column
        return scores + on_device(masks, scores.device)

    def reorder(self, rows: Tensor) -> None:
        self._inner.reorder(rows)
        self._nodes = [self._nodes[row] for row in rows.tolist()]


class ConstrainedState:
    """Rules out the tokens that each question's own constraint forbids. The rest are not renormalised."""

    def __init__(
        self,
        inner: DecoderState,
        questions: Sequence[EncodedQuestion],
        constraints: Sequence[Constraint],
        vocabulary: Sequence[str],
    ) -> None:
        """Wrap a state. `vocabulary` holds the tokens whose ids follow END."""
        self._inner = inner
        self._questions, self._constraints = questions, constraints
        self._ids = {token: id_ for id_, token in enumerate([END_OF_FORM, *vocabulary], END)}
        self._known: dict[tuple[int, Hashable], dict[int, Hashable]] = {}
        self._beams: list[tuple[int, Mapping[int, Hashable]]] = []  # a question, and the state after each allowed id

    def step(self, tokens: Tensor) -> Tensor:
        scores = self._inner.step(tokens)
        if self._beams:
            self._beams = [
                (question, self._following(question, allowed[id_]) if id_ in allowed else {})
                for (question, allowed), id_ in zip(self._beams, tokens.tolist(), strict=True)
            ]
        else:
            self._beams = [(row, self._following(row, rule.start)) for row, rule in enumerate(self._constraints)]
        masks = np.full(scores.shape, -np.inf, np.float32)
        for row, (_, allowed) in enumerate(self._beams):
            masks[row, [id_ for id_ in allowed if id_ < masks.shape[1]]] = 0  # a network may have no copying
        return scores + on_device(masks, scores.device)

    def reorder(self, rows: Tensor) -> None:
        self._inner.reorder(rows)
        self._beams = [self._beams[row] for row in rows.tolist()]

    def _following(self, question: int, state: Hashable) -> dict[int, Hashable]:
        if (question, state) not in self._known:
            copy_ids = self._questions[question].copy_ids
            self._known[question, state] = {
                copy_ids[token] if isinstance(token, int) else self._ids[token]: after
                for token, after in self._constraints[question].following(state).items()
                if isinstance(token, int) or token in self._ids
            }
        return self._known[question, state]
