"""The program in which SQLite's queries run. It imports only the standard library, so that it starts at once.

SQLite cannot interrupt one long function call, such as a LIKE, and its memory limit holds for a whole process.
So the limits are kept by a process of its own, which the operating system ends when a query's time is up.
"""

import marshal
import re
import signal
import sqlite3
import sys
from collections.abc import Iterable, Sequence
from contextlib import closing, suppress
from functools import lru_cache
from typing import Any

MOST_ROWS, MOST_BYTES, MOST_MEMORY = 100_000, 64 * 2**20, 512 * 2**20
_BYTES_PER_VALUE = 8
_MOST_SKIP_CHECKS = 200  # that are kept, one for each schema
_SHARE_SPENT_WAITING, _LONGEST_WAIT = 0.6, 3.0

Reply = list[Any] | tuple[str, str]  # rows, or a kind of failure with its message
REFUSED, UNKNOWN_NAME, UNAVAILABLE = "refused", "unknown name", "unavailable"
# These name no path, since they may reach the client of a server.
LOCKED, UNREADABLE = "The database is locked by a writer", "The database cannot be read"
_ABOUT_A_NAME = ("no such table", "no such column", "ambiguous column name", "cannot join using column")
_LOCKS = (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_PROTOCOL)
_FAULTS_OF_THE_FILE = (sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CORRUPT)

# The statements that make a `SkipCheck`'s real and disguised schemas, and the tables that have skipped columns.
CheckSchemas = tuple[Sequence[str], Sequence[str], Sequence[str]]
DISGUISED_COLUMN = "skipped column {number} of {table}"
_DISGUISED_NUMBER = re.compile(DISGUISED_COLUMN.format(number=r"(\d+)", table=""))


class SkipCheck:
    """Finds out whether a query depends on a skipped column, by having SQLite compile it for two empty schemas.

    Taking a column away does not always make such a query fail. A NATURAL JOIN loses a condition, and a name in a
    subquery binds to an outer table. So one schema is the real one. In the other, each skipped column is disguised: it
    keeps its place, but has another name and another collation. If the two programs are the same, the query neither
    names a skipped column nor compares one that a `*` brought in.
    """

    def __init__(self, schemas: CheckSchemas) -> None:
        real, disguised, self._narrowed_tables = schemas
        self._real, self._disguised = _empty_database(real), _empty_database(disguised)

    def refusal(self, query: str, highest_ordinal: int) -> str | None:
        """Return why the query may not run, or None if it may.

        `highest_ordinal` is the highest number by which it sorts or groups the columns of a `*`, or 0.
        """
        reads: list[tuple[str, str]] = []

        def note_read(action: int, table: str | None, column: str | None, *_: str | None) -> int:
            if action == sqlite3.SQLITE_READ:
                reads.append((table or "", column or ""))
            return sqlite3.SQLITE_OK

        self._disguised.set_authorizer(note_read)
        try:
            is_same_program = _program(self._disguised, query) == _program(self._real, query)
        except sqlite3.Error as error:
            return str(error)
        if any(column == "ROWID" and table.lower() in self._narrowed_tables for table, column in reads):
            return "no such column: rowid"  # it may be a skipped key
        # From a skipped column on, a number would stand for another column than it does in the real schema.
        skipped_numbers = [int(match[1]) for _, column in reads if (match := _DISGUISED_NUMBER.match(column))]
        if not is_same_program or any(number <= highest_ordinal for number in skipped_numbers):
            return "no such column: the query depends on a column that is skipped"
        return None

    def close(self) -> None:
        self._real.close()
        self._disguised.close()


class _Copies:
    """The databases that this process holds in memory, by number."""

    def __init__(self) -> None:
        self._connections: dict[int, sqlite3.Connection] = {}
        self._last_used: sqlite3.Connection | None = None

    def connection(self, number: int, content: bytes | None) -> sqlite3.Connection:
        if content is not None:
            self._connections[number] = _connect(content, [], 0)
        connection = self._connections[number]
        if self._last_used and self._last_used is not connection:
            self._last_used.execute("PRAGMA shrink_memory")  # its cached pages would count against another's query
        self._last_used = connection
        return connection


def serve() -> None:
    """Read how many bytes of copies it will be sent, and then answer each query with its rows or a refusal.

    A query comes with its database: a file's URI, or the number of a copy, whose content comes only the first time.
    Where columns are skipped, it also comes with the schemas for a `SkipCheck`. One on a file then has a mask too:
    statements that attach the file behind views of what may be read of it.
    """
    prepare_signals()
    with closing(sqlite3.connect(":memory:")) as connection:  # the limit holds for the process, and cannot be raised
        connection.execute(f"PRAGMA hard_heap_limit = {MOST_MEMORY + receive()}")
    copies = _Copies()
    skip_check = lru_cache(_MOST_SKIP_CHECKS)(SkipCheck)
    while True:
        query, seconds, source, content, mask, check_schemas, highest_ordinal = receive()
        copy = None if isinstance(source, str) else copies.connection(source, content)
        del content
        signal.setitimer(signal.ITIMER_REAL, seconds)
        reply: Reply
        try:
            check = check_schemas and skip_check(tuple(map(tuple, check_schemas)))
            if check and (refusal := check.refusal(query, highest_ordinal)):
                reply = _refused(refusal)
            elif copy:
                reply = _rows(copy, query)
            else:  # opened each time, since the file may have been replaced
                signal.setitimer(signal.ITIMER_REAL, 0)  # waiting for a writer is no part of the query's time
                with closing(_connect(source, mask, seconds_to_wait(seconds))) as connection:
                    signal.setitimer(signal.ITIMER_REAL, seconds)
                    reply = _rows(connection, query)
        except MemoryError:
            reply = REFUSED, f"it needs more than {MOST_MEMORY >> 20} MiB of memory"
        except (sqlite3.Error, ValueError) as error:
            if is_locked(error):
                reply = UNAVAILABLE, LOCKED
            elif not copy and _code(error) in _FAULTS_OF_THE_FILE:
                reply = UNAVAILABLE, UNREADABLE
            else:
                reply = _refused(str(error))
        signal.setitimer(signal.ITIMER_REAL, 0)
        send(reply)


def seconds_to_wait(seconds: float) -> float:
    """Return how long a query with this time limit waits for a lock, so that a lock is never taken for slowness."""
    return min(_SHARE_SPENT_WAITING * seconds, _LONGEST_WAIT)


def is_locked(error: Exception) -> bool:
    return _code(error) in _LOCKS


def within_limits(rows: Iterable[Any]) -> list[Any]:
    """Return the rows as a list. Raise ValueError as soon as they are too many or too large."""
    kept, size = [], 0
    for row in rows:
        kept.append(row)
        size += sum(len(value) if isinstance(value, str | bytes) else _BYTES_PER_VALUE for value in row)
        if len(kept) > MOST_ROWS or size > MOST_BYTES:
            raise ValueError(f"it gives more than {MOST_ROWS:,} rows or {MOST_BYTES >> 20} MiB")
    return kept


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


def prepare_signals() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # it ends when its input closes
    signal.signal(signal.SIGALRM, signal.SIG_DFL)


def receive() -> Any:
    try:
        return marshal.load(sys.stdin.buffer)
    except EOFError:
        sys.exit()


def send(reply: Reply) -> None:
    marshal.dump(marshal.dumps(reply), sys.stdout.buffer)
    sys.stdout.buffer.flush()


def _refused(reason: str) -> Reply:
    return UNKNOWN_NAME if reason.startswith(_ABOUT_A_NAME) else REFUSED, reason


def _code(error: Exception) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def _connect(source: str | bytes, mask: list[str], wait: float) -> sqlite3.Connection:
    """Return a connection that can only read, within the limits."""
    if isinstance(source, bytes):
        connection = sqlite3.connect(":memory:", cached_statements=0)  # hundreds of copies may be open
        load_into(connection, source)
    else:
        connection = sqlite3.connect(":memory:" if mask else source, uri=True, timeout=wait)
    connection.execute("PRAGMA temp_store = MEMORY")  # so that a sort counts against the limit, and fills no disk
    for statement in mask:
        connection.execute(statement)
    if isinstance(source, str):  # the lock is taken here, and held for the query
        connection.execute("BEGIN")
        for _, name, _ in connection.execute("PRAGMA database_list").fetchall():
            connection.execute(f"PRAGMA {name}.schema_version").fetchall()
    connection.execute("PRAGMA query_only = ON")
    connection.text_factory = lambda text: text.decode(errors="surrogateescape")  # so that no two texts become one
    connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, MOST_BYTES)
    connection.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)
    connection.set_authorizer(_authorise_behind_mask if mask else _authorise)
    return connection


def _authorise(action: int, table: str | None, name: str | None, *_: str | None) -> int:
    """Refuse the function that takes a pointer, and the table that shows the file's path.

    Writes are stopped by `query_only`, and not here, since virtual tables prepare writes even when they are only read.
    """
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
    with closing(connection.execute(query)) as cursor:
        return within_limits(cursor)


def _empty_database(statements: Sequence[str]) -> sqlite3.Connection:
    connection = sqlite3.connect(":memory:", cached_statements=0)  # a cached statement would not be authorised again
    connection.text_factory = bytes
    for statement in statements:
        with suppress(sqlite3.OperationalError):  # a virtual table may need an extension, and then no query reads it
            connection.execute(statement)
    return connection


def _program(connection: sqlite3.Connection, query: str) -> list[tuple[object, ...]]:
    """Return the query's bytecode, without the comments and the addresses that differ between connections."""
    return [
        (opcode, p1, p2, p3, b"" if (p4 or b"").startswith(b"vtab:") else p4, p5)
        for _, opcode, p1, p2, p3, p4, p5, *_ in connection.execute(f"EXPLAIN {query}")
    ]


if __name__ == "__main__":
    serve()
