import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from semparse_core.corpora.atis import lexicon as atis
from semparse_core.corpora.catalogue import CORPORA
from semparse_core.corpora.geo import lexicon as geo
from semparse_core.corpora.loading import load_corpus
from semparse_core.data.examples import pairs
from semparse_core.transforms.anonymisation import Anonymiser
from semparse_core.transforms.anonymisation.lexicon import Entry
from tests.benchmarks import raw_questions

FLIGHTS = Anonymiser(
    atis.entries(
        [
            Entry("arden", "arden", "ci"),
            Entry("arden belmar", "arden", "ci"),
            Entry("port ellen", "port_ellen", "ci"),
            Entry("belmar", "belmar", "st"),
            Entry("zephyr", "zy", "al"),
            Entry("may", "may", "mn"),
            Entry("fare code zz", "zz", "fb"),
            Entry("616", "616", "ac"),
            Entry("brunch", "brunch", "me"),
        ]
    ),
    stem=True,
    conventions="atis",
)
PLACES = Anonymiser(
    geo.entries(
        [
            (Entry(name, name, kind), code)
            for name, kind, code in [
                ("belmar", "state", "bm"),
                ("port ellen", "city", ""),
                ("corvia", "state", "cv"),
                ("belmar", "river", ""),
                ("galdor", "mountain", ""),
            ]
        ]
    ),
    stem=True,
    conventions="geo",
)


@pytest.mark.parametrize(
    ("question", "seen", "constants"),
    [
        ("One-way, Arden to Port Ellen?", "one way ci1 to ci0", "port_ellen:ci arden:ci"),
        ("to Arden, Belmar", "to ci0 belmar", "arden:ci"),
        ("may I fly on May the twenty-first", "may i fli on mn0 dn0", "21:dn may:mn"),
        ("the 2nd of May 1994", "dn0 of mn0 yr0", "2:dn may:mn 1994:yr"),
        ("the first evening flight with brunch", "first even flight with brunch", ""),
        ("Zephyr flight 88 or ZY 412", "al0 fn0 or al0 fn1", "zy:al 88:fn 412:fn"),
        ("under $1,250 or 90 dollars", "under do0 or do1", "1250:do 90:do"),
        ("fare code ZZ and restriction AP/12", "fare code fb0 and restrict rc0", "zz:fb ap_12:rc"),
        ("a 616 at 616", "a ac0 at ti0", "616:ac 1816:ti"),
        ("after 5:30 p.m.", "after ti0", "1730:ti"),
        ("by 12:15am", "by ti0", "15:ti"),
        ("at nine o'clock at night", "at ti0 o'clock at night", "2100:ti"),
        ("between 8 and 10pm", "between ti0 and ti1", "2000:ti 2200:ti"),
        ("between 10 and 2pm", "between ti0 and ti1", "1000:ti 1400:ti"),
        ("more than 2 stops", "more than 2 stop", ""),
    ],
)
def test_flight_questions(question, seen, constants):
    anonymised = FLIGHTS.anonymise(question)
    assert (anonymised.question, set(anonymised.entities.values())) == (seen, set(constants.split()))


@pytest.mark.parametrize(
    ("question", "seen", "constant"),
    [
        ("Rivers in Belmar?", "river in s0", "belmar:s"),
        ("how long is the belmar", "how long is the r0", "belmar_river:r"),
        ("where does belmar flow", "where doe r0 flow", "belmar_river:r"),
        ("size of port ellen", "size of c0", "port_ellen_bm:c"),
        ("size of Port Ellen, Corvia", "size of c0", "port_ellen_cv:c"),
        ("towns named port ellen", "town n0", "port_ellen:n"),
        ("height of Mt. Galdor", "height of m0", "mount_galdor:m"),
    ],
)
def test_geography_questions(question, seen, constant):
    anonymised = PLACES.anonymise(question)
    assert (anonymised.question, list(anonymised.entities.values())) == (seen, [constant])


WORDS = "the a city of named belmar port ellen cv state arden may twenty first at 12 noon pm flight 616 $5 ²"


@given(st.lists(st.sampled_from(WORDS.split()) | st.text(max_size=3)).map(" ".join))
def test_the_rules_put_every_entity_in_the_question(question):
    for anonymiser in (FLIGHTS, PLACES):
        anonymised = anonymiser.anonymise(question)
        assert set(anonymised.entities) <= set(anonymised.question.split())


def test_only_two_corpora_come_anonymised():
    assert [name for name in CORPORA if CORPORA[name].anonymised] == ["geo", "atis"]


@pytest.mark.parametrize(("name", "part", "floor"), [("geo", "train", 0.97), ("atis", "dev", 0.94)])
def test_raw_questions_reach_the_corpus_and_its_real_entities(mirror, tmp_path, name, part, floor):
    anonymiser = Anonymiser.from_json(json.loads(json.dumps(CORPORA[name].lexicon(tmp_path).to_json())))
    corpus = pairs(load_corpus(name, tmp_path).parts()[part])
    raw = raw_questions.raw_examples(name, part, tmp_path)
    parser = raw_questions.LookUpParser(corpus, anonymiser)
    assert raw_questions.accuracy(parser, raw, anonymised=False) >= floor
    assert not any(anonymiser.has_markers(question) for question, _ in raw)


def test_the_benchmark_counts_a_wrong_entity_as_wrong():
    parser = raw_questions.LookUpParser([("size of s0", "( size:i s0 )")], PLACES)
    gold = raw_questions.respell("geo", "(size:<lo,i> belmar:s)")
    examples = [("size of belmar", gold), ("size of corvia", gold)]
    assert raw_questions.accuracy(parser, examples, anonymised=False) == 0.5
