"""`orch study check` refuses what `orch study run` would, and warns of what would waste its time."""

import json
from pathlib import Path
from unittest.mock import Mock

import pytest

from orchestrator.cluster.capacity import Capacity, NodeKind
from orchestrator.execution.driver import _plan
from orchestrator.store.store import Store
from orchestrator.study.planner import Request, StudyPlanner
from orchestrator.study.space import Range
from tests.support.commands import orch
from tests.support.scripted import launch
from tests.support.studies import TOY_STUDY
from tests.support.tiny_models import write_tiny_t5


def check(*assignments, study="toy.yaml", options=(), expect=0):
    return orch("study", "check", study, *options, *(f"--set={one}" for one in assignments), expect=expect).stderr


@pytest.mark.parametrize("setting", ["model.grammar=true", "search.space.model.grammar=[false, true]"])
def test_a_grammar_on_forms_that_cannot_have_one_is_refused(workspace, setting):
    with Path("train.tsv").open("a") as file:
        file.write("is it open\t( open ( door )\n")
    assert check() == "" and "model.grammar" in check(setting, expect=2)
    assert not Path("runs").exists()


def test_a_pretrained_model_of_another_kind_is_refused(workspace):
    from transformers import RobertaConfig

    Path("t5.yaml").write_text(
        json.dumps({"datasets": ["demo"], "model": {"family": "pretrained", "pretrained": "./model"}})
    )
    assert "no such folder" in check(study="t5.yaml", expect=2)
    write_tiny_t5(Path("model"))
    assert check(study="t5.yaml") == ""
    RobertaConfig().save_pretrained("model")
    assert "a roberta model does not write text" in check(study="t5.yaml", expect=2)


def test_a_part_that_the_network_lacks_is_refused(workspace):
    assert "Did you mean 'encoder'" in check("training.rate_factors.encodr=0", expect=2)


def test_hardware_that_is_not_here_is_refused_unless_the_study_is_meant_for_elsewhere(workspace):
    assert "can ever give" in check("resources.cpus=4096", expect=2)
    assert "Warning: It cannot run on this machine" in check("resources.cpus=4096", options=["--profile=cpu"])


@pytest.mark.parametrize(
    ("inert", "cure"),
    [
        (
            ["search.space.training.decay_rate={min: 0.9, max: 0.99}"],
            "search.space.training.decay=[linear, exponential]",
        ),
        (["search.space.training.patience=[20, 40]"], "search.space.training.max_epochs=[10, 30]"),
        (["search.space.decoding.length_penalty=[0, 1]", "decoding.beam_size=1"], "decoding.beam_size=2"),
        (["search.space.training.consistency=[0, 1]", "model.dropout=0"], "model.word_dropout=0.1"),
    ],
)
def test_a_searched_key_that_has_no_effect_is_warned_of(workspace, inert, cure):
    key = inert[0].removeprefix("search.space.").partition("=")[0]
    assert f"Warning: pets searches {key}, which has no effect" in check(*inert)
    assert check(*inert, cure) == ""


def test_a_seed_as_a_setting_points_to_retrain(workspace):
    assert all("orch study retrain" in check(f"{key}=1008", expect=2) for key in ("seed", "training.seed"))


def test_values_mean_what_their_keys_type_needs():
    settings = (
        "model.copy=yes",
        "model.grammar=Off",
        "training.warmup_steps=4e3",
        "search.trials=1e1",
        "search.space={}",
    )
    (search,) = StudyPlanner(Request("demo", assignments=settings)).plan("cpu").searches
    values = [search.settings[key] for key in ("model.copy", "model.grammar", "training.warmup_steps")]
    assert repr([*values, search.search.trials]) == "[True, False, 4000, 10]"
    space = ("search.space.model.copy=[yes, no]", "search.space.training.warmup_steps={min: 1e2, max: 4e3, log: yes}")
    (search,) = StudyPlanner(Request("demo", assignments=space)).plan("cpu").searches
    assert search.space["model.copy"] == [True, False] and search.space["training.warmup_steps"].whole
    assert search.space["training.warmup_steps"] == Range(min=100, max=4000, log=True)


@pytest.mark.parametrize(("setting", "said"), [("model.copy=maybe", "true or false"), ("model.blocks=2.5", "integer")])
def test_a_value_that_means_nothing_is_still_refused(workspace, setting, said):
    assert said in check(setting, expect=2)


def test_check_and_list_still_work_where_the_database_or_the_storage_is_out_of_reach(workspace, monkeypatch):
    monkeypatch.setenv("ORCH_DATABASE", "postgresql://orch@127.0.0.1:9/orch")
    workspace.log_file("toy").parent.mkdir(parents=True)
    workspace.log_file("toy").touch()
    assert "not compared" not in check(), "it reads only the storage"
    with monkeypatch.context() as patch:
        patch.setattr("semparse_core.base.storage.Folder.listing", Mock(side_effect=OSError("the bucket is down")))
        assert "not compared with any stored trials" in check()
    assert [(one["name"], one["state"]) for one in json.loads(orch("study", "list", "--json").stdout)] == [
        ("toy", "unknown")
    ]


def test_check_refuses_a_study_whose_files_are_elsewhere_as_run_does(workspace, monkeypatch):
    launch()
    monkeypatch.setenv("ORCH_STORAGE", "elsewhere")
    assert "its files are not in" in check(expect=2)


PROFILES = """\
  cpu: {}
  published:
    description: >
      As in the paper,
      and untuned
variants:
  one: {profiles: {gpu: {description: Tuned on dev, model.width: 64}}}
"""


@pytest.mark.parametrize(
    ("options", "gpus", "said"),
    [
        ((), 1, "gpu: this machine can give 1 GPU(s).\n  Tuned on dev\nOther profiles, for --profile:\n  cpu\n"),
        ((), 1, "\n  published  As in the paper, and untuned\n"),
        ((), 0, "cpu: this machine has no GPU.\nOther profiles, for --profile:\n  gpu        Tuned on dev\n"),
        (("--profile=published",), 1, "published: chosen with --profile.\n  As in the paper, and untuned\nOther"),
    ],
)
def test_the_profile_is_named_with_its_reason_its_purpose_and_the_others(workspace, monkeypatch, options, gpus, said):
    monkeypatch.setattr(
        "orchestrator.api.study_check.local_capacity", lambda: Capacity("this machine", NodeKind(2, gpus))
    )
    Path("toy.yaml").write_text(TOY_STUDY + PROFILES)
    assert said in orch("study", "check", "toy.yaml", *options).stdout


def test_a_launch_says_the_same_of_its_profile(workspace):
    Path("toy.yaml").write_text(TOY_STUDY + PROFILES)
    view = Mock()
    _plan(StudyPlanner(Request("toy.yaml")), Capacity("the cluster", NodeKind(2, 1)), Store(workspace), view)
    said = view.say.call_args_list[0].args[0]
    assert "profile gpu: the cluster can give 1 GPU(s).\n  Tuned on dev" in said and "published  As in the" in said


def test_a_description_that_is_not_text_is_refused(workspace):
    Path("toy.yaml").write_text(TOY_STUDY + "  cpu: {description: [a]}\n")
    assert "line 13: a profile's description must be text" in check(expect=2)


@pytest.mark.parametrize(
    ("setting", "reason"),
    [
        ("training.eval_every=20", "each trial is evaluated only once"),
        ("search.space.training.max_epochs=[4, 5]", "each trial is evaluated only once"),
        ("search.objective=[accuracy, parameters]", "there are two objectives"),
    ],
)
def test_a_search_that_cannot_prune_says_so_and_warns_if_a_pruner_was_asked_for(workspace, setting, reason):
    checked = orch("study", "check", "toy.yaml", f"--set={setting}")
    assert f"no pruning, since {reason}" in checked.stdout and not checked.stderr
    assert f"pets stops no trial early, since {reason}" in check(setting, "search.pruner=median")
    said = []
    launch(setting, "search.pruner=pause", say=said.append)
    assert any(reason in line for line in said)


def test_a_search_with_a_second_evaluation_in_some_trial_can_prune(workspace):
    assert check("search.space.training.max_epochs=[5, 6]", "search.pruner=median") == ""
