"""The links into MLflow that a launch prints, as it starts and as it ends. They come from the study's folders."""

import time
from collections.abc import Callable
from contextlib import suppress

from orchestrator.store.search import Search
from orchestrator.store.status import EXPERIMENT, mlflow_ids
from orchestrator.tracking.links import listed_links, study_views, ui_address
from orchestrator.workspace import Workspace
from semparse_core.base.storage import StorageError

_SECONDS_BETWEEN_LOOKS = 2.0


def launch_links(workspace: Workspace, searches: list[Search]) -> str | None:
    """Return a message with the links to the views of the searches that have begun, once MLflow has them all."""
    ui = ui_address(workspace)
    begun = [search for search in searches if search.runs]
    if ui is None or not begun:
        return None
    experiment_ids = [mlflow_ids(search).get(EXPERIMENT, "") for search in begun]
    if not all(experiment_ids):
        return None
    roles = {run.role for search in begun for run in search.runs.values()}
    varied = [search.definition for search in begun if search.trials and search.definition.space]
    charted = {definition.label: definition.uid for definition in varied}
    views = study_views(roles, charted, (search.definition.dataset for search in begun))
    heading = "In MLflow:" if workspace.tracking_uri.is_http else "In MLflow, while `orch ui` runs:"
    return listed_links(heading, ui, experiment_ids[0], views)


class FirstLinks:
    """Prints the links as early in a launch as it can. They need the experiment's id, which the sync makes."""

    def __init__(self, workspace: Workspace, searches: list[Search], say: Callable[[str], None]) -> None:
        self._workspace = workspace
        self._searches = searches
        self._say = say
        self._is_said = False
        self._next_look_at = 0.0

    def say_once_known(self) -> None:
        if self._is_said or time.monotonic() < self._next_look_at:
            return
        self._next_look_at = time.monotonic() + _SECONDS_BETWEEN_LOOKS
        with suppress(StorageError):  # the runs report storage that is down
            if links := launch_links(self._workspace, self._searches):
                self._say(links)
                self._is_said = True
