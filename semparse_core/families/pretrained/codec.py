"""Questions and forms in a pretrained model's subwords. Ids here are the model's own, moved up past UNKNOWN and END."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field, fields, replace
from functools import cache, cached_property
from typing import Any

from tokenizers import Tokenizer

from semparse_core.base.errors import InputError
from semparse_core.data.codec import END, EncodedQuestion
from semparse_core.data.notation import Notation, stored_notation
from semparse_core.families.hub.loading import most_positions, plain_tokeniser, too_long

SHIFT = END + 1
_PROMPT_END = "\nForm:"
_ESCAPE = re.compile(r"_u(\d{1,6})_")  # a character by its code point, in letters that every tokeniser has


@dataclass(frozen=True)
class PieceCodec:
    tokeniser: str  # its JSON
    shape: dict[str, Any]  # the model's
    end_id: int  # the model's own
    target_tokens: list[str]  # of the training forms
    aliases: dict[str, str]  # words that stand for tokens which the tokeniser would lose even when escaped
    longest_form: int
    notation: Notation
    # Whether characters that the tokeniser would lose, such as T5's `<` and `ø`, are escaped. Questions and forms
    # spell them alike, so the model can copy a name that training never had.
    escapes: bool = True
    question_aliases: dict[str, str] = field(default_factory=dict)
    holds_model: bool = True  # otherwise the checkpoint has only an adapter, for the model of this revision
    revision: str | None = None

    def learned(self, examples: Sequence[tuple[str, str]]) -> "PieceCodec":
        forms = [self.notation.tokens(form, question) for question, form in examples]
        tokens, aliases = sorted(set(self.target_tokens).union(*forms)), dict(self.aliases)
        free = (
            alias
            for number in range(2 * len(tokens))
            if (alias := f"symbol{number}") not in {*tokens, *self.aliases.values()}
        )
        for token in tokens:
            if token not in aliases and self._words(self.pieces(token)) != [self._escaped(token)]:
                aliases[token] = next(free)
        spelt = replace(self, target_tokens=tokens, aliases=aliases)
        return replace(spelt, longest_form=max(self.longest_form, *(len(spelt._encoded(form)) for form in forms)))

    def pieces(self, token: str) -> tuple[int, ...]:
        if token not in self._pieces:
            ids = self._tokeniser.encode(
                f" {self.aliases.get(token) or self._escaped(token)}", add_special_tokens=False
            ).ids
            if token not in self._vocabulary:  # a question's words are without end
                return tuple(id_ + SHIFT for id_ in ids)
            self._pieces[token] = tuple(id_ + SHIFT for id_ in ids)
        return self._pieces[token]

    def problem_with(self, question: str) -> str | None:
        most = most_positions(self.shape)
        return too_long(len(self.encode_question(question).ids), most) if most else None

    def check_lengths(self, examples: Sequence[tuple[str, str]]) -> None:
        """A causal model reads a question and its form in one run of positions."""
        most = most_positions(self.shape)
        for row, (question, form) in enumerate(examples if most else (), 1):
            read = 0 if self.shape["is_encoder_decoder"] else len(self.encode_question(question).ids) - 1
            if problem := too_long(read + len(self.encode_form(form, question)), most or 0):
                raise InputError(f"Training example {row}, '{question[:60]}...', {problem}")

    def encode_question(self, question: str) -> EncodedQuestion:
        words = self.notation.words(question)
        spelt = (self.question_aliases.get(word) or self._explained(word) for word in words)
        prompt = " ".join(spelt) + ("" if self.shape.get("is_encoder_decoder") else _PROMPT_END)
        ids = self._tokeniser.encode(prompt).ids or [self.end_id]
        return EncodedQuestion([self.notation.copied(word, self._vocabulary) for word in words], ids, ids, question)

    def encode_form(self, form: str, question: str = "") -> list[int]:
        return self._encoded(self.notation.tokens(form, question))

    def decode_form(self, ids: Sequence[int], question: EncodedQuestion) -> str:
        meant = {alias: token for token, alias in self.aliases.items()}
        return self.notation.form(
            [meant.get(word) or self._unescaped(word) for word in self._words(ids)], question.text
        )

    def to_json(self) -> dict[str, Any]:
        stored = asdict(self)
        return {**stored.pop("notation"), **stored}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "PieceCodec":
        own = {one.name: stored[one.name] for one in fields(cls) if one.name != "notation" and one.name in stored}
        return cls(**own, notation=stored_notation(stored))

    @cached_property
    def _tokeniser(self) -> Tokenizer:
        return plain_tokeniser(self.tokeniser)

    @cached_property
    def _vocabulary(self) -> frozenset[str]:
        return frozenset(self.target_tokens)

    @cached_property
    def _pieces(self) -> dict[str, tuple[int, ...]]:
        return {}

    @cached_property
    def _spelling_of(self) -> Callable[[str], str]:
        @cache
        def spelling(character: str) -> str:
            ids = self._tokeniser.encode(f" a{character}a", add_special_tokens=False).ids
            return character if self._tokeniser.decode(ids).strip() == f"a{character}a" else f"_u{ord(character)}_"

        return spelling

    def _escaped(self, word: str) -> str:
        if not self.escapes:
            return word
        # An underscore that would be read as the start of an escape is escaped itself.
        return "".join(
            "_u95_" if re.match(r"_u\d", word[at : at + 3]) else self._spelling_of(one) for at, one in enumerate(word)
        )

    def _explained(self, word: str) -> str:
        """Escaped, and followed by the names of its lost symbols, since a code point alone tells the model nothing."""
        symbols = (one for one in word if self.escapes and unicodedata.category(one).startswith("S"))
        names = (unicodedata.name(one, "").lower() for one in symbols if self._spelling_of(one) != one)
        return " ".join([self._escaped(word), *names])

    def _unescaped(self, word: str) -> str:
        def character(found: re.Match[str]) -> str:
            return chr(int(found[1])) if chr(int(found[1])).isprintable() else found[0]

        return _ESCAPE.sub(character, word) if self.escapes else word

    def _encoded(self, tokens: Sequence[str]) -> list[int]:
        return [*(id_ for token in tokens for id_ in self.pieces(token)), END]

    def _words(self, ids: Sequence[int]) -> list[str]:
        return self._tokeniser.decode([id_ - SHIFT for id_ in ids if id_ >= SHIFT]).split()
