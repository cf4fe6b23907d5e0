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
    """Read the database, as a file's URI or as bytes, and then answer each query with its rows or a refusal.

    A query on a file may come with a mask: statements that attach the file behind views of what may be read of it.
    """
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # it ends when its input closes
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    source = _receive()
    copy = _connect(source, []) if isinstance(source, bytes) else None
    while True:
        query, seconds, mask = _receive()
        signal.setitimer(signal.ITIMER_REAL, seconds)
        reply: list[Any] | str
        try:
            if copy:
                reply = _rows(copy, query)
            else:  # opened each time, since the file may have been replaced
                with closing(_connect(source, mask)) as connection:
                    reply = _rows(connection, query)
        except MemoryError:
            reply = f"it needs more than {MOST_MEMORY >> 20} MiB of memory"
        except (sqlite3.Error, ValueError) as error:
            reply = str(error)
        signal.setitimer(signal.ITIMER_REAL, 0)
        marshal.dump(marshal.dumps(reply), sys.stdout.buffer)
        sys.stdout.buffer.flush()


def load_into(connection: sqlite3.Connection, content: bytes) -> None:
    """Fill a connection to an empty database in memory with the content of a file."""
    if hasattr(connection, "deserialize"):  # which most builds of SQLite before 3.36 lack
        connection.deserialize(content)
        return
    import tempfile

    with tempfile.NamedTemporaryFile(prefix="orch-database-") as file:
        file.write(content)
        file.flush()
        with closing(sqlite3.connect(file.name)) as stored:
            stored.backup(connection)


def _receive() -> Any:
    try:
        return marshal.load(sys.stdin.buffer)
    except EOFError:
        sys.exit()


def _connect(source: str | bytes, mask: list[str]) -> sqlite3.Connection:
    if isinstance(source, bytes):
        connection = sqlite3.connect(":memory:")
        load_into(connection, source)
    else:
        connection = sqlite3.connect(":memory:" if mask else source, uri=True)
    connection.execute("PRAGMA temp_store = MEMORY")  # so that a sort counts against the limit, and fills no disk
    for statement in mask:
        connection.execute(statement)
    connection.execute("PRAGMA query_only = ON")
    connection.execute(f"PRAGMA hard_heap_limit = {MOST_MEMORY + len(source)}")
    connection.text_factory = lambda text: text.decode(errors="surrogateescape")  # so that no two texts become one
    connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, MOST_BYTES)
    connection.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)
    connection.set_authorizer(_authorise_behind_mask if mask else _authorise)
    return connection


def _authorise(action: int, table: str | None, name: str | None, *_: str | None) -> int:
    """`query_only` stops writes. This cannot, since virtual tables prepare writes even when they are only read."""
    takes_a_pointer = action == sqlite3.SQLITE_FUNCTION and name == "fts3_tokenizer"
    shows_the_path = action == sqlite3.SQLITE_READ and (table or "").lower() == "pragma_database_list"
    return sqlite3.SQLITE_DENY if takes_a_pointer or shows_the_path else sqlite3.SQLITE_OK


def _authorise_behind_mask(
    action: int, table: str | None, column: str | None, schema: str | None, _: str | None
) -> int:
    """Also refuse SQLite's own tables, which hold samples of any column, and a view's rowid, which reads as null."""
    if action == sqlite3.SQLITE_READ:
        # Virtual tables read sqlite_stat1, and the rowid of sqlite_master, when they are opened.
        is_internal = (table or "").lower().startswith("sqlite_") and table != "sqlite_stat1"
        is_rowid = column == "ROWID"
        if (is_internal and not is_rowid) or (is_rowid and schema == "temp"):
            return sqlite3.SQLITE_DENY
    return _authorise(action, table, column)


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
