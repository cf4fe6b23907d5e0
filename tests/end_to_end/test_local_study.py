"""Whole studies on this machine, with the real Ray, Optuna and MLflow."""

import ipaddress
import json
import os
import re
import signal
import sqlite3
from contextlib import closing, suppress

import psutil
import pyarrow.parquet as parquet
import pytest

from tests.support.studies import (
    Orch,
    assert_as_if_uninterrupted,
    assert_each_run_once,
    mlflow_runs,
    only_search_folder,
    saved_epochs,
    wait_for,
)
from tests.support.toy import EXAMPLES

LONG = ("--set=training.max_epochs=80", "--set=training.patience=80")
# The product must switch these off by itself.
UNSET = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "1"}


def listening_addresses(driver):
    addresses = set()
    for process in [psutil.Process(driver.pid), *psutil.Process(driver.pid).children(recursive=True)]:
        with suppress(psutil.Error):
            addresses |= {socket.laddr.ip for socket in process.net_connections() if socket.status == "LISTEN"}
    return addresses


def hold_still(driver, workspace):
    """Between transactions, since a driver that is stopped inside one would lock others out of the ledger."""
    with closing(sqlite3.connect(workspace / "optuna.db", timeout=60)) as ledger:
        ledger.execute("BEGIN EXCLUSIVE")
        driver.send_signal(signal.SIGSTOP)
        wait_for(lambda: psutil.Process(driver.pid).status() == psutil.STATUS_STOPPED, "the driver to stop")


@pytest.fixture(scope="module")
def orch(tmp_path_factory):
    """A study that was killed in its search, given Ctrl-C in its final stage, and then left to finish."""
    orch = Orch(tmp_path_factory.mktemp("local"), **UNSET)
    storage, command = orch.workspace / "studies" / "toy", ("study", "run", "toy.yaml", *LONG)

    driver = orch.start(*command)
    doomed = orch.start("study", "run", "toy.yaml", "--name=doomed", "--trials=40", "--set=training.learning_rate=1e30")
    wait_for(lambda: any(epochs for epochs, _ in saved_epochs(storage).values()), "a first save")
    hold_still(driver, orch.workspace)  # or on a busy machine it reaches its finals before the next command starts
    try:
        orch.listening = listening_addresses(driver)
        orch.second_driver = orch(*command, expect=2)
    finally:
        driver.kill()
    driver.wait()
    orch.doomed_exit = doomed.wait(300)

    driver = orch.start(*command)
    wait_for(
        lambda: any(epochs and "final" in key for key, (epochs, _) in saved_epochs(storage).items()), "a final run"
    )
    os.killpg(driver.pid, signal.SIGINT)
    orch.interrupted_exit = driver.wait(60)
    orch.statuses_when_stopped = {run.info.status for run in mlflow_runs(orch.tracking_uri, "toy")[1]}
    orch.last = orch(*command)
    return orch


def test_every_run_is_there_once_and_ends_as_if_uninterrupted(orch):
    assert orch.interrupted_exit == 130 and "RUNNING" not in orch.statuses_when_stopped
    assert_each_run_once(orch.status(), orch.tracking_uri, trials=3)
    assert_as_if_uninterrupted(only_search_folder(orch.workspace / "studies" / "toy"))


def test_it_learns_and_says_so_without_chatter(orch):
    finals = orch.status()["searches"][0]["final"]
    mean = sum(run["test_accuracy"] for run in finals) / 2
    assert mean > 0.7 and f"{100 * mean:.2f}" in orch.last.stdout
    assert "profile cpu" in orch.last.stderr and "orch ui" in orch.last.stderr
    assert not re.search(r"INFO|WARN|raylet|pid=|Traceback|\x1b", orch.output + orch.last.stderr + orch.last.stdout)


def test_it_listens_on_loopback_only_and_keeps_only_its_kernels_in_the_home_folder(orch):
    addresses = [ipaddress.ip_address(address.removeprefix("::ffff:")) for address in orch.listening]
    assert addresses and all(address.is_loopback for address in addresses), addresses
    kept = {path for path in orch.home.rglob("*") if path.is_file()}
    assert kept == set(orch.home.glob(".cache/orch/kernels-*.so"))
    assert not (orch.folder / "mlruns").exists()


def test_a_second_driver_is_refused(orch):
    assert "already running" in orch.second_driver.stderr


def test_a_study_whose_every_trial_fails_stops_early_with_the_cause(orch):
    trials = orch.status("doomed")["searches"][0]["trials"]
    assert orch.doomed_exit == 1 and "Every trial on pets failed. The last: the loss became NaN" in orch.output
    assert len(trials) < 20 and {trial["state"] for trial in trials} == {"failed"}


def test_runs_record_how_they_were_made(orch):
    search = orch.status()["searches"][0]
    client = mlflow_runs(orch.tracking_uri, "toy")[0]
    trial = client.get_run(search["trials"][search["best_trial"]]["run_id"])
    assert {"dataset", "seed", "model.heads", "model.width", "training.learning_rate"} < trial.data.params.keys()
    assert {"data.train_hash", "code.hash", "version.torch", "version.ray", "hardware.cpu"} < trial.data.tags.keys()
    assert not [name for name in trial.data.metrics if "test" in name]
    assert {file.path for file in client.list_artifacts(trial.info.run_id)} == {"checkpoint", "dev_predictions.parquet"}


def test_a_checkpoint_downloaded_from_mlflow_scores_what_its_run_says(orch):
    final = orch.status()["searches"][0]["final"][1]
    logged = mlflow_runs(orch.tracking_uri, "toy")[0].get_run(final["run_id"]).data.metrics["test_accuracy"]
    scored = json.loads(orch("evaluate", f"runs:/{final['run_id']}/checkpoint", "test.tsv", "--json").stdout)
    predictions = parquet.read_table(final["predictions"]).to_pydict()
    assert scored["accuracy"] == logged == final["test_accuracy"] == sum(predictions["correct"]) / 13
    assert list(zip(predictions["question"], predictions["gold"], strict=True)) == EXAMPLES[::7]


def test_parse_keeps_lines_aligned(orch):
    lines = orch("parse", "toy/pets", stdin="\ufeffIs the cat red\r\n\r\nis the dog blue").stdout.split("\n")
    assert lines == ["( colour cat red )", "", "( colour dog blue )", ""]


def test_a_finished_study_runs_nothing_and_can_be_rebuilt_on_an_empty_store(orch):
    before = saved_epochs(orch.workspace / "studies" / "toy")
    assert "already done" in orch("study", "run", "toy.yaml", *LONG).stderr
    assert saved_epochs(orch.workspace / "studies" / "toy") == before
    assert_each_run_once(orch.status(), orch.tracking_uri, trials=3)
    empty = f"sqlite:///{orch.folder}/empty.db"
    orch("study", "sync", "toy", MLFLOW_TRACKING_URI=empty)
    assert_each_run_once(orch.status(), empty, trials=3)


def test_a_study_told_to_stop_while_it_starts_never_starts_ray(tmp_path):
    unusable = str(tmp_path / "missing")  # Ray could not start there
    stopped = Orch(tmp_path)("study", "run", "toy.yaml", "--time-limit=0.001s", RAY_TMPDIR=unusable)
    assert "time limit" in stopped.stderr


def test_sigterm_ends_a_study_with_its_own_exit_code(tmp_path):
    orch = Orch(tmp_path)
    driver = orch.start("study", "run", "toy.yaml", *LONG)
    wait_for(lambda: "profile cpu" in orch.output, "the study to start")
    driver.terminate()
    assert driver.wait(60) == 143 and "Interrupted" in orch.output
