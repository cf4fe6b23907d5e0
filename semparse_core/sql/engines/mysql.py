"""MySQL and MariaDB, through PyMySQL."""

import configparser
import math
import os
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import sqlalchemy

from semparse_core.base.errors import InputError, Unavailable
from semparse_core.logic.answer import NoAnswer, UnknownName
from semparse_core.logic.row_comparison import Row
from semparse_core.sql.engines import contract
from semparse_core.sql.engines.contract import ForeignKey, Table, Tables, Versions
from semparse_core.sql.engines.guard import CheckedQuery, Token, refused_function, refused_table
from semparse_core.sql.engines.server import (
    CHECK_LOGIN,
    CHECK_SSL,
    SECONDS_FOR_THE_SCHEMA,
    SECONDS_TO_CONNECT,
    PlannedSchema,
    ServerEngine,
    WrongValue,
    first_line,
    plain_rows,
    require_standard_functions,
)
from semparse_core.sql.process import LOCKED, MOST_ROWS, seconds_to_wait

_SYSTEM_SCHEMAS = {"mysql", "sys", "information_schema", "performance_schema"}
_LOCKING_WORDS = {"lock", "procedure"}
# Under these the server would read quotes otherwise than the guard does.
_FOREIGN_MODES = {"NO_BACKSLASH_ESCAPES", "ANSI_QUOTES", "ANSI", "DB2", "MAXDB", "MSSQL", "ORACLE", "POSTGRESQL"}
_LAST_LIMIT = re.compile(r"(?i)(\bLIMIT (?:\d+ ?, ?)?)(\d+)((?: OFFSET \d+)?)$")
_SECONDS_UNTIL_SCHEMA_IS_STALE = 10  # since the server records no time for a change to a view or a grant

# The server's error numbers.
_UNKNOWN_NAMES = {1051, 1052, 1054, 1109, 1146}
_LOCKED, _TOO_SLOW, _WRONG_VALUES = {1205, 1213}, {1969, 3024}, {1292, 1525}
_OUT_OF_REACH = {1021, 1040, 1053, 1317, 1412, 1927, 2002, 2003, 2006, 2013, 4031}
_REFUSED_LOGIN, _SSL_FAULTS = {1044, 1045, 1049, 1130, 1698}, {2026, 3159}

_COLUMNS = """
    SELECT table_name, column_name, data_type FROM information_schema.columns
    WHERE table_schema = DATABASE() AND privileges LIKE '%select%' ORDER BY table_name, ordinal_position
"""
_KEYS = """
    SELECT table_name, column_name, referenced_table_name, referenced_column_name
    FROM information_schema.key_column_usage
    WHERE table_schema = DATABASE() AND (constraint_name = 'PRIMARY' OR referenced_table_schema = DATABASE())
    ORDER BY table_name, constraint_name, ordinal_position
"""
# The times are in whole seconds, so one that has only just passed may yet cover a further change.
_TIMES = """
    SELECT table_name, table_type = 'VIEW', create_time, update_time,
           create_time >= NOW() - INTERVAL 1 SECOND, update_time >= NOW() - INTERVAL 1 SECOND
    FROM information_schema.tables WHERE table_schema = DATABASE() AND table_type != 'SEQUENCE' ORDER BY 2, 1
"""
_IN_OTHER_DATABASES = "SELECT table_schema, table_name FROM information_schema.tables WHERE table_schema != DATABASE()"
_STORED_FUNCTIONS = """
    SELECT lower(routine_name) FROM information_schema.routines
    WHERE routine_schema = DATABASE() AND routine_type = 'FUNCTION'
"""


class MysqlEngine(ServerEngine):
    """Each query has a read-only transaction of its own, in which the server limits its time and its rows."""

    cast_to_text = "CONVERT({} USING utf8mb4)"
    compare_as_bytes = "CAST({} AS BINARY)"

    def versions(self) -> Versions:
        tables, now = self.tables(), time.monotonic()
        stamps: dict[str, object] = {}
        for name, _, made, changed, was_just_made, was_just_changed in self._fetch(_TIMES, SECONDS_FOR_THE_SCHEMA):
            # A second change within the same second would leave the times as they are. So until that second is over,
            # the stamp is the clock, which differs at every call.
            stamps[name.lower()] = now if was_just_made or was_just_changed else (made, changed)
        # The server does not say which tables a view reads, so a view changes with any of them.
        return Versions(
            None,
            {name: (table.columns, stamps if table.is_view else stamps.get(name)) for name, table in tables.items()},
        )

    def unlisted_tables(self) -> set[tuple[str, str]]:
        return set(self._fetch(_IN_OTHER_DATABASES, SECONDS_FOR_THE_SCHEMA))

    def _pool_for(self, url: sqlalchemy.URL) -> sqlalchemy.Engine:
        if not url.database:
            raise InputError(f"{self.address} names no database. Write it as in mysql://USER@HOST:PORT/NAME.")
        options: dict[str, Any] = {
            "connect_timeout": SECONDS_TO_CONNECT,
            "read_timeout": 2 * contract.SECONDS_FOR_A_TABLE,
        }
        if (usual_file := Path("~/.my.cnf").expanduser()).is_file():
            options["read_default_file"] = str(usual_file)
        options = {name: value for name, value in options.items() if name not in url.query}
        pool = sqlalchemy.create_engine(
            url.set(drivername="mysql+pymysql", password=url.password or os.environ.get("MYSQL_PWD")),
            connect_args={**options, "charset": "utf8mb4", "local_infile": False, "client_flag": 0},
            pool_pre_ping=True,
            max_overflow=-1,
        )
        sqlalchemy.event.listen(pool, "do_connect", _connect)
        sqlalchemy.event.listen(pool, "connect", _set_up_session)
        return pool

    def _driver_advice(self) -> str:
        return "Install orch with the `databases` extra."

    def _remedy(self, error: BaseException | None) -> str | None:
        number = error.args[0] if error and error.args else None
        if number in _REFUSED_LOGIN:
            return f"{CHECK_LOGIN} Give the password in MYSQL_PWD or ~/.my.cnf."
        return CHECK_SSL if number in _SSL_FAULTS or "CERTIFICATE_VERIFY_FAILED" in str(error) else None

    def _run(self, query: CheckedQuery, seconds: float) -> list[Row]:
        def within_limit(limit: re.Match[str]) -> str:  # a query's own limit overrules the session's
            return f"{limit[1]}{min(int(limit[2][:20]), MOST_ROWS + 1)}{limit[3]}"

        with self._transaction(seconds, MOST_ROWS + 1) as cursor:
            _require_harmless(query, cursor)
            cursor.execute(_LAST_LIMIT.sub(within_limit, query.text))
            return plain_rows(cursor)

    def _plan(self, checked: CheckedQuery, seconds: float) -> None:
        with self._transaction(seconds) as cursor:
            _require_harmless(checked, cursor)
            # Preparing finds the same faults as running, where EXPLAIN would run some subqueries.
            cursor.execute("PREPARE orch_check FROM %s", [checked.text])
            cursor.execute("DEALLOCATE PREPARE orch_check")

    def _fetch(self, query: str, seconds: float) -> list[Row]:
        with self._transaction(seconds) as cursor:
            cursor.execute(query)
            return list(cursor)

    def _present_schema_stamp(self) -> object:
        now = time.monotonic()
        times = self._fetch(_TIMES, SECONDS_FOR_THE_SCHEMA)
        created = [(name, now if was_just_made else made) for name, _, made, _, was_just_made, _ in times]
        return now // _SECONDS_UNTIL_SCHEMA_IS_STALE, created

    def _read_tables(self) -> Tables:
        times, columns, keys = (self._fetch(query, SECONDS_FOR_THE_SCHEMA) for query in (_TIMES, _COLUMNS, _KEYS))
        tables = {name: Table(name, {}, bool(is_view)) for name, is_view, *_ in times}
        for name, column, declared in columns:
            if name in tables:
                tables[name].columns[column] = declared.decode() if isinstance(declared, bytes) else declared
        for name, column, parent, key in keys:
            if name in tables and column in tables[name].columns:
                if parent:
                    tables[name].foreign_keys.append(ForeignKey(column, parent, key))
                else:
                    tables[name].primary_key.append(column)
        return {name.lower(): table for name, table in tables.items() if table.columns}

    def _without_rows(self, tables: Tables) -> PlannedSchema:
        return PlannedSchema(self.dialect, tables, self._plan)

    @contextmanager
    def _transaction(self, seconds: float, most_rows: int | None = None) -> Iterator[Any]:
        """Yield a cursor in a read-only transaction, and turn the server's errors into orch's."""
        import pymysql

        with self._connection() as connection:
            driver: Any = connection.connection.dbapi_connection
            is_mariadb = "mariadb" in driver.get_server_info().lower()
            limit = (
                f"max_statement_time = {seconds}" if is_mariadb else f"max_execution_time = {math.ceil(1000 * seconds)}"
            )
            wait = int(seconds_to_wait(seconds))
            cursor = driver.cursor(pymysql.cursors.SSCursor)  # which reads the rows one by one
            try:
                cursor.execute(f"SET {limit}, lock_wait_timeout = {wait}, sql_select_limit = {most_rows or 'DEFAULT'}")
                cursor.execute("START TRANSACTION READ ONLY")
                yield cursor
            except pymysql.Error as error:
                translated = self._translated(error, seconds)
                if isinstance(translated, Unavailable):
                    connection.invalidate()
                raise translated from None
            finally:
                with suppress(pymysql.Error, AttributeError):  # the second if the connection is closed
                    cursor.close()

    def _translated(self, error: Any, seconds: float) -> Exception:
        number, message = error.args if len(error.args) == 2 else (0, error)
        if number in _LOCKED:
            return Unavailable(LOCKED)
        if number in _TOO_SLOW:
            return NoAnswer(contract.too_slow(seconds))
        if not number or number in _OUT_OF_REACH:
            return self._out_of_reach(message)
        kind = UnknownName if number in _UNKNOWN_NAMES else WrongValue if number in _WRONG_VALUES else NoAnswer
        return kind(first_line(message))


def _connect(dialect: Any, _: object, arguments: list[Any], options: dict[str, Any]) -> Any:
    """Connect, and report a faulty option file without quoting it, since the line at fault may hold the password."""
    try:
        return dialect.connect(*arguments, **options)
    except (configparser.Error, UnicodeDecodeError) as error:
        if "read_default_file" not in options:
            raise
        line = f", line {error.lineno}" if hasattr(error, "lineno") else ""
        raise InputError(
            f"{options['read_default_file']}{line}: this cannot be read as an option file. It must be UTF-8 text with "
            "the line [client] and then one setting on each line, and with no section or setting given twice."
        ) from None


def _set_up_session(driver: Any, _: object) -> None:
    with driver.cursor() as cursor:
        cursor.execute("SELECT @@sql_mode")
        modes = [mode for mode in cursor.fetchone()[0].split(",") if mode not in _FOREIGN_MODES]
        cursor.execute("SET sql_mode = %s", [",".join(modes)])
        cursor.execute("SET SESSION TRANSACTION READ ONLY")
        if "mariadb" not in driver.get_server_info().lower():  # MySQL 8 would give the tables' times of a day ago
            cursor.execute("/*!80003 SET information_schema_stats_expiry = 0 */")


def _require_harmless(query: CheckedQuery, cursor: Any) -> None:
    if system_schemas := query.qualifiers & _SYSTEM_SCHEMAS:
        raise refused_table(min(system_schemas))
    for before, token in zip([Token("sign", ""), *query.tokens], query.tokens, strict=False):
        is_locking = token.text in _LOCKING_WORDS or (before, token.text) == (Token("word", "for"), "share")
        if token.kind == "word" and before.text != "." and is_locking:
            raise NoAnswer(f"it has {token.text.upper()}, and a query may only read")
    require_standard_functions(query)
    if query.calls:  # a function of the user's may have a standard name that this server lacks
        cursor.execute(_STORED_FUNCTIONS)
        if stored := {name for (name,) in cursor} & {name for name, _ in query.calls}:
            raise refused_function(min(stored))
