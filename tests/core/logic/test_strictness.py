"""Forms that only look alike must not match."""

import random
import sqlite3
from contextlib import closing

import pytest

from semparse_core.evaluation.matching import match
from semparse_core.logic.languages import LANGUAGES

SQL = LANGUAGES["sql"]
CLAUSES = ["LEFT OUTER JOIN b ON x = y", "WHERE x > 1", "GROUP BY x", "HAVING count(*) > 2", "ORDER BY y", "LIMIT 3"]


def test_a_query_is_well_formed_exactly_when_sqlite_runs_it():
    chance, gold = random.Random(0), " ".join(["SELECT x FROM a", *CLAUSES])
    forms = [gold, gold.replace("LEFT ", ""), gold.replace("x FROM", "x, FROM")]
    forms += [" ".join(["SELECT x FROM a", *chance.sample(CLAUSES, 6)]) for _ in range(60)]
    with closing(sqlite3.connect(":memory:")) as engine:
        engine.executescript("CREATE TABLE a (x); CREATE TABLE b (y)")
        for form in forms:
            try:
                runs = bool(engine.execute(form))
            except sqlite3.Error:
                runs = False
            assert SQL.is_well_formed(form) == match(gold, form, "sql").renamed == runs, form


@pytest.mark.parametrize("condition", ["x ILIKE 'a%'", "x >= ALL (SELECT y FROM b)", "EXTRACT(YEAR FROM x) = 1"])
def test_a_query_for_another_engine_is_well_formed_while_its_clauses_are_in_order(condition):
    gold = f"SELECT x FROM a WHERE {condition} AND z = 1 ORDER BY x LIMIT 1"
    assert match(gold, f"select x from a where z = 1 and {condition} order by x limit 1", "sql").tree
    assert not SQL.is_well_formed(gold.replace("ORDER BY x LIMIT 1", "LIMIT 1 ORDER BY x"))


def test_aliases_are_compared_scope_by_scope():
    query = "SELECT {0}.x FROM a AS {0} WHERE {0}.x IN (SELECT {1}.x FROM b AS {1} WHERE {2}.z = 1)".format
    assert match(query("T1", "T1", "T1"), query("T1", "T2", "T2"), "sql").renamed
    assert not match(query("T1", "T1", "T1"), query("T1", "T2", "T1"), "sql").renamed


@pytest.mark.parametrize(
    "form",
    [
        "SELECT x FROM a" + " JOIN b AS T2" * 60,
        "SELECT x FROM a" + "".join(f" JOIN b AS T{number} ON 1" for number in range(60)),
        "SELECT " + "date(" * 40 + "x" + ")" * 40,
        "SELECT " + "(SELECT 1 LIMIT " * 30 + "x" + ")" * 30,
        "SELECT " + "max(" * 60 + "x" + ")" * 60,
        "SELECT x FROM " + "(SELECT x FROM " * 60 + "a" + ")" * 60,
    ],
    ids=[
        "joins without ON",
        "many aliases",
        "calls that look like types",
        "nested limits",
        "deep calls",
        "deep subqueries",
    ],
)
def test_repetitive_and_deep_queries_are_compared(form):
    assert SQL.is_well_formed(form) and match(form, form.lower(), "sql").renamed
    assert not match(form, form.replace("x", "y"), "sql").renamed


def test_brackets_sixty_deep_mean_nothing():
    assert match(
        "SELECT x FROM a WHERE " + "(" * 60 + "x AND y" + ")" * 60, "SELECT x FROM a WHERE y AND x", "sql"
    ).tree


@pytest.mark.parametrize("gold", ["answer(B,(boat(B),yard(B,Y),const(Y,Hale)))", "answer(B,(from(B,Hale),to(B,Hale)))"])
def test_a_capitalised_name_in_prolog_is_a_constant(gold):
    prolog = LANGUAGES["prolog"]
    assert "Hale" in prolog.normalised(prolog.tokens(gold))
    assert match(gold, gold.replace("B", "X"), "prolog").tree
    assert not any(match(gold, gold.replace("Hale", other), "prolog").renamed for other in ("Wick", "C"))


def test_words_that_link_goals_are_variables():
    assert match("answer(Boat,(in(Boat,Port),big(Port)))", "answer(A,(in(A,B),big(B)))", "prolog").tree
