import sqlite3
import tracemalloc
from contextlib import closing
from functools import partial

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from semparse_core import InputError
from semparse_core.base.candidate import Candidate
from semparse_core.corpora.databases import open_database
from semparse_core.data.examples import forms
from semparse_core.evaluation.metrics import METRICS, Prediction
from semparse_core.logic.answer import NoAnswer
from semparse_core.parsing.replies import reply_to
from semparse_core.sql import executor as sql_executor
from semparse_core.sql.executor import SqlDatabase
from semparse_core.sql.schema import Schema
from semparse_core.sql.shown_database import database_shown_by
from semparse_core.sql.sqlite_files import SQLITE_MARK, bytes_of, read_sqlite, without_rows
from tests.support.reading import read_examples
from tests.support.shop import write_shop

ENDLESS = "WITH RECURSIVE n(x) AS (SELECT 1 UNION ALL SELECT x + 1 FROM n) SELECT {} FROM n"
NO_ROWS = open_database(database_shown_by([]))


@pytest.fixture
def database(tmp_path):
    """Read while its writer is open, so that the rows are still in the write-ahead log."""
    with closing(sqlite3.connect(tmp_path / "my #1 pets?.sqlite")) as writer:
        writer.executescript(
            "PRAGMA journal_mode = WAL; CREATE TABLE pet (name, age); "
            "INSERT INTO pet VALUES ('tom', 3), ('rex', 1.5), ('kit', 3), (CAST(x'ff' AS TEXT), NULL);"
        )
        return open_database(read_sqlite(tmp_path / "my #1 pets?.sqlite"))


@pytest.mark.parametrize(
    ("gold", "other", "is_match"),
    [
        ("SELECT name FROM pet", "SELECT name FROM pet ORDER BY name", True),
        ("SELECT name FROM pet order by name", "SELECT name FROM pet", False),
        ("SELECT name FROM (SELECT * FROM pet ORDER BY name)", "SELECT name FROM pet", True),
        ("SELECT name FROM pet WHERE name != ' ORDER BY '", "SELECT name FROM pet ORDER BY 1", True),
        ("SELECT age FROM pet", "SELECT DISTINCT age FROM pet", False),
        ("SELECT 0.3, 3", "SELECT 0.1 + 0.2, 3.0", True),
        ("SELECT 12345678901", "SELECT 12345678902", False),
    ],
)
def test_order_counts_only_where_the_gold_query_sorts(database, gold, other, is_match):
    assert database.run(gold).is_matched_by(database.run(other)) == is_match


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("DELETE FROM pet", "not a query"),
        ("DROP TABLE pet", "not a query"),
        ("PRAGMA writable_schema = ON", "not a query"),
        ("ATTACH '{folder}/new.sqlite' AS new", "not a query"),
        ("VACUUM INTO '{folder}/new.sqlite'", "not a query"),
        ("WITH n AS (SELECT 1) DELETE FROM pet", "readonly"),
        ("SELECT 1; SELECT 2", "one statement"),
        ("SELECT colour FROM pet", "no such column"),
        ("SELECT '\0'", "null"),
        ("-- nothing", "not a query"),
        ("SELECT zeroblob(1000000000)", "too big"),
        (ENDLESS.format("zeroblob(1000000) ") + " ORDER BY x DESC", "512 MiB of memory"),
        (ENDLESS.format("x"), "more than 100,000 rows"),
        (ENDLESS.format("zeroblob(1000000)"), "64 MiB"),
    ],
)
def test_a_query_can_only_read_and_only_within_limits(database, tmp_path, query, cause):
    with pytest.raises(NoAnswer, match=cause):
        database.run(query.replace("{folder}", str(tmp_path)))
    assert database.run("SELECT count(*) FROM pet").rows == [(4,)] and not (tmp_path / "new.sqlite").exists()


@pytest.mark.parametrize(
    "query",
    [ENDLESS.format("count(*)"), "SELECT hex(zeroblob(9000000)) LIKE '%' || hex(zeroblob(20000)) || '1'"],
    ids=["many steps", "one long step"],
)
def test_a_slow_query_is_stopped_and_the_next_one_runs(database, monkeypatch, query):
    monkeypatch.setattr(sql_executor, "MOST_SECONDS", 0.3)
    with pytest.raises(NoAnswer, match=r"more than 0\.3 seconds"):
        database.run(query)
    assert database.run("SELECT count(*) FROM pet").rows == [(4,)]


@pytest.mark.parametrize("content", [b"", b"CREATE TABLE pet (name);\n" * 20, SQLITE_MARK + b"cut short"])
def test_a_file_that_is_no_database_is_refused(tmp_path, content):
    (tmp_path / "pets.sqlite").write_bytes(content)
    with pytest.raises(InputError, match=r"pets\.sqlite cannot be read as a SQLite database"):
        read_sqlite(tmp_path / "pets.sqlite")


def test_the_gold_queries_of_geography_that_sqlite_runs_score_against_themselves(mirror):
    (folder,) = mirror.glob("jkkummerfeld/*/*/data")
    file = folder / "geography-db.added-in-2020.sqlite"
    database, scores = open_database(read_sqlite(file)), []
    with closing(sqlite3.connect(f"{file.as_uri()}?immutable=1", uri=True)) as plain:
        for query in forms(read_examples(folder / "geography.json")):
            try:
                plain.execute(query).fetchall()
            except sqlite3.Error:
                continue
            prediction = Prediction("", query, [Candidate(query, 0.0)], language="sql", database=database)
            scores.append(METRICS["answer_accuracy"].score(prediction))
    assert scores == [1] * 872


def test_a_file_is_read_as_it_is_at_each_query(tmp_path):
    with closing(sqlite3.connect(tmp_path / "shop.sqlite")) as writer:
        writer.executescript("CREATE TABLE item (price); INSERT INTO item VALUES (3)")
        live = SqlDatabase(tmp_path / "shop.sqlite")
        assert live.run("SELECT price FROM item").rows == [(3,)]
        writer.executescript("UPDATE item SET price = 4")
        assert live.run("SELECT price FROM item").rows == [(4,)]


def test_a_schema_holds_no_trace_of_the_rows():
    with closing(sqlite3.connect(":memory:")) as writer:
        writer.executescript(
            "CREATE TABLE item (id INTEGER PRIMARY KEY AUTOINCREMENT, name); INSERT INTO item VALUES (1, 'quince');"
            "CREATE VIRTUAL TABLE note USING fts5(body); INSERT INTO note VALUES ('quince');"
            "CREATE VIEW names AS SELECT name FROM item; CREATE INDEX by_name ON item (name); ANALYZE"
        )
        schema = without_rows(bytes_of(writer))
    assert b"quince" not in schema
    assert open_database(schema).run("SELECT * FROM names, note WHERE note MATCH 'a'").rows == []


def test_remembered_answers_take_bounded_memory(database, monkeypatch):
    monkeypatch.setattr("semparse_core.logic.answer._REMEMBERED_BYTES", 2**20)
    tracemalloc.start()
    for extra in range(30):
        assert database.answer(ENDLESS.format("x") + f" LIMIT {4000 + extra}")
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held < 2 * 2**20


@given(st.binary(min_size=1, max_size=3), st.binary(min_size=1, max_size=3))
@example(b"\xe9", b"\xe8")
@example(b"\xff", "\ufffd".encode())
def test_texts_agree_only_if_their_bytes_do(first, second):
    queries = [f"SELECT CAST(x'{text.hex()}' AS TEXT)" for text in (first, second)]
    assert NO_ROWS.agrees(*queries) == (first == second)


def test_text_that_is_not_utf_8_is_shown_with_its_bytes():
    listed = reply_to("", [Candidate("SELECT CAST(x'4dfc' AS TEXT)", 0.0)], None, NO_ROWS)["candidates"]
    assert listed[0]["answer"] == [["M\\xfc"]]


class OldConnection(sqlite3.Connection):
    """Lacks what SQLite 3.34 does by default: www.sqlite.org/changes.html has those two under 3.36.0 and 3.37.0."""

    serialize = deserialize = property()  # reading either raises AttributeError

    def execute(self, statement, *parameters):
        if "table_list" in statement:
            raise sqlite3.OperationalError("no such table: pragma_table_list")
        return super().execute(statement, *parameters)


def test_a_database_is_read_and_copied_with_the_means_of_sqlite_3_34(tmp_path, monkeypatch):
    path = write_shop(tmp_path)
    monkeypatch.setattr(sqlite3, "connect", partial(sqlite3.connect, factory=OldConnection))
    copy = read_sqlite(path, ["clients.country"])
    assert [name for table, name in Schema.read(without_rows(copy)).fields if table == "clients"] == [
        "id",
        "name",
        "town",
    ]
    assert SqlDatabase(copy).values.of([("clients", "town")])["clients", "town"].has("zurich")
    assert ("pet", "age") in Schema.read(database_shown_by(["SELECT age FROM pet"])).fields
