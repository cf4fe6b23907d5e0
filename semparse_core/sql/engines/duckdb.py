"""DuckDB: a user's file."""

import json
import re
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path

from semparse_core.base.errors import InputError, Unavailable
from semparse_core.logic.answer import NoAnswer
from semparse_core.logic.row_comparison import Row
from semparse_core.sql.engines.contract import Engine, ForeignKey, Reader, Table, Tables, Versions
from semparse_core.sql.engines.guard import CheckedQuery, checked_query, refused_function, refused_table
from semparse_core.sql.engines.query_process import CLOSE, TRUSTED, UNTRUSTED, QueryProcess
from semparse_core.sql.engines.reader import QueryReader
from semparse_core.sql.engines.stored_schema import StoredSchema
from semparse_core.sql.language import sql_language
from semparse_core.sql.process import LOCKED, UNREADABLE
from semparse_core.sql.sqlite_files import file_stamp

_SECONDS_FOR_THE_SCHEMA = 60.0
_COLUMNS = """
    SELECT schema_name, table_name, table_oid IN (SELECT view_oid FROM duckdb_views()) AS is_view,
           column_name, data_type
    FROM duckdb_columns() WHERE NOT internal AND database_name = current_database()
    ORDER BY schema_name != 'main', is_view, schema_name, table_name, column_index
"""
_KEYS = """
    SELECT schema_name, table_name, unnest(constraint_column_names), referenced_table, unnest(referenced_column_names)
    FROM duckdb_constraints() WHERE constraint_type IN ('PRIMARY KEY', 'FOREIGN KEY')
"""
_MACROS = """
    SELECT format('CREATE MACRO "{}"({}) AS {} {}', function_name, array_to_string(parameters, ', '),
                  if(function_type = 'table_macro', 'TABLE', ''), macro_definition)
    FROM duckdb_functions() WHERE NOT internal ORDER BY function_oid
"""
# DuckDB's settings already keep these from other files. They could still show its file's path or change its state.
_REFUSED_FUNCTIONS = """
    SELECT DISTINCT function_name FROM duckdb_functions() WHERE internal
      AND (function_type LIKE 'table%' OR has_side_effects OR function_name IN ('current_setting', 'getenv'))
      AND function_name NOT IN ('range', 'generate_series', 'unnest', 'repeat', 'histogram', 'json_each', 'json_tree',
                                'random')
"""
_ENUM = re.compile(r"ENUM\((?:'[^']*'|[, ])*\)")
_SYSTEM_TABLE_PREFIXES = ("duckdb_", "pragma_", "pg_", "sqlite_", "information_schema")


class DuckdbEngine(Engine):
    """A DuckDB file. It is open only while a query runs, so that its writer can have it at other times."""

    dialect = "duckdb"

    def __init__(self, path: Path) -> None:
        if not find_spec("duckdb"):
            raise InputError(
                f"{path} is a DuckDB file, which needs its driver. Install orch with the `databases` extra."
            )
        self._path = path.resolve()
        self._process = _process_for(str(self._path))
        self._lock = threading.RLock()
        self._emptied: _EmptyDuckdb | None = None
        self._emptied_version: Versions | None = None

    def rows(self, query: str, seconds: float) -> list[Row]:
        with self._lock:
            return self._process.ask((self._emptied or self.emptied()).checked(query).text, seconds, UNTRUSTED)

    def tables(self) -> Tables:
        return self.emptied().tables()

    def versions(self) -> Versions:
        return Versions(file_stamp(self._path, log_ending=".wal"))

    @contextmanager
    def reading(self) -> Iterator[Reader]:
        tables = self.tables()
        with self._kept_open():
            yield QueryReader(self.dialect, tables, self._fetch, "CAST({} AS VARCHAR)", '{} COLLATE "binary"')

    def emptied(self) -> "_EmptyDuckdb":
        with self._lock:
            version = self.versions()
            if self._emptied is None or version != self._emptied_version:
                try:
                    with self._kept_open():
                        columns, keys, macros = (self._fetch(query) for query in (_COLUMNS, _KEYS, _MACROS))
                except (Unavailable, NoAnswer) as error:
                    if self._emptied or str(error).startswith(LOCKED):
                        raise Unavailable(str(error)) from None
                    cause = str(error).removeprefix(f"{UNREADABLE}: ")
                    raise InputError(f"{self._path} cannot be read as a DuckDB database: {cause}.") from None
                emptied = _EmptyDuckdb(_tables(columns, keys), [statement for (statement,) in macros])
                if self._emptied is None or emptied.statements != self._emptied.statements:
                    self._emptied = emptied
                self._emptied_version = version
            return self._emptied

    def stored_schema(self) -> bytes:
        return self.emptied().stored_schema()

    def unlisted_tables(self) -> set[tuple[str, str]]:
        return self.emptied().unlisted_tables()

    def _fetch(self, query: str, seconds: float = _SECONDS_FOR_THE_SCHEMA) -> list[Row]:
        return self._process.ask(query, seconds, TRUSTED)

    @contextmanager
    def _kept_open(self) -> Iterator[None]:
        with self._lock:
            try:
                yield
            finally:
                self._process.ask("", 0, CLOSE)


class _EmptyDuckdb(StoredSchema):
    """The same tables in memory, where trying a query is much quicker than opening the file."""

    def __init__(self, tables: list[Table], macros: list[str]) -> None:
        # Of tables with one name, that of the main schema counts.
        by_name: Tables = {}
        for table in tables:
            by_name.setdefault(table.name.lower(), table)
        super().__init__("duckdb", by_name)
        self._unlisted = {(table.schema, table.name) for table in tables if table is not by_name[table.name.lower()]}
        quoted, self.statements = sql_language(self.dialect).quoted_name, list[str]()
        for table in tables:
            schema = quoted(table.schema or "main")
            columns = ", ".join(f"{quoted(name)} {declared}" for name, declared in table.columns.items())
            self.statements.append(
                f"CREATE SCHEMA IF NOT EXISTS {schema}; CREATE TABLE {schema}.{quoted(table.name)} ({columns})"
            )
        self.statements += macros
        self._process = _process_for(self.statements)
        self._lock = threading.RLock()

    def rows(self, query: str, seconds: float) -> list[Row]:
        with self._lock:
            return self._process.ask(self.checked(query).text, seconds, UNTRUSTED)

    def unlisted_tables(self) -> set[tuple[str, str]]:
        return self._unlisted

    def checked(self, query: str) -> CheckedQuery:
        checked = checked_query(query, self.dialect, self.names)
        for name, _ in checked.calls:
            if name in self._refused_functions:
                raise refused_function(name)
        for token in checked.tokens:  # a string may name a table too
            if token.text not in self.names and token.text in self._system_tables:
                raise refused_table(token.text)
        return checked

    @cached_property
    def _refused_functions(self) -> set[str]:
        return self._names_from(_REFUSED_FUNCTIONS)

    @cached_property
    def _system_tables(self) -> set[str]:
        names = self._names_from("SELECT unnest([view_name, schema_name]) FROM duckdb_views() WHERE internal")
        return {name for name in names if name.startswith(_SYSTEM_TABLE_PREFIXES)}

    def _names_from(self, query: str) -> set[str]:
        with self._lock:
            return {name.lower() for (name,) in self._process.ask(query, _SECONDS_FOR_THE_SCHEMA, TRUSTED)}


def _process_for(source: str | list[str]) -> QueryProcess:
    program = (
        "import json, sys; sys.path[:] = json.loads(sys.argv[1]); "
        "from semparse_core.sql.engines.duckdb_process import serve; serve()"
    )
    folders = [str(Path(__file__).parents[3]), *filter(None, sys.path)]
    return QueryProcess("DuckDB", ["-c", program, json.dumps(folders)], source)


def _tables(columns: list[Row], keys: list[Row]) -> list[Table]:
    tables: dict[tuple[str, str], Table] = {}
    for schema, name, is_view, column, declared in columns:
        table = tables.setdefault((schema, name), Table(name, {}, is_view, schema="" if schema == "main" else schema))
        table.columns[column] = _ENUM.sub("VARCHAR", declared)  # a stored schema must list no values
    for schema, name, column, parent, key in keys:
        if parent:
            tables[schema, name].foreign_keys.append(ForeignKey(column, parent, key))
        else:
            tables[schema, name].primary_key.append(column)
    return list(tables.values())
