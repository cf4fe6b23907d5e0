"""A question's words as they were typed, and what their letter case and their neighbours say about them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from semparse_core.data.english import FUNCTION_WORDS
from semparse_core.data.words import pieces
from semparse_core.sql.value_index import value_key

_ENDS_SENTENCE = (".", "?", "!")
_OPENING_QUOTES, _CLOSING_QUOTES = "\"'\u201c\u2018\u00ab", "\"'\u201d\u2019\u00bb"


@dataclass(frozen=True)
class Word:
    start: int  # in characters
    end: int
    key: str  # by which it is looked up


WordTest = Callable[[Word], bool]


@dataclass(frozen=True)
class TypedQuestion:
    text: str

    @cached_property
    def words(self) -> list[Word]:
        return [Word(*piece.span(), key) for piece in pieces(self.text) if (key := value_key(piece[0]))]

    def word_before(self, start: int) -> Word | None:
        """Return the word that ends just before this place, with only a space between."""
        return next((word for word in self.words if word.end < start and self.text[word.end : start].isspace()), None)

    def word_after(self, end: int) -> Word | None:
        """Return the word that starts just after this place, with only a space between."""
        return next((word for word in self.words if end < word.start and self.text[end : word.start].isspace()), None)

    def neighbours(self, start: int, end: int) -> tuple[str, str]:
        """Return the keys of the words before and after a span. One is empty at a punctuation mark or an end."""
        before, after = self.word_before(start), self.word_after(end)
        return before.key if before else "", after.key if after else ""

    def is_typed_as_name(self, start: int, end: int) -> bool:
        """Return whether a span is quoted, or has a capital that the grammar and the typist's style do not explain."""
        typed, before, after = self.text[start:end], self.text[:start], self.text[end:]
        if before and after and before[-1] in _OPENING_QUOTES and after[0] in _CLOSING_QUOTES:
            return True
        if not self._has_lower_case_words or (typed == "I" and self.word_after(end)):
            return False
        starts_sentence = not before.strip() or before.rstrip().endswith(_ENDS_SENTENCE)
        return any(map(str.isupper, typed[starts_sentence:]))

    def widened(self, start: int, end: int, may_precede: WordTest, may_follow: WordTest) -> tuple[int, int]:
        """Return a name's span with the capitalised words beside it, as far as the tests allow them."""

        def is_capitalised(word: Word) -> bool:
            is_name = self.text[word.start : word.end].istitle() and self.is_typed_as_name(word.start, word.end)
            return is_name and word.key not in FUNCTION_WORDS

        while (word := self.word_before(start)) and is_capitalised(word) and may_precede(word):
            start = word.start
        while (word := self.word_after(end)) and is_capitalised(word) and may_follow(word):
            end = word.end
        return start, end

    @cached_property
    def _has_lower_case_words(self) -> bool:
        """Whether some word has no capital. If every word has one, a capital means nothing."""
        return any(self.text[word.start : word.end].islower() for word in self.words)
