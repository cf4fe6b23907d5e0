"""Skipping a column never changes an answer: a query or view that depends on the column fails or is left out."""

import sqlite3
from contextlib import closing

import pytest

from semparse_core import InputError
from semparse_core.logic.answer import NoAnswer
from semparse_core.sql.description import describe
from semparse_core.sql.executor import SqlDatabase
from semparse_core.sql.opening import sql_database
from semparse_core.sql.query_check import fits_schema
from semparse_core.sql.sqlite_files import read_sqlite, require_columns
from tests.support.shop import run_sql

SKIPPED = ["cu.email", "cu.tenant", "badge.code", "visit.email"]
TABLES = """
CREATE TABLE cu (id INTEGER PRIMARY KEY, email TEXT, tenant TEXT, name TEXT, age INTEGER);
CREATE TABLE o (id INTEGER, email TEXT, total REAL);
CREATE TABLE orders (cid INTEGER, tenant TEXT);
CREATE TABLE badge (code INTEGER PRIMARY KEY, colour TEXT);
CREATE TABLE visit (day TEXT, email TEXT);
CREATE VIRTUAL TABLE note USING fts5(body);
INSERT INTO cu VALUES (1, 'z@x', 'a', 'Ann', 50), (2, 'b@x', 'b', 'Bo', 40);
INSERT INTO o VALUES (1, 'z@x', 5), (2, 'other@x', 7);
INSERT INTO orders VALUES (1, 'b'), (2, 'a');
INSERT INTO badge VALUES (70, 'red');
INSERT INTO visit VALUES ('Monday', 'z@x'), ('Monday', 'b@x');
INSERT INTO note VALUES ('Ann paid');
CREATE VIEW everyone AS SELECT * FROM cu;
"""
DEPENDING = [
    "SELECT name FROM cu NATURAL JOIN o",
    "SELECT name FROM o NATURAL JOIN cu",
    "SELECT name FROM everyone NATURAL JOIN o",
    "SELECT cid FROM orders WHERE EXISTS (SELECT 1 FROM cu WHERE cu.id = cid AND tenant = 'b')",
    "SELECT cid FROM orders AS t WHERE EXISTS (SELECT 1 FROM cu AS t WHERE t.id = cid AND t.tenant = 'b')",
    "SELECT name AS email FROM cu WHERE email = 'b@x'",
    "SELECT name FROM cu WHERE 'b@x' = \"email\"",
    "SELECT count(*) FROM (SELECT DISTINCT * FROM visit)",
    "SELECT count(*) FROM (SELECT * FROM visit UNION SELECT * FROM visit)",
    "SELECT name FROM (SELECT * FROM cu ORDER BY 2 LIMIT 1)",
    "SELECT total FROM (SELECT cu.*, total, -total FROM cu JOIN o USING (id) ORDER BY 4 DESC, 1 LIMIT 1)",
    "SELECT rowid FROM badge",
]
INDEPENDENT = [
    "SELECT name, o.email FROM cu JOIN o USING (id) ORDER BY 2",
    "SELECT cid FROM orders NATURAL JOIN o ORDER BY 1",
    "SELECT cid FROM orders WHERE tenant = 'b' AND EXISTS (SELECT * FROM cu WHERE cu.id = cid)",
    "SELECT name FROM (SELECT * FROM everyone ORDER BY 1 DESC LIMIT 1)",
    "SELECT count(*) FROM (SELECT * FROM visit UNION ALL SELECT * FROM visit)",
    "SELECT DISTINCT day FROM (SELECT *, rank() OVER (ORDER BY day) FROM visit)",
    "SELECT name FROM cu, note WHERE note MATCH 'paid' ORDER BY age",
]


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    views = [f"CREATE VIEW depending{number} AS {query};" for number, query in enumerate(DEPENDING)]
    views += [f"CREATE VIEW independent{number} AS {query};" for number, query in enumerate(INDEPENDENT)]
    run_sql(path := tmp_path_factory.mktemp("skipped") / "firm.sqlite", TABLES + "\n".join(views))
    return path


@pytest.fixture(scope="module", params=["file", "copy", "copy that a cluster is sent", "copy of that"])
def database(request, path):
    if request.param == "file":
        return SqlDatabase(path, SKIPPED)
    if request.param == "copy":
        return SqlDatabase(read_sqlite(path, SKIPPED))
    sent = path.with_name("sent.sqlite")
    sent.write_bytes(read_sqlite(path, SKIPPED[:1]))
    return SqlDatabase(read_sqlite(sent, SKIPPED) if request.param == "copy of that" else sent, SKIPPED)


def real_rows(path, query):
    with closing(sqlite3.connect(path)) as connection:
        return connection.execute(query).fetchall()


@pytest.mark.parametrize(("number", "query"), list(enumerate(DEPENDING)))
def test_a_query_or_view_that_depends_on_a_skipped_column_gives_no_answer(path, database, number, query):
    assert real_rows(path, query)
    for refused in (query, f"SELECT * FROM depending{number}"):
        with pytest.raises(NoAnswer, match="no such"):
            database.run(refused)
        assert not fits_schema(refused, database.emptied())
    assert f"depending{number}" not in database.engine.tables()


@pytest.mark.parametrize(("number", "query"), list(enumerate(INDEPENDENT)))
def test_any_other_gives_the_answer_of_the_real_database(path, database, number, query):
    assert database.run(query).rows == real_rows(path, query)
    assert database.run(f"SELECT * FROM independent{number}").rows == real_rows(path, query)


def test_only_a_copy_lets_a_query_name_the_main_schema_and_read_its_description(path):
    file, copy = SqlDatabase(path, SKIPPED), SqlDatabase(read_sqlite(path, SKIPPED))
    for query, rows in [
        ("SELECT * FROM main.badge", [("red",)]),
        ("SELECT type FROM sqlite_master WHERE name = 'cu'", [("table",)]),
    ]:
        assert file.answer(query) is None and copy.run(query).rows == rows


def test_either_of_two_tied_rows_is_right_where_a_star_passes_over_a_skipped_column(database):
    gold = "SELECT * FROM cu ORDER BY age > 0 LIMIT 1"
    assert all(database.agrees(gold, f"SELECT * FROM cu WHERE id = {number}") for number in (1, 2))


@pytest.mark.parametrize(
    ("relation", "pattern"),
    [
        ("VIEW v AS SELECT name, email FROM cu", "v.email"),
        ("VIEW v AS SELECT name, email AS address FROM cu", "*.address"),
        ("VIRTUAL TABLE v USING fts5(name, email, content=cu)", "v.email"),
    ],
)
def test_skipping_a_column_whose_source_stays_readable_is_refused(tmp_path, relation, pattern):
    run_sql(path := tmp_path / "firm.sqlite", f"CREATE TABLE cu (name, email); CREATE {relation}")
    with pytest.raises(InputError, match=r"can still be read from cu\. Skip the column of the table"):
        require_columns([path], [pattern])
    require_columns([path], [pattern, "cu.email"])
    with pytest.raises(InputError, match="can still be read"):  # as in a database that a model is given later
        SqlDatabase(path, [pattern]).run("SELECT * FROM v")


@pytest.mark.parametrize("name", ["", "clinic.sqlite"])
@pytest.mark.parametrize("change", ["RENAME COLUMN ssn TO national_id", "RENAME TO people"])
def test_a_database_in_which_a_skipped_column_has_been_renamed_is_refused(tmp_path, name, change):
    run_sql(tmp_path / "clinic.sqlite", "CREATE TABLE patients (name, ssn); INSERT INTO patients VALUES ('Ann', 'x')")
    run_sql(tmp_path / "other.sqlite", "CREATE TABLE staff (name)")
    (tmp_path / "broken.sqlite").write_text("This is no database.")
    in_use = sql_database(tmp_path / name, "sql", ["patients.ssn"])
    assert in_use.named("clinic").run("SELECT * FROM patients").rows == [("Ann",)]
    run_sql(tmp_path / "clinic.sqlite", f"ALTER TABLE patients {change}")
    for use in (
        lambda: sql_database(tmp_path / name, "sql", ["patients.ssn"]),
        lambda: in_use.named("clinic").run("SELECT * FROM patients"),
        lambda: in_use.named("clinic").run("SELECT * FROM people"),
        lambda: describe("who is ann?", None, in_use.named("clinic"), None),
    ):
        with pytest.raises(InputError, match=r"no column 'patients\.ssn'.*renamed"):
            use()


def test_one_of_many_databases_needs_only_the_skipped_columns_of_its_own_tables(tmp_path):
    run_sql(path := tmp_path / "clinic.sqlite", "CREATE TABLE patients (name, national_id)")
    assert sql_database(path, "sql", ["staff.salary", "*.email"], one_of_many=True).run("SELECT 1").rows
    with pytest.raises(InputError, match=r"no column 'patients\.ssn'"):
        sql_database(path, "sql", ["patients.ssn"], one_of_many=True)


def test_a_list_of_columns_that_is_cut_short_says_so(tmp_path):
    run_sql(path := tmp_path / "wide.sqlite", f"CREATE TABLE t ({', '.join(f'c{number}' for number in range(30))})")
    with pytest.raises(InputError, match="The nearest 20 of its 30 columns are: "):
        require_columns([path], ["patients.ssn"])
