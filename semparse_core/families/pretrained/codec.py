"""Questions and forms in a pretrained model's subwords. Our ids are the model's, shifted past UNKNOWN and END."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field, fields, replace
from functools import cache, cached_property
from itertools import count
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
    """The codec of a pretrained model. Its JSON holds the tokeniser and the model's shape, so loading needs no hub."""

    tokeniser: str  # its JSON
    shape: dict[str, Any]  # the model's settings
    end_id: int  # of the model's end-of-text token, before the shift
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
        """Return a codec that also has these examples' tokens, with an alias for each that the tokeniser would lose."""
        forms = [self.notation.tokens(form, question) for question, form in examples]
        tokens = sorted(set(self.target_tokens).union(*forms))
        taken = {*tokens, *self.aliases.values()}
        free_aliases = (f"symbol{number}" for number in count() if f"symbol{number}" not in taken)
        aliases = dict(self.aliases)
        for token in tokens:
            if token not in aliases and self._words(self.pieces(token)) != [self._escaped(token)]:
                aliases[token] = next(free_aliases)
        codec = replace(self, target_tokens=tokens, aliases=aliases)
        return replace(codec, longest_form=max(self.longest_form, *(len(codec._encoded(form)) for form in forms)))

    def pieces(self, token: str) -> tuple[int, ...]:
        """Return the ids of the subwords that spell one token of a form."""
        if token in self._piece_cache:
            return self._piece_cache[token]
        spelling = self.aliases.get(token) or self._escaped(token)
        pieces = tuple(id_ + SHIFT for id_ in self._tokeniser.encode(f" {spelling}", add_special_tokens=False).ids)
        if token in self._vocabulary:  # caching the words of questions too would grow without end
            self._piece_cache[token] = pieces
        return pieces

    def problem_with(self, question: str) -> str | None:
        limit = most_positions(self.shape)
        return too_long(len(self.encode_question(question).ids), limit) if limit else None

    def check_lengths(self, examples: Sequence[tuple[str, str]]) -> None:
        """Raise InputError if an example is too long. In a causal model the question and the form share the limit."""
        limit = most_positions(self.shape)
        if not limit:
            return
        for row, (question, form) in enumerate(examples, 1):
            prompt_length = 0 if self.shape["is_encoder_decoder"] else len(self.encode_question(question).ids) - 1
            if problem := too_long(prompt_length + len(self.encode_form(form, question)), limit):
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
        token_of = {alias: token for token, alias in self.aliases.items()}
        tokens = [token_of.get(word) or self._unescaped(word) for word in self._words(ids)]
        return self.notation.form(tokens, question.text)

    def to_json(self) -> dict[str, Any]:
        stored = asdict(self)
        return {**stored.pop("notation"), **stored}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "PieceCodec":
        names = {declared.name for declared in fields(cls)} - {"notation"}
        return cls(**{name: stored[name] for name in names & stored.keys()}, notation=stored_notation(stored))

    @cached_property
    def _tokeniser(self) -> Tokenizer:
        return plain_tokeniser(self.tokeniser)

    @cached_property
    def _vocabulary(self) -> frozenset[str]:
        return frozenset(self.target_tokens)

    @cached_property
    def _piece_cache(self) -> dict[str, tuple[int, ...]]:
        return {}

    @cached_property
    def _spelling_of(self) -> Callable[[str], str]:
        @cache
        def spelling(character: str) -> str:
            ids = self._tokeniser.encode(f" a{character}a", add_special_tokens=False).ids
            return character if self._tokeniser.decode(ids).strip() == f"a{character}a" else f"_u{ord(character)}_"

        return spelling

    def _escaped(self, word: str) -> str:
        """Spell each character that the tokeniser would lose by its code point."""
        if not self.escapes:
            return word
        spellings = []
        for position, character in enumerate(word):
            looks_like_an_escape = re.match(r"_u\d", word[position : position + 3])
            spellings.append("_u95_" if looks_like_an_escape else self._spelling_of(character))
        return "".join(spellings)

    def _explained(self, word: str) -> str:
        """Escape a word and add the names of its escaped symbols, since a code point alone tells the model nothing."""
        if not self.escapes:
            return word
        symbols = [character for character in word if unicodedata.category(character).startswith("S")]
        names = [unicodedata.name(symbol, "").lower() for symbol in symbols if self._spelling_of(symbol) != symbol]
        return " ".join([self._escaped(word), *names])

    def _unescaped(self, word: str) -> str:
        def unescape(match: re.Match[str]) -> str:
            character = chr(int(match[1]))
            return character if character.isprintable() else match[0]

        return _ESCAPE.sub(unescape, word) if self.escapes else word

    def _encoded(self, tokens: Sequence[str]) -> list[int]:
        return [*(id_ for token in tokens for id_ in self.pieces(token)), END]

    def _words(self, ids: Sequence[int]) -> list[str]:
        return self._tokeniser.decode([id_ - SHIFT for id_ in ids if id_ >= SHIFT]).split()
