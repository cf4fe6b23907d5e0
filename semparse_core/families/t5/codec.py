"""A pretrained tokeniser, extended so that every training form comes back from it unchanged."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

from tokenizers import Tokenizer

from semparse_core.data.codec import END, EncodedQuestion
from semparse_core.data.notation import Notation, stored_notation

_WORD_START = "\u2581"


@dataclass(frozen=True)
class SubwordCodec:
    tokeniser: str  # its JSON
    # With ids after the tokeniser's own: tokens that it would lose, such as `<`, and symbols that it would split.
    added: list[str]
    longest_form: int
    notation: Notation

    @classmethod
    def learn(
        cls, tokeniser: str, examples: Sequence[tuple[str, str]], notation: Notation, inherited: Sequence[str] = ()
    ) -> "SubwordCodec":
        forms = [notation.tokens(form, question) for question, form in examples]
        plain = cls(tokeniser, [], 0, notation)
        unsuited = (token for token in sorted(set().union(*forms)) if not plain._suits(token))
        added = list(dict.fromkeys([*inherited, *unsuited]))
        return cls(tokeniser, added, max(map(len, map(cls(tokeniser, added, 0, notation)._encoded, forms))), notation)

    @cached_property
    def target_tokens(self) -> list[str]:
        """By id."""
        pieces = [self._tokeniser.id_to_token(id_) or "" for id_ in range(self._tokeniser.get_vocab_size())]
        return [*pieces, *(_WORD_START + token for token in self.added)]

    @cached_property
    def added_ids(self) -> dict[str, int]:
        return {token: id_ for id_, token in enumerate(self.added, self._tokeniser.get_vocab_size())}

    def pieces(self, token: str) -> list[int]:
        """As the pretrained tokeniser splits it."""
        return self._tokeniser.encode(token, add_special_tokens=False).ids

    def encode_question(self, question: str) -> EncodedQuestion:
        ids = self._encoded(self.notation.words(question))
        return EncodedQuestion([], ids, ids, question)

    def encode_form(self, form: str, question: str = "") -> list[int]:
        return self._encoded(self.notation.tokens(form, question))

    def decode_form(self, ids: Sequence[int], question: EncodedQuestion) -> str:
        return self.notation.form(self._tokens(ids), question.text)

    def to_json(self) -> dict[str, Any]:
        stored = asdict(self)
        return {**stored.pop("notation"), **stored}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "SubwordCodec":
        return cls(stored["tokeniser"], stored["added"], stored["longest_form"], stored_notation(stored))

    @cached_property
    def _tokeniser(self) -> Tokenizer:
        tokeniser = Tokenizer.from_str(self.tokeniser)
        tokeniser.encode_special_tokens = True  # a user's `</s>` is text
        return tokeniser

    def _encoded(self, tokens: Sequence[str]) -> list[int]:
        added = self.added_ids
        return [*(id_ for token in tokens for id_ in ([added[token]] if token in added else self.pieces(token))), END]

    def _tokens(self, ids: Sequence[int]) -> list[str]:
        tokens: list[str] = []
        for piece in map(self.target_tokens.__getitem__, ids):
            if piece.startswith(_WORD_START) or not tokens:
                tokens.append("")
            tokens[-1] += piece.removeprefix(_WORD_START)
        return list(filter(None, tokens))

    def _suits(self, token: str) -> bool:
        pieces = self.pieces(token)
        return self._tokens(pieces) == [token] and (len(pieces) == 1 or token[0].isalnum())
