"""SQLite databases as files: their URLs, creating one whole, and telling a damaged one."""

import sqlite3
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from urllib.parse import quote, unquote

from filelock import FileLock

from semparse_core.base.addresses import Address

_PREFIX = "sqlite:///"


def sqlite_url(path: Path) -> str:
    """Return a file's URL. The path is escaped, since SQLAlchemy decodes it and ends it at a question mark."""
    return _PREFIX + quote(str(path))


def sqlite_path(address: Address) -> Path | None:
    """Return the file that an address names, or None if it is not SQLite's."""
    if address.scheme.partition("+")[0] != "sqlite":
        return None
    return Path(unquote(address.reveal().partition(":///")[2].partition("?")[0])).resolve()


def create_once(path: Path, create_tables: Callable[[str], object]) -> None:
    """Create a database with all its tables, unless it exists.

    Optuna and MLflow create their tables one by one, so in place a kill or a second study would leave half of them.
    """
    if path.exists():
        return
    with FileLock(path.parent / "locks" / f"{path.name}-create"):
        if not path.exists():
            with tempfile.TemporaryDirectory(dir=path.parent / "locks") as folder:
                fresh = Path(folder, path.name)
                create_tables(sqlite_url(fresh))
                fresh.replace(path)


def database_damage(path: Path) -> str | None:
    """Say what is wrong with a database, in a sentence without its full stop. None if it is whole or absent."""
    if not path.exists():
        return None
    if not path.stat().st_size:
        return f"{path} is empty"
    try:
        with closing(sqlite3.connect(path, timeout=60)) as database:
            (finding,) = database.execute("PRAGMA quick_check(1)").fetchone()
    except sqlite3.DatabaseError as error:
        if not error.sqlite_errorname.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
            raise
        finding = str(error)
    return None if finding == "ok" else f"{path} is damaged ({finding.splitlines()[-1]})"


def set_aside(path: Path) -> Path:
    """Rename a damaged database, and return its new path. Its journal goes too, or SQLite would apply it anew."""
    kept = path.with_name(f"{path.name}.damaged-{time.time_ns() // 10**6}")
    for suffix in ("-journal", "-wal", "-shm", ""):
        if Path(f"{path}{suffix}").exists():
            Path(f"{path}{suffix}").replace(f"{kept}{suffix}")
    return kept
