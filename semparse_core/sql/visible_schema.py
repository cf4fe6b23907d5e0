"""Works out what is left of a database's tables and views once the columns of `skip_columns` are taken away.

A stored copy is built from that schema, and a user's own file is read through it. Either way, a skipped column does
not exist for a query, and nor does anything that is made from its values.
"""

import re
import secrets
import sqlite3
from collections.abc import Collection, Iterable
from contextlib import closing
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from itertools import groupby
from typing import Literal

from semparse_core.sql import rewriting as sql_rewriting
from semparse_core.sql.rewriting import names_in, quoted_name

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


@dataclass(frozen=True)
class Relation:
    """A table or a view."""

    name: str
    kind: Kind
    statement: str  # that creates it

    @property
    def module(self) -> str:
        return sql_rewriting.name_after("USING", self.statement) if self.kind == "virtual" else ""

    @property
    def shadow_names(self) -> list[str]:
        endings = next((endings for start, endings in _SHADOW_ENDINGS.items() if self.module.startswith(start)), ())
        if re.search(r"\bcontent\s*=", self.statement, re.IGNORECASE):  # it indexes a table of the user's
            endings = tuple(ending for ending in endings if ending != "content")
        return [f"{self.name.lower()}_{ending}" for ending in endings]


@dataclass
class VisibleSchema:
    """All its keys are names in lower case."""

    relations: dict[str, Relation]
    encoding: str
    columns: dict[str, list[str]] = field(default_factory=dict)  # of each table that has lost some
    lost_columns: dict[str, set[str]] = field(default_factory=dict)
    lost_relations: dict[str, Relation] = field(default_factory=dict)

    @property
    def lost_names(self) -> set[str]:
        return {name for names in self.lost_columns.values() for name in names}

    def hides(self, table: str, column: str) -> bool:
        return table in self.lost_relations or column in self.lost_columns.get(table, ())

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
    """Both are written as TABLE.COLUMN. In the pattern, `*` stands for anything."""
    return column.lower() == pattern.lower() or fnmatchcase(column.lower(), pattern.lower())


def visible_schema(connection: sqlite3.Connection, skipped: Collection[str]) -> VisibleSchema:
    relations = list_relations(connection)
    (encoding,) = connection.execute("PRAGMA encoding").fetchone()
    schema = VisibleSchema({relation.name.lower(): relation for relation in relations}, encoding)
    if skipped:
        for table in relations:
            if table.kind == "table":
                _narrow_table(connection, table, skipped, schema)
        while _narrow_dependents(connection, skipped, schema):
            pass
    return schema


def create_relations(original: sqlite3.Connection, target: sqlite3.Connection, relations: Iterable[Relation]) -> None:
    for relation in sorted(relations, key=lambda relation: _ORDER_OF_CREATION.index(relation.kind)):
        try:
            target.execute(relation.statement)
        except sqlite3.OperationalError:
            # A shadow table is there already, and a virtual one may need an extension. An ordinary table may use a
            # collation or a function of its application's own, without which its rows can still be read.
            if relation.kind == "table":
                target.execute(_plain_statement(original, relation, column_names(original, relation.name)))


def listed(names: Iterable[str]) -> str:
    return ", ".join(map(quoted_name, names))


def _skipped_among(columns: Iterable[str], relation: Relation, skipped: Collection[str]) -> set[str]:
    return {name.lower() for name in columns if any(matches(f"{relation.name}.{name}", rule) for rule in skipped)}


def _narrow_table(
    connection: sqlite3.Connection, table: Relation, skipped: Collection[str], schema: VisibleSchema
) -> None:
    columns = column_names(connection, table.name)
    if not (lost := _skipped_among(columns, table, skipped)):
        return
    definitions = dict(zip(columns, sql_rewriting.column_definitions(table.statement), strict=False))
    generated = connection.execute("SELECT name FROM pragma_table_xinfo(?) WHERE hidden > 1", (table.name,))
    sources = {name.lower(): names_in(definitions[name]) for (name,) in generated}
    while derived := {name for name, names in sources.items() if names & lost} - lost:
        lost |= derived
    key = table.name.lower()
    schema.lost_columns[key] = lost
    if kept := [name for name in columns if name.lower() not in lost]:
        schema.relations[key] = replace(table, statement=_plain_statement(connection, table, kept))
        schema.columns[key] = kept
    else:
        schema.leave_out(table)


def _plain_statement(connection: sqlite3.Connection, table: Relation, kept: Collection[str]) -> str:
    """Return a CREATE TABLE for these columns, with their types, collations and keys, and no other constraint."""
    columns = connection.execute("SELECT name, type, pk FROM pragma_table_xinfo(?)", (table.name,)).fetchall()
    parts = []
    for (name, declared, _), definition in zip(
        columns, sql_rewriting.column_definitions(table.statement), strict=False
    ):
        if name in kept:
            collation = sql_rewriting.name_after("COLLATE", definition)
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
    return f"CREATE TABLE {quoted_name(table.name)} ({', '.join(parts)})"


def _narrow_dependents(connection: sqlite3.Connection, skipped: Collection[str], schema: VisibleSchema) -> bool:
    """Take from the views and virtual tables what they would give away. Return whether anything was taken.

    They may be built on each other, so this is repeated until nothing changes.
    """
    for key, view in schema.relations.items():
        if view.kind == "view":
            strict = sql_rewriting.with_backticks(view.statement, schema.lost_names)
            schema.relations[key] = replace(view, statement=strict)
    before = dict(schema.relations), dict(schema.lost_columns)
    with closing(sqlite3.connect(":memory:")) as empty:
        create_relations(connection, empty, schema.relations.values())
        for relation in list(schema.relations.values()):
            if relation.kind == "view":
                _narrow_view(relation, column_names(connection, relation.name), empty, skipped, schema)
            elif relation.kind == "virtual" and _gives_away(relation, connection, skipped, schema):
                schema.leave_out(relation)  # whole, since its index holds the words of all its columns together
    return before != (schema.relations, schema.lost_columns)


def _narrow_view(
    view: Relation, original: list[str], empty: sqlite3.Connection, skipped: Collection[str], schema: VisibleSchema
) -> None:
    """A view that names a lost column no longer runs, and is left out. One that selects `*` has fewer columns."""
    key, columns = view.name.lower(), column_names(empty, view.name)
    try:
        empty.execute(f"EXPLAIN SELECT * FROM {quoted_name(view.name)}").close()
    except sqlite3.OperationalError:
        columns = []
    skipped_here = _skipped_among(columns, view, skipped)
    kept = [name for name in columns if name.lower() not in skipped_here]
    if not kept:
        schema.leave_out(view)
        return
    if len(kept) < len(original):
        schema.lost_columns[key] = {name.lower() for name in original} - {name.lower() for name in kept}
    if skipped_here:
        whole = quoted_name(f"all of {view.name}")
        query = f"WITH {whole} ({listed(columns)}) AS ({sql_rewriting.query_of_view(view.statement)})"
        statement = f"CREATE VIEW {quoted_name(view.name)} AS {query} SELECT {listed(kept)} FROM {whole}"
        schema.relations[key] = replace(view, statement=statement)


def _gives_away(
    table: Relation, connection: sqlite3.Connection, skipped: Collection[str], schema: VisibleSchema
) -> bool:
    """Whether a virtual table has a skipped column, or indexes another table's."""
    columns = column_names(connection, table.name)
    named = names_in(table.statement)
    lost_in_named = {column for name in named for column in schema.lost_columns.get(name, ())}
    return bool(
        _skipped_among(columns, table, skipped)
        or named & schema.lost_relations.keys()
        or lost_in_named & {name.lower() for name in columns}
    )
