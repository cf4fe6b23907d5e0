"""Finds the training examples that are most like a question."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Sequence
from itertools import pairwise
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from semparse_core.data.words import plain_words
from semparse_core.logic.languages import Language

Likeness = NDArray[np.floating]  # of each example

_STEM = 5  # letters
_MARKER, _MARKER_WEIGHT = re.compile(r"[a-z_]+\d"), 2  # the kinds of its values say most about a query's shape


class Retriever(Protocol):
    def likeness(self, question: str) -> Likeness: ...


class ByWords:
    """The cosine of TF-IDF vectors of stems, and of pairs of them."""

    def __init__(self, questions: Sequence[str]) -> None:
        terms = [_terms(question) for question in questions]
        counts = Counter(term for own in terms for term in own)
        self._weights = {
            term: math.log(1 + len(terms) / count) * (_MARKER_WEIGHT if _MARKER.fullmatch(term) else 1)
            for term, count in counts.items()
        }
        self._lengths = np.array([math.hypot(*map(self._weights.__getitem__, own)) or 1 for own in terms])
        self._rows: dict[str, list[int]] = defaultdict(list)
        for row, own in enumerate(terms):
            for term in own:
                self._rows[term].append(row)

    def likeness(self, question: str) -> Likeness:
        shared = np.zeros(len(self._lengths))
        for term in _terms(question):
            if term in self._weights:
                shared[self._rows[term]] += self._weights[term] ** 2
        return shared / self._lengths


def _terms(question: str) -> list[str]:
    """A marker stays whole, since its end says what it marks."""
    stems = [word[:_STEM].removesuffix("s") if word.isalpha() else word for word in plain_words(question)]
    return sorted({*stems, *map(" ".join, pairwise(stems))})


def structures(form: str, language: Language) -> frozenset[Hashable]:
    """Its tokens, and their pairs, without its values."""
    tokens = [language.masked_value if language.literal(token) else token for token in language.tokens(form)]
    return frozenset([*tokens, *pairwise(tokens)])


def covering(
    wanted: Collection[Hashable], offered: Sequence[frozenset[Hashable]], order: Sequence[int], count: int
) -> list[int]:
    """The nearest half, and then each time the example that shows most of what is still lacking (Levy et al. 2023)."""
    chosen = list(order[: (count + 1) // 2])
    while len(chosen) < min(count, len(order)):
        lacking = set(wanted).difference(*(offered[row] for row in chosen))
        chosen.append(max((row for row in order if row not in chosen), key=lambda row: len(lacking & offered[row])))
    return chosen
