"""Reads a user's SQLite file, or only its schema."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from semparse_core.base.errors import InputError

SQLITE_MARK = b"SQLite format 3\0"
_JOURNAL_MODE = slice(18, 20)  # in the header. A database in memory cannot have a write-ahead log


def read_only_uri(path: Path) -> str:
    return f"{path.resolve().as_uri()}?mode=ro"


def quoted_name(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"


def file_stamp(source: Path | bytes) -> object:
    """It changes with every commit, which writes the file or its write-ahead log."""
    if isinstance(source, bytes):
        return None
    stamps: list[object] = []
    for path in (source.resolve(), Path(f"{source.resolve()}-wal")):
        with suppress(OSError):
            stat = path.stat()
            stamps.append((stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns))
    return stamps


def read_sqlite(path: Path) -> bytes:
    """With whatever its write-ahead log still holds."""
    with opened(path) as connection:
        content = bytearray(connection.serialize())
    content[_JOURNAL_MODE] = b"\1\1"
    return bytes(content)


def without_rows(source: Path | bytes) -> bytes:
    """A new database with the same tables and views. Deleting rows instead would leave their bytes in the file."""
    # A virtual table comes first, since it makes its own shadow tables.
    query = "SELECT sql FROM sqlite_master WHERE type IN ('table', 'view') ORDER BY sql NOT LIKE 'CREATE VIRTUAL%'"
    with opened(source) as connection, closing(sqlite3.connect(":memory:")) as empty:
        empty.execute("PRAGMA user_version = 1")  # a database without any page cannot be serialised
        for (statement,) in connection.execute(query):
            with suppress(sqlite3.OperationalError):  # SQLite's own table, a shadow table, or a missing extension's
                empty.execute(statement)
        return empty.serialize()


@contextmanager
def opened(source: Path | bytes) -> Iterator[sqlite3.Connection]:
    try:
        with closing(
            sqlite3.connect(read_only_uri(source) if isinstance(source, Path) else ":memory:", uri=True)
        ) as connection:
            if isinstance(source, bytes):
                connection.deserialize(source)
            connection.text_factory = lambda text: text.decode(errors="replace")
            if not connection.execute("SELECT count(*) FROM sqlite_master").fetchone()[0]:
                raise sqlite3.DatabaseError("it has no tables")
            yield connection
    except sqlite3.Error as error:
        raise InputError(
            f"{source if isinstance(source, Path) else 'The database'} cannot be read as a SQLite database: {error}. "
            "Give the database's own file; `sqlite3 NEW.sqlite < DUMP.sql` makes one from a dump."
        ) from None
