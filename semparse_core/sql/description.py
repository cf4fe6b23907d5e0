"""Describes a question's database to a model that reads about it: its tables, and the values that are mentioned."""

import sqlite3
from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Self
from weakref import WeakKeyDictionary

from semparse_core.data.words import with_context
from semparse_core.sql.executor import SqlDatabase
from semparse_core.sql.linking import ValueLinker
from semparse_core.sql.rewriting import quoted_name
from semparse_core.sql.schema import Schema, view_columns

_MOST_COLUMNS_FOR_A_VALUE = 3
# By the database's schema, which is another object once that has changed.
_KNOWN: WeakKeyDictionary[SqlDatabase, tuple[Sequence[str], Schema, ValueLinker]] = WeakKeyDictionary()


@dataclass(frozen=True)
class Description:
    question: str
    context: str | None = None
    tables: Sequence[str] = ()  # each as `orders(id, customer_id -> customers.id, total)`
    values: Sequence[str] = ()  # each as `customers.name = 'Acme'`
    respelt: str = ""  # the question with those values as the database spells them
    shape: str = ""  # the question with a marker for each value


class Described(str):
    """A question's text, as any family reads it. One that builds a prompt can take it apart again."""

    description: Description

    @classmethod
    def of(cls, description: Description, with_database: bool) -> Self:
        text = with_context(description.question, description.context)
        if with_database:
            text = with_context(text, "; ".join([*description.values, *description.tables]))
        described = cls(text)
        described.description = description
        return described


def description_of(text: str) -> Description:
    return text.description if isinstance(text, Described) else Description(text, respelt=text, shape=text)


def describe(question: str, context: str | None, database: SqlDatabase, linker: Any) -> Description:
    """Without a `linker` that training has taught, every text column is looked in."""
    if (known := _KNOWN.get(emptied := database.emptied())) is None:
        schema = Schema.read(database.source)
        # The emptied copy lacks the skipped columns, which a query could not read.
        tables: Sequence[str] = _tables(Schema.read(emptied.source), view_columns(emptied.source))
        known = _KNOWN[emptied] = (tables, schema, linker or ValueLinker.of_schema(database, schema))
    tables, schema, linker = known[0], known[1], linker or known[2]
    values, notes, respelt = linker.values_in(database), list[str](), question
    for mention in reversed(linker.mentions(question, values)):
        stored = {kind: value for kind, value in mention.values.items() if kind in linker.kinds}
        holders = [
            (schema.fields[column], value)
            for kind, value in stored.items()
            for column, held in database.values.of(linker.kinds[kind]).items()
            if column in schema.fields and held.has(value)
        ]
        notes[:0] = [
            f"{_name(field.table)}.{_name(field.name)} = '" + value.replace("'", "''") + "'"
            for field, value in holders[:_MOST_COLUMNS_FOR_A_VALUE]
        ]
        respelt = respelt[: mention.start] + next(iter(mention.values.values())) + respelt[mention.end :]
    return Description(question, context, tables, notes, respelt, linker.marked(question, values).question)


def _tables(schema: Schema, views: dict[str, list[str]]) -> list[str]:
    """Describe each table, and then each view, which a query reads in the same way."""
    keys, columns = dict(schema.references), dict[str, list[str]]()
    for field in schema.fields.values():
        key = f" -> {_name(keys[field].table)}.{_name(keys[field].name)}" if field in keys else ""
        columns.setdefault(field.table, []).append(_name(field.name) + key)
    columns |= {view: list(map(_name, names)) for view, names in views.items()}
    return [f"{_name(table)}({', '.join(described)})" for table, described in columns.items()]


@lru_cache(maxsize=16_384)
def _name(name: str) -> str:
    """Spell a name as a query must: in quotes, unless SQLite takes the bare word for a table and for a column.

    `Group` is a syntax error, and `current_date` would silently give today's date.
    """
    if name.isidentifier():
        query = f"WITH {name} AS (SELECT 'it' AS {quoted_name(name)}) SELECT {name} FROM {name}"
        with closing(sqlite3.connect(":memory:")) as connection, suppress(sqlite3.Error):
            if connection.execute(query).fetchall() == [("it",)]:
                return name
    return quoted_name(name)
