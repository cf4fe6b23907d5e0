"""Finds rules by minimum description length: it splits rules into shared parts while that shortens them."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping
from functools import cache
from heapq import heappop, heappush

from semparse_core.augment.recombination.flat.rules import HOLES, Rule, holes_in
from semparse_core.augment.recombination.flat.splitting import Splitter
from semparse_core.base.progress import with_progress

_WEIGHT_OF_SAVING = 0.1  # in a part's priority, as a power, against the number of rules that have it
_SPLITS_OF_A_RULE = 40  # on average, at most


def compressed(rules: Mapping[Rule, int], splitter: Splitter, hole_cost: float) -> dict[Rule, int]:
    """Return a shorter set of rules that derives all of these. Each rule comes with the number of its uses.

    A word or a token costs 1, and a hole `hole_cost`. Rules that give the same words different forms also cost what it
    takes to say which is meant in each use.
    """
    compressor = _Compressor(splitter, hole_cost)
    for rule in with_progress(list(rules), "Reading the examples for a grammar"):
        compressor.add(rule, rules[rule])
    for _ in with_progress(range(_SPLITS_OF_A_RULE * len(rules)), "Inducing a grammar"):
        if not compressor.take_out_best_part():
            break
    return compressor.uses


class _Compressor:
    """Holds the rules, and each way to split one into a part and a rest, which has a hole for the part."""

    def __init__(self, splitter: Splitter, hole_cost: float) -> None:
        self.uses: dict[Rule, int] = {}
        self._splitter, self._hole_cost = splitter, hole_cost
        self._uses_of_question: Counter[str] = Counter()
        self._parts_of: dict[Rule, list[Rule]] = {}
        self._rules_with: dict[Rule, dict[Rule, Rule]] = defaultdict(dict)  # for each part: the rest of each rule
        self._parts_leaving: dict[Rule, set[Rule]] = defaultdict(set)  # for each rest
        self._changed: set[Rule] = set()  # the parts whose priority may have risen
        self._queue: list[tuple[float, Rule]] = []
        self._cost = cache(self._cost_of)

    def add(self, rule: Rule, uses: int) -> None:
        if rule not in self.uses:
            splits = dict(self._splitter.splits(rule))
            self._parts_of[rule] = list(splits)
            for part, rest in splits.items():
                self._rules_with[part][rule] = rest
                self._parts_leaving[rest].add(part)
            self._changed.update(splits, self._parts_leaving.get(rule, ()), [rule])
        self.uses[rule] = self.uses.get(rule, 0) + uses
        self._uses_of_question[rule.question] += uses

    def take_out_best_part(self) -> bool:
        """Split the rules that have the part of the highest priority. Return False if none saves anything."""
        for part in self._changed:
            priority, _ = self._taken_out(part)
            if priority:
                heappush(self._queue, (-priority, part))
        self._changed.clear()
        while self._queue:
            queued, part = heappop(self._queue)
            priority, rests = self._taken_out(part)
            if priority >= -queued:
                for rest, uses in [(rest, self._remove(rule)) for rule, rest in rests.items()]:
                    self.add(rest, uses)
                    self.add(part, uses)
                return True
            if priority:
                heappush(self._queue, (-priority, part))
        return False

    def _remove(self, rule: Rule) -> int:
        """Remove a rule, and return its uses."""
        for part in self._parts_of.pop(rule):
            del self._rules_with[part][rule]
        self._uses_of_question[rule.question] -= self.uses[rule]
        return self.uses.pop(rule)

    def _taken_out(self, part: Rule) -> tuple[float, dict[Rule, Rule]]:
        """Return a part's priority, and the rules that are shorter without it, each with its rest.

        The priority is 0 if it saves nothing. Otherwise common parts come first, since a longer part saves more by
        taking in a word that does not belong to it.
        """
        is_new = part not in self.uses
        # A form of only its holes, in their order, says nothing. `please [1] -> [1]` could drop any word.
        if is_new and part.form in HOLES:
            return 0.0, {}
        gain, rests, added, uses = 0.0, {}, {part}, 0
        for rule, rest in self._rules_with.get(part, {}).items():
            saved = self._cost(rule) - self._ambiguity(rest, self.uses[rule])
            if rest not in self.uses and rest not in added:
                saved -= self._cost(rest)
            if saved > 0:
                gain, uses, rests[rule] = gain + saved, uses + self.uses[rule], rest
                added.add(rest)
        gain -= is_new * self._cost(part) + self._ambiguity(part, uses)
        return (round(len(rests) * (gain / len(rests)) ** _WEIGHT_OF_SAVING, 6) if gain > 0 else 0.0), rests

    def _ambiguity(self, rule: Rule, uses: int) -> float:
        """Return what more uses of a rule add to the cost of telling it from the other rules with its words."""
        before = self.uses.get(rule, 0)
        rivals = self._uses_of_question.get(rule.question, 0) - before
        return _entropy(before + uses, rivals) - _entropy(before, rivals) if rivals else 0.0

    def _cost_of(self, rule: Rule) -> float:
        text = rule.question + rule.form
        return len(text) - (1 - self._hole_cost) * len(holes_in(text))


def _entropy(*counts: int) -> float:
    return sum(count * math.log(sum(counts) / count) for count in counts if count)
