"""The rows of the prepared views, as MLflow's own search returns them."""

import json
import random
import re
import statistics
from pathlib import Path

from orchestrator import open_study
from orchestrator.store.store import Store
from orchestrator.tracking.launch_links import FirstLinks
from orchestrator.tracking.links import FINALS_VIEW, TRIALS_VIEW, curves_view
from orchestrator.tracking.listing import descending_text
from orchestrator.tracking.sync import Sync, sync_now
from tests.support.scripted import drain, launch, scripted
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
    view = json.loads(json.loads(experiment.tags[f"mlflow.sharedViewState.{name}"])["state"])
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
    status = open_study("toy").status().searches[0]
    won, lost = (statistics.mean(status.rerun_scores(int(run.data.tags["orch.trial"]))) for run in trials[:2])
    assert won > lost
    remarks = [f"won reruns: mean {won:.4f}", f"reruns: mean {lost:.4f}", ""]
    assert [run.data.tags["orch.remark"] for run in trials[:3]] == remarks
    runs = mlflow_runs(workspace.tracking_uri.reveal(), "toy")[1]
    (search,) = (run for run in runs if run.info.run_name == "pets/plain search")
    assert search.data.metrics["best_dev_accuracy"] == winner, "beside the winner's settings"

    _, finals = view_rows(workspace, FINALS_VIEW)
    assert [(run.info.run_name, run.data.tags.get("orch.mean_test_accuracy")) for run in finals] == [
        ("final seed 1 (champion), pets/plain", "0.2692 over 2 seeds"),  # 4 and 3 of 13
        ("final seed 2, pets/plain", "0.2692 over 2 seeds"),
        ("ensemble of 2, pets/plain", None),
        ("final seed 1 (champion), pets/tuned", "0.9231 over 2 seeds"),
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


def test_the_run_that_is_marked_as_champion_is_the_registered_one_and_the_mark_moves_with_it(workspace):
    def marked():
        sync_now(workspace, "toy")
        client, runs = mlflow_runs(workspace.tracking_uri.reveal(), "toy")
        (champion,) = (run for run in runs if run.data.tags.get("orch.champion") == "true")
        assert [run for run in runs if "(champion)" in run.info.run_name] == [champion]
        assert client.get_model_version_by_alias("toy.pets", "champion").run_id == champion.info.run_id
        return champion.info.run_name

    drain(launch("search.trials=1", "final.seeds=0"), work)
    assert marked() == "trial 0 (winner) (champion), pets"
    drain(launch("search.trials=1", "final.seeds=2"), work)
    assert marked() == "final seed 1 (champion), pets"


def test_a_running_trial_shows_its_best_score_so_far_or_says_when_it_will_have_one(workspace):
    def shown():
        assert sync.one_pass(live=True) is None
        runs = mlflow_runs(workspace.tracking_uri.reveal(), "toy")[1]
        (trial,) = (run for run in runs if run.data.tags["orch.role"] == "trial")
        assert "champion" not in trial.info.run_name
        return trial.data.metrics.get("best_dev_accuracy"), trial.data.tags["orch.remark"]

    dispatcher = launch("search.pruner=none", "training.max_epochs=4", "training.eval_every=2")
    sync = Sync(workspace, "toy")
    epochs = scripted(lambda key: [None, 2 / 3, 0.5, 0.75])(dispatcher.next_job("ticket"))
    assert shown() == (None, "no score until epoch 2")
    for expected in (
        (None, "epoch 1/4, no score yet"),
        (2 / 3, "best so far, epoch 2/4"),
        (2 / 3, "best so far, epoch 3/4"),
    ):
        next(epochs)
        assert shown() == expected
    dispatcher.on_report("ticket", next(epochs))
    assert shown() == (0.75, "")


def test_each_data_set_has_its_own_curves(workspace):
    names = ("pets", "pets_2.b-c")
    datasets = ", ".join(f"{{name: {name}, train: train.tsv, test: test.tsv}}" for name in names)
    Path("toy.yaml").write_text(re.sub("datasets: .*", f"datasets: [{datasets}]", Path("toy.yaml").read_text()))
    drain(launch("search.trials=1", "final.seeds=1"), work)
    for name in names:
        assert [run.data.params["dataset"] for run in view_rows(workspace, curves_view(name))[1]] == [name] * 2


def test_the_description_gains_links_as_the_study_grows_until_a_user_edits_it(workspace):
    def description(*assignments):
        drain(launch("search.trials=1", *assignments), work)
        sync_now(workspace, "toy")
        client, _ = mlflow_runs(workspace.tracking_uri.reveal(), "toy")
        return client, client.get_experiment_by_name("toy").tags["mlflow.note.content"]

    assert FINALS_VIEW not in description("final.seeds=0")[1]
    client, text = description("final.seeds=1")
    assert FINALS_VIEW in text
    client.set_experiment_tag(client.get_experiment_by_name("toy").experiment_id, "mlflow.note.content", f"Mine {text}")
    assert description("final.seeds=2")[1] == f"Mine {text}"


def test_the_links_are_said_once_and_as_soon_as_their_views_exist(workspace, monkeypatch):
    monkeypatch.setattr("orchestrator.tracking.launch_links._SECONDS_BETWEEN_LOOKS", 0)
    launch().next_job("ticket")
    said = []
    links = FirstLinks(workspace, Store(workspace).searches("toy"), said.append)
    links.say_once_known()
    assert not said
    Sync(workspace, "toy").one_pass(live=True)
    links.say_once_known()
    links.say_once_known()
    (message,) = said
    views = re.findall(r"viewStateShareKey=([\w-]+)", message)
    experiment = mlflow_runs(workspace.tracking_uri.reveal(), "toy")[0].get_experiment_by_name("toy")
    assert len(views) == 3 and all(f"mlflow.sharedViewState.{view}" in experiment.tags for view in views)


def test_a_higher_number_has_an_earlier_text():
    rng = random.Random(0)
    numbers = [rng.uniform(-1, 1) * 10 ** rng.randint(-9, 15) for _ in range(500)]
    numbers += [0.0, float("inf"), -float("inf")]
    assert sorted(numbers, key=descending_text) == sorted(numbers, reverse=True)
