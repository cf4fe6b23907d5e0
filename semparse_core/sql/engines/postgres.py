"""PostgreSQL, through psycopg."""

import json
import math
import re
import time
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from decimal import Decimal
from functools import cache
from typing import Any, NamedTuple
from urllib.parse import quote, urlencode

import sqlalchemy

from semparse_core.base.addresses import Address
from semparse_core.base.errors import Unavailable
from semparse_core.logic.answer import NoAnswer, UnknownName
from semparse_core.logic.row_comparison import Row
from semparse_core.sql.engines import contract
from semparse_core.sql.engines.contract import ForeignKey, Table, Tables, Versions
from semparse_core.sql.engines.guard import CheckedQuery, refused_function, refused_table
from semparse_core.sql.engines.server import (
    CHECK_LOGIN,
    CHECK_OPTIONS,
    CHECK_SSL,
    SECONDS_FOR_THE_SCHEMA,
    SECONDS_TO_CONNECT,
    PlannedSchema,
    ServerEngine,
    WrongValue,
    first_line,
    plain_rows,
)
from semparse_core.sql.language import sql_language
from semparse_core.sql.process import LOCKED, MOST_ROWS, seconds_to_wait

_SYSTEM_SCHEMAS = {"pg_catalog", "pg_toast", "information_schema"}
_UNKNOWN_NAMES = {"42P01", "42703", "42702", "42P09"}  # SQLSTATE codes: a table or a column is unknown or ambiguous
_LOCKED, _CANCELLED, _DATA_ERRORS = ("55P03", "40"), "57014", "22"
_OUT_OF_REACH = ("08", "53000", "53100", "53300", "57P", "58")
# A failure to connect has no code. The first of these patterns that its message matches gives the remedy.
_REMEDIES = {
    'option "(schema|currentSchema|search_path)"': "Name the schemas as in options=-csearch_path=public,NAME.",
    r"invalid (connection option|command-line|(\S+ )?value)|unrecognized configuration|bad value": CHECK_OPTIONS,
    "does not support SSL|certificate|private key": CHECK_SSL,
    "password|does not exist|pg_hba.conf|permission denied|not permitted to log in": (
        f"{CHECK_LOGIN} Give the password in PGPASSWORD or ~/.pgpass."
    ),
}
_SEARCH_PATH_OPTION = re.compile(r"(?:-c\s*|--)search[_-]path=(?:\\.|\S)*")
# The server's counts of changed rows lag by up to some seconds, so the smallest tables are looked at directly.
_MOST_WATCHED_TABLES, _MOST_WATCHED_PAGES = 50, 400

# Finds the functions and system tables that a query names but may not use. Each row is (name, is_function).
# A function is refused if it runs with its owner's rights (prosecdef), is volatile ('v'), can show the server's state
# or run a query given as text (the pattern), or is only stable ('s') and not built in. These are exempt:
#   - one with an argument of the type `internal`. SQL cannot call it, and it may share a name with a keyword (SYSTEM);
#   - random, clock_timestamp and pg_typeof, which are harmless;
#   - the extension unaccent's function, which is marked stable only because it reads a dictionary.
_REFUSED_NAMES = r"""
    SELECT proname, true AS is_function FROM pg_proc WHERE proname = ANY(%(called)s::name[])
      AND NOT 'internal'::regtype = ANY(proargtypes)
      AND NOT (proname IN ('random', 'clock_timestamp', 'pg_typeof') AND pronamespace = 'pg_catalog'::regnamespace)
      AND (proname, probin) IS DISTINCT FROM ('unaccent', '$libdir/unaccent')
      AND (prosecdef OR provolatile = 'v' OR proname ~ '^pg_|_to_xml|^current_setting$'
           OR (provolatile = 's' AND pronamespace <> 'pg_catalog'::regnamespace))
    UNION ALL
    SELECT relname, false AS is_function FROM pg_class WHERE relname = ANY(%(names)s::name[]) AND relname ~ '^pg_'
"""
# A superuser's queries run as a role that can only read, unless that role would see other rows.
_READING_ROLE = """
    SELECT format('SET LOCAL search_path = %s; SET LOCAL row_security = off; SET LOCAL ROLE pg_read_all_data',
                  (SELECT coalesce(string_agg(quote_ident(name), ', '), 'pg_catalog')
                   FROM unnest(current_schemas(false)) AS name))
    WHERE current_setting('is_superuser')::bool AND to_regrole('pg_read_all_data') IS NOT NULL
      AND NOT EXISTS (SELECT FROM pg_class WHERE relrowsecurity OR relkind = 'f')
"""
_COLUMNS = """
    SELECT c.oid, c.relname, c.relkind = 'v', a.attname,
           CASE WHEN t.typcategory = 'E' THEN 'enum' WHEN t.typtype = 'd' THEN format_type(t.typbasetype, NULL)
                ELSE format_type(t.oid, NULL) END
    FROM pg_class c JOIN pg_attribute a ON a.attrelid = c.oid JOIN pg_type t ON t.oid = a.atttypid
    WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND NOT c.relispartition AND a.attnum > 0 AND NOT a.attisdropped
      AND c.relnamespace IN (SELECT oid FROM pg_namespace WHERE nspname = ANY(current_schemas(false)))
      AND c.relname !~ '^pg_' AND pg_table_is_visible(c.oid) AND has_column_privilege(c.oid, a.attnum, 'SELECT')
    ORDER BY c.relkind = 'v', c.relname, a.attnum
"""
_OFF_THE_SEARCH_PATH = """
    SELECT nspname, relname FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
    WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND NOT relispartition AND NOT pg_table_is_visible(c.oid)
      AND nspname !~ '^pg_|^information_schema$'
"""
_KEYS = """
    SELECT k.conrelid, a.attname, parent.relname, parent_column.attname
    FROM pg_constraint k CROSS JOIN unnest(k.conkey, k.confkey) AS pair(child_number, parent_number)
    JOIN pg_attribute a ON (a.attrelid, a.attnum) = (k.conrelid, pair.child_number)
    LEFT JOIN pg_class parent ON parent.oid = k.confrelid
    LEFT JOIN pg_attribute parent_column
      ON (parent_column.attrelid, parent_column.attnum) = (k.confrelid, pair.parent_number)
    WHERE k.contype IN ('p', 'f') AND parent.relispartition IS NOT TRUE ORDER BY k.oid, a.attnum
"""
# Each relation with those that hold its rows: a view's tables, and a table's partitions.
_SOURCES = """
    WITH RECURSIVE link(relation, source) AS (
        SELECT inhparent, inhrelid FROM pg_inherits
        UNION SELECT r.ev_class, d.refobjid FROM pg_rewrite r JOIN pg_class c ON c.oid = r.ev_class AND c.relkind = 'v'
        JOIN pg_depend d ON (d.classid, d.objid, d.refclassid) = ('pg_rewrite'::regclass, r.oid, 'pg_class'::regclass)
    ), reach(relation, source) AS (
        SELECT relation, relation FROM unnest(%s::oid[]) AS relation
        UNION SELECT reach.relation, link.source FROM reach JOIN link ON link.relation = reach.source
    )
    SELECT relation, source, source::regclass::text, relkind = 'r' AND has_table_privilege(source, 'SELECT')
           AND has_schema_privilege(relnamespace, 'USAGE')
    FROM reach JOIN pg_class ON oid = source ORDER BY 1, 2
"""
_SNAPSHOT = "SELECT txid_current_snapshot()::text, pg_is_in_recovery() OR NOT current_setting('track_counts')::bool"
_CATALOGUE_STAMP = " UNION ALL ".join(
    f"SELECT count(*), sum(hashtext(xmin::text)) FROM {catalogue} WHERE {key} >= 16384"  # lower ids are built in
    for catalogue, key in [
        ("pg_class", "oid"),
        ("pg_attribute", "attrelid"),
        ("pg_constraint", "oid"),
        ("pg_rewrite", "oid"),
    ]
)
_COUNTS = """
    SELECT oid, relfilenode, pg_stat_get_tuples_inserted(oid) + pg_stat_get_tuples_updated(oid)
           + pg_stat_get_tuples_deleted(oid), relkind = 'f', CASE WHEN relkind = 'v' THEN xmin::text END
    FROM pg_class WHERE oid = ANY(%s::oid[])
"""
_PAGES = "SELECT relation, pg_relation_size(relation) / 8192 FROM unnest(%s::oid[]) AS relation ORDER BY 2, 1"


class _Layout(NamedTuple):
    """What is known of the server besides its tables' columns."""

    sources: dict[str, list[int]]  # for each table and view, the relations that hold its rows
    readable: dict[int, str]  # the names of those among them that are plain tables, and that the user may read
    reading_role: str  # statements that take away a superuser's powers


class _Watched(NamedTuple):
    """The smallest tables, whose rows are looked at directly."""

    snapshot: str  # in which they were last looked at
    checksums: dict[int, object]  # by each table's id, a value that changes with any of its rows


class PostgresEngine(ServerEngine):
    """Each query has a read-only transaction of its own, in which the server limits its time and its rows."""

    cast_to_text = "{}::text"
    compare_as_bytes = '{} COLLATE "C"'

    def __init__(self, address: Address) -> None:
        super().__init__(address)
        self._layout = _Layout({}, {}, "")
        self._catalogue_stamp: object = None
        self._catalogue_snapshot = ""  # in which that stamp was taken
        self._watched: _Watched | None = None  # None until the tables of the present schema have been chosen

    def versions(self) -> Versions:
        """Return each table's columns, with a stamp of every relation that holds its rows."""
        with self._lock:
            tables, sources = self.tables(), self._layout.sources
            with self._transaction(SECONDS_FOR_THE_SCHEMA) as cursor:
                snapshot, lacks_counts = cursor.execute(_SNAPSHOT).fetchone()  # a snapshot changes with every commit
                relations = _array({oid for oids in sources.values() for oid in oids})
                counts = cursor.execute(_COUNTS, [relations]).fetchall()
                if self._watched is None or self._watched.snapshot != snapshot:
                    self._watched = _Watched(snapshot, self._checksums_of_small_tables(cursor))
            stamps: dict[int, object] = {}
            for oid, file, changed_rows, is_foreign, view_definition in counts:
                if oid in self._watched.checksums:
                    stamps[oid] = self._watched.checksums[oid]
                elif is_foreign:  # the server cannot see its changes, so it is read again from time to time
                    stamps[oid] = super().versions().whole
                else:
                    stamps[oid] = file, snapshot if lacks_counts else changed_rows, view_definition
            return Versions(
                None,
                {name: (table.columns, [stamps.get(oid) for oid in sources[name]]) for name, table in tables.items()},
            )

    def unlisted_tables(self) -> set[tuple[str, str]]:
        return set(self._fetch(_OFF_THE_SEARCH_PATH, SECONDS_FOR_THE_SCHEMA))

    def url_with_schemas(self, schemas: Collection[str]) -> str | None:
        with self._transaction(SECONDS_FOR_THE_SCHEMA) as cursor:
            (present,) = cursor.execute("SELECT current_schemas(false)::text[]").fetchone()
        added = sorted(set(schemas) - set(present))
        if not added:
            return None
        quoted = sql_language(self.dialect).quoted_name
        # The new schemas come last, so that a name without a schema keeps its meaning.
        names = (name if re.fullmatch("[a-z_0-9]+", name) else quoted(name) for name in [*present, *added])
        search_path = re.sub(r"[\\\s]", r"\\\g<0>", ",".join(names))
        query = sqlalchemy.make_url(str(self.address)).query
        options = _SEARCH_PATH_OPTION.sub("", str(query.get("options", ""))) + f" -csearch_path={search_path}"
        encoded = urlencode({**query, "options": options.strip()}, doseq=True, safe="=,/", quote_via=quote)
        return f"{str(self.address).partition('?')[0]}?{encoded}"

    def _pool_for(self, url: sqlalchemy.URL) -> sqlalchemy.Engine:
        patience = {"connect_timeout": SECONDS_TO_CONNECT, "keepalives_idle": 30, "tcp_user_timeout": 60_000}
        options = {name: value for name, value in patience.items() if name not in url.query}
        pool = sqlalchemy.create_engine(
            url.set(drivername="postgresql+psycopg"),
            connect_args={**options, "client_encoding": "utf8", "prepare_threshold": None, "application_name": "orch"},
            isolation_level="AUTOCOMMIT",  # each transaction is begun by a statement, which also sets its limits
            pool_pre_ping=True,
            max_overflow=-1,
        )
        sqlalchemy.event.listen(pool, "connect", _load_values_faithfully)
        return pool

    def _driver_advice(self) -> str:
        return "Install orch with the `databases` extra."

    def _remedy(self, error: BaseException | None) -> str | None:
        return next((remedy for pattern, remedy in _REMEDIES.items() if re.search(pattern, str(error))), None)

    def _run(self, query: CheckedQuery, seconds: float) -> list[Row]:
        with self._transaction(seconds, self._layout.reading_role) as cursor:
            self._require_harmless(query, cursor)
            # As a subquery it cannot change data, and `stream` sends it in a message that holds only one statement.
            with closing(cursor.stream(f"SELECT * FROM ({query.text}) AS answer LIMIT {MOST_ROWS + 1}")) as rows:
                return plain_rows(rows)

    def _plan(self, checked: CheckedQuery, seconds: float) -> None:
        with self._transaction(seconds, self._layout.reading_role) as cursor:
            self._require_harmless(checked, cursor)
            list(cursor.stream(f"SELECT * FROM ({checked.text}) AS answer LIMIT 0"))

    def _fetch(self, query: str, seconds: float) -> list[Row]:
        with self._transaction(seconds) as cursor:
            return list(cursor.execute(query).fetchall())

    def _require_harmless(self, query: CheckedQuery, cursor: Any) -> None:
        if system_schemas := query.qualifiers & _SYSTEM_SCHEMAS:
            raise refused_table(min(system_schemas))
        # `x.f` is another way to write `f(x)`. Keywords are among the calls, but no function has their names.
        known = self._schema.names if self._schema else set()
        called = {name for name, _ in query.calls} | (query.qualified - known)
        names = {name for name in query.names if name.startswith("pg_")}
        spelt = {name for name in query.spellings if name.lower() in called}
        called |= spelt | {name.encode().lower().decode() for name in spelt}  # the server lowers only A to Z
        if refused := cursor.execute(_REFUSED_NAMES, {"called": list(called), "names": list(names)}).fetchone():
            name, is_function = refused
            raise refused_function(name) if is_function else refused_table(name)

    def _present_schema_stamp(self) -> object:
        with self._transaction(SECONDS_FOR_THE_SCHEMA) as cursor:
            snapshot, _ = cursor.execute(_SNAPSHOT).fetchone()  # it changes with every commit
            if self._catalogue_snapshot != snapshot:
                self._catalogue_stamp = cursor.execute(_CATALOGUE_STAMP).fetchall()
                self._catalogue_snapshot = snapshot
        return self._catalogue_stamp

    def _read_tables(self) -> Tables:
        with self._transaction(SECONDS_FOR_THE_SCHEMA) as cursor:
            tables: dict[int, Table] = {}
            for oid, name, is_view, column, declared in cursor.execute(_COLUMNS).fetchall():
                tables.setdefault(oid, Table(name, {}, is_view)).columns[column] = declared
            for oid, column, parent, key in cursor.execute(_KEYS).fetchall():
                if oid in tables and column in tables[oid].columns:
                    if parent:
                        tables[oid].foreign_keys.append(ForeignKey(column, parent, key))
                    else:
                        tables[oid].primary_key.append(column)
            sources, readable = defaultdict(list), {}
            for oid, source, name, is_readable in cursor.execute(_SOURCES, [_array(tables)]).fetchall():
                sources[tables[oid].name.lower()].append(source)
                if is_readable:
                    readable[source] = name
            (reading_role,) = cursor.execute(_READING_ROLE).fetchone() or [""]
        self._layout, self._watched = _Layout(sources, readable, reading_role), None
        return {table.name.lower(): table for table in tables.values()}

    def _without_rows(self, tables: Tables) -> PlannedSchema:
        return PlannedSchema(self.dialect, tables, self._plan)

    def _checksums_of_small_tables(self, cursor: Any) -> dict[int, object]:
        """Return, for each of the smallest tables, a value that changes with any of its rows.

        A table that a writer has locked is not waited for, and keeps its last value.
        """
        locks = "SELECT relation FROM pg_locks WHERE mode = 'AccessExclusiveLock' AND relation IS NOT NULL"
        locked = {oid for (oid,) in cursor.execute(locks).fetchall()}
        earlier = self._watched.checksums if self._watched else {}
        candidates = set(earlier if self._watched else self._layout.readable) - locked
        small, pages = [], 0
        for oid, size in cursor.execute(_PAGES, [_array(candidates)]).fetchall()[:_MOST_WATCHED_TABLES]:
            if size is not None and (pages := pages + size) <= _MOST_WATCHED_PAGES:
                small.append(oid)
        checksums = {oid: checksum for oid, checksum in earlier.items() if oid in locked}
        if small:
            query = " UNION ALL ".join(
                f"SELECT {oid}, count(*), sum(hashtext(xmin::text)) FROM ONLY {self._layout.readable[oid]}"
                for oid in small
            )
            checksums |= {oid: checksum for oid, *checksum in cursor.execute(query).fetchall()}
        return checksums

    @contextmanager
    def _transaction(self, seconds: float, first: str = "") -> Iterator[Any]:
        """Yield a cursor in a read-only transaction, and turn the server's errors into orch's."""
        import psycopg

        settings = {
            "statement_timeout": math.ceil(1000 * seconds),
            "lock_timeout": math.ceil(1000 * seconds_to_wait(seconds)),
            "standard_conforming_strings": "on",  # as the guard reads them
            "synchronize_seqscans": "off",  # so that a table's first rows are always the same
            "DateStyle": "ISO",  # this and the next are how answers are written, whatever the server's defaults
            "IntervalStyle": "postgres",
            "jit": "off",  # compiling cannot be interrupted
        }
        begin = "BEGIN READ ONLY; " + "".join(f"SET LOCAL {name} = {value}; " for name, value in settings.items())
        with self._connection() as connection, closing(connection.connection.cursor()) as cursor:
            began = time.monotonic()
            try:
                cursor.execute(begin + first)
                yield cursor
            except psycopg.Error as error:
                if isinstance(error, psycopg.OperationalError) and cursor.connection.closed:
                    connection.invalidate()
                    raise self._out_of_reach(error) from None
                raise self._translated(error, seconds, time.monotonic() - began) from None

    def _translated(self, error: Any, seconds: float, seconds_taken: float) -> Exception:
        code = error.sqlstate or ""
        if code.startswith(_LOCKED):
            return Unavailable(LOCKED)
        if code == _CANCELLED and seconds_taken >= seconds:
            return NoAnswer(contract.too_slow(seconds))
        if code.startswith((_CANCELLED, *_OUT_OF_REACH)):
            return self._out_of_reach(error)
        kind = UnknownName if code in _UNKNOWN_NAMES else WrongValue if code.startswith(_DATA_ERRORS) else NoAnswer
        return kind(first_line(error))


def _load_values_faithfully(driver: Any, _: object) -> None:
    """Keep psycopg from changing or refusing the values that Python's types cannot hold."""
    from psycopg.types.json import set_json_loads
    from psycopg.types.string import TextLoader

    driver.adapters.register_loader("interval", TextLoader)  # a timedelta has no months
    for name in ("date", "time", "timetz", "timestamp", "timestamptz"):
        driver.adapters.register_loader(name, _loader_or_text(name))
    set_json_loads(_exact_json, driver)


@cache
def _loader_or_text(type_name: str) -> Any:
    """Return a loader that gives the server's text where psycopg's fails, as for 'infinity', 24:00 or a year BC."""
    import psycopg
    from psycopg.adapt import Loader

    usual: Any = psycopg.adapters.get_loader(psycopg.adapters.types[type_name].oid, psycopg.pq.Format.TEXT)

    class LoaderOrText(Loader):
        def __init__(self, oid: int, context: Any = None) -> None:
            super().__init__(oid, context)
            self._usual = usual(oid, context)

        def load(self, data: Any) -> Any:
            try:
                return self._usual.load(data)
            except psycopg.DataError:
                return bytes(data).decode()

    return LoaderOrText


def _exact_json(text: str | bytes) -> Any:
    return json.loads(text, parse_float=Decimal)


def _array(oids: Any) -> str:
    return "{" + ",".join(map(str, oids)) + "}"
