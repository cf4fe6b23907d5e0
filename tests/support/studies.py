"""Running the real `orch` command on a toy study, and checking what it left behind."""

import json
import os
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

from semparse_core.data.examples import from_table
from tests.support.toy import EXAMPLES, write_tsv

TOY_STUDY = """\
datasets: [{name: pets, train: train.tsv, test: test.tsv}]
model: {width: 32, blocks: 1, norm: pre, feed_forward_ratio: 2}
training: {learning_rate: 1e-2, warmup_steps: 10, batch_size: 16, max_epochs: 20, eval_every: 5}
decoding: {beam_size: 2}
search:
  trials: 3
  space:
    model.heads: [2, 4]
    model.dropout: {min: 0.0, max: 0.3}
final: {seeds: 2}
profiles:
  gpu: {resources.gpus: 0.5, resources.device: cpu}  # the test clusters' GPUs are logical
"""


def write_toy_study(folder):
    folder.mkdir(parents=True, exist_ok=True)
    write_tsv(folder / "train.tsv", [row for number, row in enumerate(EXAMPLES) if number % 7])
    write_tsv(folder / "test.tsv", EXAMPLES[::7])
    (folder / "toy.yaml").write_text(TOY_STUDY)
    return folder / "toy.yaml"


def wait_for(condition, what, seconds=180):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.1)
    return result


class Orch:
    """A user with a folder of their own."""

    def __init__(self, folder, **environment):
        self.folder = Path(folder)
        self.home = self.folder / "home"
        self.home.mkdir(parents=True, exist_ok=True)
        self.environment = {**os.environ, "HOME": str(self.home), **environment}
        self.environment["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        self.workspace = self.folder / "runs"
        self.tracking_uri = environment.get("MLFLOW_TRACKING_URI", f"sqlite:///{self.workspace}/mlflow.db")
        write_toy_study(self.folder)

    def __call__(self, *arguments, expect=0, stdin="", **environment):
        done = subprocess.run(
            ["orch", *map(str, arguments)],
            cwd=self.folder,
            env=self.environment | environment,
            input=stdin,
            capture_output=True,
            text=True,
            timeout=600,
        )
        assert done.returncode == expect, f"exit {done.returncode}\n{done.stdout}\n{done.stderr}"
        assert "Traceback" not in done.stderr, done.stderr
        return done

    def start(self, *arguments):
        """In a process group of its own, as a shell would, with its messages added to `output`."""
        with (self.folder / "output").open("a") as output:
            command = ["orch", *map(str, arguments)]
            return subprocess.Popen(
                command, cwd=self.folder, env=self.environment, stdout=output, stderr=output, start_new_session=True
            )

    @property
    def output(self):
        return (self.folder / "output").read_text()

    def status(self, name="toy"):
        return json.loads(self("study", "status", name, "--json").stdout)


def saved_epochs(storage):
    """For each run's folder name, its number of saved epochs and whether it has finished training."""
    from semparse_core.base.storage import Folder

    folder = Folder.at(storage)
    found = {
        name.split("/")[-2]: json.loads(folder.read(name)) for name in folder.files() if name.endswith("progress.json")
    }
    return {key: (len(progress["history"]), progress["trained"]) for key, progress in found.items()}


def mlflow_runs(tracking_uri, study):
    from mlflow import MlflowClient

    client = MlflowClient(tracking_uri)
    return client, client.search_runs([client.get_experiment_by_name(study).experiment_id])


def assert_each_run_once(status, tracking_uri, trials):
    """The ledger has `trials` distinct finished trials, and MLflow one closed run with a whole curve for each."""
    client, runs = mlflow_runs(tracking_uri, status["study"])
    assert not [run.info.run_name for run in runs if run.info.status in ("RUNNING", "KILLED")]
    current = {run.info.run_id: run for run in runs if run.data.tags.get("orch.superseded") != "true"}
    expected = Counter()
    for search in status["searches"]:
        assert [trial["number"] for trial in search["trials"]] == list(range(trials))
        assert len({json.dumps(trial["params"]) for trial in search["trials"]}) == trials
        expected += Counter(search=1, trial=trials, rerun=len(search["reruns"]), final=len(search["final"]))
        for listed in search["trials"] + search["reruns"] + search["final"]:
            assert listed["state"] in ("complete", "pruned"), listed
            assert current[listed["run_id"]].data.tags["mlflow.parentRunId"] == search["run_id"]
            steps = sorted(point.step for point in client.get_metric_history(listed["run_id"], "train_loss"))
            assert steps == list(range(1, listed["epochs"] + 1)), listed
    assert Counter(run.data.tags["orch.role"] for run in current.values()) == expected


def train_again(search_folder, key):
    """A stored run's progress at each save, trained afresh from its own settings, seed and data."""
    import tempfile

    import torch

    from semparse_core.base.storage import Folder
    from semparse_core.parsing.trial_config import TrialConfig
    from semparse_core.runs.run_files import RunFiles
    from semparse_core.runs.training import run_trial
    from semparse_core.runs.trial_data import TrialData

    torch.set_num_threads(1)
    stored = json.loads(search_folder.read(f"{key}/config.json"))
    seed = stored.pop("seed")
    if key.startswith(("trial", "rerun")):
        data = TrialData(
            from_table(search_folder.read_table("train.parquet")), from_table(search_folder.read_table("dev.parquet"))
        )
    else:
        data = TrialData(from_table(search_folder.read_table("final_train.parquet")), None)
    with tempfile.TemporaryDirectory() as folder:
        files = RunFiles(Folder.at(folder))
        files.claim()
        yield from run_trial(TrialConfig.model_validate(stored), seed, data, files)


def assert_as_if_uninterrupted(search_folder):
    """Train each run again in one go, and compare its losses and dev scores exactly."""
    from semparse_core.runs.run_files import RunFiles

    keys = [name.partition("/")[0] for name in search_folder.files() if name.endswith("/config.json")]
    assert keys
    for key in keys:
        history = RunFiles(search_folder / key).progress().history
        runs = train_again(search_folder, key)
        again = next(progress.history for progress in runs if len(progress.history) >= len(history))
        for saved, fresh in zip(history, again, strict=False):
            assert (saved.train_loss, saved.dev_accuracy) == (fresh.train_loss, fresh.dev_accuracy), (key, saved.number)


def only_search_folder(storage):
    from semparse_core.base.storage import Folder

    (staged,) = [name for name in Folder.at(storage).files() if name.endswith("/dev.parquet")]
    return Folder.at(storage) / staged.removesuffix("/dev.parquet")
