"""Sorts wrong predictions into kinds, for the report."""

import re
from collections.abc import Container, Iterable
from itertools import pairwise

from semparse_core.evaluation.calls import CALL_ERRORS, compare_calls
from semparse_core.logic.canonical import is_unordered
from semparse_core.logic.languages import JSON, LAMBDA, LANGUAGES, is_sql
from semparse_core.logic.tree import Tree, is_constant, tree_tokens
from semparse_core.sql.aliases import plain_sql

# Each with what it means.
KINDS = {
    "entity": "Only a name or a value is wrong.",
    "predicate": "The shape is right, but a predicate, column, table or operator is not.",
    "structure": "A part is missing, added or misplaced, such as a condition or a join, or there is no whole form.",
    "gold defect": (
        "The gold form is at fault, and not the model: it has a typo or a free variable, does not parse, or does not "
        "run on the database."
    ),
    "variable names": "It means the same as the gold form, with other names for its variables or table aliases.",
}
_ANY_TOKENS = "tokens"  # the language whose forms need not parse
_SQL_CLAUSES = {"SELECT", "FROM", "JOIN", "WHERE", "AND", "OR", "GROUP", "HAVING", "ORDER", "LIMIT", ","}
_SQL_CLAUSES |= {"UNION", "INTERSECT", "EXCEPT"}


def kinds_of(languages: Iterable[str]) -> dict[str, str]:
    """Return the kinds of error that forms in these languages can have, each with what it means."""
    are_json = {language == JSON for language in languages}
    return (KINDS if are_json != {True} else {}) | (CALL_ERRORS if True in are_json else {})


def error_kind(
    gold: str, prediction: str, known: Container[str] | None, language: str = LAMBDA, gold_fails: bool = False
) -> str:
    """Return one of the language's kinds.

    `known` has the tokens of the training forms, and `gold_fails` says that the database refused the gold form.
    """
    if language == JSON:
        return compare_calls(gold, prediction).error or "wrong value"
    rules = LANGUAGES[language]
    if gold_fails or (language != _ANY_TOKENS and not rules.is_well_formed(gold)):
        return "gold defect"
    expected, predicted = (rules.canonical(form, renamed=True) for form in (gold, prediction))
    if expected is not None and expected == predicted:
        return "variable names"
    if is_sql(language):
        return "structure" if expected is None or predicted is None else _sql_kind(gold, prediction, language)
    tokens = rules.tokens(gold)
    has_typo = known is not None and any(_is_typo(token, known) for token in tokens)
    if has_typo or (rules.tree(tokens) is not None and _has_free_variable(expected)):
        return "gold defect"
    if expected is None or predicted is None:
        return "structure"
    if _outline(expected, keeps_heads=True) == _outline(predicted, keeps_heads=True):
        return "entity" if _constants(expected) != _constants(predicted) else "structure"
    if _outline(expected, keeps_heads=False) == _outline(predicted, keeps_heads=False):
        return "predicate"
    return "structure"


def _sql_kind(gold: str, prediction: str, language: str) -> str:
    sql = LANGUAGES[language]

    def without_values(tokens: list[str]) -> str:
        are_values = sql.value_positions(tokens)
        masked = [sql.masked_value if is_value else token for token, is_value in zip(tokens, are_values, strict=True)]
        return sql.key(sql.write(masked))

    def clauses(tokens: list[str]) -> list[str]:
        return [token.upper() for token in tokens if token.upper() in _SQL_CLAUSES]

    expected, predicted = (sql.tokens(plain_sql(form, language)) for form in (gold, prediction))
    if sql.key(sql.write(expected)) == sql.key(sql.write(predicted)):
        return "variable names"
    if without_values(expected) == without_values(predicted):
        return "entity"
    return "predicate" if clauses(expected) == clauses(predicted) else "structure"


def _is_typo(token: str, known: Container[str]) -> bool:
    """Tell whether a token is a known one with a stray mark. One that training merely lacks may be perfectly good."""
    return token not in known and token.strip(".,:;") in known


def _has_free_variable(renamed: "Tree | None") -> bool:
    """Tell whether a renamed tree has a free variable. Renaming has put a space in every bound one."""
    return any(re.fullmatch(r"\$\d+", atom) for atom in tree_tokens(renamed or ()))


def _constants(tree: Tree) -> list[str]:
    return [atom for atom in tree_tokens(tree) if is_constant(atom)]


def _outline(tree: Tree, keeps_heads: bool) -> str:
    """Write a tree's shape, with each run of constants as one blank, and with conjuncts in one order."""
    if isinstance(tree, str):
        return "_" if is_constant(tree) else tree
    parts = [_outline(child, keeps_heads) for child in tree[1:]]
    parts = [part for before, part in pairwise(["", *parts]) if (before, part) != ("_", "_")]
    is_list = is_unordered(str(tree[0]))
    return f"({tree[0] if keeps_heads or is_list else ''} {' '.join(sorted(parts) if is_list else parts)})"
