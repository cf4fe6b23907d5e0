"""Runs queries on a copy of a SQLite database in memory. They can only read, and only within limits."""

import sqlite3
import threading
import time
from contextlib import closing
from itertools import accumulate
from pathlib import Path

from semparse_core.answers.answer import Answer, Database, NoAnswer
from semparse_core.base.errors import InputError
from semparse_core.logic.languages import LANGUAGES

SQLITE_MARK = b"SQLite format 3\0"
MOST_SECONDS, MOST_ROWS, MOST_BYTES = 5.0, 100_000, 64 * 2**20
_LONGEST_VALUE = 2**20
_STEPS_BETWEEN_CHECKS = 1000
_READING = {sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION, sqlite3.SQLITE_RECURSIVE}
_JOURNAL_MODE = slice(18, 20)  # in the header. A database in memory cannot have a write-ahead log


def read_sqlite(path: Path) -> bytes:
    """With whatever its write-ahead log still holds."""
    try:
        with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)) as connection:
            if not connection.execute("SELECT count(*) FROM sqlite_master").fetchone()[0]:
                raise sqlite3.DatabaseError("it has no tables")
            content = bytearray(connection.serialize())
    except sqlite3.Error as error:
        raise InputError(
            f"{path} cannot be read as a SQLite database: {error}. "
            "Give the database's own file; `sqlite3 NEW.sqlite < DUMP.sql` makes one from a dump."
        ) from None
    content[_JOURNAL_MODE] = b"\1\1"
    return bytes(content)


class SqlDatabase(Database):
    def __init__(self, content: bytes) -> None:
        super().__init__()
        self._lock = threading.Lock()  # a served model is asked from many threads
        self._connection = connection = sqlite3.connect(":memory:", check_same_thread=False)
        connection.deserialize(content)
        connection.text_factory = lambda text: text.decode(errors="replace")
        connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, _LONGEST_VALUE)
        connection.set_authorizer(lambda action, *_: sqlite3.SQLITE_OK if action in _READING else sqlite3.SQLITE_DENY)

    def run(self, form: str) -> Answer:
        rows, size = [], 0
        with self._lock:
            deadline = time.monotonic() + MOST_SECONDS
            self._connection.set_progress_handler(lambda: time.monotonic() > deadline, _STEPS_BETWEEN_CHECKS)
            try:
                with closing(self._connection.execute(form)) as cursor:
                    if cursor.description is None:
                        raise NoAnswer("it is not a query")
                    for row in cursor:
                        rows.append(row)
                        size += sum(len(value) for value in row if isinstance(value, str | bytes))
                        if len(rows) > MOST_ROWS or size > MOST_BYTES:
                            raise NoAnswer(f"it gives more than {MOST_ROWS:,} rows or {MOST_BYTES >> 20} MiB")
            except (sqlite3.Error, ValueError, MemoryError) as error:
                late = time.monotonic() > deadline
                raise NoAnswer(f"it takes more than {MOST_SECONDS:g} seconds" if late else str(error)) from None
        return Answer(rows, _sorts(form))


def _sorts(query: str) -> bool:
    """A subquery's ORDER BY puts the result in no order."""
    tokens = LANGUAGES["sql"].tokens(query)
    depths = accumulate((token == "(") - (token == ")") for token in tokens)
    return any(token.upper() == "ORDER" and not depth for token, depth in zip(tokens, depths, strict=True))
