"""What the languages say of each engine's SQL, checked against the engine itself."""

import os
import random
from collections import defaultdict
from contextlib import contextmanager

import pytest
from sqlalchemy import NullPool, create_engine, make_url

from semparse_core.data.notation.spans import SpanNotation
from semparse_core.sql import rewriting, ties
from semparse_core.sql.aliases import AliasStyle, plain_sql
from semparse_core.sql.language import sql_language
from tests.support.dialect_queries import QUERIES, TABLES

COLUMNS = ["id", "customer", "total", "placed_at", "qty", "name", "town", "doc", "year", "month", "day"]
NUMBERED_ALIASES = [
    "SELECT T1.id FROM orders AS T1",
    "SELECT T1.id FROM orders AS T1 JOIN customers AS T2 ON T2.name = 1",
]
OPERATORS = {
    "postgres": ["^", "&", "|", "#", "<<", "%", "||", "IS DISTINCT FROM"],
    "mysql": ["^", "&", "|", "<<", "%", "||", "&&", "XOR", "DIV", "<=>", "LIKE"],
    "duckdb": ["^", "&", "|", "<<", "%", "//", "||", "IS DISTINCT FROM"],
}


@pytest.fixture(scope="module", params=QUERIES)
def engine(request):
    """Yield a language, and a function that runs a statement on its engine."""
    with _connection(request.param) as connection:

        def run(statement):
            cursor = connection.cursor()
            cursor.execute(statement)
            return list(cursor.fetchall()) if cursor.description else None

        for statement in TABLES:
            run(statement)
        yield sql_language(request.param), run


@contextmanager
def _connection(language):
    """Yield a driver's connection to a new and empty database."""
    if language == "duckdb":
        with pytest.importorskip("duckdb").connect() as connection:
            yield connection
        return
    variable = f"ORCH_TEST_{language.upper()}"
    if variable not in os.environ:
        pytest.skip(f"{variable} is not the URL of a server")
    url, name = make_url(os.environ[variable]), f"dialects_{os.getpid()}"
    options = {"isolation_level": "AUTOCOMMIT", "poolclass": NullPool}
    with create_engine(url, **options).connect() as server:
        server.exec_driver_sql(f"CREATE DATABASE {name}")
        try:
            with create_engine(url.set(database=name), **options).connect() as connection:
                yield connection.connection
        finally:
            server.exec_driver_sql(f"DROP DATABASE {name}")


def test_each_rewrite_of_a_query_gives_the_same_rows(engine):
    sql, run = engine
    queries = QUERIES[sql.name]
    styles = [AliasStyle.learn(forms, COLUMNS, sql.name) for forms in (queries, NUMBERED_ALIASES)]
    examples = [("O'Dell", query) for query in queries]
    notations = [SpanNotation.learn(examples, sql.name, as_trees) for as_trees in (False, True)]
    for query in queries:
        plain = plain_sql(query, sql.name)
        learnt = [notation.form(notation.tokens(query, "O'Dell"), "O'Dell") for notation in notations]
        assert rewriting.is_query(query, sql.name) and {sql.key(form) for form in learnt} == {sql.key(query)}
        rows = sorted(map(str, run(query)))
        for rewrite in (sql.write(sql.tokens(query)), plain, *(style.styled(plain) for style in styles), *learnt):
            assert sorted(map(str, run(rewrite))) == rows, rewrite


def test_strings_and_names_are_read_as_the_engine_reads_them(engine):
    sql, run = engine
    rng = random.Random(0)
    texts = ["".join(rng.choices("a'\"\\%_$`é\n ", k=rng.randrange(6))) for _ in range(60)]
    assert run(f"SELECT {', '.join(map(sql.string_literal, texts))}") == [tuple(texts)]
    prefix, escapes = (
        "" if sql.name == "mysql" else "E",
        [r"\n", r"\\", r"\'", "''", r"\%", r"\z", r"\101", r"\x41", "b"],
    )
    strings = [f"{prefix}'{''.join(rng.choices(escapes, k=3))}'" for _ in range(60)]
    assert run(f"SELECT {', '.join(strings)}") == [tuple(map(sql.string_value, strings))]
    for name in ("a", "Ab", "order", "user", "key", "rank", "current_date", "Order No", 'a"b`c', "1st", "true", "left"):
        assert run(f"SELECT {sql.written_name(name)} FROM (SELECT 7 AS {sql.quoted_name(name)}) t") == [(7,)]


def test_queries_that_compare_equal_give_the_same_rows(engine):
    """Each chain of operands is bracketed and reordered in many ways."""
    sql, run = engine
    rng = random.Random(0)

    def written(chain):
        if len(chain) == 1:
            return chain[0]
        middle = rng.randrange(1, len(chain), 2)
        sides = [written(chain[:middle]), written(chain[middle + 1 :])]
        if chain[middle] in ("AND", "OR"):
            rng.shuffle(sides)
        return rng.choice(["{}", "({})"]).format(f" {chain[middle]} ".join(sides))

    alike = defaultdict(set)
    for _ in range(60):
        operators = rng.choices([*"+-*", "=", "<", "AND", "OR", *rng.sample(OPERATORS[sql.name], 2)], k=3)
        operands = rng.choices(
            ["id", "qty", "3", "- id", "abs(qty)", "NOT id > 2", "qty BETWEEN 1 AND 2"], [4] * 3 + [1] * 4, k=4
        )
        chain = [item for pair in zip(operands, [*operators, ""], strict=True) for item in pair][:-1]
        for query in {f"SELECT {written(chain)} FROM orders ORDER BY orders.id" for _ in range(8)}:
            alike[sql.key(query)].add(query)

    def outcome(query):
        try:
            return run(query)
        except Exception:  # most often, the types do not fit
            return None

    outcomes = [(group, list(map(outcome, group))) for group in alike.values() if len(group) > 1]
    assert sum(found[0] is not None for _, found in outcomes) > 20
    assert [group for group, found in outcomes if any(rows != found[0] for rows in found)] == []


@pytest.mark.parametrize(
    ("engines", "ending", "start"),
    [
        (QUERIES, "ORDER BY total DESC LIMIT 2", 0),
        (QUERIES, "ORDER BY total DESC LIMIT 2 OFFSET 1;", 1),
        (QUERIES, "ORDER BY total DESC OFFSET 1 ROWS FETCH FIRST 2 ROWS ONLY", 1),
        (["postgres", "duckdb"], "ORDER BY total DESC NULLS LAST OFFSET 1 LIMIT 2", 1),
        (["mysql"], "ORDER BY total DESC LIMIT 1, 2 # the second and third", 1),
    ],
)
def test_ties_are_broken_in_sql_that_the_engine_runs(engine, engines, ending, start):
    sql, run = engine
    if sql.name not in engines:
        pytest.skip("it is another engine's syntax")
    query = f"SELECT customer FROM orders {ending}"
    window = ties.window_of(query, sql.dialect)
    rising, falling = (run(window.with_ties_broken(1, direction, 100)) for direction in ties.DIRECTIONS)
    assert window.start == start and rising[:3] == falling[2::-1]
    assert ties.is_allowed([(None,), ("O'Dell",)], rising, falling, start)
    assert not ties.is_allowed([("Bolt",), ("Acme",)], rising, falling, start)

    outer = f"SELECT * FROM (SELECT id FROM orders {ending.rstrip(';')}\n) t"
    found = [set(run(ties.with_inner_ties_broken(outer, direction, sql.dialect))) for direction in ties.DIRECTIONS]
    assert found == ([{(2,), (4,)}, {(1,), (2,)}] if start else [{(1,), (2,)}, {(2,), (4,)}])


def test_the_ties_of_every_query_can_be_broken(engine):
    sql, run = engine
    for query in QUERIES[sql.name]:
        rows = run(query)
        if window := ties.window_of(query, sql.name):
            rising, falling = (run(window.with_ties_broken(len(rows[0]), way, 100)) for way in ties.DIRECTIONS)
            assert ties.is_allowed(rows, rising, falling, window.start), query
        assert len(run(ties.with_inner_ties_broken(query, "DESC", sql.name))) == len(rows)
