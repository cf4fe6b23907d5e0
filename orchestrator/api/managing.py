"""Deleting a study, and training one of its trials again. A detached study is deleted on its cluster."""

import shlex
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from orchestrator.api.own_plugins import load_own_plugins
from orchestrator.cluster.jobs import JobRecord, detached_job
from orchestrator.cost.budget import forget_spending
from orchestrator.environment import environment_kept
from orchestrator.errors import RunError
from orchestrator.sqlite_files import sqlite_path
from orchestrator.store.locks import holding_study, study_lock
from orchestrator.store.ownership import lies_within, original_sqlite_file, unmark_study
from orchestrator.store.records import run_key
from orchestrator.store.search import Search
from orchestrator.store.store import SearchFolder, Store, read_searches
from orchestrator.study.blocks import checked_name
from orchestrator.workspace import Workspace
from semparse_core.base.errors import InputError, suggest
from semparse_core.base.storage import Folder
from semparse_core.families.contract import FAMILIES

if TYPE_CHECKING:
    from orchestrator.execution.messages import JobUpdate
    from orchestrator.execution.retraining import Retrained

_SYNC_WAIT_SECONDS = 300


def delete_study(workspace: Workspace, name: str, confirm: Callable[[], None]) -> Path | None:
    """Delete a study's folders, and its copies in MLflow and Optuna. One that is cut short can be repeated.

    In a copy of a workspace, whatever lies outside the copy is kept while the original still has the study. The path
    of the original's database is then returned.
    """
    checked_name(name, "NAME")
    if job := detached_job(workspace, name):
        confirm()
        job[0].call("delete", name=name)
        _delete_workspace_files(workspace, name)
        return None
    store = Store(workspace)
    if not (store.has_study(name) or store.has_launched(name) or name in workspace.studies()):
        raise store.no_such_study(name)
    with changing_study(workspace, name):
        confirm()
        folders = [found for found in store.search_folders(name) if found.is_own]
        definitions = [found.record.definition for found in folders if found.record]
        originals = (original_sqlite_file(workspace, definition) for definition in definitions)
        original = next(filter(None, originals), None)
        _delete_searches(store, name, folders, spares_outside=original is not None)
        _delete_workspace_files(workspace, name)
    return original


def _delete_searches(store: Store, name: str, folders: list[SearchFolder], spares_outside: bool) -> None:
    """Delete these searches from MLflow, the storage and Optuna. With `spares_outside`, only within the workspace."""
    from orchestrator.tracking.optuna_copy import remove_from_optuna
    from orchestrator.tracking.removal import remove_study

    workspace, study_folder = store.workspace, store.study_folder(name)
    artifacts = Folder.at(workspace.artifacts / name)

    def may_delete(place: Folder | Path | None) -> bool:
        return not spares_outside or lies_within(workspace, place)

    if may_delete(sqlite_path(workspace.tracking_uri)):
        uids = {found.uid for found in folders}
        uids |= {uid for found in folders if found.record for uid in found.record.definition.replaces}
        with environment_kept():
            remove_study(workspace, name, uids, with_artifacts=may_delete(artifacts))
    for found in folders:
        if may_delete(found.folder):
            found.folder.remove()
    if may_delete(study_folder) and not store.search_folders(name):  # or a colleague's study still needs it
        forget_spending(study_folder)
        if lies_within(workspace, study_folder) or not study_folder.files():
            study_folder.remove()
    if may_delete(artifacts) and not artifacts.files():
        artifacts.remove()
    remove_from_optuna(workspace, name)
    if database_file := sqlite_path(workspace.database):
        unmark_study(database_file, name)


@contextmanager
def changing_study(workspace: Workspace, name: str) -> Iterator[None]:
    """Hold both of a study's locks, so that no driver is at work and no sync is under way."""
    with holding_study(workspace, name), ExitStack() as held:
        syncing = study_lock(workspace, name, "tracking")
        if not syncing.acquire(_SYNC_WAIT_SECONDS):
            raise RunError(f"Another process is still copying '{name}' to MLflow. Try again when it has ended.")
        held.callback(syncing.release)
        yield


def retrain_trial(
    workspace: Workspace,
    name: str,
    dataset: str | None,
    variant: str | None,
    number: int,
    seed: int | None,
    show: Callable[["JobUpdate"], None],
) -> "Retrained":
    """Train a trial again in this process, with its own seed unless another is given."""
    if JobRecord.read(workspace.job_file(name)):
        raise InputError(
            f"'{name}' is on a cluster, and retraining runs in this process. Run the command on a node there, or "
            f"delete {workspace.job_file(name)} to use ORCH_DATABASE and ORCH_STORAGE from here."
        )
    search = _chosen_search(read_searches(workspace, name), dataset, variant)
    trial = search.runs.get(run_key("trial", number))
    if trial is None:
        label = search.definition.label
        raise InputError(f"{label} has no trial {number}. `orch study status {shlex.quote(name)}` lists them.")
    load_own_plugins(workspace, search)
    if (family := search.definition.settings["model.family"]) not in FAMILIES:
        raise InputError(f"{FAMILIES.unknown(family)} Name its file with --plugin.")
    from orchestrator.execution.retraining import retrain

    return retrain(workspace, search, trial, trial.seed if seed is None else seed, show)


def _chosen_search(searches: list[Search], dataset: str | None, variant: str | None) -> Search:
    fitting = [
        search
        for search in searches
        if dataset in (None, search.definition.dataset) and variant in (None, search.definition.variant)
    ]
    if len(fitting) != 1:
        labels = (search.definition.label for search in fitting or searches)
        raise InputError(f"Name one search, with --dataset and --variant. {suggest(dataset or '', labels)}")
    return fitting[0]


def _delete_workspace_files(workspace: Workspace, name: str) -> None:
    for file_of in (
        workspace.log_file,
        workspace.ray_log_file,
        workspace.job_file,
        workspace.report_file,
        workspace.plugins_file,
    ):
        file_of(name).unlink(missing_ok=True)
