"""Marks where a wrong prediction differs from its gold form."""

from difflib import SequenceMatcher
from typing import NamedTuple

from semparse_core.logic.languages import LAMBDA, LANGUAGES, Language


class Piece(NamedTuple):
    """A stretch of a form, and whether the other form lacks it."""

    text: str
    differs: bool


class FormDiff(NamedTuple):
    gold: list[Piece]
    prediction: list[Piece]
    reordered: bool  # both are shown with their conjuncts sorted


def diff_forms(gold: str, prediction: str, language: str = LAMBDA) -> FormDiff:
    """Mark the tokens in which two forms differ.

    The order of conjuncts is no error, so both forms are sorted where that leaves less to mark.
    """
    rules = LANGUAGES[language]
    candidates = [FormDiff(*_marked(gold, prediction, rules), reordered=False)]
    expected, predicted = rules.tree(rules.tokens(gold)), rules.tree(rules.tokens(prediction))
    if expected is not None and predicted is not None:
        first, second = (rules.write(rules.tokens_of(rules.sort_children(tree))) for tree in (expected, predicted))
        candidates.append(FormDiff(*_marked(first, second, rules), reordered=True))
    return min(candidates, key=lambda diff: _marked_tokens(diff, rules))


def _marked(gold: str, prediction: str, rules: Language) -> tuple[list[Piece], list[Piece]]:
    blocks = SequenceMatcher(None, rules.tokens(gold), rules.tokens(prediction), autojunk=False).get_matching_blocks()
    return (
        _pieces(gold, {block.a + offset for block in blocks for offset in range(block.size)}, rules),
        _pieces(prediction, {block.b + offset for block in blocks for offset in range(block.size)}, rules),
    )


def _pieces(form: str, shared: set[int], rules: Language) -> list[Piece]:
    """Cut a form into stretches, by whether their tokens' positions are among the `shared` ones."""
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
