"""Finds the checkpoint that a MODEL names: a folder, an MLflow URI, or STUDY/DATASET[/VARIANT]."""

import os
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Self

from orchestrator.api.own_plugins import load_own_plugins
from orchestrator.environment import environment_kept
from orchestrator.workspace import Workspace
from semparse_core.base.errors import InputError, suggest
from semparse_core.base.storage import Folder

if TYPE_CHECKING:
    from orchestrator.store.search import Search
    from semparse_core.parsing.checkpoint import StoredCheckpoint
    from semparse_core.parsing.parser import SemanticParser

_MLFLOW_SCHEMES = ("runs:/", "models:/", "mlflow-artifacts:/")


class ModelFinder:
    """Finds checkpoints by name. Those that it downloads from MLflow are deleted when its `with` block ends."""

    def __init__(self, workspace: Workspace, relative_to: Path = Path()) -> None:
        """A relative path starts from `relative_to`, or failing that from the working folder."""
        self._workspace = workspace
        self._relative_to = relative_to

    def __enter__(self) -> Self:
        self._downloads = tempfile.TemporaryDirectory(prefix="orch-model-")
        return self

    def __exit__(self, *_: object) -> None:
        self._downloads.cleanup()

    def checkpoint(self, model: str) -> Folder:
        if model.startswith(_MLFLOW_SCHEMES):
            from orchestrator.tracking.client import download_checkpoint

            with environment_kept():
                target = Path(tempfile.mkdtemp(dir=self._downloads.name))
                return Folder.at(download_checkpoint(self._workspace, model, target))
        if folder := self._as_folder(model):
            if not folder.scheme and not Path(str(folder)).exists():
                raise InputError(f"There is no folder {folder}. Give a model's folder, or STUDY/DATASET.")
            return folder
        return deployed_checkpoint(find_search(self._workspace, model))

    def stored(self, model: str) -> "StoredCheckpoint":
        """Read a model's checkpoint. That of STUDY/DATASET gets the database of the study's last launch."""
        from semparse_core.parsing.storing import read_checkpoint

        if model.startswith(_MLFLOW_SCHEMES) or self._as_folder(model):
            return read_checkpoint(self.checkpoint(model))
        search = find_search(self._workspace, model)
        return with_present_database(deployed_checkpoint(search), search)

    def is_only_here(self, model: str) -> bool:
        """Whether a cluster would be unable to find it by the same name."""
        if model.startswith(_MLFLOW_SCHEMES):
            return self._workspace.tracking_uri.scheme == "sqlite"
        if folder := self._as_folder(model):
            return not folder.scheme
        ran_here = self._workspace.log_file(model.partition("/")[0]).exists()
        return ran_here and self._workspace.database.scheme == "sqlite" and not self._workspace.storage.scheme

    def _as_folder(self, model: str) -> Folder | None:
        if "://" in model:
            return Folder.at(model)
        places = [self._relative_to / Path(model).expanduser(), Path(model)]
        found = next((place for place in places if place.exists()), None)
        if found is None and not model.startswith(("/", ".", "~")):
            return None
        return Folder.at(found or places[0])


def load_parser(
    model: str | os.PathLike[str],
    *,
    device: str | None = None,
    plugins: Iterable[str | Path] = (),
    database: str | Path | None = None,
) -> "SemanticParser":
    """Load any MODEL of the command line: a checkpoint folder, STUDY/DATASET[/VARIANT], or an MLflow URI.

    `database` is the file or URL in which to look up values, if not that of the model's data set.
    """
    from semparse_core.parsing.storing import load_stored

    with ModelFinder(Workspace.from_environment()) as finder:
        return load_stored(finder.stored(os.fspath(model)), device, plugins, database)


def with_present_database(checkpoint: Folder, search: "Search") -> "StoredCheckpoint":
    """Read a checkpoint of the search, whose database may have moved since it was saved."""
    from semparse_core.parsing.storing import read_checkpoint

    return read_checkpoint(checkpoint).with_database(
        search.definition.last_launch.database_file, search.definition.data.skip_columns
    )


def deployed_checkpoint(search: "Search") -> Folder:
    if search.deployed is None:
        study, label = search.definition.study, search.definition.label
        raise InputError(f"{study}/{label} has no complete trial yet. See `orch study status {study}`.")
    from orchestrator.store.checked_files import checked_checkpoint

    return checked_checkpoint(*search.deployed)


def find_search(workspace: Workspace, model: str) -> "Search":
    """Find the search that STUDY/DATASET[/VARIANT] names, and load the plug-ins that the study's file listed."""
    from orchestrator.store.store import read_searches

    study, _, label = model.partition("/")
    try:
        searches = {search.definition.label: search for search in read_searches(workspace, study)}
    except InputError as error:
        raise InputError(f"'{model}' is not a checkpoint folder, an MLflow URI or STUDY/DATASET. {error}") from None
    if label not in searches:
        raise InputError(f"'{model}' names no search. {suggest(model, (f'{study}/{label}' for label in searches))}")
    load_own_plugins(workspace, searches[label])
    _share_with_its_runs(workspace, searches[label])
    return searches[label]


def _share_with_its_runs(workspace: Workspace, search: "Search") -> None:
    """Let a prompted model use the study's cached replies, and its endpoint if the study was launched from here."""
    from orchestrator.execution.stored_endpoints import trust_own_endpoints
    from semparse_core.families.prompted.environment import CURRENT_ENVIRONMENT

    CURRENT_ENVIRONMENT.storage = Folder.at(workspace.storage.reveal())
    trust_own_endpoints(workspace, search)
