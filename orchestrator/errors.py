"""Failures that are reported as a message."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from semparse_core.base.addresses import redacted
from semparse_core.base.errors import InputError, Unavailable


class RunError(RuntimeError):
    """A run failed for a reason other than its input. Exit code 1."""


class NoSuchStudy(InputError):
    """The workspace has no study of that name."""


# Those that keep their type when a cluster replies with one. The narrowest comes first.
ERRORS_BY_NAME: dict[str, type[Exception]] = {kind.__name__: kind for kind in (NoSuchStudy, InputError, RunError)}


def one_line(error: BaseException) -> str:
    """Return the first line of an error's message, without any password."""
    lines = redacted(str(error)).strip().splitlines()
    return (lines[0] if lines else type(error).__name__)[:400]


def explained(error: Exception) -> str | None:
    """Return the message for a failure of a database, a service or a file. None for anything else, which is a bug."""
    if isinstance(error, ModuleNotFoundError) and str(error.name).startswith("psycopg"):
        return "ORCH_DATABASE is PostgreSQL, which needs its driver: install orch with the `postgres` extra."
    is_optunas = _is_a(error, "optuna.exceptions", "StorageInternalError")
    if is_optunas or _is_a(error, "sqlalchemy.exc", "SQLAlchemyError") or _is_a(error, "sqlite3", "Error"):
        cause = (error.__cause__ if is_optunas else None) or error
        return (
            f"The database (ORCH_DATABASE) failed: {one_line(cause)}\n"
            "Nothing finished is lost. Check that it can be reached and has free space, and run the same command again."
        )
    if isinstance(error, Unavailable):
        return f"{error}. Try again when it is back."
    if isinstance(error, OSError):
        return (
            f"Reading or writing a file failed: {one_line(error)}\n"
            "Nothing finished is lost. Check the free space and the permissions, and run the same command again."
        )
    return None


def _is_a(error: Exception, module: str, kind: str) -> bool:
    """Whether the error is of a module's class. It avoids a slow import: a module not yet imported raised nothing."""
    return module in sys.modules and isinstance(error, vars(sys.modules[module])[kind])


@contextmanager
def warning_if_out_of_reach(what_is_left_out: str, warn: Callable[[str], None]) -> Iterator[None]:
    """Turn a failure to reach the database or the storage into a warning, as on a laptop far from its cluster."""
    try:
        yield
    except Exception as error:
        cause = str(error) if isinstance(error, RunError) else explained(error)
        if cause is None:
            raise
        warn(f"{what_is_left_out}. {cause.splitlines()[0]}")
