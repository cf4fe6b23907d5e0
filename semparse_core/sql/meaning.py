"""A query's canonical tree, from sqlglot's syntax tree."""

import sys
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from itertools import pairwise

import sqlglot
from sqlglot import exp
from sqlglot.dialects.sqlite import SQLite
from sqlglot.errors import ParseError, SqlglotError

from semparse_core.logic.canonical import sort_conjuncts
from semparse_core.logic.tree import Tree
from semparse_core.logic.variables import with_canonical_variables

_OPTIONAL = {"(", ")", ";", "as", "asc", "inner", "outer"}
_SYNONYMS = {"<>": "!=", "==": "="}
_MOST_DOUBLINGS = 6
_TYPE_NAMES = {word.lower() for word, kind in SQLite.Tokenizer.KEYWORDS.items() if kind in SQLite.Parser.TYPE_TOKENS}
_FRAMES_FOR_DEEP_QUERIES = 5000  # sqlglot takes about 25 for each bracket


def canonical_query(text: str, tokens: Collection[str], renamed: bool) -> "Tree | None":
    """With `renamed`, the aliases of tables are its variables. None where sqlglot cannot read it, or not soon."""
    if _doublings(folded(tokens)) > _MOST_DOUBLINGS:
        return None
    if len(tokens) > 50:
        sys.setrecursionlimit(max(sys.getrecursionlimit(), _FRAMES_FOR_DEEP_QUERIES))
    try:
        statements = _parsed(text)
        aliases = set().union(*map(_aliases, statements)) if renamed else set()
        variables = dict(pair for statement in statements for pair in _variables(statement, aliases))
        tree = ("statements", *(_tree(statement, variables) for statement in statements))
        canonical = with_canonical_variables(tree, dict.fromkeys(variables.values()), sort_conjuncts)
    except (SqlglotError, RecursionError):
        return None
    # sqlglot rewrites some functions, so the words themselves must agree too.
    return (canonical, tuple(sorted(word for word in folded(tokens) if word not in _OPTIONAL and word not in aliases)))


def folded(tokens: Collection[str]) -> list[str]:
    """In one letter case and one spelling, except inside quotes."""
    return [token if token[-1] in "'\"`]" else _SYNONYMS.get(token, token.lower()) for token in tokens]


def _doublings(words: list[str]) -> int:
    """sqlglot reads some things twice: what follows a JOIN without ON, and what is inside LIMIT (...) or date(...)."""
    counts, is_read_twice, deepest = Counter(words), [], 0
    for before, word in pairwise(["", *words]):
        if word == "(":
            is_read_twice.append(before == "limit" or before in _TYPE_NAMES)
            deepest = max(deepest, sum(is_read_twice))
        elif word == ")" and is_read_twice:
            is_read_twice.pop()
    return deepest + max(0, counts["join"] - counts["on"] - counts["using"] - counts["natural"])


def _parsed(text: str) -> list[exp.Expression]:
    statements = [one for one in sqlglot.parse(text, read="sqlite") if isinstance(one, exp.Expression)]
    if not statements or not all(map(_is_whole, statements)):
        raise ParseError("it is not a whole statement")
    return statements


def _is_whole(statement: exp.Expression) -> bool:
    selects = statement.find_all(exp.Select)
    return not isinstance(statement, exp.Command) and all(select.expressions for select in selects)


def _aliases(statement: exp.Expression) -> set[str]:
    named = {alias.name.lower() for alias in statement.find_all(exp.TableAlias) if alias.name}
    return named - {table.name.lower() for table in statement.find_all(exp.Table)}


def _variables(statement: exp.Expression, aliases: Collection[str]) -> Iterator[tuple[int, str]]:
    """A variable for each mention of an alias, by the mention's id. Two scopes that use one name get two."""
    mentions = [one for one in statement.find_all(exp.Identifier) if one.name.lower() in aliases]
    declared: dict[tuple[int, str], str] = {}
    for one in mentions:
        if isinstance(one.parent, exp.TableAlias) and one.arg_key == "this":
            scope = one.find_ancestor(exp.Select) or statement
            yield id(one), declared.setdefault((id(scope), one.name.lower()), f"${id(scope)}.{one.name.lower()}")
    for one in mentions:
        if one.arg_key == "table":
            keys = ((id(scope), one.name.lower()) for scope in _visible_scopes(one))
            if variable := next((declared[key] for key in keys if key in declared), None):
                yield id(one), variable


def _visible_scopes(mention: exp.Expression) -> Iterator[object]:
    """Innermost first. A subquery in FROM does not see the tables beside it."""
    node, is_a_source = mention.parent, False
    while node is not None:
        if isinstance(node, exp.Select) or node.parent is None:
            if not is_a_source:
                yield node
            is_a_source = False
        if isinstance(node, exp.Subquery) and isinstance(node.parent, exp.From | exp.Join) and node.arg_key == "this":
            is_a_source = isinstance(node.this, exp.Query)
        node = node.parent


def _tree(node: object, variables: Mapping[int, str]) -> Tree:
    if isinstance(node, list):
        return ("list", *(_tree(item, variables) for item in node))
    if not isinstance(node, exp.Expression):
        return repr(node).lower()
    if isinstance(node, exp.Paren):  # the tree holds the precedence
        return _tree(node.this, variables)
    if isinstance(node, exp.And | exp.Or):
        sides = (_tree(side, variables) for side in node.flatten())
        return (node.key, *(part for side in sides for part in (side[1:] if side[:1] == (node.key,) else (side,))))
    if isinstance(node, exp.Literal):
        return (node.key, repr(node.this) if node.is_string else node.this)
    if isinstance(node, exp.Identifier):
        return variables.get(id(node)) or (repr(node.name) if node.quoted else node.name.lower())
    given = {name: value for name, value in node.args.items() if value not in (None, False, [])}
    if isinstance(node, exp.Join) and node.kind in ("INNER", "OUTER"):
        del given["kind"]
    return (node.key, *((f"{name}=", _tree(given[name], variables)) for name in sorted(given)))
