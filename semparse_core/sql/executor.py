"""Runs queries on a SQLite database. They can only read, and only within limits."""

import marshal
import signal
import subprocess
import sys
import threading
import weakref
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import IO, Any, cast

from semparse_core.base.errors import InputError
from semparse_core.logic.answer import Answer, Database, NoAnswer
from semparse_core.sql import process as query_process
from semparse_core.sql import rewriting, ties
from semparse_core.sql.sqlite_files import (
    file_stamp,
    lacks_skipped_columns,
    opened,
    read_only_uri,
    require_columns,
    without_rows,
)
from semparse_core.sql.value_index import ValueIndex
from semparse_core.sql.visible_schema import Relation, VisibleSchema, list_relations, visible_schema

MOST_SECONDS = 5.0
_MOST_TIED_ROWS = 10_000  # read past a LIMIT, from each end of the tie


class SqlDatabase(Database):
    """A SQLite database. `source` is a file, which is read as it is at each query, or a copy of one.

    No value of a `skipped` column is looked up. A file is read as if it lacked those columns, as a copy really does.
    On both, a query that depends on one of them has no answer.

    Whenever a file's schema has changed, `check_patterns` is called, and may raise InputError. By default it refuses
    the file unless each of `skipped` matches a column, since a renamed column would otherwise become readable.
    """

    dialect: str = "sqlite"  # as sqlglot names it

    def __init__(
        self, source: Path | bytes, skipped: Collection[str] = (), check_patterns: Callable[[], None] | None = None
    ) -> None:
        super().__init__()
        self.source = source
        self.values = ValueIndex(source, skipped)
        self._masked = skipped if isinstance(source, Path) else ()
        files = [source] if isinstance(source, Path) else []
        self._check_patterns = check_patterns or partial(require_columns, files, self._masked)
        self._visible: VisibleSchema | None = None
        self._check_schemas: query_process.CheckSchemas | None = None
        self._relations: list[Relation] = []  # all that the file had when `_visible` was worked out
        self._lock = threading.Lock()  # a served model is asked from many threads
        self._process: _QueryProcess | None = None
        self._emptied: SqlDatabase | None = None
        self._emptied_stamp: object = None

    def run(self, form: str) -> Answer:
        if not rewriting.is_query(form):
            raise NoAnswer("it is not a query")
        with self._lock:
            schema = self._visible_schema()
            mask = schema.mask(read_only_uri(self.source)) if schema and isinstance(self.source, Path) else []
            ordinal = rewriting.highest_ordinal(form) if schema and not isinstance(form, ties.TieBroken) else 0
            process = self._process or _QueryProcess(self.source)
            self._process = None  # one that was interrupted would give its reply to the next query
            reply = process.ask(rewriting.with_strict_names(str(form)), mask, self._check_schemas, ordinal)
            self._process = process
        if isinstance(reply, str):
            raise NoAnswer(reply)
        return Answer(reply, rewriting.is_sorted(form))

    def agrees(self, gold: str, form: str) -> bool:
        if self.answer(gold) is None or (found := self.answer(form)) is None:
            return False
        readings = [gold, *(ties.with_inner_ties_broken(gold, direction) for direction in ties.DIRECTIONS)]
        return any(self._allows(reading, found) for reading in dict.fromkeys(readings))

    def finds_nothing(self, form: str) -> bool:
        """Return whether the query runs and selects nothing.

        An aggregate over no rows still gives one row: the same that it gives when every table is empty.
        """
        answer = self.answer(form)
        if answer is None or len(answer.rows) != 1 or not rewriting.reads_a_table(form):
            return super().finds_nothing(form)
        return self.emptied().answer(form) == answer

    def emptied(self) -> "SqlDatabase":
        """Return a database with the present schema and no rows. It is the same object until the schema changes."""
        stamp = file_stamp(self.source)
        if self._emptied is None or self._emptied_stamp != stamp:
            content = without_rows(self.source, self._masked)
            if self._emptied is None or self._emptied.source != content:
                self._check_patterns()
                self._emptied = SqlDatabase(content)
            self._emptied_stamp = stamp
        return self._emptied

    def _visible_schema(self) -> VisibleSchema | None:
        """Return what queries may see of the schema as it is now, or None if no column is skipped."""
        if isinstance(self.source, bytes):
            if self._visible or not lacks_skipped_columns(self.source):
                return self._visible
        elif not self._masked:
            return None
        try:
            with opened(self.source) as connection:
                relations = list_relations(connection)
                if self._visible and self._relations == relations:
                    return self._visible
                schema = visible_schema(connection, self._masked)
        except InputError:  # its message has the path, and this one may reach the client of a server
            raise NoAnswer("the database cannot be read") from None
        self._check_patterns()
        self._visible, self._relations, self._check_schemas = schema, relations, schema.check_schemas()
        return self._visible

    def _allows(self, gold: str, found: Answer) -> bool:
        """Return whether `found` is the gold query's answer, with its tied rows in any order."""
        expected = self.answer(gold)
        if expected is None or len(expected.rows) != len(found.rows):
            return False
        if expected.is_matched_by(found):
            return True
        window, columns = ties.window_of(gold), len(found.rows[0])
        if window is None or len(expected.rows[0]) != columns:
            return False
        most_rows = min(window.start + len(found.rows) + _MOST_TIED_ROWS, query_process.MOST_ROWS)
        rising, falling = (
            self.answer(window.with_ties_broken(columns, direction, most_rows)) for direction in ties.DIRECTIONS
        )
        if rising is None or falling is None:
            return False
        return ties.is_allowed(found.rows, rising.rows, falling.rows, window.start)


class _QueryProcess:
    """Starts the program in process.py, and talks to it."""

    def __init__(self, source: Path | bytes) -> None:
        command = [sys.executable, "-I", "-S", query_process.__file__]
        self._process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
        )
        weakref.finalize(self, _end, self._process)
        self._send(read_only_uri(source) if isinstance(source, Path) else source)

    def ask(
        self, query: str, mask: list[str], check_schemas: query_process.CheckSchemas | None, highest_ordinal: int
    ) -> Any:
        """Return the query's rows, or why it was refused. Raise NoAnswer if the query ended the process."""
        try:
            self._send((query, MOST_SECONDS, mask, check_schemas, highest_ordinal))
            return marshal.loads(marshal.load(cast(IO[bytes], self._process.stdout)))
        except (EOFError, BrokenPipeError):
            if self._process.wait() == -signal.SIGALRM:
                raise NoAnswer(f"it takes more than {MOST_SECONDS:g} seconds") from None
            raise NoAnswer("SQLite crashed on it") from None

    def _send(self, message: Any) -> None:
        pipe = cast(IO[bytes], self._process.stdin)
        marshal.dump(message, pipe)
        pipe.flush()


def _end(process: "subprocess.Popen[bytes]") -> None:
    process.kill()
    with suppress(BrokenPipeError), process:  # closes its pipes and waits
        pass
