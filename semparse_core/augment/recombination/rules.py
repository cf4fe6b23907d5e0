"""The induced grammar as rules to parse with: the linked words of a phrase, with holes for the phrases within it."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from random import Random
from typing import NamedTuple

from semparse_core.augment.recombination.aligned import Aligned, aligned_examples, subtree_at, with_subtree
from semparse_core.augment.recombination.phrases import Phrase, PhraseGrammar, Slot
from semparse_core.augment.recombination.words import Lexicon
from semparse_core.augment.recombination.writing import FormWriter
from semparse_core.logic.tree import Tree

WHOLE = -1  # the kind of a rule for a whole question
_MOST_EXAMPLES = 8000
_MOST_COPIES = 8  # of each example with other words. The example itself counts as often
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
    """The rules that the training examples show, with their scores, which are log-probabilities."""

    scored: list[tuple[Rule, float]]  # each rule's score is given its kind
    kinds_of_slots: list[dict[int, float]]  # for each slot, the score of each kind in it
    unlinked: dict[str, float]  # the score of a word that nothing in the form says
    never_unlinked: float
    writer: FormWriter
    known_words: list[str]

    @classmethod
    def learn(cls, examples: Sequence[tuple[str, str]], language: str) -> "Rules":
        aligned = [example for example in aligned_examples(examples, language).values() if example.is_one_tree]
        aligned = aligned[:_MOST_EXAMPLES]
        grammar = _grammar_with_swapped_words(aligned)
        slots: dict[Slot, int] = {}
        scored = _scored_rules(grammar, slots)
        unlinked = Counter(word for example in aligned for word in _unlinked_words(example))
        total = 2 * (unlinked.total() + 1)
        return cls(
            scored,
            [_scores_of_kinds(grammar, slot) for slot in slots],
            {word: math.log(count / total) for word, count in unlinked.items()},
            math.log(_NEVER_UNLINKED / total),
            FormWriter.learn([form for _, form in examples], language),
            sorted({word for example in aligned for key in example.keys for word in key.split()}),
        )


def hole_name(number: int) -> str:
    return f"hole {number}"


def _grammar_with_swapped_words(examples: list[Aligned]) -> PhraseGrammar:
    """Return the phrases of the examples, and of copies of them that have other words."""
    lexicon, generator = Lexicon(examples), Random(0)
    urns = lexicon.urns(generator)
    copies = min(_MOST_COPIES, _MOST_EXAMPLES // max(1, len(examples)))
    swapped = [
        example.rewritten(*lexicon.swapped(row, urns, generator))
        for _ in range(copies)
        for row, example in enumerate(examples)
    ]
    return PhraseGrammar(examples * copies + swapped, lexicon)


def _scored_rules(grammar: PhraseGrammar, slots: dict[Slot, int]) -> list[tuple[Rule, float]]:
    """Return the rule of each phrase and each whole example, with its score. Their slots are numbered in `slots`."""
    kinds = {kind: number for number, kind in enumerate(grammar.kinds)}
    counts: Counter[Rule] = Counter()
    for example, phrases in zip(grammar.examples, grammar.of_example, strict=True):
        parts = [phrase for phrase in phrases if phrase.path]
        for phrase in (None, *parts):
            rule = _rule(example, phrase, parts, kinds[phrase.kind] if phrase else WHOLE, slots)
            if rule.pattern and len(rule.holes) <= _MOST_HOLES:
                counts[rule] += 1
    counts_of_kinds: Counter[int] = Counter()
    for rule, count in counts.items():
        counts_of_kinds[rule.kind] += count
    return [(rule, math.log(count / counts_of_kinds[rule.kind])) for rule, count in counts.items()]


def _scores_of_kinds(grammar: PhraseGrammar, slot: Slot) -> dict[int, float]:
    weights = grammar.weights((slot, False))
    chances = weights / weights.sum()
    return {int(kind): math.log(chances[kind]) for kind in (chances > _LEAST_CHANCE).nonzero()[0]}


def _rule(example: Aligned, phrase: Phrase | None, parts: list[Phrase], kind: int, slots: dict[Slot, int]) -> Rule:
    """Return a phrase's rule, or with no phrase the whole example's. Its holes are the largest `parts` inside it."""
    start, end = (phrase.start, phrase.end) if phrase else (0, len(example.keys))
    inside = [part for part in parts if not phrase or (phrase.holds(part) and part.length < phrase.length)]
    holes = [part for part in inside if not any(other.holds(part) for other in inside)]
    holes.sort(key=lambda hole: hole.start)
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
        subtree_at(tree, phrase.path) if phrase else tree,
        tuple(Hole(slots.setdefault(hole.slot, len(slots)), hole.variables) for hole in holes),
        phrase.variables if phrase else (),
    )


def _unlinked_words(example: Aligned) -> Iterator[str]:
    linked = {word for word, _ in example.links}
    return (word for place, key in enumerate(example.keys) if place not in linked for word in key.split())
