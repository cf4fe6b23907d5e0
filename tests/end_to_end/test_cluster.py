"""Studies on a real cluster: a head, and two worker nodes with a logical GPU each."""

import json
import re
import subprocess
from collections import Counter
from importlib import metadata

import psutil
import pytest

from tests.support.cluster import ROOT, RayCluster, title
from tests.support.faults import LOSS, STALL, freeze_worker, run_faults
from tests.support.studies import Orch, mlflow_runs, saved_epochs, wait_for

ENDLESS = ("--set=training.max_epochs=100000", "--set=training.patience=100000")


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with RayCluster(tmp_path_factory.mktemp("cluster")) as cluster:
        yield cluster


@pytest.fixture
def orch(tmp_path, cluster):
    return Orch(tmp_path, **cluster.client_environment)


@pytest.mark.skipif(not metadata.version("torch").endswith("+cpu"), reason="needs a CPU build of torch")
def test_a_gpu_that_torch_cannot_use_is_named_before_any_trial(orch, cluster):
    refused = orch("study", "run", "toy.yaml", "--set=resources.device=auto", "--address", cluster.address, expect=1)
    assert "has a GPU that trials cannot use" in refused.stderr and "is a CPU build" in refused.stderr


def test_storage_that_a_node_cannot_see_is_named(orch, cluster):
    if subprocess.run(["sh", "-c", "unshare --mount true"], capture_output=True).returncode:
        pytest.skip("needs the right to make a mount namespace")
    private = f"mount -t tmpfs tmpfs home && ORCH_STORAGE=home orch cluster check toy.yaml --address {cluster.address}"
    done = subprocess.run(
        ["unshare", "--mount", "sh", "-c", private],
        cwd=orch.folder,
        env=orch.environment,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 1 and "cannot see the storage" in done.stderr, done.stderr


@pytest.mark.long
def test_a_detached_study_is_submitted_followed_and_stopped(orch, cluster):
    subprocess.run(["git", "init", "--quiet", orch.folder], check=True)
    (orch.folder / ".gitignore").write_text("*.tsv\n")
    orch.environment["MLFLOW_TRACKING_PASSWORD"] = "a-secret-of-the-laptop"
    submitted = orch("study", "run", "toy.yaml", *ENDLESS, "--address", cluster.dashboard, "--detach")
    assert "profile gpu" in submitted.stderr
    (orch.folder / "train.tsv").unlink()

    on_head = cluster.home / "orch-runs"
    wait_for(lambda: any(epochs for epochs, _ in saved_epochs(on_head / "studies").values()), "a first save")
    status = orch.status()
    assert status["active"] and any(trial["epochs"] for trial in status["searches"][0]["trials"])
    assert "Stopped" in orch("study", "stop", "toy").stderr
    logs = orch("study", "logs", "toy", "--follow").stdout
    assert "profile gpu" in logs and "Interrupted" in logs
    assert re.search(r"\| trial 0 +\| running", orch("study", "report", "toy", "--format=markdown").stdout)
    assert {run.info.status for run in mlflow_runs(f"sqlite:///{on_head}/mlflow.db", "toy")[1]} == {"KILLED"}

    for secret in ("a-secret-of-the-laptop", cluster.client_environment["RAY_AUTH_TOKEN"]):
        found = subprocess.run(
            ["grep", "-rlFe", secret, "-D", "skip", on_head, orch.workspace, cluster.scratch.name],
            capture_output=True,
            text=True,
        )
        assert found.stdout == ""


@pytest.mark.long
def test_plug_ins_reach_a_detached_study_from_an_installed_wheel(plugin_author, cluster):
    orch = plugin_author
    orch.environment |= cluster.client_environment
    orch("study", "run", "mine.yaml", "--address", cluster.dashboard, "--detach")
    for name in ("nearest.py", "recall.py"):
        (orch.folder / name).unlink()
    assert "highest token_recall" in orch("study", "logs", "mine", "--follow").stdout
    (search,) = orch.status("mine")["searches"]
    assert [run["state"] for run in search["trials"] + search["final"]] == ["complete"] * 4
    assert search["final"][0]["test_metrics"]["token_recall"] > 0.5


@pytest.mark.long
def test_a_worker_with_a_cuda_error_is_replaced_and_its_node_is_left_in_the_end(orch, cluster):
    study = {
        "datasets": ["demo"],
        "plugins": [str(ROOT / "tests" / "support" / "failing_card.py")],
        "model": {"family": "failing_card", "folder": str(orch.folder)},
        "search": {"trials": 8, "space": {"model.number": {"min": 1, "max": 99}}},
        "final": {"seeds": 0},
        "resources": {"device": "cpu", "retries": 0},
    }
    (orch.folder / "card.yaml").write_text(json.dumps(study))
    driver = orch.start("study", "run", "card.yaml", "--address", cluster.address)
    try:
        wait_for(lambda: driver.poll() is not None or "gets no more runs" in orch.output, "the node to be barred")
        before = len((orch.folder / "faults").read_text().split())
    finally:
        (orch.folder / "carry-on").touch()
    assert driver.wait(180) == 0, orch.output
    processes = (orch.folder / "faults").read_text().split()
    assert len(set(processes)) == len(processes) >= 3, "no process is used after its fault"
    assert len(processes) <= before + 1, "only a job that was waiting already may still go there"
    assert [trial["state"] for trial in orch.status("card")["searches"][0]["trials"]] == ["complete"] * 8


@pytest.mark.parametrize(
    ("runs", "runs_by_card"), [(5, [1, 1, 1, 2]), pytest.param(8, [2, 2, 2, 2], marks=pytest.mark.long)]
)
def test_runs_spread_over_a_nodes_cards(tmp_path, runs, runs_by_card):
    study = {
        "datasets": ["demo"],
        "plugins": [str(ROOT / "tests" / "support" / "card_noting.py")],
        "model": {"family": "card_noting", "folder": str(tmp_path), "together": runs},
        "search": {"trials": runs, "space": {"model.number": {"min": 1, "max": 99}}},
        "final": {"seeds": 0},
        "resources": {"device": "cpu", "cpus": 1, "gpu_memory": 1},
    }
    (tmp_path / "cards.yaml").write_text(json.dumps(study))
    with RayCluster(tmp_path, workers=0) as cluster:
        cluster.add_node(cpus=8, gpus=4)
        Orch(tmp_path, **cluster.client_environment)("study", "run", "cards.yaml", "--address", cluster.address)
    cards = Counter(path.read_text() for path in tmp_path.glob("card-of-*"))
    assert sorted(cards.values()) == runs_by_card


@pytest.mark.long
def test_the_time_limit_stops_the_search_cleanly(orch, cluster):
    # On a slow machine the shorter limit can pass before any trial has started.
    for limit in ("20s", "120s"):
        stopped = orch("study", "run", "toy.yaml", *ENDLESS, "--address", cluster.address, "--time-limit", limit)
        assert "time limit" in stopped.stderr
        if trials := orch.status()["searches"][0]["trials"]:
            break
    assert {trial["state"] for trial in trials} == {"running"}


@pytest.mark.long
def test_sigterm_after_leaving_ray_still_ends_with_the_summary(orch, cluster):
    driver = orch.start("study", "run", "toy.yaml", "--address", cluster.address, "--time-limit=0.001s")
    process = psutil.Process(driver.pid)
    (follower,) = wait_for(
        lambda: [child for child in process.children() if "orchestrator.tracking" in (title(child) or "")],
        "the MLflow follower",
    )
    follower.suspend()  # which keeps the driver waiting for it
    try:
        wait_for(lambda: not any("logs/ray" in file.path for file in process.open_files()), "Ray's log to close")
        driver.terminate()
    finally:
        follower.resume()
    assert driver.wait(60) == 143 and "Interrupted" in orch.output


@pytest.mark.parametrize("way", ["address", "dashboard"])
def test_a_wrong_token_is_named(orch, cluster, way):
    refused = orch("cluster", "check", "--address", getattr(cluster, way), expect=1, RAY_AUTH_TOKEN="0" * 32)
    assert "refused the token" in refused.stderr


def test_the_check_names_what_would_hang_or_fail_late(orch, cluster):
    check = ("cluster", "check", "toy.yaml", "--address", cluster.address)
    assert "can ever give" in orch(*check, "--set=resources.cpus=2", expect=2).stderr
    unreachable = orch(*check, expect=1, MLFLOW_TRACKING_URI="http://me:hunter2@127.0.0.1:9")
    assert "unreachable" in unreachable.stderr and "hunter2" not in unreachable.stdout + unreachable.stderr
    assert "up to 2 trials at once" in unreachable.stdout


@pytest.mark.long
def test_a_worker_that_stands_still_is_ended_and_its_run_resumes(orch, cluster):
    settings = ("--set=resources.stall_seconds=4", "--set=training.max_epochs=300", "--set=training.patience=300")
    others = cluster.trial_workers()
    driver = orch.start(
        "study", "run", "toy.yaml", "--trials=1", "--set=final.seeds=0", *settings, "--address", cluster.address
    )
    wait_for(lambda: any(epochs >= 15 for epochs, _ in saved_epochs(orch.workspace).values()), "a few saves")
    worker = wait_for(lambda: freeze_worker(cluster, spared=others), "a busy worker")
    assert driver.wait(180) == 0, orch.output
    assert orch.output.index("has made no progress") < orch.output.index(STALL) and not title(worker)
    assert [(run["state"], run["epochs"]) for run in orch.status()["searches"][0]["trials"]] == [("complete", 300)]


@pytest.mark.long
def test_no_trial_is_lost_or_doubled_by_the_death_of_any_process(cluster, tmp_path):
    # SIGTERM is met by the detached study above, and Ctrl-C by the local one.
    kinds = ["driver kill -9", "worker", "node", "tracking server"]
    injected, run = run_faults(tmp_path, cluster, seed=0, count=len(kinds), kinds=kinds)
    assert injected == dict.fromkeys(kinds, 1)
    assert "profile gpu" in run.orch.output
    assert run.orch.output.count(LOSS) >= 2, "one for the worker and one for the node"
