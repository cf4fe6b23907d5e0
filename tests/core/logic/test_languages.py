"""What each language counts as the same form, and which one is proposed."""

import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from semparse_core.data.duplicates import template_key
from semparse_core.data.examples import forms
from semparse_core.evaluation.matching import match
from semparse_core.logic.languages import LANGUAGES
from semparse_core.logic.languages.proposal import proposed_language
from semparse_core.sql.language import Sql
from tests.support.reading import read_examples

SAME = [
    ("sql", "SELECT a FROM t WHERE b = 1 AND (c = 'x' AND d > 2);", "select A from T where d>2 and c='x' and b=1"),
    ("sql", "SELECT a FROM t WHERE b <> 1 OR c = 2 ORDER BY a ASC", "SELECT a FROM t WHERE c = 2 OR b != 1 ORDER BY a"),
    ("sql", "SELECT a -- key\nFROM t INNER JOIN u ON x = y", "SELECT a FROM t JOIN u ON x = y"),
    ("prolog", "ask(_1587,(town(_1587),near(_1587,_9),lake(_9))).", "ask(A, (lake(B), (near(A,B), town(A))))"),
    ("prolog", "f((a(X);b(X)),\\+ c(X))", "f((b(Y) ; a(Y)), \\+c(Y))"),
    ("funql", "count(and(town(all),near('Old Arden')))", "count ( and ( near ( 'Old Arden' ) , town ( all ) ) )"),
    ("top", "[IN:CALL [SL:WHO Bo  Lind] [SL:WHEN now ] ]", "[IN:CALL [SL:WHEN now ] [SL:WHO Bo Lind ] ]"),
    ("sexpr", '(and (name "a b") (big $0))', '( and ( big $0 ) ( name "a b" ) )'),
]
DIFFERENT = [
    ("sql", "SELECT a FROM t WHERE b = 'x, y'", "SELECT a FROM t WHERE b = 'x,y'"),
    ("sql", "SELECT a FROM t WHERE b = 'AB  12'", "SELECT a FROM t WHERE b = 'AB 12'"),
    ("sql", 'SELECT a FROM t WHERE b = "Ely"', 'SELECT a FROM t WHERE b = "ely"'),
    ("sql", "SELECT a FROM t WHERE b = 1", "SELECT a FROM t WHERE b = '1'"),
    ("sql", "SELECT a FROM t WHERE b = 'O\\'Dell, x'", "SELECT a FROM t WHERE b = 'O\\'Dell,x'"),
    ("sql", "SELECT a, b FROM t", "SELECT b, a FROM t"),
    ("sql", "SELECT a FROM t", "SELECT a, FROM t"),
    ("sql", "SELECT a FROM t", "SELECT a AS FROM t"),
    ("sql", "SELECT a FROM t", "SELECT a FROM t )"),
    ("sql", "SELECT a FROM t WHERE b < 5", "SELECT a -- key FROM t WHERE b < 5"),
    ("sql", "SELECT a FROM t WHERE x = 1 AND (y = 2 OR z = 3)", "SELECT a FROM t WHERE x = 1 AND y = 2 OR z = 3"),
    ("sql", "SELECT a FROM t ORDER BY a, b DESC", "SELECT a FROM t ORDER BY a DESC, b"),
    ("sql", "SELECT p.a FROM t p, u q", "SELECT q.a FROM t p, u q"),
    ("prolog", "ask(A,(near(A,B),lake(B)))", "ask(A,(near(B,A),lake(B)))"),
    ("prolog", "ask(A,(near(A,B),lake(B)))", "ask(A,(near(A,A),lake(A)))"),
    ("prolog", "at(X,(1,2),X)", "at(X,(2,1),X)"),
    ("prolog", "f(X,(a(X),b(X)->c(X)))", "f(X,(a(X)->c(X),b(X)))"),
    ("prolog", "_f ( NV , _g ( V0 , V1 ) )", "_f ( NV , _g ( V1 , V0 ) )"),
    ("prolog", "name(X,'a  b',X)", "name(X,'a b',X)"),
    ("funql", "price(boots,York)", "price(boots,Bath)"),
    ("funql", "between(a,b)", "between(b,a)"),
    ("funql", "name('a (b)')", "name('a(b)')"),
    ("top", "[IN:CALL call [SL:WHO Bo ] ]", "[IN:CALL call [SL:WHO bo ] ]"),
    ("top", "[IN:CALL call [SL:WHO Bo ] [SL:WHEN now ] ]", "[IN:CALL call [SL:WHEN now ] [SL:WHO Bo ] ]"),
    ("sexpr", '( name "a , b" )', '( name "a,b" )'),
    ("tokens", 'say "a  b"', 'say "a b"'),
]


@pytest.mark.parametrize(("language", "gold", "prediction"), SAME)
def test_forms_that_mean_the_same(language, gold, prediction):
    assert match(gold, prediction, language).tree and match(prediction, gold, language).tree


@pytest.mark.parametrize(("language", "gold", "prediction"), DIFFERENT)
def test_forms_that_differ(language, gold, prediction):
    assert not any(match(gold, prediction, language)) and not any(match(prediction, gold, language))


def test_the_aliases_of_tables_are_sqls_variables():
    found = match(
        "SELECT T1.a FROM t AS T1, u AS T2 WHERE T1.k = T2.k AND T2.b = 1",
        "SELECT x.a FROM t x, u T1 WHERE T1.b = 1 AND x.k = T1.k",
        "sql",
    )
    assert (found.tree, found.renamed) == (False, True)


@given(
    st.lists(st.tuples(st.sampled_from("pq"), st.integers(0, 4), st.integers(0, 4)), min_size=1, max_size=7),
    st.integers(),
)
def test_no_order_of_goals_or_naming_of_variables_changes_a_prolog_form(goals, seed):
    def written(goals, names):
        return f"ask({names[0]},({','.join(f'{name}({names[a]},{names[b]})' for name, a, b in goals)}))"

    shuffle = random.Random(seed).sample
    other = written(shuffle(goals, len(goals)), shuffle(["_17", "_4", "X", "T2", "A"], 5))
    assert match(written(goals, "ABCDE"), other, "prolog").tree
    assert not match(written([*goals, ("r", 0, 0)], "ABCDE"), other, "prolog").tree


@given(st.lists(st.sampled_from([*"()[],;.'\"a%-\\ \n", "X", "SELECT ", "FROM ", "[IN:A ", "AND ", "$0"]), max_size=14))
def test_any_text_can_be_compared_in_any_language(parts):
    for language in ("sexpr", "sql", "prolog", "funql", "top", "tokens"):
        assert all(match("".join(parts), "".join(parts), language))
        assert not any(match("".join(parts), "f(zz)", language))
        assert isinstance(template_key("a x", "".join(parts), language), str)


@pytest.mark.parametrize(
    ("language", "examples"),
    [
        ("sql", ["select a\nfrom t", "WITH u AS (SELECT 1) SELECT * FROM u", "null"]),
        ("prolog", ["ask(A,town(A))", "ask(_12,(lake(_12),big(_12)))", "size(arden)"]),
        ("prolog", ["(town(X),big(X))"]),
        ("funql", ["size(L)", "price(boots,York)", "answer ( city ( old arden , _ ) )"]),
        ("top", ["[IN:CALL call [SL:WHO Bo ] ]"]),
        ("sexpr", ["( lambda $0 e ( town $0 ) )", '(select (from "a, b"))', "arden"]),
        ("sexpr", ["(lambda $0:e (loc:<lo,<lo,t>> $0 arden:s))"]),
        ("tokens", ["HOP HOP", "LEFT SPIN"]),
        ("cogs", ["box ( x _ 1 ) AND burn . theme ( x _ 2 , x _ 1 )"]),
    ],
)
def test_the_proposed_language(language, examples):
    assert proposed_language(examples) == language


@pytest.mark.parametrize(
    ("language", "pattern"),
    [
        ("sql", "SELECT size FROM towns WHERE name = '{}'"),
        ("prolog", "ask(A,(size(B,A),const(B,town('{}'))))"),
        ("funql", "size(town({}))"),
        ("top", "[IN:size of {0} [SL:TOWN {0} ] ]"),
        ("sexpr", '( size "{}" )'),
    ],
)
def test_a_template_is_a_form_without_its_values(language, pattern):
    template = template_key("size of Old Arden?", pattern.format("Old Arden"), language)
    assert template == template_key("河海有多大", pattern.format("河海"), language)
    assert template != template_key("area of Ely", pattern.format("Ely").replace("size", "area"), language)


def test_every_gold_query_of_geography_parses(mirror):
    queries = forms(read_examples(next(mirror.glob("jkkummerfeld/*/*/data/geography.json"))))
    sql = LANGUAGES[proposed_language(queries)]
    assert sql.name == "sql" and len(queries) == 877
    assert [query for query in queries if not sql.is_well_formed(query)] == []
    assert all(sql.tokens_of(sql.tree(sql.tokens(query))) == sql.tokens(query) for query in queries)


@pytest.mark.parametrize(
    "query",
    [
        "SELECT a FROM t RIGHT JOIN u ON a = b",
        "SELECT a FROM t FULL OUTER JOIN u ON a = b",
        "SELECT a ->> 'x' FROM t",
        "SELECT a FROM t WHERE a IS NOT DISTINCT FROM b",
        "WITH x AS MATERIALIZED (SELECT 1) SELECT * FROM x",
    ],
)
def test_a_query_that_only_a_later_sqlite_accepts_is_well_formed_on_an_earlier_one(query, monkeypatch):
    """SQLite 3.34 refuses each of these. www.sqlite.org/changes.html has them under 3.35.0, 3.38.0 and 3.39.0."""
    monkeypatch.setattr("sqlite3.sqlite_version_info", (3, 34, 1))
    monkeypatch.setattr("semparse_core.sql.language.sqlite_accepts", lambda statement: False)
    sql = Sql()  # a new one, since what a query means is remembered
    assert sql.is_well_formed(query) and sql.key(query) == sql.key(query.lower())
    assert not sql.is_well_formed(f"{query} ORDER BY")
