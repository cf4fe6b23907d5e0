"""Whether a query is well-formed. SQLite decides, because sqlglot forgives mistakes that no engine does."""

import sqlite3
from collections.abc import Sequence
from contextlib import closing
from itertools import pairwise

# Other engines have these and SQLite does not, so its refusal of a query with one of them proves nothing.
_OF_OTHER_ENGINES = {
    *("ALL", "ANY", "SOME", "ILIKE", "RLIKE", "SIMILAR", "XOR", "DIV", "INTERVAL", "EXTRACT", "SUBSTRING", "POSITION"),
    *("FETCH", "QUALIFY", "LATERAL", "ARRAY", "ROLLUP", "SEPARATOR", "WITHIN", "ZONE", "BOTH", ":", "~", "^", "<=>"),
}
_TYPED_LITERALS = {"DATE", "TIME", "TIMESTAMP", "N", "E"}
_CLAUSE_ORDER = {"JOIN": 1, "WHERE": 2, "GROUP": 3, "HAVING": 4, "ORDER": 5, "LIMIT": 6}
_CANNOT_END = {",", "AS", "BY", "ON"}
_ENDERS = {"", ")", ";", ",", "FROM", *_CLAUSE_ORDER}


def sqlite_accepts(statement: str) -> bool:
    """Return whether SQLite's parser accepts the statement.

    Nothing runs: the connection is empty and authorises nothing, which SQLite notices only after parsing.
    """
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.set_authorizer(lambda *_: sqlite3.SQLITE_DENY)
        try:
            connection.execute(statement)
        except (sqlite3.Error, ValueError) as error:
            # SQLite gives every parse error one code. Before 3.46 its parser also had a depth limit of its own.
            return str(error).startswith(("not authorized", "no such ", "parser stack overflow"))
    return True


def could_be_for_another_engine(tokens: Sequence[str]) -> bool:
    """Return whether it has a construct that SQLite lacks, and none of the mistakes that sqlglot would pass over."""
    words = [token.upper() for token in tokens]
    pairs = list(pairwise(["", *words, ""]))
    is_foreign = any(_is_foreign(before, word) or _needs_a_later_sqlite(before, word) for before, word in pairs)
    has_stray_word = any(before in _CANNOT_END and word in _ENDERS for before, word in pairs)
    return is_foreign and not has_stray_word and has_clauses_in_order(pairs)


def _is_foreign(before: str, word: str) -> bool:
    return (
        (word in _OF_OTHER_ENGINES and before != "UNION")
        or (before in _TYPED_LITERALS and word.startswith("'"))
        or (before, word) in (("", "("), ("DISTINCT", "ON"), ("LEFT", "("), ("RIGHT", "("))
        or word.startswith(("E'", "N'"))
    )


def _needs_a_later_sqlite(before: str, word: str) -> bool:
    """Return whether it is syntax that came between SQLite 3.35 and 3.39, and the installed SQLite is before 3.39."""
    return sqlite3.sqlite_version_info < (3, 39) and (
        word in ("->", "->>", "MATERIALIZED")
        or (before in ("RIGHT", "FULL") and word in ("JOIN", "OUTER"))
        or (before, word) == ("DISTINCT", "FROM")
    )


def has_clauses_in_order(pairs: Sequence[tuple[str, str]]) -> bool:
    """Return whether each SELECT has its clauses in order. `pairs` are each word with the one before it."""
    reached = [0]  # the last clause inside each open bracket
    for before, word in pairs:
        if word == "(":
            reached.append(0)
        elif word == ")" and len(reached) > 1:
            reached.pop()
        elif word in ("SELECT", "UNION", "INTERSECT", "EXCEPT"):
            reached[-1] = 0
        elif word in _CLAUSE_ORDER and before not in ("WITHIN", "."):
            if _CLAUSE_ORDER[word] < reached[-1]:
                return False
            reached[-1] = _CLAUSE_ORDER[word]
    return True
