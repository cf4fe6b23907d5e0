"""Finds the SQL of other engines that SQLite runs without an error, but with another meaning.

SQLite has no dates, so it casts 2026-12-02 and 2026-12-10 alike to the number 2026. Two queries could then agree by
accident. Most other foreign SQL is refused by SQLite itself.
"""

import re
from collections.abc import Iterator

from semparse_core.sql.rewriting import Token, tokens_of

_TYPES_OF_OTHER_ENGINES = re.compile(r"DATE.*|(SMALL)?DATETIME|TIME.*|INTERVAL|BOOL(EAN)?|UUID|JSONB?|STRING")
_DATE_TYPES = {"DATE", "TIME", "TIMESTAMP", "TIMESTAMPTZ", "INTERVAL"}
_NOW = {"CURRENT_DATE", "CURRENT_TIME", "CURRENT_TIMESTAMP"}
_MAY_BE_A_TRAP = re.compile(r"(?i)cast|date|time|interval|\[")


def misread_by_sqlite(query: str) -> str | None:
    """Return why SQLite would give the query another meaning than its writer's, or None if there is no sign of it."""
    reason = next(_traps(query), None) if _MAY_BE_A_TRAP.search(query) else None
    return reason and f"it is SQL for another engine: {reason}"


def _traps(query: str) -> Iterator[str]:
    tokens = tokens_of(query)
    for index, token in enumerate(tokens):
        if not token.word:
            continue
        word, after = token.word, tokens[index + 1]
        if word == "AS" and _function_around(token, tokens) == "CAST" and _TYPES_OF_OTHER_ENGINES.fullmatch(after.word):
            yield f"SQLite has no type {after.word}, and would cast the value to a number"
        elif word in _DATE_TYPES and re.match(r"'\d", after.word):
            yield f"SQLite would read {word} '...' as a column and its alias"
        elif word in ("+", "-") and after.word.isdigit() and _ends_a_date(index - 1, tokens):
            yield "SQLite would add to the year of a date, or subtract from it, and not count days"
        elif token.end == after.start and re.fullmatch(r"\[[\d\s:]+\]", after.word) and word not in (".", ",", "("):
            yield f"SQLite would read {after.word} as an alias, and not as a place in an array"


def _function_around(token: Token, tokens: list[Token]) -> str:
    return "" if token.bracket is None else tokens[token.bracket - 1].word


def _ends_a_date(index: int, tokens: list[Token]) -> bool:
    """Return whether the token at this index is the present date or time, or closes a call of DATE."""
    word = tokens[index].word
    return word in _NOW or (word == ")" and _function_around(tokens[index - 1], tokens) == "DATE")
