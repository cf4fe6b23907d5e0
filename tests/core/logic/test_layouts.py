import pytest
from hypothesis import given
from hypothesis import strategies as st

from semparse_core.corpora.loading import load_corpus
from semparse_core.corpora.published import TABLE_4, TABLE_5
from semparse_core.data.examples import forms
from semparse_core.logic.layouts.abstract_syntax import AbstractSyntax
from semparse_core.logic.layouts.breadth_first import BreadthFirst
from semparse_core.logic.layouts.sketch import SKETCHED, Sketch
from semparse_core.logic.tree import read_forms

each_layout = pytest.mark.parametrize("layout", [BreadthFirst(), Sketch(), AbstractSyntax()], ids=type)
atoms = st.sampled_from(["$0", "e", "?", "#", "@", "lambda", "and", "not", ">", "argmax", "Apply", "more", "river"])
trees = st.recursive(atoms, lambda inner: st.tuples(atoms, st.lists(inner, max_size=4)).map(lambda n: (n[0], *n[1])))
(RIVERS,) = read_forms(["( count $0 ( and ( river $0 ) ( > ( len $0 ) 9 ) ) )"], "")


def assert_round_trip(layout, items):
    """Also that the decoder may take each action in turn, and ends exactly at the last."""
    actions, frontier = layout.actions(items), layout.start
    fields = layout.fields(actions)
    for step, action in enumerate(actions):
        assert frontier[0].field in fields and layout.permits(frontier[0].field, action) and frontier[0].parent < step
        frontier = layout.advance(frontier, actions[: step + 1])
    assert frontier == ()
    assert tuple(layout.items(actions)) == items


@each_layout
@given(items=st.tuples(trees) | st.lists(atoms, min_size=1, max_size=3).map(tuple))
def test_any_form_round_trips(layout, items):
    assert_round_trip(layout, items)


@each_layout
@pytest.mark.parametrize("name", TABLE_4 + TABLE_5)
def test_every_form_of_the_corpora_round_trips(layout, name, mirror, tmp_path):
    written = {form for part in load_corpus(name, tmp_path).parts().values() for form in forms(part)}
    for items in read_forms(written, name):
        assert_round_trip(layout, items)


@each_layout
@given(generator=st.randoms(use_true_random=False))
def test_whatever_a_decoder_may_write_reads_back_as_a_form(layout, generator):
    vocabulary, frontier, actions = sorted(set(layout.actions(RIVERS))), layout.start, []
    while frontier and len(actions) < 60:
        actions.append(generator.choice([one for one in vocabulary if layout.permits(frontier[0].field, one)]))
        frontier = layout.advance(frontier, actions)
    assert frontier or layout.items(actions)


def test_seq2tree_writes_level_by_level():
    assert " ".join(BreadthFirst().actions(RIVERS)) == "( ) count $0 ( ) and ( ( ) river $0 ) > ( 9 ) len $0 )"


def test_the_sketch_is_the_published_one():
    actions = Sketch().actions(RIVERS)
    assert "|".join(actions[: actions.index(SKETCHED)]) == "# count 1|# and 0|@ river 1|# > 0|@ len 1|? |) |) |) "
    assert [action for action in actions if " " not in action] == ["$0", "$0", "$0", "9"]
