"""The words of the training questions, against which a later question is measured and corrected."""

import re
from collections.abc import Iterable, Set
from dataclasses import dataclass
from functools import cached_property

import snowballstemmer

from semparse_core.data.words import plain_words
from semparse_core.sql.mentions import one_typo_away

# In the middle of a question, a word with a capital may be a name that has to be copied as it is.
_CORRECTABLE_WORD = re.compile(r"(?<![\w'])(?:^[A-Z]|[a-z])[a-z]{3,29}(?!\w)")
_SHORTEST_WITH_A_TYPO = 6
_LETTERS = "abcdefghijklmnopqrstuvwxyz"


@dataclass(frozen=True)
class KnownWords:
    words: frozenset[str] = frozenset()

    @classmethod
    def of(cls, questions: Iterable[str]) -> "KnownWords":
        return cls(frozenset(word for question in questions for word in plain_words(question)))

    def novelty(self, question: str, small_words: Set[str] = frozenset()) -> float:
        """Return the share of the question's words that are unknown.

        A question counts as wholly unknown if it has other words than `small_words`, and none of those is known.
        """
        words = plain_words(question)
        content_words = set(words) - small_words
        if content_words and content_words.isdisjoint(self.words):
            return 1.0
        return sum(word not in self.words for word in words) / max(1, len(words))

    def corrected(self, question: str) -> str:
        """Replace each unknown word by a known one that has the same stem or is one typo away, if there is one."""
        return _CORRECTABLE_WORD.sub(lambda match: self._nearest(match[0]), question)

    def _nearest(self, typed: str) -> str:
        word = typed.lower()
        if word in self.words:
            return typed
        # A stemmer holds state, so threads that serve one model must not share it.
        stem = snowballstemmer.stemmer("english").stemWord(word)
        if stem in self._by_stem:
            return self._by_stem[stem]
        if len(word) < _SHORTEST_WITH_A_TYPO:
            return typed
        return min(self.words.intersection(one_typo_away(word, _LETTERS)), default=typed)

    @cached_property
    def _by_stem(self) -> dict[str, str]:
        words = sorted(self.words)
        return dict(zip(snowballstemmer.stemmer("english").stemWords(words), words, strict=True))
