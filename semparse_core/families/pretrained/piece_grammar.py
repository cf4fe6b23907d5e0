"""Keeps subwords to the grammar: each token is one of the training forms', or a word of the question."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from semparse_core.data.codec import END, EncodedQuestion
from semparse_core.families.pretrained.codec import PieceCodec
from semparse_core.logic.grammar import START, Grammar, Prefix
from semparse_core.neural.beam_search import DecoderState


class _Node(NamedTuple):
    """Where a beam stands in the grammar."""

    question: int
    prefix: Prefix | None  # before the token that is being spelt; None once a beam has left the grammar
    spelt: tuple[int, ...]  # that token's subwords so far


class PieceGrammarState:
    def __init__(
        self, inner: DecoderState, grammar: Grammar, codec: PieceCodec, questions: Sequence[EncodedQuestion]
    ) -> None:
        self._inner = inner
        self._grammar = grammar
        known = {codec.pieces(token): token for token in codec.target_tokens}
        self._spellings = [{codec.pieces(word): word for word in question.words} | known for question in questions]
        self._nodes = [_Node(number, START, ()) for number in range(len(questions))]
        self._moves: dict[_Node, dict[int, _Node]] = {}
        self._has_started = False

    def step(self, tokens: Tensor) -> Tensor:
        scores = self._inner.step(tokens)
        if self._has_started:
            steps = zip(self._nodes, tokens.tolist(), strict=True)
            self._nodes = [self._moves_from(node).get(id_, _Node(0, None, ())) for node, id_ in steps]
        self._has_started = True
        allowed = [(row, id_) for row, node in enumerate(self._nodes) for id_ in self._moves_from(node)]
        rows, ids = torch.tensor(allowed, dtype=torch.long, device=scores.device).view(-1, 2).T
        return torch.full_like(scores, -torch.inf).index_put_((rows, ids), scores[rows, ids])

    def reorder(self, rows: Tensor) -> None:
        self._inner.reorder(rows)
        self._nodes = [self._nodes[row] for row in rows.tolist()]

    def _moves_from(self, node: _Node) -> dict[int, _Node]:
        """Return the node that each allowed subword leads to. After a complete token, the next one may begin."""
        if node in self._moves or node.prefix is None:
            return self._moves.get(node, {})
        question, prefix, spelt = node
        grammar, spellings, moves = self._grammar, self._spellings[question], {}
        choices = grammar.choices(node.prefix)
        if spelt in spellings and spelt and grammar.permits(choices, spellings[spelt]):
            moves = dict(self._moves_from(_Node(question, grammar.advance(node.prefix, spellings[spelt]), ())))
        if choices.ending and not spelt:
            moves[END] = _Node(question, None, ())
        for pieces, token in spellings.items():
            if len(pieces) > len(spelt) and pieces[: len(spelt)] == spelt and grammar.permits(choices, token):
                moves[pieces[len(spelt)]] = _Node(question, prefix, pieces[: len(spelt) + 1])
        return self._moves.setdefault(node, moves)
