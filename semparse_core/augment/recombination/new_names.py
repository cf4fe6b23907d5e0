"""Rules for the names in a question that training never had. A new name is written as most known ones are."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from semparse_core.augment.recombination.aligned import keys_of, spelling
from semparse_core.augment.recombination.rules import WHOLE, Rule, Rules
from semparse_core.data.words import pieces
from semparse_core.logic.tree import Tree, atoms, replaced

_NAME = "\1"  # stands for the name in a shape
_LONGEST_NAME = 4  # words
_NEW = -3.0  # the log-probability that a name is new
_MOST_SHAPES = 6


class _Shape(NamedTuple):
    """A rule for a known name, with `_NAME` in place of the name."""

    kind: int
    tree: Tree
    constant: str  # how the name is written as a constant, such as in quotes


class NewNames:
    def __init__(self, rules: Rules) -> None:
        names_by_shape: dict[_Shape, set[str]] = defaultdict(set)
        for rule, _ in rules.scored:
            name = " ".join(map(str, rule.pattern))
            if shape := _shape_of(rule, name):
                names_by_shape[shape].add(name)
        self._known_words = set(rules.known_words)
        self._known_names = set[str]().union(*names_by_shape.values())
        self._words_in_names = {word for name in self._known_names for word in name.split()}
        counts = Counter({shape: len(names) for shape, names in names_by_shape.items()})
        self._shapes = counts.most_common(_MOST_SHAPES)

    def rules_for(self, question: str) -> Iterator[tuple[Rule, float]]:
        """Yield a rule and its score for each way in which a span of the question could be a new name."""
        words = [piece for piece in pieces(question) if keys_of(piece[0])]
        for may_be_name, grouped in groupby(words, lambda word: self._may_be_in_name(word[0].casefold())):
            run = list(grouped) if may_be_name else []
            for first in range(len(run)):
                for last in range(first, min(len(run), first + _LONGEST_NAME)):
                    text = question[run[first].start() : run[last].end()]
                    is_known_word = first == last and text.casefold() in self._known_words
                    if not is_known_word and " ".join(keys_of(text)) not in self._known_names:
                        yield from self._rules_of(text)

    def _may_be_in_name(self, word: str) -> bool:
        return word in self._words_in_names or word not in self._known_words

    def _rules_of(self, name: str) -> Iterator[tuple[Rule, float]]:
        for shape, count in self._shapes:
            first_character = shape.constant[0]
            if (name.isalnum() or first_character in "'\"") and first_character not in name:
                tree = replaced(shape.tree, {_NAME: shape.constant.replace(_NAME, name)})
                _, highest_count = self._shapes[0]
                yield Rule(shape.kind, tuple(keys_of(name)), tree, (), ()), _NEW + math.log(count / highest_count)


def _shape_of(rule: Rule, name: str) -> _Shape | None:
    """Return the rule's shape, if its words are the name of one constant inside its tree."""
    if rule.holes or rule.variables or rule.kind == WHOLE:
        return None
    constants = [atom for atom in atoms(rule.tree) if spelling(atom) == name]
    # A name that is a whole phrase is a kind of its own, which no slot would take for a new one.
    if len(constants) != 1 or not isinstance(rule.tree, tuple) or rule.tree[0] == constants[0]:
        return None
    (constant,) = constants
    start = constant.casefold().find(name)
    if start < 0:
        return None
    written = constant[:start] + _NAME + constant[start + len(name) :]
    return _Shape(rule.kind, replaced(rule.tree, {constant: _NAME}), written)
