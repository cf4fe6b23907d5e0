"""Reads and edits SQL as text: to make SQLite strict about names, to show what a query leaves open, and to take apart
the statements of a schema.
"""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import pairwise

from semparse_core.logic.languages import LANGUAGES

_COMPARISONS = {"=", "==", "!=", "<>", "<", "<=", ">", ">="}
_BEFORE_A_VALUE = {
    *_COMPARISONS,
    "LIKE",
    "GLOB",
    "MATCH",
    "REGEXP",
    "IS",
    "BETWEEN",
    "ESCAPE",
    "THEN",
    "ELSE",
    "||",
    "->",
    "->>",
}
_TAKES_TEXT_FIRST = {"IN", "STRFTIME", "DATE", "TIME", "DATETIME", "JULIANDAY", "UNIXEPOCH", "PRINTF", "FORMAT"}
_LIMIT = re.compile(r"LIMIT (?:(?P<skipped>\d+) , )?\d+(?: OFFSET (?P<offset>\d+))?")
_MARGIN = 3  # empty tokens at both ends, so that every token has neighbours


@dataclass(frozen=True)
class _Token:
    word: str  # in capitals
    start: int
    end: int
    bracket: int | None  # the index of the innermost open bracket


@dataclass(frozen=True)
class Window:
    """A query without its last LIMIT, and the first row that the LIMIT keeps."""

    unlimited: str
    is_sorted: bool
    start: int = 0

    def with_ties_broken(self, columns: int, direction: str, most_rows: int) -> str:
        keys = ", ".join(f"{number} COLLATE BINARY {direction}" for number in range(1, columns + 1))
        return f"{self.unlimited} {',' if self.is_sorted else 'ORDER BY'} {keys} LIMIT {most_rows}"


def is_query(text: str) -> bool:
    return _tokens(text)[_MARGIN].word in ("SELECT", "WITH", "VALUES")


def reads_a_table(query: str) -> bool:
    return any(token.word == "FROM" for token in _tokens(query))


def is_sorted(query: str) -> bool:
    """A subquery's ORDER BY puts the result in no order."""
    return any(token.word == "ORDER" and token.bracket is None for token in _tokens(query))


def window_of(query: str) -> Window | None:
    """None where it neither sorts nor limits, or where its limit is no plain number."""
    outer = [token for token in _tokens(query) if token.bracket is None and token.word not in ("", ";")]
    words = [token.word for token in outer]
    if "LIMIT" not in words:
        return Window(query[: outer[-1].end], is_sorted=True) if "ORDER" in words else None
    at = words.index("LIMIT")
    if not (limit := _LIMIT.fullmatch(" ".join(words[at:]))):
        return None
    start = int(limit["skipped"] or limit["offset"] or 0)
    return Window(query[: outer[at - 1].end], "ORDER" in words, start)


def with_inner_ties_broken(query: str, direction: str) -> str:
    """Each subquery that sorts and limits also sorts by its first column."""
    tokens = _tokens(query)
    sorting = {token.bracket for token in tokens if token.word == "ORDER"} - {None}
    for token in reversed(tokens):
        if token.word == "LIMIT" and token.bracket in sorting:
            query = f"{query[: token.start]}, 1 {direction} {query[token.start :]}"
    return query


def with_strict_names(query: str) -> str:
    """SQLite takes an unknown name in double quotes for a string. In backticks it refuses it."""
    tokens = _tokens(query)
    names = [token for at, token in enumerate(tokens) if _is_double_quoted(token) and not _may_be_a_string(tokens, at)]
    return _in_backticks(query, names)


def with_backticks(statement: str, names: Collection[str]) -> str:
    """Put these names in backticks wherever they are in double quotes, so that none can be taken for a string."""
    quoted = filter(_is_double_quoted, _tokens(statement))
    return _in_backticks(statement, [token for token in quoted if _name(statement, token).lower() in names])


def quoted_name(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"


def names_in(statement: str) -> set[str]:
    """Return each of its tokens without quotes and in lower case. Any name that it uses is among them."""
    return {_name(statement, token).lower() for token in _lexed(statement)}


def name_after(keyword: str, statement: str) -> str:
    """Return in lower case what follows a keyword that is outside all brackets, or "" if it has no such keyword."""
    outer = [token for token in _tokens(statement) if token.bracket is None]
    return next((_name(statement, after).lower() for token, after in pairwise(outer) if token.word == keyword), "")


def column_definitions(statement: str) -> list[str]:
    """Return the text that defines each column of a CREATE TABLE, followed by that of each constraint on the table."""
    tokens = _tokens(statement)
    opening = next(at for at, token in enumerate(tokens) if token.word == "(")
    commas = [token for token in tokens if token.word == "," and token.bracket == opening]
    closing = next(token for token in tokens if token.word == ")" and token.bracket is None)
    return [statement[before.end : after.start] for before, after in pairwise([tokens[opening], *commas, closing])]


def query_of_view(statement: str) -> str:
    tokens = list(_lexed(statement))
    start = next(token.end for token in tokens if token.word == "AS" and token.bracket is None)
    return statement[start : tokens[-1].end]


def _is_double_quoted(token: _Token) -> bool:
    return len(token.word) > 1 and token.word[0] == '"'


def _name(statement: str, token: _Token) -> str:
    text = statement[token.start : token.end]
    return text[1:-1].replace(2 * text[-1], text[-1]) if len(text) > 1 and text[0] in "\"'`[" else text


def _in_backticks(statement: str, tokens: list[_Token]) -> str:
    for token in reversed(tokens):
        statement = statement[: token.start] + quoted_name(_name(statement, token)) + statement[token.end :]
    return statement


def _may_be_a_string(tokens: list[_Token], at: int) -> bool:
    third_last, second_last, before, _, after, second = (token.word for token in tokens[at - 3 : at + 3])
    return (
        before in _BEFORE_A_VALUE
        or (third_last, before) == ("BETWEEN", "AND")
        or (second_last, before) == ("IS", "NOT")
        or (before, after) == ("WHEN", "THEN")
        or after == "||"
        or (after in _COMPARISONS and second[:1].isalpha())
        or (before in ("(", ",") and after in (",", ")") and _is_text_argument(tokens, at))
    )


def _is_text_argument(tokens: list[_Token], at: int) -> bool:
    bracket = tokens[at].bracket
    if bracket is None or tokens[bracket + 1].word in ("SELECT", "WITH", "PARTITION", "ORDER"):
        return False
    return (
        at > bracket + 1 or tokens[bracket - 1].word in _TAKES_TEXT_FIRST or tokens[bracket - 2].word in _BEFORE_A_VALUE
    )


def _tokens(query: str) -> list[_Token]:
    margin = [_Token("", 0, 0, None)] * _MARGIN
    return [*margin, *_lexed(query), *margin]


def _lexed(query: str) -> Iterator[_Token]:
    brackets: list[int] = []
    found_tokens = (found for found in LANGUAGES["sql"].lexer.finditer(query) if found.lastgroup != "comment")
    for at, found in enumerate(found_tokens, _MARGIN):
        if found[0] == ")" and brackets:
            brackets.pop()
        yield _Token(found[0].upper(), *found.span(), brackets[-1] if brackets else None)
        if found[0] == "(":
            brackets.append(at)
