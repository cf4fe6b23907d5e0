"""Without a database, a number or date that a model copies from a question reaches the form whole."""

import random
import re

import pytest

from semparse_core import TrialConfig, load_parser
from semparse_core.base.storage import Folder
from semparse_core.data.examples import Example, from_pairs
from semparse_core.data.notation import learn_notation
from semparse_core.parsing.ranking import Ranking
from semparse_core.runs.fold_learners import FoldLearners
from semparse_core.runs.trial_data import TrialData
from semparse_core.transforms.anonymisation import Anonymiser
from semparse_core.transforms.anonymisation.lexicon import Entry
from semparse_core.transforms.contract import TrainingData
from semparse_core.transforms.pipeline import Pipeline, fit_transforms
from semparse_core.transforms.quantities import Quantities
from tests.support.toy import toy_config

FORMS = {
    "lambda": "( lambda $0 ( {} ( weight $0 ) {}:i ) )",
    "funql": "answer({}({}))",
    "prolog": "answer(A,(weight(A,B),{}(B,{})))",
    "sexpr": "({} weight {})",
    "sql": "SELECT id FROM parcels WHERE {}(weight, {})",
}
TYPED = {
    ".5": "0.5",
    "1,200": "1200",
    "-18": "-18",
    "minus four": "-4",
    "2 million": "2000000",
    "two hundred": "200",
    "450.5kg": "450.5",
    "$1.5M": "1500000",
}


def plain_examples(language, count=10):
    numbers = random.Random(0).sample(range(2, 900), count)
    return [
        (f"parcels {word} {number}{ending}", FORMS[language].format(symbol, number))
        for row, number in enumerate(numbers)
        for word, symbol in [("over", "gt") if row % 2 else ("below", "lt")]
        for ending in [("", " kg", " please")[row % 3]]
    ]


def prepare(examples, language, question, **data):
    fitted = fit_transforms(["quantities"], from_pairs(examples), TrainingData(examples, language, **data))
    transforms = {name: Quantities.load(transform.save()) for name, transform in fitted.transforms.items()}
    return Pipeline(transforms).prepare([Example(question)])[0]


@pytest.mark.parametrize("language", FORMS)
@pytest.mark.parametrize(("typed", "value"), TYPED.items())
def test_the_model_is_shown_one_plain_number_and_the_form_gets_the_value(language, typed, value):
    examples = plain_examples(language)
    prepared = prepare(examples, language, f"parcels over {typed}")
    [shown] = [word for word in learn_notation(examples, language).words(prepared.text) if re.match(r"\$?\d", word)]
    assert re.fullmatch(r"\d+(\.\d+)?", shown)
    gold, copied = FORMS[language].format("gt", value), FORMS[language].replace(":i", "").format("gt", shown)
    assert prepared.model_form(gold) == copied
    assert prepared.restored(copied) == gold


@pytest.mark.parametrize(
    ("language", "question", "gold", "learned"),
    [
        ("sql", "Ocean's Eleven over two", "f('Ocean''s Eleven', 2)", "f('Ocean''s 11', 2)"),
        ("sql", "the film Seven", "f('%Seven%')", "f('%7%')"),
        ("sql", "two seats in room 2", "f(2, 'room 2')", "f(2, 'room 2')"),
        ("sql", "a 5kg bag over 1,000", "f('5kg bag', 1000)", "f('5 kg bag', 1000)"),
        ("sql", "the top 1 from -1 to 1", "f(1, -1, 1)", "f(1, 9001, 1)"),
        ("funql", "Three Rivers over three", "f(city(three rivers),3)", "f(city(3 rivers),3)"),
        ("lambda", "over one", "( lambda $1 ( f $1 1:i ) )", "( lambda $1 ( f $1 1 ) )"),
    ],
)
def test_names_variables_and_other_numbers_stay_as_they_are(language, question, gold, learned):
    prepared = prepare(plain_examples(language), language, question)
    assert prepared.model_form(gold) == learned
    assert prepared.restored(learned) == gold


def test_what_is_ambiguous_or_unreadable_is_doubted_unless_training_had_it():
    examples = [*plain_examples("funql"), ("open 24/7", "always(open)")]
    readings = prepare(examples, "funql", "open 24/7, ten, 2.5m or 1,20,0").question.readings
    found = [(reading.typed, reading.value, reading.chance) for reading in readings]
    assert found == [("ten", "10", 1), ("2.5m", "2.5", 0.45), ("1,20,0", None, 0.1)]


def test_a_sign_never_begins_a_comment():
    assert prepare(plain_examples("sql"), "sql", "below -5").restored("SELECT a-9001") == "SELECT a- -5"


@pytest.mark.parametrize(
    ("examples", "question", "expected"),
    [
        ([("after 2021-01-30", "f('2021-01-30')")], "after Nov 20th, 2023", "after 2023-11-20"),
        ([("after 30 Jan 2021", "f('01/30/2021')")], "after 2023-11-20", "after 11/20/2023"),
        ([("after 30 Jan 2021", "f(20210130)")], "after 2023-11-20", "after 20231120"),
        ([("after 01/02/2021", "f('2021-01-02')")], "after 03/04/2023", "after 2023-03-04"),
        ([("after 30 Jan 2021", "f(2021, 1, 30)")], "after 5 May 2023", "after 5 May 2023"),
        ([("at 09:30", "f('09:30:00')")], "at 5 pm", "at 17:00:00"),
        ([("over 3", "f(3)"), ("over 2 million", "f(million(2))")], "ten to 5 million", "10 to 5 million"),
        ([("over 3", "f(3)"), ("over 4", "f(4)")], "the third on 5 May 2023", "the third on 5 May 2023"),
        ([("two", "f(2)"), ("six", "f(6)"), ("one stop", "f(direct)")], "ten, one stop", "10, one stop"),
        ([("over $3", "f(3)")], "over $2k or £3k", "over $2000 or 3000"),
        ([("the top 3", "f(top)")], "over two", "over two"),
    ],
)
def test_only_what_the_forms_take_over_is_respelt_and_as_they_write_it(examples, question, expected):
    assert prepare(examples, "funql", question).text == expected


def test_quoted_and_decimal_numbers_are_written_as_in_the_examples():
    assert prepare([("over 3", "f('3')")], "sql", "over minus two").restored("f('9001')") == "f('-2')"
    assert prepare([("over 3", "f(3.0)")], "sql", "ten to .5").restored("f(10, 0.5)") == "f(10.0, 0.5)"
    mixed = [("over 3", "f(3.0)"), ("over 4", "f(4.0)"), ("top 5", "top(5)")]
    assert prepare(mixed, "sql", "top ten").restored("top(10)") == "top(10)"


def test_it_leaves_alone_a_lexicon_s_names_top_s_words_and_a_database_s_questions():
    lexicon = Anonymiser([Entry("three rivers", "three_rivers", "city")], stem=False)
    assert prepare(plain_examples("funql"), "funql", "three rivers, ten", lexicon=lexicon).text == "three rivers, 10"
    assert prepare([("wait 5", "[IN:WAIT [SL:TIME 5 ] ]")], "top", "wait ten").text == "wait ten"
    assert prepare(plain_examples("sql"), "sql", "over ten", database=object()).text == "over ten"


def test_only_a_neural_family_has_it_by_default_and_a_data_set_can_refuse_it():
    def names(config, **data):
        return list(TrialData(from_pairs(plain_examples("sexpr")), None, **data).task(config)[1].transforms)

    assert names(toy_config()) == ["quantities"]
    assert names(toy_config(), transforms={"quantities": False}) == []
    assert names(TrialConfig.model_validate({"model": {"family": "zc07"}})) == []


@pytest.mark.slow
@pytest.mark.parametrize("language", ["lambda", "prolog"])
def test_a_model_that_saw_only_plain_numbers_copies_any_whole(language, tmp_path):
    config = toy_config(model={"copy": True, "word_dropout": 0.1}, training={"max_epochs": 15})
    data = TrialData(from_pairs(plain_examples(language, 120)), None, language=language)
    learners = FoldLearners(config, 0, data, "cpu")
    for _ in range(config.training.max_epochs):
        learners.train_epoch()
    for name, content in learners.checkpoint_files(Ranking()).items():
        Folder.at(tmp_path).write(name, content)
    parses = load_parser(tmp_path).parse([f"parcels over {typed}" for typed in TYPED])
    assert [best.form for [best] in parses] == [FORMS[language].format("gt", value) for value in TYPED.values()]
