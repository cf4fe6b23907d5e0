"""Whether a query is well-formed for an engine other than SQLite.

sqlglot parses it. Since sqlglot forgives mistakes that no engine does, the tokens and its tree are checked as well.
"""

import logging
from collections.abc import Sequence
from itertools import accumulate, pairwise

from sqlglot import exp
from sqlglot.dialects import DuckDB, MySQL
from sqlglot.errors import SqlglotError

from semparse_core.sql.canonical import parse_statements
from semparse_core.sql.constructs import CHECKED_ENGINES, lacks_syntax
from semparse_core.sql.syntax import has_clauses_in_order
from semparse_core.sql.token_rules import TokenRules

# MySQL or MariaDB does not know these functions if a space comes before their bracket.
UNSPACED_FUNCTIONS = {
    *("ADDDATE", "BIT_AND", "BIT_OR", "BIT_XOR", "CAST", "COUNT", "CURDATE", "CURTIME", "DATE_ADD", "DATE_SUB"),
    *("EXTRACT", "GROUP_CONCAT", "MAX", "MID", "MIN", "NOW", "POSITION", "SESSION_USER", "STD", "STDDEV", "STDDEV_POP"),
    *("STDDEV_SAMP", "SUBDATE", "SUBSTR", "SUBSTRING", "SUM", "SYSDATE", "SYSTEM_USER", "TRIM", "VARIANCE", "VAR_POP"),
    *("VAR_SAMP", "CUME_DIST", "DENSE_RANK", "FIRST_VALUE", "JSON_ARRAYAGG", "JSON_OBJECTAGG", "LAG", "LEAD", "MEDIAN"),
    *("NTH_VALUE", "NTILE", "PERCENT_RANK", "PERCENTILE_CONT", "PERCENTILE_DISC", "RANK"),
}
_NEVER_NAMES = {
    *("SELECT", "FROM", "WHERE", "GROUP", "HAVING", "ORDER", "LIMIT", "UNION", "EXCEPT", "INTERSECT", "JOIN", "ON"),
    *("AS", "AND", "OR", "NOT", "IN", "IS", "LIKE", "ASC", "DESC", "DISTINCT", "ALL", "CASE", "WHEN", "THEN", "ELSE"),
    *("LEFT", "RIGHT", "INNER", "OUTER", "CROSS", "USING", "WITH", "TABLE", "COLUMN", "TO", "FOR", "CHECK", "NULL"),
}
_CLAUSES = {"FROM", "WHERE", "GROUP", "HAVING", "ORDER", "LIMIT", "UNION", "EXCEPT", "INTERSECT", "JOIN"}
_ENDERS = {"", ")", "]", ";", ",", "AND", "OR", "THEN", *_CLAUSES}
_NEED_MORE = {"(", ",", "SELECT", "DISTINCT", "AS", "BY", "ON", "IN", "BETWEEN", "OVER", "USING", *_CLAUSES}
_NEVER_TOGETHER = {("SELECT", "BY"), ("FROM", "SELECT"), ("FROM", "BY"), ("JOIN", "JOIN")}
_BEFORE_NO_DOT = _NEED_MORE | {"AND", "OR", "="}
_ALLOWED_PAIRS = {("(", ")"), ("(", "ORDER"), ("(", "WHERE"), ("DISTINCT", "FROM")}
_ALLOWED_IN_DUCKDB = {*((",", word) for word in _ENDERS - {",", "AND", "OR", "THEN", "JOIN"})} | {
    (word, "FROM") for word in ("(", "UNION", "EXCEPT", "INTERSECT")
}
_MUST_PRECEDE = {"GROUP": ("BY", "("), "ORDER": ("BY",)}
_DUCKDB_ONLY_KEYWORDS = {
    *("anti", "asof", "at", "by", "columns", "describe", "generated", "glob", "lambda", "map", "pivot", "pivot_longer"),
    *("pivot_wider", "positional", "qualify", "semi", "show", "struct", "summarize", "try_cast", "tuple", "unpack"),
    "unpivot",
}
_MARIADB_ONLY_KEYWORDS = {"current_role", "offset", "portion", "returning"}

logging.getLogger("sqlglot").setLevel(logging.ERROR)  # it warns of each query that it reads only in part


def reserved_words(rules: TokenRules) -> set[str]:
    """Return in lower case the words that must be quoted to be names. sqlglot has no such list for some engines."""
    own = set(rules.dialect.generator_class.RESERVED_KEYWORDS)
    if isinstance(rules.dialect, MySQL):
        return own | _MARIADB_ONLY_KEYWORDS
    return own or {*DuckDB().generator_class.RESERVED_KEYWORDS, "current_schema"} - _DUCKDB_ONLY_KEYWORDS


def has_a_known_mistake(tokens: Sequence[str], engine: str) -> bool:
    """Return whether the tokens show a mistake that sqlglot would pass over."""
    # Any word is a name after a dot, and except in MySQL as a column's alias.
    words = [token.upper() for token in tokens]
    for index, (before, after) in enumerate(zip(["", *words], [*words[1:], ""], strict=False)):
        is_alias = before == "AS" and after in (",", "FROM") and engine != "mysql"
        if (before == "." or is_alias) and words[index].isalpha():
            words[index] = "name"
    pairs = list(pairwise(["", *words, ""]))
    allowed = _ALLOWED_PAIRS | _ALLOWED_IN_DUCKDB if engine == "duckdb" else _ALLOWED_PAIRS
    return (
        any(before in _NEED_MORE and word in _ENDERS and (before, word) not in allowed for before, word in pairs)
        or any(before in _MUST_PRECEDE and word not in _MUST_PRECEDE[before] for before, word in pairs)
        or any(token in ("'", '"', "`") or token.startswith("/*") for token in tokens)
        or any(word == "." and before in _BEFORE_NO_DOT for before, word in pairs)
        or any(before == "." and word[:1] in ("", ".", "'") for before, word in pairs)
        or min(accumulate((word == "(") - (word == ")") for word in words)) < 0
        or not _NEVER_TOGETHER.isdisjoint(pairs)
        or (engine in ("postgres", "duckdb") and _has_a_join_without_condition(words))
        or words.count("BETWEEN") > words.count("AND")
        or lacks_syntax(engine, tokens)
        or not has_clauses_in_order(pairs)
    )


def _has_a_join_without_condition(words: Sequence[str]) -> bool:
    return words.count("JOIN") > sum(word in ("ON", "USING", "CROSS", "NATURAL", "POSITIONAL") for word in words)


def parsed(text: str, rules: TokenRules, engine: str) -> list[exp.Expression] | None:
    """Return sqlglot's trees of the statements, or None if they are ill-formed."""
    try:
        statements = parse_statements(text, engine)
    except (SqlglotError, RecursionError, AttributeError, IndexError, TypeError, ValueError, AssertionError):
        return None  # some functions with the wrong arguments break sqlglot itself
    nodes = (node for statement in statements for node in statement.walk())
    return None if any(_is_wrong(node, rules, engine) for node in nodes) else statements


def _is_wrong(node: exp.Expression, rules: TokenRules, engine: str) -> bool:
    if isinstance(node, exp.Identifier) and engine in CHECKED_ENGINES:
        may_be_any_word = isinstance(node.parent, exp.Alias) and not rules.is_mysql
        is_qualified = isinstance(node.parent, exp.Dot) or (isinstance(node.parent, exp.Column) and node.parent.table)
        return not (node.quoted or may_be_any_word or is_qualified) and node.name.upper() in _NEVER_NAMES
    if isinstance(node, exp.In) and engine in ("postgres", "mysql"):
        return not (node.expressions or node.args.get("query"))
    if isinstance(node, exp.TableAlias):
        return not node.this and engine in CHECKED_ENGINES
    if isinstance(node, exp.Alias):  # sqlglot takes (a b) for a column and its alias
        return isinstance(node.parent, exp.Paren)
    if isinstance(node, exp.Table) and isinstance(node.parent, exp.Subquery) and engine == "postgres":
        return not node.args.get("joins")
    return False
