"""Where a wrong prediction departs from its gold form."""

import re
from collections.abc import Container
from difflib import SequenceMatcher
from itertools import pairwise
from typing import NamedTuple

from semparse_core.evaluation.matching import match
from semparse_core.logic.canonical import is_unordered, sort_conjuncts
from semparse_core.logic.languages import LAMBDA, LANGUAGES, Language
from semparse_core.logic.tree import Tree, is_constant, tree_tokens

CAUSES = ("entity", "predicate", "structure", "gold defect")


class Piece(NamedTuple):
    text: str
    differs: bool


class FormDiff(NamedTuple):
    gold: list[Piece]
    prediction: list[Piece]
    reordered: bool  # both are shown with their conjuncts sorted


def diff_forms(gold: str, prediction: str, language: str = LAMBDA) -> FormDiff:
    """The order of conjuncts is no error, so both are sorted where that leaves less to mark."""
    rules = LANGUAGES[language]
    candidates = [FormDiff(*_marked(gold, prediction, rules), reordered=False)]
    expected, predicted = rules.tree(rules.tokens(gold)), rules.tree(rules.tokens(prediction))
    if expected is not None and predicted is not None:
        first, second = (rules.write(rules.tokens_of(sort_conjuncts(tree))) for tree in (expected, predicted))
        candidates.append(FormDiff(*_marked(first, second, rules), reordered=True))
    return min(candidates, key=lambda diff: _marked_tokens(diff, rules))


def error_kind(gold: str, prediction: str, language: str = LAMBDA) -> str:
    rules = LANGUAGES[language]
    expected, predicted = rules.tokens(gold), rules.tokens(prediction)
    if not predicted:
        return "no output"
    if rules.canonical(gold, renamed=False) is not None and rules.canonical(prediction, renamed=False) is None:
        return "ill-formed"
    if match(gold, prediction, language).renamed:
        return "variable names"
    if len(expected) == len(predicted) and sum(map(str.__ne__, expected, predicted)) == 1:
        return "one token"
    return "too short" if len(predicted) < len(expected) else "too long" if len(predicted) > len(expected) else "other"


def error_cause(question: str, gold: str, prediction: str, known: Container[str] | None, language: str = LAMBDA) -> str:
    """One of CAUSES. `known` has the tokens of the training forms."""
    rules = LANGUAGES[language]
    expected, predicted = (rules.canonical(form, renamed=True) for form in (gold, prediction))
    tokens, said = rules.tokens(gold), question.casefold()
    unsayable = known is not None and any(
        one not in known and one.strip("'\"").casefold() not in said for one in tokens
    )
    if (
        unsayable
        or (rules.tree(tokens) is not None and _has_free_variable(expected))
        or (expected is not None and expected == predicted)
    ):
        return "gold defect"
    if expected is None or predicted is None:
        return "structure"
    if _outline(expected, keeps_heads=True) == _outline(predicted, keeps_heads=True):
        return "entity" if _constants(expected) != _constants(predicted) else "structure"
    return (
        "predicate" if _outline(expected, keeps_heads=False) == _outline(predicted, keeps_heads=False) else "structure"
    )


def _has_free_variable(renamed: "Tree | None") -> bool:
    """Renaming has put a space in every variable that is bound."""
    return any(re.fullmatch(r"\$\d+", atom) for atom in tree_tokens(renamed or ()))


def _constants(tree: Tree) -> list[str]:
    return [atom for atom in tree_tokens(tree) if is_constant(atom)]


def _outline(tree: Tree, keeps_heads: bool) -> str:
    """With each run of constants as one blank, and conjuncts in one order."""
    if isinstance(tree, str):
        return "_" if is_constant(tree) else tree
    parts = [_outline(child, keeps_heads) for child in tree[1:]]
    parts = [part for before, part in pairwise(["", *parts]) if (before, part) != ("_", "_")]
    is_list = is_unordered(str(tree[0]))
    return f"({tree[0] if keeps_heads or is_list else ''} {' '.join(sorted(parts) if is_list else parts)})"


def _marked(gold: str, prediction: str, rules: Language) -> tuple[list[Piece], list[Piece]]:
    blocks = SequenceMatcher(None, rules.tokens(gold), rules.tokens(prediction), autojunk=False).get_matching_blocks()
    return (
        _pieces(gold, {block.a + offset for block in blocks for offset in range(block.size)}, rules),
        _pieces(prediction, {block.b + offset for block in blocks for offset in range(block.size)}, rules),
    )


def _pieces(form: str, shared: set[int], rules: Language) -> list[Piece]:
    pieces: list[Piece] = []
    for position, (spaced, token) in enumerate(rules.spaced_tokens(form)):
        differs, space = position not in shared, " " if spaced else ""
        if pieces and pieces[-1].differs == differs:
            pieces[-1] = Piece(pieces[-1].text + space + token, differs)
        elif pieces and differs:  # the space before a marked piece is not marked
            pieces[-1:] = [Piece(pieces[-1].text + space, False), Piece(token, True)]
        else:
            pieces.append(Piece(space + token, differs))
    return pieces


def _marked_tokens(diff: FormDiff, rules: Language) -> int:
    return sum(len(rules.tokens(piece.text)) for piece in (*diff.gold, *diff.prediction) if piece.differs)
