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


class _NotOpened(Exception):
    pass


def serve() -> None:
    """Read a file's path, or the statements that make an empty database, and then answer each query.

    The file is closed after each query unless that says otherwise, since no writer can open it in the meantime.
    """
    process.prepare_signals()
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_DATA, (2 * _MOST_GIB * 2**30,) * 2)
    source, connection = process.receive(), None
    while True:
        query, seconds, is_own = process.receive()
        reply: process.Reply = []
        try:
            if query:
                connection = connection or _connect(source, seconds)
                signal.setitimer(signal.ITIMER_REAL, seconds)
                reply = list(_rows(connection, query)) if is_own else process.within_limits(_rows(connection, query))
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
        if connection and isinstance(source, str) and not is_own:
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


def _rows(connection: Any, query: str) -> Iterator[tuple[Any, ...]]:
    statements = connection.extract_statements(query)
    if len(statements) != 1 or statements[0].type != duckdb.StatementType.SELECT:
        raise ValueError("it is not one query")
    result = connection.execute(statements[0])
    while rows := result.fetchmany(1000):
        yield from (tuple(map(plain_value, row)) for row in rows)


def _first_line(error: Exception) -> str:
    return str(error).partition("\n")[0].rstrip(".!")
