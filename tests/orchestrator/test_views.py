"""The rows of the prepared views, as MLflow's own search returns them."""

import json
import random
from pathlib import Path

from orchestrator.tracking.contents import descending_text
from orchestrator.tracking.links import FINALS_VIEW, TRIALS_VIEW
from orchestrator.tracking.sync import sync_now
from tests.support.scripted import drain, launch
from tests.support.scripted import scored as work
from tests.support.studies import mlflow_runs
from tests.support.toy import EXAMPLES, write_tsv

VARIANTS = """
variants:
  plain: {search.trials: 3, search.sampler: random, search.pruner: none, search.rerun_top: 2, final.ensemble: true}
  tuned: {search.trials: 1}
"""


def view_rows(workspace, name):
    sync_now(workspace, "toy")
    client, _ = mlflow_runs(workspace.tracking_uri.reveal(), "toy")
    experiment = client.get_experiment_by_name("toy")
    view = json.loads(experiment.tags[f"mlflow.sharedViewState.{name}"])
    assert not view.get("groupBy"), "a group's row takes each column from another run"
    order = f"{view['orderByKey']} {'ASC' if view['orderByAsc'] else 'DESC'}"
    return view, client.search_runs([experiment.experiment_id], view["searchFilter"], order_by=[order])


def test_each_search_has_its_rows_together_with_the_winner_first_and_the_mean_of_its_seeds(workspace):
    Path("toy.yaml").write_text(Path("toy.yaml").read_text() + VARIANTS)
    drain(launch(), work)
    _, trials = view_rows(workspace, TRIALS_VIEW)
    assert [run.data.params["variant"] for run in trials] == ["plain"] * 3 + ["tuned"]
    winner, leader, last = (run.data.metrics["best_dev_accuracy"] for run in trials[:3])
    assert "(winner)" in trials[0].info.run_name and leader > winner > last, "the reruns chose it"
    runs = mlflow_runs(workspace.tracking_uri.reveal(), "toy")[1]
    (search,) = (run for run in runs if run.info.run_name == "pets/plain search")
    assert search.data.metrics["best_dev_accuracy"] == winner, "beside the winner's settings"

    _, finals = view_rows(workspace, FINALS_VIEW)
    assert [(run.info.run_name, run.data.tags.get("orch.mean_test_accuracy")) for run in finals] == [
        ("final seed 1, pets/plain", "0.2692 over 2 seeds"),  # 4 and 3 of 13
        ("final seed 2, pets/plain", "0.2692 over 2 seeds"),
        ("ensemble of 2, pets/plain", None),
        ("final seed 1, pets/tuned", "0.9231 over 2 seeds"),
        ("final seed 2, pets/tuned", "0.9231 over 2 seeds"),
    ]
    drain(launch("final.seeds=3"), work)
    assert view_rows(workspace, FINALS_VIEW)[1][0].data.tags["orch.mean_test_accuracy"] == "0.2308 over 3 seeds"


def test_rounds_are_not_ranked_together_and_a_key_that_is_searched_later_gets_a_column(workspace):
    drain(launch("search.trials=2", "final.seeds=1"), work)
    write_tsv(Path("test.tsv"), [*EXAMPLES[::7], ("a new question", "( new it )")])
    drain(launch("search.trials=2", "final.seeds=1", update=True), work)
    sync_now(workspace, "toy")
    drain(launch("search.trials=3", "final.seeds=1", "search.space.model.blocks=[1, 2]"), work)
    view, trials = view_rows(workspace, TRIALS_VIEW)
    assert [run.info.run_name.endswith("round 2") for run in trials] == [True] * 3 + [False] * 2
    assert "params.`model.blocks`" in view["selectedColumns"]


def test_a_higher_number_has_an_earlier_text():
    rng = random.Random(0)
    numbers = [rng.uniform(-1, 1) * 10 ** rng.randint(-9, 15) for _ in range(500)]
    numbers += [0.0, float("inf"), -float("inf")]
    assert sorted(numbers, key=descending_text) == sorted(numbers, reverse=True)
