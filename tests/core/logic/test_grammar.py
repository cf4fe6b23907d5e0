import json
import random
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from semparse_core.base.errors import InputError
from semparse_core.corpora.loading import load_corpus
from semparse_core.corpora.published import TABLE_4, TABLE_5
from semparse_core.data.examples import forms
from semparse_core.logic.canonical import number_variables, rename_variables
from semparse_core.logic.grammar import START, Grammar
from semparse_core.logic.tokens import form_tokens
from semparse_core.logic.tree import read_forms, read_tree, write_tree

FORMS = [
    "( count $0 ( and ( cat $0 ) ( lives $0 upper field ) ) )",
    "( the $0 ( exists $1 ( and ( dog $1 ) ( not ( chases $1 $0 ) ) ) ) )",
    "( chases rex tom )",
    "( age upper field )",
    "rex",
]
GRAMMAR = Grammar.learn(read_forms(FORMS, "test"))


def accepts(grammar, form):
    prefix = START
    for token in form_tokens(form):
        if not grammar.permits(grammar.choices(prefix), token):
            return False
        prefix = grammar.advance(prefix, token)
    return grammar.choices(prefix).ending


@pytest.mark.parametrize(
    "form",
    [
        *FORMS,
        "( age newcomer )",
        "( cat tom )",
        "( count $7 ( and ( cat $7 ) ( dog $7 ) ( not ( cat $7 ) ) ) )",
        "( age ( age rex ) )",
    ],
)
def test_it_accepts(form):
    assert accepts(Grammar.from_json(json.loads(json.dumps(GRAMMAR.to_json()))), form)


@pytest.mark.parametrize(
    "form",
    [
        "",
        "( age rex",
        "( age rex ) )",
        "( age rex ) ( age tom )",
        "( )",
        "( purrs tom )",
        "( chases rex )",
        "( count $0 ( cat $0 $0 ) )",
        "( count $0 ( and ( cat $0 ) ) )",
        "( count $0 ( cat $1 ) )",
        "( count rex ( age rex ) )",
        "( count $0 ( and ( exists $1 ( dog $1 ) ) ( cat $1 ) ) )",
    ],
)
def test_it_refuses(form):
    assert not accepts(GRAMMAR, form)


def test_scope_is_no_rule_where_training_forms_have_free_variables():
    assert accepts(Grammar.learn(read_forms(["( near $0 $1 )", "( far $2 )"], "test")), "( far $1 )")


@given(st.integers(0, 2**32))
def test_no_walk_meets_a_dead_end_and_every_finished_one_is_well_formed(seed):
    generator, prefix, tokens = random.Random(seed), START, []
    vocabulary = sorted({token for form in FORMS for token in form_tokens(form)})
    while len(tokens) < 200 and not (choices := GRAMMAR.choices(prefix)).ending:
        tokens.append(generator.choice([token for token in vocabulary if GRAMMAR.permits(choices, token)]))
        prefix = GRAMMAR.advance(prefix, tokens[-1])
    if len(tokens) < 200:
        assert read_forms([" ".join(tokens)], "test")
        assert not re.search(r"\$\d", write_tree(rename_variables(read_tree(tokens) or "")))  # none is free


@pytest.mark.parametrize("form", ["( age rex", "answer(A,(state(A)))", "( )", "( ( age ) rex )"])
def test_a_form_that_is_no_tree_is_refused_by_its_row(form):
    with pytest.raises(InputError, match=r"model\.grammar needs .* example 2 "):
        read_forms(["rex", form], "model.grammar")


def test_variables_are_numbered_in_the_order_of_their_binders():
    form = "( and ( exists $4 ( cat $4 ) ) ( exists $4:e ( near $4 $9 ) ) )"
    numbered = write_tree(number_variables(read_tree(form_tokens(form))))
    assert numbered == "( and ( exists $0 ( cat $0 ) ) ( exists $1:e ( near $1 $9 ) ) )"


@pytest.mark.parametrize("name", [*TABLE_4, *TABLE_5, "demo"])
def test_it_accepts_nearly_all_training_forms_of_each_corpus(name, mirror, tmp_path):
    train = forms(load_corpus(name, tmp_path).train)
    grammar = Grammar.learn(read_forms(train, "test"))
    assert grammar.scoped
    assert sum(accepts(grammar, form) for form in train) >= 0.99 * len(train)
