"""Rules for the names in a question that training never had. A new name is written as most known ones are."""

import math
from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby

from semparse_core.augment.recombination.aligned import keys_of, spelling
from semparse_core.augment.recombination.rules import WHOLE, Rule, Rules
from semparse_core.data.words import pieces
from semparse_core.logic.tree import Tree, atoms, replaced

_NAME = "\1"
_LONGEST_NAME = 4  # words
_NEW = -3.0  # the log-probability that a name is new
_MOST_SHAPES = 6


class NewNames:
    def __init__(self, rules: Rules) -> None:
        self._known, self._in_names = set(rules.known_words), set[str]()
        shapes: dict[tuple[int, Tree, str], set[str]] = defaultdict(set)  # each with the names that have it
        for rule, _ in rules.scored:
            said = " ".join(map(str, rule.pattern))
            names = [] if rule.holes or rule.variables else [one for one in atoms(rule.tree) if spelling(one) == said]
            # A name that is a whole phrase is a kind of its own, which no slot would take for a new one.
            is_within = len(names) == 1 and isinstance(rule.tree, tuple) and rule.tree[0] != names[0]
            if is_within and rule.kind != WHOLE and (start := names[0].casefold().find(said)) >= 0:
                around = f"{names[0][:start]}{_NAME}{names[0][start + len(said) :]}"
                shapes[rule.kind, replaced(rule.tree, {names[0]: _NAME}), around].add(said)
                self._in_names.update(said.split())
        self._names = set[str]().union(*shapes.values())
        self._shapes = sorted(shapes.items(), key=lambda shape: -len(shape[1]))[:_MOST_SHAPES]

    def rules_for(self, question: str) -> Iterator[tuple[Rule, float]]:
        words = [piece for piece in pieces(question) if keys_of(piece[0])]
        for may_be_name, run in groupby(words, lambda word: self._may_be_name(word[0].casefold())):
            own = list(run) if may_be_name else []
            for first in range(len(own)):
                for last in range(first, min(len(own), first + _LONGEST_NAME)):
                    text = question[own[first].start() : own[last].end()]
                    if " ".join(keys_of(text)) not in self._names and (
                        first < last or text.casefold() not in self._known
                    ):
                        yield from self._rules_of(text)

    def _may_be_name(self, word: str) -> bool:
        return word in self._in_names or word not in self._known

    def _rules_of(self, text: str) -> Iterator[tuple[Rule, float]]:
        for (kind, tree, around), names in self._shapes:
            if (text.isalnum() or around[0] in "'\"") and around[0] not in text:
                rule = Rule(kind, tuple(keys_of(text)), replaced(tree, {_NAME: around.replace(_NAME, text)}), (), ())
                yield rule, _NEW + math.log(len(names) / len(self._shapes[0][1]))
