"""Skipped columns and deleted rows reach no answer, no prompt and no copy."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from orchestrator.study import inputs
from semparse_core import InputError
from semparse_core.corpora.databases import open_database
from semparse_core.data.own_data_config import OwnData
from semparse_core.data.resource_names import DATABASE
from semparse_core.logic.answer import NoAnswer
from semparse_core.sql.description import describe
from semparse_core.sql.executor import SqlDatabase
from semparse_core.sql.schema import Schema
from semparse_core.sql.sqlite_files import read_sqlite
from tests.support.shop import run_sql, write_examples

SKIPPED = ["*.email", "vault.*", "contacts.phone", "member.fax"]
CLUB = """
CREATE TABLE member (
    id INTEGER PRIMARY KEY, name TEXT COLLATE NOCASE, "EMail" TEXT NOT NULL UNIQUE CHECK (email != 'secret0'), tel TEXT,
    fax TEXT,
    shout AS (upper(name)), mailbox AS (substr(email, 1, 7)) STORED
);
CREATE TABLE fee (member INTEGER REFERENCES member, email TEXT, amount REAL, PRIMARY KEY (email)) WITHOUT ROWID;
CREATE TABLE vault (code);
CREATE INDEX by_name ON member (name);
CREATE INDEX by_email ON member (lower(email));
CREATE VIEW everyone AS SELECT * FROM member;
CREATE VIEW renamed AS SELECT name, "email" AS address FROM everyone;
CREATE VIEW listed (a, b, c, d, e, f, g) AS SELECT * FROM member;
CREATE VIEW contacts AS SELECT name, fax AS phone FROM member -- of the office
;
CREATE VIRTUAL TABLE finder USING fts5(name, email, content='member', content_rowid='id');
CREATE VIRTUAL TABLE terms USING fts5vocab(finder, 'row');
CREATE VIRTUAL TABLE note USING fts5(body);
INSERT INTO member VALUES (1, 'Ann', 'secret1@example.test', '1', 'secret5');
INSERT INTO member VALUES (2, 'Bo', 'secret2@example.test', '2', '');
INSERT INTO fee VALUES (1, 'secret3', 2.5);
INSERT INTO vault VALUES ('secret4');
INSERT INTO finder (finder) VALUES ('rebuild');
INSERT INTO note VALUES ('paid in cash');
ANALYZE;
"""


@pytest.fixture(scope="module")
def club(tmp_path_factory):
    """A folder of databases, and beside it questions about one of them."""
    folder = tmp_path_factory.mktemp("club") / "databases"
    folder.mkdir()
    run_sql(folder / "club.sqlite", CLUB)
    run_sql(folder / "unused.sqlite", "CREATE TABLE staff (salary)")
    rows = [(f"who is number {number}", f"SELECT name FROM member WHERE id = {number}", "club") for number in (1, 2)]
    write_examples(folder.parent / "pairs.csv", rows, ("question", "logical_form", "db_id"))
    return folder


def stored_copy(database, skipped=SKIPPED):
    folder = database if database.is_dir() else database.parent
    column = {"database_column": "db_id"} if database.is_dir() else {}
    config = OwnData(
        name="club", train=str(folder.parent / "pairs.csv"), database=str(database), skip_columns=skipped, **column
    )
    return inputs.load_inputs({"club": config}, Path())["club"].resources[DATABASE]


@pytest.fixture(scope="module", params=["copy of a file", "copy of a folder", "folder too large to copy"])
def database(request, club):
    with pytest.MonkeyPatch.context() as patch:
        if "too large" in request.param:  # it is then read where it is, as a trained parser reads it
            patch.setattr(inputs, "MAX_RESOURCE_BYTES", 1)
        content = stored_copy(club if "folder" in request.param else club / "club.sqlite")
    return open_database(content).named("club")


@pytest.mark.parametrize(
    ("query", "rows"),
    [
        ("SELECT * FROM member WHERE name = 'ANN'", [(1, "Ann", "1", "ANN")]),
        ("SELECT * FROM everyone WHERE id = 2", [(2, "Bo", "2", "BO")]),
        ("SELECT fee.* FROM fee JOIN member ON member.id = fee.member", [(1, 2.5)]),
        ("SELECT body FROM note WHERE note MATCH 'cash'", [("paid in cash",)]),
    ],
)
def test_a_query_runs_as_if_the_skipped_columns_did_not_exist(database, query, rows):
    assert database.run(query).rows == rows


def test_no_query_reads_a_skipped_column(database):
    queries = [
        "SELECT email FROM member",
        "SELECT email FROM main.member",
        "SELECT name FROM member WHERE email LIKE 's%'",
        'SELECT "email" FROM member',
        "SELECT mailbox FROM member",
        "SELECT email FROM everyone",
        "SELECT phone FROM contacts",
        "SELECT count(*) FROM member NATURAL JOIN (SELECT 'secret1@example.test' AS email)",
        *(f"SELECT * FROM {table}" for table in ("renamed", "listed", "vault", "finder", "finder_data", "terms")),
    ]
    for query in queries:
        with pytest.raises(NoAnswer, match="no such"):
            database.run(query)


def test_no_value_of_a_skipped_column_is_looked_up(database):
    described = describe("is secret1@exanple.test the address of ann?", None, database, None)
    assert "member.name = 'Ann'" in described.values and "example" not in repr(described)


def test_a_copy_holds_no_trace_of_a_skipped_column_and_keeps_the_keys(club):
    content = stored_copy(club / "club.sqlite")
    assert b"secret" not in content and b"secret" not in stored_copy(club)
    references = [(field.column, key.column) for field, key in Schema.read(content).references]
    assert (("fee", "member"), ("member", "id")) in references


@pytest.mark.parametrize("name", ["", "club.sqlite"])
def test_a_column_that_no_database_has_is_refused(club, name):
    with pytest.raises(InputError, match=r"no column 'member\.emial'.*Did you mean 'member\.email'"):
        stored_copy(club / name, ["*.email", "member.emial"])


def test_a_column_of_any_database_in_the_folder_may_be_skipped(club):
    copy = open_database(stored_copy(club, ["staff.salary"])).named("club")
    assert copy.run("SELECT code FROM vault").rows == [("secret4",)]


@pytest.mark.parametrize("table", ["TABLE note (body)", *(f"VIRTUAL TABLE note USING fts{n}(body)" for n in (4, 5))])
def test_a_copy_holds_no_deleted_row_and_keeps_the_numbers_of_the_others(tmp_path, table):
    run_sql(
        path := tmp_path / "notes.sqlite",
        f"PRAGMA secure_delete = OFF; CREATE {table}; INSERT INTO note VALUES ('quince'), ('kept');"
        "DELETE FROM note WHERE rowid = 1",
    )
    assert b"quince" in path.read_bytes() and b"quince" not in read_sqlite(path)
    assert SqlDatabase(read_sqlite(path)).run("SELECT rowid, body FROM note").rows == [(2, "kept")]


def test_a_table_with_an_applications_own_collation_is_copied(tmp_path):
    with closing(sqlite3.connect(path := tmp_path / "phone.sqlite")) as writer:
        writer.create_collation("LOCALIZED", lambda first, second: (first > second) - (first < second))
        writer.executescript(
            "CREATE TABLE song (title TEXT COLLATE LOCALIZED); CREATE INDEX by_title ON song (title COLLATE LOCALIZED);"
            "INSERT INTO song VALUES ('Low')"
        )
    assert SqlDatabase(read_sqlite(path)).run("SELECT title FROM song").rows == [("Low",)]


def test_a_users_table_that_is_named_like_a_shadow_table_loses_its_column(tmp_path):
    run_sql(
        path := tmp_path / "mail.sqlite",
        "CREATE TABLE mail_content (subject, email); INSERT INTO mail_content VALUES ('tea', 'secret');"
        "CREATE VIRTUAL TABLE mail USING fts5(subject, content=mail_content);"
        "INSERT INTO mail (mail) VALUES ('rebuild')",
    )
    content = read_sqlite(path, ["*.email"])
    assert b"secret" not in content
    for source in (SqlDatabase(path, ["*.email"]), SqlDatabase(content)):
        assert source.run("SELECT * FROM mail('tea'), mail_content").rows == [("tea", "tea")]


def test_a_column_that_is_added_later_is_skipped_too(tmp_path):
    run_sql(path := tmp_path / "late.sqlite", "CREATE TABLE guest (name); INSERT INTO guest VALUES ('Cy')")
    run_sql(path, "CREATE TABLE host (name, email)")
    live = SqlDatabase(path, ["*.email"])
    assert live.run("SELECT * FROM guest").rows == [("Cy",)]
    run_sql(path, "ALTER TABLE guest ADD email DEFAULT 'secret'; ALTER TABLE guest ADD age DEFAULT 30")
    assert live.run("SELECT * FROM guest").rows == [("Cy", 30)]


def test_no_query_gives_out_the_path_of_the_file(club):
    with pytest.raises(NoAnswer, match="prohibited"):
        SqlDatabase(club / "club.sqlite").run("SELECT file FROM pragma_database_list")


@settings(max_examples=12)
@given(
    st.lists(st.text("ab \"'`,()é", min_size=1, max_size=3), min_size=2, max_size=4, unique=True),
    st.sampled_from(["UTF-8", "UTF-16le"]),
    st.data(),
)
def test_a_file_and_its_copy_give_the_other_columns_whatever_their_names(tmp_path_factory, names, encoding, data):
    skipped = data.draw(st.sampled_from(names))
    columns = ", ".join('"' + name.replace('"', '""') + '"' for name in names)
    run_sql(
        path := tmp_path_factory.mktemp("names") / "t.sqlite",
        f"PRAGMA encoding = '{encoding}'; CREATE TABLE t ({columns}); CREATE VIEW v AS SELECT * FROM t;"
        f"INSERT INTO t VALUES {tuple(range(len(names)))}",
    )
    expected = [tuple(place for place, name in enumerate(names) if name != skipped)]
    for source in (SqlDatabase(path, [f"t.{skipped}"]), SqlDatabase(read_sqlite(path, [f"t.{skipped}"]))):
        assert source.run("SELECT * FROM v").rows == expected
