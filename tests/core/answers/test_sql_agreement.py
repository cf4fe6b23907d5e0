import random
import sqlite3
from contextlib import closing

import pytest

from semparse_core.corpora.databases import open_database
from semparse_core.logic.answer import NoAnswer
from semparse_core.logic.row_comparison import are_same_rows
from semparse_core.sql.sqlite_files import bytes_of

BOATS = """
CREATE TABLE boat (name, port COLLATE NOCASE, tons, crew, "Hull Colour", flags, built);
INSERT INTO boat VALUES
    ('Ada', 'Hale', 0.1, 2, 'red', '["a"]', '1999-04-01'), ('Bee', 'Hale', 0.2, 2, 'tan', '["b"]', NULL),
    ('Cob', 'Wick', 0.3, 5, 'red', '[]', NULL), ('Dot', 'Wick', 0.7, 5, 'tan', '[]', NULL),
    ('Eel', 'Rye', 1.1, 0, 'tan', '[]', NULL);
CREATE VIRTUAL TABLE log USING fts5(entry); INSERT INTO log VALUES ('calm sea');
CREATE VIRTUAL TABLE zone USING rtree(id, west, east); INSERT INTO zone VALUES (1, 0, 9);
"""
BUSIEST = "SELECT port FROM boat GROUP BY port ORDER BY count(*) DESC LIMIT 1"


def database_of(script):
    with closing(sqlite3.connect(":memory:")) as writer:
        writer.executescript(script)
        return open_database(bytes_of(writer))


@pytest.fixture(scope="module")
def boats():
    return database_of(BOATS)


@pytest.mark.parametrize(
    ("gold", "right", "wrong"),
    [
        (
            BUSIEST,
            ["VALUES ('Hale')", "VALUES ('Wick')"],
            ["VALUES ('Rye')", "VALUES ('Hale'), ('Wick')", "SELECT 'Hale', 2"],
        ),
        (
            "SELECT name FROM boat ORDER BY crew LIMIT 3 OFFSET 1; -- the middle",
            ["VALUES ('Bee'), ('Ada'), ('Dot')", "VALUES ('Ada'), ('Bee'), ('Cob')"],
            [
                "VALUES ('Ada'), ('Ada'), ('Cob')",
                "VALUES ('Ada'), ('Cob'), ('Bee')",
                "VALUES ('Eel'), ('Ada'), ('Bee')",
            ],
        ),
        (
            "SELECT name FROM boat ORDER BY crew",
            ["SELECT name FROM boat ORDER BY crew, name DESC"],
            ["SELECT name FROM boat"],
        ),
        ("SELECT name FROM boat WHERE crew = 5 LIMIT 1", ["VALUES ('Dot')"], ["VALUES ('Ada')"]),
        (
            f"SELECT max(name) FROM boat WHERE port = ({BUSIEST})",
            ["VALUES ('Bee')", "VALUES ('Dot')"],
            ["VALUES ('Eel')"],
        ),
    ],
)
def test_any_answer_that_the_gold_query_leaves_open_is_right(boats, gold, right, wrong):
    assert [form for form in right + wrong if boats.agrees(gold, form)] == right


@pytest.mark.parametrize(
    "query",
    [
        'SELECT "Sail" FROM boat',
        'SELECT name, "Sail" FROM boat',
        'SELECT count("Sail") FROM boat',
        'SELECT name FROM boat WHERE "Sail" != "red"',
        'SELECT name FROM boat WHERE "Sail" IS NULL',
        'SELECT name FROM boat ORDER BY "Sail"',
        'SELECT name FROM boat WHERE name IN (SELECT "Sail" FROM boat)',
    ],
)
def test_a_made_up_column_in_double_quotes_is_refused(boats, query):
    with pytest.raises(NoAnswer, match="no such column: Sail"):
        boats.run(query)


@pytest.mark.parametrize(
    "condition",
    [
        'name = "Ada"',
        '"Ada" = name',
        'name IN ("Ada", "Zed")',
        'name BETWEEN "A" AND "B"',
        'name LIKE "%" || "da"',
        'lower(name) = lower("ADA")',
        'strftime("%Y", built) = "1999"',
        '"Hull Colour" = "red" AND crew = 2',
        "EXISTS (SELECT 1 FROM json_each(flags) WHERE value = 'a')",
        "name = 'Ada' AND EXISTS (SELECT 1 FROM log WHERE log MATCH 'calm')",
        "name = 'Ada' AND EXISTS (SELECT 1 FROM zone WHERE west <= 3 AND east >= 3)",
    ],
)
def test_strings_in_double_quotes_and_virtual_tables_are_read(boats, condition):
    assert boats.run(f"SELECT name FROM boat WHERE {condition}").rows == [("Ada",)]


@pytest.mark.parametrize(
    ("query", "is_empty"),
    [
        ("SELECT name FROM boat WHERE crew = 9", True),
        ("SELECT count(*), max(tons) FROM boat WHERE crew = 9", True),
        ("SELECT (SELECT coalesce(sum(crew), 0) FROM boat WHERE port = 'Looe')", True),
        ("SELECT sum(crew) FROM boat WHERE port = 'Rye'", False),
        ("SELECT crew FROM boat WHERE port = 'Rye'", False),
        ("SELECT sail FROM boat", False),
    ],
)
def test_an_aggregate_over_no_rows_is_empty_and_a_stored_zero_is_not(boats, query, is_empty):
    assert boats.finds_nothing(query) == is_empty


@pytest.mark.parametrize(
    ("one", "other", "is_same"),
    [
        (0.1 + 0.2 - 0.3, 0, True),
        (1.0000000049999999, 1.0000000050000001, True),
        (sum([0.1] * 30), 3, True),
        (1234567890.12, 1234567890.13, False),
        (2460000.5, 2460000.5001, False),
        (1.6e-19, 0, False),
        (1e-20, 2e-20, False),
        (1e15, 1e15 + 1, False),
        (2**62, 2**62 + 1, False),
        (1, "1", False),
        (None, 0, False),
    ],
)
def test_values_are_equal_up_to_noise_and_no_further(one, other, is_same):
    assert are_same_rows([(one,), (7,)], [(7,), (other,)], in_order=False) == is_same


@pytest.mark.parametrize("seed", range(12))
def test_rewrites_that_keep_the_meaning_are_right_and_mutations_are_wrong(seed):
    chance = random.Random(seed)
    scale, cut, kept = 10 ** chance.randrange(-3, 8), chance.randrange(5, 30), chance.randrange(1, 20)
    rows = ", ".join(f"({row}, {row % 4}, {(1 + chance.random()) * scale!r})" for row in range(60))
    database = database_of(f"CREATE TABLE sale (id, shop, paid); INSERT INTO sale VALUES {rows}")
    total = f"SELECT shop, avg(paid) FROM sale WHERE id > {cut} GROUP BY shop"
    first = f"SELECT id FROM sale ORDER BY shop LIMIT {kept}"
    shuffled = f"(SELECT * FROM sale ORDER BY id * {chance.randrange(2, 60)} % 61 LIMIT 60)"
    for gold, old, new, is_same in [
        (total, "avg(paid)", "sum(paid / 7) * 7 / count(*)", True),
        (total, "sale", shuffled, True),
        (total, f"id > {cut}", f"NOT id <= {cut}", True),
        (total, "BY shop", "BY shop ORDER BY 2", True),
        (first, "sale", shuffled, True),
        (first, "shop", "shop, paid", True),
        (total, ">", ">=", False),
        (total, "avg(paid)", "avg(paid) * 1.0000000001", False),
        (total, "shop, avg(paid)", "avg(paid), shop", False),
        (first, "shop", "shop DESC", False),
        (first, f"{kept}", f"{kept + 1}", False),
        (first, f"{kept}", f"{kept} OFFSET 15", False),
    ]:
        assert database.agrees(gold, gold.replace(old, new)) == is_same, (gold, new)
