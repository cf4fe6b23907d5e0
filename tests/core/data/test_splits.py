from collections import Counter
from functools import partial
from itertools import combinations

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from semparse_core.base.errors import InputError
from semparse_core.data import duplicates, splits
from semparse_core.data.examples import forms, from_pairs, pairs, questions

form_key, template_key = (partial(key, language="lambda") for key in (duplicates.form_key, duplicates.template_key))
split_examples = partial(splits.split_examples, language="lambda")
ROWS = [(f"kind{kind} in place{place}", f"( p{kind} place{place} )") for kind in range(20) for place in range(5)]


@pytest.mark.parametrize("split", ["question", "query"])
def test_shares(split):
    parts = split_examples(from_pairs(ROWS), split, seed=0).parts()
    assert [len(part) for part in parts.values()] == [70, 10, 20]


def test_the_seed_decides_and_the_order_of_rows_does_not():
    def test_part(rows, seed):
        return set(pairs(split_examples(from_pairs(rows), "question", seed).test))

    assert test_part(ROWS, 0) == test_part(ROWS[::-1], 0) != test_part(ROWS, 1)


def test_a_query_split_keeps_a_form_with_other_entities_in_one_part():
    dataset = split_examples(from_pairs(ROWS), "query", seed=3)
    train, test = ({form.split()[1] for form in forms(part)} for part in (dataset.train, dataset.test))
    assert not train & test


@pytest.mark.parametrize(
    ("pattern", "first", "second"),
    [
        ("( size {} )", "old arden", "belmar"),
        ("(size:<e,i> {}:s)", "old_arden", "belmar"),
        ("answer(size(town('{}')))", "old arden", "belmar"),
        ('SELECT size WHERE name = "{}"', "Old Arden", "belmar"),
    ],
)
def test_templates_ignore_entities_but_not_predicates(pattern, first, second):
    template = template_key("size of Old Arden?", pattern.format(first))
    assert template == template_key("how big is belmar", pattern.format(second))
    assert template != template_key("area of belmar", pattern.format(second).replace("size", "area"))


def test_forms_are_the_same_in_any_order_and_with_any_variable_names():
    assert form_key("(lambda $0 (and (a $0) (b $0)))") == form_key("( lambda $1 ( and ( b $1 ) ( a $1 ) ) )")


def test_too_little_variety_is_refused():
    with pytest.raises(InputError, match="two different questions"):
        split_examples(from_pairs([("Towns?", "a"), ("towns", "b")]), "question", seed=0)
    with pytest.raises(InputError, match="Use the question split"):
        split_examples(from_pairs(ROWS[:5]), "query", seed=0)


@given(
    numbers=st.lists(st.tuples(st.integers(0, 30), st.integers(0, 30)), min_size=2, max_size=25),
    split=st.sampled_from(["question", "query"]),
    seed=st.integers(0, 5),
)
def test_every_row_lands_in_one_part_and_nothing_leaks(numbers, split, seed):
    rows = [(f"ask q{question}", f"( f{form} x )") for question, form in numbers]
    try:
        dataset = split_examples(from_pairs(rows), split, seed)
    except InputError:
        assume(False)
    parts = dataset.parts().values()
    assert Counter(row for part in parts for row in pairs(part)) == Counter(rows)
    assert len(dataset.train) and len(dataset.test)
    for one, other in combinations(parts, 2):
        assert not set(questions(one)) & set(questions(other))
        assert split == "question" or not set(forms(one)) & set(forms(other))
