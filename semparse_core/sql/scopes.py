"""Which tables each SELECT of a query reads, and which of them a column belongs to, worked out from its tokens.

canonical.py uses sqlglot's scopes. They do not serve here, for three reasons. The callers edit single tokens and keep
the user's spelling, while sqlglot writes a query anew from its tree. They are given a model's candidates, which may be
ill-formed and then have no tree. And they run several times on every candidate, where parsing with sqlglot takes over
ten times as long as this.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

_NAME = re.compile(r"""[^\W\d]\w*|".+"|`.+`|\[.+\]""")
_ENDS_FROM = {"WHERE", "GROUP", "HAVING", "ORDER", "LIMIT", "WINDOW", "UNION", "INTERSECT", "EXCEPT", "FOR"}
_JOINS = {"JOIN", "STRAIGHT_JOIN", ","}
_NO_ALIAS = {
    *_ENDS_FROM,
    *("JOIN", "INNER", "LEFT", "RIGHT", "FULL", "OUTER", "CROSS", "NATURAL", "ON", "USING", "INDEXED", "NOT", "AS"),
    *("OFFSET", "FETCH", "QUALIFY", "LOCK", "INTO", "WITH", "TABLESAMPLE", "PARTITION", "PIVOT", "UNPIVOT", "SELECT"),
    *("STRAIGHT_JOIN", "SEMI", "ANTI", "ASOF", "POSITIONAL", "USE", "FORCE", "IGNORE"),
}
# The words that an expression may follow. After any other, a name is an alias, a unit or a keyword.
_BEFORE_AN_EXPRESSION = {
    *("SELECT", "DISTINCT", "ALL", "FROM", "WHERE", "ON", "BY", "HAVING", "QUALIFY", "LIMIT", "OFFSET", "SET"),
    *("RETURNING", "AND", "OR", "XOR", "NOT", "IS", "IN", "BETWEEN", "SYMMETRIC", "CASE", "WHEN", "THEN", "ELSE"),
    *("LIKE", "ILIKE", "RLIKE", "GLOB", "REGEXP", "MATCH", "TO", "ESCAPE", "DIV", "MOD", "BINARY", "INTERVAL", "ZONE"),
    *("FOR", "PLACING", "BOTH", "LEADING", "TRAILING"),
}
_TAKES_A_UNIT_FIRST = {"EXTRACT", "TIMESTAMPDIFF", "TIMESTAMPADD", "DATEADD", "DATEPART", "GET_FORMAT"}


@dataclass(eq=False)
class Source:
    """An item of a FROM clause."""

    table: str | None  # as it is written. None for a subquery or a function
    alias: str | None
    alias_places: range  # the indexes of `AS alias`, or an empty range where that would go
    # Whether its alias, or its lack of one, must stay: it has a schema before it, or names of columns after it.
    is_fixed: bool = False

    @property
    def name(self) -> str:
        """The name that its columns are qualified by."""
        return folded_name(self.alias or self.table or "")


@dataclass(eq=False)
class Scope:
    """One SELECT."""

    parent: "Scope | None"
    sources: list[Source] = field(default_factory=list)


@dataclass
class _Bracket:
    """How far the reading has come inside one pair of brackets."""

    outer_scope: Scope | None
    is_source: bool = False  # whether the brackets are an item of a FROM clause
    start: int = 0  # the index of the opening one
    select: Scope | None = None  # the latest SELECT that stands directly inside them
    in_from: bool = False
    awaits_source: bool = False

    @property
    def scope(self) -> Scope | None:
        return self.select or self.outer_scope


class Query:
    """A query's tokens, with the scope of each. Any tokens are accepted."""

    def __init__(self, tokens: Sequence[str]) -> None:
        self.tokens = list(tokens)
        self.scopes: list[Scope | None] = []  # one for each token
        self.sources: list[tuple[Scope, Source]] = []  # in the order of the text
        self._declaring: set[int] = set()  # the indexes of the tables and aliases in FROM clauses
        self._openings: dict[int, int] = {}  # the index of each closing bracket's opening one
        brackets = [_Bracket(None)]
        for index in range(len(tokens)):
            self._read(index, brackets)
            self.scopes.append(brackets[-1].scope)

    def word(self, index: int) -> str:
        """Return the token at this index in capitals, or "" beyond either end."""
        return self.tokens[index].upper() if 0 <= index < len(self.tokens) else ""

    def scopes_around(self, index: int) -> Iterator[Scope]:
        """Yield the scopes that hold the token at this index, innermost first."""
        scope = self.scopes[index]
        while scope:
            yield scope
            scope = scope.parent

    def qualifiers(self) -> Iterator[tuple[int, Source]]:
        """Yield the index of each name before a dot, with the source that it names."""
        for index in range(len(self.tokens)):
            if self.word(index + 1) == "." and self.word(index - 1) != "." and (source := self._source_named(index)):
                yield index, source

    def unknown_qualifiers(self) -> set[str]:
        """Return the names before a dot that are no source's, such as the table of an UPDATE around a subquery."""
        known = {index for index, _ in self.qualifiers()}
        before_dots = (index for index in range(len(self.tokens)) if self.word(index + 1) == ".")
        return {folded_name(self.tokens[index]) for index in before_dots if index not in known}

    def bare_names(self) -> set[str]:
        """Return the names that stand alone as a column does. A source's name there means its whole row."""
        indexes = range(len(self.tokens))
        return {folded_name(self.tokens[i]) for i in indexes if self.is_bare_name(i) or self.word(i - 1) == "OF"}

    def is_bare_name(self, index: int) -> bool:
        """Return whether the token at this index could be a column with no qualifier."""
        if not is_name(self.tokens[index]) or index in self._declaring:
            return False
        second_last, before, after = self.word(index - 2), self.word(index - 1), self.word(index + 1)
        follows_an_operand = is_name(before) or before[-1:] == "'" or before.isdigit()
        return not (
            before in (".", "::")
            or after in (".", "(", "=>", ":=")
            or after.startswith("'")  # as in DATE '2026-12-01'
            or (follows_an_operand and before not in _BEFORE_AN_EXPRESSION)
            or (before == ")" and not self._follows_distinct_on(index))
            or (before == "(" and second_last in _TAKES_A_UNIT_FIRST)
            or (second_last, before) in (("UNION", "BY"), ("ALL", "BY"))
        )

    def _follows_distinct_on(self, index: int) -> bool:
        opening = self._openings.get(index - 1, 0)
        return (self.word(opening - 2), self.word(opening - 1)) == ("DISTINCT", "ON")

    def output_names(self) -> set[str]:
        """Return the names that AS gives to columns."""
        return {
            folded_name(token)
            for index, token in enumerate(self.tokens)
            if self.word(index - 1) == "AS" and index not in self._declaring
        }

    def tables_of(self, index: int) -> list[str]:
        """Return the tables that the column at this index may belong to, innermost first."""
        if self.word(index - 1) == ".":
            named = self._source_named(index - 2)
            sources = [named] if named else []
        else:
            sources = list(self._sources_around(index))
        return [folded_name(source.table) for source in sources if source.table]

    def compared_column(self, index: int) -> int | None:
        """Return the index of the column that the value at this index must equal, or differ from."""
        before = index - 1
        while self.word(before) == "," and before > 1:  # back over the other items of a list
            before -= 2
        if self.word(before) == "(" and self.word(before - 1) == "IN":
            before -= 2 if self.word(before - 2) == "NOT" else 1
        elif before != index - 1 or self.word(before) not in ("=", "==", "!=", "<>"):
            return None
        return before - 1 if before > 0 and is_name(self.tokens[before - 1]) else None

    def _sources_around(self, index: int) -> Iterator[Source]:
        return (source for scope in self.scopes_around(index) for source in scope.sources)

    def _source_named(self, index: int) -> Source | None:
        name = folded_name(self.tokens[index])
        return next((source for source in self._sources_around(index) if source.name == name), None)

    def _read(self, index: int, brackets: list[_Bracket]) -> None:
        """Take in the token at this index."""
        word, bracket = self.word(index), brackets[-1]
        is_source, bracket.awaits_source = bracket.awaits_source, False
        if word == "(":
            brackets.append(_Bracket(bracket.scope, is_source, index))
        elif word == ")" and len(brackets) > 1:
            self._openings[index] = bracket.start
            if brackets.pop().is_source:
                self._add_source(brackets[-1], None, index + 1)
        elif self.word(index - 1) == "." and not is_source:  # any word is a name there
            return
        elif word == "SELECT":
            bracket.select, bracket.in_from = Scope(bracket.outer_scope), False
        elif word in _ENDS_FROM:
            bracket.in_from = False
        elif (word == "FROM" and self.word(index - 1) != "DISTINCT") or (bracket.in_from and word in _JOINS):
            bracket.in_from = bracket.awaits_source = bracket.select is not None
        elif is_source and (word in (".", "ONLY", "LATERAL") or self.word(index + 1) in ("(", ".")):
            bracket.awaits_source = True  # it follows a schema or a keyword, or is a function's bracket
        elif is_source:
            self._declaring.add(index)
            self._add_source(bracket, self.tokens[index] if is_name(self.tokens[index]) else None, index + 1)

    def _add_source(self, bracket: _Bracket, table: str | None, end: int) -> None:
        """Add the source that ends before `end`, with the alias that follows it."""
        index = end + 1 if self.word(end) == "AS" else end
        has_schema = self.word(end - 2) == "."
        if is_name(self.word(index)) and self.word(index) not in _NO_ALIAS:
            source = Source(table, self.tokens[index], range(end, index + 1), has_schema or self.word(index + 1) == "(")
        else:
            source = Source(table, None, range(end, end), has_schema)
        self._declaring.update(source.alias_places)
        if bracket.select:
            bracket.select.sources.append(source)
            self.sources.append((bracket.select, source))


def is_name(token: str) -> bool:
    return _NAME.fullmatch(token) is not None


def folded_name(token: str) -> str:
    """Return a name in lower case and without its quotes."""
    return token.strip('"`[]').lower()
