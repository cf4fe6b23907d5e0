"""A database's tables and columns as numbered items, with the keys that join them."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from semparse_core.data.english import base_forms, name_words, singular
from semparse_core.sql.engines.contract import Tables
from semparse_core.sql.schema import Role, Schema
from semparse_core.sql.value_index import Column, folded

Key = tuple[int, int]  # the numbers of a column, and of the column that it refers to

_DECLARED_AS_TEXT = re.compile("CHAR|TEXT|CLOB|STRING", re.IGNORECASE)
_TOO_COMMON = {("id",), ("code",), ("name",), ("number",), ("no",), ("key",)}  # as a key's name, to go by


@dataclass(frozen=True)
class Item:
    """A table or a column."""

    name: str  # as the schema spells it
    table: int  # the number of a column's table, or a table's own
    role: Role | None = None  # None for a table
    is_primary: bool = False  # whether it is in its table's primary key
    is_declared_text: bool = False
    namespace: str = ""  # the schema that a query must put before a table's name
    true_literal: str | None = None  # 1 or TRUE, for a column that says yes or no

    @property
    def is_table(self) -> bool:
        return self.role is None

    @cached_property
    def words(self) -> list[str]:
        """The words of its name: `HTTPStatus2` gives http, status and 2."""
        spaced = re.sub(r"(?<=[A-Z])(?=[A-Z][a-z]{2})", " ", self.name)
        return [
            word for part in re.findall(r"\d+|\D+", spaced) for word in name_words(part) or re.findall(r"\d+", part)
        ]

    @cached_property
    def phrase(self) -> str:
        return " ".join(self.words) or self.name


@dataclass(frozen=True, eq=False)
class SchemaGraph:
    """The items of one database. The tables come first, and an item's number is its place in the list."""

    items: list[Item]
    keys: list[Key]

    @classmethod
    def of(cls, schema: Schema, tables: Tables, taught_keys: Iterable[tuple[Column, Column]] = ()) -> "SchemaGraph":
        """Build the graph, with the keys that the schema has and those that examples have taught."""
        names = list(dict.fromkeys(table for table, _ in schema.fields))
        number_of = {name: number for number, name in enumerate(names)}
        items = [Item(tables[name].name, number_of[name], namespace=tables[name].schema) for name in names]
        for (name, _), field in schema.fields.items():
            table = tables[name]
            is_primary = field.name in table.primary_key or schema.primary_keys.get(name) == field
            is_text = _DECLARED_AS_TEXT.search(table.columns[field.name]) is not None
            role = "category" if field.true_literal else field.role
            items.append(Item(field.name, number_of[name], role, is_primary, is_text, true_literal=field.true_literal))
        columns = {column: number for number, column in enumerate(schema.fields, len(names))}
        pairs = [(field.column, referred.column) for field, referred in schema.references]
        pairs += [*_keys_to_composite_primary_keys(tables), *taught_keys]
        keys = [(columns[first], columns[second]) for first, second in pairs if {first, second} <= columns.keys()]
        return cls(items, list(dict.fromkeys(keys)))

    def with_guessed_keys(self) -> "SchemaGraph":
        """Return the graph with the further keys that the columns' names suggest."""
        graph = SchemaGraph(self.items, [*self.keys, *self._keys_named_after_a_table()])
        return SchemaGraph(self.items, [*graph.keys, *graph._keys_between_namesakes()])

    @cached_property
    def columns_of(self) -> dict[int, list[int]]:
        """The columns of each table."""
        columns = defaultdict(list)
        for number, item in enumerate(self.items):
            if not item.is_table:
                columns[item.table].append(number)
        return dict(columns)

    @cached_property
    def links_of(self) -> dict[int, list[tuple[int, list[Key]]]]:
        """For each table, the other tables that it can be joined to, each with the conditions of one way to do so.

        Keys that refer to different columns of one primary key are the parts of a composite key, and go together.
        """
        between: dict[tuple[int, ...], list[Key]] = defaultdict(list)
        for key in self.keys:
            between[tuple(self.tables_of(key))].append(key)
        links: dict[int, list[tuple[int, list[Key]]]] = {table: [] for table in self.columns_of}
        for (child, parent), keys in between.items():
            referred = {column for _, column in keys if self.items[column].is_primary}
            ways = [keys] if len(referred) == len(keys) else [[key] for key in keys]
            for conditions in ways if child != parent else ():
                links[child].append((parent, conditions))
                links[parent].append((child, conditions))
        return links

    @cached_property
    def key_columns(self) -> frozenset[int]:
        return frozenset(column for key in self.keys for column in key)

    @cached_property
    def number_of(self) -> dict[str | Column, int]:
        """The number of each table by its name, and of each column by both names, all in lower case."""
        return {
            item.name.lower() if item.is_table else self.column(number): number
            for number, item in enumerate(self.items)
        }

    @cached_property
    def named_with(self) -> dict[str, list[tuple[int, int]]]:
        """For each base form of a word, the items whose names have it, each with the word's place in the name."""
        places = defaultdict(list)
        for number, item in enumerate(self.items):
            for place, word in enumerate(item.words):
                for base in base_forms(folded(word)):
                    places[base].append((number, place))
        return dict(places)

    def column(self, number: int) -> Column:
        item = self.items[number]
        return self.items[item.table].name.lower(), item.name.lower()

    def tables_of(self, columns: Sequence[int]) -> list[int]:
        return [self.items[column].table for column in columns]

    def _primary_key(self, table: int) -> list[int]:
        return [column for column in self.columns_of[table] if self.items[column].is_primary]

    def _is_whole_primary_key(self, column: int) -> bool:
        return self._primary_key(self.items[column].table) == [column]

    def _keys_named_after_a_table(self) -> Iterator[Key]:
        """Yield a key for each column that is named after a table's primary key, where nothing else joins the two.

        For `airlines.iata` that is a column called `airline`, `airline_iata` or `iata`. A name as common as `id` or
        `code` does not count by itself.
        """
        key_named: dict[tuple[str, ...], list[int]] = defaultdict(list)
        for table in self.columns_of:
            primary = self._primary_key(table)
            if len(primary) == 1:
                table_name, key_name = (_singular_words(self.items[number]) for number in (table, primary[0]))
                for name in {table_name, (*table_name, *key_name), key_name} - _TOO_COMMON:
                    key_named[name].append(primary[0])
        referring = {column for column, _ in self.keys}
        joined = {frozenset(self.tables_of(key)) for key in self.keys}
        for column, item in enumerate(self.items):
            parents = [key for key in key_named.get(_singular_words(item), ()) if self.items[key].table != item.table]
            if item.is_table or column in referring or len(parents) != 1:
                continue
            tables, parent = frozenset(self.tables_of([column, parents[0]])), self.items[parents[0]]
            is_alike = (item.role in ("number", "key")) == (parent.role in ("number", "key"))
            if tables not in joined and is_alike:
                joined.add(tables)
                yield column, parents[0]

    def _keys_between_namesakes(self) -> Iterator[Key]:
        """Yield a key between two columns of one name, where no path of keys leads from one table to the other."""
        group_of = {table: {table} for table in self.columns_of}  # the tables that keys connect it with

        def connect(key: Key) -> bool:
            first, second = (group_of[table] for table in self.tables_of(key))
            if first is not second:
                first |= second
                group_of.update(dict.fromkeys(second, first))
            return first is not second

        for key in self.keys:
            connect(key)
        namesakes = defaultdict(list)
        for column, item in enumerate(self.items):
            if not item.is_table and _singular_words(item) not in _TOO_COMMON:
                namesakes[item.phrase, item.role in ("number", "key")].append(column)
        candidates = []
        for columns in namesakes.values():
            parent = max(columns, key=self._is_whole_primary_key)
            item = self.items[parent]
            if (
                self._is_whole_primary_key(parent)
                or item.role == "key"
                or item.words[-1:] in (["code"], ["number"], ["no"], ["key"])
            ):
                candidates += [(column, parent) for column in columns if column != parent]
        # Whole numbers are likelier to be keys than names are.
        yield from filter(connect, sorted(candidates, key=lambda key: self.items[key[1]].role != "key"))


def _keys_to_composite_primary_keys(tables: Tables) -> Iterator[tuple[Column, Column]]:
    """Yield the pairs of columns of each foreign key that names only its table, and has several columns."""
    for name, table in tables.items():
        for parent in dict.fromkeys(key.parent.lower() for key in table.foreign_keys):
            columns = [key.column for key in table.foreign_keys if key.parent.lower() == parent and key.key is None]
            primary = tables[parent].primary_key if parent in tables else []
            if len(primary) == len(columns) > 1:
                yield from (((name, a.lower()), (parent, b.lower())) for a, b in zip(columns, primary, strict=True))


def _singular_words(item: Item) -> tuple[str, ...]:
    return tuple(map(singular, item.words))
