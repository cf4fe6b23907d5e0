"""The augmenters: what the built-in ones draw for a seed, and how several are run together."""

import hashlib
import json

import pytest

from semparse_core import InputError, TrialConfig
from semparse_core.augment import Augmenter, Grounding, TrainingSet, augmented, register_augmenter
from semparse_core.augment.synthesis.augmenter import pairs_with_synthesis
from semparse_core.base.config import BaseTraining, TrainingConfig
from semparse_core.sql.aliases import plain_sql
from semparse_core.sql.executor import SqlDatabase
from semparse_core.sql.linker_training import learn_linker
from semparse_core.sql.linking import NO_VALUES, ValueLinker
from semparse_core.sql.markers import with_markers
from semparse_core.sql.schema import Schema
from tests.support.composing import command_examples, film_examples
from tests.support.shop import EXAMPLES, run_sql, write_shop


@register_augmenter("test_shouting")
class Shouting(Augmenter):
    each_epoch = True

    def draw(self, examples, seed):
        return [(question.upper(), form) for question, form in examples]


@register_augmenter("test_dropping")
class Dropping(Augmenter):
    each_epoch = True

    def draw(self, examples, seed):
        return examples[1:]


def digest(pairs):
    return hashlib.sha256(json.dumps(pairs).encode()).hexdigest()[:16]


def synthesised(path, count, context=""):
    database = SqlDatabase(path)
    linker = learn_linker(EXAMPLES, database, Schema.read(path))

    def prepared(row, values=NO_VALUES):
        question, form = EXAMPLES[row]
        marked = linker.marked(question, values)
        form = plain_sql(form) if count else form
        return marked.question + context, with_markers(form, marked.entities, linker.kind_of_column)

    examples = [prepared(row, linker.values_in(database)) for row in range(len(EXAMPLES))]
    return augmented(examples, "sql", BaseTraining(synthetic_pairs=count), 3, Grounding(database, linker, prepared))


@pytest.mark.parametrize(
    ("language", "phrases", "recorded"),
    [
        ("funql", 0.0, "1783dfef31143d82"),
        ("funql", 0.5, "fbcc55ab5479266b"),
        ("tokens", 0.0, "3aa1d4ccac906241"),
        ("tokens", 0.5, "4728028c1be3b642"),
    ],
)
def test_recombination_draws_the_recorded_pairs(language, phrases, recorded):
    examples = film_examples(200) if language == "funql" else command_examples()[0]
    data = TrainingSet(examples, language, TrainingConfig(recombine_words=0.5, recombine_phrases=phrases))
    assert digest([data.draw(seed) for seed in (0, 1)]) == recorded


@pytest.mark.parametrize(("count", "recorded"), [(0, "1e09bfec5e481b46"), (400, "add38aebfc0ce32c")])
def test_synthesis_draws_the_recorded_pairs(tmp_path, count, recorded):
    assert digest(synthesised(write_shop(tmp_path), count)) == recorded


def test_a_context_changes_no_synthetic_question_and_follows_each(tmp_path):
    path, context = write_shop(tmp_path), " \u2016 for the shop"
    expected = [(question + context, form) for question, form in synthesised(path, 50)]
    assert synthesised(path, 50, context) == expected


def test_the_examples_stand_in_for_the_pairs_that_a_schema_cannot_give(tmp_path):
    run_sql(path := tmp_path / "empty.sqlite", "CREATE TABLE course (credits)")
    database, examples = SqlDatabase(path), [("Show the credits", "SELECT credits FROM course")]
    grounding = Grounding(database, ValueLinker.of_schema(database, Schema.read(path)), examples.__getitem__)
    pairs = augmented(examples, "sql", BaseTraining(synthetic_pairs=20), 0, grounding)
    assert set(pairs) == set(examples) and len(pairs) >= pairs_with_synthesis(1, 20) == 30


def test_a_further_augmenter_gets_what_recombination_drew():
    examples, training = film_examples(60), TrainingConfig(recombine_words=0.5)
    recombined = TrainingSet(examples, "funql", training).draw(4)
    both = training.model_copy(update={"augmenters": {"test_shouting": True, "test_dropping": False}})
    assert TrainingSet(examples, "funql", both).draw(4) == [(question.upper(), form) for question, form in recombined]
    assert augmented(examples, "funql", both, 4) == examples


def test_an_epoch_keeps_its_size():
    with pytest.raises(InputError, match="Dropping returned 4 pairs for 5 examples"):
        TrainingSet(film_examples(5), "funql", TrainingConfig(augmenters={"test_dropping": True})).draw(0)


@pytest.mark.parametrize(
    ("family", "name", "message"),
    [
        ("transformer", "shouting", "not a training augmenter"),
        ("transformer", "recombination", "Switch it on with training.recombine_words"),
        ("zc07", "test_shouting", "needs a neural family"),
    ],
)
def test_an_augmenter_that_would_have_no_effect_is_refused(family, name, message):
    with pytest.raises(ValueError, match=message):
        TrialConfig.model_validate({"model": {"family": family}, "training": {"augmenters": [name]}})
