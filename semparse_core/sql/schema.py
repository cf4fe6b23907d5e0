"""What a database's tables and columns are, and what sort of thing each column holds."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from semparse_core.base.progress import with_progress
from semparse_core.data.quantities import DateFormat, date_format_of
from semparse_core.sql.engines.contract import Engine, Sample, Table
from semparse_core.sql.engines.sqlite import SqliteEngine
from semparse_core.sql.value_index import Column

Role = Literal["name", "category", "number", "date", "key", "other"]  # a name is text that few rows share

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
    true_literal: str | None = None  # 1 or TRUE, if it holds only that and its opposite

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
    def read(cls, source: Engine | Path | bytes) -> "Schema":
        """Read the tables and views of an engine, a SQLite file or a copy. Roles are judged from a sample of rows."""
        engine = source if isinstance(source, Engine) else SqliteEngine(source)
        tables = list(engine.tables().values())
        with engine.reading() as reader:
            described = [
                entry
                for table in with_progress(tables, "Sampling the database's tables")
                for entry in _described(table, reader.samples(table))
            ]
        fields = {field.column: field for field, _ in described}
        primary_keys = {field.column[0]: field for field, is_primary in described if is_primary}
        references: dict[Column, Field | None] = {
            column: primary_keys[parent] for column in fields if (parent := _table_named_by(column, primary_keys))
        }
        for table in tables:  # a declared foreign key overrules what a column's name suggests
            for name, parent, key in table.foreign_keys:
                column, parent = (table.name.lower(), name.lower()), parent.lower()
                references[column] = fields.get((parent, key.lower())) if key else primary_keys.get(parent)
        return cls(fields, primary_keys, [(fields[column], key) for column, key in references.items() if key])

    def of_table(self, table: str, *roles: Role) -> list[Field]:
        """Return the table's fields that have one of these roles."""
        return [field for field in self.fields.values() if field.column[0] == table.lower() and field.role in roles]

    def text_columns(self) -> list[Column]:
        return [column for column, field in self.fields.items() if field.is_text]


def _described(table: Table, samples: dict[str, Sample]) -> Iterator[tuple[Field, bool]]:
    """Yield each column of a table, and whether it alone is the primary key."""
    foreign = {key.column.lower() for key in table.foreign_keys}
    primary = table.primary_key or [name for name in table.columns if name.lower() == "id"]
    for name, declared in table.columns.items():
        sample = samples[name]
        date_format = date_format_of([value for value, kind in sample if kind != "blob"])
        role = _role(sample, declared, date_format)
        is_key = name in primary or name.lower() in foreign or _NAMES_A_KEY.search(name)
        if is_key and role == "number":
            role = "key"
        true_literal = None if is_key else _true_literal(sample)
        yield Field(table.name, name, role, date_format, true_literal), primary == [name]


def _true_literal(sample: Sample) -> str | None:
    """Return how SQL says yes to a column of booleans, or of the numbers 0 and 1. Return None for any other."""
    if not sample or any(kind == "text" for _, kind in sample):
        return None
    values = {value for value, _ in sample}
    return "TRUE" if values <= {"true", "false"} else "1" if values <= {"0", "1"} else None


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
