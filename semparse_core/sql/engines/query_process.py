"""Starts a program in which a file's queries run, and talks to it."""

import marshal
import signal
import subprocess
import sys
import weakref
from collections.abc import Sequence
from contextlib import suppress
from typing import IO, Any, cast

from semparse_core.base.errors import Unavailable
from semparse_core.logic.answer import NoAnswer, UnknownName
from semparse_core.logic.row_comparison import Row
from semparse_core.sql import process
from semparse_core.sql.engines.contract import too_slow

# The kinds of request that DuckDB's program takes.
UNTRUSTED = "untrusted"  # a predicted or gold query, whose rows are limited
TRUSTED = "trusted"  # a query that orch wrote to read the schema or the values
CLOSE = "close"  # no query: the file is to be closed

_ERRORS = {process.REFUSED: NoAnswer, process.UNKNOWN_NAME: UnknownName, process.UNAVAILABLE: Unavailable}


class QueryProcess:
    """A Python program that is sent `opening` and then requests. It is started when needed, and again if it ends."""

    def __init__(self, engine: str, arguments: Sequence[str], opening: Any) -> None:
        self._engine = engine
        self._command = [sys.executable, "-I", *arguments]
        self._opening = opening
        self._process: subprocess.Popen[bytes] | None = None
        self._end = lambda: None

    @property
    def is_running(self) -> bool:
        return self._process is not None

    def ask(self, query: str, seconds: float, *details: Any) -> list[Row]:
        """Return the query's rows, or raise the error that the program names. One thread may ask at a time."""
        try:
            running = self._process or self._start()
            self._send((query, seconds, *details))
            reply = marshal.loads(marshal.load(cast(IO[bytes], running.stdout)))
        except (EOFError, BrokenPipeError):
            status = self._process and self._process.wait()
            self.stop()
            raise NoAnswer(
                too_slow(seconds) if status == -signal.SIGALRM else f"{self._engine} crashed on it"
            ) from None
        except BaseException:  # one that was interrupted would give its reply to the next query
            self.stop()
            raise
        if isinstance(reply, tuple):
            raise _ERRORS[reply[0]](reply[1])
        return cast(list[Row], reply)

    def stop(self) -> None:
        self._end()
        self._process = None

    def _start(self) -> "subprocess.Popen[bytes]":
        self._process = subprocess.Popen(
            self._command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
        )
        self._end = weakref.finalize(self, _end, self._process)
        self._send(self._opening)
        return self._process

    def _send(self, message: Any) -> None:
        pipe = cast(IO[bytes], self._process and self._process.stdin)
        marshal.dump(message, pipe)
        pipe.flush()


def _end(running: "subprocess.Popen[bytes]") -> None:
    running.kill()
    with suppress(BrokenPipeError), running:  # closes its pipes and waits
        pass
