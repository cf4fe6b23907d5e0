"""The model that chooses among derivations: how likely each rule is in each hole of another."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from semparse_core.augment.recombination.affinity import Affinity
from semparse_core.augment.recombination.flat.rules import HOLES, WHOLE, Derivation, Rule, Slot

_ANY_RULE = 0.05  # the share of a guess that goes to all rules, even those that no like slot has
_LEAST_COUNT = 1e-5  # of a rule in a slot, by a guess
_UNSEEN_SHAPE = 0.05  # the count of a shape of rule that a shape of slot never has


@dataclass(frozen=True)
class SlotModel:
    """The log-probability of each rule in each slot, which says what binds tighter: `and` is never in `[1] twice`.

    The counts are smoothed with one pseudo-count for each slot. That is spread over the rules of similar slots, and
    weighted by how often slots of this shape hold rules of that shape.
    """

    of_rules: dict[Slot, dict[int, float]]
    of_others: dict[Slot, float]  # for a rule that the slot does not list

    @classmethod
    def learn(cls, rules: Sequence[Rule], derivations: Iterable[Derivation], discount: int = 0) -> "SlotModel":
        """Count the rules in each slot. `discount` is taken off each count, and added to the slot's guess."""
        uses = [use for derivation in derivations for use in derivation.uses()]
        if not uses:
            return cls({}, {})
        affinity, shapes = Affinity(uses), list(map(_shape, rules))

        def shape_of(slot: Slot) -> object:
            return slot if slot == WHOLE else (shapes[slot[0]], slot[1])

        of_shapes = Counter(shapes[rule] for rule, _ in uses)
        together = Counter((shapes[rule], shape_of(slot)) for rule, slot in uses)
        of_rules, of_others, overall = {}, {}, affinity.uses_of_fillers / len(uses)
        for slot, total in Counter(slot for _, slot in uses).items():
            fits = {shape: (together[shape, shape_of(slot)] + _UNSEEN_SHAPE) / of_shapes[shape] for shape in of_shapes}
            alike = affinity.expected(slot) * overall
            guess = (alike / alike.sum() + _ANY_RULE * overall) * np.array([fits[shapes[r]] for r in affinity.fillers])
            seen = (affinity.seen(slot) * affinity.uses_of_fillers - discount).clip(0)
            counts = seen + (total + 1 - seen.sum()) * guess / guess.sum()
            of_rules[slot] = {
                affinity.fillers[row]: math.log(counts[row] / (total + 1))
                for row in (counts > _LEAST_COUNT).nonzero()[0]
            }
            of_others[slot] = math.log(_LEAST_COUNT / (total + 1))
        return cls(of_rules, of_others)

    def score(self, rule: int, slot: Slot) -> float:
        if slot not in self.of_rules:
            return math.log(_LEAST_COUNT)
        return self.of_rules[slot].get(rule, self.of_others[slot])


def _shape(rule: Rule) -> tuple[bool, bool]:
    """Return whether a rule begins with a hole, and whether it ends with one."""
    return rule.question[0] in HOLES, rule.question[-1] in HOLES
