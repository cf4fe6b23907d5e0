"""A folder of SQLite files, one for each name, as Spider and BIRD ship them."""

import io
import tempfile
import zipfile
from collections.abc import Collection, Iterable
from functools import lru_cache
from pathlib import Path

from semparse_core.base.errors import InputError, suggest
from semparse_core.base.progress import with_progress
from semparse_core.logic.answer import Answer, Database, NoAnswer
from semparse_core.sql.engines.sqlite import SqliteEngine
from semparse_core.sql.engines.sqlite_processes import SqliteProcesses
from semparse_core.sql.executor import SqlDatabase
from semparse_core.sql.sqlite_files import file_stamp, read_sqlite, require_columns, without_rows
from semparse_core.sql.value_index import SharedRoom

_ZIP_MARK, _PATH_MARK = b"PK", b"folder\0"
UNCOPIED_MARK = b"not copied\0"  # comes before the schema that a study stores in place of a database
FOLDER_MARKS = (_ZIP_MARK, _PATH_MARK)
_ENDINGS = (".sqlite", ".sqlite3", ".db")
_MOST_OPEN = 1024  # databases whose schemas are kept


def sqlite_files(folder: Path) -> dict[str, Path]:
    """Return the folder's databases by name. Each is NAME.sqlite, or a file in the subfolder NAME."""
    files = sorted(
        path
        for path in (*folder.glob("*"), *folder.glob("*/*"))
        if path.suffix.lower() in _ENDINGS and path.is_file() and not path.name.startswith(".")
    )
    in_folders = {path.parent.name: path for path in files if path.parent != folder}
    named_files = {path.stem: path for path in files if path.parent == folder or path.parent.name == path.stem}
    return in_folders | named_files


def without_columns(stored: bytes, skipped: Collection[str]) -> bytes:
    """Return a stored database, or what `SqlFolder.packed` made of several, without these columns."""
    if stored.startswith(_ZIP_MARK):
        with zipfile.ZipFile(io.BytesIO(stored)) as archive:
            return _archive((name, without_columns(archive.read(name), skipped)) for name in archive.namelist())
    # What is stored of a large folder is only its path, and of a large file only its schema.
    if stored.startswith((_PATH_MARK, UNCOPIED_MARK)):
        return stored
    if without_rows(stored, skipped) == without_rows(stored):
        return stored
    with tempfile.TemporaryDirectory(prefix="orch-database-") as scratch:
        copy = Path(scratch, "copy.sqlite")
        copy.write_bytes(stored)
        return read_sqlite(copy, skipped)


def _archive(databases: Iterable[tuple[str, bytes]]) -> bytes:
    """Return a zip archive of databases, each given by its name and its content."""
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, database in databases:
            # A ZipInfo has a fixed date, so the same databases give the same bytes.
            archive.writestr(zipfile.ZipInfo(name), database)
    return content.getvalue()


class SqlFolder(Database):
    """A database for each name.

    `source` is a folder, whose files are read as they are at each query, or what `packed` made of one.
    The databases share their processes and their bounds on memory, so they may be used in any order.
    """

    dialect: str = "sqlite"  # as sqlglot names it

    def __init__(self, source: Path | bytes, skipped: Collection[str] = ()) -> None:
        super().__init__()
        if isinstance(source, bytes) and source.startswith(_PATH_MARK):
            path, *patterns = source.removeprefix(_PATH_MARK).decode().split("\0")
            source, skipped = Path(path), [*skipped, *patterns]
        self.source = source
        self._skipped = skipped
        self._checked_stamps: object = None
        self._files: dict[str, Path] = {}  # as they were last listed
        self._processes = SqliteProcesses(len(source) if isinstance(source, bytes) else 0)
        self._room_for_values = SharedRoom()
        self._opened = lru_cache(_MOST_OPEN)(self._open)

    def run(self, form: str) -> Answer:
        raise NoAnswer("it does not say which database it is for")

    def named(self, name: str | None) -> SqlDatabase:
        if name is None:
            raise InputError(
                "This model was trained on many databases. Name the one that the question is about with --database, "
                "or from Python give `databases`."
            )
        return self._opened(name)

    def check_patterns(self) -> None:
        """Raise InputError unless each skipped pattern matches a column of some database in the folder."""
        if isinstance(self.source, bytes) or not self._skipped:
            return
        files = list(sqlite_files(self.source).values())
        stamps = [file_stamp(path) for path in files]
        if stamps != self._checked_stamps:
            require_columns(files, self._skipped)
            self._checked_stamps = stamps

    def packed(self, names: Collection[str], most_bytes: int) -> bytes:
        """Return a copy of these databases or, if that is too large, their place and the columns to skip."""
        files = {name: Path(str(self.named(name).source)) for name in sorted(names)}
        if sum(path.stat().st_size for path in files.values()) > most_bytes:
            return _PATH_MARK + "\0".join([str(Path(str(self.source)).resolve()), *self._skipped]).encode()
        copied = with_progress(list(files), "Copying the databases")
        return _archive((name, read_sqlite(files[name], self._skipped)) for name in copied)

    def _open(self, name: str) -> SqlDatabase:
        if isinstance(self.source, bytes):
            with zipfile.ZipFile(io.BytesIO(self.source)) as archive:
                engine = SqliteEngine(archive.read(name), self._skipped, processes=self._processes)
        else:
            engine = SqliteEngine(self._file(self.source, name), self._skipped, self.check_patterns, self._processes)
        return SqlDatabase(engine, recent=self._recent, room=self._room_for_values)

    def _file(self, folder: Path, name: str) -> Path:
        if (listed := self._files.get(name)) and listed.is_file():
            return listed
        files = self._files = sqlite_files(folder)
        alike = [path for file_name, path in files.items() if file_name.casefold() == name.casefold()]
        if name not in files and len(alike) != 1:
            hint = suggest(name, list(files)[:200]) if files else "Each is NAME.sqlite or NAME/NAME.sqlite."
            raise InputError(f"{folder} has no database called {name!r}. {hint}")
        return files.get(name) or alike[0]
