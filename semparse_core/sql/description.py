"""Describes a question's database to a model that reads about it: its tables, and the values that are mentioned."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Self
from weakref import WeakKeyDictionary

from semparse_core.data.words import with_context
from semparse_core.sql.executor import SqlDatabase
from semparse_core.sql.language import sql_language
from semparse_core.sql.linking import ValueLinker
from semparse_core.sql.schema import Schema

_MOST_COLUMNS_FOR_A_VALUE = 3


@dataclass(frozen=True)
class Description:
    """A question, and what a model is told about its database."""

    question: str
    context: str | None = None
    tables: Sequence[str] = ()  # each as `orders(id, customer_id -> customers.id, total)`
    values: Sequence[str] = ()  # each as `customers.name = 'Acme'`
    respelt: str = ""  # the question with those values as the database spells them
    shape: str = ""  # the question with a marker for each value


class Described(str):
    """A question's text that also carries its database's description, for a family that builds a prompt from that.

    Any other family reads it as a plain string. A new string that is made from it, as by an augmenter, has no
    description.
    """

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
    """Return the description that a question's text carries. Any other text describes only itself."""
    return text.description if isinstance(text, Described) else Description(text, respelt=text, shape=text)


def describe(question: str, context: str | None, database: SqlDatabase, linker: ValueLinker | None) -> Description:
    """Describe a question's database. Without a `linker` that training has taught, every text column is looked in."""
    known = _known_schema(database)
    linker = linker or untrained_linker(database)
    values, notes, respelt = linker.values_in(database), list[str](), question
    indexed, sql = database.values.of(linker.kind_of_column), sql_language(database.dialect)
    for mention in reversed(linker.mentions(question, values)):
        holders = [
            (known.schema.fields[column], value)
            for kind, value in mention.values.items()
            for column in linker.kinds.get(kind, ())
            if column in known.schema.fields and column in indexed and indexed[column].has(value)
        ]
        notes[:0] = [
            f"{_name(field.table, sql.dialect)}.{_name(field.name, sql.dialect)} = {sql.string_literal(value)}"
            for field, value in holders[:_MOST_COLUMNS_FOR_A_VALUE]
        ]
        spelling = next(iter(mention.values.values()), question[mention.start : mention.end])
        respelt = respelt[: mention.start] + spelling + respelt[mention.end :]
    return Description(question, context, known.tables, notes, respelt, linker.marked(question, values).question)


def untrained_linker(database: SqlDatabase) -> ValueLinker:
    """Return a linker for a database that training has not shown."""
    known = _known_schema(database)
    known.linker = known.linker or ValueLinker.of_schema(database, known.schema, sql_language(database.dialect).name)
    return known.linker


@dataclass
class _KnownSchema:
    """What is worked out once for each database."""

    tables: Sequence[str]
    schema: Schema
    linker: ValueLinker | None = None


# By the emptied database, which is another object once the schema has changed.
_KNOWN_SCHEMAS: WeakKeyDictionary[SqlDatabase, _KnownSchema] = WeakKeyDictionary()


def _known_schema(database: SqlDatabase) -> _KnownSchema:
    emptied = database.emptied()
    if emptied not in _KNOWN_SCHEMAS:
        _KNOWN_SCHEMAS[emptied] = _KnownSchema(_tables(database), database.schema())
    return _KNOWN_SCHEMAS[emptied]


def _tables(database: SqlDatabase) -> list[str]:
    """Describe each table, and then each view, which a query reads in the same way."""

    def written(*names: str) -> str:
        return ".".join(_name(name, database.dialect) for name in names if name)

    schema, tables = database.schema(), database.engine.tables()
    keys, columns = dict(schema.references), dict[str, list[str]]()
    for field in schema.fields.values():
        key = f" -> {written(keys[field].table, keys[field].name)}" if field in keys else ""
        table = written(tables[field.column[0]].schema, field.table)
        columns.setdefault(table, []).append(written(field.name) + key)
    return [f"{table}({', '.join(described)})" for table, described in columns.items()]


@lru_cache(maxsize=16_384)
def _name(name: str, dialect: str) -> str:
    return sql_language(dialect).written_name(name)
