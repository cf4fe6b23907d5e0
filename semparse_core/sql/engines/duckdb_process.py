"""The program in which DuckDB's queries run, so that the operating system can end one whose time is up.

DuckDB is opened read-only, with no access to other files, the network, extensions or Python's objects.
"""

import os
import re
import resource
import signal
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import duckdb

from semparse_core.sql import process
from semparse_core.sql.engines.plain_values import plain_value
from semparse_core.sql.engines.query_process import CLOSE, TRUSTED, UNTRUSTED

_MOST_GIB = 2  # of memory. DuckDB does not count all that it uses, so the process is held to twice as much
_SETTINGS = {
    "enable_external_access": False,
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "allow_community_extensions": False,
    "python_enable_replacements": False,
    "temp_directory": "",  # so that a sort counts against the limit, and fills no disk
    "memory_limit": f"{_MOST_GIB}GiB",
    "threads": min(os.cpu_count() or 1, 8),
    "lock_configuration": True,
}
_ABOUT_A_NAME = re.compile(
    r"Table with name|Referenced (column|table)|does not have a column|Ambiguous reference|Column .* does not exist"
)
_SECONDS_BETWEEN_TRIES = 0.05
# Python's types would turn a month into 30 days, and 'infinity' into the year 9999. This matches the types of dates and
# times, and a struct or a map that holds an interval. Its group is the brackets that make a list of such a type.
_TIME_TYPE = re.compile(r"(?:(?:INTERVAL|DATE|TIME)[A-Z_ ]*|(?:STRUCT|MAP)\(.*\bINTERVAL\b.*\))((?:\[\d*\])*)")


class _NotOpened(Exception):
    pass


def serve() -> None:
    """Read a file's path, or the statements that make an empty database, and then answer each query.

    Each request is a query, its time limit and one of the kinds in query_process.py. No writer can open the file while
    it is open here, so it stays open only after a TRUSTED query, until CLOSE is asked for.
    """
    process.prepare_signals()
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_DATA, (2 * _MOST_GIB * 2**30,) * 2)
    source, connection = process.receive(), None
    while True:
        query, seconds, kind = process.receive()
        reply: process.Reply = []
        try:
            if kind != CLOSE:
                connection = connection or _connect(source, seconds)
                signal.setitimer(signal.ITIMER_REAL, seconds)
                rows = _rows(connection, query, times_as_text=kind == UNTRUSTED and isinstance(source, str))
                reply = list(rows) if kind == TRUSTED else process.within_limits(rows)
        except _NotOpened as error:
            reply = process.UNAVAILABLE, str(error)
        except (MemoryError, duckdb.OutOfMemoryException):
            reply = process.REFUSED, f"it needs more than {_MOST_GIB} GiB of memory"
        except duckdb.IOException:
            reply = process.UNAVAILABLE, process.UNREADABLE
        except duckdb.ConversionException as error:  # as in SQLite, an empty database does not judge a value's type
            reply = (process.REFUSED, _first_line(error)) if isinstance(source, str) else []
        except (duckdb.Error, ValueError, OverflowError) as error:
            is_about_a_name = _ABOUT_A_NAME.search(_first_line(error))
            reply = process.UNKNOWN_NAME if is_about_a_name else process.REFUSED, _first_line(error)
        signal.setitimer(signal.ITIMER_REAL, 0)
        if connection and isinstance(source, str) and kind != TRUSTED:
            connection.close()
            connection = None
        process.send(reply)


def _connect(source: str | list[str], seconds: float) -> Any:
    if isinstance(source, list):
        connection = duckdb.connect(":memory:", config=_SETTINGS)
        for statement in source:
            with suppress(duckdb.Error):  # it may need an extension, and then no query can use it
                connection.execute(statement)
        return connection
    deadline = time.monotonic() + process.seconds_to_wait(seconds)
    while True:
        try:
            return duckdb.connect(source, read_only=True, config=_SETTINGS)
        except duckdb.Error as error:
            if "lock" not in str(error).replace(source, "").lower().split():
                raise _NotOpened(f"{process.UNREADABLE}: {_first_line(error).replace(source, 'FILE')}") from None
            if time.monotonic() > deadline:
                raise _NotOpened(f"{process.LOCKED}: DuckDB lets nobody read a file that is open for writing") from None
            time.sleep(_SECONDS_BETWEEN_TRIES)


def _rows(connection: Any, query: str, times_as_text: bool) -> Iterator[tuple[Any, ...]]:
    statements = connection.extract_statements(query)
    if len(statements) != 1 or statements[0].type != duckdb.StatementType.SELECT:
        raise ValueError("it is not one query")
    result = connection.execute(_with_times_as_text(connection, query) if times_as_text else statements[0])
    while rows := result.fetchmany(1000):
        yield from (tuple(map(plain_value, row)) for row in rows)


def _with_times_as_text(connection: Any, query: str) -> str:
    """Return the query with its dates, times and intervals cast to text."""
    described = connection.execute(f"DESCRIBE SELECT * FROM ({query})").fetchall()
    times = [_TIME_TYPE.fullmatch(column_type) for _, column_type, *_ in described]
    columns = (f"#{number}::VARCHAR{found[1]}" if found else f"#{number}" for number, found in enumerate(times, 1))
    return f"SELECT {', '.join(columns)} FROM ({query})" if any(times) else query


def _first_line(error: Exception) -> str:
    return str(error).partition("\n")[0].rstrip(".!")
