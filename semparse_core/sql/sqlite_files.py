"""Opens a user's SQLite file, and makes copies of it that hold nothing deleted or skipped."""

import sqlite3
import tempfile
import threading
import time
import weakref
from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from difflib import get_close_matches
from pathlib import Path

from semparse_core.base.errors import InputError, Unavailable, suggest
from semparse_core.sql.process import LOCKED, is_locked, load_into
from semparse_core.sql.rewriting import names_in, quoted_name
from semparse_core.sql.visible_schema import (
    VisibleSchema,
    column_names,
    create_relations,
    list_relations,
    listed,
    matches,
    unprotected_columns,
    visible_schema,
)

SQLITE_MARK = b"SQLite format 3\0"
# The application id of a copy that lacks skipped columns. Queries on it are checked, and a cluster that is sent it does
# not take its missing columns for typos in `skip_columns`.
_WITHOUT_SKIPPED_COLUMNS = int.from_bytes(b"orch")
_APPLICATION_ID_BYTES = slice(68, 72)  # in the file's header
_MOST_SUGGESTED = 20
_SECONDS_FOR_A_LOCK = 3.0
_SECONDS_TO_SETTLE = 60  # after which another write is sure to give a file another time


def read_only_uri(path: Path) -> str:
    return f"{path.resolve().as_uri()}?mode=ro"


def file_stamp(path: Path, log_ending: str = "-wal") -> list[tuple[int, ...]]:
    """Return a value that changes whenever the file or its write-ahead log is written."""
    stamps: list[tuple[int, ...]] = []
    with suppress(OSError):
        stat = path.stat()
        stamps.append((stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns))
        stat = Path(f"{path.resolve()}{log_ending}").stat()
        if stat.st_size:  # a reader makes an empty log, and one that is root changes the log's ctime
            stamps.append((stat.st_ino, stat.st_size, stat.st_mtime_ns))
    return stamps


class CommitWatch:
    """Tells when a file has had a commit, or has been replaced.

    The file's stamp is not enough, since a write-ahead log is written before its commit can be seen, and two
    writes may get the same time. So a connection is kept open, unless the file is at rest, as most in a folder are.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        self._lock = threading.Lock()
        self._connection: sqlite3.Connection | None = None
        self._close = lambda: None
        self._stamp: object = None  # when the connection was opened

    def version(self) -> object:
        with self._lock:
            stamp = file_stamp(self._path)
            if self._connection is None and _is_at_rest(stamp):
                return stamp, None
            try:
                if self._connection is None or stamp != self._stamp:
                    self._close()
                    self._connection = None
                    self._connection = sqlite3.connect(
                        read_only_uri(self._path), _SECONDS_FOR_A_LOCK, uri=True, check_same_thread=False
                    )
                    self._close, self._stamp = weakref.finalize(self, self._connection.close), stamp
                return stamp, self._connection.execute("PRAGMA data_version").fetchall()
            except sqlite3.Error as error:
                if is_locked(error):
                    raise Unavailable(LOCKED) from None
                return stamp, None  # whoever reads it next says what is wrong


def _is_at_rest(stamp: list[tuple[int, ...]]) -> bool:
    """Return whether the stamp is of a file that has no write-ahead log, and was last written a while ago."""
    if len(stamp) != 1:
        return False
    _, _, written_ns, _ = stamp[0]
    return time.time() - written_ns / 1e9 > _SECONDS_TO_SETTLE


def read_sqlite(path: Path, skipped: Collection[str] = ()) -> bytes:
    """Return a new database with the file's present rows, less the `skipped` columns.

    It is built row by row, since the file's own pages may still hold deleted rows.
    """
    with opened(path) as original, _new_database(original) as copy:
        schema = visible_schema(original, skipped)
        create_relations(original, copy, schema.relations.values())
        copy.execute("ATTACH ? AS original", (read_only_uri(path),))
        copy.execute("BEGIN")  # so that all the tables are read at one moment
        for relation in schema.relations.values():
            if relation.kind in ("table", "shadow"):
                _copy_rows(copy, relation.name, schema)
        copy.execute("COMMIT")
        _copy_indexes(copy, schema)
        copy.execute("DETACH original")
        copy.execute(f"PRAGMA application_id = {_WITHOUT_SKIPPED_COLUMNS if skipped or schema.real_columns else 0}")
        content = bytes_of(copy)
    return _without_deleted_words(content, schema)


def without_rows(source: Path | bytes, skipped: Collection[str] = ()) -> bytes:
    """Return a new database with the same tables and views, less the `skipped` columns, and with no rows."""
    with opened(source) as original, _new_database(original) as empty:
        schema = visible_schema(original, skipped)
        create_relations(original, empty, schema.relations.values())
        if schema.real_columns:
            empty.execute(f"PRAGMA application_id = {_WITHOUT_SKIPPED_COLUMNS}")
        return bytes_of(empty)


def lacks_skipped_columns(content: bytes) -> bool:
    """Return whether this is a copy that was made with `skip_columns`."""
    return int.from_bytes(content[_APPLICATION_ID_BYTES]) == _WITHOUT_SKIPPED_COLUMNS


def require_columns(files: Iterable[Path], skipped: Collection[str], one_of_many: bool = False) -> None:
    """Raise InputError unless each of `skipped` matches a column of one of the files, and protects that column.

    A pattern that matches nothing may be a typo, or its column may have been renamed. Either way it would let the
    values through. With `one_of_many`, the patterns are those of a whole folder, and only those that name one of this
    file's tables must match.
    """
    columns: set[str] = set()
    for path in files if skipped else ():
        with ExitStack() as stack:
            try:
                connection = stack.enter_context(opened(path))
            except InputError:  # no query can read it either
                continue
            if connection.execute("PRAGMA application_id").fetchone()[0] == _WITHOUT_SKIPPED_COLUMNS:
                return
            _require_protection(connection, skipped)
            relations = [relation.name for relation in list_relations(connection) if relation.kind != "shadow"]
            for relation in relations:
                columns.update(f"{relation}.{column}".lower() for column in column_names(connection, relation))
    tables = {column.partition(".")[0] for column in columns}
    for pattern in skipped:
        is_required = not one_of_many or pattern.lower().partition(".")[0] in tables
        if is_required and not any(matches(column, pattern) for column in columns):
            raise InputError(
                f"skip_columns: the database has no column '{pattern}'. Write TABLE.COLUMN. If the column has been "
                "renamed or dropped, change skip_columns in the study file, and run the study with --update. "
                + _nearest_columns(pattern, columns)
            )


def bytes_of(connection: sqlite3.Connection) -> bytes:
    """Return the content that the connection's database would have as a file."""
    if hasattr(connection, "serialize"):  # which most builds of SQLite before 3.36 lack
        return connection.serialize()
    with tempfile.NamedTemporaryFile(prefix="orch-database-") as file:
        with closing(sqlite3.connect(file.name)) as stored:
            connection.backup(stored)
        return file.read()


@contextmanager
def opened(source: Path | bytes) -> Iterator[sqlite3.Connection]:
    """Open a file for reading, or a copy of one. A lock raises Unavailable, and any other fault InputError."""
    uri = read_only_uri(source) if isinstance(source, Path) else ":memory:"
    try:
        with closing(sqlite3.connect(uri, _SECONDS_FOR_A_LOCK, uri=True)) as connection:
            if isinstance(source, bytes):
                load_into(connection, source)
            connection.text_factory = lambda text: text.decode(errors="replace")
            if not connection.execute("SELECT count(*) FROM sqlite_master").fetchone()[0]:
                raise sqlite3.DatabaseError("it has no tables")
            yield connection
    except sqlite3.Error as error:
        if is_locked(error):
            raise Unavailable(LOCKED) from None
        raise InputError(
            f"{source if isinstance(source, Path) else 'The database'} cannot be read as a SQLite database: {error}. "
            "Give the database's own file; `sqlite3 NEW.sqlite < DUMP.sql` makes one from a dump."
        ) from None


@contextmanager
def opened_without(
    source: Path | bytes, skipped: Collection[str]
) -> Iterator[tuple[sqlite3.Connection, VisibleSchema]]:
    """Open a database so that a file's `skipped` columns cannot be read. Yield it with what is left of its schema."""
    with opened(source) as connection:
        schema = visible_schema(connection, skipped)
        if isinstance(source, bytes) or not (mask := schema.mask(read_only_uri(source))):
            yield connection, schema
            return
        with closing(sqlite3.connect(":memory:", uri=True)) as masked:
            masked.text_factory = connection.text_factory
            for statement in mask:
                masked.execute(statement)
            yield masked, schema


def _nearest_columns(pattern: str, columns: Collection[str]) -> str:
    """Return a sentence that offers the columns which are most like the pattern."""
    if len(columns) <= _MOST_SUGGESTED or get_close_matches(pattern.lower(), columns):
        return suggest(pattern, columns)
    nearest = get_close_matches(pattern.lower(), columns, n=_MOST_SUGGESTED, cutoff=0)
    return f"The nearest {len(nearest)} of its {len(columns)} columns are: {', '.join(sorted(nearest))}."


def _require_protection(connection: sqlite3.Connection, skipped: Collection[str]) -> None:
    """Raise InputError if a view's or an index's column is skipped, and the column that it comes from is not."""
    unprotected = unprotected_columns(connection, skipped)
    if not unprotected:
        return
    relation, column = unprotected[0]
    others = {other.name.lower() for other in list_relations(connection) if other != relation}
    sources = " or ".join(sorted(names_in(relation.statement) & others)) or "its tables"
    kind = "a view" if relation.kind == "view" else "a full-text index"
    raise InputError(
        f"skip_columns: '{relation.name}.{column}' is a column of {kind}, so its values can still be read from "
        f"{sources}. Skip the column of the table that they come from. Whatever reads that is then left out too."
    )


@contextmanager
def _new_database(original: sqlite3.Connection) -> Iterator[sqlite3.Connection]:
    with closing(sqlite3.connect(":memory:", uri=True, isolation_level=None)) as connection:
        connection.execute(f"PRAGMA encoding = '{original.execute('PRAGMA encoding').fetchone()[0]}'")
        connection.execute("PRAGMA ignore_check_constraints = ON")
        connection.execute("PRAGMA temp_store = MEMORY")
        connection.execute("PRAGMA user_version = 1")  # a database without any page cannot be serialised
        yield connection


def _copy_rows(copy: sqlite3.Connection, table: str, schema: VisibleSchema) -> None:
    """Copy a table's rows.

    They keep their rowids, by which a full-text index finds them, unless the rowid may be a skipped key.
    """
    columns = [name for (name,) in copy.execute("SELECT name FROM pragma_table_info(?, 'main')", (table,))]
    if not columns:  # it belongs to a virtual table that could not be made
        return
    keys = copy.execute("SELECT name FROM pragma_table_info(?, 'original') WHERE pk", (table,)).fetchall()
    source, target = f"original.{quoted_name(table)}", f"main.{quoted_name(table)}"
    if not any(schema.hides(table.lower(), name.lower()) for (name,) in keys):
        with suppress(sqlite3.OperationalError):  # the table is WITHOUT ROWID
            copy.execute(f"SELECT _rowid_ FROM {source} LIMIT 0")
            columns.insert(0, "_rowid_")
    copy.execute(f"DELETE FROM {target}")  # a shadow table starts with a few rows
    copy.execute(f"INSERT INTO {target} ({listed(columns)}) SELECT {listed(columns)} FROM {source} NOT INDEXED")


def _copy_indexes(copy: sqlite3.Connection, schema: VisibleSchema) -> None:
    """Copy the indexes and their statistics, so that a query is planned as it is on the file."""
    query = "SELECT tbl_name, sql FROM original.sqlite_master WHERE type = 'index' AND sql IS NOT NULL"
    for table, statement in copy.execute(query).fetchall():
        if not any(schema.hides(table.lower(), name) for name in names_in(statement)):
            with suppress(sqlite3.OperationalError):  # it needs a collation or a function of its application's own
                copy.execute(statement)
    if copy.execute("SELECT 1 FROM original.sqlite_master WHERE name = 'sqlite_stat1'").fetchone():
        copy.execute("ANALYZE main.sqlite_master")  # makes the table
        copy.execute("INSERT INTO main.sqlite_stat1 SELECT * FROM original.sqlite_stat1")


def _without_deleted_words(content: bytes, schema: VisibleSchema) -> bytes:
    """Return the copy with its full-text indexes merged or built again, until which they keep deleted rows' words."""
    indexes = [relation for relation in schema.relations.values() if relation.module in ("fts3", "fts4", "fts5")]
    if not indexes:
        return content
    with opened(content) as connection:  # anew, since a connection remembers what an index held
        connection.execute("PRAGMA secure_delete = ON")
        for index in indexes:
            command = "rebuild" if f"{index.name.lower()}_content" in index.shadow_names else "optimize"
            with suppress(sqlite3.OperationalError), connection:  # it needs an extension, and so is not in the copy
                connection.execute(
                    f"INSERT INTO {quoted_name(index.name)} ({quoted_name(index.name)}) VALUES (?)", (command,)
                )
        return bytes_of(connection)
