"""Copies a study from its folders into Optuna's database and MLflow, once or for as long as it runs."""

import sys
import threading
import time

from orchestrator.errors import RunError, one_line
from orchestrator.store.locks import study_lock
from orchestrator.store.search import Search
from orchestrator.store.store import Store
from orchestrator.tracking.client import open_client
from orchestrator.tracking.optuna_copy import OptunaCopy
from orchestrator.tracking.replay import Replay
from orchestrator.workspace import Workspace

_PASS_SECONDS = 3.0
_LAST_TRIES_SECONDS = 6.0


class Sync:
    """Makes passes over one study. A copy that fails is opened afresh in the next pass, and does not stop the other."""

    def __init__(self, workspace: Workspace, study: str) -> None:
        self._workspace = workspace
        self._study = study
        self._store = Store(workspace)
        self._optuna: OptunaCopy | None = None
        self._mlflow: Replay | None = None
        self.lock = study_lock(workspace, study, "tracking")  # two syncs at once would each create the missing runs

    def one_pass(self, live: bool) -> str | None:
        """Bring both copies up to date, and return any problem. `live` says that a driver is at work."""
        try:
            searches = self._store.searches(self._study)
            self._store.save_indexes()
        except Exception as error:
            return one_line(error)
        optuna_problem = self._copy_to_optuna(searches)
        mlflow_problem = self._copy_to_mlflow(searches, live)
        return mlflow_problem or optuna_problem

    def last_pass(self) -> str | None:
        """Make a pass that closes every run. It tries again for a few seconds while a copy cannot be reached."""
        deadline = time.monotonic() + _LAST_TRIES_SECONDS
        while True:
            problem = self.one_pass(live=False)
            if problem is None or (self._mlflow and self._optuna) or time.monotonic() > deadline:
                return problem
            time.sleep(2)

    def _copy_to_optuna(self, searches: list[Search]) -> str | None:
        try:
            self._optuna = self._optuna or OptunaCopy(self._workspace)
            for search in searches:
                for its_round in search.rounds:
                    self._optuna.sync(its_round)
        except Exception as error:
            self._optuna = None
            return f"Optuna's database (ORCH_DATABASE) failed: {one_line(error.__cause__ or error)}"
        return None

    def _copy_to_mlflow(self, searches: list[Search], live: bool) -> str | None:
        try:
            self._mlflow = self._mlflow or Replay(open_client(self._workspace), self._workspace, self._study)
            for search in searches:
                self._mlflow.sync(search, live)
            if not live:
                for search in searches:
                    self._mlflow.register_champion(search)
        except Exception as error:
            self._mlflow = None
            return one_line(error)
        return next(iter(self._mlflow.damage.values()), None)


def sync_now(workspace: Workspace, study: str) -> bool:
    """Bring the copies of a study up to date. Returns False if it is running, and so is being synced already."""
    if Store.of_study(workspace, study).lock(study).is_held():
        return False
    sync = Sync(workspace, study)
    if not sync.lock.acquire(300):
        raise RunError(f"Another process is still copying '{study}' to MLflow. Try again when it has ended.")
    try:
        if problem := sync.last_pass():
            raise RunError(f"The study could not be synced: {problem}")
    finally:
        sync.lock.release()
    return True


def sync_while_driver_runs(study: str) -> str | None:
    """Sync a running study until standard input closes, which it does when the driver ends, however that ends.

    Returns what went wrong in the last pass, if anything.
    """
    driver_ended = threading.Event()

    def wait_for_driver() -> None:
        sys.stdin.read()
        driver_ended.set()

    threading.Thread(target=wait_for_driver, daemon=True).start()
    sync = Sync(Workspace.from_environment(), study)
    if not sync.lock.acquire(3600):
        return "an earlier sync is still under way"
    while not driver_ended.is_set():
        sync.one_pass(live=True)
        driver_ended.wait(_PASS_SECONDS)
    return sync.last_pass()
