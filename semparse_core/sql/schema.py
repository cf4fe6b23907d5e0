"""What a database's tables and columns are, and what sort of thing each column holds."""

import re
import sqlite3
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from semparse_core.sql.rewriting import quoted_name
from semparse_core.sql.sqlite_files import opened
from semparse_core.sql.value_index import Column
from semparse_core.sql.visible_schema import column_names, list_relations

Role = Literal["name", "category", "number", "date", "key", "other"]  # a name is text that few rows share

_SAMPLED_ROWS = 2000
_MOSTLY = 0.8
_DATE = re.compile(r"\d{4}-\d\d(-\d\d.*)?")
_NUMBER = re.compile(r"-?\d+(\.\d+)?")
_NAMES_A_KEY = re.compile(r"(?i:(^|_)id)$|[a-z]I[dD]$")


@dataclass(frozen=True)
class Field:
    table: str  # both as the schema spells them
    name: str
    role: Role

    @property
    def column(self) -> Column:
        return self.table.lower(), self.name.lower()

    @property
    def is_text(self) -> bool:
        return self.role in ("name", "category")


@dataclass(frozen=True)
class Schema:
    fields: dict[Column, Field]
    primary_keys: dict[str, Field]  # of the tables that have one of a single column
    references: list[tuple[Field, Field]]  # a foreign key, and the key that it names

    @classmethod
    def read(cls, source: Path | bytes) -> "Schema":
        with opened(source) as connection:
            tables = sorted(relation.name for relation in list_relations(connection) if relation.kind == "table")
            described = [one for table in tables for one in _described(connection, table)]
            declared = [
                ((table.lower(), own.lower()), parent.lower(), key and key.lower())
                for table in tables
                for parent, own, key in connection.execute(
                    'SELECT "table", "from", "to" FROM pragma_foreign_key_list(?)', (table,)
                )
            ]
        fields = {field.column: field for field, _ in described}
        keys = {field.column[0]: field for field, is_primary in described if is_primary}
        references = {own: fields.get((parent, key)) if key else keys.get(parent) for own, parent, key in declared}
        named = {own: keys.get(parent) for own in fields if (parent := _table_named_by(own, keys))}
        return cls(fields, keys, [(fields[own], key) for own, key in (named | references).items() if key])

    def of_table(self, table: str, *roles: Role) -> list[Field]:
        return [one for one in self.fields.values() if one.column[0] == table.lower() and one.role in roles]

    def text_columns(self) -> list[Column]:
        return [column for column, field in self.fields.items() if field.is_text]


def view_columns(source: Path | bytes) -> dict[str, list[str]]:
    """Return the columns of each view, by its name. A view that no longer runs is left out."""
    with opened(source) as connection:
        views = sorted(relation.name for relation in list_relations(connection) if relation.kind == "view")
        return {view: columns for view in views if (columns := column_names(connection, view))}


def _described(connection: sqlite3.Connection, table: str) -> Iterator[tuple[Field, bool]]:
    """Each column, and whether it alone is the primary key."""
    columns = connection.execute("SELECT name, type, pk FROM pragma_table_info(?)", (table,)).fetchall()
    foreign = {own.lower() for (own,) in connection.execute('SELECT "from" FROM pragma_foreign_key_list(?)', (table,))}
    primary = [name for name, _, place in columns if place] or [name for name, *_ in columns if name.lower() == "id"]
    for name, declared, _ in columns:
        own = quoted_name(name)
        query = f"SELECT substr({own}, 1, 200), typeof({own}) FROM {quoted_name(table)} WHERE {own} != '' LIMIT ?"
        role = _role(connection.execute(query, (_SAMPLED_ROWS,)).fetchall(), declared)
        is_key = name in primary or name.lower() in foreign or _NAMES_A_KEY.search(name)
        yield Field(table, name, "key" if is_key and role == "number" else role), primary == [name]


def _role(sample: list[tuple[str, str]], declared: str) -> Role:
    if not sample:
        return "name" if re.search("CHAR|TEXT", declared.upper()) else "other"
    texts = [value for value, kind in sample if kind != "blob"]
    patterns: dict[Role, re.Pattern[str]] = {"number": _NUMBER, "date": _DATE}
    for role, pattern in patterns.items():
        if sum(pattern.fullmatch(text) is not None for text in texts) >= _MOSTLY * len(sample):
            return role
    if not any(kind == "text" for _, kind in sample):
        return "other"
    return "name" if len(set(texts)) >= _MOSTLY * len(texts) else "category"


def _table_named_by(column: Column, tables: Collection[str]) -> str | None:
    """Many databases declare no foreign keys, and call them `customer_id` for the table `customers`."""
    own_table, name = column
    stem = name.removesuffix("id").rstrip("_")
    names = (stem, f"{stem}s", f"{stem}es", f"{stem[:-1]}ies") if stem and stem != name else ()
    return next((table for table in names if table in tables and table != own_table), None)
