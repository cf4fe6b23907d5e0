"""The balanced design with which a search opens."""

import math
from collections import Counter
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from orchestrator.search.opening import opening_length
from orchestrator.search.sampling import propose
from orchestrator.store.definition import Sampling
from orchestrator.store.records import Run
from orchestrator.study.objectives import BY_ACCURACY
from orchestrator.study.planner import Request, StudyPlanner
from orchestrator.study.space import Range, space_size
from tests.support.scripted import drain, launch, scripted

MAIN = {"blocks": Range(min=6, max=8), "heads": [4, 8], "dropout": Range(min=0.05, max=0.15, step=0.05)}


def search_of(space, seed=0, position=0, conditions=None):
    sampling = Sampling(sampler="tpe", pruner="none", seed=seed, position=position)
    definition = SimpleNamespace(
        space=space, conditions=conditions or {}, sampling=sampling, label="pets", objectives=[BY_ACCURACY]
    )
    return SimpleNamespace(definition=definition, trials=[], optuna_name="pets", dev_curve=lambda trial: {})


def extend(search, count, state="running", **options):
    """Add up to that many trials, and return the settings of all."""
    for _ in range(count):
        if (params := propose(search, **options)) is not None:
            trial = Run("trial", len(search.trials), 0, params, 0)
            search.trials.append(replace(trial, state=state, dev_accuracy=0.5))
    return [trial.params for trial in search.trials]


def spread(trials, key, values):
    counts = Counter(params[key] for params in trials)
    return max(counts[value] for value in values) - min(counts[value] for value in values)


def correlations(trials):
    return np.corrcoef([[params[key] for params in trials] for key in trials[0]])


@pytest.mark.parametrize("seed", range(10))
def test_six_trials_of_depth_heads_and_dropout_are_even_and_uncorrelated(seed):
    trials = extend(search_of(MAIN, seed), 6, "complete")
    assert Counter(params["blocks"] for params in trials) == {6: 2, 7: 2, 8: 2}
    assert Counter(params["heads"] for params in trials) == {4: 3, 8: 3}
    assert Counter(params["dropout"] for params in trials) == {0.05: 2, 0.1: 2, 0.15: 2}
    assert correlations(trials) == pytest.approx(np.eye(3), abs=1e-9)


@pytest.mark.parametrize("seed", range(10))
def test_three_data_sets_share_out_all_eighteen_settings_and_each_is_uncorrelated(seed):
    fractions = [extend(search_of(MAIN, seed, position), 6) for position in range(3)]
    assert len({tuple(params.values()) for trials in fractions for params in trials}) == 18
    for trials in fractions:
        assert correlations(trials) == pytest.approx(np.eye(3), abs=1e-9)


def test_a_data_set_keeps_its_share_whichever_are_chosen_and_its_variants_have_the_same(workspace):
    def positions(**chosen):
        study = {"datasets": ["geo", "atis"], "variants": {"a": {}, "b": {}}}
        plan = StudyPlanner(Request(study, **chosen)).plan("cpu")
        return [plan.position_of(search.dataset) for search in plan.searches]

    assert positions() == [0, 0, 1, 1] and positions(datasets=("atis",)) == [1, 1]


@pytest.mark.parametrize("seed", range(5))
def test_a_conditional_key_is_balanced_among_the_trials_that_search_it(seed):
    space = {"a_rate": Range(min=0.0, max=0.9), "blocks": [6, 7, 8], "decay": ["linear", "exponential"]}
    trials = extend(search_of(space, seed, conditions={"a_rate": {"decay": ["exponential"]}}), 6)
    assert spread(trials, "decay", space["decay"]) == spread(trials, "blocks", space["blocks"]) == 0
    assert all(("a_rate" in params) == (params["decay"] == "exponential") for params in trials)
    assert sorted(int(params["a_rate"] / 0.3) for params in trials if "a_rate" in params) == [0, 1, 2]


@settings(max_examples=30)
@given(st.lists(st.tuples(st.integers(1, 6), st.booleans()), min_size=1, max_size=4), st.integers(0, 99))
def test_the_counts_differ_by_at_most_one_at_every_length_and_nothing_repeats(keys, seed):
    space = {f"key{n}": list(range(count) if ordered else "abcdef"[:count]) for n, (count, ordered) in enumerate(keys)}
    trials = extend(search_of(space, seed), opening_length(space, {}))
    assert len({tuple(params.values()) for params in trials}) == opening_length(space, {}) <= space_size(space, {})
    for length in range(1, len(trials) + 1):
        assert all(spread(trials[:length], key, values) <= 1 for key, values in space.items())


@pytest.mark.parametrize(
    ("values", "keys"),
    [([0, 1], 3), ([0, 1], 5), ([1, 2, 3], 4), (Range(min=0.0, max=1.0), 3), (Range(min=1, max=99), 8)],
)
def test_every_keys_slope_can_be_fitted_from_the_opening(values, keys):
    space = {f"key{number}": values for number in range(keys)}
    variance_inflation = np.diag(np.linalg.inv(correlations(extend(search_of(space), opening_length(space, {})))))
    assert variance_inflation.max() < 2


def test_long_ranges_get_one_trial_in_each_slice():
    space = {
        "rate": Range(min=1e-6, max=1.0, log=True),
        "dropout": Range(min=0.0, max=0.6),
        "steps": Range(min=0, max=590, step=10),
        "width": Range(min=1, max=63, log=True),
    }
    trials = extend(search_of(space), 6)
    assert sorted(math.floor(math.log10(params["rate"])) for params in trials) == list(range(-6, 0))
    assert sorted(int(params["dropout"] * 10) for params in trials) == list(range(6))
    assert sorted(params["steps"] // 100 for params in trials) == list(range(6))
    assert sorted(params["width"].bit_length() for params in trials) == list(range(1, 7))


@pytest.mark.parametrize(
    ("sizes", "length"),
    [((3, 2, 3), 6), ((2, 2), 4), ((4, 2, 2), 8), ((5, 2, 50), 10), ((3, 2, 9), 9), ((2,) * 40, 24)],
)
def test_the_opening_is_as_long_as_its_keys_need(sizes, length):
    assert opening_length({f"key{number}": list(range(count)) for number, count in enumerate(sizes)}, {}) == length


def test_the_forecast_chooses_only_after_the_opening_and_once_six_trials_have_scores():
    def asked_at(state):
        search, lengths = search_of(MAIN), []
        extend(search, 12, state, choose=lambda candidates: lengths.append(len(search.trials)) or candidates[-1])
        return lengths, [trial.params for trial in search.trials]

    assert asked_at("complete")[0] == list(range(6, 12))
    for state in ("running", "failed"):
        lengths, trials = asked_at(state)
        assert not lengths and spread(trials, "blocks", [6, 7, 8]) == spread(trials, "heads", [4, 8]) == 0


def test_enqueued_settings_come_first_and_the_design_makes_up_for_them():
    enqueued = [{"blocks": 8, "heads": 8, "dropout": 0.1}, {"blocks": 8, "heads": 4}]
    trials = extend(search_of(MAIN), 6, enqueued=enqueued)
    assert trials[0] == enqueued[0] and enqueued[1].items() < trials[1].items()
    assert spread(trials, "blocks", [6, 7, 8]) == spread(trials, "dropout", [0.05, 0.1, 0.15]) == 0


def test_a_widened_space_tries_its_new_values_first():
    search = search_of(MAIN)
    extend(search, 8, "complete")
    search.definition.space = MAIN | {"blocks": Range(min=7, max=10)}
    assert {params["blocks"] for params in extend(search, 2, "complete")[8:]} == {9, 10}


def test_the_design_follows_the_seed():
    assert extend(search_of(MAIN, 1), 6) == extend(search_of(MAIN, 1), 6) != extend(search_of(MAIN, 2), 6)


def test_a_search_opens_the_same_way_in_one_launch_or_in_several(workspace, monkeypatch, tmp_path):
    def settings_after(*launches):
        for trials in launches:
            dispatcher = launch(f"search.trials={trials}", "search.space.model.blocks=[1, 2, 3]", "final.seeds=0")
            drain(dispatcher, scripted(lambda key: [0.4, 0.5, 0.6, 0.7]))
        return [trial.params for trial in dispatcher._schedules[0].search.trials]

    at_once = settings_after(6)
    monkeypatch.setenv("ORCH_HOME", str(tmp_path / "another"))
    assert settings_after(1, 4, 6) == at_once
    assert spread(at_once, "model.blocks", [1, 2, 3]) == spread(at_once, "model.heads", [2, 4]) == 0
