"""Says what a database's location names, without opening the database. A location is a path or a SQLAlchemy URL."""

import os
import re
import sqlite3
from contextlib import closing, suppress
from pathlib import Path
from urllib.parse import unquote

from semparse_core.base.addresses import Address
from semparse_core.base.errors import InputError
from semparse_core.logic.languages import language_of_dialect

ANY_PASSWORD = "ORCH_SQL_PASSWORD"  # the variable for a server whose driver has none of its own
_PASSWORD_VARIABLES = {"postgres": "PGPASSWORD", "mysql": "MYSQL_PWD"}
TRUSTED_SERVER = "ORCH_TRUSTED_DATABASE"  # the variable that names a URL to which a stored model or study may connect
_trusted_servers: set[str] = set()

_FILE_URL = re.compile(r"(?i)(?:sqlite|duckdb)(?:\+\w+)?:///([^?]+)(?:\?.*)?")
_SCHEME = re.compile(r"(?i)([a-z][a-z\d_.-]*)(?:\+\w+)?://")
_DUCKDB_MARK, _DUCKDB_MARK_BYTES = b"DUCK", slice(8, 12)


def plain_location(location: str | Path) -> str:
    """Return the location, with the URL of a SQLite or DuckDB file turned into its path."""
    whole_url = getattr(location, "render_as_string", None)  # a SQLAlchemy URL prints asterisks for its password
    text = whole_url(hide_password=False) if whole_url else str(location)
    return unquote(file[1]) if (file := _FILE_URL.fullmatch(text)) else text


def is_url(location: str | Path | None) -> bool:
    """Return whether it names a server."""
    return _SCHEME.match(plain_location(location or "")) is not None


def dialect_at(location: str | Path) -> str:
    """Return the dialect of a server, a file or a folder, as sqlglot names it."""
    location = plain_location(location)
    if scheme := _SCHEME.match(location):
        if scheme[1].lower() in ("sqlite", "duckdb"):
            raise InputError(f"{Address(location)} names no file. Give the file's path.")
        try:
            return language_of_dialect(scheme[1].lower())
        except InputError as error:
            raise InputError(f"{Address(location)} is not a database that orch can use: {error}") from None
    return "duckdb" if _is_duckdb(Path(location).expanduser()) else "sqlite"


def password_variable(location: str) -> str:
    """Return the environment variable that holds a server's password."""
    return _PASSWORD_VARIABLES.get(dialect_at(location), ANY_PASSWORD)


def trust_server(location: str) -> None:
    """Let this process connect to a stored URL, which the user's own study file must have named."""
    _trusted_servers.add(location)


def is_trusted(location: str) -> bool:
    """Return whether a stored location may be opened.

    A model or a study may come from anyone, and a server gets the user's password. So its URL alone is not enough.
    """
    return not is_url(location) or location in (*_trusted_servers, os.environ.get(TRUSTED_SERVER))


def driver_packages(location: str | None) -> list[str]:
    """Return the packages that pip must install, beyond a parser's own, for it to use this database."""
    dialect = dialect_at(location) if location else "sqlite"
    drivers = {"postgres": ["psycopg", "psycopg-binary"], "mysql": ["PyMySQL", "cryptography"], "duckdb": ["duckdb"]}
    return [*(["SQLAlchemy"] if is_url(location) else []), *drivers.get(dialect, [])]


def _is_duckdb(path: Path) -> bool:
    with suppress(OSError):
        if path.is_file():
            # SQLite looks first, since closing one of its files would drop the locks that this process has on it.
            uri = f"{path.resolve().as_uri()}?immutable=1"
            with suppress(sqlite3.Error), closing(sqlite3.connect(uri, uri=True)) as connection:
                connection.execute("PRAGMA schema_version")
                return False
            with path.open("rb") as file:
                return file.read(_DUCKDB_MARK_BYTES.stop)[_DUCKDB_MARK_BYTES] == _DUCKDB_MARK
    return path.suffix.lower() in (".duckdb", ".ddb")
