"""Each engine's SQL: its tokens, what is well-formed, which queries are the same, and which dialect is proposed."""
# ruff: noqa: E501

import pytest
from hypothesis import given
from hypothesis import strategies as st

from semparse_core.base.errors import InputError
from semparse_core.data.duplicates import template_key
from semparse_core.data.notation.spans import SpanNotation
from semparse_core.evaluation.matching import match
from semparse_core.logic.grammar import START
from semparse_core.logic.languages import ENGINES, is_sql, language_of_dialect
from semparse_core.logic.languages.proposal import proposed_language
from semparse_core.logic.tree import read_tree
from semparse_core.sql.aliases import AliasStyle, plain_sql
from semparse_core.sql.language import sql_language
from semparse_core.sql.sqlite_traps import misread_by_sqlite
from tests.support.dialect_queries import QUERIES

SAME = [
    ("postgres", "select A::DATE from T where b ilike 'x' and (c <> 1);", """SELECT "a"::date FROM t WHERE c != 1 AND b ILIKE 'x'"""),
    ("postgres", r"SELECT E'O\'Dell\x21', $a$it's $$ $a$", "SELECT 'O''Dell!', 'it''s $$ '"),
    ("postgres", "SELECT (a * b) + c AS d FROM t LEFT OUTER JOIN u ON (x = y)", "SELECT a * b + c d FROM t LEFT JOIN u ON x = y"),
    ("postgres", "SELECT sum(a) FILTER (WHERE b BETWEEN 1 AND 2 AND c) FROM t", "SELECT sum(a) FILTER (WHERE c AND b BETWEEN 1 AND 2) FROM t"),
    ("postgres", "SELECT a /* x /* y */ z */ FROM t ORDER BY a ASC", "SELECT a FROM t ORDER BY a"),
    ("mysql", r"""SELECT `A` FROM `t` WHERE b = "O'Dell" # why""", r"SELECT a FROM t WHERE B = 'O\'Dell'"),
    ("duckdb", 'SELECT "Order No" FROM "Orders"', 'SELECT "order no" FROM orders'),
    ("snowflake", 'SELECT "A" FROM t', "SELECT a FROM T"),
    ("tsql", "SELECT TOP 3 [a] FROM t WHERE b = 1 AND c = 2", "select top 3 A from t where c = 2 and b = 1"),
]  # fmt: skip
DIFFERENT = [
    ("postgres", 'SELECT "A" FROM t', "SELECT A FROM t"),
    ("postgres", 'SELECT "user" FROM t', "SELECT user FROM t"),
    ("postgres", "SELECT É FROM t", "SELECT é FROM t"),
    ("postgres", 'SELECT a::"char" FROM t', "SELECT a::char FROM t"),
    ("postgres", r"SELECT E'a\n'", r"SELECT 'a\n'"),
    ("postgres", "SELECT $$Ab$$, $$ab$$", "SELECT $$ab$$, $$Ab$$"),
    ("postgres", "SELECT a ~ 'x', a ~* 'x' FROM t", "SELECT a ~* 'x', a ~ 'x' FROM t"),
    ("postgres", "SELECT j ->> 'A', j ->> 'a' FROM t", "SELECT j ->> 'a', j ->> 'A' FROM t"),
    ("postgres", "SELECT (-a)::text FROM t", "SELECT -a::text FROM t"),
    ("postgres", "SELECT (a).b FROM t", "SELECT a.b FROM t"),
    ("postgres", "SELECT a FROM t WHERE b IS DISTINCT FROM c AND d", "SELECT a FROM t WHERE b IS DISTINCT FROM d AND c"),
    ("postgres", "SELECT a FROM t WHERE a BETWEEN b AND c", "SELECT a FROM t WHERE c AND a BETWEEN b AND c"),
    ("postgres", "SELECT DISTINCT ON (a) b FROM t", "SELECT DISTINCT ON (b) a FROM t"),
    ("postgres", "SELECT p FROM t p, u q", "SELECT p FROM t q, u p"),
    ("postgres", "SELECT l.* FROM t p, u q, LATERAL (SELECT p.a) l", "SELECT l.* FROM t q, u p, LATERAL (SELECT p.a) l"),
    ("duckdb", "SELECT l.* FROM t p, u q, (SELECT p.a) l", "SELECT l.* FROM t q, u p, (SELECT p.a) l"),
    ("duckdb", "SELECT a / b, a // b FROM t", "SELECT a // b, a / b FROM t"),
    ("mysql", "SELECT a FROM Orders", "SELECT a FROM orders"),
    ("mysql", 'SELECT "a" FROM t', "SELECT `a` FROM t"),
    ("mysql", "SELECT 5--1", "SELECT 5"),
    ("mysql", "SELECT a FROM t /*! WHERE b */", "SELECT a FROM t"),
    ("mysql", r"SELECT a LIKE 'x\%' FROM t", "SELECT a LIKE 'x%' FROM t"),
    ("mysql", "SELECT a FROM t WHERE b AND c || d", "SELECT a FROM t WHERE c || d AND b"),
    ("mysql", "SELECT !(a = b) FROM t", "SELECT !a = b FROM t"),
    ("mysql", "SELECT a ^ (b * c) FROM t", "SELECT a ^ b * c FROM t"),
    ("mysql", "SELECT a FROM t LIMIT 1, 2", "SELECT a FROM t LIMIT 1 OFFSET 2"),
    ("snowflake", "SELECT j:Key FROM t", "SELECT j:key FROM t"),
    ("sql", "SELECT a::date, b::text FROM t", "SELECT a::text, b::date FROM t"),
]  # fmt: skip
MISTAKES = [
    "SELECT a FROM t LIMIT 1 ORDER BY a",
    "SELECT a AS FROM t",
    "SELECT a FROM t WHERE",
    "SELECT a FROM t WHERE b = 'x",
    "SELECT a,, b FROM t",
    "SELECT a FROM t GROUP a",
    "SELECT a FROM t WHERE b BETWEEN 1 2",
    "SELECT a) FROM (t",
    "SELECT order FROM t",
    "a = 1",
    "",
]


def test_a_dialect_has_a_language():
    assert [language_of_dialect(name) for name in ("sqlite", "postgresql", "mariadb")] == ["sql", "postgres", "mysql"]
    assert is_sql("duckdb") and not is_sql("prolog")
    with pytest.raises(InputError, match="cannot read the SQL of firebird"):
        language_of_dialect("firebird")


@pytest.mark.parametrize("language", ["sql", *ENGINES])
def test_every_language_reads_what_it_writes(language):
    sql = sql_language(language)
    text, name = 'O\'Dell \\ "x" -- $$', 'Order "No" `x`'
    query = f"SELECT {sql.quoted_name(name)} FROM t WHERE a = {sql.string_literal(text)} AND b > 1"
    tokens = sql.tokens(query)
    assert sql.string_value(tokens[7]) == text and sql.name_of(tokens[1]).lower() == name.lower()
    assert sql.is_well_formed(query) and not sql.is_well_formed(f"{query} AND")
    assert sql.key("SELECT a FROM t WHERE b = 1 AND c = 2") == sql.key("select a from t where c = 2 and b = 1")


@pytest.mark.parametrize(("language", "gold", "prediction"), SAME)
def test_queries_that_mean_the_same(language, gold, prediction):
    sql = sql_language(language)
    assert sql.is_well_formed(gold) and match(gold, prediction, language).tree
    assert sql.fingerprint(gold) == sql.fingerprint(prediction)


@pytest.mark.parametrize(("language", "gold", "prediction"), DIFFERENT)
def test_queries_that_differ(language, gold, prediction):
    assert sql_language(language).is_well_formed(prediction)
    assert not any(match(gold, prediction, language)) and not any(match(prediction, gold, language))


@pytest.mark.parametrize("language", QUERIES)
def test_the_aliases_of_tables_are_variables(language):
    gold = "SELECT T1.a FROM t AS T1, u AS T2 WHERE T1.k = T2.k AND T2.b IN (SELECT T1.b FROM v AS T1)"
    found = match(gold, "SELECT x.a FROM t x, u T1 WHERE T1.b IN (SELECT v1.b FROM v v1) AND x.k = T1.k", language)
    assert (found.tree, found.renamed) == (False, True)
    assert not any(match(gold, gold.replace("SELECT T1.a", "SELECT T2.a"), language))


@pytest.mark.parametrize("language", QUERIES)
def test_what_is_well_formed(language):
    sql = sql_language(language)
    assert [query for query in QUERIES[language] if not sql.is_well_formed(query)] == []
    assert [query for query in MISTAKES if sql.is_well_formed(query)] == []


@pytest.mark.parametrize(
    ("language", "query"),
    [
        ("postgres", "SELECT `a` FROM t"),
        ("postgres", "SELECT a FROM t LIMIT 1, 2"),
        ("postgres", "SELECT a, FROM t"),
        ("postgres", "SELECT a + INTERVAL 3 DAY FROM t"),
        ("mysql", "SELECT a::date FROM t"),
        ("mysql", "SELECT a FROM t WHERE b ILIKE 'x'"),
        ("mysql", "SELECT COUNT (*) FROM t"),
        ("duckdb", "SELECT a FROM t JOIN u"),
    ],
)
def test_what_only_another_engine_accepts_is_ill_formed(language, query):
    assert not sql_language(language).is_well_formed(query)


@pytest.mark.parametrize("condition", ["a::date > b", "a ~* 'x'", "a @> ARRAY[1]", "a = $$it's$$", "a #>> '{b}' = 'c'"])
def test_plain_sql_takes_other_engines_queries_for_well_formed(condition):
    sql, query = sql_language("sql"), f"SELECT a FROM t WHERE {condition}"
    assert sql.is_well_formed(query) and not sql.is_well_formed(f"{query} ORDER BY")
    assert "$" in query or sql.is_well_formed(sql.write(sql.tokens(query)))


@given(st.lists(st.sampled_from([*"()[],;.'\"`a1$#-\\ \n:~*<E", "/*", "*/", "SELECT ", "FROM ", "AND "]), max_size=12))
def test_any_text_has_tokens_and_can_be_compared(parts):
    for language in QUERIES:
        sql, text = sql_language(language), "SELECT " + "".join(parts)
        assert all(match(text, text, language)) and not any(match(text, "SELECT zz", language))
        if sql.is_well_formed(text):
            assert sql.tokens(sql.write(sql.tokens(text))) == sql.tokens(text)


@pytest.mark.parametrize("language", QUERIES)
def test_the_grammar_allows_every_query(language):
    notation = SpanNotation.learn([("Acme", query) for query in QUERIES[language]], language, as_trees=True)
    written = [notation.tokens(query, "Acme") for query in QUERIES[language]]
    grammar = notation.grammar([read_tree(["(", *tokens, ")"]) for tokens in written])
    for tokens in written:
        prefix = START
        for token in tokens:
            assert grammar.permits(grammar.choices(prefix), token), tokens
            prefix = grammar.advance(prefix, token)
        assert grammar.choices(prefix).ending


@pytest.mark.parametrize("language", QUERIES)
def test_a_language_models_grammar_allows_every_query(language):
    llguidance = pytest.importorskip("llguidance")
    from semparse_core.families.prompted.form_grammar import FormGrammar

    sql, vocabulary = sql_language(language), llguidance.LLTokenizer("byte")
    rules = llguidance.LLMatcher.grammar_from_lark(FormGrammar(QUERIES[language], sql).rules)
    for query in QUERIES[language]:
        matcher = llguidance.LLMatcher(vocabulary, rules, log_level=0)
        assert matcher.consume_tokens(vocabulary.tokenize_str(query)) and matcher.is_accepting(), query


@pytest.mark.parametrize(
    ("language", "string", "expected"),
    [
        ("postgres", "$$O'Dell$$", r"'d''Arc\y'"),
        ("postgres", r"E'O\'Dell'", r"'d''Arc\y'"),
        ("mysql", r"'O\'Dell'", r"'d\'Arc\\y'"),
        ("mysql", '"O\'Dell"', r'''"d'Arc\\y"'''),
    ],
)
def test_a_value_is_copied_into_any_kind_of_string(language, string, expected):
    query = "SELECT a FROM t WHERE b = {}"
    notation = SpanNotation.learn([("O'Dell", query.format(string))], language, as_trees=False)
    tokens = notation.tokens(query.format(string), "O'Dell")
    copied = [*tokens[:-4], *notation.words(r"d'Arc\y"), tokens[-1]]
    assert notation.form(copied, r"d'Arc\y") == query.format(expected)
    assert template_key("O'Dell", query.format(string), language) == template_key("x", query.format("'x'"), language)


def test_a_query_that_would_take_sqlglot_too_long_is_still_compared():
    sql, query = sql_language("postgres"), f"SELECT {'ARRAY[' * 40}1{']' * 40} FROM t WHERE a AND b"
    assert sql.key(query) == sql.key(query.replace("a AND b", "b AND a")) != sql.key(query.replace("1", "2"))


def test_aliases_come_and_go_around_other_engines_syntax():
    query = "SELECT EXTRACT(year FROM o.at), o.user FROM orders o WHERE o.year > 1 FETCH FIRST 2 ROWS ONLY"
    plain = plain_sql(query, "postgres")
    assert plain == "SELECT EXTRACT ( year FROM at ) , orders.user FROM orders WHERE year > 1 FETCH FIRST 2 ROWS ONLY"
    assert AliasStyle.learn([query], language="postgres").styled(plain) == query


@pytest.mark.parametrize(
    ("language", "query"),
    [
        ("postgres", "SELECT a FROM t WHERE b::date = '2026-01-01'"),
        ("postgres", "SELECT date_trunc('month', a) FROM t"),
        ("postgres", "SELECT a FROM t WHERE b > now() - INTERVAL '3 days'"),
        ("mysql", "SELECT `a` FROM t WHERE b > NOW()"),
        ("mysql", 'SELECT a FROM t WHERE b > NOW() AND c = "x"'),
        ("mysql", "SELECT a FROM t WHERE b > CURDATE() - INTERVAL 3 DAY"),
        ("duckdb", "SELECT a, sum(b) FROM t WHERE c ILIKE 'x' GROUP BY ALL"),
        ("sql", "SELECT `a`, strftime('%Y', b), year FROM t WHERE c = 'a::b ILIKE now()' LIMIT 2 OFFSET 1"),
        ("sql", "WITH u(a) AS (SELECT CAST(b AS VARCHAR(9)), ~c FROM t) SELECT count(*) FILTER (WHERE a) FROM u"),
    ],
)
def test_the_proposed_dialect(language, query):
    assert proposed_language([query, *["SELECT a FROM t"] * 9]) == language
    assert proposed_language([query, *["SELECT a FROM t"] * 99]) == "sql"


@pytest.mark.parametrize(
    ("expression", "is_misread"),
    [
        ("CAST(a AS date)", True),
        ("cast(f(a) as TIMESTAMP with time zone)", True),
        ("CAST(a AS boolean)", True),
        ("date '2026-01-01'", True),
        ("CURRENT_DATE - 7", True),
        ("date(a) + 1", True),
        ("a[1]", True),
        ("CAST(a AS REAL) AS date", False),
        ("CAST((SELECT a AS date) AS TEXT)", False),
        ("date(a, '+1 day'), julianday(a) - 7, [1], t.[2020]", False),
        ("'CAST(a AS date)'", False),
    ],
)
def test_what_sqlite_would_misread(expression, is_misread):
    assert bool(misread_by_sqlite(f"SELECT {expression} FROM t")) == is_misread
