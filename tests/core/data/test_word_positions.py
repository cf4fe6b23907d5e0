# ruff: noqa: E501
import pytest
from hypothesis import given
from hypothesis import strategies as st

from semparse_core.corpora.cogs.positions import WordPositions
from semparse_core.corpora.loading import load_corpus
from semparse_core.data.examples import pairs
from semparse_core.evaluation.matching import match
from semparse_core.logic.languages import LANGUAGES
from semparse_core.logic.languages.proposal import proposed_language
from tests.support.composing import sentence_examples

COGS = LANGUAGES["cogs"]
CASES = [
    (
        "The otter near a kite hid .",
        "* otter ( x _ 1 ) ; otter . nmod . near ( x _ 1 , x _ 4 ) AND kite ( x _ 4 ) AND hide . agent ( x _ 5 , x _ 1 )",
        "( event ( agent ( * otter ( nmod.near ( thing kite ) ) ) ) hid )",
    ),
    (
        "Ada vowed to sing .",
        "vow . agent ( x _ 1 , Ada ) AND vow . xcomp ( x _ 1 , x _ 3 ) AND sing . agent ( x _ 3 , Ada )",
        "( event ( agent Ada ) vowed ( xcomp ( bound sing ( agent ^1.agent ) ) ) )",
    ),
    (
        "Ada fed a kite that sank .",
        "feed . agent ( x _ 1 , Ada ) AND feed . theme ( x _ 1 , x _ 3 ) AND kite ( x _ 3 ) AND "
        "kite . nmod ( x _ 3 , x _ 5 ) AND sink . theme ( x _ 5 , x _ 3 )",
        "( event ( agent Ada ) fed ( theme ( thing kite ( nmod ( bound sank ( theme ^1 ) ) ) ) ) )",
    ),
    ("Who sang ?", "sing . agent ( x _ 1 , ? )", "( event sang ( agent ^? ) )"),
    ("kite", "LAMBDA a . kite ( a )", "( LAMBDA a ( all ( . kite a ) ) )"),
    ("Ada", "Ada", "Ada"),
]
POSITIONS = WordPositions.learn([case[:2] for case in CASES])


@pytest.mark.parametrize(("question", "form", "nested"), CASES)
def test_positions_are_taken_out_and_put_back(question, form, nested):
    assert POSITIONS.taken_out(question, form) == nested
    assert POSITIONS.put_back(question, nested) == form
    assert COGS.tokens_of(COGS.tree(COGS.tokens(form))) == form.split()


def test_a_repeated_word_gets_each_of_its_places_and_a_new_one_is_its_own_predicate():
    nested = "( event ( agent ( thing newt ) ) fed ( theme ( thing newt ) ) )"
    assert POSITIONS.put_back("A newt fed a newt.", nested) == (
        "newt ( x _ 1 ) AND feed . agent ( x _ 2 , x _ 1 ) AND feed . theme ( x _ 2 , x _ 4 ) AND newt ( x _ 4 )"
    )
    assert POSITIONS.put_back("A newt fed .", nested) is None


def test_forms_come_back_as_the_users_file_spells_them():
    question, form = "The otter hid .", "* otter(x_1) ; hide.agent(x_2,x_1)"
    positions = WordPositions.learn([(question, form)])
    assert positions.put_back(question, positions.taken_out(question, form)) == form


@given(
    st.lists(
        st.sampled_from(
            [
                "(",
                "(",
                ")",
                ")",
                "*",
                "thing",
                "event",
                "bound",
                "agent",
                "otter",
                "hid",
                "^1",
                "^1.agent",
                "^9",
                "^",
                "all",
                "LAMBDA",
                ".",
            ]
        )
    )
)
def test_whatever_a_model_writes_is_put_back_or_refused(tokens):
    for form in (" ".join(tokens), f"( event {' '.join(tokens)} )"):
        assert isinstance(POSITIONS.put_back("The otter hid .", form), str | None)


def test_the_language_is_proposed_and_its_accuracy_is_the_exact_sequence():
    assert proposed_language([form for _, form in sentence_examples()[0]]) == "cogs"
    gold, turned = "kite ( x _ 1 ) AND sink . theme ( x _ 2 , x _ 1 )", "sink.theme(x_2,x_1) AND kite(x_1)"
    assert match(gold, turned, "cogs") == (False, False, True)
    assert not any(match(gold, gold.replace("2", "3"), "cogs"))


def test_every_training_form_of_cogs_loses_its_positions_and_comes_back(mirror, tmp_path):
    dataset = load_corpus("cogs", tmp_path)
    assert [len(part) for part in (dataset.train, *dataset.tests.values())] == [24_155, 21_000, 3000]
    assert len({one.slice for one in dataset.test}) == 21
    sample = pairs(dataset.train[::10])
    positions = WordPositions.learn(sample)
    for question, form in sample:
        assert "x_" not in (nested := positions.taken_out(question, form))
        assert positions.put_back(question, nested) == form
