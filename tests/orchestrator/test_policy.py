"""The policies, driven without workers: on a search's history alone, and by the benchmark that replays curves."""

from dataclasses import replace

import pytest

from orchestrator.search.pausing import Ladder, Rungs
from orchestrator.search.policy import policy_for
from tests.benchmarks import samplers
from tests.support.scripted import drain, launch, scripted

NINE_EVALUATIONS = ("training.max_epochs=9", "training.eval_every=1", "final.seeds=0", "search.rerun_top=0")


def test_a_policy_pauses_the_weaker_trials_and_resumes_the_best_when_no_new_ones_may_start(workspace):
    (schedule,) = launch(*NINE_EVALUATIONS, "search.trials=12")._schedules
    search, paused = schedule.search, []
    policy = policy_for(search, schedule.plan, Rungs(search, Ladder(12, evaluations=9, finishers=2)), enqueued=())
    for accuracy in (0.6, 0.2, 0.3):
        trial = search.add_trial(policy.suggest([], has_new_trials=True))
        trial = replace(trial, epochs=1, dev_accuracy=accuracy)
        search.record_score(trial)
        search.runs[trial.key] = trial
        assert policy.on_evaluation(trial, paused, has_new_trials=True) == "pause"
        assert policy.on_evaluation(trial, paused, has_new_trials=True) == "continue", "a repeated report is no news"
        paused.append(trial)
    assert policy.suggest(paused, has_new_trials=False) is paused[0]
    assert policy.suggest([], has_new_trials=False) is None


@pytest.mark.parametrize("pruner", ["median", "hyperband"])
def test_a_pruner_decides_the_same_whether_or_not_the_search_was_resumed(workspace, monkeypatch, tmp_path, pruner):
    work = scripted(lambda key: [(7 * int(key.removeprefix("trial-")) % 10 + 1) / 10] * 9)

    def epochs(*launches):
        for trials in launches:
            dispatcher = launch(*NINE_EVALUATIONS, f"search.pruner={pruner}", f"search.trials={trials}")
            drain(dispatcher, work)
        return [trial.epochs for trial in dispatcher._schedules[0].search.trials]

    at_once = epochs(10)
    monkeypatch.setenv("ORCH_HOME", str(tmp_path / "another"))
    assert epochs(4, 7, 10) == at_once and min(at_once) < 9


def test_the_benchmark_of_samplers_finds_the_best_row_for_less_than_the_whole_table():
    settings = [{"width": width, "depth": depth} for width in range(5) for depth in range(4)]
    curves = [[abs(row["width"] - 3) + row["depth"] + 4 / epoch for epoch in range(1, 5)] for row in settings]
    assert 1 <= samplers.cost(samplers.Table.of("bowl", settings, curves), "ours", seed=0) < len(settings) / 2
