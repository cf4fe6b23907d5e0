import sqlite3
from contextlib import closing

import pytest

from semparse_core import InputError
from semparse_core.answers import NoAnswer, open_database, sql_executor
from semparse_core.answers.sql_executor import read_sqlite
from semparse_core.base.candidate import Candidate
from semparse_core.data.examples import forms
from semparse_core.evaluation.metrics import METRICS, Prediction
from tests.support.reading import read_examples

ENDLESS = "WITH RECURSIVE n(x) AS (SELECT 1 UNION ALL SELECT x + 1 FROM n) SELECT {} FROM n"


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
        ("DELETE FROM pet", "not authorized"),
        ("DROP TABLE pet", "not authorized"),
        ("PRAGMA writable_schema = ON", "not authorized"),
        ("ATTACH '{folder}/new.sqlite' AS new", "not authorized"),
        ("VACUUM INTO '{folder}/new.sqlite'", "authoriz"),
        ("SELECT 1; SELECT 2", "one statement"),
        ("SELECT colour FROM pet", "no such column"),
        ("SELECT '\0'", "null"),
        ("-- nothing", "not a query"),
        ("SELECT zeroblob(1000000000)", "too big"),
        (ENDLESS.format("x"), "more than 100,000 rows"),
        (ENDLESS.format("zeroblob(1000000)"), "64 MiB"),
    ],
)
def test_a_query_can_only_read_and_only_within_limits(database, tmp_path, query, cause):
    with pytest.raises(NoAnswer, match=cause):
        database.run(query.replace("{folder}", str(tmp_path)))
    assert database.run("SELECT count(*) FROM pet").rows == [(4,)] and not (tmp_path / "new.sqlite").exists()


def test_a_slow_query_is_stopped(database, monkeypatch):
    monkeypatch.setattr(sql_executor, "MOST_SECONDS", 0.05)
    with pytest.raises(NoAnswer, match=r"more than 0\.05 seconds"):
        database.run(ENDLESS.format("count(*)"))


@pytest.mark.parametrize("content", [b"", b"CREATE TABLE pet (name);\n" * 20, sql_executor.SQLITE_MARK + b"cut short"])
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
