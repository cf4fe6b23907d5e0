"""A database on a server, reached by a SQLAlchemy URL. postgres.py and mysql.py add what their servers can enforce."""

import logging
import os
import threading
import time
import weakref
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import closing, contextmanager, suppress
from typing import Any, ClassVar

import sqlalchemy

from semparse_core.base.addresses import Address, redacted
from semparse_core.base.errors import InputError, Unavailable
from semparse_core.data.database_locations import ANY_PASSWORD, dialect_at
from semparse_core.logic.answer import NoAnswer
from semparse_core.logic.row_comparison import Row
from semparse_core.sql.engines.contract import Engine, ForeignKey, Reader, Table, Tables, Versions, too_slow
from semparse_core.sql.engines.guard import CheckedQuery, checked_query, refused_function
from semparse_core.sql.engines.plain_values import plain_value
from semparse_core.sql.engines.reader import QueryReader
from semparse_core.sql.engines.standard_functions import STANDARD_FUNCTIONS
from semparse_core.sql.engines.stored_schema import StoredSchema
from semparse_core.sql.language import sql_language
from semparse_core.sql.process import within_limits

SECONDS_TO_CONNECT = 10
SECONDS_FOR_THE_SCHEMA = 60.0
_SECONDS_UNTIL_ROWS_ARE_STALE = 60  # where a server cannot say whether its rows have changed

CHECK_LOGIN = "Check the user and the database's name."
CHECK_OPTIONS = "Correct or remove that option."
CHECK_SSL = "Check the URL's SSL options and the certificates that they name, or set up SSL on the server."

log = logging.getLogger(__name__)


class WrongValue(NoAnswer):
    """A value in the query is not of the type that its place needs."""


class ServerEngine(Engine):
    """Any server. A query is checked before it is sent, and its transaction is never committed.

    There is no common way to have a server enforce limits, so orch stops waiting for a query that passes them.
    """

    cast_to_text: ClassVar[str] = "{}"  # this SQL template and the next are explained in QueryReader
    compare_as_bytes: ClassVar[str] = "{}"

    def __init__(self, address: Address) -> None:
        self.address = address
        self.dialect = dialect_at(str(address))
        self._schema: StoredSchema | None = None
        self._schema_stamp: object = None
        self._lock = threading.RLock()
        try:
            url = sqlalchemy.make_url(address.reveal())
            self._pool = self._pool_for(url)
        except (ImportError, sqlalchemy.exc.NoSuchModuleError) as error:
            raise InputError(
                f"{address} needs a driver that is not installed ({error}). {self._driver_advice()}"
            ) from None
        except InputError:
            raise
        except (ValueError, sqlalchemy.exc.ArgumentError):
            raise InputError(
                f"{address} is not a valid URL. Write it as in postgresql://USER@HOST:PORT/NAME."
            ) from None
        weakref.finalize(self, self._pool.dispose)

    def rows(self, query: str, seconds: float) -> list[Row]:
        return self._run(self.checked(query), seconds)

    def tables(self) -> Tables:
        return self.emptied().tables()

    def versions(self) -> Versions:
        return Versions(time.monotonic() // _SECONDS_UNTIL_ROWS_ARE_STALE)

    @contextmanager
    def reading(self) -> Iterator[Reader]:
        yield QueryReader(self.dialect, self.tables(), self._fetch, self.cast_to_text, self.compare_as_bytes)

    def emptied(self) -> StoredSchema:
        with self._lock:
            stamp = self._present_schema_stamp()
            if self._schema is None or stamp != self._schema_stamp:
                tables = self._read_tables()
                if self._schema is None or tables != self._schema.tables():
                    self._schema = self._without_rows(tables)
                self._schema_stamp = stamp
            return self._schema

    def stored_schema(self) -> bytes:
        return self.emptied().stored_schema()

    def checked(self, query: str) -> CheckedQuery:
        return checked_query(query, self.dialect, (self._schema or self.emptied()).names)

    # What follows differs from one server to another.

    def _pool_for(self, url: sqlalchemy.URL) -> sqlalchemy.Engine:
        pool = sqlalchemy.create_engine(
            url.set(password=url.password or os.environ.get(ANY_PASSWORD)), pool_pre_ping=True
        )
        log.warning(
            f"orch cannot make {sql_language(self.dialect).engine} refuse writes or end a slow query. It checks each "
            "query and commits nothing, but connect as a user who can only read, and whose queries have a time limit."
        )
        return pool

    def _driver_advice(self) -> str:
        return "Install the package that gives SQLAlchemy this dialect."

    def _run(self, query: CheckedQuery, seconds: float) -> list[Row]:
        """Check what the query calls, and run it within the limits."""
        import sqlglot  # which is slow to import

        require_standard_functions(query)
        try:  # some engines need no semicolon between two statements
            sqlglot.parse_one(query.text, read=self.dialect)
        except (sqlglot.errors.SqlglotError, RecursionError):
            raise NoAnswer("it is not well-formed") from None
        return self._in_time(query.text, seconds, plain_rows)

    def _fetch(self, query: str, seconds: float) -> list[Row]:
        """Run a query that orch wrote, which needs no check."""
        import sqlglot

        (in_dialect,) = sqlglot.transpile(query, read=self.dialect)  # not every engine has LIMIT
        return self._in_time(in_dialect, seconds, lambda rows: list(map(tuple, rows)))

    def _present_schema_stamp(self) -> object:
        """Return a value that differs once the schema may have changed."""
        return self.versions()

    def _read_tables(self) -> Tables:
        with self._connection() as connection:
            try:
                inspector, tables = sqlalchemy.inspect(connection), {}
                views = inspector.get_view_names()
                for name in [*sorted(inspector.get_table_names()), *sorted(views)]:
                    keys = [
                        ForeignKey(column, key["referred_table"], parent_column)
                        for key in inspector.get_foreign_keys(name)
                        for column, parent_column in zip(
                            key["constrained_columns"], key["referred_columns"], strict=False
                        )
                    ]
                    columns = {column["name"]: type(column["type"]).__name__ for column in inspector.get_columns(name)}
                    primary_key = inspector.get_pk_constraint(name)["constrained_columns"]
                    tables[name.lower()] = Table(name, columns, name in views, primary_key, keys)
            except sqlalchemy.exc.DBAPIError as error:
                raise self._out_of_reach(error.orig) from None
        return tables

    def _without_rows(self, tables: Tables) -> StoredSchema:
        return StoredSchema(self.dialect, tables)

    def _remedy(self, error: BaseException | None) -> str | None:
        """Return what the user must change to connect, or None if trying again later may be enough."""
        return None

    # What follows is shared.

    @contextmanager
    def _connection(self) -> Iterator[sqlalchemy.Connection]:
        """Lend a connection from the pool, which rolls back whatever it has begun."""
        try:
            connection = self._pool.connect()
        except sqlalchemy.exc.DBAPIError as error:
            if remedy := self._remedy(error.orig):
                raise InputError(f"{self.address} refuses the connection: {first_line(error.orig)}. {remedy}") from None
            raise self._out_of_reach(error.orig) from None
        except InputError:
            raise
        except (TypeError, ValueError, FileNotFoundError) as error:
            raise InputError(f"The driver cannot use {self.address}: {first_line(error)}. {CHECK_OPTIONS}") from None
        with connection:
            yield connection

    def _out_of_reach(self, error: BaseException | None) -> Unavailable:
        return Unavailable(f"The database {self.address} cannot be reached ({first_line(error)})")

    def _in_time(self, query: str, seconds: float, collect: Callable[[Any], list[Row]]) -> list[Row]:
        """Run a query in a thread, which is left to itself if it takes too long."""
        connected, result = threading.Event(), Future[list[Row]]()

        def run() -> None:
            try:
                with self._connection() as connection:
                    connected.set()
                    try:
                        connection.exec_driver_sql("SET TRANSACTION READ ONLY")
                    except sqlalchemy.exc.DBAPIError:  # it is standard SQL, but many engines lack it
                        connection.rollback()
                    rows = connection.execution_options(no_parameters=True).exec_driver_sql(query)
                    with closing(rows):
                        result.set_result(collect(rows))
            except sqlalchemy.exc.DBAPIError as error:
                lost = error.connection_invalidated
                result.set_exception(self._out_of_reach(error.orig) if lost else NoAnswer(first_line(error.orig)))
            except Exception as error:
                result.set_exception(error)
            finally:
                connected.set()

        threading.Thread(target=run, daemon=True).start()
        connected.wait()
        try:
            return result.result(seconds)
        except TimeoutError:
            raise NoAnswer(too_slow(seconds)) from None


class PlannedSchema(StoredSchema):
    """A server's tables as if they had no rows. `plan` has the server check a query without running it.

    As in SQLite, the type of a value is not judged, so that a query can be tried before its values are known.
    """

    def __init__(self, dialect: str, tables: Tables, plan: Callable[[CheckedQuery, float], None]) -> None:
        super().__init__(dialect, tables)
        self._plan = plan

    def _check(self, checked: CheckedQuery, seconds: float) -> None:
        with suppress(WrongValue):
            self._plan(checked, seconds)


def require_standard_functions(query: CheckedQuery) -> None:
    for name, is_qualified in query.calls:
        if is_qualified or name not in STANDARD_FUNCTIONS:
            raise refused_function(name)


def plain_rows(rows: Any) -> list[Row]:
    """Return a driver's rows with plain values. Raise NoAnswer as soon as they pass the limits."""
    try:
        return within_limits(tuple(map(plain_value, row)) for row in rows)
    except ValueError as error:
        raise NoAnswer(str(error)) from None


def first_line(error: BaseException | None) -> str:
    return redacted(str(error)).strip().partition("\n")[0].rstrip(".")
