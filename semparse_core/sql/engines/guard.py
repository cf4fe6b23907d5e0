"""Checks that a text is one query that only reads, and lists the names in it for an engine's own checks.

A read-only transaction does not stop a function that reads a file, opens a connection or changes a setting. So each
engine also refuses functions by name, which is safe only if orch and the engine agree on where a string or a comment
ends. The engine is therefore sent the tokens that were checked, without comments, and anything is refused that two
lexers might read differently. That is also why this does not use the language's lexer, which accepts whatever it can.
"""

import re
from collections.abc import Collection, Hashable
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from semparse_core.logic.answer import NoAnswer
from semparse_core.sql.language import sql_language

_WRITING_WORDS = {"into", "update", "delete", "merge"}
_LETTER = r"(?:[^\W\d]|[^\x00-\x7f\s])"
_WORD = rf"{_LETTER}(?:{_LETTER}|[\d$])*+"
_COMMENT = r"--[^\n\r]*|/\*.*?\*/"


def _quoted(quote: str) -> str:
    return f"{quote}(?:[^{quote}]|{quote}{quote})*+{quote}"


def _escaping(quote: str) -> str:
    return rf"{quote}(?:[^{quote}\\]|\\.|{quote}{quote})*+{quote}"


class _Rules(NamedTuple):
    comment: str
    string: str
    name: str  # in quotes
    signs: str  # beyond those that every dialect has
    is_like_postgres: bool = False  # with nested comments, strings between dollars, and numbers such as 1_000


_POSTGRES = _Rules(_COMMENT, f"[eE]{_escaping(chr(39))}|{_quoted(chr(39))}", _quoted('"'), r":\[\]@#?", True)
_RULES = {
    "postgres": _POSTGRES,
    "duckdb": _POSTGRES._replace(signs=r":\[\]@{}"),
    "mysql": _Rules(r"(?:--(?=\s|$)|#)[^\n]*|/\*.*?\*/", "|".join(map(_escaping, "'\"")), _quoted("`"), ""),
}
# Other engines differ too much in their quotes, so nothing in quotes may be able to end a quote or a statement.
_ANY_OTHER = _Rules(_COMMENT, r"'(?!'')(?:[^'\\;]|'')*+'", r""""[^"'`\\;]+"|`[^"'`\\;]+`|\[[^]["'`\\;]+]""", ":")


class Token(NamedTuple):
    kind: str  # string, name (in quotes), word, number or sign
    text: str  # in lower case, and without its quotes

    @property
    def is_name(self) -> bool:
        return self.kind in ("name", "word")


_NOTHING = Token("sign", "")
_OPENING, _CLOSING, _DOT, _COMMA, _END = (Token("sign", sign) for sign in "().,;")
_AS = Token("word", "as")
# These are reserved words, so they cannot start the list of columns in PostgreSQL's `f(x) AS (a int)`.
_STARTS_OF_A_CTE = {Token("word", "select"), Token("word", "values")}


@dataclass(frozen=True)
class CheckedQuery:
    text: str  # to send to the engine
    tokens: list[Token]
    spellings: set[str]  # its keywords and names in their own case

    @property
    def names(self) -> set[str]:
        """Its keywords and names."""
        return {token.text for token in self.tokens if token.is_name}

    @property
    def outline(self) -> Hashable:
        """What it shares with every query that differs only in the content of its strings."""
        numbers: dict[Token, int] = {}
        tokens = (numbers.setdefault(token, len(numbers)) if token.kind == "string" else token for token in self.tokens)
        return tuple(tokens), frozenset(self.spellings)

    @property
    def qualifiers(self) -> set[str]:
        """The names that come before a dot."""
        return {token.text for index, token in enumerate(self.tokens) if token.is_name and self._at(index + 1) == _DOT}

    @property
    def qualified(self) -> set[str]:
        """The names that come after a dot."""
        return {token.text for index, token in enumerate(self.tokens) if token.is_name and self._at(index - 1) == _DOT}

    @property
    def dotted_pairs(self) -> set[tuple[str, str]]:
        """The names on the two sides of each dot, such as a schema and a table."""
        dots = (index for index, token in enumerate(self.tokens) if token == _DOT)
        return {(self._at(index - 1).text, self._at(index + 1).text) for index in dots}

    @property
    def calls(self) -> list[tuple[str, bool]]:
        """Each name or keyword before a bracket that could call a function, and whether a dot comes before it."""
        return [
            (token.text, self._at(index - 1) == _DOT)
            for index, token in enumerate(self.tokens)
            if token.is_name and self._at(index + 1) == _OPENING and not self._names_a_table_or_type(index)
        ]

    def _names_a_table_or_type(self, index: int) -> bool:
        """Return whether this is the `t` of `WITH t(a, b) AS (` or of `AS t(a, b)`, or the type in a CAST."""
        if self._at(index - 1) == _AS and self._at(index - 2) != _DOT:  # after a dot, `as` may be a column's name
            return True
        end = index + 2
        while self._at(end).is_name or self._at(end) == _COMMA:
            end += 1
        return self.tokens[end : end + 3] == [_CLOSING, _AS, _OPENING] and self._at(end + 3) in _STARTS_OF_A_CTE

    def _at(self, index: int) -> Token:
        return self.tokens[index] if 0 <= index < len(self.tokens) else _NOTHING


def checked_query(query: str, dialect: str, known_names: Collection[str] = ()) -> CheckedQuery:
    """Return the query as it may be sent, or raise NoAnswer. `known_names` are those of tables and columns."""
    pieces, tokens = _lexed(query, dialect)
    while tokens[-1:] == [_END]:
        tokens.pop()
        pieces.pop()
    first = next((token for token in tokens if token != _OPENING), _NOTHING)
    if first.kind != "word" or first.text.upper() not in sql_language(dialect).query_words:
        raise NoAnswer("it is not a query")
    if _END in tokens:
        raise NoAnswer("it has more than one statement")
    depth = 0
    for token in tokens:
        depth += (token == _OPENING) - (token == _CLOSING)
        if depth < 0:
            break
        if (
            token.kind == "word"
            and token.text in _WRITING_WORDS
            and (token.text == "into" or token.text not in known_names)
        ):
            raise NoAnswer(f"it has {token.text.upper()}, and a query may only read")
    if depth:
        raise NoAnswer("its brackets do not match")
    spellings = {
        _bare(token.kind, piece.lstrip()) for token, piece in zip(tokens, pieces, strict=True) if token.is_name
    }
    return CheckedQuery("".join(pieces).strip(), tokens, spellings)


def refused_function(name: str) -> NoAnswer:
    return NoAnswer(f"it calls {name}, which may do more than read the database's tables")


def refused_table(name: str) -> NoAnswer:
    return NoAnswer(f"it reads {name}, which is the engine's own and holds none of your data")


def _lexed(query: str, dialect: str) -> tuple[list[str], list[Token]]:
    """Return the text of each token, with a space before it where it had a gap, and the tokens themselves."""
    if re.search(r"[\0\ud800-\udfff]", query):
        raise NoAnswer("it has a character that is not valid in a query")
    pieces: list[str] = []
    tokens: list[Token] = []
    gap, position = "", 0
    while match := _lexer(dialect).match(query, position):
        kind, text, position = str(match.lastgroup), match[0], match.end()
        if kind == "nesting":
            kind, position = "gap", _end_of_nested_comment(query, match.start())
        elif kind == "dollars":  # it is sent as an ordinary string
            kind, text, gap = "string", "'" + match["inside"].replace("'", "''") + "'", " "
        if kind == "gap":
            gap = " "
            continue
        if kind == "other" or (kind == "word" and not text.isprintable()):
            raise NoAnswer(f"it has {query[match.start() :][:20]!r}, which orch does not pass to the database")
        if pieces and pieces[-1][-1] + text[0] in ("--", "/*", "''", "//" if dialect not in _RULES else ""):
            gap = " "  # so that no comment starts here, and no two strings become one
        pieces.append(gap + text)
        tokens.append(Token(kind, _bare(kind, text).lower()))
        gap = ""
    return pieces, tokens


def _end_of_nested_comment(query: str, start: int) -> int:
    depth = 0
    for mark in re.compile(r"/\*|\*/").finditer(query, start):
        depth += 1 if mark[0] == "/*" else -1
        if not depth:
            return mark.end()
    raise NoAnswer("it has a comment that does not end")


def _bare(kind: str, text: str) -> str:
    return text[1:-1].replace(2 * text[-1], text[-1]) if kind in ("string", "name") else text


@cache
def _lexer(dialect: str) -> re.Pattern[str]:
    rules = _RULES.get(dialect, _ANY_OTHER)
    digits = "[0-9]+(?:_[0-9]+)*" if rules.is_like_postgres else "[0-9]+"
    number = rf"0x[0-9a-fA-F]+|(?:{digits}\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
    of_postgres = {"nesting": r"/\*", "dollars": r"(?P<tag>\$(?:[^\W\d]\w*)?\$)(?P<inside>.*?)(?P=tag)"}
    kinds = {
        **(of_postgres if rules.is_like_postgres else {}),
        "gap": rf"\s+|{rules.comment}",
        "string": rules.string,
        "name": rules.name,
        "word": rf"""(?![uU]&['"]|[eEqQ]'){_WORD}""",  # those start strings and names that have escapes
        "number": rf"(?>{number})(?!{_LETTER}|[$.])",  # engines differ on where `1e0into` divides
        "sign": rf"\.(?![0-9])|[-+*/%^&|~!<>=(),;{rules.signs}]",
        "other": ".",
    }
    return re.compile("|".join(f"(?P<{kind}>{pattern})" for kind, pattern in kinds.items()), re.DOTALL)
