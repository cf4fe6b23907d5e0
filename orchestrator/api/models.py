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
    from orchestrator.ledger.records import Run
    from orchestrator.ledger.search import Search
    from semparse_core.parsing.parser import SemanticParser

_MLFLOW_SCHEMES = ("runs:/", "models:/", "mlflow-artifacts:/")


class ModelFinder:
    """What it downloads from MLflow lasts until it is closed."""

    def __init__(self, workspace: Workspace, relative_to: Path = Path()) -> None:
        """A relative path starts from `relative_to`, or failing that from the working folder."""
        self._workspace = workspace
        self._relative_to = relative_to
        self.database_file: str | None = None  # of the last search that it found, which knows if the file has moved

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
            return folder
        search = find_search(self._workspace, model)
        file = search.definition.database_file
        self.database_file = file if file and Path(file).exists() else None
        return champion_checkpoint(search)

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

    `database` is the SQLite file in which to look up values, if not that of the model's data set.
    """
    from semparse_core.parsing import storing

    with ModelFinder(Workspace.from_environment()) as finder:
        folder = finder.checkpoint(os.fspath(model))
        return storing.load_parser(folder, device=device, plugins=plugins, database=database or finder.database_file)


def champion_checkpoint(search: "Search") -> Folder:
    if search.deployed is None:
        study, label = search.definition.study, search.definition.label
        raise InputError(f"{study}/{label} has no complete trial yet. See `orch study status {study}`.")
    return whole_checkpoint(*search.deployed)


def whole_checkpoint(search: "Search", run: "Run") -> Folder:
    from orchestrator.ledger.run_damage import checkpoint_damage, with_remedy

    damage, folder = checkpoint_damage(search, run), search.checkpoint(run)
    if damage or folder is None:
        raise InputError(with_remedy(str(damage), search, run))
    return folder


def find_search(workspace: Workspace, model: str) -> "Search":
    """`model` is STUDY/DATASET[/VARIANT]. Also loads the plug-ins that the study's file named."""
    from orchestrator.ledger.ledger import Ledger

    study, _, label = model.partition("/")
    try:
        searches = {search.definition.label: search for search in Ledger.of_study(workspace, study).searches(study)}
    except InputError as error:
        raise InputError(f"'{model}' is not a checkpoint folder, an MLflow URI or STUDY/DATASET. {error}") from None
    if label not in searches:
        raise InputError(f"'{model}' names no search. {suggest(model, (f'{study}/{label}' for label in searches))}")
    load_own_plugins(workspace, searches[label])
    _share_with_its_runs(workspace, searches[label])
    return searches[label]


def _share_with_its_runs(workspace: Workspace, search: "Search") -> None:
    """A prompted model's replies, and where the study was launched from here, the trust in its endpoint."""
    from orchestrator.ledger.copies import own_ledger_file
    from semparse_core.families.prompted.keys import trust
    from semparse_core.families.prompted.replies import SURROUNDINGS

    SURROUNDINGS.storage = Folder.at(workspace.storage.reveal())
    definition = search.definition
    is_own = workspace.owns_storage and definition.ledger_file == own_ledger_file(workspace)
    for run in search.runs.values() if is_own and definition.ledger_file else ():
        for key, endpoint in (definition.settings | run.params).items():
            if key.endswith("model.endpoint") and endpoint:
                trust(str(endpoint))
