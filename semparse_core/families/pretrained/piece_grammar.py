"""Keeps subwords to the grammar: each token is one of the training forms', or a word of the question."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from semparse_core.data.codec import END, EncodedQuestion
from semparse_core.families.pretrained.codec import PieceCodec
from semparse_core.logic.grammar import START, Grammar, Prefix
from semparse_core.neural.beam_search import DecoderState


class _Place(NamedTuple):
    question: int
    prefix: Prefix | None  # before the token that is being spelt; None once a beam has left the grammar
    spelt: tuple[int, ...]


class PieceGrammarState:
    def __init__(
        self, inner: DecoderState, grammar: Grammar, codec: PieceCodec, questions: Sequence[EncodedQuestion]
    ) -> None:
        self._inner, self._grammar = inner, grammar
        known = {codec.pieces(token): token for token in codec.target_tokens}
        self._spellings = [{codec.pieces(word): word for word in question.words} | known for question in questions]
        self._places = [_Place(number, START, ()) for number in range(len(questions))]
        self._moves: dict[_Place, dict[int, _Place]] = {}
        self._has_started = False

    def step(self, tokens: Tensor) -> Tensor:
        scores = self._inner.step(tokens)
        if self._has_started:
            steps = zip(self._places, tokens.tolist(), strict=True)
            self._places = [self._after(place).get(id_, _Place(0, None, ())) for place, id_ in steps]
        self._has_started = True
        allowed = [(row, id_) for row, place in enumerate(self._places) for id_ in self._after(place)]
        rows, ids = torch.tensor(allowed, dtype=torch.long, device=scores.device).view(-1, 2).T
        return torch.full_like(scores, -torch.inf).index_put_((rows, ids), scores[rows, ids])

    def reorder(self, rows: Tensor) -> None:
        self._inner.reorder(rows)
        self._places = [self._places[row] for row in rows.tolist()]

    def _after(self, place: _Place) -> dict[int, _Place]:
        """Where each piece that may come next leads."""
        if place in self._moves or place.prefix is None:
            return self._moves.get(place, {})
        question, prefix, spelt = place
        grammar, spellings, moves = self._grammar, self._spellings[question], {}
        choices = grammar.choices(place.prefix)
        if spelt in spellings and spelt and grammar.permits(choices, spellings[spelt]):
            moves = dict(self._after(_Place(question, grammar.advance(place.prefix, spellings[spelt]), ())))
        if choices.ending and not spelt:
            moves[END] = _Place(question, None, ())
        for pieces, token in spellings.items():
            if len(pieces) > len(spelt) and pieces[: len(spelt)] == spelt and grammar.permits(choices, token):
                moves[pieces[len(spelt)]] = _Place(question, prefix, pieces[: len(spelt) + 1])
        return self._moves.setdefault(place, moves)
