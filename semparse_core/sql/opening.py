"""Opens a database or a folder of them, from a user's path or URL, or from what a study or a checkpoint stores."""

import re
from collections.abc import Collection
from functools import lru_cache, partial
from pathlib import Path

from semparse_core.base.addresses import Address
from semparse_core.base.errors import InputError
from semparse_core.data.database_locations import dialect_at, is_url, plain_location
from semparse_core.logic.languages import is_sql
from semparse_core.sql.engines.contract import Engine
from semparse_core.sql.engines.duckdb import DuckdbEngine
from semparse_core.sql.engines.sqlite import SqliteEngine
from semparse_core.sql.engines.stored_schema import SCHEMA_MARK, StoredSchema
from semparse_core.sql.executor import SqlDatabase
from semparse_core.sql.folder import FOLDER_MARKS, UNCOPIED_MARK, SqlFolder
from semparse_core.sql.language import sql_language
from semparse_core.sql.sqlite_files import SQLITE_MARK, require_columns

_MOST_SHARED = 2
_CONNECTION_STRING = re.compile(r"(?i)\b(host|server|dbname|database|user|uid|password|pwd|dsn)\s*=|\bjdbc:")


def sql_database(
    location: str | Path, language: str, skipped: Collection[str] = (), one_of_many: bool = False
) -> SqlDatabase | SqlFolder:
    """Open a user's file, folder or server, which is read as it is at each use.

    Raise InputError unless it is a database that can answer forms of this language, and that has the `skipped`
    columns. `one_of_many` says that those were given for a folder, so that a single file need not have them all.
    """
    location = plain_location(location)
    shown = Address(location)
    _require_language(shown, language)
    if not is_url(location) and not Path(location).expanduser().exists():
        if _CONNECTION_STRING.search(location):
            raise InputError(
                "The database is given as a connection string, and orch needs a URL. Write it as in "
                "postgresql://USER@HOST:PORT/NAME or mysql://USER@HOST:PORT/NAME, and give the password in "
                "PGPASSWORD or MYSQL_PWD."
            )
        raise InputError(f"There is no file {shown}. Give a SQLite or DuckDB file, or a server's URL.")
    database = unchecked_database(location, skipped, one_of_many)
    if isinstance(database, SqlFolder):
        database.check_patterns()
        return database
    database.emptied()  # reads the schema, and so raises an error if this is not a database
    if database.dialect != "sqlite" and not database.engine.tables():
        raise InputError(
            f"{shown} has no table that can be read. Check the database's name and the user's rights. In PostgreSQL, "
            "name a schema other than `public` by ending the URL with ?options=-csearch_path=NAME."
        )
    return database


def unchecked_database(
    location: str | Path, skipped: Collection[str] = (), one_of_many: bool = False
) -> SqlDatabase | SqlFolder:
    """Open a file, a folder or a server without reading it, so that any fault shows only when it is used."""
    location = plain_location(location)
    dialect, path = dialect_at(location), Path(location).expanduser()
    if dialect == "sqlite":
        if path.is_dir():
            return SqlFolder(path, skipped)
        return SqlDatabase(SqliteEngine(path, skipped, partial(require_columns, [path], skipped, one_of_many)))
    if skipped:
        instead = (
            "Connect as a user who may not read those columns, as after GRANT SELECT (COLUMN, ...) ON TABLE."
            if is_url(location)
            else "Give a file that lacks those columns."
        )
        raise InputError(
            f"skip_columns works only on SQLite, and {Address(location)} is {sql_language(dialect).engine}. "
            f"{instead} Then remove skip_columns from the study file, and train again."
        )
    return SqlDatabase(_server(Address(location), dialect) if is_url(location) else DuckdbEngine(path))


@lru_cache(_MOST_SHARED)
def shared_database(location: str, skipped: tuple[str, ...]) -> SqlDatabase | SqlFolder:
    """Open a database once for all of a process's trials, so that its values are indexed once."""
    return sql_database(location, "sql", skipped)


def open_stored(content: bytes, skipped: Collection[str] = ()) -> SqlDatabase | SqlFolder | None:
    """Open a stored copy of a database, of its schema or of a folder. Return None if the content is none of those."""
    content = content.removeprefix(UNCOPIED_MARK)
    if content.startswith(FOLDER_MARKS):
        return SqlFolder(content, skipped)
    if content.startswith(SQLITE_MARK):
        return SqlDatabase(content, skipped)
    if content.startswith(SCHEMA_MARK):
        return SqlDatabase(StoredSchema.read(content))
    return None


def _require_language(location: Address, language: str) -> None:
    if not is_sql(language):
        raise InputError(
            f"{location} can answer only SQL, and these forms are {language}. Set `language: sql` if they are SQL."
        )
    forms, database = sql_language(language), sql_language(dialect_at(str(location)))
    if language != "sql" and forms is not database:  # plain `sql` may be for any engine
        raise InputError(
            f"{location} is a {database.engine} database, and these queries are for {forms.engine}. Another engine "
            f"would give wrong answers to some of them, so give the {forms.engine} database itself."
        )


def _server(address: Address, dialect: str) -> Engine:
    # These are imported here because SQLAlchemy is slow to import, and an exported model may lack it.
    try:
        from semparse_core.sql.engines.mysql import MysqlEngine
        from semparse_core.sql.engines.postgres import PostgresEngine
        from semparse_core.sql.engines.server import ServerEngine
    except ModuleNotFoundError as error:
        raise InputError(f"{address} needs the package {error.name}. Install it, with the database's driver.") from None
    engines: dict[str, type[ServerEngine]] = {"postgres": PostgresEngine, "mysql": MysqlEngine}
    return engines.get(dialect, ServerEngine)(address)
