"""A study that extends a built-in one, and the settings that a plug-in's Transformer starts from."""

from pathlib import Path

import pytest

from orchestrator import InputError, open_study
from orchestrator.execution.worker import run_job
from orchestrator.study import source
from orchestrator.study.planner import Request, StudyPlanner
from orchestrator.study.resuming import plan_values
from tests.support.documented_plugins import save_documented_files
from tests.support.scripted import drain, launch

BASELINE = {"model.family": "transformer"}
GATED = {"model.family": "gated"}


@pytest.fixture(autouse=True)
def documented_files(workspace):
    save_documented_files(".")


def searches(study, profile="cpu"):
    return StudyPlanner(Request(study, profile=profile)).plan(profile).searches


@pytest.mark.parametrize("profile", ["cpu", "gpu", "published"])
def test_a_file_that_only_extends_a_study_plans_the_same_searches(profile):
    ours, theirs = searches({"extends": "geo_query"}, profile), searches("geo_query", profile)
    assert list(map(plan_values, ours)) == list(map(plan_values, theirs))
    assert [(search.dataset, search.search, search.final) for search in ours] == [
        (search.dataset, search.search, search.final) for search in theirs
    ]


def test_the_file_wins_over_the_extended_studys_profile_and_can_take_things_out():
    changes = {"model.width": 48, "model.blocks": 2, "search.space.model.dropout": None, "model.rerankers": []}
    (search,) = searches({"extends": "geo_query", "datasets": ["demo"], **changes})
    model = search.first_config.model
    assert (search.dataset, model.width, model.blocks, model.reranker_names) == ("demo", 48, 2, [])
    assert model.copies and "model.heads" in search.space
    assert not search.space.keys() & {"model.blocks", "model.dropout"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("extends: geo_qery", "line 1: .*Did you mean 'geo_query'"),
        ("extends: ablation", "line 1: .*several variants"),
        ("extends: demo\nversion: 3", "line 2: .*version: 4"),
    ],
)
def test_a_study_that_cannot_be_extended_is_refused(text, message):
    Path("mine.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        searches("mine.yaml")


def test_a_begun_search_keeps_the_extended_values_but_not_over_the_users_own(monkeypatch):
    built_in = Path("base.yaml")
    built_in.write_text(
        "version: 4\ndatasets: [demo]\nmodel: {width: 8, blocks: 1, rerankers: [matching]}\n"
        "training.max_epochs: 1\ntrain_fraction: 0.05\nsearch.trials: 1\nfinal.seeds: 0\n"
        "search.space.model.heads: [1, 2]\n"
    )
    monkeypatch.setattr(source, "built_in_studies", lambda: {"base": built_in})
    Path("mine.yaml").write_text("extends: base\n")
    drain(launch(study="mine.yaml"), run_job)
    built_in.write_text(built_in.read_text().replace("width: 8", "width: 16"))
    (job,) = drain(launch("search.trials=2", study="mine.yaml"), run_job)
    assert job.config["model"]["width"] == 8
    Path("mine.yaml").write_text("extends: base\nmodel.rerankers: []\n")
    with pytest.raises(InputError, match="rerankers"):
        launch(study="mine.yaml")


@pytest.mark.parametrize(
    ("study", "width"),
    [
        ({"version": 4, "variants": {"baseline": {}, "gated": GATED}}, 64),
        ({"version": 4, **BASELINE, "variants": {"baseline": {}, "gated": GATED}}, 1024),
        ({"version": 4, "variants": {"baseline": BASELINE, "gated": GATED}}, 1024),
        ({"variants": {"baseline": {}, "gated": GATED}}, 1024),
        ({"extends": "demo", "variants": {"baseline": {}, "gated": GATED}}, 32),
    ],
)
def test_a_plug_in_differs_from_its_baseline_only_in_the_plug_in(study, width):
    baseline, gated = searches({"datasets": ["demo"], "plugins": ["gated.py"], **study})
    assert plan_values(gated) == plan_values(baseline) | GATED | {"model.gate": "silu"}
    assert gated.settings["model.width"] == width


def test_a_plug_ins_key_without_its_family_names_the_family():
    with pytest.raises(InputError, match=r"set `model\.family: gated`"):
        searches({"datasets": ["demo"], "plugins": ["gated.py"], "model.gate": "gelu"})


def test_a_reranker_that_is_a_transformer_is_built_and_loaded_with_the_plug_ins_parts():
    small = ("search.trials=1", "final.seeds=0", "training.max_epochs=1", "train_fraction=0.05", "model.blocks=1")
    drain(launch(*small, "model.rerankers=[question]", study="idea.yaml", variants=("gated",)), run_job)
    (reranker,) = open_study("idea").parser().rerankers
    assert type(reranker._parser.network.encoder[0].feed_forward.plugin_part).__name__ == "GatedLayer"
