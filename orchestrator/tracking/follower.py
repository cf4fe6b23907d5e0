"""The process that keeps MLflow level with a running study.

Its standard input closes when the driver ends, however it ends. One last pass then closes every run.
"""

import sys
import threading
import time

from orchestrator.errors import RunError, one_line
from orchestrator.store.ledger import Ledger
from orchestrator.store.search import Search
from orchestrator.tracking.client import open_client
from orchestrator.tracking.replay import Replay
from orchestrator.workspace import Workspace

_PASS_SECONDS = 3.0
_LAST_TRIES_SECONDS = 6.0


class Follower:
    def __init__(self, workspace: Workspace, study: str) -> None:
        self._workspace = workspace
        self._study = study
        self._ledger = Ledger.of_study(workspace, study)
        self._searches: list[Search] = []
        self._replay: Replay | None = None
        self.lock = self._ledger.lock(study, "tracking")  # two at once would each create the missing runs

    def one_pass(self, live: bool) -> str | None:
        """What went wrong, if anything."""
        try:
            self._replay = self._replay or Replay(open_client(self._workspace), self._workspace, self._study)
            self._searches = self._searches or self._ledger.searches(self._study)
            for search in (one for latest in self._searches for one in latest.rounds):
                search.refresh()
                self._replay.sync(search, live)
            for search in [] if live else self._searches:
                self._replay.register_champion(search)
        except Exception as error:
            self._replay = None
            return one_line(error)
        return next(iter(self._replay.damage.values()), None)

    def last_pass(self) -> str | None:
        deadline = time.monotonic() + _LAST_TRIES_SECONDS
        while (problem := self.one_pass(live=False)) and not self._replay and time.monotonic() < deadline:
            time.sleep(2)
        return problem


def sync_now(workspace: Workspace, study: str) -> bool:
    """False if the study is running, and so is being synced already."""
    if Ledger.of_study(workspace, study).lock(study).is_held():
        return False
    follower = Follower(workspace, study)
    if not follower.lock.acquire(300):
        raise RunError(f"Another process is still copying '{study}' to MLflow. Try again when it has ended.")
    try:
        if problem := follower.last_pass():
            raise RunError(f"MLflow could not be brought up to date: {problem}")
    finally:
        follower.lock.release()
    return True


def follow(study: str) -> str | None:
    ended = threading.Event()

    def wait_for_driver() -> None:
        sys.stdin.read()
        ended.set()

    threading.Thread(target=wait_for_driver, daemon=True).start()
    follower = Follower(Workspace.from_environment(), study)
    if not follower.lock.acquire(3600):
        return "an earlier copy is still under way"
    while not ended.is_set():
        follower.one_pass(live=True)
        ended.wait(_PASS_SECONDS)
    return follower.last_pass()
