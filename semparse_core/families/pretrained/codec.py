"""Questions and forms in a pretrained model's subwords. Ids here are the model's own, moved up past UNKNOWN and END."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

from tokenizers import Tokenizer

from semparse_core.data.codec import END, EncodedQuestion
from semparse_core.data.notation import Notation, stored_notation
from semparse_core.families.hub.loading import plain_tokeniser

SHIFT = END + 1
_PROMPT_END = "\nForm:"


@dataclass(frozen=True)
class PieceCodec:
    tokeniser: str  # its JSON
    shape: dict[str, Any]  # the model's
    end_id: int  # the model's own
    target_tokens: list[str]  # of the training forms
    aliases: dict[str, str]  # words that stand for tokens which the tokeniser would lose, such as T5's `<`
    longest_form: int
    notation: Notation

    def learned(self, examples: Sequence[tuple[str, str]]) -> "PieceCodec":
        forms = [self.notation.tokens(form, question) for question, form in examples]
        tokens, aliases = sorted(set(self.target_tokens).union(*forms)), dict(self.aliases)
        free = (
            alias
            for number in range(2 * len(tokens))
            if (alias := f"symbol{number}") not in {*tokens, *self.aliases.values()}
        )
        for token in tokens:
            if token not in aliases and self._words(self.pieces(token)) != [token]:
                aliases[token] = next(free)
        spelt = replace(self, target_tokens=tokens, aliases=aliases)
        return replace(spelt, longest_form=max(self.longest_form, *(len(spelt._encoded(form)) for form in forms)))

    def pieces(self, token: str) -> tuple[int, ...]:
        if token not in self._pieces:
            ids = self._tokeniser.encode(f" {self.aliases.get(token, token)}", add_special_tokens=False).ids
            if token not in self._vocabulary:  # a question's words are without end
                return tuple(id_ + SHIFT for id_ in ids)
            self._pieces[token] = tuple(id_ + SHIFT for id_ in ids)
        return self._pieces[token]

    def encode_question(self, question: str) -> EncodedQuestion:
        words = self.notation.words(question)
        prompt = " ".join(words) + ("" if self.shape.get("is_encoder_decoder") else _PROMPT_END)
        ids = self._tokeniser.encode(prompt).ids or [self.end_id]
        return EncodedQuestion([self.notation.copied(word, self._vocabulary) for word in words], ids, ids, question)

    def encode_form(self, form: str, question: str = "") -> list[int]:
        return self._encoded(self.notation.tokens(form, question))

    def decode_form(self, ids: Sequence[int], question: EncodedQuestion) -> str:
        meant = {alias: token for token, alias in self.aliases.items()}
        return self.notation.form([meant.get(word, word) for word in self._words(ids)], question.text)

    def to_json(self) -> dict[str, Any]:
        stored = asdict(self)
        return {**stored.pop("notation"), **stored}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "PieceCodec":
        names = ("tokeniser", "shape", "end_id", "target_tokens", "aliases", "longest_form")
        return cls(**{name: stored[name] for name in names}, notation=stored_notation(stored))

    @cached_property
    def _tokeniser(self) -> Tokenizer:
        return plain_tokeniser(self.tokeniser)

    @cached_property
    def _vocabulary(self) -> frozenset[str]:
        return frozenset(self.target_tokens)

    @cached_property
    def _pieces(self) -> dict[str, tuple[int, ...]]:
        return {}

    def _encoded(self, tokens: Sequence[str]) -> list[int]:
        return [*(id_ for token in tokens for id_ in self.pieces(token)), END]

    def _words(self, ids: Sequence[int]) -> list[str]:
        return self._tokeniser.decode([id_ - SHIFT for id_ in ids if id_ >= SHIFT]).split()
