"""Opens a SQLite database, or a folder of them, from a user's path or from a study's stored copy."""

from collections.abc import Collection
from functools import partial
from pathlib import Path

from semparse_core.base.errors import InputError
from semparse_core.logic.languages import is_sql
from semparse_core.sql.executor import SqlDatabase
from semparse_core.sql.folder import FOLDER_MARKS, SqlFolder
from semparse_core.sql.sqlite_files import SQLITE_MARK, require_columns


def sql_database(
    path: Path, language: str, skipped: Collection[str] = (), one_of_many: bool = False
) -> SqlDatabase | SqlFolder:
    """Open a user's file or folder, which is read as it is at each use.

    Raise InputError unless it is a database that can answer forms of this language, and that has the `skipped`
    columns. `one_of_many` says that those were given for a folder, so that a single file need not have them all.
    """
    if not is_sql(language):
        raise InputError(
            f"{path} can answer only SQL, and these forms are {language}. Set `language: sql` if they are SQL."
        )
    source = path.expanduser()
    if source.is_dir():
        folder = SqlFolder(source, skipped)
        folder.check_patterns()
        return folder
    if not source.is_file():
        raise InputError(f"There is no file {path}. Give a SQLite database.")
    database = SqlDatabase(source, skipped, partial(require_columns, [source], skipped, one_of_many))
    database.emptied()  # raises, unless it is a database
    return database


def open_stored(content: bytes, skipped: Collection[str] = ()) -> SqlDatabase | SqlFolder | None:
    """Open a stored copy of a database or of a folder. Return None if the content is neither."""
    if content.startswith(FOLDER_MARKS):
        return SqlFolder(content, skipped)
    if content.startswith(SQLITE_MARK):
        return SqlDatabase(content, skipped)
    return None
