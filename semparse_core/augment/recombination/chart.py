"""Parses a question with the induced rules. Any word may be passed over, at the price of its being unlinked."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from heapq import nlargest
from itertools import islice, product
from operator import itemgetter
from typing import NamedTuple

from semparse_core.augment.recombination.aligned import keys_of
from semparse_core.augment.recombination.new_names import NewNames
from semparse_core.augment.recombination.rules import WHOLE, Hole, Rule, Rules, hole_name
from semparse_core.augment.recombination.writing import adopted
from semparse_core.logic.tree import Tree, replaced

_MOST_WORDS = 40  # the work grows as their cube
_KEPT_FOR_A_SPAN, _KEPT_FOR_A_HOLE = 16, 6
_WIDEST_GAP = 2  # between two words of a rule that have no hole between them
_MOST_PLACINGS = 8  # of one rule in one question


class _Parse(NamedTuple):
    score: float  # relative to that of passing over all its words
    rule: Rule
    tree: Tree


class _Placed(NamedTuple):
    """A rule whose words have been found."""

    rule: Rule
    score: float
    places: tuple[int, ...]
    gaps: tuple[tuple[Hole, ...], ...]  # the holes before each word, and after the last


Filling = tuple[float, tuple[_Parse, ...]]  # a score, and a parse for each hole of a gap


class ChartParser:
    def __init__(self, rules: Rules) -> None:
        self._rules, self._new_names = rules, NewNames(rules)
        # The rules by their first word, or by None if they have only holes.
        self._by_word: dict[str | int | None, list[tuple[Rule, float]]] = defaultdict(list)
        for rule, score in rules.scored:
            self._by_word[next((item for item in rule.pattern if isinstance(item, str)), None)].append((rule, score))

    def parse(self, question: str, count: int) -> dict[str, float]:
        """Return the question's best forms, with their scores."""
        words = keys_of(question)
        if not 0 < len(words) <= _MOST_WORDS:
            return {}
        known = [scored for word in (None, *dict.fromkeys(words)) for scored in self._by_word.get(word, ())]
        placed = [
            _Placed(rule, score - sum(self._unlinked(words[place]) for place in places), places, _gaps(rule))
            for rule, score in (*known, *self._new_names.rules_for(question))
            for places in islice(_placings(rule.pattern, words, 0, False), _MOST_PLACINGS)
        ]
        forms: dict[str, float] = {}
        for parse in _Chart(placed, self._rules.kinds_of_slots).whole(len(words), 2 * count):
            if len(forms) < count and (form := self._rules.writer.form(parse.tree)):
                forms.setdefault(form, parse.score)
        return forms

    def _unlinked(self, word: str) -> float:
        return self._rules.unlinked.get(word, self._rules.never_unlinked)


class _Chart:
    """Finds the best parses of each span of one question, from the top down, and remembers them."""

    def __init__(self, placed_rules: Sequence[_Placed], kinds_of_slots: list[dict[int, float]]) -> None:
        self._kinds_of_slots = kinds_of_slots
        self._whole = [placed for placed in placed_rules if placed.rule.kind == WHOLE]
        # By the place where it must start and where it must end. A hole at either end leaves that open.
        self._by_ends: dict[tuple[int | None, int | None], list[_Placed]] = defaultdict(list)
        for placed in placed_rules:
            if placed.rule.kind != WHOLE:
                start = None if placed.gaps[0] else placed.places[0]
                end = None if placed.gaps[-1] else placed.places[-1] + 1
                self._by_ends[start, end].append(placed)
        self._within = cache(self._best_within)
        self._fillings = cache(self._best_fillings)

    def whole(self, length: int, count: int) -> list[_Parse]:
        return _best(self._applied(self._whole, 0, length, count), count)

    def _best_within(self, start: int, end: int) -> list[_Parse]:
        """Return the best parses that lie anywhere within a span."""
        if start == end:
            return []
        fitting = [placed for ends in product((start, None), (end, None)) for placed in self._by_ends.get(ends, ())]
        inner = [*self._within(start + 1, end), *self._within(start, end - 1)]
        return _best([*inner, *self._applied(fitting, start, end, _KEPT_FOR_A_SPAN)], _KEPT_FOR_A_SPAN)

    def _applied(self, placed_rules: Sequence[_Placed], start: int, end: int, count: int) -> list[_Parse]:
        """Return the best parses of a span that have one of these rules at the top."""
        found = []
        for rule, score, places, gaps in placed_rules:
            if places and not start <= places[0] <= places[-1] < end:
                continue
            gap_starts, gap_ends = (start, *(place + 1 for place in places)), (*places, end)
            spans = zip(gaps, gap_starts, gap_ends, strict=True)
            for fillings in product(*(self._fillings(holes, first, last) for holes, first, last in spans if holes)):
                found.append((score + sum(filling_score for filling_score, _ in fillings), rule, fillings))
        return [
            _Parse(score, rule, _built(rule, [parse for _, parses in fillings for parse in parses]))
            for score, rule, fillings in nlargest(count, found, key=itemgetter(0))
        ]

    def _best_fillings(self, holes: tuple[Hole, ...], start: int, end: int) -> list[Filling]:
        """Return the best ways to fill holes that follow one another with the words of a span."""
        found: list[Filling]
        if len(holes) == 1:
            kinds = self._kinds_of_slots[holes[0].slot]
            parses = [parse for parse in self._within(start, end) if parse.rule.kind in kinds]
            found = [(parse.score + kinds[parse.rule.kind], (parse,)) for parse in parses]
        else:
            found = [
                (first_score + later_score, (*first_parse, *later_parses))
                for middle in range(start + 1, end)
                for first_score, first_parse in self._fillings(holes[:1], start, middle)[:2]
                for later_score, later_parses in self._fillings(holes[1:], middle, end)[:2]
            ]
        distinct = {tuple(id(parse) for parse in filling[1]): filling for filling in found}
        return nlargest(_KEPT_FOR_A_HOLE, distinct.values(), key=itemgetter(0))


def _best(parses: list[_Parse], count: int) -> list[_Parse]:
    distinct: dict[Tree, _Parse] = {}
    for parse in sorted(parses, key=itemgetter(0), reverse=True):
        distinct.setdefault(parse.tree, parse)
    return list(distinct.values())[:count]


def _built(rule: Rule, fillers: Sequence[_Parse]) -> Tree:
    """Return the rule's tree, with the fillers' trees in its holes."""
    subtrees = {}
    for number, (hole, filler) in enumerate(zip(rule.holes, fillers, strict=True)):
        shared = dict(zip(filler.rule.variables, hole.variables, strict=True))
        subtrees[hole_name(number)] = adopted(filler.tree, shared, f"'{number}")
    return replaced(rule.tree, subtrees) if subtrees else rule.tree


def _gaps(rule: Rule) -> tuple[tuple[Hole, ...], ...]:
    gaps: list[tuple[Hole, ...]] = [()]
    for item in rule.pattern:
        if isinstance(item, str):
            gaps.append(())
        else:
            gaps[-1] += (rule.holes[item],)
    return tuple(gaps)


def _placings(pattern: Sequence[str | int], words: list[str], start: int, is_near: bool) -> Iterator[tuple[int, ...]]:
    """Yield each way to find the pattern's words from `start` on, with at least a word left for each hole.

    With `is_near`, the next word must come soon, since no hole lies before it.
    """
    if not pattern:
        if start <= len(words):
            yield ()
    elif isinstance(pattern[0], int):
        yield from _placings(pattern[1:], words, start + 1, False)
    else:
        for place in range(start, min(len(words), start + _WIDEST_GAP + 1) if is_near else len(words)):
            if words[place] == pattern[0]:
                yield from ((place, *rest) for rest in _placings(pattern[1:], words, place + 1, True))
