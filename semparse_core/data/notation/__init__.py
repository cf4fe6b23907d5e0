"""How questions and forms become the tokens that a sequence model reads and writes, and back.

Lambda calculus has the simple notation in `whole_words.py`, which is the place to start. Every other language has the
one in `spans.py`, which writes a literal piece by piece with `literal_text.py`.
"""

from collections.abc import Sequence
from typing import Any, TypeAlias

from semparse_core.base.errors import InputError
from semparse_core.data.notation.spans import SpanNotation
from semparse_core.data.notation.whole_words import WordNotation
from semparse_core.logic.languages import LAMBDA, LANGUAGES
from semparse_core.logic.spelling import Spelling
from semparse_core.logic.tree import Tree, read_forms, read_tree

Notation: TypeAlias = WordNotation | SpanNotation
Examples = Sequence[tuple[str, str]]


def learn_notation(examples: Examples, language: str, as_trees: bool = False) -> Notation:
    """Learn the notation for a language. With `as_trees`, a form's tokens spell its tree as an s-expression."""
    return WordNotation.learn(examples) if language == LAMBDA else SpanNotation.learn(examples, language, as_trees)


def stored_notation(stored: dict[str, Any]) -> Notation:
    """Rebuild a notation from its codec's JSON."""
    spelling = Spelling(**stored["spelling"])
    if "language" not in stored:
        return WordNotation(stored["copy_case"], spelling)
    inflects = stored.get("copies_inflections", False)
    return SpanNotation(
        stored["language"], stored["as_trees"], stored["copy_case"], stored["backslash"], spelling, inflects
    )


def form_items(notation: Notation, question: str, form: str) -> tuple[Tree, ...]:
    """Return the top-level trees and atoms of a form that `require_trees` has accepted."""
    return tuple(read_tree(["(", *notation.tokens(form, question), ")"]) or ())


def require_trees(examples: Examples, language: str, purpose: str) -> None:
    """Raise InputError unless every form is a tree. `purpose` names the setting that needs them to be."""
    forms = (form for _, form in examples)
    if language == LAMBDA:
        read_forms(forms, purpose)
        return
    for row, form in enumerate(forms, 1):
        if LANGUAGES[language].tree(LANGUAGES[language].tokens(form)) is None:
            raise InputError(
                f"{purpose} needs forms that are trees, and in the language {language} training example {row} is not "
                f"one: {form[:80]}. Correct the form, set the data set's `language`, or change that setting."
            )
