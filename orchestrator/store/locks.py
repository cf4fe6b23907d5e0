"""Named locks that live beside the ledger, and that the death of their holder releases."""

import fcntl
import hashlib
import time
from pathlib import Path

import sqlalchemy
from filelock import FileLock, Timeout

from orchestrator.addresses import Address
from orchestrator.sqlite_files import sqlite_path
from semparse_core.base.errors import InputError


class Lock:
    def __init__(self, database: Address, name: str) -> None:
        url = database_url(database)
        digest = hashlib.sha256(name.encode()).digest()
        self._key = int.from_bytes(digest[:8], signed=True)
        self._url = url
        self._connection: sqlalchemy.Connection | None = None
        self._file = None
        if path := sqlite_path(database):
            self._file = FileLock(path.parent / "locks" / f"{path.name}-{digest.hex()[:16]}")

    def acquire(self, seconds: float) -> bool:
        if self._file:
            try:
                self._file.acquire(timeout=seconds)
            except Timeout:
                return False
            return True
        engine = sqlalchemy.create_engine(
            self._url,
            poolclass=sqlalchemy.NullPool,
            isolation_level="AUTOCOMMIT",
            connect_args={"connect_timeout": 10},
        )
        connection = engine.connect()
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
        """Raises if the connection that held the lock has gone."""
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
        free = self.acquire(0)
        self.release()
        return not free


def _is_locked(path: Path) -> bool:
    """Asks without writing, so that it works in a read-only workspace."""
    try:
        with path.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except FileNotFoundError:
        return False
    except BlockingIOError:
        return True
    return False


def database_url(database: Address) -> sqlalchemy.URL:
    try:
        url = sqlalchemy.make_url(database.reveal())
    except (sqlalchemy.exc.ArgumentError, ValueError):
        url = None
    if url is None or url.get_backend_name() not in ("sqlite", "postgresql") or not url.database:
        raise InputError("ORCH_DATABASE must be sqlite:///PATH or postgresql://USER@HOST/DATABASE.")
    return url.set(drivername="postgresql+psycopg") if url.drivername == "postgresql" else url
