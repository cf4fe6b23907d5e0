"""Which tables each SELECT of a query reads, and which of them a column belongs to. It takes any tokens at all."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

_NAME = re.compile(r"""[^\W\d]\w*|".+"|`.+`|\[.+\]""")
_ENDS_FROM = {"WHERE", "GROUP", "HAVING", "ORDER", "LIMIT", "WINDOW", "UNION", "INTERSECT", "EXCEPT"}
_NO_ALIAS = {
    *_ENDS_FROM,
    *("JOIN", "INNER", "LEFT", "RIGHT", "FULL", "OUTER", "CROSS", "NATURAL", "ON", "USING", "INDEXED", "NOT", "AS"),
}


@dataclass(eq=False)
class Source:
    """An item of a FROM clause."""

    table: str | None  # as it is written. None for a subquery or a function
    alias: str | None
    alias_places: range  # of `AS alias`, or empty where that would go

    @property
    def name(self) -> str:
        """What its columns are qualified by."""
        return folded_name(self.alias or self.table or "")


@dataclass(eq=False)
class Scope:
    """One SELECT."""

    parent: "Scope | None"
    sources: list[Source] = field(default_factory=list)

    def outwards(self) -> Iterator["Scope"]:
        yield self
        if self.parent:
            yield from self.parent.outwards()


@dataclass
class _Bracket:
    outer: Scope | None
    is_source: bool = False
    own: Scope | None = None
    in_from: bool = False
    awaits_source: bool = False


class Query:
    def __init__(self, tokens: Sequence[str]) -> None:
        self.tokens = list(tokens)
        self.scopes: list[Scope | None] = []  # each token's
        self.sources: list[tuple[Scope, Source]] = []  # in the order of the text
        self._declaring: set[int] = set()
        brackets = [_Bracket(None)]
        for at in range(len(tokens)):
            self._read(at, brackets)
            self.scopes.append(brackets[-1].own or brackets[-1].outer)

    def word(self, at: int) -> str:
        """In capitals, and empty beyond either end."""
        return self.tokens[at].upper() if 0 <= at < len(self.tokens) else ""

    def qualifiers(self) -> Iterator[tuple[int, Source]]:
        """The place of each name before a dot, with what it names."""
        for at in range(len(self.tokens)):
            if self.word(at + 1) == "." and self.word(at - 1) != "." and (source := self._named(at)):
                yield at, source

    def is_bare_name(self, at: int) -> bool:
        """Whether it could be a column with no qualifier."""
        return (
            is_name(self.tokens[at])
            and at not in self._declaring
            and self.word(at - 1) not in (".", "AS")
            and self.word(at + 1) not in (".", "(")
        )

    def output_names(self) -> set[str]:
        after_as = (at for at in range(len(self.tokens)) if self.word(at - 1) == "AS" and at not in self._declaring)
        return {folded_name(self.tokens[at]) for at in after_as}

    def tables_of(self, at: int) -> list[str]:
        """Those that the column at this place may belong to, innermost first."""
        if self.word(at - 1) == ".":
            sources = list(filter(None, [self._named(at - 2)]))
        else:
            scope = self.scopes[at]
            sources = [source for one in (scope.outwards() if scope else ()) for source in one.sources]
        return [folded_name(source.table) for source in sources if source.table]

    def compared_column(self, at: int) -> int | None:
        """The place of the column that the value at this place must equal, or differ from."""
        before = at - 1
        while self.word(before) == "," and before > 1:  # back over the other items of a list
            before -= 2
        if self.word(before) == "(" and self.word(before - 1) == "IN":
            before -= 2 if self.word(before - 2) == "NOT" else 1
        elif before != at - 1 or self.word(before) not in ("=", "==", "!=", "<>"):
            return None
        return before - 1 if before > 0 and is_name(self.tokens[before - 1]) else None

    def _named(self, at: int) -> Source | None:
        scope, name = self.scopes[at], folded_name(self.tokens[at])
        sources = (source for one in (scope.outwards() if scope else ()) for source in one.sources)
        return next((source for source in sources if source.name == name), None)

    def _read(self, at: int, brackets: list[_Bracket]) -> None:
        word, bracket = self.word(at), brackets[-1]
        awaited, bracket.awaits_source = bracket.awaits_source, False
        if word == "(":
            brackets.append(_Bracket(bracket.own or bracket.outer, is_source=awaited))
        elif word == ")" and len(brackets) > 1:
            if brackets.pop().is_source:
                self._add_source(brackets[-1], None, at + 1)
        elif word == "SELECT":
            bracket.own, bracket.in_from = Scope(bracket.outer), False
        elif word in _ENDS_FROM:
            bracket.in_from = False
        elif (word == "FROM" and self.word(at - 1) != "DISTINCT") or (bracket.in_from and word in ("JOIN", ",")):
            bracket.in_from = bracket.awaits_source = bracket.own is not None
        elif awaited and self.word(at + 1) == "(":  # a function, whose bracket is the source
            bracket.awaits_source = True
        elif awaited:
            is_table = is_name(self.tokens[at]) and self.word(at + 1) != "."
            self._declaring.add(at)
            self._add_source(bracket, self.tokens[at] if is_table else None, at + 1)

    def _add_source(self, bracket: _Bracket, table: str | None, end: int) -> None:
        at = end + (self.word(end) == "AS")
        has_alias = is_name(self.word(at)) and self.word(at) not in _NO_ALIAS
        source = Source(table, self.tokens[at] if has_alias else None, range(end, at + 1 if has_alias else end))
        self._declaring.update(source.alias_places)
        if bracket.own:
            bracket.own.sources.append(source)
            self.sources.append((bracket.own, source))


def is_name(token: str) -> bool:
    return _NAME.fullmatch(token) is not None


def folded_name(token: str) -> str:
    return token.strip('"`[]').lower()
