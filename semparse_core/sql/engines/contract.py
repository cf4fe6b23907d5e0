"""What orch needs of a database engine."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from semparse_core.logic.row_comparison import Row

SAMPLED_ROWS = 2000
SAMPLED_CHARACTERS = 200
LONGEST_VALUE = 100  # characters. Longer text is prose, which no question repeats
SEPARATOR = "\x1f"  # between the values of a column
SECONDS_FOR_A_SAMPLE, SECONDS_FOR_A_VIEW, SECONDS_FOR_A_TABLE = 5.0, 20.0, 300.0  # the last two to read a column

# Some of a column's values that are not null or empty, each as text and with its type: `text`, `integer`, `real`,
# `boolean` (whose values are `true` and `false`) or `blob`, which stands for every other. A date is ISO text.
Sample = list[tuple[str, str]]


class ForeignKey(NamedTuple):
    column: str
    parent: str
    key: str | None  # None for the parent's primary key


@dataclass(frozen=True)
class Table:
    """A table or a view. Its names are spelt as the schema spells them."""

    name: str
    columns: dict[str, str]  # the declared type of each
    is_view: bool = False
    primary_key: list[str] = field(default_factory=list)
    foreign_keys: list[ForeignKey] = field(default_factory=list)
    schema: str = ""  # where a query must put that before the name


Tables = dict[str, Table]  # by their names in lower case


@dataclass(frozen=True)
class Versions:
    """Values that differ once rows may have changed: one for the whole database, and one for each table."""

    whole: object = None
    by_table: Mapping[str, object] = field(default_factory=dict)

    def of(self, table: str) -> object:
        return self.whole, self.by_table.get(table)


class NotIndexed(Exception):
    """A column's values cannot be looked up. The message says why."""


class TooManyValues(NotIndexed):
    """A column has more distinct values than there is room for."""


class Reader(Protocol):
    """Reads the samples and the values from which orch learns about a database."""

    def samples(self, table: Table) -> dict[str, Sample]:
        """Return a sample of each column, by its name. That of a column which cannot be read in time is empty."""

    def joined_values(self, table: str, column: str, most: int) -> str | None:
        """Return a column's distinct short texts with SEPARATOR between them, or None if it is skipped.

        The names are in lower case. A column that is gone has no values. Raise TooManyValues if it has more than
        `most`, and NotIndexed if it cannot be read.
        """


class Engine(ABC):
    """One database, read as it is at each call. Any method raises Unavailable if it is locked or out of reach."""

    dialect: str  # as sqlglot names it

    @abstractmethod
    def rows(self, query: str, seconds: float) -> list[Row]:
        """Run a query that nobody has vouched for, or raise NoAnswer. It can only read, and only within limits."""

    @abstractmethod
    def tables(self) -> Tables:
        """Return the tables and views. It is the same object until the schema changes."""

    @abstractmethod
    def versions(self) -> Versions:
        """Return what tells whether the rows have changed. This is quick, however large the database is."""

    @abstractmethod
    def reading(self) -> AbstractContextManager[Reader]: ...

    @abstractmethod
    def emptied(self) -> "Engine":
        """Return an engine that accepts the same queries but reads no rows. Callers use it in three ways.

        - It tries a query quickly, and it is the cache of the schema, which is read again only if it may have changed.
        - It is the same object until the schema changes, so `is` tells whether anything derived from it is still valid.
        - The first call is what opens the database, so it raises InputError if this is not a database.
        """

    @abstractmethod
    def stored_schema(self) -> bytes:
        """Return the schema as a checkpoint holds it, with no rows."""

    def unlisted_tables(self) -> set[tuple[str, str]]:
        """Return the schema and the name of each table that a query can name, but that `tables` leaves out."""
        return set()

    def url_with_schemas(self, schemas: Collection[str]) -> str | None:
        """Return the URL, without a password, at which these schemas' tables are listed too. None if there is none."""
        return None


def too_slow(seconds: float) -> str:
    return f"it takes more than {seconds:g} seconds"
