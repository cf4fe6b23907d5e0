"""Makes new pairs by putting other phrases, drawn from the grammar, into the derivations of the examples."""

import math
from collections.abc import Sequence
from functools import cache
from itertools import accumulate
from random import Random

from semparse_core.augment.contract import Pair
from semparse_core.augment.recombination.flat.grammar import FlatGrammar
from semparse_core.augment.recombination.flat.rules import WHOLE, Derivation, Rule, Slot, filled
from semparse_core.augment.recombination.writing import GROWTH
from semparse_core.data.words import is_spaced_word, pieces
from semparse_core.logic.languages import LANGUAGES

_FLATTENING = 0.5  # the power of a rule's chance, so that rare and unseen combinations come more often
_LENGTHENED = 0.3  # the share of samples that get several swaps, of which each makes the form longer
_SWAPS = 5  # that such a sample tries
_DEEPEST_PHRASE = 4


class FlatPhrases:
    def __init__(self, examples: Sequence[Pair], language: str) -> None:
        self._grammar = grammar = FlatGrammar.learn(examples, language)
        self._derivation = cache(grammar.derivation)
        self._wordings = _wordings([question for question, _ in examples])
        self._most_words = GROWTH * max(len(pieces(question)) for question, _ in examples)
        self._most_tokens = GROWTH * max(len(LANGUAGES[language].tokens(form)) for _, form in examples)
        self._choices = {
            slot: (list(scores), list(accumulate(math.exp(_FLATTENING * score) for score in scores.values())))
            for slot, scores in grammar.model.of_rules.items()
        }

    def swapped(self, example: Pair, generator: Random) -> Pair | None:
        """Return the example with another phrase, or None if the grammar does not explain it or the swap failed.

        A swap fails where the new question would be read otherwise, as a list is that gets `twice` after it.
        """
        if (derivation := self._derivation(example)) is None:
            return None
        lengthens, pair = generator.random() < _LENGTHENED, None
        least_tokens = len(self._built(derivation).form) if lengthens else 0
        for _ in range(_SWAPS if lengthens else 1):
            other = self._with_other_phrase(derivation, WHOLE, generator)
            built = other and self._built(other)
            if other and built and len(built.form) > least_tokens and self._is_sound(built):
                derivation, pair, least_tokens = other, built, len(built.form)
        return pair and (self._question(pair), self._grammar.written(pair.form))

    def _with_other_phrase(self, derivation: Derivation, slot: Slot, generator: Random) -> Derivation | None:
        """Replace a uniformly chosen phrase. The whole question is replaced only if it holds no phrase."""
        rule, children = derivation
        sizes = [len(list(child.uses())) for child in children]
        own = int(slot != WHOLE or not children)
        [hole] = generator.choices([*range(len(children)), None], [*sizes, own])
        if hole is None:
            return self._drawn(slot, generator, _DEEPEST_PHRASE)
        child = self._with_other_phrase(children[hole], (rule, hole), generator)
        return child and Derivation(rule, (*children[:hole], child, *children[hole + 1 :]))

    def _drawn(self, slot: Slot, generator: Random, depth: int) -> Derivation | None:
        """Draw a phrase for a slot. Return None if it turns out deeper than `depth`."""
        if not depth:
            return None
        rules, totals = self._choices[slot]
        [rule], children = generator.choices(rules, cum_weights=totals), []
        for hole in range(len(self._grammar.rules[rule].holes)):
            if (child := self._drawn((rule, hole), generator, depth - 1)) is None:
                return None
            children.append(child)
        return Derivation(rule, tuple(children))

    def _built(self, derivation: Derivation) -> Rule:
        (question, form), parts = self._grammar.rules[derivation.rule], list(map(self._built, derivation.children))
        return Rule(filled(question, [part.question for part in parts]), filled(form, [part.form for part in parts]))

    def _is_sound(self, pair: Rule) -> bool:
        """Return whether a pair is not too long, and its form is that of its question's best parse."""
        if len(pair.question) > self._most_words or len(pair.form) > self._most_tokens:
            return False
        parses = self._grammar.chart.parses(pair.question, self._grammar.model.score)
        return bool(parses) and parses[0].form == pair.form

    def _question(self, pair: Rule) -> str:
        return "".join(self._wordings[word] for word in self._grammar.words.decoded(pair.question)).strip()


def _wordings(questions: Sequence[str]) -> dict[str, str]:
    """Return each word as it is typed, after its white space. A first word may owe its capital to its place."""
    wordings: dict[str, str] = {}
    for question in questions:
        end = 0
        for piece in pieces(question):
            if end:  # a word that follows a mark, as in `jump,walk`, needs a space elsewhere
                gap = " " if is_spaced_word(piece[0]) else question[end : piece.start()]
                wordings[piece[0].casefold()] = gap + piece[0]
            else:
                wordings.setdefault(piece[0].casefold(), f" {piece[0]}")
            end = piece.end()
    return wordings
