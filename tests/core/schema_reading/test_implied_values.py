"""Values that a question means without typing them: true, false, NULL, a year's dates, and what examples teach."""

import duckdb
import pytest

from semparse_core.sql.graph.pointers import SPAN, Pointer, form_text
from semparse_core.sql.opening import sql_database
from semparse_core.transforms.contract import TrainingData
from semparse_core.transforms.schema_linking import SchemaLinking
from tests.support.shop import run_sql
from tests.support.travel import linked, readable

SCHEMA = """
CREATE TABLE clubs (id INTEGER PRIMARY KEY, founded DATE);
CREATE TABLE members (id INTEGER PRIMARY KEY, email TEXT, grade TEXT, is_active BOOLEAN, joined DATE, fee INTEGER);
INSERT INTO clubs VALUES (1, '1999-05-01');
INSERT INTO members VALUES
    (1, 'a@example.org', 'junior', TRUE, '2023-03-05', 10), (2, NULL, 'senior', FALSE, '2024-03-31', 20),
    (3, NULL, 'senior', TRUE, '2024-07-01', 30), (4, NULL, 'junior', TRUE, '2022-12-31', 40);
"""


@pytest.fixture(params=["sqlite", "duckdb"])
def club(request, tmp_path):
    path = tmp_path / f"club.{request.param}"
    if request.param == "sqlite":
        run_sql(path, SCHEMA)
    else:
        with duckdb.connect(str(path)) as connection:
            connection.execute(SCHEMA)
    return sql_database(str(path), "sql")


def form_of(prepared, text):
    """Return the pointer form for tokens in which @ is a column of members, # a word and ! a suggested value."""
    question = prepared.question.linked

    def token(word):
        if word[0] == "@":
            return Pointer("item", question.schema.number_of["members", word[1:]])
        if word[0] == "#":
            return Pointer("word", [typed.text for typed in question.words].index(word[1:]))
        return Pointer("value", 0) if word == "!" else word.replace("_", " ")

    return form_text([token(word) for word in f"SELECT @id WHERE {text}".split()])


@pytest.mark.parametrize(
    ("question", "condition", "ids"),
    [
        ("active members", "@is_active = !", [1, 3, 4]),
        ("members who aren't active", "@is_active = !", [2]),
        ("members who are not active", "@is_active != !", [2]),
        ("members with no email", "@email = !", [2, 3, 4]),
        ("members who dont have an email", "@email != 'null'", [2, 3, 4]),
        ("members with an email", "@email != 'null'", [1]),
        ("members who joined in 2024", "@joined = #2024", [2, 3]),
        ("members who joined before 2023", "@joined < #2023", [4]),
        ("members who joined in March 2024", "@joined BETWEEN '{}-01-01' #March AND '{}-12-31' #March", [2]),
        ("members who pay between 15 and 35", "@fee BETWEEN #15 AND #35", [2, 3]),
    ],
)
def test_a_condition_finds_the_rows_that_the_question_means(club, question, condition, ids):
    prepared = linked(question, club)
    assert sorted(row[0] for row in club.run(prepared.restored(form_of(prepared, condition))).rows) == ids


@pytest.mark.parametrize(
    "condition",
    [
        "@is_active = 'USA'",
        "@grade = 'USA'",
        f"@is_active = {SPAN} #members #members",
        "#in = #2024",
        "@grade = #senior AND #2024",
        "@joined > DATE ( 'now' , '-{}_days' )",
        "@joined > DATE ( 'now' , '-{}_days' #senior )",
    ],
)
def test_a_value_that_cannot_stand_there_is_rejected(club, condition):
    prepared = linked("senior members in 2024", club)
    assert prepared.restored(form_of(prepared, condition)) is None


def test_a_year_matches_the_dates_of_the_table_that_is_named(club):
    question = linked("members since 2024", club).question.linked
    matched = {question.schema.column(item) for word, item, _ in question.matches if word == 2}
    assert matched == {("members", "joined")}


@pytest.mark.parametrize(
    ("question", "condition", "learned"),
    [
        ("members with no email", "email IS NULL", "@members.email = @email"),
        ("members we cannot reach", "email IS NULL", "@members.email = 'null'"),
        ("members we can reach", "email IS NOT NULL", "@members.email != 'null'"),
    ],
)
def test_a_test_for_null_is_learned_in_spiders_terms_and_comes_back(club, question, condition, learned):
    prepared, query = linked(question, club), f"SELECT id FROM members WHERE {condition}"
    assert readable(prepared, query) == f"SELECT @members.id WHERE {learned}"
    assert prepared.restored(prepared.model_form(query)) == query


def test_examples_teach_a_word_for_a_value(club):
    examples = [
        ("how many kids signed up", "SELECT COUNT(*) FROM members WHERE grade = 'junior'"),
        ("how many signed up", "SELECT COUNT(*) FROM members"),
    ]
    fitted = SchemaLinking.fit(TrainingData(examples, "sql", database=club, schema=club.schema()))
    assert list(fitted.taught_values) == ["kid"]
    prepared = linked("the fee of each kid", club, SchemaLinking.load(fitted.save()))
    assert readable(prepared, "SELECT fee FROM members WHERE grade = 'junior'").endswith("= @junior")


def test_a_period_that_counts_from_now_must_be_used(club):
    prepared = linked("members who joined last month", club)
    ignoring, using = (form_of(prepared, text) for text in ("@joined != 'null'", "@joined > DATE ( 'now' )"))
    assert [(omission.text, omission.weight) for omission in prepared.omissions(ignoring, ())] == [("last month", 1)]
    assert not prepared.omissions(using, ())


def test_a_text_beside_a_column_of_numbers_is_not_compared_with_it(club):
    prepared, query = linked("each fee or else nothing", club), "SELECT id , 'member' FROM members"
    assert prepared.restored(prepared.model_form(query)) == query


@pytest.mark.parametrize(
    ("question", "condition"),
    [
        ("members whose address is not known", "@email = 'null'"),
        ("members of the last week of term", "@email != 'null'"),
    ],
)
def test_a_form_that_says_all_is_not_doubted(club, question, condition):
    prepared = linked(question, club)
    assert not prepared.omissions(form_of(prepared, condition), ())
