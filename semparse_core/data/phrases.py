"""Runs of tokens that forms repeat, which a model writes in one step. They are found as in byte-pair encoding."""

from collections import Counter
from collections.abc import Collection, Sequence
from itertools import pairwise

_SAMPLED_FORMS = 1000
_FEWEST_USES = 10
_SMALLEST_SHARE = 0.02  # a phrase's uses, as a share of the sampled forms
_OFTEN_COPIED = 0.3  # a token's copies, as a share of its uses


def common_phrases(examples: Sequence[tuple[Collection[str], list[str]]], most: int) -> list[str]:
    """Find up to `most` phrases, each as its tokens with spaces between them.

    An example is the tokens that could be copied from its question, and the tokens of its form.
    A token that is often copied joins no phrase, so that another can take its place.
    """
    sample = examples[:: 1 + len(examples) // _SAMPLED_FORMS] if most else []
    uses = Counter(token for _, form in sample for token in form)
    copies = Counter(token for words, form in sample for token in form if token in words)
    often_copied = {token for token, count in copies.items() if count > _OFTEN_COPIED * uses[token]}
    forms = [form for _, form in sample]
    fewest_uses = max(_FEWEST_USES, _SMALLEST_SHARE * len(forms))
    phrases: list[str] = []
    while len(phrases) < most:
        neighbours = Counter(pair for form in forms for pair in pairwise(form))
        commonest = next((pair for pair, _ in neighbours.most_common() if often_copied.isdisjoint(pair)), None)
        if commonest is None or neighbours[commonest] < fewest_uses:
            break
        phrases.append(" ".join(commonest))
        forms = [_merged(form, commonest) if commonest[0] in form else form for form in forms]
    return phrases


class PhraseBook:
    """The phrases of a vocabulary, which are its entries that hold a space."""

    def __init__(self, vocabulary: Sequence[str]) -> None:
        self._by_start: dict[tuple[str, ...], list[list[str]]] = {}
        for phrase in sorted((entry.split(" ") for entry in vocabulary if " " in entry), key=len, reverse=True):
            self._by_start.setdefault(tuple(phrase[:2]), []).append(phrase)

    def joined(self, tokens: list[str]) -> list[str]:
        """Join tokens into phrases, from the left, taking the longest phrase at each place."""
        if not self._by_start:
            return tokens
        joined, start = [], 0
        while start < len(tokens):
            phrases = self._by_start.get(tuple(tokens[start : start + 2]), ())
            phrase = next(
                (option for option in phrases if tokens[start : start + len(option)] == option),
                tokens[start : start + 1],
            )
            joined.append(" ".join(phrase))
            start += len(phrase)
        return joined


def _merged(form: list[str], pair: tuple[str, str]) -> list[str]:
    merged: list[str] = []
    for token in form:
        if token == pair[1] and merged and merged[-1] == pair[0]:
            merged[-1] = " ".join(pair)
        else:
            merged.append(token)
    return merged
