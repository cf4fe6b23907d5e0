"""Defines the three accuracies. Predictions are compared as they are, so an ill-formed one is wrong."""

from collections.abc import Hashable
from functools import lru_cache
from typing import NamedTuple

from semparse_core.logic.languages import LAMBDA, LANGUAGES, Language


class Match(NamedTuple):
    """Whether two forms are equal as tokens, as trees, and as trees whatever their variables are called."""

    string: bool
    tree: bool
    renamed: bool


@lru_cache(maxsize=16_384)
def meaning(rules: Language, form: str) -> Hashable:
    """Return a value that is equal for forms that match as trees.

    It is cached, since each evaluation on dev meets most of the last one's forms again.
    """
    tree = rules.canonical(form, renamed=False)
    return (None, *rules.tokens(form)) if tree is None else tree


def is_same_tree(gold: str, prediction: str, language: str) -> bool:
    """Return `match(...).tree`, without the work for the other two."""
    return meaning(LANGUAGES[language], gold) == meaning(LANGUAGES[language], prediction)


def match(gold: str, prediction: str, language: str = LAMBDA) -> Match:
    """Compare two forms in all three ways. If the gold has no tree, all three compare token for token."""
    rules = LANGUAGES[language]
    if rules.tokens(gold) == rules.tokens(prediction):
        return Match(True, True, True)

    def agree(renamed: bool) -> bool:
        expected = rules.canonical(gold, renamed)
        return expected is not None and expected == rules.canonical(prediction, renamed)

    same_tree = agree(renamed=False)
    return Match(string=False, tree=same_tree, renamed=same_tree or agree(renamed=True))
