"""Turns text into token ids and back, with vocabularies that are learned from the training examples."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any

from semparse_core.data.notation import Notation, stored_notation
from semparse_core.data.phrases import PhraseBook, common_phrases

UNKNOWN = 0
END = 1  # also the decoder's first input
_RESERVED = 2
# The shapes of a word. Any other word has shape 0.
CAPITALISED, IN_CAPITALS, _WITH_DIGITS = 1, 2, 3
SHAPES = 4


@dataclass(frozen=True)
class EncodedQuestion:
    """A question as a network reads it."""

    words: list[str]
    ids: list[int]
    # What copying each word writes: a target id, or past those, `target_size` plus the word's position.
    copy_ids: list[int]
    text: str = ""
    # For a pretrained encoder: its own ids, and for each of `ids` the place where its pieces start.
    pieces: Sequence[int] = ()
    piece_starts: Sequence[int] = ()


@dataclass(frozen=True)
class Codec:
    """The vocabularies of a sequence model, and the notation that splits its questions and forms into tokens."""

    source_words: list[str]
    target_tokens: list[str]
    longest_form: int
    notation: Notation
    # With shapes, a word's id is multiplied by SHAPES, and its shape is added.
    has_shapes: bool = field(default=False, kw_only=True)

    @classmethod
    def learn(
        cls, examples: Sequence[tuple[str, str]], notation: Notation, min_word_count: int = 1, most_phrases: int = 0
    ) -> "Codec":
        questions = [notation.words(question) for question, _ in examples]
        word_counts = Counter(word.casefold() for words in questions for word in words)
        forms = [notation.tokens(form, question) for question, form in examples]
        known = sorted(word for word, count in word_counts.items() if count >= min_word_count)
        tokens = set().union(*forms)
        if most_phrases:
            copyable = [{notation.copied(word, tokens) for word in words} for words in questions]
            book = PhraseBook(common_phrases(list(zip(copyable, forms, strict=True)), most_phrases))
            forms = list(map(book.joined, forms))
        return cls(known, sorted(tokens.union(*forms)), max(map(len, forms)), notation)

    def after(self, parent: "Codec") -> "Codec":
        """Put a parent's words and tokens first, so that they keep their ids in a warm start."""
        return replace(
            self,
            source_words=list(dict.fromkeys([*parent.source_words, *self.source_words])),
            target_tokens=list(dict.fromkeys([*parent.target_tokens, *self.target_tokens])),
            longest_form=max(self.longest_form, parent.longest_form),
        )

    @property
    def source_size(self) -> int:
        return _RESERVED + len(self.source_words)

    @property
    def target_size(self) -> int:
        return _RESERVED + len(self.target_tokens)

    def problem_with(self, question: str) -> str | None:
        """Say why the question cannot be read, as the rest of a sentence. Return None if it can be."""
        return None

    def encode_question(self, question: str) -> EncodedQuestion:
        words = self.notation.words(question)
        spelt = [self.notation.copied(word, self._target_ids) for word in words]
        ids = [self._source_ids.get(word.casefold(), UNKNOWN) for word in words]
        copy_ids = [self._target_ids.get(word, self.target_size + spelt.index(word)) for word in spelt]
        # The end mark gives attention somewhere to rest, and an empty question a length.
        ids.append(END)
        if self.has_shapes:
            ids = [id_ * SHAPES + _shape(word) for id_, word in zip(ids, [*words, ""], strict=True)]
        return EncodedQuestion(spelt, ids, [*copy_ids, UNKNOWN], question)

    def encode_form(self, form: str, question: str = "") -> list[int]:
        return self.encode_tokens(self.form_tokens(form, question))

    def form_tokens(self, form: str, question: str) -> list[str]:
        """Split a form into the tokens that a model writes. A phrase counts as one token."""
        return self._phrase_book.joined(self.notation.tokens(form, question))

    def encode_tokens(self, tokens: Sequence[str]) -> list[int]:
        return [*(self._target_ids.get(token, UNKNOWN) for token in tokens), END]

    def decode_form(self, ids: Sequence[int], question: EncodedQuestion) -> str:
        size = self.target_size
        tokens = [self.target_tokens[id_ - _RESERVED] if id_ < size else question.words[id_ - size] for id_ in ids]
        return self.notation.form([part for token in tokens for part in token.split(" ")], question.text)

    def to_json(self) -> dict[str, Any]:
        stored = asdict(self)
        return {**stored.pop("notation"), **stored}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Codec":
        vocabularies = stored["source_words"], stored["target_tokens"]
        return cls(
            *vocabularies, stored["longest_form"], stored_notation(stored), has_shapes=stored.get("has_shapes", False)
        )

    @cached_property
    def _source_ids(self) -> dict[str, int]:
        return {word: id_ for id_, word in enumerate(self.source_words, _RESERVED)}

    @cached_property
    def _target_ids(self) -> dict[str, int]:
        return {token: id_ for id_, token in enumerate(self.target_tokens, _RESERVED)}

    @cached_property
    def _phrase_book(self) -> PhraseBook:
        return PhraseBook(self.target_tokens)


def _shape(word: str) -> int:
    """Classify a word by its digits and capitals."""
    if any(map(str.isdigit, word)):
        return _WITH_DIGITS
    if len(word) > 1 and word.isupper():
        return IN_CAPITALS
    return CAPITALISED if word[:1].isupper() else 0
