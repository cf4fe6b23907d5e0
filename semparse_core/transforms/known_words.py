"""The words of the training questions, against which a later question is measured and corrected."""

import re
from collections import defaultdict
from collections.abc import Iterable, Set
from dataclasses import dataclass
from functools import cached_property
from string import ascii_lowercase

from semparse_core.base.candidate import Reading
from semparse_core.data.english import (
    CURRENCIES,
    FUNCTION_WORDS,
    SIGNS,
    base_forms,
    expanded,
    is_dictionary_word,
    one_typo_away,
)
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

    def novelty(self, question: str, common_words: Set[str] = frozenset()) -> float:
        """Return the share of the question's words that are unknown.

        A question counts as wholly unknown if it has other words than `common_words`, and none of those is known.
        """
        words = plain_words(question)
        content_words = set(words) - common_words
        if content_words and content_words.isdisjoint(self.words):
            return 1.0
        return sum(word not in self.words for word in words) / max(1, len(words))

    def corrected(self, question: str) -> tuple[str, list[Reading]]:
        """Replace each unknown word or sign by a known form of it. Return the text, and what was read as what.

        A word of the dictionary is no typo, so "employer" never becomes "employee".
        """
        readings: list[Reading] = []

        def noted(typed: str, known: str, remark: str | None = None) -> str:
            readings.append(Reading(typed, known, WORD, remark))
            return known

        def known_sign(match: re.Match[str]) -> str:
            sign = match[0]
            # A currency sign only says that an amount is money, unless training has another currency.
            is_harmless = sign in CURRENCIES and self.words.isdisjoint(CURRENCIES)
            return sign if sign in self.words or is_harmless else f" {noted(sign, SIGNS[sign])} "

        def known_word(match: re.Match[str]) -> str:
            typed, word = match[0], match[0].lower()
            # In the middle of a question, a word with a capital may be a name that has to be copied as it is.
            may_be_name = match.start() > 0 and not typed.islower() and not question.isupper()
            if word.replace("\u2019", "'") in self.words or (may_be_name and not word.endswith("t")):
                return typed
            if in_full := expanded(word):
                return in_full
            if may_be_name or len(word) < _SHORTEST_INFLECTED or word in FUNCTION_WORDS:
                return typed
            if inflections := [known for base in base_forms(word) for known in self._by_base_form.get(base, ())]:
                return noted(typed, min(inflections, key=lambda known: (len(known), known)))
            near = self.words & one_typo_away(word, ascii_lowercase) if len(word) >= _SHORTEST_WITH_A_TYPO else None
            return noted(typed, min(near), "a typo was corrected") if near and not is_dictionary_word(word) else typed

        text = _SIGN.sub(known_sign, _WORD.sub(known_word, question))
        return " ".join(text.split()), readings

    @cached_property
    def _by_base_form(self) -> dict[str, list[str]]:
        words = defaultdict(list)
        for word in self.words:
            for base in base_forms(word):
                words[base].append(word)
        return dict(words)
