"""Shapes of forms, errors in groups by shape, and the table of thresholds."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from semparse_core.data.lineage import Lineage
from semparse_core.evaluation.mistakes import Mistake, by_shape, first_mistakes
from semparse_core.evaluation.shapes import shape_counts, shape_of
from semparse_core.evaluation.thresholds import AtThreshold, at_thresholds
from semparse_core.logic.languages import BUILT_IN_LANGUAGES

BOATS = "SELECT name FROM boat WHERE"


def sql_shape(query):
    return shape_of("a question that spells out no value", query, "sql")


@pytest.mark.parametrize(
    "query",
    [
        f"{BOATS} port = 'St Ives' AND draught > -0.5",
        f'{BOATS} draught > .5 AND port = "O\'Hare";',
        "select name from boat where draught > +1.5e3 and port = ''",
        "SELECT b.name FROM boat AS b WHERE b.port = 'Rye' AND b.draught > 2",
        'SELECT "name" FROM boat WHERE "port" = \'Rye\' AND draught > 2',
    ],
)
def test_a_querys_shape_ignores_its_values_and_its_spelling(query):
    usual = sql_shape(f"{BOATS} port = 'Ely' AND draught > 3")
    assert sql_shape(query) == usual and usual.text == f"{BOATS} port = □ AND draught > □"


def test_queries_that_ask_something_else_have_other_shapes():
    conditions = [
        *("a = 1", "a != 1", "b = 1", "NOT a = 1", "a = b - 1", "a = b", '"c d" = 1', '"c e" = 1'),
        *("a IN (1, 2)", "a IN (1, 2, 3)", "a = 1 AND b = 1", "a = 1 OR b = 1"),
        *("a = 1 AND b = 1 OR c = 1", "a = 1 AND (b = 1 OR c = 1)", "a = 1 AND c = 1 OR b = 1"),
        *("a = 1 ORDER BY b", "a = 1 ORDER BY b DESC", "a = (SELECT max(a) FROM boat)"),
    ]
    assert len({sql_shape(f"{BOATS} {condition}") for condition in conditions}) == len(conditions)


@pytest.mark.parametrize(
    ("language", "form", "question", "values"),
    [
        ("lambda", "( lambda $0 e ( from $0 {} ) )", "trains from {}", ("leeds", "new_york")),
        ("lambda", "( leaves $0 {} )", "trains at some hour", ("1200:ti", "930:ti")),
        ("sexpr", '( colder ( town "{}" ) -4 )', "where is it cold", ("Ely", "St Ives")),
        ("prolog", "answer(A,(in(A,B),const(B,stateid({}))))", "what is in {}", ("ohio", "utah")),
        ("funql", "count(rivers(stateid('{}')))", "rivers of that state", ("ohio", "new york")),
        ("top", "[IN:GET_WEATHER weather in [SL:LOCATION {} ] ]", "weather in {}", ("Ely", "St Ives")),
        ("cogs", "{} ( x _ 1 ) AND run . agent ( x _ 2 , x _ 1 )", "A {} ran", ("cat", "dog")),
        ("postgres", 'SELECT "Due"::date FROM loan WHERE is_paid = {}', "loans", ("TRUE", "false")),
        ("mysql", "SELECT `due` FROM loan WHERE reader = {}", "loans", ('"Ann"', "'O\\'Dell'")),
        ("tokens", "set volume {}", "make it louder", ("7", "11")),
    ],
)
def test_new_values_make_no_new_shape_in_any_language(language, form, question, values):
    first, second = (shape_of(question.format(value), form.format(value), language) for value in values)
    assert first == second and first.text == second.text and values[0] not in first.text


def test_digests_stay_the_same_since_checkpoints_store_them():
    assert sql_shape(f"{BOATS} port = 'Ely'").digest == "d927244f30be"
    assert shape_of("size of tom", "( size tom )", "lambda").digest == "f6c745d15f25"


_PIECES = st.sampled_from([*"()[]'\".,;-= ", "SELECT", "FROM", "WHERE", "AND", "AS", "JOIN", "t", "t.a", "1", "$0"])


@given(st.sampled_from(sorted(BUILT_IN_LANGUAGES)), st.lists(_PIECES, max_size=12).map(" ".join) | st.text(max_size=12))
def test_any_text_has_a_shape(language, form):
    assert sum(shape_counts([("t 1", form)] * 2, language).values()) == 2


def test_a_lineage_counts_shapes_without_values_and_an_earlier_one_has_no_counts():
    counts = shape_counts([("q", f"{BOATS} port = '{port}'") for port in ("Ely", "Rye")], "sql")
    lineage = Lineage.of("boats", ["q"], counts)
    assert list(counts.values()) == [2] and Lineage.from_bytes(lineage.to_bytes()) == lineage
    assert not any(word in lineage.to_bytes() for word in (b"Ely", b"port"))
    earlier = Lineage.from_bytes(b'{"datasets": ["boats"], "questions": []}')
    assert not earlier.shape_counts and (lineage | earlier | lineage).shape_counts == counts


def test_the_shape_with_most_wrong_answers_comes_first_and_shapes_take_turns():
    columns = ["crew", "crew", "crew", "port", "port", "port"]
    examples = [("q", f"{BOATS} {column} = {value}") for value, column in enumerate(columns)]
    outcomes = {1: (0.99, True), 2: (0.98, True), 3: (0.1, False), 4: (0.2, False), 5: (0.9, False)}
    mistakes = [Mistake(number, *examples[number - 1], "", *outcome, False) for number, outcome in outcomes.items()]

    def numbers(groups):
        return [[mistake.number for mistake in group.mistakes] for group in groups]

    groups = by_shape(mistakes, examples, "sql", shape_counts(examples[:2], "sql"))
    assert numbers(groups) == [[5, 4], [3, 1, 2]]
    assert [(group.training_examples, group.examples, group.misleading) for group in groups] == [(0, 3, 2), (2, 3, 1)]
    assert [numbers(first_mistakes(groups, most)) for most in (1, 2, 3)] == [[[5]], [[5], [3]], [[5, 4], [3]]]
    assert by_shape(mistakes, examples, "sql", {})[0].training_examples is None


def test_a_threshold_answers_what_reaches_it_and_never_a_question_without_a_parse():
    assert at_thresholds([0.9, 0.5, 0.2, None], [True, False, True, False], [0.95, 0.5, 0, 0.5]) == [
        AtThreshold(0, 0.75, 2 / 3),
        AtThreshold(0.5, 0.5, 0.5),
        AtThreshold(0.95, 0, None),
    ]
