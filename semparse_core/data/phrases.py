"""Runs of tokens that forms repeat, which a model writes in one step. They are found as in byte-pair encoding."""

from collections import Counter
from collections.abc import Collection, Sequence
from itertools import pairwise

_SAMPLED_FORMS = 1000
_FEWEST_USES, _SMALLEST_SHARE = 10, 0.02  # of the sampled forms
_OFTEN_COPIED = 0.3


def common_phrases(examples: Sequence[tuple[Collection[str], list[str]]], most: int) -> list[str]:
    """Each is its tokens with spaces between. An example is the tokens that its question could supply, and its form's.

    A token that is often copied stays alone, so that another can take its place.
    """
    sample = examples[:: 1 + len(examples) // _SAMPLED_FORMS] if most else []
    uses = Counter(token for _, form in sample for token in form)
    copies = Counter(token for words, form in sample for token in form if token in words)
    alone = {token for token, count in copies.items() if count > _OFTEN_COPIED * uses[token]}
    forms, phrases = [form for _, form in sample], list[str]()
    while len(phrases) < most:
        neighbours = Counter(pair for form in forms for pair in pairwise(form))
        pair, count = next((one for one in neighbours.most_common() if alone.isdisjoint(one[0])), (("", ""), 0))
        if count < max(_FEWEST_USES, _SMALLEST_SHARE * len(forms)):
            break
        phrases.append(" ".join(pair))
        forms = [_merged(form, pair) if pair[0] in form else form for form in forms]
    return phrases


class PhraseBook:
    def __init__(self, vocabulary: Sequence[str]) -> None:
        self._by_start: dict[tuple[str, ...], list[list[str]]] = {}
        for phrase in sorted((one.split(" ") for one in vocabulary if " " in one), key=len, reverse=True):
            self._by_start.setdefault(tuple(phrase[:2]), []).append(phrase)

    def joined(self, tokens: list[str]) -> list[str]:
        """From the left, with the longest phrase at each place."""
        if not self._by_start:
            return tokens
        joined, at = [], 0
        while at < len(tokens):
            phrases = self._by_start.get(tuple(tokens[at : at + 2]), ())
            phrase = next((one for one in phrases if tokens[at : at + len(one)] == one), tokens[at : at + 1])
            joined.append(" ".join(phrase))
            at += len(phrase)
        return joined


def _merged(form: list[str], pair: tuple[str, str]) -> list[str]:
    merged: list[str] = []
    for token in form:
        if token == pair[1] and merged and merged[-1] == pair[0]:
            merged[-1] = " ".join(pair)
        else:
            merged.append(token)
    return merged
