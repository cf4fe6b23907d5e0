"""The form that is taken from a prompted model's reply."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from semparse_core.families.prompted.extraction import form_in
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
    return form_in(reply, SQL, {"select"})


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
    assert {form_in(reply, LANGUAGES[language], {first}) for reply in replies} == {" ".join(form.split())}
