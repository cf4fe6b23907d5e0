"""Swaps a subtree and the span that says it for another such pair, after Li et al. (2023), and nests them anew."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise, product
from random import Random
from typing import NamedTuple

import numpy as np

from semparse_core.augment.recombination.affinity import Affinity, Urns
from semparse_core.augment.recombination.aligned import Aligned, Path, label, subtree_at, with_subtree
from semparse_core.augment.recombination.alignment import Floats
from semparse_core.augment.recombination.words import Lexicon, spaced_as
from semparse_core.augment.recombination.writing import adopted
from semparse_core.logic.canonical import is_unordered, variable_name
from semparse_core.logic.tree import Tree, atoms

Draft = tuple[list[str], Tree]  # an example's words and tree. A phrase that is put in takes the place of one word

_IMPLIED = 0.7  # how often a head that no word says must come with what it holds, to belong to it
_RECURSIVE = 0.3  # the share of samples that nest a kind of phrase in itself
_MEAN_DEPTH = 4  # of such nesting
_AGAIN = 0.5  # the chance that a phrase which is put in has one of its own swapped
_UNSEEN_JOINT = 0.2  # the chance of keeping a sample that has words side by side as training never has
_TRIES = 6
_LEFT, _RIGHT = -1, 1
_MARGINS = sorted(product(range(3), repeat=2), key=sum)  # unlinked words: how many to drop, and to bring along


class Slot(NamedTuple):
    """Where a phrase stands in a tree: under which head, as which child, and sharing how many variables."""

    head: str
    place: int
    variables: int


class Kind(NamedTuple):
    """What phrases must have in common to be interchangeable."""

    head: str  # or a constant itself
    is_subtree: bool
    variables: int


@dataclass(frozen=True, slots=True)
class Phrase:
    """A part of a tree whose words are a span, in which no word is linked to anything else."""

    row: int  # of its example
    path: Path
    start: int
    end: int
    slot: Slot
    kind: Kind
    variables: tuple[str, ...]  # those that it shares with the rest of the form

    @property
    def length(self) -> int:
        return self.end - self.start

    def holds(self, other: "Phrase") -> bool:
        return other is not self and other.path[: len(self.path)] == self.path


class PhraseGrammar:
    """A synchronous grammar: each phrase is a rule, and the phrases within it are the places where others go.

    A host is a phrase that is taken out, and a guest is the one that is put in. A joint is two words side by side.
    """

    def __init__(self, examples: Sequence[Aligned], lexicon: Lexicon) -> None:
        self.examples, self._lexicon = examples, lexicon
        self.of_example = _self_contained([list(_phrases(row, example)) for row, example in enumerate(examples)])
        phrases = [phrase for of_example in self.of_example for phrase in of_example]
        self.of_kind: dict[Kind, list[Phrase]] = defaultdict(list)
        for phrase in phrases:
            self.of_kind[phrase.kind].append(phrase)
        self._affinity = Affinity([(phrase.kind, phrase.slot) for phrase in phrases]) if phrases else None
        self.kinds = list(self.of_kind)
        seen = {(phrase.kind, phrase.slot) for phrase in phrases}
        self.recursive: dict[Kind, list[tuple[Phrase, Phrase]]] = defaultdict(list)  # each with where it recurs
        for of_example in self.of_example:
            for outer, inner in product(of_example, repeat=2):
                if (outer.kind, inner.slot) in seen and outer.holds(inner) and outer.length > inner.length:
                    self.recursive[outer.kind].append((outer, inner))
        uses = np.array([len(of_kind) for of_kind in self.of_kind.values()], float)
        are_subtrees = np.array([kind.is_subtree for kind in self.kinds], bool)
        # Rare kinds come more often than in training, and all constants together count as one kind.
        self._priors = uses / np.sqrt(np.where(are_subtrees, uses, uses[~are_subtrees].sum()))
        self._can_recur = np.array([kind in self.recursive for kind in self.kinds])
        self._joints = {self._joint(phrase, side, phrase, 0, 0) for phrase in phrases for side in (_LEFT, _RIGHT)}
        for example in examples:
            around = [lexicon.neighbour(example, place) for place in range(-1, len(example.keys) + 1)]
            self._joints.update(pairwise(around))

    def weights(self, wanted: tuple[Slot, bool]) -> Floats:
        """Return the weight of each kind in a slot. The flag after it asks for kinds that can hold themselves."""
        assert self._affinity
        slot, must_recur = wanted
        weights: Floats = self._affinity.expected(slot) * self._priors
        return weights * self._can_recur if must_recur else weights

    def margins(self, host: Phrase, guest: Phrase, side: int) -> tuple[int, int] | None:
        """Return how many unlinked words to drop with the host, and to bring with the guest, on one side.

        They are the fewest that give a joint which training has. Return None if there are none such.
        """
        most_dropped, most_brought = self._unlinked(host, side), self._unlinked(guest, side)
        fitting = (
            (dropped, brought)
            for dropped, brought in _MARGINS
            if dropped <= most_dropped
            and brought <= most_brought
            and self._joint(host, side, guest, dropped, brought) in self._joints
        )
        return next(fitting, None)

    def _joint(self, host: Phrase, side: int, guest: Phrase, dropped: int, brought: int) -> tuple[object, object]:
        outer = self._lexicon.neighbour(self.examples[host.row], _beside(host, side, dropped + 1))
        inner: object = (guest.kind.head if guest.kind.is_subtree else "",)
        if brought:
            inner = self._lexicon.neighbour(self.examples[guest.row], _beside(guest, side, brought))
        return (outer, inner) if side == _LEFT else (inner, outer)

    def _unlinked(self, phrase: Phrase, side: int) -> int:
        """Count the unlinked words in a row on one side of a phrase."""
        example, count = self.examples[phrase.row], 0
        linked = {word for word, _ in example.links}
        while 0 <= (place := _beside(phrase, side, count + 1)) < len(example.keys):
            if place in linked or not example.keys[place]:
                break
            count += 1
        return count


class PhraseSampler:
    """Draws examples with other phrases. `draft_of` gives an example, perhaps with other words."""

    def __init__(self, grammar: PhraseGrammar, draft_of: Callable[[int], Draft], generator: Random) -> None:
        self._grammar, self._draft_of, self._generator = grammar, draft_of, generator
        self._urns = Urns(grammar.kinds, grammar.weights, generator)

    def sample(self, row: int) -> Draft:
        """Return the example with a phrase swapped, where one can be."""
        generator, phrases, draft = self._generator, self._grammar.of_example[row], self._draft_of(row)
        if generator.random() < _RECURSIVE:
            depth = 1 + int(generator.expovariate(1 / _MEAN_DEPTH))
            if deeper := self._swapped(draft, phrases, depth):
                return deeper
        return self._swapped(draft, [phrase for phrase in phrases if phrase.path], 0) or draft

    def _swapped(self, draft: Draft, hosts: Sequence[Phrase], depth: int) -> Draft | None:
        """Return the draft with one of `hosts` swapped, or None if no guest was found.

        With `depth`, the guest holds its own kind, so many times over.
        """
        grammar, generator = self._grammar, self._generator
        for _ in range(_TRIES if hosts else 0):
            host = generator.choice(hosts)
            kind = self._urns.draw((host.slot, depth > 0))
            if kind is None or not (kind.is_subtree or host.kind.is_subtree):
                continue
            if depth:
                guest, within = generator.choice(grammar.recursive[kind])
                inner = [within]
            else:
                guest = generator.choice(grammar.of_kind[kind])
                inner = list(filter(guest.holds, grammar.of_example[guest.row])) if generator.random() < _AGAIN else []
            left, right = grammar.margins(host, guest, _LEFT), grammar.margins(host, guest, _RIGHT)
            if (left and right) or generator.random() < _UNSEEN_JOINT:
                brought = self._draft_of(guest.row)
                brought = self._swapped(brought, inner, max(0, depth - 1)) or brought
                return _spliced(draft, host, brought, guest, left or (0, 0), right or (0, 0))
        return None


def _spliced(
    draft: Draft, host: Phrase, brought: Draft, guest: Phrase, left: tuple[int, int], right: tuple[int, int]
) -> Draft:
    """Return the draft with the guest, out of `brought`, in the host's place. `left` and `right` are margins."""
    (host_words, host_tree), (guest_words, guest_tree) = draft, brought
    (dropped_left, brought_left), (dropped_right, brought_right) = left, right
    words, start, end = list(host_words), host.start - dropped_left, host.end + dropped_right
    text = "".join(guest_words[guest.start - brought_left : guest.end + brought_right])
    words[start:end] = [spaced_as(words[start], text), *[""] * (end - start - 1)]
    subtree = subtree_at(guest_tree, guest.path)
    if "$" in str(subtree):  # far quicker than a walk, and most languages have no variables
        subtree = adopted(subtree, dict(zip(guest.variables, host.variables, strict=True)))
    return words, with_subtree(host_tree, host.path, subtree)


def _beside(phrase: Phrase, side: int, distance: int) -> int:
    return phrase.start - distance if side == _LEFT else phrase.end - 1 + distance


def _phrases(row: int, example: Aligned) -> Iterator[Phrase]:
    if not example.is_one_tree:
        return
    paths = [symbol.path for symbol in example.symbols]  # sorted, so that a subtree's symbols are a run of them
    variables = _variable_counts(example.tree)
    for first, (symbol_path, text) in enumerate(example.symbols):
        is_subtree = symbol_path[-1:] == (0,)
        path = symbol_path[:-1] if is_subtree else symbol_path
        symbols = range(first, bisect_left(paths, (*path[:-1], path[-1] + 1)) if path else len(paths))
        if not (words := [word for word, symbol in example.links if symbol in symbols]):
            continue
        start, end = min(words), max(words) + 1
        if any(start <= word < end and symbol not in symbols for word, symbol in example.links):
            continue
        within = _variable_counts(subtree_at(example.tree, path)) if variables else {}
        shared = tuple(name for name, count in within.items() if count < variables[name])
        head, place = (label(subtree_at(example.tree, path[:-1])), path[-1]) if path else ("", 0)
        slot = Slot(head, min(place, 2) if is_unordered(head) else place, len(shared))
        yield Phrase(row, path, start, end, slot, Kind(text, is_subtree, len(shared)), shared)


def _variable_counts(tree: Tree) -> Counter[str]:
    return Counter(filter(None, map(variable_name, atoms(tree))))


def _self_contained(phrases_by_example: list[list[Phrase]]) -> list[list[Phrase]]:
    """Drop the phrases whose head no word says, unless what they hold implies that head.

    Such a head may depend on words elsewhere in the question.
    """
    held: dict[Phrase, Phrase] = {}  # for each such phrase, the one inside it that has the same words
    for phrases in phrases_by_example:
        for outer, inner in pairwise(phrases):
            if (outer.start, outer.end) == (inner.start, inner.end) and outer.holds(inner):
                held[outer] = inner
    uses = Counter(phrase.kind for phrases in phrases_by_example for phrase in phrases)
    together = Counter((outer.kind, inner.kind) for outer, inner in held.items())

    def is_implied(phrase: Phrase) -> bool:
        inner = held.get(phrase)
        return inner is None or (together[phrase.kind, inner.kind] >= _IMPLIED * uses[inner.kind] and is_implied(inner))

    return [list(filter(is_implied, phrases)) for phrases in phrases_by_example]
