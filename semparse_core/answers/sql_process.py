"""The program in which queries run. It imports only the standard library, so that it starts at once.

SQLite cannot interrupt one long function call, such as a LIKE, and its memory limit holds for a whole process.
So the limits are kept by a process of its own, which the operating system ends when a query's time is up.
"""

import marshal
import signal
import sqlite3
import sys
from contextlib import closing
from typing import Any

MOST_ROWS, MOST_BYTES, MOST_MEMORY = 100_000, 64 * 2**20, 512 * 2**20
_BYTES_PER_VALUE = 8


def serve() -> None:
    """Reads the database, as a file's URI or as bytes, and then answers each query with its rows or a refusal."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # it ends when its input closes
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    source = _receive()
    copy = _connect(source) if isinstance(source, bytes) else None
    while True:
        query, seconds = _receive()
        signal.setitimer(signal.ITIMER_REAL, seconds)
        reply: list[Any] | str
        try:
            if copy:
                reply = _rows(copy, query)
            else:  # opened each time, since the file may have been replaced
                with closing(_connect(source)) as connection:
                    reply = _rows(connection, query)
        except MemoryError:
            reply = f"it needs more than {MOST_MEMORY >> 20} MiB of memory"
        except (sqlite3.Error, ValueError) as error:
            reply = str(error)
        signal.setitimer(signal.ITIMER_REAL, 0)
        marshal.dump(marshal.dumps(reply), sys.stdout.buffer)
        sys.stdout.buffer.flush()


def _receive() -> Any:
    try:
        return marshal.load(sys.stdin.buffer)
    except EOFError:
        sys.exit()


def _connect(source: str | bytes) -> sqlite3.Connection:
    if isinstance(source, bytes):
        connection = sqlite3.connect(":memory:")
        connection.deserialize(source)
    else:
        connection = sqlite3.connect(source, uri=True)
    connection.execute("PRAGMA query_only = ON")
    connection.execute("PRAGMA temp_store = MEMORY")  # so that a sort counts against the limit, and fills no disk
    connection.execute(f"PRAGMA hard_heap_limit = {MOST_MEMORY + len(source)}")
    connection.text_factory = lambda text: text.decode(errors="surrogateescape")  # so that no two texts become one
    connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, MOST_BYTES)
    connection.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)
    connection.set_authorizer(_authorise)
    return connection


def _authorise(action: int, _: str | None, name: str | None, *__: str | None) -> int:
    """`query_only` stops writes. This cannot, since virtual tables prepare writes even when they are only read."""
    takes_a_pointer = action == sqlite3.SQLITE_FUNCTION and name == "fts3_tokenizer"
    return sqlite3.SQLITE_DENY if takes_a_pointer else sqlite3.SQLITE_OK


def _rows(connection: sqlite3.Connection, query: str) -> list[Any]:
    rows, size = [], 0
    with closing(connection.execute(query)) as cursor:
        for row in cursor:
            rows.append(row)
            size += sum(len(value) if isinstance(value, str | bytes) else _BYTES_PER_VALUE for value in row)
            if len(rows) > MOST_ROWS or size > MOST_BYTES:
                raise ValueError(f"it gives more than {MOST_ROWS:,} rows or {MOST_BYTES >> 20} MiB")
    return rows


if __name__ == "__main__":
    serve()
