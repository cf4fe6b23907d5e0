"""Study files, stored settings and the command line that name a key which has been removed."""

from typing import Literal

import pytest

from orchestrator.study.planner import Request, StudyPlanner
from semparse_core import BaseTraining, InputError, ModelConfig, Task, TrialConfig
from semparse_core.families.contract import FAMILIES
from semparse_core.neural import trainer
from semparse_core.parsing.migrations.settings import current_config, current_values, lost_settings
from tests.support.scripted import drain, launch, scripted
from tests.support.toy import EXAMPLES, toy_config


def plan_of(version, *assignments, **settings):
    study = {"version": version, "datasets": ["demo"], "model.family": "transformer", "model.width": 64, **settings}
    return StudyPlanner(Request(study, name="old", assignments=assignments)).plan("cpu")


@pytest.mark.parametrize(
    "settings",
    [
        {"training.bucket_batches": 1, "training.average_epochs": 0, "training.clip_norm": 1.0},
        {"search.space.model.width": [32, 128], "training.bucket_batches": 1},
    ],
)
def test_an_old_file_that_asks_for_what_happens_anyway_gets_no_warning(settings):
    plan = plan_of(3, **settings)
    assert not plan.notes and "training.bucket_batches" not in plan.searches[0].settings


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"training.average_epochs": 10}, "its value 10 is ignored. Weights are never averaged"),
        ({"training.bucket_batches": 8}, "its value 8 is ignored"),
        ({"search.space.training.clip_norm": [1.0, 5.0]}, "it is not searched"),
    ],
)
def test_an_old_file_is_told_of_a_value_that_cannot_be_honoured(settings, said):
    (note,) = plan_of(3, **settings).notes
    assert said in note


def test_a_present_file_and_the_command_line_are_refused_with_the_remedy():
    with pytest.raises(InputError, match=r"'training\.bucket_batches' is no longer a setting\..* Remove the key"):
        plan_of(4, **{"training.bucket_batches": 1})
    with pytest.raises(InputError, match=r"--set .* Write 'training\.transforms\.sql_aliases' instead"):
        plan_of(3, "training.plain_sql=true")
    with pytest.raises(InputError, match=r"Did you mean 'decoding\.beam_size'"):  # the Transformer never had this one
        plan_of(3, **{"training.beam_size": 3})


@pytest.mark.parametrize(
    ("version", "decoding", "kept"),
    [
        (3, {"beam_size": 10}, 5),
        (3, {"beam_size": 10, "n_best": 7}, 7),
        (3, {"beam_size": 3}, 3),
        (4, {"beam_size": 10}, 10),
    ],
)
def test_the_whole_beam_is_kept_except_where_old_settings_meant_fewer(version, decoding, kept):
    assert plan_of(version, decoding=decoding).searches[0].first_config.decoding.candidates_kept == kept


def test_a_stored_checkpoint_keeps_its_number_of_candidates():
    stored = {"model": {"family": "transformer"}, "decoding": {"beam_size": 10, "n_best": 5}}
    assert TrialConfig.model_validate(current_config(stored)).decoding.candidates_kept == 5


def test_a_plugins_own_key_of_a_removed_name_stays(monkeypatch):
    class ClippedTraining(BaseTraining):
        clip_norm: float = 3.0

    class Clipped(ModelConfig):
        training_class = ClippedTraining
        family: Literal["clipped"] = "clipped"

    settings, values = {"model.family": "clipped"}, {"training.clip_norm": 2.0}
    assert current_values(values, settings) == values  # before the plug-in is loaded
    monkeypatch.setitem(FAMILIES._items, "clipped", Clipped)
    monkeypatch.setitem(FAMILIES._modules, "clipped", __name__)
    assert current_values(values, settings) == values and not lost_settings(settings | values, {})
    assert current_values(values, {"model.family": "seq2seq"}) == {}


@pytest.mark.parametrize(
    "family", ["transformer", "pretrained", "bi_gru", "seq2seq", "seq2tree", "coarse_to_fine", "asn"]
)
def test_the_migration_knows_each_familys_constants(family):
    training = FAMILIES[family].training_class
    settings = {"training.clip_norm": training.clip_norm, "training.decay_from_epoch": training.decay_from_epoch}
    assert not lost_settings({"model.family": family, **settings}, {})


def test_even_a_wide_transformer_trains_on_batches_of_mixed_lengths(monkeypatch):
    pools = []
    monkeypatch.setattr(trainer, "bucketed_batches", lambda lengths, size, pool: pools.append(pool) or [])
    config = toy_config({"width": 512, "blocks": 1, "feed_forward_ratio": 1})
    config.model.learner(Task(EXAMPLES), config.training, 0, "cpu").train_epoch()
    assert pools == [1]
    assert not lost_settings({"model.width": 512, "training.bucket_batches": 1}, {})


def test_an_old_files_own_n_best_stays_when_the_beam_is_widened():
    plan = plan_of(3, "decoding.beam_size=20", **{"decoding.beam_size": 10, "decoding.n_best": 10})
    assert plan.searches[0].first_config.decoding.candidates_kept == 10


def test_naming_the_whole_beam_as_n_best_is_no_change_of_a_search(workspace):
    drain(launch("search.trials=1", "final.seeds=0", "decoding.beam_size=3"), scripted(lambda _: [0.5]))
    assert launch("search.trials=2", "decoding.beam_size=3", "decoding.n_best=3").next_job("ticket")


@pytest.mark.parametrize(
    ("assignment", "remedy"),
    [("search.start_from=earlier", "search.settings_from"), ("model.family=t5", "now called 'pretrained'")],
)
def test_a_former_name_on_the_command_line_is_told_its_present_one(assignment, remedy):
    with pytest.raises(InputError, match=remedy):
        plan_of(4, assignment)
