"""Reads a word that training never had as the nearest one that it had: another ending, or a slip of the finger."""

import re
from collections.abc import Collection
from functools import cached_property

import snowballstemmer

from semparse_core.sql.mentions import one_slip_away

# In the middle of a question, a word with a capital may be a name that has to be copied as it is.
_WORD = re.compile(r"(?<![\w'])(?:^[A-Z]|[a-z])[a-z]{3,29}(?!\w)")
_SHORTEST_WITH_A_SLIP = 6


class KnownWords:
    def __init__(self, words: Collection[str]) -> None:
        self._words = words

    def nearest_in(self, question: str) -> str:
        return _WORD.sub(lambda found: self._nearest(found[0]), question)

    def _nearest(self, typed: str) -> str:
        if (word := typed.lower()) in self._words:
            return typed
        # A stemmer holds state, so threads that serve one model must not share it.
        if alike := self._by_stem.get(snowballstemmer.stemmer("english").stemWord(word)):
            return alike
        slips = one_slip_away(word, "abcdefghijklmnopqrstuvwxyz") if len(word) >= _SHORTEST_WITH_A_SLIP else set()
        return min((one for one in slips if one in self._words), default=typed)

    @cached_property
    def _by_stem(self) -> dict[str, str]:
        words = sorted(self._words)
        return dict(zip(snowballstemmer.stemmer("english").stemWords(words), words, strict=True))
