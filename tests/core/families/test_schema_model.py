"""The Transformer that reads the schema: its decoding, its checkpoints, and what it carries to a new database."""

import io
import json

import pytest
import torch

from semparse_core import TrialConfig
from semparse_core.base.content import whole
from semparse_core.data.examples import Example
from semparse_core.families.contract import Parent, Task
from semparse_core.families.transformer.schema.batches import MATCHES, as_if_reworded, pack_graphs
from semparse_core.families.transformer.schema.nodes import Relation
from semparse_core.neural.batching import pack_batch
from semparse_core.sql.folder import SqlFolder
from semparse_core.transforms.pipeline import Pipeline
from semparse_core.transforms.schema_linking import SchemaLinking
from tests.support.invented import write_small_databases
from tests.support.tiny_models import write_tiny_model
from tests.support.travel import linked, write_travel

MODEL = {
    "reads_schema": True,
    "width": 32,
    "blocks": 2,
    "heads": 4,
    "dropout": 0.05,
    "word_dropout": 0.05,
    "norm": "pre",
}
TRAINING = {"optimiser": "muon", "learning_rate": 8e-3, "batch_size": 12, "max_epochs": 30, "warmup_steps": 10}


@pytest.fixture(scope="module")
def examples(tmp_path_factory):
    """For each small database: its questions as prepared, with their queries."""
    folder = tmp_path_factory.mktemp("databases")
    write_small_databases(folder)
    rows = json.loads((folder / "questions.json").read_text())
    asked = [Example(row["question"], database=row["db_id"]) for row in rows]
    prepared = Pipeline({"schema_linking": SchemaLinking()}).prepare(asked, SqlFolder(folder / "database"))
    by_database = {}
    for row, question in zip(rows, prepared, strict=True):
        by_database.setdefault(row["db_id"], []).append((question, row["query"]))
    return by_database


def learner_of(pairs, parents=None, training=None, **model):
    config = TrialConfig.model_validate({"model": MODEL | model, "training": TRAINING | (training or {})})
    task = Task(
        [(question.text, question.model_form(query)) for question, query in pairs], language="sql", parents=parents
    )
    return config, config.model.learner(task, config.training, 1, "cpu")


def saved(learner):
    return {name: whole(content) for name, content in learner.save().items()}.__getitem__


@pytest.fixture(scope="module")
def trained(examples):
    config, learner = learner_of(examples["zoo"] + examples["fleet"])
    for _ in range(config.training.max_epochs):
        learner.train_epoch()
    return config, learner


def test_it_answers_questions_about_a_database_that_it_never_saw(trained, examples):
    config, learner = trained
    parses = learner.parse([question.text for question, _ in examples["orchard"]], config.decoding, 1)
    pairs = zip(examples["orchard"], parses, strict=True)
    assert sum(best.form == question.model_form(query) for (question, query), [best] in pairs) >= 32


def test_beam_search_scores_a_form_as_training_does_whatever_shares_its_batch(trained, examples, tmp_path):
    config, learner = trained
    texts = [examples["orchard"][2][0].text, linked("Which female has a seat in 1A?", write_travel(tmp_path)).text]
    network = learner.network
    for text, candidates in zip(texts, learner.parse(texts, config.decoding, 4), strict=True):
        assert len(candidates) == 4
        for candidate in candidates:
            batch = pack_batch([learner.codec.encode_example(text, candidate.form)], "cpu", network.pack_questions)
            pointed = network.one_hot_nodes(batch.previous[None], len(batch.questions.ids))
            with torch.no_grad():
                actions = network.teacher_forced_actions(
                    batch, network.encode(batch.questions, batch.questions.ids), pointed
                )
            assert actions.gather(1, batch.gold[:, None]).sum().item() == pytest.approx(candidate.score, abs=1e-3)


def test_a_child_with_new_words_and_tokens_starts_with_its_parents_best_forms(trained, examples):
    config, parent = trained
    question, _ = examples["orchard"][0]
    new = [*examples["orchard"], (question, "SELECT LOWER(name) FROM tree")]
    _, child = learner_of(new, {"p": Parent(config.model, saved(parent))}, start_from="p")
    assert (
        "tree" in set(child.codec.source_words) - set(parent.codec.source_words)
        and "LOWER" in child.codec.target_tokens
    )
    texts = [question.text for question, _ in examples["orchard"]]
    forms = [[best.form for [best] in model.parse(texts, config.decoding, 1)] for model in (parent, child)]
    assert forms[0] == forms[1]


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_with_an_encoder_it_resumes_exactly_and_neither_its_checkpoint_nor_its_child_needs_a_hub(
    examples, tmp_path, precision
):
    encoder, pairs = write_tiny_model(tmp_path / "bert", "bert"), examples["zoo"][:12]
    config, learner = learner_of(pairs, training={"precision": precision}, encoder=encoder)
    _, resumed = learner_of(pairs, training={"precision": precision}, encoder=encoder)
    learner.train_epoch()
    resumed.restore(io.BytesIO(whole(learner.snapshot())))
    assert resumed.train_epoch() == learner.train_epoch()

    (tmp_path / "bert").rename(tmp_path / "gone")
    child_config, child = learner_of(
        pairs, {"p": Parent(config.model, saved(learner))}, encoder=encoder, start_from="p"
    )
    child_config.model.check_hub_models()
    assert (
        child.parameter_count
        == learner.parameter_count
        > sum(weight.numel() for weight in learner.network.parameters())
    )
    texts = [question.text for question, _ in examples["fleet"][:3]]
    parses = [model.parse(texts, config.decoding, 2) for model in (learner, config.model.load(saved(learner), "cpu"))]
    ours, theirs = ([(found.form, found.score) for candidates in parse for found in candidates] for parse in parses)
    assert theirs == [(form, pytest.approx(score, abs=1e-2)) for form, score in ours]


@pytest.mark.parametrize(
    ("section", "key", "value"),
    [("model", "rerankers", ["matching"]), ("model", "grammar", True), ("training", "synthetic_pairs", 10)],
)
def test_settings_that_work_on_text_are_refused(section, key, value):
    sections = {"model": dict(MODEL), "training": {}}
    sections[section][key] = value
    with pytest.raises(ValueError, match=f"{section}.{key} does not work with model.reads_schema"):
        TrialConfig.model_validate(sections)


def test_rewording_in_training_weakens_matches_both_ways_and_leaves_all_other_relations(trained, tmp_path):
    question = trained[1].codec.encode_question(linked("show the price and the city", write_travel(tmp_path)).text)
    before, graphs = (pack_graphs([question], "cpu") for _ in range(2))
    after = as_if_reworded(graphs, 0.9).relations
    assert before.relations[..., Relation.WHOLE_NAME].any() and not after[..., Relation.WHOLE_NAME].any()
    assert after[..., : MATCHES.start].equal(before.relations[..., : MATCHES.start])
