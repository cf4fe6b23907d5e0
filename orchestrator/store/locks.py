"""Named locks, which the death of their holder releases.

They live at ORCH_DATABASE: as files beside a SQLite database, or as advisory locks in PostgreSQL, which hold across
machines. Neither kind needs the database's tables.
"""

import fcntl
import hashlib
import shlex
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import sqlalchemy
from filelock import FileLock, Timeout

from orchestrator.sqlite_files import sqlite_path
from orchestrator.workspace import Workspace
from semparse_core.base.addresses import Address
from semparse_core.base.errors import InputError


class Lock:
    def __init__(self, database: Address, name: str) -> None:
        digest = hashlib.sha256(name.encode()).digest()
        self._key = int.from_bytes(digest[:8], signed=True)
        self._database = database
        self._connection: sqlalchemy.Connection | None = None
        self._file = None
        if path := sqlite_path(database):
            self._file = FileLock(path.parent / "locks" / f"{path.name}-{digest.hex()[:16]}")

    def acquire(self, seconds: float) -> bool:
        """Wait up to that long for the lock, and return whether it was taken."""
        if self._file:
            try:
                self._file.acquire(timeout=seconds)
            except Timeout:
                return False
            return True
        connection = database_engine(self._database).connect()
        # A head node that vanishes closes no socket. These make the server notice within half a minute.
        connection.exec_driver_sql(
            "SET tcp_keepalives_idle = 15; SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 3"
        )
        deadline = time.monotonic() + seconds
        while not connection.scalar(sqlalchemy.select(sqlalchemy.func.pg_try_advisory_lock(self._key))):
            if time.monotonic() > deadline:
                connection.close()
                return False
            time.sleep(0.2)
        self._connection = connection
        return True

    def confirm(self) -> None:
        """Raise an error if the connection that held the lock has gone."""
        if self._connection:
            self._connection.exec_driver_sql("SELECT 1")

    def release(self) -> None:
        if self._file:
            self._file.release()
        elif self._connection:
            self._connection.invalidate()  # ending the session frees the lock, even if it is already broken
            self._connection = None

    def is_held(self) -> bool:
        if self._file:
            return _is_locked(Path(self._file.lock_file))
        was_free = self.acquire(0)
        self.release()
        return not was_free


def study_lock(workspace: Workspace, study: str, purpose: str = "driver") -> Lock:
    return Lock(workspace.database, f"orch/{study}/{purpose}")


@contextmanager
def holding_study(workspace: Workspace, study: str, remedy: str = "") -> Iterator[Lock]:
    """Hold the lock that makes this the one process that may change the study."""
    lock, name = study_lock(workspace, study), shlex.quote(study)
    if not lock.acquire(2):  # `orch study status` takes it for an instant
        raise InputError(
            f"The study '{study}' is already running. Follow it with `orch study status {name}`, "
            f"or end it with `orch study stop {name}`. {remedy}".rstrip()
        )
    try:
        yield lock
    finally:
        lock.release()


def check_database(workspace: Workspace) -> None:
    """Raise an error unless a lock can be taken."""
    lock = study_lock(workspace, "", "check")
    if lock.acquire(0):
        lock.release()


def _is_locked(path: Path) -> bool:
    """Whether a lock file is held. It writes nothing, so it works in a read-only workspace."""
    try:
        with path.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except FileNotFoundError:
        return False
    except BlockingIOError:
        return True
    return False


def database_engine(database: Address) -> sqlalchemy.Engine:
    """Return an engine whose connections commit each statement, and end when they are closed."""
    return sqlalchemy.create_engine(
        database_url(database),
        poolclass=sqlalchemy.NullPool,
        isolation_level="AUTOCOMMIT",
        connect_args=connect_arguments(database),
    )


def connect_arguments(database: Address) -> dict[str, int]:
    """Return the driver's limit, in seconds, on waiting for a busy SQLite file or for a server."""
    return {"timeout": 60} if sqlite_path(database) else {"connect_timeout": 10}


def database_url(database: Address) -> sqlalchemy.URL:
    """Return the address as SQLAlchemy takes it, and refuse one that is neither SQLite nor PostgreSQL."""
    try:
        url = sqlalchemy.make_url(database.reveal())
    except (sqlalchemy.exc.ArgumentError, ValueError):
        url = None
    if url is None or url.get_backend_name() not in ("sqlite", "postgresql") or not url.database:
        raise InputError("ORCH_DATABASE must be sqlite:///PATH or postgresql://USER@HOST/DATABASE.")
    return url.set(drivername="postgresql+psycopg") if url.drivername == "postgresql" else url
