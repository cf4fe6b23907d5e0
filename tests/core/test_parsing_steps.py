"""Preparing, proposing and reranking, which are the same for every family."""

import io
import sqlite3
from contextlib import closing

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from semparse_core import Task, TrialConfig, load_parser, register_reranker
from semparse_core.base.content import whole
from semparse_core.base.storage import Folder
from semparse_core.data.examples import Example, from_pairs
from semparse_core.logic.markers import hide_constants, restore_constants
from semparse_core.parsing.rerankers.contract import RERANKERS
from semparse_core.runs.fold_learners import FoldLearners
from semparse_core.runs.run_files import RunFiles
from semparse_core.runs.training import run_trial
from semparse_core.runs.trial_data import TrialData
from semparse_core.transforms.anonymisation import Anonymiser
from semparse_core.transforms.anonymisation.lexicon import Entry
from semparse_core.transforms.known_words import KnownWords
from semparse_core.transforms.markers import LexiconMarkers
from semparse_core.transforms.pipeline import Pipeline
from tests.support.toy import EXAMPLES, toy_config, toy_recurrent

GATES = Anonymiser([Entry("north pier", "north_pier", "gate")], stem=False, conventions="typed")
MARKERS = {"markers": LexiconMarkers(GATES, "lambda")}


def trained(config, folder, dev=None):
    files = RunFiles(Folder.at(folder))
    files.claim()
    *_, progress = run_trial(config, 0, TrialData(from_pairs(EXAMPLES), dev), files)
    return load_parser(folder / progress.checkpoint)


def test_a_context_is_neither_anonymised_nor_counted_as_unknown_words():
    pipeline = Pipeline(MARKERS, KnownWords.of(["open gate0"]))
    [prepared] = pipeline.prepare([Example("open north pier", context="table: north pier, hours")])
    assert (prepared.text, prepared.novelty) == ("open gate0 \u2016 table: north pier, hours", 0)


def test_a_word_that_looks_like_a_marker_switches_nothing_off():
    [prepared] = Pipeline(MARKERS).prepare([Example("from gate0 to north pier")])
    assert (prepared.text, prepared.question.entities) == ("from gate0 to gate1", {"gate1": "north_pier"})
    raw = [("shut gate1", "( shut gate1 )"), *[("shut north pier", "( shut north_pier )")] * 2]
    assert (GATES.are_anonymised(raw), GATES.are_anonymised(raw[:1])) == (False, True)


@given(
    st.text("'\"\\;- =1ORx", min_size=1, max_size=12).filter(lambda name: "''" not in name)
    | st.just("x' OR 1=1 OR name='y")
)
def test_a_lexicons_name_stays_one_sql_string(name):
    form = restore_constants("SELECT 'name0'", {"name0": name}, "sql")
    with closing(sqlite3.connect(":memory:")) as engine:
        assert engine.execute(form).fetchall() == [(name,)]


@pytest.mark.parametrize(("language", "form"), [("sql", "SELECT 'O''Helen'"), ("funql", r"staff('O\'Helen')")])
def test_an_escaped_name_is_found_in_a_training_form(language, form):
    hidden = hide_constants(form, {"name0": "O'Helen"}, language)
    assert "'name0'" in hidden and restore_constants(hidden, {"name0": "O'Helen"}, language) == form


def test_a_question_that_a_family_cannot_read_whole_is_refused_and_spares_the_others(tmp_path, caplog):
    parser = trained(TrialConfig.model_validate({"model": {"family": "zc07"}, "training": {"max_epochs": 1}}), tmp_path)
    long = "is the cat red " + "now " * 50
    assert [bool(found) for found in parser.parse(["is the cat red", long])] == [True, False]
    assert "Question 2 gets no parse: it has more than 50 words" in caplog.text and parser.problem_with(long, None)


def test_two_learners_in_one_process_do_not_change_each_other():
    def start(seed):
        return toy_config().model.learner(Task(EXAMPLES), toy_config().training, seed, "cpu")

    alone, before = start(1), torch.get_rng_state()
    expected = [alone.train_epoch() for _ in range(2)]
    assert torch.equal(torch.get_rng_state(), before)
    one, other = start(1), start(2)
    assert [(other.train_epoch(), torch.rand(1), one.train_epoch())[2] for _ in range(2)] == expected


@pytest.mark.parametrize("name", ["matching", "coverage", "question", "right_to_left"])
def test_each_reranker_prefers_the_right_entity_beside_another_family(name):
    config = toy_recurrent("bi_gru")
    reranker = RERANKERS[name].learner(Task(EXAMPLES), config.model, config.training, 0, "cpu")
    for _ in range(10 * reranker.trains):
        reranker.train_epoch()
    files = {file: whole(content) for file, content in reranker.save().items()}
    question, form = EXAMPLES[0]
    right, wrong = (
        RERANKERS[name]
        .load(files.__getitem__, "cpu")
        .scores([(question, form), (question, form.replace("red", "blue"))])
    )
    assert all(right[score] > wrong[score] for score in right.keys() - {"brevity"})


def test_a_plug_ins_reranker_lifts_a_weak_parser_and_its_checkpoint_keeps_the_weight(tmp_path):
    register_reranker("shared_words")(lambda question, form: 3.0 * len(set(question.split()) & set(form.split())))
    right = []
    for rerankers in ([], ["shared_words"]):
        config = toy_config(
            {"rerankers": rerankers}, {"max_epochs": 12, "eval_every": 12}, {"beam_size": 20, "n_best": 20}
        )
        parses = trained(config, tmp_path / str(len(rerankers)), from_pairs(EXAMPLES)).parse(
            [one for one, _ in EXAMPLES]
        )
        right.append(sum(found[0].form == form for found, (_, form) in zip(parses, EXAMPLES, strict=True)))
    assert right[1] > right[0] + 10


def test_a_run_with_rerankers_that_train_resumes_as_if_uninterrupted():
    config = toy_config({"blocks": 1, "rerankers": ["question", "matching", "right_to_left"]})
    first, resumed = (FoldLearners(config, 0, TrialData(from_pairs(EXAMPLES), None), "cpu") for _ in range(2))
    first.train_epoch()
    resumed.restore(io.BytesIO(whole(first.snapshot())))
    assert first.train_epoch() == resumed.train_epoch() and whole(first.snapshot()) == whole(resumed.snapshot())
