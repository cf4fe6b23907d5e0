"""The schema that a checkpoint holds of any database but SQLite, and a check of queries that needs no engine."""

import json
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from typing import Self

from semparse_core.logic.answer import NoAnswer, UnknownName
from semparse_core.logic.row_comparison import Row
from semparse_core.sql.engines.contract import Engine, ForeignKey, Reader, Table, Tables, Versions
from semparse_core.sql.engines.guard import CheckedQuery, checked_query
from semparse_core.sql.engines.reader import QueryReader
from semparse_core.sql.language import sql_language

SCHEMA_MARK = b"orch schema\n"
_REMEMBERED_VERDICTS = 4096
_ABOUT_A_NAME = ("could not be resolved", "Unknown column", "Cannot automatically join")


class StoredSchema(Engine):
    """Tables without rows. A query gives no rows if it is well-formed and names only what they have."""

    def __init__(self, dialect: str, tables: Tables) -> None:
        self.dialect = dialect
        self._tables = tables
        self._verdicts: dict[Hashable, tuple[type[NoAnswer], str] | None] = {}  # by the query's outline
        self.names = {name.lower() for table in tables.values() for name in (table.name, *table.columns)}

    @classmethod
    def read(cls, content: bytes) -> Self:
        stored = json.loads(content.removeprefix(SCHEMA_MARK))
        tables = (
            Table(**table | {"foreign_keys": [ForeignKey(*key) for key in table["foreign_keys"]]})
            for table in stored["tables"]
        )
        return cls(stored["dialect"], {table.name.lower(): table for table in tables})

    def rows(self, query: str, seconds: float) -> list[Row]:
        checked = checked_query(query, self.dialect, self.names)
        verdicts, outline = self._verdicts, checked.outline
        if outline not in verdicts:
            if len(verdicts) >= _REMEMBERED_VERDICTS:
                verdicts = self._verdicts = {}
            try:
                self._check(checked, seconds)
                verdicts[outline] = None
            except NoAnswer as error:
                verdicts[outline] = type(error), str(error)
        if refusal := verdicts[outline]:
            raise refusal[0](refusal[1])
        return []

    def tables(self) -> Tables:
        return self._tables

    def versions(self) -> Versions:
        return Versions()

    @contextmanager
    def reading(self) -> Iterator[Reader]:
        yield QueryReader(self.dialect, self._tables, lambda query, seconds: [])

    def emptied(self) -> Self:
        return self

    def stored_schema(self) -> bytes:
        tables = list(map(asdict, self._tables.values()))
        return SCHEMA_MARK + json.dumps({"dialect": self.dialect, "tables": tables}).encode()

    def _check(self, checked: CheckedQuery, seconds: float) -> None:
        """Raise NoAnswer if the query could not run, whatever its strings hold."""
        import sqlglot  # which is slow to import
        from sqlglot import exp
        from sqlglot.optimizer.qualify import qualify
        from sqlglot.optimizer.scope import traverse_scope

        try:
            tree = sqlglot.parse_one(checked.text, read=self.dialect)
            for identifier in tree.find_all(exp.Identifier):
                identifier.set("this", identifier.name.lower())
            sources = [source for scope in traverse_scope(tree) for source in scope.sources.values()]
            read = [source for source in sources if isinstance(source, exp.Table)]
            for table in read:
                if table.name and not table.db and table.name not in self._tables:
                    raise UnknownName(f"no such table: {table.name}")
            # A function's columns are not known, and nor are those of a table in another schema.
            if all(table.name and not table.db for table in read):
                columns = {table.name: map(str.lower, self._tables[table.name].columns) for table in read}
                schema = {table: dict.fromkeys(names, "UNKNOWN") for table, names in columns.items()}
                qualify(tree, dialect=self.dialect, schema=schema, quote_identifiers=False)
        except sqlglot.errors.OptimizeError as error:
            if any(words in str(error) for words in _ABOUT_A_NAME):
                raise UnknownName(f"no such column: {error}") from None
        except (sqlglot.errors.SqlglotError, RecursionError):
            if not sql_language(self.dialect).is_well_formed(checked.text):  # which knows more syntax
                raise NoAnswer("it is not well-formed") from None
