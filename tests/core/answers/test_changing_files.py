"""A SQLite file that its application writes while it is read."""

import sqlite3
import subprocess
import sys
import threading
from contextlib import closing

import pytest

from semparse_core.sql import value_index
from semparse_core.sql.engines import contract
from semparse_core.sql.executor import SqlDatabase
from semparse_core.sql.query_check import fits_schema
from semparse_core.sql.sqlite_files import read_sqlite
from tests.support.shop import run_sql

NAMES = ("person", "name")
WRITER = """
import sqlite3, sys
writer = sqlite3.connect(sys.argv[1], isolation_level=None)
for name in sys.stdin:
    writer.execute("INSERT INTO person VALUES (?)", (name.strip(),))
    print(flush=True)
"""


def people(tmp_path, more=""):
    run_sql(tmp_path / "a.sqlite", f"PRAGMA journal_mode = WAL; CREATE TABLE person (name TEXT); {more}")
    return SqlDatabase(tmp_path / "a.sqlite")


def readings_of(database, monkeypatch):
    read, index = [], database.values._index
    monkeypatch.setattr(database.values, "_index", lambda reader, *rest: read.append(rest[0]) or index(reader, *rest))
    return read


def test_each_commit_is_known_at_once_while_other_questions_are_asked(tmp_path, monkeypatch):
    monkeypatch.setattr(value_index, "_REST_PER_SECOND", 0)
    database, done = people(tmp_path), threading.Event()

    def ask():
        while not done.wait(0.0005):
            database.values.of([NAMES])

    command = [sys.executable, "-c", WRITER, tmp_path / "a.sqlite"]
    (asking := threading.Thread(target=ask)).start()
    try:
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as writer:
            for number in range(100):
                print(f"n{number}", file=writer.stdin, flush=True)
                writer.stdout.readline()
                assert database.values.of([NAMES])[NAMES].has(f"n{number}")
    finally:
        done.set()
        asking.join()


def test_a_file_that_has_not_changed_is_not_read_again(tmp_path, monkeypatch):
    """Whenever root opens a WAL database, SQLite sets the owner of the log, and so changes its ctime."""
    database = people(tmp_path)
    with closing(sqlite3.connect(tmp_path / "a.sqlite", isolation_level=None)) as writer:
        writer.execute("INSERT INTO person VALUES ('Ada')")
        read = readings_of(database, monkeypatch)
        for _ in range(3):
            assert database.values.of([NAMES])[NAMES].has("ada") and database.run("SELECT * FROM person").rows
            (tmp_path / "a.sqlite-wal").chmod(0o644)
    assert read == [NAMES]


def test_a_file_that_is_replaced_is_read_anew(tmp_path):
    for name in ("Ada", "Bob"):
        run_sql(tmp_path / name, f"CREATE TABLE person (name TEXT); INSERT INTO person VALUES ('{name}')")
    database = SqlDatabase(tmp_path / "Ada")
    assert database.values.of([NAMES])[NAMES].values == ["Ada"]
    (tmp_path / "Bob").replace(tmp_path / "Ada")
    assert database.values.of([NAMES])[NAMES].values == ["Bob"]


def test_a_slow_refresh_is_followed_by_a_rest(tmp_path, monkeypatch):
    for name, value in {"_REST_PER_SECOND": 1e9, "_SECONDS_WHILE_RESTING": 0}.items():
        monkeypatch.setattr(value_index, name, value)
    database = people(tmp_path)
    known = [database.values.of([NAMES])[NAMES].values]
    for name in ("Ada", "Bob"):
        run_sql(tmp_path / "a.sqlite", f"INSERT INTO person VALUES ('{name}')")
        known.append(database.values.of([NAMES])[NAMES].values)
    database.values._rests_until = 0
    assert known == [[], ["Ada"], ["Ada"]] and database.values.of([NAMES])[NAMES].values == ["Ada", "Bob"]


def test_a_view_that_never_ends_is_left_out_of_the_index(tmp_path, monkeypatch, caplog):
    for name in ("SECONDS_FOR_A_SAMPLE", "SECONDS_FOR_A_VIEW"):
        monkeypatch.setattr(contract, name, 0.05)
    endless = "WITH RECURSIVE n(x) AS (SELECT 1 UNION ALL SELECT x FROM n) SELECT 'a' AS word FROM n WHERE x = 0"
    database = people(tmp_path, f"CREATE VIEW slow AS {endless}")
    assert ("slow", "word") in database.schema().fields
    assert list(database.values.of([("slow", "word"), NAMES])) == [NAMES] and "slow.word cannot" in caplog.text


@pytest.mark.parametrize("more", ["CHECK (sku REGEXP '.')", ", is_new AS (sku REGEXP 'n')", "COLLATE own"])
def test_a_table_that_needs_a_function_of_its_application_can_be_queried(tmp_path, more):
    with closing(sqlite3.connect(tmp_path / "a.sqlite")) as writer:
        writer.create_function("regexp", 2, lambda *_: 1, deterministic=True)
        writer.create_collation("own", lambda *_: 0)
        writer.executescript(f"CREATE TABLE part (sku TEXT {more}); INSERT INTO part (sku) VALUES ('zzz')")
    database = SqlDatabase(tmp_path / "a.sqlite")
    for source in (database, SqlDatabase(read_sqlite(tmp_path / "a.sqlite"))):
        assert source.run("SELECT sku FROM part").rows == [("zzz",)]
        assert fits_schema("SELECT sku FROM part", source.emptied())
        assert source.values.of(source.schema().text_columns())["part", "sku"].has("zzz")
