"""What a database's tables and columns are, and what sort of thing each column holds."""

import re
import sqlite3
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from semparse_core.data.quantities import DateFormat, date_format_of
from semparse_core.sql.rewriting import quoted_name
from semparse_core.sql.sqlite_files import opened
from semparse_core.sql.value_index import Column
from semparse_core.sql.visible_schema import column_names, list_relations

Role = Literal["name", "category", "number", "date", "key", "other"]  # a name is text that few rows share

_SAMPLED_ROWS = 2000
_MOSTLY = 0.8  # the share of a column's values that decides its role
_DATE = re.compile(r"\d{4}-\d\d(-\d\d.*)?")
_NUMBER = re.compile(r"-?\d+(\.\d+)?")
_NAMES_A_KEY = re.compile(r"(?i:(^|_)id)$|[a-z]I[dD]$")


@dataclass(frozen=True)
class Field:
    """A column, with the sort of thing that it holds."""

    table: str  # both as the schema spells them
    name: str
    role: Role
    date_format: DateFormat | None = None  # if it holds dates

    @property
    def column(self) -> Column:
        return self.table.lower(), self.name.lower()

    @property
    def is_text(self) -> bool:
        return self.role in ("name", "category")


@dataclass(frozen=True)
class Schema:
    fields: dict[Column, Field]
    primary_keys: dict[str, Field]  # by table, where the key is a single column
    references: list[tuple[Field, Field]]  # a foreign key, and the key that it names

    @classmethod
    def read(cls, source: Path | bytes) -> "Schema":
        """Read the schema of a SQLite file or of a copy. Roles are judged from a sample of the rows."""
        with opened(source) as connection:
            tables = sorted(relation.name for relation in list_relations(connection) if relation.kind == "table")
            described = [entry for table in tables for entry in _described(connection, table)]
            fields = {field.column: field for field, _ in described}
            primary_keys = {field.column[0]: field for field, is_primary in described if is_primary}
            references: dict[Column, Field | None] = {
                column: primary_keys[parent] for column in fields if (parent := _table_named_by(column, primary_keys))
            }
            for table in tables:  # a declared foreign key overrules what a column's name suggests
                declared = connection.execute('SELECT "table", "from", "to" FROM pragma_foreign_key_list(?)', (table,))
                for parent, name, key in declared:
                    column, parent = (table.lower(), name.lower()), parent.lower()
                    references[column] = fields.get((parent, key.lower())) if key else primary_keys.get(parent)
        return cls(fields, primary_keys, [(fields[column], key) for column, key in references.items() if key])

    def of_table(self, table: str, *roles: Role) -> list[Field]:
        """Return the table's fields that have one of these roles."""
        return [field for field in self.fields.values() if field.column[0] == table.lower() and field.role in roles]

    def text_columns(self) -> list[Column]:
        return [column for column, field in self.fields.items() if field.is_text]


def view_columns(source: Path | bytes) -> dict[str, list[str]]:
    """Return the columns of each view, by its name. A view that no longer runs is left out."""
    with opened(source) as connection:
        views = sorted(relation.name for relation in list_relations(connection) if relation.kind == "view")
        return {view: columns for view in views if (columns := column_names(connection, view))}


def _described(connection: sqlite3.Connection, table: str) -> Iterator[tuple[Field, bool]]:
    """Yield each column of a table, and whether it alone is the primary key."""
    columns = connection.execute("SELECT name, type, pk FROM pragma_table_info(?)", (table,)).fetchall()
    foreign_keys = connection.execute('SELECT "from" FROM pragma_foreign_key_list(?)', (table,))
    foreign = {name.lower() for (name,) in foreign_keys}
    primary = [name for name, _, place in columns if place] or [name for name, *_ in columns if name.lower() == "id"]
    for name, declared, _ in columns:
        column = quoted_name(name)
        query = (
            f"SELECT substr({column}, 1, 200), typeof({column}) FROM {quoted_name(table)} WHERE {column} != '' LIMIT ?"
        )
        sample = connection.execute(query, (_SAMPLED_ROWS,)).fetchall()
        date_format = date_format_of([value for value, kind in sample if kind != "blob"])
        role = _role(sample, declared, date_format)
        is_key = name in primary or name.lower() in foreign or _NAMES_A_KEY.search(name)
        yield Field(table, name, "key" if is_key and role == "number" else role, date_format), primary == [name]


def _role(sample: list[tuple[str, str]], declared: str, date_format: DateFormat | None) -> Role:
    """Return a column's role, from some of its values with their types, or else from its declared type."""
    if not sample:
        return "name" if re.search("CHAR|TEXT", declared.upper()) else "other"
    texts = [value for value, kind in sample if kind != "blob"]
    patterns: dict[Role, re.Pattern[str]] = {"number": _NUMBER, "date": _DATE}
    for role, pattern in patterns.items():
        if sum(pattern.fullmatch(text) is not None for text in texts) >= _MOSTLY * len(sample):
            return role
    if date_format:  # new queries compare a date with < and >, which is right only if it sorts as text
        return "date" if date_format.sorts_as_text else "other"
    if not any(kind == "text" for _, kind in sample):
        return "other"
    return "name" if len(set(texts)) >= _MOSTLY * len(texts) else "category"


def _table_named_by(column: Column, tables: Collection[str]) -> str | None:
    """Return the table that a column is named after, as `customer_id` is after `customers`.

    Many databases declare no foreign keys, and only name them so.
    """
    its_table, name = column
    stem = name.removesuffix("id").rstrip("_")
    names = (stem, f"{stem}s", f"{stem}es", f"{stem[:-1]}ies") if stem and stem != name else ()
    return next((table for table in names if table in tables and table != its_table), None)
