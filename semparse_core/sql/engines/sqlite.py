"""SQLite: a user's file, or a copy of one."""

import sqlite3
import threading
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from semparse_core.base.errors import InputError, Unavailable
from semparse_core.logic.answer import NoAnswer
from semparse_core.logic.row_comparison import Row
from semparse_core.sql import process, rewriting, ties
from semparse_core.sql.engines import contract
from semparse_core.sql.engines.contract import Engine, ForeignKey, NotIndexed, Sample, Table, Tables, Versions
from semparse_core.sql.engines.sqlite_processes import Copy, SqliteProcesses
from semparse_core.sql.rewriting import quoted_name
from semparse_core.sql.sqlite_files import (
    CommitWatch,
    lacks_skipped_columns,
    opened,
    opened_without,
    read_only_uri,
    require_columns,
    without_rows,
)
from semparse_core.sql.sqlite_traps import misread_by_sqlite
from semparse_core.sql.visible_schema import Relation, VisibleSchema, column_names, list_relations, visible_schema

_STEPS_BETWEEN_LOOKS_AT_THE_CLOCK = 100_000


class SqliteEngine(Engine):
    """A SQLite database. `source` is a file, which is read as it is at each query, or a copy of one.

    No value of a `skipped` column is looked up. A file is read as if it lacked those columns, as a copy really does.
    On both, a query that depends on one of them has no answer.

    Whenever a file's schema has changed, `check_patterns` is called, and may raise InputError. By default it refuses
    the file unless each of `skipped` matches a column, since a renamed column would otherwise become readable.

    Its queries run in `processes`, which several databases may share.
    """

    dialect = "sqlite"

    def __init__(
        self,
        source: Path | bytes,
        skipped: Collection[str] = (),
        check_patterns: Callable[[], None] | None = None,
        processes: SqliteProcesses | None = None,
    ) -> None:
        self.source = source
        self._skipped = skipped
        # A copy was made without its skipped columns. Only a user's file still has them, and must have them hidden.
        self._skipped_in_file = skipped if isinstance(source, Path) else ()
        files = [source] if isinstance(source, Path) else []
        self._check_patterns = check_patterns or partial(require_columns, files, self._skipped_in_file)
        self._commits = CommitWatch(source) if isinstance(source, Path) else None
        self._visible: VisibleSchema | None = None
        self._check_schemas: process.CheckSchemas | None = None
        self._relations: list[Relation] = []  # all that the file had when `_visible` was worked out
        self._lock = threading.Lock()  # a served model is asked from many threads
        self._queried = read_only_uri(source) if isinstance(source, Path) else Copy(source)
        self._processes = processes or SqliteProcesses(len(source) if isinstance(source, bytes) else 0)
        self._emptied: SqliteEngine | None = None
        self._emptied_version: Versions | None = None
        self._tables: tuple[Engine, Tables] | None = None  # with the emptied engine that they were read from

    def rows(self, query: str, seconds: float) -> list[Row]:
        if not rewriting.is_query(query):
            raise NoAnswer("it is not a query")
        if reason := misread_by_sqlite(query):
            raise NoAnswer(reason)
        with self._lock:
            schema = self._visible_schema()
            mask = schema.mask(read_only_uri(self.source)) if schema and isinstance(self.source, Path) else []
            ordinal = rewriting.highest_ordinal(query) if schema and not isinstance(query, ties.TieBroken) else 0
            strict = rewriting.with_strict_names(str(query))
            return self._processes.ask(self._queried, strict, seconds, mask, self._check_schemas, ordinal)

    def tables(self) -> Tables:
        emptied = self.emptied()  # it lacks the skipped columns
        if self._tables is None or self._tables[0] is not emptied:
            with opened(emptied.source) as connection:
                relations = [found for found in list_relations(connection) if found.kind in ("table", "view")]
                relations.sort(key=lambda relation: (relation.kind, relation.name))
                tables = [_table(connection, relation) for relation in relations]
            self._tables = emptied, {table.name.lower(): table for table in tables if table.columns}
        return self._tables[1]

    def versions(self) -> Versions:
        return Versions(self._commits.version() if self._commits else None)

    @contextmanager
    def reading(self) -> Iterator["_SqliteReader"]:
        with _unavailable_if_gone(self._emptied is not None), opened_without(self.source, self._skipped) as found:
            yield _SqliteReader(*found)

    def emptied(self) -> "SqliteEngine":
        version = self.versions()
        if self._emptied is None or self._emptied_version != version:
            with _unavailable_if_gone(self._emptied is not None):
                content = without_rows(self.source, self._skipped_in_file)
            if self._emptied is None or self._emptied.source != content:
                self._check_patterns()
                self._emptied = SqliteEngine(content, processes=self._processes)
            self._emptied_version = version
        return self._emptied

    def stored_schema(self) -> bytes:
        content = self.emptied().source
        assert isinstance(content, bytes)
        return content

    def _visible_schema(self) -> VisibleSchema | None:
        """Return what queries may see of the schema as it is now, or None if no column is skipped."""
        if isinstance(self.source, bytes):
            if self._visible or not lacks_skipped_columns(self.source):
                return self._visible
        elif not self._skipped_in_file:
            return None
        with _unavailable_if_gone(True), opened(self.source) as connection:
            relations = list_relations(connection)
            if self._visible and self._relations == relations:
                return self._visible
            schema = visible_schema(connection, self._skipped_in_file)
        self._check_patterns()
        self._visible, self._relations, self._check_schemas = schema, relations, schema.check_schemas()
        return self._visible


class _SqliteReader:
    def __init__(self, connection: sqlite3.Connection, schema: VisibleSchema) -> None:
        self._connection = connection
        self._schema = schema

    def samples(self, table: Table) -> dict[str, Sample]:
        samples: dict[str, Sample] = {name: [] for name in table.columns}
        for name in samples:
            column = quoted_name(name)
            query = (
                f"SELECT substr({column}, 1, {contract.SAMPLED_CHARACTERS}), typeof({column}) "
                f"FROM {quoted_name(table.name)} WHERE {column} != '' LIMIT {contract.SAMPLED_ROWS}"
            )
            try:
                samples[name] = self._fetch(query, contract.SECONDS_FOR_A_SAMPLE)
            except NotIndexed:
                if table.is_view:  # its other columns would take as long
                    break
        return samples

    def joined_values(self, table: str, column: str, most: int) -> str | None:
        if self._schema.hides(table, column):
            return None
        relation = self._schema.relations.get(table)
        names = column_names(self._connection, relation.name) if relation else []
        name = next((quoted_name(name) for name in names if name.lower() == column), None)
        if not relation or not name:
            return ""
        values = (
            f"SELECT DISTINCT {name} COLLATE BINARY AS value FROM {quoted_name(relation.name)} "
            f"WHERE typeof({name}) = 'text' AND length({name}) BETWEEN 1 AND {contract.LONGEST_VALUE} LIMIT {most + 1}"
        )
        # One text is many times quicker to fetch than a row for each value.
        query = f"SELECT count(*), CAST(group_concat(value, char({ord(contract.SEPARATOR)})) AS TEXT) FROM ({values})"
        seconds = contract.SECONDS_FOR_A_VIEW if relation.kind == "view" else contract.SECONDS_FOR_A_TABLE
        ((count, joined),) = self._fetch(query, seconds)
        if count > most:
            raise contract.TooManyValues
        return joined or ""

    def _fetch(self, query: str, seconds: float) -> list[Any]:
        deadline = time.monotonic() + seconds
        self._connection.set_progress_handler(lambda: time.monotonic() > deadline, _STEPS_BETWEEN_LOOKS_AT_THE_CLOCK)
        try:
            return self._connection.execute(query).fetchall()
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode == sqlite3.SQLITE_INTERRUPT:
                raise NotIndexed(contract.too_slow(seconds)) from None
            if error.sqlite_errorcode & 0xFF == sqlite3.SQLITE_ERROR:  # as when it needs its application's function
                raise NotIndexed(str(error)) from None
            raise
        finally:
            self._connection.set_progress_handler(None, 0)


@contextmanager
def _unavailable_if_gone(was_readable: bool) -> Iterator[None]:
    """Take a file that can no longer be read as out of reach for now, as it is while it is being replaced."""
    try:
        yield
    except InputError:
        if was_readable:  # the message has the path, and this one may reach the client of a server
            raise Unavailable(process.UNREADABLE) from None
        raise


def _table(connection: sqlite3.Connection, relation: Relation) -> Table:
    """Describe a table or a view. A view that no longer runs has no columns."""
    if not column_names(connection, relation.name):
        return Table(relation.name, {})
    query = "SELECT name, type, pk FROM pragma_table_xinfo(?) WHERE hidden != 1"
    columns = connection.execute(query, (relation.name,)).fetchall()
    keys = connection.execute('SELECT "from", "table", "to" FROM pragma_foreign_key_list(?)', (relation.name,))
    return Table(
        relation.name,
        {name: declared for name, declared, _ in columns},
        is_view=relation.kind == "view",
        primary_key=[name for name, _, place in columns if place],
        foreign_keys=[ForeignKey(*key) for key in keys],
    )
