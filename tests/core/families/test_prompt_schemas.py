"""What a prompt says of a database."""

import sqlite3
from contextlib import closing

import pytest

from semparse_core import Task
from semparse_core.sql.description import Described, describe
from semparse_core.sql.executor import SqlDatabase
from semparse_core.sql.schema import Schema
from tests.support.chat_server import ChatServer
from tests.support.prompting import forms, prompted
from tests.support.shop import EXAMPLES, run_sql, write_shop


def described(question, database):
    return Described.of(describe(question, None, database, None), with_database=False)


def test_views_are_described_and_each_name_can_be_copied_into_a_query(tmp_path):
    run_sql(
        path := tmp_path / "odd.sqlite",
        """
        CREATE TABLE "order" (id, "Group", "current_date", "null", key, "unit price");
        INSERT INTO "order" VALUES (1, 2, 3, 4, 5, 6);
        CREATE VIEW totals AS SELECT id, "Group" AS "index" FROM "order";
        CREATE VIEW broken AS SELECT id FROM gone;
        """,
    )
    tables = describe("Which?", None, database := SqlDatabase(path), None).tables
    assert tables == ["`order`(id, `Group`, `current_date`, `null`, key, `unit price`)", "totals(id, `index`)"]
    queries = ["SELECT {2} FROM {0}".format(*table.removesuffix(")").partition("(")) for table in tables]
    assert [list(map(tuple, database.run(query).rows)) for query in queries] == [[(1, 2, 3, 4, 5, 6)], [(1, 2)]]


def test_a_skipped_column_is_described_in_neither_its_table_nor_a_view(tmp_path):
    run_sql(path := write_shop(tmp_path), "CREATE VIEW people AS SELECT * FROM clients")
    tables = describe("Who?", None, SqlDatabase(path, ["clients.town"]), None).tables
    assert {"clients(id, name, country)", "people(id, name, country)"} < set(tables)


def test_the_tables_are_those_that_sqlite_lists_as_ordinary(tmp_path):
    path = write_shop(tmp_path)
    run_sql(path, "CREATE VIRTUAL TABLE notes USING fts5(text); CREATE TABLE notes_log (id); ANALYZE")
    run_sql(path, "CREATE VIRTUAL TABLE places USING rtree(id, west, east); CREATE VIRTUAL TABLE old USING fts4(text)")
    assert {table for table, _ in Schema.read(path).fields} == {"clients", "orders", "notes_log"}


@pytest.fixture(scope="module")
def shops(tmp_path_factory):
    """The shop, and the same with 300 more tables, of which all but three are noise."""
    small, wide = (write_shop(tmp_path_factory.mktemp(name)) for name in ("small", "wide"))
    columns = ", ".join(f"reading_{letter} REAL" for letter in "abcdefghijkl")
    with closing(sqlite3.connect(wide)) as connection:
        connection.executescript(
            "BEGIN;"
            + "".join(f"CREATE TABLE archive_{number} (id INTEGER, {columns});" for number in range(297))
            + "CREATE TABLE warehouseInvoices (id INTEGER PRIMARY KEY, due, yard REFERENCES zones (id));"
            "CREATE TABLE zones (id INTEGER PRIMARY KEY, size); CREATE TABLE vans (plate TEXT);"
            "INSERT INTO vans VALUES ('Quixley'); COMMIT;"
        )
    return SqlDatabase(small), SqlDatabase(wide)


@pytest.mark.parametrize(
    ("question", "needed"),
    [
        ("Who lives in Nowhere?", ["clients"]),  # only the like examples show that
        ("Which invoice is late?", ["warehouseInvoices", "zones"]),
        ("Is Quixley free?", ["vans"]),
    ],
)
def test_among_hundreds_of_tables_a_prompt_keeps_the_needed_ones_and_its_examples(shops, caplog, question, needed):
    small, wide = shops
    task = Task([(described(text, small), form) for text, form in EXAMPLES], language="sql")
    with ChatServer() as server:
        forms(prompted(task, endpoint=server.url, prompt_tokens=1000), described(question, wide))
    (request,) = server.requests
    shown = [line.partition("(")[0] for line in request["messages"][0]["content"].splitlines()]
    assert set(needed) <= set(shown) and len(request["messages"]) == 2 + 2 * 3
    assert "cannot hold all the tables" in caplog.text
