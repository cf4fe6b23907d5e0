"""Conditional keys of a search space: `when`."""

import re
from dataclasses import replace
from itertools import product
from pathlib import Path

import optuna
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from orchestrator import InputError, open_study
from orchestrator.search.plan_checks import configs_to_check, inert_keys
from orchestrator.search.sampling import propose
from orchestrator.study.conditions import settle_conditions
from orchestrator.study.planner import Request, StudyPlanner
from orchestrator.study.space import Range, grid, is_in_space, space_size
from orchestrator.tracking.sync import sync_now
from tests.orchestrator.test_opening import extend, search_of
from tests.support.commands import orch
from tests.support.scripted import drain, launch, scored, scripted
from tests.support.studies import mlflow_runs

STUDY = """\
version: 4
datasets: [demo]
training.decay_rate: 0.5
search:
  space:
    training.decay: [linear, exponential]
    model.dropout: {min: 0.1, max: 0.3}
    training.decay_rate: {values: [0.8, 0.9], when: {training.decay: exponential}}
"""
WHEN = "{training.decay: exponential}"
DECAY, RATE = "training.decay", "training.decay_rate"
ON_TOY = (
    "search.space={}",
    "model.heads=2",
    f"search.space.{DECAY}=[linear, exponential]",
    f"search.space.{RATE}={{values: [0.7, 0.8, 0.9], when: {WHEN}}}",
)


def plan(tmp_path, text=STUDY, *assignments, **request):
    (tmp_path / "s.yaml").write_text(text)
    return StudyPlanner(Request(str(tmp_path / "s.yaml"), assignments=assignments, **request)).plan("cpu")


def search(*arguments):
    return plan(*arguments).searches[0]


def flat(job):
    return scripted(lambda _: [0.5])(job)


def trained(jobs):
    return [(job.config["training"]["decay"], job.config["training"]["decay_rate"]) for job in jobs]


@pytest.mark.parametrize(
    ("old", "new", "line", "message"),
    [
        (WHEN, "{training.decy: exponential}", 8, "Did you mean 'training.decay'"),
        (WHEN, "{search.trials: 3}", 8, "not a setting that can be searched"),
        (WHEN, "{training.decay: none}", 8, "is none, but training.decay is linear or exponential. Correct"),
        (WHEN, "{training.decay: [exponential, nne]}", 8, "is nne, but"),
        (WHEN, "{model.norm: post}", 8, "model.norm is always pre"),
        (WHEN, "{model.dropout: 0.2}", 8, "a list or a step"),
        (WHEN, "{training.decay: []}", 8, "a value or a list"),
        (WHEN, "{training.decay: {min: 1}}", 8, "not a range"),
        (WHEN, "{model.family: asn}", 8, "a variant"),
        (WHEN, "exponential", 8, "must name another key"),
        (WHEN, "{}", 8, "must name another key"),
        (WHEN, "{training.decay_rate: 0.8}", 8, "depends on itself"),
        ("[linear, exponential]", "{values: [linear, exponential], when: {training.decay_rate: 0.8}}", 6, "which dep"),
        ("values: [0.8, 0.9], ", "", 8, "either `values"),
        ("values: [0.8, 0.9]", "values: [0.8], min: 0.1", 8, "either `values"),
        ("values:", "value:", 8, "Did you mean 'values'"),
        ("when:", "whn:", 8, "Did you mean 'when'"),
        ("[0.8, 0.9]", "[0.8, 9]", 8, "less than or equal to 1"),
    ],
)
def test_a_mistake_is_refused_with_its_line_and_a_remedy(tmp_path, old, new, line, message):
    with pytest.raises(InputError, match=f"s.yaml, line {line}: .*{re.escape(message)}"):
        plan(tmp_path, STUDY.replace(old, new))


def test_conditions_that_contradict_each_other_are_refused(tmp_path):
    chained = "    training.warmup_steps: {values: [1, 2], when: {training.decay_rate: 0.8, training.decay: linear}}\n"
    with pytest.raises(InputError, match=r"line 9: .* leave training.decay no value"):
        plan(tmp_path, STUDY + chained)


def test_a_parent_that_an_override_pins_decides_for_every_trial(tmp_path):
    always = search(tmp_path, STUDY, f"{DECAY}=exponential")
    assert always.space[RATE] == [0.8, 0.9] and not always.conditions and RATE not in always.settings
    never = plan(tmp_path, STUDY, f"{DECAY}=linear")
    assert RATE not in never.searches[0].space and never.searches[0].settings[RATE] == 0.5
    assert never.notes == (f"demo does not search {RATE}, since {DECAY} is always linear.",)

    variants = STUDY + "variants: {a: {training.decay: linear}, b: {training.decay: exponential}}\n"
    assert [RATE in one.space for one in plan(tmp_path, variants).searches] == [False, True]
    assert RATE not in plan(tmp_path, variants, variants=("a",)).searches[0].space
    with pytest.raises(InputError, match=r"^--set .* is none, but"):
        plan(tmp_path, STUDY, f"search.space.{RATE}={{values: [0.8], when: {{{DECAY}: none}}}}")


def test_values_and_keys_may_be_spelt_as_anywhere_else(tmp_path):
    spans = "search.space.model.copy_spans={values: [no, yes], when: {model: {copy: yes}}}"
    rate = "search.space.training.weight_decay={min: 0, max: 1, when: {model.rerankers.coverage: on}}"
    switches = ("search.space.model.copy=[no, yes]", "search.space.model.rerankers.coverage={values: [false, true]}")
    planned = search(tmp_path, STUDY, spans, rate, *switches)
    assert planned.conditions["model.copy_spans"] == {"model.copy": [True]}
    assert planned.conditions["training.weight_decay"] == {"model.rerankers.coverage": [True]}
    assert planned.space["training.weight_decay"] == Range(min=0.0, max=1.0)
    assert any(config.model.copy_spans for config in configs_to_check(planned))


@pytest.mark.parametrize("widths", ["[18, 64]", "[64, 18]"])
def test_only_combinations_that_can_run_are_validated(tmp_path, widths):
    space = (f"search.space.model.width={widths}", "search.space.model.heads={values: [1, 3], when: {model.width: 18}}")
    assert search(tmp_path, STUDY, *space).settings["model.heads"] == 4
    for parent_value, heads in [("18", "[1, 4]"), ("64", "[1, 2]")]:
        with pytest.raises(InputError, match="4 does not divide"):
            search(tmp_path, STUDY, space[0], space[1].replace("18", parent_value).replace("[1, 3]", heads))


def test_a_key_is_inert_only_if_it_is_so_where_it_is_searched(tmp_path):
    assert inert_keys(search(tmp_path)) == []
    (warning,) = inert_keys(search(tmp_path, STUDY.replace(WHEN, "{training.decay: linear}")))
    assert f"searches {RATE}, which has no effect" in warning


@st.composite
def conditional_spaces(draw):
    """Draw a small space, in which each key may depend on those after it in the alphabet."""
    space, written = {}, {}
    for key in "dcba"[: draw(st.integers(2, 4))]:
        for parent in [parent for parent in space if draw(st.booleans())]:
            written.setdefault(key, {})[parent] = draw(
                st.lists(st.sampled_from(space[parent]), min_size=1, unique=True)
            )
        space[key] = list(range(draw(st.integers(1, 3))))
    return dict(sorted(space.items())), written


def points_by_definition(space, written):
    points = set()
    for values in product(*space.values()):
        point = dict(zip(space, values, strict=True))
        for key, when in written.items():
            if not all(point.get(parent) in wanted for parent, wanted in when.items()):
                del point[key]
        points.add(frozenset(point.items()))
    return points


@settings(max_examples=40)
@given(conditional_spaces(), st.sampled_from(["tpe", "random", "grid"]))
def test_every_sampler_proposes_each_point_of_the_space_once(drawn, sampler):
    expected = points_by_definition(*drawn)
    space, conditions, _ = settle_conditions(drawn[1], drawn[0], {}, dict.fromkeys(drawn[0], ""))
    assert space_size(space, conditions) == len(expected)
    assert {frozenset(point.items()) for point in grid(space, conditions)} == expected

    sampled = search_of(space, conditions=conditions)
    sampled.definition.sampling.sampler = sampler
    trials = extend(sampled, min(len(expected) + 1, 12), "complete")
    assert len({frozenset(params.items()) for params in trials} & expected) == len(trials) == min(len(expected), 12)
    assert all(is_in_space(params, space, conditions) for params in trials)


def test_tpe_learns_a_conditional_key_from_the_trials_that_have_it():
    space = {"kind": ["a", "b"], "noise": Range(min=0.0, max=1.0), "rate": Range(min=0.0, max=1.0)}
    sampled = search_of(space, conditions={"rate": {"kind": ["b"]}})
    for _ in range(40):
        params = extend(sampled, 1, "complete")[-1]
        sampled.trials[-1] = replace(sampled.trials[-1], dev_accuracy=1 - abs(params.get("rate", 0) - 0.8))
    assert sum(abs(trial.params.get("rate", 0) - 0.8) < 0.15 for trial in sampled.trials[20:]) >= 12


def test_enqueued_settings_lose_a_key_that_they_would_not_search():
    space = {"kind": ["a", "b"], "noise": Range(min=0.0, max=1.0), "rate": [1, 2]}
    sampled = search_of(space, conditions={"rate": {"kind": ["b"]}})
    enqueued = [{"kind": "a", "rate": 1, "noise": 0.5}, {"rate": 2, "noise": 0.25}, {"kind": "b", "noise": 0.75}]
    first, second, third = extend(sampled, 3, enqueued=enqueued)
    assert first == {"kind": "a", "noise": 0.5} and second["noise"] == 0.25 and third.keys() == space.keys()
    assert propose(sampled, enqueued)["noise"] not in (0.25, 0.5, 0.75)


@pytest.mark.parametrize("objective", ["accuracy", "[accuracy, parameters]"])
def test_a_search_goes_on_past_its_opening_with_pausing_or_two_objectives(workspace, objective):
    more = ("search.space.model.dropout={min: 0.0, max: 0.3}", f"search.objective={objective}", "search.trials=12")
    dispatcher = launch(*ON_TOY, *more, "final.seeds=0")
    jobs = drain(dispatcher, scripted(lambda key: [0.3 + step / 10 + int(key[-1]) / 100 for step in range(4)]))
    assert len({job.key for job in jobs}) == 12
    assert all((rate == 0.98) == (decay == "linear") for decay, rate in trained(jobs))


def test_status_the_report_optuna_and_mlflow_show_what_each_trial_had(workspace):
    jobs = drain(launch(*ON_TOY, "search.trials=9", "final.seeds=1"), scored)
    assert sorted(trained(jobs[:-1])) == [*(("exponential", rate) for rate in (0.7, 0.8, 0.9)), ("linear", 0.98)]
    params = [trial.params for trial in open_study("toy").status().searches[0].trials]
    assert {DECAY: "linear"} in params

    sync_now(workspace, "toy")
    copy = optuna.load_study(study_name="toy/pets", storage=str(workspace.database))
    assert [trial.params for trial in copy.trials] == params
    _, runs = mlflow_runs(str(workspace.tracking_uri), "toy")
    logged = [run.data.params for run in runs if run.data.tags["orch.role"] == "trial"]
    assert sorted((run[DECAY], float(run[RATE])) for run in logged) == sorted(trained(jobs[:-1]))
    orch("study", "report", "toy")
    described = orch("study", "check", "toy.yaml", *(f"--set={one}" for one in ON_TOY)).stdout
    assert f"search {RATE}: 0.7 or 0.8 or 0.9, when {DECAY} is exponential; otherwise 0.98" in described


def test_every_trial_keeps_what_it_ran_with_as_conditions_come_and_go(workspace):
    fixed = ("search.space={}", "final.seeds=0", "search.rerun_top=0", "search.trials=99", "model.heads=2")
    decays, rates = ON_TOY[2:]
    ran = []
    for changes, new_trials in [
        ([decays], 2),
        ([decays, rates], 3),
        ([decays, rates], 0),
        ([decays, rates.replace("exponential", "linear")], 3),
        ([decays, f"search.space.{RATE}=[0.6]", "search.space.model.blocks=[1, 2]"], 4),
        ([decays, rates, "model.blocks=2"], 4),
        ([f"{DECAY}=none", rates.replace("exponential", "none"), "model.blocks=2"], 3),
    ]:
        dispatcher = launch(*fixed, *changes)
        jobs = drain(dispatcher, flat)
        ran += jobs
        assert len(jobs) == new_trials
        stored = dispatcher._schedules[0].search
        shown = [stored.definition.settings | trial.params for trial in stored.trials]
        assert [(values[DECAY], values[RATE]) for values in shown] == trained(ran)


def test_another_value_where_a_key_is_not_searched_needs_an_update(workspace):
    drain(launch(*ON_TOY, "final.seeds=0"), flat)
    changed = (*ON_TOY, f"{RATE}=0.5", "final.seeds=0", "search.trials=4")
    with pytest.raises(InputError, match=f"{RATE}, where it is not searched: was 0.98, is now 0.5"):
        launch(*changed)
    assert ("linear", 0.5) in trained(drain(launch(*changed, update=True), flat))


def test_the_example_in_the_manual_is_valid_and_wastes_nothing(tmp_path):
    manual = (Path(__file__).parents[2] / "docs/study-files.md").read_text()
    example = search(tmp_path, manual.partition("## Conditional keys")[2].split("```")[1].removeprefix("yaml"))
    assert len(example.conditions) == 2 and not inert_keys(example)
