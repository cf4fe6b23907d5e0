"""Runs forms against a database: GeoQuery's facts, or a user's SQLite file."""

from collections.abc import Collection
from pathlib import Path

from semparse_core.base.errors import InputError
from semparse_core.corpora.geo.executor import GeoDatabase
from semparse_core.corpora.geo.geobase import read_geobase
from semparse_core.logic.answer import Database
from semparse_core.sql.executor import SqlDatabase
from semparse_core.sql.folder import FOLDER_MARKS, SqlFolder
from semparse_core.sql.sqlite_files import SQLITE_MARK


def open_database(content: bytes, skipped: Collection[str] = ()) -> Database:
    if content.startswith(FOLDER_MARKS):
        return SqlFolder(content, skipped)
    if content.startswith(SQLITE_MARK):
        return SqlDatabase(content, skipped)
    return GeoDatabase(read_geobase(content.decode()))


def sql_database(path: Path, language: str, skipped: Collection[str] = ()) -> SqlDatabase | SqlFolder:
    """A user's file or folder, read as it is at each use. Raises InputError unless it can answer this language."""
    if language != "sql":
        raise InputError(
            f"{path} can answer only SQL, and these forms are {language}. Set `language: sql` if they are SQL."
        )
    if path.expanduser().is_dir():
        return SqlFolder(path.expanduser(), skipped)
    if not path.expanduser().is_file():
        raise InputError(f"There is no file {path}. Give a SQLite database.")
    database = SqlDatabase(path.expanduser(), skipped)
    database.emptied()  # raises, unless it is a database
    return database
