"""Joins two examples into one, where a form is a list of items in no order, such as the items of an order.

Most such examples have one item, and a model that has seen few longer lists tends to stop after the first.
"""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from itertools import pairwise
from random import Random

from semparse_core.augment.recombination.aligned import Aligned
from semparse_core.augment.recombination.phrases import Draft
from semparse_core.augment.recombination.writing import adopted


class Lists:
    """The examples whose root has unordered children, and the words that stand between two such children."""

    def __init__(self, examples: Sequence[Aligned], unordered_heads: Collection[str]) -> None:
        self._examples = examples
        self._rows_by_head: dict[object, list[int]] = {}
        self._between: Counter[str] = Counter()
        for row, example in enumerate(examples):
            if example.tree[0] in unordered_heads and _items_of_words(example):
                self._rows_by_head.setdefault(example.tree[0], []).append(row)
                self._between.update(_words_between_items(example))
        # An article also stands between items, but unlike a conjunction it often comes before the first.
        before_first = Counter(
            key for example in examples for key in example.keys[: min(_items_of_words(example), default=0)]
        )
        self._conjunction = max(self._between, key=lambda key: self._between[key] - before_first[key], default="")

    def lengthened(self, draft: Draft, draft_of: Callable[[int], Draft], generator: Random) -> Draft:
        """Append another example's words and items to the draft. A draft whose root keeps its order is unchanged."""
        words, tree = draft
        if tree[0] not in self._rows_by_head or not self._between:
            return draft
        row = generator.choice(self._rows_by_head[tree[0]])
        other_words, other_tree = draft_of(row)
        # Its opening, such as "I would like", is dropped, except for a word that items often start with.
        start = min(_items_of_words(self._examples[row]))
        if start and self._between[self._examples[row].keys[start - 1]] > 1:
            start -= 1
        text = "".join(words).rstrip(" .?!")
        return [text, f" {self._conjunction}", *other_words[start:]], (*tree, *adopted(other_tree, {})[1:])


def _items_of_words(example: Aligned) -> dict[int, int]:
    """Return the child of the root that each word is linked to, by their places."""
    return {word: child for word, symbol in example.links if (child := example.symbols[symbol].path[0])}


def _words_between_items(example: Aligned) -> list[str]:
    """Return the unlinked words that follow one child of the root and come before the next."""
    items = _items_of_words(example)
    return [
        key
        for before, after in pairwise(sorted(items))
        if items[before] != items[after]
        for key in example.keys[before + 1 : after]
        if key
    ]
