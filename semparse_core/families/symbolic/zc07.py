"""Zettlemoyer and Collins (2007): a weighted CCG with relaxed combinators, whose lexicon is induced by GENLEX."""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import product
from typing import ClassVar

from semparse_core.families.symbolic.chart import Chart, Item, Rule, features_of
from semparse_core.families.symbolic.config import GOLD_BEAM_SIZE, MARGIN, TRAINING_BEAM_SIZE
from semparse_core.families.symbolic.meanings import Feature, Meaning
from semparse_core.families.symbolic.model import SKIP, Category, Scorer, Weights
from semparse_core.families.symbolic.parser import Example, Grammar, Update
from semparse_core.families.symbolic.triggers import ENTITY, FUNCTION, RELATION, SET, Trigger, call, lambdas
from semparse_core.logic.lambda_terms import AND, TRUE, Term, applied

# A category is an atom, or (result, slash, argument).
NP, N, FORWARD, BACKWARD = "NP", "N", "/", "\\"
_BEFORE_NOUN, _AFTER_NOUN = (N, FORWARD, N), (N, BACKWARD, N)
_ARGUMENTS = {ENTITY: NP, SET: N, FUNCTION: (NP, FORWARD, NP), RELATION: (_AFTER_NOUN, FORWARD, NP)}
_REVERSED, _COMPOSED, _CROSSED, _NULL_HEAD = ("reversed",), ("composed",), ("crossed",), ("null head",)

_ANYTHING = lambdas(1, TRUE)
# By whether the function is on the left.
_APPLY = {True: Meaning(lambdas(2, call(1, 0))), False: Meaning(lambdas(2, call(0, 1)))}
_COMPOSE = {True: Meaning(lambdas(3, call(2, call(1, 0)))), False: Meaning(lambdas(3, call(1, call(2, 0))))}
_WITHOUT_HEAD = Meaning(lambdas(1, call(0, _ANYTHING)))


class CombinatoryRules:
    roots: Sequence[Category] = (NP, N)

    @staticmethod
    @cache
    def binary(left: Category, right: Category) -> Sequence[Rule]:
        return [*_function_rules(left, right, is_left=True), *_function_rules(right, left, is_left=False)]

    @staticmethod
    @cache
    def unary(category: Category) -> Sequence[Rule]:
        is_modifier = category in (_BEFORE_NOUN, _AFTER_NOUN)
        return [Rule((_NULL_HEAD, (*_NULL_HEAD, category)), _WITHOUT_HEAD, N)] if is_modifier else []


def _function_rules(function: Category, other: Category, is_left: bool) -> Iterator[Rule]:
    """Yield the rules by which `function` takes its neighbour. One that goes against its slash gets a feature."""
    if isinstance(function, str):
        return
    result, slash, argument = function
    relaxed: tuple[Feature, ...] = () if (slash == FORWARD) == is_left else (_REVERSED, (*_REVERSED, function))
    if argument == other:
        yield Rule(relaxed, _APPLY[is_left], result)
    # Other compositions only derive again what application does.
    elif argument == N and other in (_BEFORE_NOUN, _AFTER_NOUN) and function not in (_BEFORE_NOUN, _AFTER_NOUN):
        crossed = (_CROSSED,) if other[1] != slash else ()
        yield Rule((_COMPOSED, *relaxed, *crossed), _COMPOSE[is_left], function)


class Zc07(Grammar):
    rules = CombinatoryRules()
    first_weights: ClassVar[Weights] = {
        **Grammar.first_weights,
        **dict.fromkeys([_REVERSED, _COMPOSED, _CROSSED, _NULL_HEAD], -1.0),
        SKIP: -2.0,
    }

    def categorised(self, trigger: Trigger) -> Sequence[tuple[Category, Term]]:
        arguments, result, term = trigger
        count = len(arguments)
        results: list[tuple[Category, Term]] = []
        lowered = [_lowered(kind, count - 1 - position) for position, kind in enumerate(arguments)]
        if result == ENTITY or (RELATION not in arguments and ENTITY not in arguments and count < 2):
            results.append((NP if result == ENTITY else N, applied(lambdas(count, call(term, *lowered)))))
        if result == SET:
            lowered = [_lowered(kind, count + 1 - position) for position, kind in enumerate(arguments)]
            modifier = applied(lambdas(count + 2, (AND, call(1, 0), call(term, *lowered, 0))))
            results.append((_AFTER_NOUN if count else _BEFORE_NOUN, modifier))
        # The first argument follows the word, or for a relation's may precede it. Later ones come before it.
        slashes = [[FORWARD, BACKWARD] if result == SET and arguments == (ENTITY,) else [FORWARD]]
        slashes += [[FORWARD if kind == FUNCTION else BACKWARD] for kind in arguments[1:]]
        return [
            (_taking(category, arguments, chosen), meaning)
            for category, meaning in results
            for chosen in product(*slashes[:count])
        ]

    def parse(self, scorer: Scorer, beam: int) -> list[tuple[float, Meaning]]:
        return [(item.rank, item.meaning) for item in self._derivations(scorer, beam)]

    def learn(self, scorer: Scorer, example: Example) -> Update:
        derivations = self._derivations(scorer, TRAINING_BEAM_SIZE)
        was_right = bool(derivations) and derivations[0].meaning is example.meaning
        if was_right:
            gold: Item | None = derivations[0]
        elif gold := self.gold_derivation(scorer, example, GOLD_BEAM_SIZE):
            derivations = self._derivations(scorer, TRAINING_BEAM_SIZE)
        if gold is None:
            return Update(False, is_reachable=False)
        rival = next((item for item in derivations if item.meaning is not example.meaning), None)
        if rival is None or gold.rank - rival.rank > MARGIN:
            return Update(was_right)
        return Update(was_right, True, features_of(gold), features_of(rival))

    def _derivations(self, scorer: Scorer, beam: int) -> list[Item]:
        def empty(position: int) -> list[Feature]:
            """Return the features of leaving out a word. One that training never left out costs a skip too."""
            return [*scorer.empty_features(position), *([] if scorer.classes[position] in self.empty_words else [SKIP])]

        return Chart(scorer, self.rules, self.meanings, beam).parse(self.known_leaves(scorer), empty)


def _lowered(kind: str, variable: int) -> Term:
    """Return the argument to pass to a trigger. A relation arrives as a modifier, and is made a plain relation."""
    return lambdas(2, call(variable + 2, 1, _ANYTHING, 0)) if kind == RELATION else variable


def _taking(category: Category, arguments: Sequence[str], slashes: Sequence[str]) -> Category:
    """Return the category of a function that takes these arguments, from these sides, and gives `category`."""
    for kind, slash in reversed(list(zip(arguments, slashes, strict=True))):
        category = (category, slash, _ARGUMENTS[kind])
    return category
