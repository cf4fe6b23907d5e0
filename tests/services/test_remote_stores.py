"""With the locks in PostgreSQL, the folders in S3 and a remote MLflow, the workspace can be lost."""

import os
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import optuna
import pytest

from semparse_core.base.storage import Folder
from semparse_core.families.prompted.environment import study_environment
from semparse_core.families.prompted.payments import Account, Payments
from semparse_core.testing import TOY_EXAMPLES
from tests.services.servers import MlflowServer, postgres, s3
from tests.support.chat_server import ChatServer
from tests.support.prompting import forms, prompted
from tests.support.studies import (
    Orch,
    assert_as_if_uninterrupted,
    assert_each_run_once,
    mlflow_runs,
    only_search_folder,
    saved_epochs,
    wait_for,
)

pytestmark = pytest.mark.services
# No trial pauses, so one is complete by the time that the third starts.
SETTINGS = ("training.max_epochs=150", "training.patience=150", "search.pruner=none")
COMMAND = ("study", "run", "toy.yaml", "--trials=4", *(f"--set={setting}" for setting in SETTINGS))


def test_a_study_loses_its_workspace_halfway_and_resumes(tmp_path, monkeypatch):
    with postgres(tmp_path) as database, s3(tmp_path) as (bucket, keys), MlflowServer(tmp_path / "mlflow") as server:
        for name, value in keys.items():
            monkeypatch.setenv(name, value)
        stores = {"ORCH_DATABASE": database, "ORCH_STORAGE": bucket, "MLFLOW_TRACKING_URI": server.url}
        first, second = Orch(tmp_path / "first", **stores), Orch(tmp_path / "second", **stores)

        driver = first.start(*COMMAND)
        wait_for(lambda: saved_epochs(bucket).get("trial-0", (0,))[0], "a first save")
        assert "already running" in second(*COMMAND, expect=2).stderr
        wait_for(lambda: saved_epochs(bucket).get("trial-2", (0,))[0], "the third trial")
        os.killpg(driver.pid, signal.SIGKILL)
        driver.wait()
        said = first.output
        shutil.rmtree(first.folder)
        halfway = {trial["state"] for trial in second.status()["searches"][0]["trials"]}
        assert {"complete", "running"} <= halfway

        finished = second(*COMMAND)
        status = second.status()
        assert_each_run_once(status, server.url, trials=4)
        assert_as_if_uninterrupted(only_search_folder(bucket))
        assert status["searches"][0]["final"][0]["checkpoint"].startswith(bucket)
        assert not list(second.workspace.glob("*.db"))
        for model in ("toy/pets", "models:/toy.pets@champion"):
            assert second("parse", model, "is the cat red").stdout == "( colour cat red )\n"

        address = database.replace("postgresql://", "postgresql+psycopg://")
        optuna.delete_study(study_name="toy/pets", storage=address)
        assert second.status() == status
        second("study", "sync", "toy")
        copied = optuna.load_study(study_name="toy/pets", storage=address).trials
        assert [trial.value for trial in copied] == [trial["dev_accuracy"] for trial in status["searches"][0]["trials"]]

        logged = [run.to_dictionary() for run in mlflow_runs(server.url, "toy")[1]]
        logs = [path.read_text() for path in second.workspace.rglob("*.log")]
        everything = repr([said, finished, status, logged, logs])
        assert urlsplit(database).password not in everything and keys["AWS_SECRET_ACCESS_KEY"] not in everything


def test_runs_that_share_a_bucket_pay_once_for_each_prompt_and_count_it(tmp_path, monkeypatch):
    questions, gold = map(list, zip(*TOY_EXAMPLES[:8], strict=True))
    with s3(tmp_path) as (bucket, keys), ChatServer() as server, ThreadPoolExecutor(3) as pool:
        for name, value in keys.items():
            monkeypatch.setenv(name, value)
        storage, learners = Folder.at(bucket), []
        for run in "abc":
            with study_environment(storage, Account(storage / "payments", run, most_usd=100)):
                learners.append(prompted(endpoint=server.url, input_price=1e4))
        assert list(pool.map(lambda learner: forms(learner, *questions), learners)) == [gold] * 3
        assert len(server.requests) == 8 == pytest.approx(sum(Payments(storage / "payments").by_payer().values()))
