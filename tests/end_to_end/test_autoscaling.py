"""One study, sent through the Jobs API to a cluster that Ray's own autoscaler grows from zero workers."""

import json
import re
import shutil
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from tests.services.servers import MlflowServer
from tests.support.browser import browser_page, table_rows
from tests.support.cluster import RayCluster
from tests.support.faults import LOSS, freeze_worker
from tests.support.local_cloud import power_off
from tests.support.receivers import Receiver
from tests.support.studies import Orch, assert_each_run_once, mlflow_runs, saved_epochs, wait_for

WORKER = {"resources": {"CPU": 1, "GPU": 1, "accelerator_type:L4": 1}, "max_workers": 2}
TRIALS = 4
SEARCHED = ("model.blocks", "model.dropout", "model.heads")
SETTINGS = [
    *("search.space.model.blocks=[1, 2]", f"search.trials={TRIALS}", "search.pruner=none", "final.seeds=1"),
    "resources.stall_seconds=600",  # the test holds workers still
    *("training.max_epochs=60", "training.patience=60", "search.space.model.dropout={min: 0.0, max: 0.95}"),
]


def trained_runs(storage):
    return sum(trained for _, trained in saved_epochs(storage).values())


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder, seen = tmp_path_factory.mktemp("autoscaling"), SimpleNamespace()
    with ExitStack() as running:
        cluster = running.enter_context(RayCluster(folder, autoscaling=WORKER))
        seen.server = running.enter_context(MlflowServer(folder / "mlflow"))
        # Ray's client would send the job to RAY_API_SERVER_ADDRESS, where nothing listens.
        addresses = {"RAY_ADDRESS": cluster.dashboard, "RAY_API_SERVER_ADDRESS": "http://127.0.0.1:9"}
        orch = Orch(folder / "laptop", MLFLOW_TRACKING_URI=seen.server.url, **addresses, **cluster.client_environment)
        seen.receiver = running.enter_context(Receiver())
        storage = cluster.home / "orch-runs" / "studies"
        seen.orch, seen.machines_at_first = orch, cluster.machines()
        seen.refusal = orch("study", "run", "toy.yaml", "--set=resources.cpus=2", expect=2).stderr
        options, receiver = (f"--set={one}" for one in SETTINGS), f"{seen.receiver.address}/hunter2"
        seen.check = orch("study", "run", "toy.yaml", "--detach", *options, ORCH_NOTIFY=receiver).stderr

        doomed = wait_for(lambda: freeze_worker(cluster), "a first run")
        power_off(next(machine for machine in cluster.machines() if machine in doomed.parents()))

        # With one run held still, the others can go on only if another node comes.
        held = wait_for(lambda: freeze_worker(cluster, spared=[doomed]), "a run on another node")
        before = trained_runs(storage)
        wait_for(lambda: trained_runs(storage) > before, "a third node's trial")
        held.resume()

        wait_for(lambda: any("final" in key for key in saved_epochs(storage)), "the final run")
        final = wait_for(lambda: freeze_worker(cluster), "the final run's worker")
        wait_for(lambda: len(cluster.machines()) == 1, "the idle node to be let go")
        final.resume()

        seen.log = orch("study", "logs", "toy", "--follow").stdout
        seen.status = orch.status()
        yield seen


def test_a_cluster_at_zero_gets_the_gpu_profile_and_is_ok_only_where_that_is_known(study):
    assert study.machines_at_first == []
    assert "2 CPUs and 2 GPUs at most" in study.check and "profile gpu" in study.check
    assert "up to 2 trials at once" in study.check
    assert "unknown  storage" in study.check and "ok  storage" not in study.check
    assert "no node of the cluster can ever give" in study.refusal


def test_it_says_what_it_waits_for_and_survives_a_nodes_removal(study):
    assert re.search(r"Waiting for a new node: 2 run\(s\) need 1 CPUs and 0.5 GPUs each, \dm\d\ds so far", study.log)
    assert study.log.count(LOSS) == 1 and "is behind" not in study.log, study.log


def test_each_trial_is_there_once_and_several_workers_trained(study):
    assert_each_run_once(study.status, study.server.url, TRIALS)
    runs = mlflow_runs(study.server.url, "toy")[1]
    assert len({run.data.tags["hardware.node"] for run in runs if run.data.tags["orch.role"] == "trial"}) >= 2


def test_the_laptops_receiver_gets_the_results_from_the_head(study):
    (notice,), (final,) = study.receiver.notices, study.status["searches"][0]["final"]
    assert (
        notice["title"] == "orch: toy has finished"
        and f"{100 * final['test_accuracy']:.2f}% on test" in notice["message"]
    )
    assert "hunter2" not in study.log + study.check + (study.orch.workspace / "jobs" / "toy.json").read_text()


def test_the_laptop_fetches_the_report(study):
    study.orch("study", "report", "toy")
    accuracy = study.status["searches"][0]["final"][0]["test_accuracy"]
    assert f"{100 * accuracy:.2f}" in (study.orch.workspace / "reports" / "toy.html").read_text()


@pytest.mark.skipif(shutil.which("chromium") is None, reason="needs Chromium")
def test_on_a_server_that_is_not_ours_the_first_printed_link_opens_on_the_trials(study):
    printed = re.findall(r"http://\S+viewStateShareKey\S+", study.log)
    links = re.findall(r"http://\S+viewStateShareKey\S+", study.orch("ui").stderr)
    assert len(links) == 4 and printed[-4:] == links and printed[0] == links[0]
    trials = study.status["searches"][0]["trials"]
    assert len({trial["dev_accuracy"] for trial in trials}) > 1, "or any order would pass"
    with browser_page(width=1800) as page:  # there, the Assistant opens
        page.goto(links[0])
        rows = table_rows(page, TRIALS)
    winner = study.status["searches"][0]["best_trial"]
    ranked = sorted(trials, key=lambda trial: (trial["number"] != winner, -trial["dev_accuracy"]))
    assert [float(row["best_dev_accuracy"]) for row in rows] == pytest.approx(
        [trial["dev_accuracy"] for trial in ranked], abs=1e-3
    )
    assert {row["Run Name"][:7]: {key: json.loads(row[key]) for key in SEARCHED} for row in rows} == {
        f"trial {trial['number']}": trial["params"] for trial in trials
    }
