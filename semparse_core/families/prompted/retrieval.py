"""Retrieves the training examples that are most similar to a question."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Sequence
from itertools import pairwise
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from semparse_core.data.words import plain_words
from semparse_core.logic.languages import JSON, Language

Similarities = NDArray[np.floating]  # of a question to each training example

_STEM_LENGTH = 5
_MARKER = re.compile(r"[a-z_]+\d")  # stands for a value, as `city0` does
_MARKER_WEIGHT = 2  # the kinds of a question's values say most about the shape of its query


class Retriever(Protocol):
    def similarities(self, question: str) -> Similarities: ...


class WordRetriever:
    """Compares questions by the cosine of TF-IDF vectors over word stems and their bigrams."""

    def __init__(self, questions: Sequence[str]) -> None:
        term_lists = [_terms(question) for question in questions]
        counts = Counter(term for terms in term_lists for term in terms)
        self._weights = {
            term: math.log(1 + len(questions) / count) * (_MARKER_WEIGHT if _MARKER.fullmatch(term) else 1)
            for term, count in counts.items()
        }
        self._norms = np.array([math.hypot(*(self._weights[term] for term in terms)) or 1 for terms in term_lists])
        self._rows: dict[str, list[int]] = defaultdict(list)
        for row, terms in enumerate(term_lists):
            for term in terms:
                self._rows[term].append(row)

    def similarities(self, question: str) -> Similarities:
        dot_products = np.zeros(len(self._norms))
        for term in _terms(question):
            if term in self._weights:
                dot_products[self._rows[term]] += self._weights[term] ** 2
        return dot_products / self._norms


def _terms(question: str) -> list[str]:
    """Return a question's distinct stems and bigrams. A marker stays whole, since its end says what it marks."""
    stems = [word[:_STEM_LENGTH].removesuffix("s") if word.isalpha() else word for word in plain_words(question)]
    return sorted({*stems, *map(" ".join, pairwise(stems))})


def structures(form: str, language: Language) -> frozenset[Hashable]:
    """Return a form's tokens and bigrams, with its literals masked."""
    tokens = language.tokens(form)
    # In JSON, a key and the name of a tool are literals too.
    are_masked = language.value_positions(tokens) if language.name == JSON else map(language.literal, tokens)
    tokens = [language.masked_value if masked else token for token, masked in zip(tokens, are_masked, strict=True)]
    return frozenset([*tokens, *pairwise(tokens)])


def covering_examples(
    wanted: Collection[Hashable], offered: Sequence[frozenset[Hashable]], order: Sequence[int], count: int
) -> list[int]:
    """Choose `count` examples that between them show the `wanted` structures (Levy et al., 2023).

    `offered` has each example's structures, and `order` the examples' rows, nearest first. The nearest fill half of
    the places. Each further place goes to the example that shows most of what is still lacking.
    """
    chosen = list(order[: (count + 1) // 2])
    while len(chosen) < min(count, len(order)):
        lacking = set(wanted).difference(*(offered[row] for row in chosen))
        chosen.append(max((row for row in order if row not in chosen), key=lambda row: len(lacking & offered[row])))
    return chosen
