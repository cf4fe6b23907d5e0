"""Works out what is left of a database's tables and views once the columns of `skip_columns` are taken away.

A stored copy is built from that schema, and a user's own file is read through it. Either way, a skipped column does
not exist for a query, and nor does anything that is made from its values. A query or a view that depends on one is
found by the `SkipCheck` in process.py, which needs the names and places of the skipped columns. A copy keeps those in
a comment on each table that has lost some.
"""

import json
import re
import secrets
import sqlite3
from collections.abc import Collection, Iterable
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from itertools import groupby
from typing import Literal

from semparse_core.sql.process import DISGUISED_COLUMN, CheckSchemas, SkipCheck
from semparse_core.sql.rewriting import column_definitions, highest_ordinal, name_after, names_in, quoted_name

Kind = Literal["table", "view", "virtual", "shadow"]  # a shadow table holds a virtual table's data

_ORDER_OF_CREATION = ("table", "view", "virtual", "shadow")
# The endings of the shadow tables of SQLite's own modules, by the start of the module's name.
_SHADOW_ENDINGS = {
    "fts5": ("config", "content", "data", "docsize", "idx"),
    "fts": ("content", "docsize", "segdir", "segments", "stat"),
    "rtree": ("node", "parent", "rowid"),
    "geopoly": ("node", "parent", "rowid"),
}
_BUILT_IN_COLLATIONS = {"nocase", "rtrim"}
_REAL_COLUMNS_COMMENT = re.compile(r"/\* orch: real columns (\[[^/]*\]) \*/\)$")


@dataclass(frozen=True)
class Relation:
    """A table or a view."""

    name: str
    kind: Kind
    statement: str  # that creates it

    @property
    def module(self) -> str:
        """The module of a virtual table, such as fts5."""
        return name_after("USING", self.statement) if self.kind == "virtual" else ""

    @property
    def indexes_another_table(self) -> bool:
        """Whether it is a full-text index that does not hold its own copy of the text."""
        return self.kind == "virtual" and re.search(r"\bcontent\s*=", self.statement, re.IGNORECASE) is not None

    @property
    def shadow_names(self) -> list[str]:
        endings = next((endings for start, endings in _SHADOW_ENDINGS.items() if self.module.startswith(start)), ())
        if self.indexes_another_table:
            endings = tuple(ending for ending in endings if ending != "content")
        return [f"{self.name.lower()}_{ending}" for ending in endings]


@dataclass
class VisibleSchema:
    """What is left of a database's schema, and what was taken from it. All its keys are names in lower case."""

    relations: dict[str, Relation]
    encoding: str
    columns: dict[str, list[str]] = field(default_factory=dict)  # those that are left of each table
    real_columns: dict[str, list[str]] = field(default_factory=dict)  # all those of each table that has lost some
    lost_columns: dict[str, set[str]] = field(default_factory=dict)  # of tables and views that have them in this file
    lost_relations: dict[str, Relation] = field(default_factory=dict)

    def hides(self, table: str, column: str) -> bool:
        return table in self.lost_relations or column in self.lost_columns.get(table, ())

    def check_schemas(self) -> CheckSchemas | None:
        """Return the schemas for a `SkipCheck`, or None where no table has lost a column."""
        if not self.real_columns:
            return None
        real, disguised = [], []
        for relation in _in_order_of_creation(self.relations.values()):
            if relation.kind == "table":
                real.append(self._bare_table(relation, disguised=False))
                disguised.append(self._bare_table(relation, disguised=True))
            else:
                real.append(relation.statement)
                disguised.append(relation.statement)
        return real, disguised, list(self.real_columns)

    def mask(self, uri: str) -> list[str]:
        """Return statements after which a connection to an empty database reads the file through this schema.

        They attach the file, and put a temporary view in front of each table that has lost something. There are none
        where nothing is lost.
        """
        if not self.lost_columns and not self.lost_relations:
            return []
        attached_as = f"file_{secrets.token_hex(8)}"  # a query that knew this name could go round the views
        queries = {
            self.relations[table].name: f"SELECT {listed(columns)} FROM {attached_as}.{quoted_name(table)}"
            for table, columns in self.columns.items()
            if table in self.lost_columns
        }
        # The main database is empty, so reading one of these gives SQLite's usual error for a missing table.
        queries |= {lost.name: f"SELECT * FROM main.{quoted_name(lost.name)}" for lost in self.lost_relations.values()}
        views = (relation.statement for relation in self.relations.values() if relation.kind == "view")
        return [
            f"PRAGMA encoding = '{self.encoding}'",
            f"ATTACH '{uri}' AS {attached_as}",
            *(f"CREATE TEMP VIEW {quoted_name(name)} AS {query}" for name, query in queries.items()),
            *(statement.replace("CREATE", "CREATE TEMP", 1) for statement in views),
        ]

    def leave_out(self, relation: Relation) -> None:
        for name in self.relations.keys() & {relation.name.lower(), *relation.shadow_names}:
            self.lost_relations[name] = self.relations.pop(name)
            self.columns.pop(name, None)

    def _bare_table(self, table: Relation, disguised: bool) -> str:
        """Return a CREATE TABLE with only the names of its real columns."""
        kept = self.columns[table.name.lower()]
        definitions = []
        for number, name in enumerate(self.real_columns.get(table.name.lower(), kept), 1):
            if disguised and name not in kept:
                other_name = DISGUISED_COLUMN.format(number=number, table=table.name)
                definitions.append(f"{quoted_name(other_name)} COLLATE RTRIM")
            else:
                definitions.append(quoted_name(name))
        return f"CREATE TABLE {quoted_name(table.name)} ({', '.join(definitions)})"


def list_relations(connection: sqlite3.Connection) -> list[Relation]:
    """Return the tables and views, without SQLite's own. Unlike `pragma_table_list`, this works before SQLite 3.37."""
    rows = connection.execute("SELECT name, type, rootpage, sql FROM sqlite_master WHERE type IN ('table', 'view')")
    relations = [
        Relation(name, "virtual" if kind == "table" and not first_page else kind, statement)
        for name, kind, first_page, statement in rows
        if not name.startswith("sqlite_")
    ]
    shadows = {name for relation in relations for name in relation.shadow_names}
    return [
        replace(relation, kind="shadow") if relation.name.lower() in shadows else relation for relation in relations
    ]


def column_names(connection: sqlite3.Connection, relation: str) -> list[str]:
    """Return the columns that `SELECT *` gives. A view or a virtual table that cannot be read has none."""
    try:
        rows = connection.execute("SELECT name FROM pragma_table_xinfo(?) WHERE hidden != 1", (relation,))
        return [name for (name,) in rows]
    except sqlite3.OperationalError as error:
        if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_ERROR:  # such as a lock, which says nothing of the columns
            raise
        return []


def matches(column: str, pattern: str) -> bool:
    """Return whether a column, written as TABLE.COLUMN, matches a pattern in which `*` stands for anything."""
    return column.lower() == pattern.lower() or fnmatchcase(column.lower(), pattern.lower())


def visible_schema(connection: sqlite3.Connection, skipped: Collection[str]) -> VisibleSchema:
    """Return what is left of the schema without the columns that match the `skipped` patterns."""
    relations = list_relations(connection)
    (encoding,) = connection.execute("PRAGMA encoding").fetchone()
    schema = VisibleSchema({relation.name.lower(): relation for relation in relations}, encoding)
    for table in relations:
        if table.kind == "table":
            _narrow_table(connection, table, skipped, schema)
    if skipped:
        _leave_out_dependents(connection, skipped, schema)
    return schema


def unprotected_columns(connection: sqlite3.Connection, skipped: Collection[str]) -> list[tuple[Relation, str]]:
    """Return the skipped columns of views and full-text indexes whose values stay readable in a table."""
    schema = visible_schema(connection, skipped)
    unprotected = []
    for key, relation in schema.relations.items():
        if relation.kind == "view" or relation.indexes_another_table:
            matched = _skipped_among(column_names(connection, relation.name), relation, skipped)
            unprotected += [(relation, column) for column in sorted(matched) if not schema.hides(key, column)]
    return unprotected


def create_relations(original: sqlite3.Connection, target: sqlite3.Connection, relations: Iterable[Relation]) -> None:
    """Create in `target` these tables and views of `original`, with no rows."""
    for relation in _in_order_of_creation(relations):
        try:
            target.execute(relation.statement)
        except sqlite3.OperationalError:
            # A shadow table is there already, and a virtual one may need an extension. An ordinary table may use a
            # collation or a function of its application's own, without which its rows can still be read.
            if relation.kind == "table":
                table, columns = quoted_name(relation.name), column_names(original, relation.name)
                readable = [name for name in columns if _compiles(original, f"SELECT {quoted_name(name)} FROM {table}")]
                target.execute(f"CREATE TABLE {table} ({_plain_definitions(original, relation, readable or columns)})")


def listed(names: Iterable[str]) -> str:
    return ", ".join(map(quoted_name, names))


def _in_order_of_creation(relations: Iterable[Relation]) -> list[Relation]:
    return sorted(relations, key=lambda relation: _ORDER_OF_CREATION.index(relation.kind))


def _skipped_among(columns: Iterable[str], relation: Relation, skipped: Collection[str]) -> set[str]:
    return {name.lower() for name in columns if any(matches(f"{relation.name}.{name}", rule) for rule in skipped)}


def _narrow_table(
    connection: sqlite3.Connection, table: Relation, skipped: Collection[str], schema: VisibleSchema
) -> None:
    """Take from a table its skipped columns, and the generated columns that are made from them."""
    key, columns = table.name.lower(), column_names(connection, table.name)
    schema.columns[key] = columns
    if comment := _REAL_COLUMNS_COMMENT.search(table.statement):  # this database is itself a copy
        schema.real_columns[key] = json.loads(comment[1])
    if not (lost := _skipped_among(columns, table, skipped)):
        return
    definitions = dict(zip(columns, column_definitions(table.statement), strict=False))
    generated = connection.execute("SELECT name FROM pragma_table_xinfo(?) WHERE hidden > 1", (table.name,))
    sources = {name.lower(): names_in(definitions[name]) for (name,) in generated}
    while derived := {name for name, names in sources.items() if names & lost} - lost:
        lost |= derived
    schema.lost_columns[key] = lost
    kept = [name for name in columns if name.lower() not in lost]
    if not kept:
        schema.leave_out(table)
        return
    schema.columns[key] = kept
    real_columns = json.dumps(schema.real_columns.setdefault(key, columns)).replace("/", r"\u002f")
    body = f"{_plain_definitions(connection, table, kept)} /* orch: real columns {real_columns} */"
    schema.relations[key] = replace(table, statement=f"CREATE TABLE {quoted_name(table.name)} ({body})")


def _plain_definitions(connection: sqlite3.Connection, table: Relation, kept: Collection[str]) -> str:
    """Return the body of a CREATE TABLE for these columns: types, collations and keys, and no other constraint."""
    columns = connection.execute("SELECT name, type, pk FROM pragma_table_xinfo(?)", (table.name,)).fetchall()
    parts = []
    for (name, declared, _), definition in zip(columns, column_definitions(table.statement), strict=False):
        if name in kept:
            collation = name_after("COLLATE", definition)
            parts.append(
                quoted_name(name)
                + (f" {quoted_name(declared)}" if declared not in ("", "ANY") else "")
                + (f" COLLATE {collation}" if collation in _BUILT_IN_COLLATIONS else "")
            )
    primary_key = [name for _, name in sorted((place, name) for name, _, place in columns if place)]
    if primary_key and set(primary_key) <= set(kept):
        parts.append(f"PRIMARY KEY ({listed(primary_key)})")
    query = 'SELECT id, "table", "from", "to" FROM pragma_foreign_key_list(?) ORDER BY id DESC, seq'
    for (_, parent), rows in groupby(connection.execute(query, (table.name,)), key=lambda row: row[:2]):
        referring, referred = zip(*(row[2:] for row in rows), strict=True)
        if set(referring) <= set(kept):
            parent_key = f" ({listed(referred)})" if all(referred) else ""
            parts.append(f"FOREIGN KEY ({listed(referring)}) REFERENCES {quoted_name(parent)}{parent_key}")
    return ", ".join(parts)


def _leave_out_dependents(connection: sqlite3.Connection, skipped: Collection[str], schema: VisibleSchema) -> None:
    """Leave out the views and virtual tables that depend on what is lost.

    They may be built on each other, so this is repeated until nothing changes.
    """
    while True:
        before = dict(schema.relations), dict(schema.lost_columns)
        _narrow_views(connection, schema)
        for relation in list(schema.relations.values()):
            if relation.kind == "virtual" and _gives_away(relation, connection, skipped, schema):
                schema.leave_out(relation)  # whole, since its index holds the words of all its columns together
        if before == (schema.relations, schema.lost_columns):
            return


def _narrow_views(connection: sqlite3.Connection, schema: VisibleSchema) -> None:
    """Leave out each view that no longer runs or that depends on a skipped column.

    One that only selects `*` stays, with fewer columns.
    """
    views = [relation for relation in schema.relations.values() if relation.kind == "view"]
    if not views:
        return
    with ExitStack() as stack:
        check_schemas = schema.check_schemas()
        check = stack.enter_context(closing(SkipCheck(check_schemas))) if check_schemas else None
        empty = stack.enter_context(closing(sqlite3.connect(":memory:")))
        create_relations(connection, empty, schema.relations.values())
        for view in views:
            query = f"SELECT * FROM {quoted_name(view.name)}"
            if not _compiles(empty, query) or (check and check.refusal(query, highest_ordinal(view.statement))):
                schema.leave_out(view)
            elif lost := set(column_names(connection, view.name)) - set(column_names(empty, view.name)):
                schema.lost_columns[view.name.lower()] = {name.lower() for name in lost}


def _compiles(connection: sqlite3.Connection, query: str) -> bool:
    try:
        connection.execute(f"EXPLAIN {query}").close()
    except sqlite3.OperationalError:
        return False
    return True


def _gives_away(
    table: Relation, connection: sqlite3.Connection, skipped: Collection[str], schema: VisibleSchema
) -> bool:
    """Return whether a virtual table holds a skipped column, or indexes another table's."""
    columns = column_names(connection, table.name)
    named = names_in(table.statement)
    lost_in_named = {column for name in named for column in schema.lost_columns.get(name, ())}
    return bool(
        (_skipped_among(columns, table, skipped) and not table.indexes_another_table)
        or named & schema.lost_relations.keys()
        or lost_in_named & {name.lower() for name in columns}
    )
