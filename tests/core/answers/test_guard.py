"""The guard must read a text as the engine does, or refuse it."""

import random
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from semparse_core.logic.answer import NoAnswer
from semparse_core.sql.engines.guard import checked_query
from semparse_core.sql.opening import open_stored
from tests.support.dialect_queries import QUERIES, TABLES
from tests.support.engines import on

PIECES = [
    *(
        "'",
        "'",
        "''",
        '"',
        "`",
        "\\",
        "\\'",
        "E'",
        "--",
        "-- ",
        "-",
        "/*",
        "*/",
        "/*!",
        "#",
        "$$",
        "\n",
        "\r",
        " ",
        " ",
    ),
    *(
        ",",
        ",",
        "1",
        "1.",
        "e",
        "x",
        "U&",
        "\u00a0",
        ";",
        " AS ",
        "'a'",
        "'a'",
        "marked()",
        ", marked() ",
        ", marked() ",
    ),
]


@given(st.lists(st.sampled_from(PIECES), max_size=12), st.sampled_from(["postgres", "mysql", "duckdb", "tsql"]))
def test_what_is_sent_has_the_tokens_that_were_checked(pieces, dialect):
    try:
        checked = checked_query("SELECT " + "".join(pieces), dialect)
    except NoAnswer:
        return
    assert checked_query(checked.text, dialect) == checked


@on("duckdb", "postgres", "mysql")
def test_the_engine_calls_no_function_that_the_guard_has_not_seen(home):
    """Each text in which the guard sees no call is run without any other check. A call would give 424242."""
    definitions = {"duckdb": "MACRO marked() AS"}
    home.write(f"CREATE {definitions.get(home.dialect, 'FUNCTION marked() RETURNS INT RETURN')} 424242")
    draw, ran = random.Random(0), 0
    with home.writer() as execute:
        assert execute("SELECT marked()").fetchall()[0][0] == 424242
        for _ in range(20_000):
            text = "SELECT " + "".join(draw.choices(PIECES, k=draw.randint(3, 7)))
            try:
                checked = checked_query(text, home.dialect)
            except NoAnswer:
                continue
            if "marked()" in text and not any(name == "marked" for name, _ in checked.calls):
                try:
                    rows = execute(checked.text).fetchall()
                except Exception:  # most of them are not valid
                    continue
                ran += 1
                assert "424242" not in str(rows), text
    assert ran > 50


@pytest.mark.parametrize(
    ("query", "calls"),
    [
        ("WITH a(x, y) AS (SELECT 1, 2) SELECT CAST(x AS DECIMAL(3)) FROM a", {"as", "cast"}),
        ("SELECT * FROM f(x) AS (a int)", {"f", "as"}),
        ('SELECT s."F" /* */ (1)', {"f"}),
    ],
)
def test_a_name_before_a_bracket_is_a_call_unless_it_names_a_table_or_a_type(query, calls):
    assert {name for name, _ in checked_query(query, "postgres").calls} == calls


@on(*QUERIES)
def test_no_ordinary_query_is_refused_by_the_engine_or_by_its_stored_schema(home):
    home.write(*TABLES)
    database = home.open()
    schemas = database.emptied(), open_stored(database.engine.stored_schema())
    refused = []
    for query in QUERIES[home.dialect]:
        if re.search(r"FOR SHARE|LOCK IN|U&| @a", query):  # these are refused on purpose
            continue
        for source in (database, *schemas):
            try:
                source.run(query)
            except NoAnswer as error:
                refused.append((query, type(source.engine).__name__, str(error)))
    assert not refused, "\n".join(map(str, refused))
