"""How an engine other than SQLite spells its comments, strings, names and operators.

The rules come from the settings of sqlglot's tokeniser. That tokeniser itself does not serve, because a token here
keeps its exact spelling, and any text must have tokens, even a model's that ends inside a string.
"""

import re
from collections.abc import Iterable
from contextlib import suppress

from sqlglot import Dialect
from sqlglot.dialects import DuckDB, MySQL, Postgres

_WORD = r"[\w$\x80-\U0010ffff]"
_NUMBER = r"(?:\d+\.\d+|(?<![\w\"`\])])\.\d+|\d+\.(?![\w.]))(?:[eE][-+]?\d+)?|\d+[eE][-+]\d+"
_DOLLAR_STRING = r"(?P<tag>\$(?:[^\W\d]\w*)?\$).*?(?P=tag)"
# In PostgreSQL any run of these marks is one operator. It ends in + or - only if it has one of the rarer marks.
_MARK = r"(?:[+*<>=~!@#%^&|?]|-(?!-)|/(?!\*))"
_ANY_OPERATOR = rf"(?={_MARK}{{0,8}}[~!@#%^&|?]){_MARK}{{1,9}}|{_MARK}{{1,9}}(?<![-+])"
_RARE_OPERATORS = {
    "<<=",
    ">>=",
    "<#>",
    "<=>",
    "<+>",
    "##",
    "<^",
    ">^",
    "?#",
    "?-",
    "?-|",
    "?||",
    "~=",
    "%>",
    "<%",
    "<<|",
    "|>>",
}
_MOST_NESTED_COMMENTS = 4
_CONTROLS = {"b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t"}
_MYSQL_CONTROLS = {"b": "\b", "n": "\n", "r": "\r", "t": "\t", "0": "\0", "Z": "\x1a", "%": "\\%", "_": "\\_"}
_CODE = r"[0-7]{1,3}|x[0-9a-fA-F]{1,2}|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}"


class TokenRules:
    """The lexical rules of one of sqlglot's dialects."""

    def __init__(self, name: str) -> None:
        self.dialect = Dialect.get_or_raise(name)
        settings = self.dialect.tokenizer_class
        self.is_mysql = isinstance(self.dialect, MySQL)
        self.backslash_escapes = "\\" in settings.STRING_ESCAPES
        self.doubles_quotes = "'" in settings.STRING_ESCAPES
        self.name_quotes = [(mark, mark) if isinstance(mark, str) else mark for mark in settings.IDENTIFIERS]
        self._string_quotes = [str(quote) for quote in settings.QUOTES if quote not in settings.IDENTIFIERS]
        self._has_e_strings = ("E'", "'") in settings.BYTE_STRINGS
        self._has_dollar_strings = "$" in settings.HEREDOC_STRINGS or "$$" in settings.RAW_STRINGS
        self._string = re.compile(self._string_pattern(), re.DOTALL)
        names = "|".join(_quoted(opening, closing, False, True) for opening, closing in self.name_quotes)
        self._quoted_name = re.compile(names, re.DOTALL)
        prefixed = "(?:[bBnNxXrR]|[uU]&)" + _quoted("'", "'", self.backslash_escapes, self.doubles_quotes)
        # MySQL runs what is inside /*! */, so that is a token and no comment.
        variables = [r"/\*M?!.*?\*/", rf"@@?{_WORD}+"] if self.is_mysql else []
        if "@" in settings.VAR_SINGLE_TOKENS:
            variables.append(rf"[@#]{{1,2}}{_WORD}+")
        patterns = [*variables, f"(?P<comment>{self._comment_pattern()})", self._string.pattern, prefixed, names]
        patterns += [_NUMBER, rf"(?:(?!\s){_WORD})+", self._operator_pattern(), r"\S"]
        self.lexer = re.compile("|".join(patterns), re.DOTALL)

    def string_value(self, token: str) -> str | None:
        """Return the text of a string. Return None for any other token, and for a string of bytes."""
        found = self._string.fullmatch(token)
        if not found:
            return None
        if token[0] == "$":
            return token[len(found["tag"]) : -len(found["tag"])]
        is_e_string = token[0] in "eE"
        text = token[1:] if is_e_string else token
        quote = max((quote for quote in self._string_quotes if text.startswith(quote) and text != quote[:2]), key=len)
        inside = text[len(quote) : -len(quote)]
        if not (is_e_string or self.backslash_escapes):
            return inside.replace(2 * quote, quote)
        codes = "" if self.is_mysql else f"{_CODE}|"
        with suppress(ValueError, OverflowError):
            return re.sub(rf"(?s)\\({codes}.)|{quote}{quote}", self._unescaped, inside)
        return None

    def unquoted_name(self, token: str) -> str | None:
        """Return the name inside a quoted name, or None for any other token."""
        return token[1:-1].replace(2 * token[-1], token[-1]) if self._quoted_name.fullmatch(token) else None

    def readable(self, token: str) -> str:
        """Return a token of the same kind that sqlglot can read. It knows only some of PostgreSQL's operators."""
        is_operator = isinstance(self.dialect, Postgres | DuckDB) and re.fullmatch(rf"{_MARK}{{2,}}", token)
        return "||" if is_operator and token in _RARE_OPERATORS else token

    def _unescaped(self, found: re.Match[str]) -> str:
        """Return what an escape stands for. Raise ValueError if that is no whole character."""
        escape = found[1]
        if escape is None:
            return found[0][0]
        if self.is_mysql:
            return _MYSQL_CONTROLS.get(escape, escape)
        if not re.fullmatch(_CODE, escape):
            return _CONTROLS.get(escape, escape)
        code = int(escape, 8) if escape.isdigit() else int(escape[1:], 16)
        if (code > 127 and escape[0] not in "uU") or 0xD800 <= code <= 0xDFFF:
            raise ValueError("it is part of a character")
        return chr(code)

    def _string_pattern(self) -> str:
        quotes = sorted(self._string_quotes, key=len, reverse=True)
        patterns = [_quoted(quote, quote, self.backslash_escapes, self.doubles_quotes) for quote in quotes]
        if self._has_e_strings:
            patterns.append("[eE]" + _quoted("'", "'", True, True))
        if self._has_dollar_strings:
            patterns.append(_DOLLAR_STRING)
        return "|".join(patterns)

    def _comment_pattern(self) -> str:
        settings = self.dialect.tokenizer_class
        block = r"/\*.*?\*/"
        if settings.NESTED_COMMENTS:
            block = r"/\*(?:(?!/\*|\*/).)*+\*/"
            for _ in range(_MOST_NESTED_COMMENTS):
                block = rf"/\*(?:(?!/\*|\*/).|{block})*+\*/"
        openings = [re.escape(opening) for opening in settings.COMMENTS if isinstance(opening, str)]
        if self.is_mysql:  # 5--1 is 6
            openings = [r"--(?!\S)", "#"]
        return "|".join([*(rf"{opening}[^\n]*" for opening in openings), block])

    def _operator_pattern(self) -> str:
        if isinstance(self.dialect, Postgres | DuckDB):
            return f"::|:=|{_ANY_OPERATOR}"
        known = (word for word in self.dialect.tokenizer_class.KEYWORDS if re.fullmatch(r"[^\w\s{}]+", word))
        return _any_of([*known, "<<", ">>"])


def _quoted(opening: str, closing: str, backslash: bool, doubled: bool) -> str:
    """Return the pattern of text between quotes, in which a backslash or a second quote may escape a quote."""
    end = re.escape(closing)
    inside = [rf"(?!{end})[^\\]", r"\\."] if backslash else [rf"(?!{end})."]
    if doubled:
        inside.append(end + end)
    return f"{re.escape(opening)}(?:{'|'.join(inside)})*+{end}"


def _any_of(words: Iterable[str]) -> str:
    return "|".join(map(re.escape, sorted(words, key=len, reverse=True)))
