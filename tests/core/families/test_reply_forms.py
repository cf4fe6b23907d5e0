"""The form that is taken from a prompted model's reply."""

import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from semparse_core.families.prompted.extraction import extract_form
from semparse_core.logic.languages import LANGUAGES

SQL = LANGUAGES["sql"]
QUERY = "SELECT a FROM b WHERE c = 'x: y'"
ON_LINES = QUERY.replace(" FROM", "\nFROM").replace(" WHERE", "\nWHERE")
WRAPPINGS = [
    "{}",
    "```sql\n{}\n```",
    "```{}```",
    "```sql\n{}",
    '"{}"',
    "Sure! Use `b`:\n```\n{}\n```\nor ```SELECT 1```",
    "<think>SELECT 2</think>\n{}",
    "A draft:\n```sql\nSELECT 2\n```\nNo.\n</think>\n\n```sql\n{}\n```",
    "The query is below.\n\n{}\n\nIt selects a.",
    "### Query\n{}\nWith this, you get a.",
    "Answer: {}",
    "Here's the query: {}\nHope that helps",
    "**SQL:** {}\n\n- It reads one table",
    "SQLQuery:\n{}\nSQLResult: [(3,)]",
    "Try `{}` here.",
    "{}\n\nThe part `SELECT a FROM b` reads the table.",
    "-- The rows: all of them.\n{}",
]


def taken(reply):
    return extract_form(reply, SQL, {"select"})


@pytest.mark.parametrize("wrapping", WRAPPINGS)
@pytest.mark.parametrize("query", [QUERY, ON_LINES])
def test_the_form_is_taken_whole_out_of_fences_labels_thoughts_and_chatter(wrapping, query):
    assert taken(wrapping.format(query)) == QUERY


@pytest.mark.parametrize(
    "reply",
    [
        "SELECT a FROM b\nWHERE c = ",
        "SELECT a FROM b\n\nWHERE c = = 1\n\nThat is all.",
        "SELECT a FROM b\nNow the filter:\nWHERE c = 1",
        "Start with `SELECT a FROM b` and add `WHERE c = 1`.",
        "The query is SELECT c FROM d UNION\nSELECT a FROM b",
        "```\nSELECT c FROM WHERE c IN (SELECT a FROM b)\n```\nThe inner query:\n```\nSELECT a FROM b\n```",
        "<think>Perhaps\nSELECT a FROM b",
    ],
)
def test_a_part_of_a_longer_query_is_never_the_form(reply):
    assert not SQL.is_well_formed(taken(reply))


LONG_QUERIES = [
    "WITH t AS ( SELECT a FROM b ) , u AS ( SELECT a FROM t WHERE a > 1 ) SELECT COUNT(*) FROM u",
    "SELECT Name FROM People WHERE Age > ( SELECT AVG(Age) FROM People ) ORDER BY Age DESC LIMIT 3",
    "select a from b where c like 'x:y' union select d from e",
    "SELECT a FROM b JOIN c ON b.id = c.id GROUP BY a HAVING COUNT(*) > 1 ;",
]


@given(st.sampled_from(LONG_QUERIES), st.sampled_from(WRAPPINGS[:-3]), st.data())
def test_a_query_is_taken_whole_wherever_its_lines_are_broken(query, wrapping, data):
    gaps = st.sampled_from([" ", " ", "\n", "\n  ", "\n\n"])
    broken = "".join(word + data.draw(gaps) for word in query.split()).strip()
    assert taken(wrapping.format(broken)) == query


@pytest.mark.parametrize(
    ("language", "form"),
    [
        ("lambda", "( count $0\n  ( and\n    ( river:t $0 )\n    ( loc:t $0 s0 ) ) )"),
        ("funql", "answer(count(\nriver(all)))"),
        ("top", "[IN:GET_WEATHER\nIs it cold?\n[SL:LOCATION Graz ] ]"),
    ],
)
def test_a_form_of_another_language_is_taken_whole_too(language, form):
    first = {"lambda": "(", "funql": "answer", "top": "[in:get_weather"}[language]
    replies = [form, f"```\n{form}\n```", *([f"The form:\n{form}\nIt counts them."] * (language != "top"))]
    assert {extract_form(reply, LANGUAGES[language], {first}) for reply in replies} == {" ".join(form.split())}


@pytest.mark.parametrize(
    ("query", "after"),
    [
        ("SELECT name FROM item\nWHERE total > price\n  - discount + tax", ""),
        ("SELECT name FROM item ORDER BY price\n  * qty DESC", "\nThis sorts by value."),
        ("SELECT name FROM item ORDER BY price\n  * qty DESC", "\n- It sorts by value"),
        ("SELECT name FROM city\nNatural Join state", ""),
        ("SELECT name FROM city\nNatural Join state", "."),
        ("SELECT C.name FROM city\nC", "\nExplanation:"),
        ("SELECT name FROM city", "\nExplanation\n- Uses the FROM clause"),
        ("SELECT name FROM city", "\n- Uses the FROM clause"),
        ("SELECT name FROM city", "\nDone."),
    ],
)
def test_a_line_of_sql_that_looks_like_prose_stays_in_the_query(query, after):
    assert taken(f"Here is the query:\n{query}{after}") == " ".join(query.split())


REALISTIC_QUERIES = [
    "SELECT name FROM item WHERE total > price - discount + tax ORDER BY price * qty DESC",
    "SELECT * FROM city NATURAL JOIN state CROSS JOIN river WHERE length - 1 > width * 2",
    "SELECT c.name FROM city c LEFT OUTER JOIN state s USING ( code ) WHERE s.area IS NOT NULL",
    "SELECT CASE WHEN age < 18 THEN 'minor' ELSE 'adult' END AS kind , COUNT(*) FROM people GROUP BY kind",
    "SELECT title FROM film WHERE year NOT BETWEEN 1990 AND 1999 AND title NOT LIKE 'A%' COLLATE NOCASE",
    "WITH big AS ( SELECT id FROM orders WHERE total > 10.5 ) SELECT id FROM big EXCEPT SELECT id FROM refunds",
    "SELECT name FROM staff WHERE NOT EXISTS ( SELECT 1 FROM leave WHERE staff_id = id ) ORDER BY pay DESC NULLS LAST",
    "SELECT RANK() OVER ( PARTITION BY team ORDER BY wins - losses DESC ) FROM season LIMIT 5 OFFSET 2",
    "SELECT wait , fixed FROM rates UNION ALL SELECT wait , corrected FROM changes WHERE fixed IN ( 1 , 2 )",
]
PROSE_BEFORE = ["", "Here is the query:\n", "Sure, this one will do.\n\n", "### Query\n", "**SQL:** ", "Answer: "]
PROSE_AFTER = [
    *("", "\nThis sorts by value.", "\n\n- It reads one table\n- It needs no index", "\nHope that helps"),
    *("\n\nExplanation:\n1. It filters the rows.", "\n* Each row appears once", "\n\n**Note** that names may repeat."),
]


def broken_anywhere(words, generator):
    """Join the words of a query in one style of letter case, with line breaks in random places."""
    case = generator.choice([str, str.lower, str.title])
    gaps = [" "] * generator.randint(1, 8) + ["\n", "\n  ", "\n\n"]
    return "".join(case(word) + generator.choice(gaps) for word in words).strip()


@pytest.mark.parametrize("query", REALISTIC_QUERIES)
def test_a_query_with_prose_around_it_is_taken_whole_wherever_its_lines_are_broken(query):
    generator = random.Random(query)
    for _ in range(300):
        broken = broken_anywhere(query.split(), generator)
        reply = generator.choice(PROSE_BEFORE) + broken + generator.choice(PROSE_AFTER)
        assert taken(reply) == " ".join(broken.split()), reply


@pytest.mark.parametrize("ending", ["- discount +", "* ( qty", "Natural Join state On", "Natural Join state s\nwhere"])
def test_an_unfinished_line_that_looks_like_prose_is_not_dropped_to_make_a_query(ending):
    start = "SELECT name FROM city" if "Join" in ending else "SELECT name FROM item ORDER BY price"
    assert not SQL.is_well_formed(taken(f"Here is the query:\n{start}\n{ending}"))


LAYOUTS = ["\n```sql\n{}\n```\n", "\n{}\n", " `{}`\n"]


@pytest.mark.parametrize("draft_layout", LAYOUTS)
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("draft", ["SELECT a FROM b", "SELECT z FROM b"])
@pytest.mark.parametrize("correction", ["Wait, that misses the filter. Corrected:", "Oops, I also need c:"])
def test_a_corrected_query_replaces_its_draft(draft_layout, layout, draft, correction):
    assert taken(f"Try this:{draft_layout.format(draft)}{correction}{layout.format(QUERY)}") == QUERY


@pytest.mark.parametrize(
    "reply",
    [
        f"```\n{QUERY} AND d = 1\n```\nSorry, d is not needed:\n```\n{QUERY}\n```",
        f"Read the table:\n```\nSELECT a FROM b\n```\nThen add the filter:\n```\n{QUERY}\n```",
        f"```\n{QUERY}\n```\nIf you actually want five rows:\n```\n{QUERY} LIMIT 5\n```",
        f"```\n{QUERY}\n```\nActually, `SELECT a FROM b` does most of the work.",
        f"```\n{QUERY}\n```\nThe corrected query has `WHERE` and `SELECT z`.",
        f"```\n{QUERY}\n```\nActually this is simple.\nWith this you get a",
        f"{QUERY}\nQuestion: And five of them?\nAnswer: {QUERY} LIMIT 5",
    ],
)
def test_the_answer_is_told_from_steps_towards_it_and_from_alternatives(reply):
    assert taken(reply) == QUERY


@pytest.mark.parametrize("layout", LAYOUTS[:2])
def test_a_subquery_that_is_quoted_in_another_letter_case_is_not_the_form(layout):
    outer = "SELECT c FROM d WHERE c IN (SELECT MAX(a) FROM b)"
    inner = LAYOUTS[0].format("select max( a ) from b;")
    assert taken(f"The inner part:{inner}All of it:{layout.format(outer)}") == outer
    assert taken(f"All of it:{layout.format(outer)}Actually, this does the work:{inner}") == outer
