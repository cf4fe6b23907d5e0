"""The induced grammar as rules to parse with: the linked words of a phrase, with holes for the phrases within it."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from random import Random
from typing import NamedTuple

from semparse_core.augment.recombination.aligned import Aligned, aligned_examples, at, with_subtree
from semparse_core.augment.recombination.phrases import Phrase, PhraseGrammar, Slot
from semparse_core.augment.recombination.words import Lexicon
from semparse_core.augment.recombination.writing import FormWriter
from semparse_core.logic.tree import Tree

WHOLE = -1  # the kind of a rule for a whole question
_MOST_EXAMPLES, _MOST_COPIES = 8000, 8  # each example counts as it is, and as often with other words
_MOST_HOLES = 3
_LEAST_CHANCE = 1e-4  # of a kind in a slot, to be kept
_NEVER_UNLINKED = 0.01  # the count that stands in for none


class Hole(NamedTuple):
    slot: int
    variables: tuple[str, ...]  # the rule's names for those that the filler shares with it


class Rule(NamedTuple):
    kind: int
    pattern: tuple[str | int, ...]  # words, and the numbers of holes
    tree: Tree  # in which a hole is `hole_name(number)`
    holes: tuple[Hole, ...]
    variables: tuple[str, ...]


@dataclass(frozen=True)
class Rules:
    """The scores are log-probabilities."""

    scored: list[tuple[Rule, float]]  # given its kind
    kinds_of_slots: list[dict[int, float]]
    unlinked: dict[str, float]  # of a word that nothing in the form says
    never_unlinked: float
    writer: FormWriter
    known_words: list[str]

    @classmethod
    def learn(cls, examples: Sequence[tuple[str, str]], language: str) -> "Rules":
        own = [one for one in aligned_examples(examples, language).values() if one.is_one_tree][:_MOST_EXAMPLES]
        lexicon, generator = Lexicon(own), Random(0)
        urns, copies = lexicon.urns(generator), min(_MOST_COPIES, _MOST_EXAMPLES // max(1, len(own)))
        swapped = [one.rewritten(*lexicon.swapped(row, urns, generator)) for row, one in list(enumerate(own)) * copies]
        grammar = PhraseGrammar(own * copies + swapped, lexicon)
        kinds, slots = {kind: number for number, kind in enumerate(grammar.kinds)}, dict[Slot, int]()
        counts: Counter[Rule] = Counter()
        for example, phrases in zip(grammar.examples, grammar.of_example, strict=True):
            parts = [phrase for phrase in phrases if phrase.path]
            for phrase in (None, *parts):
                rule = _rule(example, phrase, parts, kinds[phrase.kind] if phrase else WHOLE, slots)
                counts[rule] += len(rule.holes) <= _MOST_HOLES and bool(rule.pattern)
        of_kinds: Counter[int] = Counter()
        for rule, count in counts.items():
            of_kinds[rule.kind] += count
        shares = [weights / weights.sum() for weights in (grammar.weights((slot, False)) for slot in slots)]
        unlinked = Counter(word for example in own for word in _unlinked_words(example))
        total = 2 * (unlinked.total() + 1)
        return cls(
            [(rule, math.log(count / of_kinds[rule.kind])) for rule, count in counts.items() if count],
            [{int(kind): math.log(one[kind]) for kind in (one > _LEAST_CHANCE).nonzero()[0]} for one in shares],
            {word: math.log(count / total) for word, count in unlinked.items()},
            math.log(_NEVER_UNLINKED / total),
            FormWriter.learn([form for _, form in examples], language),
            sorted({word for example in own for key in example.keys for word in key.split()}),
        )


def hole_name(number: int) -> str:
    return f"hole {number}"


def _rule(example: Aligned, phrase: Phrase | None, parts: list[Phrase], kind: int, slots: dict[Slot, int]) -> Rule:
    """Without a phrase, of the whole example."""
    start, end = (phrase.start, phrase.end) if phrase else (0, len(example.keys))
    smaller = [one for one in parts if not phrase or (phrase.holds(one) and one.end - one.start < end - start)]
    holes = sorted(
        (one for one in smaller if not any(other.holds(one) for other in smaller)), key=lambda one: one.start
    )
    pattern: dict[int, Sequence[str | int]] = {
        word: example.keys[word].split() for word, _ in example.links if start <= word < end
    }
    tree = example.tree
    for number, hole in enumerate(holes):
        pattern |= dict.fromkeys(range(hole.start, hole.end), ()) | {hole.start: [number]}
        tree = with_subtree(tree, hole.path, hole_name(number))
    return Rule(
        kind,
        tuple(item for place in sorted(pattern) for item in pattern[place]),
        at(tree, phrase.path) if phrase else tree,
        tuple(Hole(slots.setdefault(hole.slot, len(slots)), hole.variables) for hole in holes),
        phrase.variables if phrase else (),
    )


def _unlinked_words(example: Aligned) -> Iterator[str]:
    linked = {word for word, _ in example.links}
    return (word for place, key in enumerate(example.keys) if place not in linked for word in key.split())
