"""The words of the training questions, against which a later question is measured and corrected."""

import re
from collections.abc import Iterable, Set
from dataclasses import dataclass
from functools import cached_property
from string import ascii_lowercase

from semparse_core.base.candidate import Reading
from semparse_core.data.english import SIGNS, expanded, is_dictionary_word, one_typo_away, uninflected
from semparse_core.data.words import plain_words

WORD = "word"  # what a respelt word is taken for

_WORD = re.compile(r"(?<![\w'\u2019])[A-Za-z]{1,30}(?:['\u2019][A-Za-z]+)?(?!\w)")
_SIGN = re.compile("|".join(map(re.escape, sorted(SIGNS, key=len, reverse=True))))
_SHORTEST_INFLECTED, _SHORTEST_WITH_A_TYPO = 4, 5


@dataclass(frozen=True)
class KnownWords:
    words: frozenset[str] = frozenset()

    @classmethod
    def of(cls, questions: Iterable[str]) -> "KnownWords":
        return cls(frozenset(word for text in questions for word in (*plain_words(text), *_SIGN.findall(text))))

    def novelty(self, question: str, small_words: Set[str] = frozenset()) -> float:
        """Return the share of the question's words that are unknown.

        A question counts as wholly unknown if it has other words than `small_words`, and none of those is known.
        """
        words = plain_words(question)
        content_words = set(words) - small_words
        if content_words and content_words.isdisjoint(self.words):
            return 1.0
        return sum(word not in self.words for word in words) / max(1, len(words))

    def corrected(self, question: str) -> tuple[str, list[Reading]]:
        """Replace each unknown word by a known form of the same word. Return the text, and the typos that were mended.

        A word of the dictionary is no typo, so "employer" never becomes "employee". An unknown sign is spelt out.
        """
        typos: list[Reading] = []

        def known_form(match: re.Match[str]) -> str:
            typed, word = match[0], match[0].lower()
            # In the middle of a question, a word with a capital may be a name that has to be copied as it is.
            may_be_name = match.start() > 0 and not typed.islower() and not question.isupper()
            if word.replace("\u2019", "'") in self.words or (may_be_name and word.isalpha()):
                return typed
            if not word.isalpha():
                return typed if may_be_name and word[-1] == "s" else expanded(word) or typed
            if len(word) >= _SHORTEST_INFLECTED and uninflected(word) in self._by_uninflected:
                return self._by_uninflected[uninflected(word)]
            near = self.words & one_typo_away(word, ascii_lowercase) if len(word) >= _SHORTEST_WITH_A_TYPO else None
            if not near or is_dictionary_word(word):
                return typed
            typos.append(Reading(typed, min(near), WORD, "a typo was corrected"))
            return min(near)

        spelt_out = _SIGN.sub(lambda sign: sign[0] if sign[0] in self.words else f" {SIGNS[sign[0]]} ", question)
        return " ".join(_WORD.sub(known_form, spelt_out).split()), typos

    @cached_property
    def _by_uninflected(self) -> dict[str, str]:
        return {uninflected(word): word for word in sorted(self.words)}
