"""Zhao and Huang (2015): typed shift-reduce parsing, trained by a latent-variable, max-violation perceptron."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from heapq import nlargest
from operator import itemgetter
from typing import Any, NamedTuple

from semparse_core.families.symbolic.chart import Gold, Rule
from semparse_core.families.symbolic.config import GOLD_BEAM_SIZE, MARGIN, TRAINING_BEAM_SIZE
from semparse_core.families.symbolic.meanings import Feature, Meaning, Meanings
from semparse_core.families.symbolic.model import Category, Leaf, Scorer
from semparse_core.families.symbolic.parser import Example, Grammar, Lesson
from semparse_core.families.symbolic.triggers import ENTITY, FUNCTION, RELATION, SET, Trigger, call, lambdas
from semparse_core.logic.lambda_terms import AND, Term

# A type is a list of words: its arguments, and then its result.
_TYPES = {ENTITY: ENTITY, SET: SET, FUNCTION: f"{ENTITY} {ENTITY}", RELATION: f"{ENTITY} {SET}"}
_LEFT_APPLIES, _RIGHT_APPLIES = Meaning(lambdas(2, call(1, 0))), Meaning(lambdas(2, call(0, 1)))
_CONJOINED = Meaning(lambdas(3, (AND, call(2, 0), call(1, 0))))
_DEEPEST_STACK = 8
_WIDEST_BEAM = 256


class TypeRules:
    roots: Sequence[Category] = (ENTITY, SET)

    @staticmethod
    @cache
    def binary(left: Category, right: Category) -> Sequence[Rule]:
        rules = [Rule((("reduce", "and"),), _CONJOINED, SET)] if left == right == SET else []
        for name, function, other, combinator in (
            ("left", left, right, _LEFT_APPLIES),
            ("right", right, left, _RIGHT_APPLIES),
        ):
            argument, _, result = function.partition(" ")
            if result and _TYPES[argument] == other:
                rules.append(Rule((("reduce", name, function),), combinator, result))
        return rules

    @staticmethod
    def unary(category: Category) -> Sequence[Rule]:
        return ()


class Stack(NamedTuple):
    """Its top item, over the rest. The head is the word whose meaning took the item's last argument."""

    type: str
    meaning: Any
    head: str
    head_word: str
    below: Any
    depth: int


class State(NamedTuple):
    score: float
    stack: Stack
    place: int
    has_skipped: bool  # just now, after which a reduction would only repeat one that could have come first
    features: Sequence[Feature]
    before: "State | None"

    def path(self) -> Iterator["State"]:
        state: State | None = self
        while state:
            yield state
            state = state.before


_FLOOR = Stack("", None, "", "", None, 0)
_EMPTY = _FLOOR._replace(below=_FLOOR._replace(below=_FLOOR))


class Search:
    """A skip counts as two steps, so that every parse of a question ends at the same one."""

    def __init__(self, scorer: Scorer, meanings: Meanings, leaves: Sequence[Leaf], gold: Gold | None = None) -> None:
        self._scorer, self._meanings, self._gold = scorer, meanings, gold
        self._leaves = defaultdict(list)
        for leaf in leaves:
            self._leaves[leaf.start].append(leaf)
        self._empty = [scorer.empty_features(place) for place in range(len(scorer.words))]

    def beams(self, size: int) -> list[list[State]]:
        """Of each step. The last holds whole parses, or nothing."""
        length, scorer = len(self._scorer.words), self._scorer
        last, beams = 2 * length, []
        waiting: list[list[State]] = [[] for _ in range(last + 3)]
        waiting[0].append(State(0.0, _EMPTY, 0, False, (), None))
        for step in range(last + 1):
            beams.append(self._distinct(waiting[step], size))
            for state in beams[-1] if step < last else ():
                if state.place < length:
                    self._skip(state, waiting[step + 2])
                    self._shift(state, waiting, step)
                elif state.stack.depth == 1 and state.stack.type in TypeRules.roots:
                    features = scorer.root_features(state.stack.type, state.stack.meaning)
                    waiting[last].append(
                        state._replace(score=state.score + scorer.score(features), features=features, before=state)
                    )
                if state.stack.depth > 1 and not state.has_skipped:
                    self._reduce(state, waiting[step + 1])
            waiting[last] = [state for state in waiting[last] if state.stack.depth == 1]
        return beams

    @staticmethod
    def _distinct(states: list[State], size: int) -> list[State]:
        kept: dict[tuple[Any, ...], State] = {}
        for state in nlargest(3 * size, states, key=itemgetter(0)):
            stack = state.stack
            key = (state.place, stack.meaning, stack.below.meaning, stack.below.below.meaning, state.has_skipped)
            kept.setdefault(key, state)
        return list(kept.values())[:size]

    def _skip(self, state: State, into: list[State]) -> None:
        if self._gold and self._leaves[state.place]:
            return
        word, top = self._scorer.classes[state.place], state.stack
        features = [*self._empty[state.place], ("skip", word, top.type), ("skip", word, top.head)]
        into.append(State(state.score + self._scorer.score(features), top, state.place + 1, True, features, state))

    def _shift(self, state: State, waiting: list[list[State]], step: int) -> None:
        scorer, top = self._scorer, state.stack
        for leaf in self._leaves[state.place] if top.depth < _DEEPEST_STACK else ():
            (kind, meaning), word = leaf.entry, scorer.classes[leaf.start]
            name = meaning.name
            own = [
                ("shift", kind, top.type),
                ("shift", kind, top.type, top.below.type),
                ("shifted", name, top.head),
                ("shifted", name, top.type, word),
            ]
            score = state.score + leaf.score + scorer.score(own) + scorer.meaning_score(meaning)
            stack = Stack(kind, meaning, name, word, top, top.depth + 1)
            waiting[step + 2 * (leaf.end - leaf.start) - 1].append(
                State(score, stack, leaf.end, False, own + leaf.features, state)
            )

    def _reduce(self, state: State, into: list[State]) -> None:
        scorer, right = self._scorer, state.stack
        left, coming = right.below, scorer.classes[state.place]
        for (label,), combinator, result in TypeRules.binary(left.type, right.type):
            meaning = self._meanings.combine(combinator, left.meaning, right.meaning)
            if self._gold and self._gold.use(meaning) is None:
                continue
            features = [
                label,
                (label, "over", left.below.type),
                (label, "before", coming),
                (label, "heads", left.head, right.head),
                (label, "left word", left.head_word),
                (label, "right word", right.head_word),
                (label, "left before", left.head, coming == " end"),
            ]
            change = (
                scorer.meaning_score(meaning) - scorer.meaning_score(left.meaning) - scorer.meaning_score(right.meaning)
            )
            head = right if combinator is _RIGHT_APPLIES else left
            stack = Stack(result, meaning, head.head, head.head_word, left.below, left.depth)
            into.append(
                State(state.score + scorer.score(features) + change, stack, state.place, False, features, state)
            )


class Tisp(Grammar):
    rules = TypeRules()

    def categorised(self, trigger: Trigger) -> Sequence[tuple[Category, Term]]:
        return [(" ".join([*trigger.arguments, trigger.result]), trigger.term)]

    def parse(self, scorer: Scorer, beam: int) -> list[tuple[float, Meaning]]:
        search = Search(scorer, self.meanings, self.known_leaves(scorer))
        while not (ends := search.beams(beam)[-1]) and beam < _WIDEST_BEAM:
            beam *= 4
        return [(state.score, state.stack.meaning) for state in ends if scorer.words]

    def learn(self, scorer: Scorer, example: Example) -> Lesson:
        beams = Search(scorer, self.meanings, self.known_leaves(scorer)).beams(TRAINING_BEAM_SIZE)
        was_right = bool(beams[-1]) and beams[-1][0].stack.meaning is example.meaning
        if was_right:
            gold, rival = beams[-1][0], next(iter(beams[-1][1:]), None)
            if rival is None or gold.score - rival.score > MARGIN:
                return Lesson(True)
            return Lesson(True, True, _features(scorer, gold), _features(scorer, rival))
        forced = self._forced(scorer, example, GOLD_BEAM_SIZE)
        if forced is None:
            return Lesson(False, is_reachable=False)
        beams = Search(scorer, self.meanings, self.known_leaves(scorer)).beams(TRAINING_BEAM_SIZE)
        violations = []
        for prefix in forced.path():
            is_whole = prefix is forced
            step = 2 * prefix.place - (0 if is_whole else prefix.stack.depth)
            rivals = (
                one for one in beams[step] if (one.place, one.stack.meaning) != (prefix.place, prefix.stack.meaning)
            )
            if rival := next(rivals, None):
                violations.append((rival.score - prefix.score, prefix, rival))
        if not violations or (worst := max(violations, key=itemgetter(0)))[0] < -MARGIN:
            return Lesson(False)
        return Lesson(False, True, _features(scorer, worst[1]), _features(scorer, worst[2]))

    def _forced(self, scorer: Scorer, example: Example, beam: int) -> State | None:
        """The best derivation of the gold form. A chart chooses its shifts, which a beam loses to dead ends."""
        if derivation := self.gold_derivation(scorer, example, beam):
            ends = Search(scorer, self.meanings, derivation.leaves, Gold(example.meaning)).beams(beam)[-1]
            return next((state for state in ends if state.stack.meaning is example.meaning), None)
        return None


def _features(scorer: Scorer, state: State) -> list[Feature]:
    features, stack = [feature for one in state.path() for feature in one.features], state.stack
    while stack.depth:
        features += scorer.meaning_features(stack.meaning)
        stack = stack.below
    return features
