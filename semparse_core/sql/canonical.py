"""The canonical form of a query in the language `sql`, by which two are compared. It is made from sqlglot's tree."""

import sys
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping
from itertools import pairwise

import sqlglot
from sqlglot import exp
from sqlglot.dialects.sqlite import SQLite
from sqlglot.errors import ParseError, SqlglotError
from sqlglot.optimizer.scope import Scope, traverse_scope

from semparse_core.logic.canonical import sort_conjuncts
from semparse_core.logic.tree import Tree
from semparse_core.logic.variables import with_canonical_variables

_OPTIONAL = {"(", ")", ";", "as", "asc", "inner", "outer"}
_SYNONYMS = {"<>": "!=", "==": "="}
_MOST_DOUBLINGS = 6
_TYPE_NAMES = {word.lower() for word, kind in SQLite.Tokenizer.KEYWORDS.items() if kind in SQLite.Parser.TYPE_TOKENS}
_TOKENS_OF_A_SHALLOW_QUERY = 50
_FRAMES_FOR_DEEP_QUERIES = 5000  # sqlglot takes about 25 for each bracket


def canonical_query(text: str, tokens: Collection[str], renamed: bool) -> "Tree | None":
    """Return the query's canonical tree, or None if sqlglot cannot read it, or would take too long.

    With `renamed`, the aliases of tables count as variables, whose names do not matter.
    """
    if is_slow_to_parse(tokens):
        return None
    try:
        statements = parse_statements(text, "sqlite")
        aliases = set().union(*map(table_aliases, statements)) if renamed else set()
        variables = dict(pair for statement in statements for pair in alias_variables(statement, aliases))
        tree = ("statements", *(_tree(statement, variables) for statement in statements))
        canonical = with_canonical_variables(tree, dict.fromkeys(variables.values()), sort_conjuncts)
    except (SqlglotError, RecursionError):
        return None
    # sqlglot rewrites some functions, so the words themselves must agree too.
    words = sorted(word for word in folded(tokens) if word not in _OPTIONAL and word not in aliases)
    return canonical, tuple(words)


def folded(tokens: Collection[str]) -> list[str]:
    """Return the tokens in one letter case and one spelling, except inside quotes."""
    return [token if token[-1] in "'\"`]" else _SYNONYMS.get(token, token.lower()) for token in tokens]


def is_slow_to_parse(tokens: Collection[str]) -> bool:
    return _doublings(folded(tokens)) > _MOST_DOUBLINGS


def _doublings(words: list[str]) -> int:
    """Return how many times sqlglot's work on the query doubles.

    It reads some things twice: what follows a JOIN without ON, and what is inside LIMIT (...), date(...) or
    an array.
    """
    counts, is_read_twice, deepest = Counter(words), [], 0
    for before, word in pairwise(["", *words]):
        if word in ("(", "["):
            is_read_twice.append(word == "[" or before == "limit" or before in _TYPE_NAMES)
            deepest = max(deepest, sum(is_read_twice))
        elif word in (")", "]") and is_read_twice:
            is_read_twice.pop()
    return deepest + max(0, counts["join"] - counts["on"] - counts["using"] - counts["natural"])


def parse_statements(text: str, dialect: str) -> list[exp.Expression]:
    """Return sqlglot's tree of each statement. Raise SqlglotError unless it can read them all."""
    if len(text.split()) > _TOKENS_OF_A_SHALLOW_QUERY:
        sys.setrecursionlimit(max(sys.getrecursionlimit(), _FRAMES_FOR_DEEP_QUERIES))
    statements = [node for node in sqlglot.parse(text, read=dialect) if isinstance(node, exp.Expression)]
    if not statements or not all(map(_is_whole, statements)):
        raise ParseError("it is not a whole statement")
    return statements


def _is_whole(statement: exp.Expression) -> bool:
    selects = statement.find_all(exp.Select)
    return not isinstance(statement, exp.Command) and all(select.expressions for select in selects)


def table_aliases(statement: exp.Expression, fold: Callable[[str], str] = str.lower) -> set[str]:
    """Return the aliases of its tables, except any that is also a table's name."""
    named = {fold(alias.name) for alias in statement.find_all(exp.TableAlias) if alias.name}
    return named - {fold(table.name) for table in statement.find_all(exp.Table)}


def alias_variables(
    statement: exp.Expression, aliases: Collection[str], fold: Callable[[str], str] = str.lower
) -> Iterator[tuple[int, str]]:
    """Yield the id of each mention of an alias, with its variable. Two scopes that use one name get two variables."""
    if not aliases:
        return
    scopes = traverse_scope(statement)
    if not isinstance(statement, exp.Query):  # sqlglot lists only the queries inside an UPDATE or a DELETE
        scopes.append(Scope(statement))
    declared: dict[tuple[int, str], str] = {}
    for scope in scopes:
        # The scope of a join in brackets is the join's first table.
        first_table = [scope.expression] if isinstance(scope.expression, exp.Table) else []
        for source in (*first_table, *scope.tables, *scope.derived_tables, *scope.udtfs, *scope.ctes):
            if (name := fold(source.alias)) in aliases:
                variable = declared[id(scope.expression), name] = f"${id(scope.expression)}.{name}"
                yield id(source.args["alias"].this), variable
    for scope in scopes:
        for column in scope.find_all(exp.Column):
            keys = ((id(visible.expression), fold(column.table)) for visible in _visible_scopes(scope))
            if key := next((key for key in keys if key in declared), None):
                yield id(column.args["table"]), declared[key]


def _visible_scopes(scope: Scope) -> Iterator[Scope]:
    """Yield the scopes whose tables this one sees, innermost first. A subquery in FROM does not see those beside it."""
    yield scope
    while scope.parent:
        if not scope.is_derived_table:
            yield scope.parent
        scope = scope.parent


def _tree(node: object, variables: Mapping[int, str]) -> Tree:
    """Return a node of sqlglot's as a tree, without what does not change its meaning."""
    if isinstance(node, list):
        return ("list", *(_tree(item, variables) for item in node))
    if not isinstance(node, exp.Expression):
        return repr(node).lower()
    if isinstance(node, exp.Paren):  # the tree holds the precedence
        return _tree(node.this, variables)
    if isinstance(node, exp.And | exp.Or):
        operands: list[Tree] = []
        for operand in (_tree(side, variables) for side in node.flatten()):
            operands += operand[1:] if operand[:1] == (node.key,) else [operand]
        return (node.key, *operands)
    if isinstance(node, exp.Literal):
        return (node.key, repr(node.this) if node.is_string else node.this)
    if isinstance(node, exp.Identifier):
        return variables.get(id(node)) or (repr(node.name) if node.quoted else node.name.lower())
    given = {name: value for name, value in node.args.items() if value not in (None, False, [])}
    if isinstance(node, exp.Join) and node.kind in ("INNER", "OUTER"):
        del given["kind"]
    return (node.key, *((f"{name}=", _tree(given[name], variables)) for name in sorted(given)))
