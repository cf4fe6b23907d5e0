"""The processes that run the queries of one SQLite database, or of all those in a folder."""

import itertools
import threading
from typing import Any

from semparse_core.logic.row_comparison import Row
from semparse_core.sql import process
from semparse_core.sql.engines.query_process import QueryProcess

_MOST_PROCESSES = 4
_BYTES_PER_CONNECTION = 2**17
_BYTES_FOR_SCHEMAS = 64 * 2**20  # the copies without rows, on which queries are tried

_copy_numbers = itertools.count()


class Copy:
    """A database's content, with a number by which a process that has been sent it knows it."""

    def __init__(self, content: bytes) -> None:
        self.content = content
        self.number = next(_copy_numbers)


class SqliteProcesses:
    """Runs each query in an idle process. A further one is started only when queries from several threads overlap.

    A process serves any number of databases. `copied_bytes` is the size of those that are copies, which it must hold.
    """

    def __init__(self, copied_bytes: int = 0) -> None:
        self._room = copied_bytes + _BYTES_FOR_SCHEMAS
        self._idle: list[_Process] = []
        self._places = threading.BoundedSemaphore(_MOST_PROCESSES)

    def ask(self, database: str | Copy, query: str, seconds: float, *details: Any) -> list[Row]:
        """Return a query's rows on a file, which is given by its URI, or on a copy."""
        with self._places:
            try:
                running = self._idle.pop()
            except IndexError:
                running = _Process(self._room)
            try:
                return running.ask(database, query, seconds, *details)
            finally:
                self._idle.append(running)


class _Process:
    """One process, and the copies that it holds. When they have filled its room, it is started afresh."""

    def __init__(self, room: int) -> None:
        self._process = QueryProcess("SQLite", ["-S", process.__file__], room)
        self._room = room
        self._held_bytes: dict[int, int] = {}  # by the copy's number

    def ask(self, database: str | Copy, query: str, seconds: float, *details: Any) -> list[Row]:
        if not self._process.is_running:
            self._held_bytes.clear()
        if isinstance(database, str):
            return self._process.ask(query, seconds, database, None, *details)
        if database.number in self._held_bytes:
            return self._process.ask(query, seconds, database.number, None, *details)
        size = len(database.content) + _BYTES_PER_CONNECTION
        if sum(self._held_bytes.values()) + size > self._room:
            self._process.stop()
            self._held_bytes.clear()
        self._held_bytes[database.number] = size
        return self._process.ask(query, seconds, database.number, database.content, *details)
