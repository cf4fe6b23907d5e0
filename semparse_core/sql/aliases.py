"""Plain SQL, which has no aliases of tables that it can do without, and the way back to how the examples are written.

`SELECT T1.name FROM city AS T1` is plainly `SELECT name FROM city`. A model then need not learn to count aliases.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from semparse_core.logic.spelling import Spelling
from semparse_core.sql.language import Sql, sql_language
from semparse_core.sql.scopes import Query, Scope, Source, folded_name

_SAMPLED_QUERIES = 500
_REGULAR_SHARE = 0.9  # of the examples, which a regular style restores exactly
_TABLE = "<table>"  # stands for the table's name in a pattern of aliases
# For a mark that no example has. A model may know it from its parent, or from synthetic pairs.
_USUAL_SPACINGS = {".": "a.b", ",": "a, b", "(": "COUNT(*) MAX(a) MIN(a) IN (SELECT a)"}


def plain_sql(form: str, language: str = "sql") -> str:
    """Return the query without the aliases that it can do without, and without qualifiers in a SELECT of one table."""
    sql = sql_language(language)
    query = Query(sql.tokens(form))
    needed, output_names = _needed_aliases(query, sql), _output_names(query, sql)
    written: list[str | None] = list(query.tokens)
    for _, source in query.sources:
        if source not in needed:
            for index in source.alias_places:
                written[index] = None
    for index, source in query.qualifiers():
        if source in needed:
            continue
        scope, column = query.scopes[index], query.word(index + 2)
        can_be_bare = column.isidentifier() and column.lower() not in output_names and not sql.is_reserved(column)
        if scope and scope.sources == [source] and can_be_bare:
            written[index] = written[index + 1] = None
        else:
            written[index] = source.table
    return sql.write([token for token in written if token is not None])


@dataclass(frozen=True)
class AliasStyle:
    """How the examples name their tables. Whatever it writes means the same as the plain query."""

    in_joins: bool  # whether tables get aliases in a join
    alone: bool  # whether they get them in a SELECT of one table
    qualifies_alone: bool  # whether the columns of such a SELECT are qualified
    keyword: str  # AS, or nothing
    by_place: bool  # whether aliases are like T1 and T2, rather than names that go with the table
    names: dict[str, str]  # the commonest alias for each of the `_AliasKeys`
    columns: list[str]
    spelling: Spelling
    is_regular: bool = False  # whether it restores nearly every example exactly
    language: str = "sql"

    @classmethod
    def learn(cls, forms: Sequence[str], columns: Iterable[str] = (), language: str = "sql") -> "AliasStyle":
        """Return the style of these queries. `columns` are those of the schema, if there is one."""
        sql = sql_language(language)
        queries = [Query(sql.tokens(form)) for form in dict.fromkeys(forms)]
        tables = [(query, scope, source) for query in queries for scope, source in query.sources if _is_plain(source)]
        qualified = {source for query in queries for _, source in query.qualifiers()}
        joined = [source for _, scope, source in tables if len(scope.sources) > 1]
        alone = [source for _, scope, source in tables if len(scope.sources) == 1]
        keywords = Counter(
            query.tokens[source.alias_places[0]] if len(source.alias_places) > 1 else ""
            for query, _, source in tables
            if source.alias
        )
        after_dots = {query.word(index + 2).lower() for query in queries for index, _ in query.qualifiers()}
        used = {token for query in queries for token in query.tokens}
        usual_spacings = [sample for mark, sample in _USUAL_SPACINGS.items() if mark not in used]
        by_table = cls(
            in_joins=_mostly([source.alias is not None for source in joined]),
            alone=_mostly([source.alias is not None for source in alone]),
            qualifies_alone=_mostly([source in qualified for source in alone]),
            keyword=max(keywords, key=keywords.__getitem__, default=""),
            by_place=False,
            names=_commonest_aliases(queries),
            columns=sorted(after_dots.union(columns)),
            spelling=Spelling.learn([*forms, *usual_spacings], sql),
            language=language,
        )

        sample = [sql.write(query.tokens) for query in queries[:: 1 + len(queries) // _SAMPLED_QUERIES]]
        styles = [by_table, replace(by_table, by_place=True)]
        restored = [sum(map(style._restores, sample)) for style in styles]
        best = styles[restored.index(max(restored))]
        return replace(best, is_regular=max(restored) >= _REGULAR_SHARE * len(sample))

    def for_training(self, form: str) -> str:
        """Return the query as a model learns it.

        That is plain SQL, unless the query is an exception to a regular style. A model can learn those as they are.
        """
        is_exception = (
            self.is_regular and not self._restores(form) and self._styled_tokens(form) == self._sql.tokens(form)
        )
        return self._sql.write(self._sql.tokens(form)) if is_exception else plain_sql(form, self.language)

    def styled(self, plain: str) -> str:
        """Return a plain query as the examples would write it."""
        return self.spelling.write(self._styled_tokens(plain), self._sql)

    @property
    def _sql(self) -> Sql:
        return sql_language(self.language)

    @cached_property
    def _bare_columns(self) -> set[str]:
        """The columns whose names are not also keywords."""
        return {column for column in self.columns if not self._sql.is_reserved(column)}

    def _restores(self, form: str) -> bool:
        return self._styled_tokens(plain_sql(form, self.language)) == self._sql.tokens(form)

    def _styled_tokens(self, plain: str) -> list[str]:
        query = Query(self._sql.tokens(plain))
        aliases = self._aliases(query)
        written = [[token] for token in query.tokens]  # what each token becomes
        for index, source in query.qualifiers():
            written[index] = [aliases.get(source, query.tokens[index])]
        columns = self._bare_columns - _output_names(query, self._sql) if self.qualifies_alone else set()
        for index, scope in enumerate(query.scopes):
            if scope and len(scope.sources) == 1 and query.is_bare_name(index) and query.word(index).lower() in columns:
                (source,) = scope.sources
                if qualifier := aliases.get(source) or source.alias or source.table:
                    written[index] = [qualifier, ".", query.tokens[index]]
        for source, alias in aliases.items():
            written[source.alias_places.start - 1] += [self.keyword, alias] if self.keyword else [alias]
        return [token for tokens in written for token in tokens]

    def _aliases(self, query: Query) -> dict[Source, str]:
        """Return an alias for each table that has none and that the examples would give one."""
        taken, aliases = set(map(folded_name, query.tokens)), {}
        whole_rows = query.bare_names().difference(self.columns) if self.language != "sql" else set()
        for scope, source, keys in _alias_keys(query):
            gets_alias = self.in_joins if len(scope.sources) > 1 else self.alone
            if source.alias is None and gets_alias and source.name not in whole_rows:
                alias = self._usual_alias(str(source.table), keys)
                if alias.isidentifier() and alias.lower() not in taken:
                    aliases[source] = alias
                    taken.add(alias.lower())
        return aliases

    def _usual_alias(self, table: str, keys: "_AliasKeys") -> str:
        if self.by_place:
            return self.names.get(keys.by_place, "")
        pattern = self.names.get(keys.by_pattern, "")
        return pattern.replace(_TABLE, table) if _TABLE in pattern else self.names.get(keys.by_table, "")


class _AliasKeys(NamedTuple):
    """The three things that a table's alias may depend on."""

    by_table: str  # its name, and how often the query has read it before, as in `c` for `city`
    by_pattern: str  # only how often, where the alias holds the table's name, as in `CITYalias0`
    by_place: str  # how many tables come before it, as in `T2`


def _alias_keys(query: Query) -> Iterator[tuple[Scope, Source, _AliasKeys]]:
    uses: Counter[str] = Counter()
    for scope, source in query.sources:
        if source.table and not source.is_fixed:
            table = folded_name(source.table)
            keys = _AliasKeys(f"use {uses[table]} of {table}", f"use {uses[table]}", f"place {uses.total()}")
            yield scope, source, keys
            uses[table] += 1


def _is_plain(source: Source) -> bool:
    """Return whether it is a table whose alias may come and go."""
    return source.table is not None and not source.is_fixed


def _output_names(query: Query, sql: Sql) -> set[str]:
    """Return the names of a query's own columns. In ORDER BY, each hides a table's column of that name."""
    names = query.output_names()
    for index, token in enumerate(query.tokens):
        before, after = query.word(index - 1), query.word(index + 1)
        if before == ")" and after in (",", "FROM"):  # an alias without AS
            names.add(folded_name(token))
        if sql.dialect == "postgres" and after in ("::", "AS") and _is_selected(query, index):  # a cast keeps the name
            names.add(folded_name(token))
    return names


def _is_selected(query: Query, index: int) -> bool:
    """Return whether the column at this index starts an item of a SELECT, alone or in a CAST."""
    start = index - 2 if query.word(index - 1) == "." else index
    if query.word(start - 2) == "CAST":
        start -= 2
    elif query.word(index + 1) == "AS":
        return False
    return query.word(start - 1) in ("SELECT", "DISTINCT", ",")


def _needed_aliases(query: Query, sql: Sql) -> set[Source]:
    """Return the sources that must keep their aliases: subqueries, and tables whose bare name would be ambiguous."""
    needed = {source for scope, source in query.sources if not _is_plain(source) or _namesakes(source, scope)}
    aliased = [source for _, source in query.sources if source.alias]
    if not aliased:
        return needed
    outside, whole_rows = query.unknown_qualifiers(), query.bare_names()
    for source in aliased:
        spellings = {sql.name_of(str(other.alias)) for other in aliased if other.name == source.name}
        differs_by_case = sql.name != "sql" and len(spellings) > 1
        if folded_name(source.table or "") in outside or source.name in whole_rows or differs_by_case:
            needed.add(source)
    for index, source in query.qualifiers():
        for scope in query.scopes_around(index):
            if source in scope.sources:
                break
            if hiding := _namesakes(source, scope):
                needed.update([source, *hiding])
    return needed


def _namesakes(source: Source, scope: Scope) -> list[Source]:
    """Return the scope's other sources that the name of this source's table could stand for."""
    table = folded_name(source.table or "")
    others = (other for other in scope.sources if other is not source)
    return [other for other in others if table in (other.name, folded_name(other.table or ""))]


def _commonest_aliases(queries: Sequence[Query]) -> dict[str, str]:
    votes: Mapping[str, Counter[str]] = defaultdict(Counter)
    for query in queries:
        for _, source, keys in _alias_keys(query):
            if source.alias:
                pattern = re.sub(re.escape(str(source.table)), _TABLE, source.alias, count=1)
                votes[keys.by_table][source.alias] += 1
                votes[keys.by_place][source.alias] += 1
                votes[keys.by_pattern][pattern] += 1
    return {key: aliases.most_common(1)[0][0] for key, aliases in votes.items()}


def _mostly(flags: Sequence[bool]) -> bool:
    return 2 * sum(flags) > len(flags)
