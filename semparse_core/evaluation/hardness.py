"""Spider's levels of hardness, which count the clauses and the parts of a query.

They are counted as Spider's scorer counts them, oddities included, so that figures compare with published ones.
"""

from collections.abc import Iterator
from functools import lru_cache

import sqlglot
from sqlglot import exp

from semparse_core.sql.language import sql_language

LEVELS = ("easy", "medium", "hard", "extra")


@lru_cache(maxsize=4096)
def hardness(query: str, language: str = "sql") -> str | None:
    """Return the query's level, or None if it cannot be read.

    Only the first outermost SELECT is looked into. Any other counts as one nested query, whatever it holds.
    """
    try:
        tree = sqlglot.parse_one(query, read=sql_language(language).dialect)
    except (sqlglot.errors.SqlglotError, RecursionError):
        return None
    first = tree.unnest()
    is_compound, defined = isinstance(first, exp.SetOperation), len(first.ctes) if isinstance(first, exp.Query) else 0
    while isinstance(first, exp.SetOperation):
        first = first.this.unnest()
    if not isinstance(first, exp.Select):
        return None
    tests = [_clause(first, "where"), _clause(first, "having"), *(join.args.get("on") for join in _joins(first))]
    nodes = [node for test in tests for node in _outer_nodes(test)]
    clauses = sum(bool(first.args.get(name)) for name in ("where", "group", "order", "limit"))
    clauses += len(_joins(first)) + sum(isinstance(node, exp.Or | exp.Like | exp.ILike) for node in nodes)
    nested = is_compound + defined + sum(isinstance(node, exp.Select | exp.SetOperation) for node in nodes)
    return _level(clauses, _plurals(first), nested)


def _level(clauses: int, plurals: int, nested: int) -> str:
    if nested:
        return "hard" if nested == 1 and clauses <= 1 and not plurals else "extra"
    if clauses <= 1 and not plurals:
        return "easy"
    if clauses <= 2 and clauses + plurals <= 3 and plurals <= 2:
        return "medium"
    return "hard" if (clauses <= 2 and plurals > 2) or (clauses == 3 and plurals <= 2) else "extra"


def _plurals(select: exp.Select) -> int:
    """Count which of these it has several of: aggregates, selected columns, conditions and keys to group by."""
    where, having = _conditions(_clause(select, "where")), _conditions(_clause(select, "having"))
    group, order = select.args.get("group"), select.args.get("order")
    keys = group.expressions if group else []
    aggregates = sum(isinstance(_leftmost(column), exp.AggFunc) for column in [*select.expressions, *keys])
    aggregates += sum(isinstance(node, exp.AggFunc) for node in _outer_nodes(order))
    # In WHERE and HAVING the scorer counts negations in place of aggregates, and in HAVING also each AND and OR.
    aggregates += sum(map(_is_negated, [*where, *having])) + len(having[1:])
    return sum(count > 1 for count in (aggregates, len(select.expressions), len(where), len(keys)))


def _clause(select: exp.Select, name: str) -> exp.Expr | None:
    clause = select.args.get(name)
    return clause.this if clause else None


def _joins(select: exp.Select) -> list[exp.Join]:
    return select.args.get("joins") or []


def _outer_nodes(node: exp.Expr | None) -> Iterator[exp.Expr]:
    """Yield an expression's nodes, with each nested query as a single one."""
    if node:
        yield from node.walk(prune=lambda inner: isinstance(inner, exp.Select | exp.SetOperation))


def _conditions(test: exp.Expr | None) -> list[exp.Expr]:
    """Return the conditions that AND and OR join."""
    conditions, waiting = [], [test] if test else []
    while waiting:
        node = waiting.pop().unnest()
        if isinstance(node, exp.Connector):
            waiting += [node.left, node.right]
        else:
            conditions.append(node)
    return conditions


def _is_negated(condition: exp.Expr) -> bool:
    return isinstance(condition, exp.Not) or bool(condition.args.get("negate"))


def _leftmost(column: exp.Expr) -> exp.Expr:
    """Return the term that a selected column starts with."""
    while isinstance(column, exp.Alias | exp.Paren | exp.Binary):
        column = column.this
    return column
