"""Plain SQL, which has no aliases of tables that it can do without, and the way back to how the examples are written.

`SELECT T1.name FROM city AS T1` is plainly `SELECT name FROM city`. A model then need not learn to count aliases.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import takewhile
from operator import is_not

from semparse_core.logic.languages import LANGUAGES
from semparse_core.logic.spelling import Spelling
from semparse_core.sql.scopes import Query, Scope, Source, folded_name

_SQL = LANGUAGES["sql"]
_SAMPLE, _REGULAR = 500, 0.9
_TABLE = "<table>"  # stands for the table's name in a pattern of aliases


def plain_sql(form: str) -> str:
    query = Query(_SQL.tokens(form))
    needed, outputs = _needed_aliases(query), query.output_names()
    written: list[str | None] = list(query.tokens)
    for _, source in query.sources:
        for at in source.alias_places if source not in needed else ():
            written[at] = None
    for at, source in query.qualifiers():
        if source in needed:
            continue
        written[at], scope, column = source.table, query.scopes[at], query.word(at + 2)
        if scope and scope.sources == [source] and column.isidentifier() and column.lower() not in outputs:
            written[at] = written[at + 1] = None
    return _SQL.write([token for token in written if token is not None])


@dataclass(frozen=True)
class AliasStyle:
    """How the examples name their tables. Whatever it writes means the same as the plain query."""

    in_joins: bool  # whether tables get aliases there
    alone: bool  # and in a SELECT of one table
    qualifies_alone: bool  # whether the columns of such a SELECT are qualified
    keyword: str  # AS, or nothing
    by_place: bool  # T1 and T2, rather than names that go with the table
    names: dict[str, str]  # by the key that `_keys` gives
    columns: list[str]
    spelling: Spelling
    is_regular: bool = False  # whether it restores nearly every example exactly

    @classmethod
    def learn(cls, forms: Sequence[str], columns: Iterable[str] = ()) -> "AliasStyle":
        """`columns` are those of the schema, if there is one."""
        queries = [Query(_SQL.tokens(form)) for form in dict.fromkeys(forms)]
        tables = [(query, scope, source) for query in queries for scope, source in query.sources if source.table]
        qualified = {(query, source) for query in queries for _, source in query.qualifiers()}
        joined = [source for _, scope, source in tables if len(scope.sources) > 1]
        alone = [(query, source) for query, scope, source in tables if len(scope.sources) == 1]
        keywords = Counter(
            query.tokens[source.alias_places[0]] if len(source.alias_places) > 1 else ""
            for query, _, source in tables
            if source.alias
        )
        after_dots = {query.word(at + 2).lower() for query in queries for at, _ in query.qualifiers()}
        style = cls(
            in_joins=_mostly([source.alias is not None for source in joined]),
            alone=_mostly([source.alias is not None for _, source in alone]),
            qualifies_alone=_mostly([one in qualified for one in alone]),
            keyword=max(keywords, key=keywords.__getitem__, default=""),
            by_place=False,
            names=_commonest_names(queries),
            columns=sorted(after_dots.union(columns)),
            spelling=Spelling.learn(forms, _SQL),
        )

        sample = queries[:: 1 + len(queries) // _SAMPLE]
        styles = [style, replace(style, by_place=True)]
        restored = [sum(one._restores(_SQL.write(query.tokens)) for query in sample) for one in styles]
        return replace(styles[restored[1] > restored[0]], is_regular=max(restored) >= _REGULAR * len(sample))

    def for_training(self, form: str) -> str:
        """Plain, unless it is an exception to a regular style, whose aliases a model can learn as they are."""
        is_exception = self.is_regular and not self._restores(form) and self._tokens(form) == _SQL.tokens(form)
        return _SQL.write(_SQL.tokens(form)) if is_exception else plain_sql(form)

    def styled(self, plain: str) -> str:
        return self.spelling.write(self._tokens(plain), _SQL)

    def _restores(self, form: str) -> bool:
        return self._tokens(plain_sql(form)) == _SQL.tokens(form)

    def _tokens(self, plain: str) -> list[str]:
        query = Query(_SQL.tokens(plain))
        aliases, written = self._aliases(query), [[token] for token in query.tokens]
        for at, source in query.qualifiers():
            written[at] = [aliases.get(source, query.tokens[at])]
        columns = set(self.columns) - query.output_names() if self.qualifies_alone else set()
        for at, scope in enumerate(query.scopes):
            if scope and len(scope.sources) == 1 and query.is_bare_name(at) and query.word(at).lower() in columns:
                (source,) = scope.sources
                qualifier = aliases.get(source) or source.alias or source.table
                written[at] = [qualifier, ".", query.tokens[at]] if qualifier else written[at]
        for source, alias in aliases.items():
            written[source.alias_places.start - 1] += filter(None, [self.keyword, alias])
        return [token for tokens in written for token in tokens]

    def _aliases(self, query: Query) -> dict[Source, str]:
        taken, aliases = set(map(folded_name, query.tokens)), {}
        for scope, source, (by_table, by_pattern, by_place) in _keys(query):
            if source.alias is None and (self.in_joins if len(scope.sources) > 1 else self.alone):
                pattern = self.names.get(by_pattern, "")
                made_up = pattern.replace(_TABLE, str(source.table)) if _TABLE in pattern else None
                name = self.names.get(by_place) if self.by_place else made_up or self.names.get(by_table)
                if name and name.isidentifier() and name.lower() not in taken:
                    aliases[source] = name
                    taken.add(name.lower())
        return aliases


def _needed_aliases(query: Query) -> set[Source]:
    """Of subqueries, and wherever one table is read twice in such a way that its name would be ambiguous."""

    def clashes(source: Source, scopes: Iterable[Scope]) -> list[Source]:
        table = folded_name(source.table or "")
        others = (other for scope in scopes for other in scope.sources if other is not source)
        return [other for other in others if table in (other.name, folded_name(other.table or ""))]

    needed = {source for scope, source in query.sources if source.table is None or clashes(source, [scope])}
    homes = {source: scope for scope, source in query.sources}
    for at, source in query.qualifiers():
        scope = query.scopes[at]
        between = takewhile(partial(is_not, homes[source]), scope.outwards() if scope else ())
        if hidden_by := clashes(source, between):
            needed.update([source, *hidden_by])
    return needed


def _keys(query: Query) -> Iterator[tuple[Scope, Source, tuple[str, str, str]]]:
    """For each table, what its alias may depend on: its name and how often it was read before, or its place."""
    seen: Counter[str] = Counter()
    for scope, source in query.sources:
        if source.table:
            table = folded_name(source.table)
            yield scope, source, (f"use {seen[table]} of {table}", f"use {seen[table]}", f"place {seen.total()}")
            seen[table] += 1


def _commonest_names(queries: Sequence[Query]) -> dict[str, str]:
    votes: Mapping[str, Counter[str]] = defaultdict(Counter)
    for query in queries:
        for _, source, (by_table, by_pattern, by_place) in _keys(query):
            if source.alias:
                votes[by_table][source.alias] += 1
                votes[by_place][source.alias] += 1
                votes[by_pattern][re.sub(re.escape(str(source.table)), _TABLE, source.alias, count=1)] += 1
    return {key: names.most_common(1)[0][0] for key, names in votes.items()}


def _mostly(flags: Sequence[bool]) -> bool:
    return 2 * sum(flags) > len(flags)
