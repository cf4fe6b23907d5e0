"""A parser on a database reads each value whole, says what it read as what, and doubts a form that omits something."""

import json
from dataclasses import replace
from itertools import product
from typing import ClassVar

import pytest
from hypothesis import given
from hypothesis import strategies as st

from semparse_core import Candidate, ModelConfig, Prediction, TrialConfig
from semparse_core.base.config import TrainingConfig
from semparse_core.data.examples import Dataset, from_pairs
from semparse_core.data.resource_names import DATABASE
from semparse_core.evaluation.gold_check import check_gold
from semparse_core.evaluation.predictions import gold_rank, right_forms
from semparse_core.logic.languages import LANGUAGES
from semparse_core.parsing.calibrate import Calibration
from semparse_core.parsing.ranking import Ranking, cross_fitted
from semparse_core.parsing.replies import format_reply, reply_to
from semparse_core.parsing.unanswerable import predict_unanswerable
from semparse_core.runs.fold_learners import FoldLearners
from semparse_core.runs.trial_data import TrialData
from semparse_core.sql.as_stored import as_stored
from semparse_core.sql.description import describe
from semparse_core.sql.executor import SqlDatabase
from semparse_core.sql.linker_training import learn_linker
from semparse_core.sql.markers import with_markers, with_values
from semparse_core.sql.query_check import is_garbled
from semparse_core.transforms.known_words import KnownWords
from tests.support.shop import run_sql

FERRIES = """
CREATE TABLE trips (id INTEGER PRIMARY KEY, origin TEXT, goal TEXT, flag TEXT, captain TEXT, class TEXT, season TEXT,
                    cargo TEXT, state TEXT, sailed TEXT, paid TEXT, fare REAL, landed TEXT);
INSERT INTO trips VALUES
  (1, 'Bergen', 'Dover', 'Slovenia', 'Tom Lund', 'A+', 'May', 'Pipe 25m', 'Docked', '2023-03-31', '31/03/2023', 10,
   '2023-04-01 08:00:00'),
  (2, 'Dover', 'Calais', 'Guinea', 'Ines Roth', 'B+', 'June', 'Barrel', 'DOCKED', '2023-04-02', '02/04/2023', -4,
   '2023-04-02 19:30:00'),
  (3, 'Calais', 'Bergen', 'NO', 'Olu Sato', 'A', 'Other', 'Bin A-12-3', 'Sunk', '2024-01-15', '15/01/2024', 2500000,
   NULL);
"""
SQL = LANGUAGES["sql"]
COUNT = "SELECT COUNT(*) FROM trips WHERE "
PORTS, FLAGS = ["Bergen", "Dover", "Calais"], ["Slovenia", "Guinea", "NO"]
EXAMPLES = [
    (opening + words, COUNT + condition)
    for opening in ("How many trips ", "Count the trips ")
    for words, condition in [
        *((f"from {port}?", f"origin = '{port}'") for port in PORTS),
        *((f"to {port}?", f"goal = '{port}'") for port in PORTS),
        *((f"under flag {flag}?", f"flag = '{flag}'") for flag in FLAGS),
        *((f"not under flag {flag}?", f"flag != '{flag}'") for flag in FLAGS),
        *((f"in {season}?", f"season = '{season}'") for season in ("June", "Other")),
        *(
            (f"cost {words} {fare}?", f"fare {operator} {fare}")
            for (words, operator), fare in product([("over", ">"), ("at most", "<=")], (5, 60, 700))
        ),
        *((f"that were free from {port}?", f"fare = 0 AND origin = '{port}'") for port in PORTS),
    ]
]
SURE = Ranking(calibration=Calibration([1, 0, -6, 0, 0, 0, 0], [1, 1, 0]))


class Scripted(ModelConfig):
    """A family that proposes `forms` whatever it is asked, as a network does that ignores a word."""

    training_class = TrainingConfig
    family: str = "scripted"
    forms: ClassVar[list[str]] = []

    def learner(self, task, training, seed, device):
        return self

    def load(self, read_file, device):
        raise NotImplementedError

    def parse(self, questions, decoding, n_best):
        return [[Candidate(COUNT + form, -2.0 * rank) for rank, form in enumerate(self.forms)] for _ in questions]


def ferry_parser(folder):
    path = folder / "ferries.sqlite"
    run_sql(path, FERRIES)
    data = TrialData(
        from_pairs(EXAMPLES), None, language="sql", resources={DATABASE: path.read_bytes()}, reads_values=True
    )
    config = TrialConfig(model=Scripted(), training={}, decoding={"must_execute": True})
    return replace(FoldLearners(config, 0, data, "cpu").parser, ranking=SURE, database=SqlDatabase(path))


@pytest.fixture(scope="module")
def parser(tmp_path_factory):
    return ferry_parser(tmp_path_factory.mktemp("ferries"))


def best(parser, words, *forms):
    Scripted.forms[:] = forms
    return parser.parse([f"How many trips {words}?"])[0][0]


def marked(parser, question):
    linker = parser.pipeline.transforms["markers"].linker
    return linker.marked(question, linker.values_in(parser.database))


@pytest.mark.parametrize(
    ("words", "form", "restored"),
    [
        ("cost over -3", "fare > number0", "fare > -3"),
        ("cost over two million", "fare > number0", "fare > 2000000"),
        ("cost over $1.5M", "fare > number0", "fare > 1500000"),
        ("cost > 1 200", "fare > number0", "fare > 1200"),
        ("on 2 April 2023", "sailed = 'date0'", "sailed = '2023-04-02'"),
        ("on 2 April 2023", "paid = 'date0'", "paid = '02/04/2023'"),
        ("on 02/04/2023", "sailed = 'date0'", "sailed = '2023-04-02'"),  # `paid` shows that the day comes first
        ("in March 2023", "sailed = 'date0'", "sailed BETWEEN '2023-03-01' AND '2023-03-31'"),
        ("over Feb 2024", "sailed > 'date0'", "sailed > '2024-02-29'"),
        ("at most Feb 2024", "sailed <= 'date0'", "sailed <= '2024-02-29'"),
        ("over 2023", "sailed > 'number0%'", "sailed > '2023-12-31'"),
        ("in March 2023", "sailed LIKE 'date0'", "sailed LIKE '2023-03%'"),
        ("over 2 April 2023", "landed > 'date0'", "landed > '2023-04-02T23:59:59.999999'"),
        ("on 2 April 2023", "landed = 'date0'", "landed BETWEEN '2023-04-02' AND '2023-04-02T23:59:59.999999'"),
        ("in March 2023", "DATE(landed) = 'date0'", "DATE(landed) BETWEEN '2023-03-01' AND '2023-03-31'"),
        ("are sunk", "LOWER(state) IN ('x', 'trips_state0')", "LOWER(state) IN ('x', 'sunk')"),
        ("are docked", "state = 'trips_state0'", "state IN ('DOCKED', 'Docked')"),
        ("are not docked", "state != 'trips_state0'", "state NOT IN ('DOCKED', 'Docked')"),
        ("are docked", "state IN ('trips_state0', 'Sunk')", "state IN ('DOCKED', 'Docked', 'Sunk')"),
        ("with barrels", "cargo = 'trips_cargo0'", "cargo = 'Barrel'"),
        ("in may", "season = 'trips_season0'", "season = 'May'"),
        ("under flag no", "flag = 'trips_flag0'", "flag = 'NO'"),
    ],
)
def test_a_value_is_read_whole_and_written_as_its_column_stores_it(parser, words, form, restored):
    candidate = best(parser, words, form)
    assert SQL.tokens(candidate.form) == SQL.tokens(COUNT + restored) and candidate.confidence > 0.5


@pytest.mark.parametrize(
    ("words", "form", "value", "remark"),
    [
        ("under flag Slovakia", "flag = 'Slovakia'", "Slovakia", "lacks it"),
        ("under flag Sri Lanka", "flag = 'Sri'", "Sri Lanka", "lacks it"),
        ("under flag Equatorial Guinea", "flag = 'trips_flag0'", "Equatorial Guinea", "nearest value is Guinea"),
        ("of Tim Lund", "captain = 'trips_captain0'", "Tim Lund", "nearest value is Tom Lund"),
        ("of class B-", "class = 'trips_class0'", "B-", "nearest value is B+"),
        ("of class B", "class = 'trips_class0'", "B", "nearest value is B+"),
        ("with Pipe 2.5m", "cargo = 'trips_cargo0'", "Pipe 2.5m", "nearest value is Pipe 25m"),
        ("with Bin A-1-23", "cargo = 'trips_cargo0'", "Bin A-1-23", "nearest value is Bin A-12-3"),
        ("under flag Slovenya", "flag = 'trips_flag0'", "Slovenia", "corrected"),
        ("cost over 2.5m", "fare > number0", "2.5", "could also be 2500000"),
        ("on 31/02/2023", "fare > 0", None, "cannot be read"),
        ("of 2 April 2023", "paid > 'date0'", "2023-04-02", "do not sort"),
        ("of 2023", "paid LIKE 'number0%'", "2023", "do not sort"),
        ("with Bin Z-4", "cargo = 'Z'", "Bin Z-4", "lacks it"),
    ],
)
def test_a_value_that_is_absent_corrected_or_ambiguous_is_doubted_and_the_reply_says_why(
    parser, words, form, value, remark
):
    candidate = best(parser, words, form)
    [reading] = candidate.readings
    assert reading.value == value and remark in reading.remark and candidate.confidence < 0.5


@pytest.mark.parametrize(
    "question",
    ["May I count the trips?", "COUNT TRIPS WITH NO FARE", "Are there other trips?", "Is there a trip?", "The barrier"],
)
def test_an_ordinary_word_is_no_value(parser, question):
    assert marked(parser, question).entities == {}


def test_a_date_whose_day_and_month_nothing_settles_says_so(parser):
    linker = replace(parser.pipeline.transforms["markers"].linker, day_first=None)
    [alone] = linker.mentions("on 03/04/2023", {})
    settled, _ = linker.mentions("from 03/04/2023 to 04/25/2023", {})
    assert "2023-03-04" in alone.doubt.remark and (settled.values, settled.doubt) == ({"date": "2023-03-04"}, None)


def test_bare_bounds_are_kept_where_the_training_queries_have_them(parser):
    asked = [("Trips after 1 April 2023", f"{COUNT}landed > '2023-04-01'")]
    linker = learn_linker(asked, parser.database, parser.database.schema())
    assert as_stored(linker, asked[0][1], {}) == asked[0][1]
    assert parser.database.run(as_stored(linker, f"{COUNT}landed = '2023-04-01'", {})).rows == [(1,)]


@pytest.mark.parametrize("interval", ["INTERVAL '30 days'", "date('now', '-30 days')"])
def test_the_number_of_an_interval_is_marked(interval):
    hidden = with_markers(f"{COUNT}sailed > {interval}", {"number0": "30"}, {})
    assert with_values(hidden, {"number0": "7"}) == f"{COUNT}sailed > {interval.replace('30', '7')}"


def test_patterns_and_values_that_are_not_looked_up_follow_the_training_queries(parser):
    asked = [("With ines", f"{COUNT}captain LIKE '%ines%'"), ("Gold trips", f"{COUNT}cargo->>'tier' = 'gold'")]
    linker = learn_linker(asked, parser.database, parser.database.schema())
    assert as_stored(linker, f"{COUNT}cargo->>'tier' = 'Gold'", {}) == asked[1][1]
    patterns = ["%Olu%", "%Olu", "%Olu%Olu%", "2023%"]
    assert [is_garbled(f"{COUNT}captain LIKE '{pattern}'", linker) for pattern in patterns] == [
        False,
        True,
        True,
        False,
    ]


@given(st.decimals(-(10**6), 10**6, places=2))
def test_a_number_with_its_sign_becomes_one_marker_and_comes_back(number):
    form, values = f"{COUNT}fare < {number} AND id - 0.125 > 0.375", {"number0": str(number)}
    hidden = with_markers(form, values, {})
    assert hidden == f"{COUNT}fare < number0 AND id - 0.125 > 0.375" and with_values(hidden, values) == form


def test_only_a_typo_or_an_inflection_is_respelt():
    known = KnownWords.of(["which employee does not ship goods", "count each unit of the plan for $5"])
    text, readings = known.corrected("which employer doesn't want shipped godos, and cant pay €5")
    assert text == "which employer does not want ship goods, and can not pay euros 5"
    assert [(one.typed, one.value) for one in readings] == [("shipped", "ship"), ("godos", "goods"), ("€", "euros")]
    assert known.corrected("county united planes") == ("county united planes", [])


FROM = "origin = 'trips_goal0'"


@pytest.mark.parametrize(
    ("words", "form", "unexplained"),
    [
        ("from Dover", FROM, []),
        ("from Dover, please", FROM, []),
        ("that were free from Dover", f"fare = 0 AND {FROM}", []),
        ("not under flag Guinea", "flag != 'trips_flag0'", []),
        ("from Dover or Bergen", FROM, ["Bergen", "or"]),
        ("not under flag Guinea", "flag = 'trips_flag0'", ["not", "not under"]),
        ("from Dover yesterday", FROM, ["yesterday"]),
        ("that were free from Dover", FROM, ["free"]),
        ("to Dover", FROM, ["to"]),
        ("from Dover in order", f"{FROM} ORDER BY id", ["order"]),
        ("cost at most 9", "fare > number0", ["at most"]),
        ("cost up to 9", "fare > number0", ["up to"]),
        ("cost over 9%", "fare > number0", ["percent"]),
    ],
)
def test_a_form_that_omits_a_value_a_negation_or_a_word_is_doubted(parser, words, form, unexplained):
    candidate = best(parser, words, form)
    assert reply_to("", [candidate], None, None)["unexplained"] == unexplained
    assert (candidate.confidence < 0.5) == bool(unexplained)


def test_a_negation_that_nobody_asked_for_is_doubted_and_so_is_a_question_that_asks_nothing(parser):
    candidate = best(parser, "under flag Guinea", "flag != 'trips_flag0'")
    assert reply_to("", [candidate], None, None)["unasked"] == ["!="] and candidate.confidence < 0.5
    assert parser.parse(["Show me?"]) == [[]]
    Scripted.forms[:] = ["id > 0"]
    assert parser.parse(["Show me?"])[0][0].confidence < 0.5


def test_a_doubt_lowers_every_candidate(parser):
    Scripted.forms[:] = ["fare > number0", "fare >= number0", "fare = number0"]
    sure, doubted = parser.parse(["How many trips cost over 2.5?", "How many trips cost over 2.5m?"], n_best=3)
    assert len(sure) == 3
    assert [one.confidence for one in doubted] == pytest.approx([min(0.45, 0.45 * one.confidence) for one in sure])


def test_a_form_that_omits_nothing_overtakes_one_that_does(parser):
    assert best(parser, "to Dover", FROM, "goal = 'trips_goal0'").form == COUNT + "goal = 'Dover'"


def test_a_value_that_is_compared_with_itself_is_not_used(parser):
    assert best(parser, "from Dover", "'trips_goal0' = 'trips_goal0'", FROM).form == COUNT + "origin = 'Dover'"


def test_a_reply_says_what_was_read_even_if_it_declines(parser):
    candidates = [best(parser, "from dovre today", FROM)]
    declined, answered = (reply_to("?", candidates, least, parser.database) for least in (0.5, None))
    assert json.loads(format_reply(declined, True, False)[0]) == {
        "question": "?",
        "candidates": [],
        "values": [
            {
                "typed": "dovre",
                "value": "Dover",
                "taken_for": "trips.origin",
                "remark": "the database lacks it as typed, so it was corrected",
            }
        ],
        "unexplained": ["today"],
        "unasked": [],
    }
    assert format_reply(answered, False, False) == (
        "1",
        [
            'Read "dovre" as Dover (trips.origin): the database lacks it as typed, so it was corrected.',
            'The best parse does not account for "today".',
        ],
    )


def test_after_a_column_is_renamed_no_other_form_takes_its_place(tmp_path, caplog):
    parser, forms = ferry_parser(tmp_path), ("fare > number0", "id > number0")
    assert best(parser, "cost over 2", *forms).form == COUNT + "fare > 2"
    run_sql(tmp_path / "ferries.sqlite", "ALTER TABLE trips RENAME fare TO price")
    assert parser.parse(["How many trips cost over 2?"]) == [[]] and "no such column: fare" in caplog.text
    assert best(parser, "from Dover", FROM, "fare > 1").confidence > 0.5


def test_a_gold_query_that_asks_for_one_letter_case_of_several_is_pointed_out(parser):
    def checked(condition):
        dataset = Dataset(from_pairs([("Docked?", COUNT + condition)]), [], [], language="sql")
        return check_gold(dataset, parser.database.source)

    assert "'Docked' in several letter cases" in str(checked("state = 'Docked'"))
    assert not checked("state IN ('Docked', 'DOCKED', 'Sunk')").in_one_case


def test_a_description_keeps_a_date_that_cannot_be_read(parser):
    assert describe("from dover on 31/02/2023", None, parser.database, None).respelt == "from Dover on 31/02/2023"


def test_with_the_answer_as_objective_another_query_with_that_answer_is_right(parser):
    def prediction(gold, *forms):
        candidates = [Candidate(COUNT + form, -rank) for rank, form in enumerate(forms)]
        return Prediction("", COUNT + gold, candidates, language="sql", database=parser.database)

    worded_otherwise = [prediction(f"fare > {n}", f"NOT fare <= {n}", "id > 0") for n in range(40)]
    assert [gold_rank(worded_otherwise[0], objective) for objective in ("accuracy", "answer_accuracy")] == [0, 1]
    by_tree, by_answer = (
        cross_fitted(worded_otherwise, objective)[1][0].candidates[0].confidence
        for objective in ("accuracy", "answer_accuracy")
    )
    assert by_tree < 0.1 and by_answer > 0.9
    assert right_forms(prediction("id > 9", "id > 8"), "answer_accuracy") == set()  # both find nothing


def test_unanswerable_questions_teach_that_an_omission_matters(parser):
    Scripted.forms[:] = [FROM]
    held_out = from_pairs(
        (f"How many trips from {port}{mark}", f"{COUNT}origin = '{port}'") for port in PORTS * 10 for mark in "?."
    )
    unranked = replace(parser, ranking=None)
    made = predict_unanswerable(unranked, held_out, parser.database)
    assert len(made) > 10 and not {prediction.question for prediction in made} & {one.question for one in held_out}
    paraphrases = [replace(example, question=example.question.replace("trips", "voyages")) for example in held_out[:6]]
    dev = unranked.predict(held_out + paraphrases, parser.database)
    with_made, without = (cross_fitted(dev, unanswerable=given)[0].calibration.weights for given in (made, ()))
    unknown_words = -3
    assert with_made[unknown_words] > without[unknown_words] + 1
