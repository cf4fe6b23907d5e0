import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from orchestrator.api.scoring import score_forms
from semparse_core.corpora.loading import load_corpus
from semparse_core.corpora.paper_data import repair_brackets
from semparse_core.corpora.published import TABLE_4, TABLE_5
from semparse_core.data.examples import Example, forms, questions
from semparse_core.evaluation.matching import match
from semparse_core.logic.languages import LANGUAGES
from semparse_core.logic.spelling import Spelling
from semparse_core.logic.tokens import form_tokens
from semparse_core.logic.tree import read_tree, write_tree

atoms = st.sampled_from(["a", "b", "$0", "$1", "loc:t", "and", "or", "<", "é"])
trees = st.recursive(atoms, lambda children: st.lists(children, max_size=4).map(tuple), max_leaves=25)


def shuffled(tree, rng):
    if isinstance(tree, str):
        return tree
    children = [shuffled(child, rng) for child in tree]
    if tree and tree[0] in ("and", "or"):
        children[1:] = rng.sample(children[1:], len(children) - 1)
    return tuple(children)


@given(trees)
def test_a_tree_survives_writing_and_reading(tree):
    text = write_tree(tree)
    assert read_tree(form_tokens(text)) == tree
    assert read_tree(form_tokens(text.replace("( ", "(").replace(" )", ")"))) == tree


@given(st.text())
def test_the_lexer_loses_nothing_but_white_space(text):
    tokens = form_tokens(text)
    assert "".join(tokens) == "".join(text.split())
    read_tree(tokens)


@given(trees, st.integers())
def test_conjunct_order_never_matters(tree, seed):
    found = match(write_tree(tree), write_tree(shuffled(tree, random.Random(seed))))
    assert found.tree and found.renamed


@pytest.mark.parametrize(
    ("gold", "prediction", "expected"),
    [
        ("( and ( p a ) ( q a ) )", "(and (p a) (q a))", (True, True, True)),
        ("( not ( or b ( and x y ) ) )", "( not ( or ( and y x ) b ) )", (False, True, True)),
        ("( near a b )", "( near b a )", (False, False, False)),
        ("( and a a b )", "( and a b b )", (False, False, False)),
        ("( count $0 ( p $0 ) )", "( count $1 ( p $1 ) )", (False, False, True)),
        ("( count $0 ( p $0 ) )", "( count $1 ( p $0 ) )", (False, False, False)),
        ("( the $0 ( exists $1 ( r $0 $1 ) ) )", "( the $0 ( exists $1 ( r $1 $0 ) ) )", (False, False, False)),
        (
            "( and ( exists $1 ( p $1 ) ) ( exists $2 ( q $2 ) ) )",
            "( and ( exists $1 ( q $1 ) ) ( exists $2 ( p $2 ) ) )",
            (False, False, True),
        ),
        ("(lambda $0:e (and:<t*,t> (p $0) q))", "(lambda $3:e (and:<t*,t> q (p $3)))", (False, False, True)),
        ("( p ( q a ) )", "( p ( q a )", (False, False, False)),
        ("( p a )", "( p a ) )", (False, False, False)),
        ("( p a )", "", (False, False, False)),
        ("SELECT a FROM t WHERE x=1", "SELECT a FROM t WHERE x = 1", (True, True, True)),
        ("f(and,a,b)", "f(and,b,a)", (False, False, False)),
        ("( p a )", "(" * 5000 + ")" * 5000, (False, False, False)),
    ],
)
def test_the_three_matches(gold, prediction, expected):
    assert match(gold, prediction) == expected


def test_every_example_is_in_the_denominator():
    scores = score_forms(
        [Example("", gold) for gold in ("( and a b )", "a", "b", "c")],
        ["( and b a )", "a", "", "( c"],
        "lambda",
        None,
        (),
    )
    assert (scores["examples"], scores["accuracy"], scores["string_accuracy"]) == (4, 0.5, 0.25)


@pytest.mark.parametrize(
    ("examples", "unseen"),
    [
        (["ask(A,(pet(A),owns(B,A)))", "ask(B,cat(B))"], "ask(A,(dog(A),cat(B)))"),
        (["(f (g a) b)", "(h c)"], "(h (f z) (g y))"),
        (["( f ( g a ) )"], "( g ( f z ) )"),
        (['SELECT a, b FROM t WHERE c = "red fox";', "SELECT COUNT(a) FROM t;"], 'SELECT b, a FROM t WHERE c = "x y";'),
    ],
)
def test_forms_are_written_as_the_user_writes_them(examples, unseen):
    spelling = Spelling.learn(examples, LANGUAGES["lambda"])
    for form in [*examples, unseen]:
        assert spelling.write(form_tokens(form), LANGUAGES["lambda"]) == form


@pytest.mark.parametrize("broken", ["(( f ( g a ) )", "f ( g a ) )", "( f ( g a) )", "( f ( g a )", "( f ( g a ) )"])
def test_bracket_repair(broken):
    assert repair_brackets(broken) == "( f ( g a ) )"


@pytest.mark.parametrize("name", TABLE_4 + TABLE_5)
def test_every_public_form_is_a_tree(name, mirror, tmp_path):
    for part in load_corpus(name, tmp_path).parts().values():
        assert all(read_tree(form_tokens(form)) is not None for form in forms(part))


def test_demo_is_seeded_nested_and_repeats_no_question(tmp_path):
    demo = load_corpus("demo", tmp_path)
    assert demo == load_corpus("demo", tmp_path)
    asked = [question for part in demo.parts().values() for question in questions(part)]
    assert len(asked) == len(set(asked)) == 900
    assert any("$1" in form for form in forms(demo.test))
