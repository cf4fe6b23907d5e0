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
from semparse_core.families.symbolic.parser import Example, Grammar, Update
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
    """A stack, as its top item and the stack below. The head is the word whose meaning took the last argument."""

    type: str
    meaning: Any
    head: str
    head_word: str
    below: Any
    depth: int


class State(NamedTuple):
    """The parser after an action, with that action's features and the state before it."""

    score: float
    stack: Stack
    position: int  # of the next word
    has_skipped: bool  # if so it may not reduce, since that reduction could have come before the skip
    features: Sequence[Feature]
    before: "State | None"

    def path(self) -> Iterator["State"]:
        state: State | None = self
        while state:
            yield state
            state = state.before


# The empty stack has blank items under it, so that features can always look three deep.
_FLOOR = Stack("", None, "", "", None, 0)
_EMPTY = _FLOOR._replace(below=_FLOOR._replace(below=_FLOOR))


class Search:
    """A shift-reduce beam search over one question. With `gold`, it builds only parts of that form.

    A skip counts as two steps, like a shift with its reduction, so that every parse ends at the same step.
    """

    def __init__(self, scorer: Scorer, meanings: Meanings, leaves: Sequence[Leaf], gold: Gold | None = None) -> None:
        self._scorer, self._meanings, self._gold = scorer, meanings, gold
        self._leaves = defaultdict(list)
        for leaf in leaves:
            self._leaves[leaf.start].append(leaf)
        self._empty = [scorer.empty_features(position) for position in range(len(scorer.words))]

    def beams(self, size: int) -> list[list[State]]:
        """Return the beam of each step. The last holds whole parses, or nothing."""
        length, scorer = len(self._scorer.words), self._scorer
        last, beams = 2 * length, []
        waiting: list[list[State]] = [[] for _ in range(last + 3)]
        waiting[0].append(State(0.0, _EMPTY, 0, False, (), None))
        for step in range(last + 1):
            beams.append(self._distinct(waiting[step], size))
            for state in beams[-1] if step < last else ():
                if state.position < length:
                    self._skip(state, waiting[step + 2])
                    self._shift(state, waiting, step)
                elif state.stack.depth == 1 and state.stack.type in TypeRules.roots:
                    features = scorer.root_features(state.stack.type, state.stack.meaning)
                    score = state.score + scorer.score(features)
                    waiting[last].append(state._replace(score=score, features=features, before=state))
                if state.stack.depth > 1 and not state.has_skipped:
                    self._reduce(state, waiting[step + 1])
            waiting[last] = [state for state in waiting[last] if state.stack.depth == 1]
        return beams

    @staticmethod
    def _distinct(states: list[State], size: int) -> list[State]:
        """Return the best states, with only one of any that agree on the position and the top three meanings."""
        kept: dict[tuple[Any, ...], State] = {}
        for state in nlargest(3 * size, states, key=itemgetter(0)):
            stack = state.stack
            key = (state.position, stack.meaning, stack.below.meaning, stack.below.below.meaning, state.has_skipped)
            kept.setdefault(key, state)
        return list(kept.values())[:size]

    def _skip(self, state: State, into: list[State]) -> None:
        if self._gold and self._leaves[state.position]:
            return
        word, top = self._scorer.classes[state.position], state.stack
        features = [*self._empty[state.position], ("skip", word, top.type), ("skip", word, top.head)]
        into.append(State(state.score + self._scorer.score(features), top, state.position + 1, True, features, state))

    def _shift(self, state: State, waiting: list[list[State]], step: int) -> None:
        scorer, top = self._scorer, state.stack
        if top.depth >= _DEEPEST_STACK:
            return
        for leaf in self._leaves[state.position]:
            (kind, meaning), word = leaf.entry, scorer.classes[leaf.start]
            name = meaning.name
            features = [
                ("shift", kind, top.type),
                ("shift", kind, top.type, top.below.type),
                ("shifted", name, top.head),
                ("shifted", name, top.type, word),
            ]
            score = state.score + leaf.score + scorer.score(features) + scorer.meaning_score(meaning)
            stack = Stack(kind, meaning, name, word, top, top.depth + 1)
            next_step = step + 2 * (leaf.end - leaf.start) - 1
            waiting[next_step].append(State(score, stack, leaf.end, False, features + leaf.features, state))

    def _reduce(self, state: State, into: list[State]) -> None:
        scorer, right = self._scorer, state.stack
        left, next_word = right.below, scorer.classes[state.position]
        for (label,), combinator, result in TypeRules.binary(left.type, right.type):
            meaning = self._meanings.combine(combinator, left.meaning, right.meaning)
            if self._gold and self._gold.use(meaning) is None:
                continue
            features = [
                label,
                (label, "over", left.below.type),
                (label, "before", next_word),
                (label, "heads", left.head, right.head),
                (label, "left word", left.head_word),
                (label, "right word", right.head_word),
                (label, "left before", left.head, next_word == " end"),
            ]
            change = (
                scorer.meaning_score(meaning) - scorer.meaning_score(left.meaning) - scorer.meaning_score(right.meaning)
            )
            head = right if combinator is _RIGHT_APPLIES else left
            stack = Stack(result, meaning, head.head, head.head_word, left.below, left.depth)
            score = state.score + scorer.score(features) + change
            into.append(State(score, stack, state.position, False, features, state))


class Tisp(Grammar):
    rules = TypeRules()

    def categorised(self, trigger: Trigger) -> Sequence[tuple[Category, Term]]:
        return [(" ".join([*trigger.arguments, trigger.result]), trigger.term)]

    def parse(self, scorer: Scorer, beam: int) -> list[tuple[float, Meaning]]:
        search = Search(scorer, self.meanings, self.known_leaves(scorer))
        while not (ends := search.beams(beam)[-1]) and beam < _WIDEST_BEAM:
            beam *= 4
        return [(state.score, state.stack.meaning) for state in ends if scorer.words]

    def learn(self, scorer: Scorer, example: Example) -> Update:
        beams = Search(scorer, self.meanings, self.known_leaves(scorer)).beams(TRAINING_BEAM_SIZE)
        was_right = bool(beams[-1]) and beams[-1][0].stack.meaning is example.meaning
        if was_right:
            gold, rival = beams[-1][0], next(iter(beams[-1][1:]), None)
            if rival is None or gold.score - rival.score > MARGIN:
                return Update(True)
            return Update(True, True, _features(scorer, gold), _features(scorer, rival))
        forced = self._forced(scorer, example, GOLD_BEAM_SIZE)
        if forced is None:
            return Update(False, is_reachable=False)
        beams = Search(scorer, self.meanings, self.known_leaves(scorer)).beams(TRAINING_BEAM_SIZE)
        # The update is at the step where the beam's best rival leads the gold derivation by the most.
        violations = []
        for prefix in forced.path():
            is_whole = prefix is forced
            step = 2 * prefix.position - (0 if is_whole else prefix.stack.depth)
            gold_top = (prefix.position, prefix.stack.meaning)
            rivals = (state for state in beams[step] if (state.position, state.stack.meaning) != gold_top)
            if rival := next(rivals, None):
                violations.append((rival.score - prefix.score, prefix, rival))
        if not violations:
            return Update(False)
        violation, prefix, rival = max(violations, key=itemgetter(0))
        if violation < -MARGIN:
            return Update(False)
        return Update(False, True, _features(scorer, prefix), _features(scorer, rival))

    def _forced(self, scorer: Scorer, example: Example, beam: int) -> State | None:
        """Return the gold form's best derivation. A chart chooses the shifts, since a beam would run into dead ends."""
        if derivation := self.gold_derivation(scorer, example, beam):
            ends = Search(scorer, self.meanings, derivation.leaves, Gold(example.meaning)).beams(beam)[-1]
            return next((state for state in ends if state.stack.meaning is example.meaning), None)
        return None


def _features(scorer: Scorer, state: State) -> list[Feature]:
    """Return the features of all the actions up to a state, and of the meanings on its stack."""
    features = [feature for earlier in state.path() for feature in earlier.features]
    stack = state.stack
    while stack.depth:
        features += scorer.meaning_features(stack.meaning)
        stack = stack.below
    return features
