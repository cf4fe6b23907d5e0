import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from semparse_core.base.errors import InputError
from semparse_core.logic.markers import restore_constants
from semparse_core.transforms.anonymisation import Anonymiser
from semparse_core.transforms.anonymisation.lexicon import Entry
from tests.support.markers import as_trained_on

ENTRIES = [
    Entry("arden", "arden", "town"),
    Entry("Port Arden", "port arden", "town"),
    Entry("St. Éloi", "'St. Éloi'", "town"),
    Entry("O'Dell", "o'dell", "river"),
    Entry("the silver", "river(silver, 2)", "river"),
    Entry("雪山", "雪山", "peak"),
]
PLAIN = Anonymiser(ENTRIES, stem=False)


@pytest.mark.parametrize(
    ("question", "seen", "entities"),
    [
        ("Roads from ARDEN to Port  Arden?", "roads from town0 to town1 ?", ["arden", "port arden"]),
        ("arden or arden's port", "town0 or town0 port", ["arden"]),
        ("is st e\u0301loi on the O\u2019Dell", "is town0 on the river0", ["'St. Éloi'", "o'dell"]),
        ("雪山多高", "peak0 多 高", ["雪山"]),
        ("gardens of ardennes", "gardens of ardennes", []),
        ("from town0 to arden", "from town0 to town1", ["arden"]),
        ("", "", []),
    ],
)
def test_entities_become_numbered_markers(question, seen, entities):
    anonymised = PLAIN.anonymise(question)
    assert (anonymised.question, list(anonymised.entities.values())) == (seen, entities)


def test_stemming_leaves_markers_and_lookup_alone():
    anonymiser = Anonymiser([Entry("the narrows", "narrows", "cities")], stem=True)
    assert anonymiser.anonymise("Ferries crossing the Narrows").question == "ferri cross cities0"
    assert anonymiser.anonymise("the narrow ferries").question == "the narrow ferri"


@pytest.mark.parametrize(
    ("question", "form", "hidden"),
    [
        ("arden to port arden", "( road arden  port arden )", "( road town0  town1 )"),
        ("size of port arden", 'SELECT n WHERE t="port arden";', 'SELECT n WHERE t="town0";'),
        ("size of st éloi", "size('St. Éloi')", "size(town0)"),
        ("length of the silver", "len(river(silver, 2))", "len(river0)"),
        ("near arden", "( near garden arden_x arden )", "( near garden arden_x town0 )"),
        ("near st éloi", "t='St. Éloi'and u", "t='St. Éloi'and u"),
        ("near arden", "( near ARDEN )", "( near ARDEN )"),
    ],
)
def test_an_example_hides_whole_constants_only(question, form, hidden):
    assert as_trained_on(PLAIN, question, form) == (PLAIN.anonymise(question).question, hidden)
    assert restore_constants(hidden, PLAIN.anonymise(question).entities) == form


def test_restoring_keeps_spacing_and_unknown_markers():
    restored = restore_constants("f(town0,  town1 , xtown0)", {"town0": "town1", "river0": "x"})
    assert restored == "f(town1,  town1 , xtown0)"


def test_a_form_that_already_holds_the_marker_is_refused():
    with pytest.raises(InputError, match=r"holds `town0`.*another name"):
        as_trained_on(PLAIN, "near arden", "SELECT town0 WHERE x = arden")


def test_markers_are_recognised_in_questions_and_forms():
    assert PLAIN.has_markers("roads to town0?")
    assert PLAIN.has_markers("len('river1')")
    assert not PLAIN.has_markers("roads to downtown0 or lake0 or town57 ( lambda $0 e )")


@pytest.mark.parametrize(
    ("change", "message"), [({"format_version": 2}, "version 2"), ({"entries": [["x"]]}, "damaged")]
)
def test_unreadable_saved_data_is_refused(change, message):
    with pytest.raises(InputError, match=message):
        Anonymiser.from_json(PLAIN.to_json() | change)


def joined(pieces, gaps):
    return st.lists(st.tuples(pieces, st.sampled_from(gaps)).map("".join), max_size=12).map("".join)


QUESTIONS = joined(
    st.sampled_from([entry.phrase for entry in ENTRIES] + ["to", "port", "?"]) | st.text(max_size=3),
    [" ", ", ", ""],
)
FORMS = joined(
    st.sampled_from([entry.constant for entry in ENTRIES] + ["(", ")", "'", '"', "=", ":", "port", "f"]),
    [" ", "  ", ""],
)


@given(QUESTIONS, FORMS)
def test_restoring_gives_back_any_form(question, form):
    _, hidden = as_trained_on(PLAIN, question, form)
    assert restore_constants(hidden, PLAIN.anonymise(question).entities) == form


@given(st.lists(st.sampled_from(ENTRIES), min_size=1, max_size=6))
def test_no_mentioned_constant_is_left_in_the_form(entries):
    question, hidden = as_trained_on(
        PLAIN, " and ".join(entry.phrase for entry in entries), " ; ".join(entry.constant for entry in entries)
    )
    assert question.split(" and ") == hidden.split(" ; ")
    assert all(map(PLAIN.has_markers, hidden.split(" ; ")))


@given(QUESTIONS, st.booleans())
def test_a_saved_anonymiser_acts_as_the_original(question, stem):
    original = Anonymiser(ENTRIES, stem=stem)
    loaded = Anonymiser.from_json(json.loads(json.dumps(original.to_json())))
    assert loaded.anonymise(question) == original.anonymise(question)
