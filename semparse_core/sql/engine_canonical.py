"""The canonical form of a query for an engine other than SQLite.

sqlglot's tree does not serve as one, since it is made for translating: it merges some functions and types, and has one
precedence of operators for all engines. So sqlglot only says what each name is, and the form keeps every token in its
place. It leaves out only what is known to make no difference on any engine.
"""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

from sqlglot import exp
from sqlglot.errors import SqlglotError

from semparse_core.logic.tree import Tree
from semparse_core.sql.canonical import alias_variables, table_aliases

_CLOSING = {"(": ")", "[": "]", "{": "}", "case": "end"}
_SEPARATORS = {
    *(",", ";", "select", "distinct", "from", "where", "group", "by", "having", "window", "qualify", "order", "limit"),
    *("offset", "fetch", "for", "union", "intersect", "except", "join", "left", "right", "full", "inner", "cross"),
    *("natural", "on", "using", "when", "then", "else", "as", "desc", "nulls", "set", "values", "returning", "with"),
}
_CONNECTIVES = ("or", "and")
# The operators whose precedence is the same on all engines, loosest first.
_COMPARISONS = {"=", "!=", "<", "<=", ">", ">="}
_LEVELS = (_COMPARISONS, {"+", "-"}, {"*", "/"})
_OPERATORS = set().union(*_LEVELS)
_PREFIXES = {"not", "binary", "interval", "prior", "all", "any", "some"}  # a bracket after one is not a call
# The operators that may bind less tightly than AND. Nothing is reordered around them.
_LOOSE = {
    "postgres": {":", ":=", "=>"},
    "mysql": {"xor", "||", "&&", ":="},
    "duckdb": {"->", "->>", ":", ":=", "=>"},
}
_LOOSE_ELSEWHERE = {"?"}.union(*_LOOSE.values())


@dataclass(frozen=True)
class Name:
    """What a name in a query stands for."""

    text: str  # as the engine compares it, or else its variable
    is_variable: bool
    declares: bool  # whether it gives an alias, so that AS may come before it


def names_by_position(
    statements: Sequence[exp.Expression], fold: Callable[[exp.Identifier], str], renamed: bool
) -> dict[int, Name]:
    """Return each name by where it starts in the text. With `renamed`, the aliases of tables are variables."""
    names = {}
    for statement in statements:
        identifiers = list(statement.find_all(exp.Identifier))
        for identifier, text in [(identifier, fold(identifier)) for identifier in identifiers]:
            identifier.set("this", text)
        variables = _variables(statement, identifiers) if renamed else {}
        for identifier in identifiers:
            parent, variable = identifier.parent, variables.get(id(identifier))
            is_table_alias = isinstance(parent, exp.TableAlias) and not isinstance(parent.parent, exp.CTE)
            declares = identifier.arg_key == ("this" if is_table_alias else "alias")
            if "start" in identifier.meta:
                names[identifier.meta["start"]] = Name(variable or identifier.name, variable is not None, declares)
    return names


def _variables(statement: exp.Expression, identifiers: Sequence[exp.Identifier]) -> Mapping[int, str]:
    """Return the variable of each mention of an alias, by its id. An alias with any doubtful mention keeps its name."""
    try:
        variables = dict(alias_variables(statement, table_aliases(statement, str), str))
    except SqlglotError:
        return {}
    # A bare alias may stand for a whole row, and a lateral subquery sees tables that sqlglot does not show it.
    doubtful = {
        identifier.name
        for identifier in identifiers
        if id(identifier) not in variables and not _is_qualified_column(identifier) and identifier.arg_key != "alias"
    }
    declared = [alias.name for alias in statement.find_all(exp.TableAlias)]
    if statement.find(exp.Lateral, exp.Unnest) or _has_correlated_source(statement):
        doubtful.update(name for name in declared if declared.count(name) > 1)
    return {
        id(name): variables[id(name)] for name in identifiers if id(name) in variables and name.name not in doubtful
    }


def _is_qualified_column(identifier: exp.Identifier) -> bool:
    return isinstance(identifier.parent, exp.Column) and identifier.arg_key == "this" and bool(identifier.parent.table)


def _has_correlated_source(statement: exp.Expression) -> bool:
    """Return whether a subquery in a join mentions a table from outside it. DuckDB makes that lateral unasked."""
    for source in (join.this for join in statement.find_all(exp.Join)):
        inside = {node.alias_or_name for node in source.find_all(exp.Table, exp.Subquery)}
        if any(column.table not in ("", *inside) for column in source.find_all(exp.Column)):
            return True
    return False


def tree_of_words(words: Sequence[str], engine: str) -> Tree:
    """Return the words as a tree, without the optional ones. Its `and` and `or` have still to be sorted.

    Keywords must be in lower case, and names and strings in quotes.
    """
    kept = [
        "!=" if word == "<>" else word
        for before, word, after in zip(["", *words], words, [*words[1:], ""], strict=False)
        if word != "asc" and (word, after) not in (("inner", "join"), (";", "")) and not _is_outer(before, word)
    ]
    return ("statement", *_Reader(_LOOSE.get(engine, _LOOSE_ELSEWHERE)).parts(_nested(iter(kept), "")))


def _is_outer(before: str, word: str) -> bool:
    return word == "outer" and before in ("left", "right", "full")


def _nested(words: Iterator[str], closing: str) -> list[Tree]:
    """Return the words up to `closing`. Each bracket and CASE is a tuple of its opening and what it holds."""
    items: list[Tree] = []
    for word in words:
        if word == closing:
            break
        items.append((word, *_nested(words, _CLOSING[word])) if word in _CLOSING else word)
    return items


@dataclass(frozen=True)
class _Reader:
    loose: Collection[str]

    def parts(self, items: Sequence[Tree]) -> list[Tree]:
        """Return the separators among the items, and the expressions between them."""
        parts: list[Tree] = []
        start = 0
        for index in (*_separators(items), len(items)):
            if index > start:
                parts.append(self._expression(items[start:index]))
            parts += items[index : index + 1]
            start = index + 1
        return parts

    def _expression(self, items: Sequence[Tree]) -> Tree:
        if len(items) == 1:
            return self._operand(items[0])
        if any(isinstance(item, str) and item in self.loose for item in items) or not items:
            return ("words", *map(self._item, items))
        for connective in _CONNECTIVES:
            if len(operands := _split(items, connective)) > 1:
                trees = map(self._expression, operands)
                nested = [tree[1:] if tree[:1] == (connective,) else (tree,) for tree in trees]
                return (connective, *(tree for operand in nested for tree in operand))
        if items[0] == "not":
            return ("not", self._expression(items[1:]))
        if _is_arithmetic(items):
            for level in _LEVELS:
                if places := [index for index, item in enumerate(items) if item in level]:
                    last = places[-1]
                    return (items[last], self._expression(items[:last]), self._expression(items[last + 1 :]))
        return ("words", *map(self._item, items))

    def _operand(self, item: Tree) -> Tree:
        """Return an item that is a whole operand, without its brackets if they hold one expression."""
        is_bracket = isinstance(item, tuple) and item[0] == "(" and len(item) > 1
        is_ordinal = is_bracket and len(item) == 2 and isinstance(item[1], str) and item[1].isdigit()
        return (
            self._expression(item[1:])
            if is_bracket and not is_ordinal and not _separators(item[1:])
            else self._item(item)
        )

    def _item(self, item: Tree) -> Tree:
        return item if isinstance(item, str) else (f"in {item[0]}", *self.parts(item[1:]))


def _separators(items: Sequence[Tree]) -> list[int]:
    """Return the indexes of the words that no expression can hold."""
    padded = ["", *items, ""]
    return [
        index
        for index, (before, item, after) in enumerate(zip(padded, items, padded[2:], strict=False))
        if item in _SEPARATORS
        and (item, after) not in (("distinct", "from"), ("with", "time"))
        and (before, item) not in (("distinct", "from"), ("within", "group"))
        and not (item in ("left", "right") and isinstance(after, tuple))
    ]


def _split(items: Sequence[Tree], connective: str) -> list[list[Tree]]:
    """Split the items at each AND or each OR. The AND of a BETWEEN does not count."""
    operands: list[list[Tree]] = [[]]
    open_betweens = 0
    for item in items:
        if item == connective and not open_betweens:
            operands.append([])
            continue
        open_betweens += (item == "between") - (item == "and" and open_betweens > 0)
        operands[-1].append(item)
    return operands


def _is_arithmetic(items: Sequence[Tree]) -> bool:
    """Return whether the items are simple operands between common operators, with at most one comparison."""
    places = [-1, *(index for index, item in enumerate(items) if item in _OPERATORS), len(items)]
    operands = (items[start + 1 : end] for start, end in pairwise(places))
    return sum(item in _COMPARISONS for item in items) <= 1 and all(map(_is_simple, operands))


def _is_simple(operand: Sequence[Tree]) -> bool:
    """Return whether it is one item, a qualified name or a call."""
    if len(operand) == 2:
        function, arguments = operand
        is_name = isinstance(function, str) and function.isidentifier() and function not in _PREFIXES
        return is_name and arguments[:1] == ("(",)
    return len(operand) % 2 == 1 and all(item == "." for item in operand[1::2])
