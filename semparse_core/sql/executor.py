"""Runs queries on a SQLite database. They can only read, and only within limits."""

import marshal
import signal
import subprocess
import sys
import threading
import weakref
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, cast

from semparse_core.base.errors import InputError
from semparse_core.logic.answer import Answer, Database, NoAnswer
from semparse_core.sql import process as sql_process
from semparse_core.sql import rewriting as sql_rewriting
from semparse_core.sql import ties
from semparse_core.sql.sqlite_files import file_stamp, opened, read_only_uri, without_rows
from semparse_core.sql.value_index import ValueIndex
from semparse_core.sql.visible_schema import Relation, VisibleSchema, list_relations, visible_schema

MOST_SECONDS = 5.0
_DIRECTIONS = ("ASC", "DESC")
_MOST_TIED_ROWS = 10_000  # read past a LIMIT, from each end of the tie


class SqlDatabase(Database):
    """`source` is a file, which is read as it is at each query, or a copy of one.

    No value of a `skipped` column is looked up. A file is read as if it lacked those columns, as a copy really does.
    """

    def __init__(self, source: Path | bytes, skipped: Collection[str] = ()) -> None:
        super().__init__()
        self.source = source
        self._masked = skipped if isinstance(source, Path) else ()
        self._visible: tuple[list[Relation], VisibleSchema] | None = None  # with all that the file had then
        self._lock = threading.Lock()  # a served model is asked from many threads
        self._process: _QueryProcess | None = None
        self._emptied: tuple[object, SqlDatabase] | None = None  # with the file's stamp
        self.values = ValueIndex(source, skipped)

    def run(self, form: str) -> Answer:
        if not sql_rewriting.is_query(form):
            raise NoAnswer("it is not a query")
        with self._lock:
            mask = self._mask()
            process = self._process or _QueryProcess(self.source)
            self._process = None  # one that was interrupted would give its reply to the next query
            reply = process.ask(sql_rewriting.with_strict_names(form), mask)
            self._process = process
        if isinstance(reply, str):
            raise NoAnswer(reply)
        return Answer(reply, sql_rewriting.is_sorted(form))

    def agrees(self, gold: str, form: str) -> bool:
        if self.answer(gold) is None or (found := self.answer(form)) is None:
            return False
        readings = dict.fromkeys([gold, *(sql_rewriting.with_inner_ties_broken(gold, way) for way in _DIRECTIONS)])
        return any(self._allows(reading, found) for reading in readings)

    def finds_nothing(self, form: str) -> bool:
        """An aggregate over no rows gives one row: the same that it gives when every table is empty."""
        answer = self.answer(form)
        if answer is None or len(answer.rows) != 1 or not sql_rewriting.reads_a_table(form):
            return super().finds_nothing(form)
        return self.emptied().answer(form) == answer

    def emptied(self) -> "SqlDatabase":
        """The present schema, with no rows."""
        stamp, known = file_stamp(self.source), self._emptied
        if known is None or known[0] != stamp:
            schema = without_rows(self.source, self._masked)
            known = self._emptied = stamp, known[1] if known and known[1].source == schema else SqlDatabase(schema)
        return known[1]

    def _mask(self) -> list[str]:
        """Return the statements that hide the file's skipped columns from a query, as its schema is now."""
        if not self._masked or not isinstance(self.source, Path):
            return []
        try:
            with opened(self.source) as connection:
                relations = list_relations(connection)
                if self._visible is None or self._visible[0] != relations:
                    self._visible = relations, visible_schema(connection, self._masked)
        except InputError:  # its message has the path, and this one may reach the client of a server
            raise NoAnswer("the database cannot be read") from None
        return self._visible[1].mask(read_only_uri(self.source))

    def _allows(self, gold: str, found: Answer) -> bool:
        expected = self.answer(gold)
        if expected is None or len(expected.rows) != len(found.rows):
            return False
        if expected.is_matched_by(found):
            return True
        if not (window := sql_rewriting.window_of(gold)) or len(expected.rows[0]) != len(found.rows[0]):
            return False
        most_rows = min(window.start + len(found.rows) + _MOST_TIED_ROWS, sql_process.MOST_ROWS)
        rising, falling = (
            self.answer(window.with_ties_broken(len(found.rows[0]), way, most_rows)) for way in _DIRECTIONS
        )
        return bool(rising and falling and ties.is_allowed(found.rows, rising.rows, falling.rows, window.start))


class _QueryProcess:
    def __init__(self, source: Path | bytes) -> None:
        command = [sys.executable, "-I", "-S", sql_process.__file__]
        self._process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
        )
        weakref.finalize(self, _end, self._process)
        self._send(read_only_uri(source) if isinstance(source, Path) else source)

    def ask(self, query: str, mask: list[str]) -> Any:
        """Its rows, or why SQLite refused it. Raises NoAnswer where the query ended the process."""
        try:
            self._send((query, MOST_SECONDS, mask))
            return marshal.loads(marshal.load(cast(IO[bytes], self._process.stdout)))
        except (EOFError, BrokenPipeError):
            is_late = self._process.wait() == -signal.SIGALRM
            raise NoAnswer(
                f"it takes more than {MOST_SECONDS:g} seconds" if is_late else "SQLite crashed on it"
            ) from None

    def _send(self, message: Any) -> None:
        pipe = cast(IO[bytes], self._process.stdin)
        marshal.dump(message, pipe)
        pipe.flush()


def _end(process: "subprocess.Popen[bytes]") -> None:
    process.kill()
    with suppress(BrokenPipeError), process:  # closes its pipes and waits
        pass
