"""Reads and edits SQL as text, leaving every other character as it is.

It serves queries that are about to run, and the statements of a schema. Both go to an engine, so they are never
written anew from a syntax tree, which could change what they do. A function that takes no language is for SQLite.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from semparse_core.sql.language import sql_language

_COMPARISONS = {"=", "==", "!=", "<>", "<", "<=", ">", ">="}
_BEFORE_A_VALUE = {
    *_COMPARISONS,
    *("LIKE", "GLOB", "MATCH", "REGEXP", "IS", "BETWEEN", "ESCAPE", "THEN", "ELSE", "||", "->", "->>"),
}
_TAKES_TEXT_FIRST = {"IN", "STRFTIME", "DATE", "TIME", "DATETIME", "JULIANDAY", "UNIXEPOCH", "PRINTF", "FORMAT"}
_BEFORE_A_STAR = {"SELECT", "DISTINCT", "ALL", ",", "."}  # anywhere else, `*` multiplies or counts
_ENDS_KEYS = {"HAVING", "WINDOW", "ORDER", "LIMIT", "UNION", "INTERSECT", "EXCEPT", ";"}  # of an ORDER BY or a GROUP BY
_ORDINAL = re.compile(r"[(+]*(\d+)\)*(?:ASC|DESC|COLLATE|NULLS|$)")
_MARGIN = 3  # empty tokens at both ends, so that every token has neighbours


@dataclass(frozen=True)
class Token:
    word: str  # in capitals
    start: int
    end: int
    bracket: int | None  # the index of the innermost open bracket


def tokens_of(text: str, language: str = "sql") -> list[Token]:
    """Return its tokens without the comments, between margins of empty tokens."""
    margin = [Token("", 0, 0, None)] * _MARGIN
    return [*margin, *_lexed(text, language), *margin]


def is_query(text: str, language: str = "sql") -> bool:
    """Return whether it starts as a query does. That does not show that it only reads."""
    first = next((token.word for token in _lexed(text, language) if token.word != "("), "")
    return first in sql_language(language).query_words


def reads_a_table(query: str, language: str = "sql") -> bool:
    return any(token.word == "FROM" for token in tokens_of(query, language))


def is_sorted(query: str, language: str = "sql") -> bool:
    """Return whether its result has an order. A subquery's ORDER BY gives it none."""
    return ("ORDER", "BY") in pairwise(token.word for token in outer_tokens(query, language))


def outer_tokens(query: str, language: str = "sql") -> list[Token]:
    """Return the tokens of the outermost query, with its own brackets but not what they hold."""
    tokens = [token for token in _lexed(query, language) if token.word != ";"]
    while True:
        outer = [token for token in tokens if token.bracket == tokens[0].bracket]
        if [token.word for token in outer] != ["(", ")"]:
            return outer
        tokens = tokens[1:-1]  # the whole query is in brackets


def highest_ordinal(query: str) -> int:
    """Return the highest column number by which a `SELECT *` is sorted or grouped, as in `ORDER BY 2`, or else 0."""
    tokens = tokens_of(query)
    with_star = {
        star.bracket for before, star in pairwise(tokens) if star.word == "*" and before.word in _BEFORE_A_STAR
    }
    keys = [
        key
        for index, token in enumerate(tokens)
        if token.word == "BY" and token.bracket in with_star
        for key in _keys_after(tokens, index)
    ]
    return max((int(ordinal[1]) for key in keys if (ordinal := _ORDINAL.match(key))), default=0)


def with_strict_names(query: str) -> str:
    """Return the query with its double-quoted names in backticks.

    SQLite takes an unknown name in double quotes for a string, but refuses one in backticks.
    """
    tokens = tokens_of(query)
    for index, token in reversed(list(enumerate(tokens))):
        if len(token.word) > 1 and token.word[0] == '"' and not _may_be_a_string(tokens, index):
            query = query[: token.start] + quoted_name(_unquoted(query, token)) + query[token.end :]
    return query


def quoted_name(name: str) -> str:
    return sql_language("sql").quoted_name(name)


def names_in(statement: str) -> set[str]:
    """Return each of its tokens without quotes and in lower case. Any name that it uses is among them."""
    return {_unquoted(statement, token).lower() for token in _lexed(statement)}


def name_after(keyword: str, statement: str) -> str:
    """Return in lower case what follows a keyword that is outside all brackets, or "" if it has no such keyword."""
    outer = [token for token in tokens_of(statement) if token.bracket is None]
    return next((_unquoted(statement, after).lower() for token, after in pairwise(outer) if token.word == keyword), "")


def column_definitions(statement: str) -> list[str]:
    """Return the text that defines each column of a CREATE TABLE, followed by that of each constraint on the table."""
    tokens = tokens_of(statement)
    opening = next(index for index, token in enumerate(tokens) if token.word == "(")
    commas = [token for token in tokens if token.word == "," and token.bracket == opening]
    closing = next(token for token in tokens if token.word == ")" and token.bracket is None)
    return [statement[before.end : after.start] for before, after in pairwise([tokens[opening], *commas, closing])]


def _keys_after(tokens: list[Token], by_index: int) -> list[str]:
    """Return the keys of the ORDER BY or GROUP BY at this index, each as its words with nothing between them."""
    bracket, keys = tokens[by_index].bracket, [""]
    for token in tokens[by_index + 1 :]:
        has_left_bracket = bracket is not None and (token.bracket is None or token.bracket < bracket)
        if has_left_bracket or (token.bracket == bracket and token.word in _ENDS_KEYS):
            break
        if token.bracket == bracket and token.word == ",":
            keys.append("")
        else:
            keys[-1] += token.word
    return keys


def _unquoted(statement: str, token: Token) -> str:
    text = statement[token.start : token.end]
    return text[1:-1].replace(2 * text[-1], text[-1]) if len(text) > 1 and text[0] in "\"'`[" else text


def _may_be_a_string(tokens: list[Token], index: int) -> bool:
    """Return whether a double-quoted token stands where a value is usual, as many data sets write their strings."""
    third_last, second_last, before, _, after, second = (token.word for token in tokens[index - 3 : index + 3])
    return (
        before in _BEFORE_A_VALUE
        or (third_last, before) == ("BETWEEN", "AND")
        or (second_last, before) == ("IS", "NOT")
        or (before, after) == ("WHEN", "THEN")
        or after == "||"
        or (after in _COMPARISONS and second[:1].isalpha())
        or (before in ("(", ",") and after in (",", ")") and _is_text_argument(tokens, index))
    )


def _is_text_argument(tokens: list[Token], index: int) -> bool:
    bracket = tokens[index].bracket
    if bracket is None or tokens[bracket + 1].word in ("SELECT", "WITH", "PARTITION", "ORDER"):
        return False
    is_first = index == bracket + 1
    return not is_first or tokens[bracket - 1].word in _TAKES_TEXT_FIRST or tokens[bracket - 2].word in _BEFORE_A_VALUE


def _lexed(text: str, language: str = "sql") -> Iterator[Token]:
    brackets: list[int] = []
    matches = (match for match in sql_language(language).lexer.finditer(text) if match.lastgroup != "comment")
    for index, match in enumerate(matches, _MARGIN):
        if match[0] == ")" and brackets:
            brackets.pop()
        yield Token(match[0].upper(), *match.span(), brackets[-1] if brackets else None)
        if match[0] == "(":
            brackets.append(index)
