"""A seeded fault run: python -m tests.support.faults --seed 1 --faults 34

It needs the right to mount a small file system. The seed fixes the faults, their order and the waits between them.
Where each lands depends on the machine's speed.
"""

import argparse
import json
import os
import random
import signal
import subprocess
import tempfile
import time
from collections import Counter
from contextlib import nullcontext, suppress
from pathlib import Path

import optuna
import psutil

from orchestrator.sqlite_files import sqlite_url
from semparse_core.base.checksums import read_checked_json
from semparse_core.base.storage import Folder
from semparse_core.evaluation.matching import match
from semparse_core.parsing.checkpoint import damage_by_manifest
from tests.services.servers import MlflowServer
from tests.support.cluster import BUSY, IDLE, RayCluster, title
from tests.support.disks import HARMS, LOSSES, fill, harm, small_disk
from tests.support.studies import (
    Orch,
    assert_as_if_uninterrupted,
    assert_each_run_once,
    mlflow_runs,
    only_search_folder,
    wait_for,
)

SIGNALS = {"driver kill -9": signal.SIGKILL, "driver SIGTERM": signal.SIGTERM, "driver Ctrl-C": signal.SIGINT}
FAULTS = [
    *SIGNALS,
    *("worker", "idle worker", "stalled worker", "node", "node joins or leaves", "tracking server"),
    *["damaged file"] * 4,  # since it has fifty forms
    *("damaged file of a stopped study", "damaged database", "full disk", "moved workspace"),
]
LOSS = "lost its worker"
STALL = f"{LOSS} (stalled"
# What a study can do without, or make again. Each is as likely as the others, however many files it matches.
DAMAGEABLE = (
    *("*.parquet", "*.json", "*/progress*.json", "*/run*.json", "*/owner", "*/state-*"),
    *("*/checkpoint-*/weights.safetensors", "*/checkpoint-*/*.json", "*/predictions.parquet"),
)


def freeze_worker(cluster, state=BUSY, spared=()):
    """A worker, held in that state so that a fault cannot arrive too late."""
    for worker in cluster.trial_workers():
        if worker not in spared and title(worker) == state:
            with suppress(psutil.Error):
                worker.suspend()
                while worker.status() not in (psutil.STATUS_STOPPED, psutil.STATUS_ZOMBIE):
                    time.sleep(0.001)
                if title(worker) == state:
                    return worker
                worker.resume()
    return None


class FaultRun:
    def __init__(self, folder, cluster, server, disk):
        self.cluster, self.server, self.disk = cluster, server, disk
        self.orch = Orch(
            folder, MLFLOW_TRACKING_URI=server.url, RAY_ADDRESS=cluster.address, **cluster.client_environment
        )
        self.use_workspace(disk / "runs")
        self.trials, self.seeds, self.launches = 4, 2, 0
        self.driver = None
        self.orphans = []
        self.server_down = False
        self.epochs = {}
        self.has_third_node = False
        self.ended_trials = {}  # as status first showed each

    def use_workspace(self, folder):
        self.orch.workspace, self.storage = folder, folder / "studies"
        self.orch.environment["ORCH_HOME"] = str(folder)

    def command(self):
        settings = ["training.max_epochs=100", "training.patience=100"]
        settings += ["resources.retries=20", "resources.stall_seconds=6", f"final.seeds={self.seeds}"]
        return ["study", "run", "toy.yaml", "--trials", self.trials, *(f"--set={setting}" for setting in settings)]

    def keep_running(self):
        """Type the command again, asking in turn for more trials and for more final seeds, so that work is left."""
        if self.driver is not None and self.driver.poll() is None:
            return
        if self.driver is not None:
            assert self.driver.returncode in (0, 130, 143, -9), self.orch.output
        self.launches += 1
        if self.launches % 6 == 5:
            self.seeds += 2
        elif self.launches > 1 and self.launches % 6:  # two launches in six may get as far as the final stage
            self.trials = max(self.trials, len(list(self.storage.glob("toy/pets/*/trial-*"))) + 5)
        self.orphans = self.cluster.trial_workers()
        self.driver = self.orch.start(*self.command())

    def stop(self, number=signal.SIGTERM):
        """Returns once nothing of it is at work, its copying to MLflow included."""
        if self.driver.poll() is None:
            os.killpg(self.driver.pid, number)
            self.driver.wait(90)
        wait_for(lambda: not any(map(is_locked, self.orch.workspace.glob("locks/*"))), "the sync to end")
        self.note_ended_trials()

    def note_ended_trials(self):
        """A trial that has ended must stay as it ended, whatever happens afterwards."""
        trials = self.orch.status()["searches"][0]["trials"]
        ended = {
            trial["number"]: [trial[key] for key in ("state", "params", "seed", "epochs", "dev_accuracy")]
            for trial in trials
            if trial["state"] != "running"
        }
        assert {number: ended.get(number) for number in self.ended_trials} == self.ended_trials
        self.ended_trials = ended

    def wait_for_a_save(self):
        def epochs():
            self.keep_running()
            counts = {}
            for path in self.storage.glob("toy/pets/*/*/progress.json"):
                with suppress(OSError, ValueError, KeyError):  # it is damaged
                    counts[path] = len(json.loads(path.read_bytes())["history"])
            return counts

        def has_saved():
            before, self.epochs = self.epochs, epochs()
            return any(count > before.get(path, 0) for path, count in self.epochs.items())

        self.epochs = epochs()
        wait_for(has_saved, "training to go on")

    def freeze_worker(self, state):
        """One of this driver's."""
        self.keep_running()
        return freeze_worker(self.cluster, state, self.orphans)

    def kill_in_mid_step(self, fault):
        worker = wait_for(lambda: self.freeze_worker(BUSY), "a busy worker")
        losses = self.orch.output.count(LOSS)
        if fault == "node":
            self.cluster.kill_node(worker)
            self.cluster.add_node()
        else:
            worker.kill()
        wait_for(lambda: self.orch.output.count(LOSS) > losses, f"the driver to report the lost {fault}")

    def stall_worker(self):
        worker = wait_for(lambda: self.freeze_worker(BUSY), "a busy worker")
        stalls = self.orch.output.count(STALL)
        wait_for(lambda: self.orch.output.count(STALL) > stalls, "the driver to give up the stalled worker", 900)
        wait_for(lambda: not title(worker), "the stalled worker to be ended")

    def add_or_remove_node(self):
        if self.has_third_node:
            self.cluster.kill_node(wait_for(lambda: self.freeze_worker(BUSY), "a busy worker"))
        else:
            self.cluster.add_node()
        self.has_third_node = not self.has_third_node

    def damage_file(self, rng):
        """Whether it found one. It never takes the last whole copy of a record."""
        files = sorted(self.storage.glob(f"toy/pets/*/{rng.choice(DAMAGEABLE)}"), key=lambda path: path.parent.name)
        if not files:
            return False
        path = rng.choice(files)
        try:
            if (record := path.name.partition(".")[0]) in ("search", "run", "progress"):
                for copy in (f"{record}.json", f"{record}.copy.json"):
                    read_checked_json(path.with_name(copy).read_bytes())
            harm(path, how := rng.choice((*HARMS, "flipped bit", "flipped bit")), rng)
        except (OSError, ValueError):  # that, or a save has just replaced it
            return False
        print(f"    {how}: {path.relative_to(self.storage)}")
        return True

    def fill_disk(self):
        """Again and again, since a run that ends frees some space."""
        wait_for(lambda: fill(self.disk) and self.driver.poll() is not None, "the study to stop on a full disk")
        (self.disk / "filler").unlink()
        has_failed = self.driver.returncode != 0
        if has_failed:
            assert self.driver.returncode == 1, self.orch.output
            assert "run the same command again" in self.orch.output.rpartition("Study toy, profile")[2]
            self.stop()
            self.driver = None
        return has_failed

    def inject(self, fault, rng):
        """Returns whether it found its target."""
        if (self.server_down and rng.random() < 0.5) or (self.server_down and fault == "tracking server"):
            self.restart_server()
        self.wait_for_a_save()
        time.sleep(rng.uniform(0, 1))
        if self.driver.poll() is not None:
            return False
        if fault in SIGNALS:
            os.killpg(self.driver.pid, SIGNALS[fault])
            self.driver.wait(90)
        elif fault in ("worker", "node"):
            self.kill_in_mid_step(fault)
        elif fault == "idle worker":
            worker = wait_for(lambda: self.freeze_worker(IDLE), "an idle worker")
            with suppress(psutil.NoSuchProcess):
                worker.kill()
        elif fault == "stalled worker":
            self.stall_worker()
        elif fault == "node joins or leaves":
            self.add_or_remove_node()
        elif fault == "damaged file":
            return self.damage_file(rng)
        elif fault == "damaged file of a stopped study":
            self.stop(signal.SIGKILL)
            wait_for(lambda: self.damage_file(rng), "a file to damage")
            self.note_ended_trials()
        elif fault == "damaged database":
            database = self.orch.workspace / "optuna.db"
            if not database.exists():
                return False
            harm(database, rng.choice(LOSSES))
            self.note_ended_trials()
        elif fault == "full disk":
            return self.fill_disk()
        elif fault == "moved workspace":
            self.stop()
            self.use_workspace(self.orch.workspace.rename(self.disk / f"runs%20{rng.getrandbits(32):x} ?#"))
        else:
            self.server.kill()
            self.server_down = True
        return True

    def restart_server(self):
        self.server.start()
        self.server_down = False

    def finish_and_verify(self):
        if self.server_down:
            self.restart_server()
        if self.driver and self.driver.poll() is None:
            assert self.driver.wait(600) == 0, self.orch.output
        last = self.orch(*self.command()).stderr  # which redoes a final that was damaged after its end
        assert "is behind" not in last, last
        self.note_ended_trials()
        status = self.orch.status()
        assert [run["state"] for run in status["searches"][0]["final"]] == ["complete"] * self.seeds
        assert_each_run_once(status, self.server.url, self.trials)
        assert_as_if_uninterrupted(only_search_folder(self.storage))
        self.assert_no_damaged_file_was_uploaded(status)
        self.assert_optuna_has_every_trial(status)
        assert list(self.disk.iterdir()) == [self.orch.workspace], "nothing writes where the workspace used to be"
        assert "Traceback" not in self.orch.output, self.orch.output

    def assert_optuna_has_every_trial(self, status):
        copy = optuna.load_study(study_name="toy/pets", storage=sqlite_url(self.orch.workspace / "optuna.db"))
        assert [(trial.state.name.lower(), trial.params, trial.value) for trial in copy.trials] == [
            (trial["state"], trial["params"], trial["dev_accuracy"]) for trial in status["searches"][0]["trials"]
        ]

    def assert_no_damaged_file_was_uploaded(self, status):
        """Every checkpoint in MLflow is whole, and each final's predictions there give its recorded score."""
        client, runs = mlflow_runs(self.server.url, "toy")
        checked = 0
        for run in runs:
            if not (names := {file.path for file in client.list_artifacts(run.info.run_id)}) & {"checkpoint", "model"}:
                continue
            with tempfile.TemporaryDirectory() as scratch:
                client.download_artifacts(run.info.run_id, "", scratch)
                for manifest in Path(scratch).rglob("parser.json"):
                    assert damage_by_manifest(Folder.at(manifest.parent)) is None
                    checked += 1
                if "predictions.parquet" in names:
                    rows = Folder.at(scratch).read_table("predictions.parquet").to_pylist()
                    right = [match(row["gold"], row["prediction"], "sexpr").tree for row in rows]
                    assert right == [row["correct"] for row in rows]
                    assert sum(right) / len(right) == run.data.metrics["test_accuracy"]
        assert checked > len(status["searches"][0]["final"])


def is_locked(path):
    return path.is_file() and subprocess.run(["flock", "--nonblock", "--shared", path, "true"]).returncode != 0


def run_faults(folder, cluster, seed, count, kinds=FAULTS):
    rng, injected = random.Random(seed), Counter()
    plan = [fault for _ in range(-(-count // len(kinds))) for fault in rng.sample(kinds, len(kinds))][:count]
    disk = small_disk(folder / "disk", "200m") if "full disk" in kinds else nullcontext(folder / "disk")
    with disk as place, MlflowServer(folder / "mlflow") as server:
        run = FaultRun(folder, cluster, server, place)
        try:
            for fault in plan:
                while not run.inject(fault, rng):
                    pass
                injected[fault] += 1
                print(f"{time.strftime('%H:%M:%S')} {injected.total():3} {fault}", flush=True)
            run.finish_and_verify()
        finally:
            if run.driver and run.driver.poll() is None:
                run.driver.kill()
    return injected, run


if __name__ == "__main__":
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("--seed", type=int, default=1)
    arguments.add_argument("--faults", type=int, default=2 * len(FAULTS))
    arguments.add_argument("--kind", dest="kinds", action="append", choices=FAULTS, help="only these; repeatable")
    options = arguments.parse_args()
    os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
    os.environ["MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR"] = "false"
    for name in ("ORCH_HOME", "ORCH_STORAGE", "ORCH_DATABASE"):
        os.environ.pop(name, None)
    scratch = Path(tempfile.mkdtemp(prefix="orch-faults-"))
    print(f"Working in {scratch}")
    with RayCluster(scratch) as ray_cluster:
        faults, done = run_faults(scratch, ray_cluster, options.seed, options.faults, options.kinds or FAULTS)
    print(
        f"{faults.total()} faults {dict(faults)}: {done.trials} trials, none lost or doubled, each as if uninterrupted."
    )
