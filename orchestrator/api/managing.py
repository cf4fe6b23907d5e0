"""Deleting, repairing and retraining. Each changes what is stored, so a detached study's is done on its cluster."""

import shlex
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from orchestrator.api.own_plugins import load_own_plugins
from orchestrator.cluster.jobs import JobRecord, detached_job
from orchestrator.cost.allowance import forget_spending
from orchestrator.environment import environment_kept
from orchestrator.errors import RunError
from orchestrator.sqlite_files import sqlite_path
from orchestrator.store.copies import lies_within, other_ledger_with
from orchestrator.store.ledger import Ledger, holding_study, open_storage, study_lock
from orchestrator.store.records import run_key
from orchestrator.store.search import Search
from orchestrator.store.stored_searches import stored_searches
from orchestrator.study.blocks import checked_name
from orchestrator.workspace import Workspace
from semparse_core.base.errors import InputError, suggest
from semparse_core.base.storage import Folder
from semparse_core.families.contract import FAMILIES

if TYPE_CHECKING:
    from orchestrator.execution.messages import JobUpdate
    from orchestrator.execution.retraining import Retrained

_FOLLOWER_SECONDS = 300


def delete_study(workspace: Workspace, name: str, confirm: Callable[[], None]) -> Path | None:
    """The ledger goes last, so that a deletion which is cut short can be repeated.

    In a copy of a workspace, whatever lies outside the copy is kept. The ledger that still lists it is returned.
    """
    checked_name(name, "NAME")
    if job := detached_job(workspace, name):
        confirm()
        job[0].call("delete", name=name)
        _delete_own_files(workspace, name)
        return None
    ledger, storage = Ledger.if_present(workspace), open_storage(workspace)
    is_listed = ledger is not None and name in ledger.studies()
    if not is_listed and name not in workspace.studies():
        Ledger.of_study(workspace, name)  # raises, with the nearest name
    with changing_study(workspace, name):
        confirm()
        definitions = [search.definition for search in ledger.rounds(name)] if ledger else []
        folders = {one.uid: storage / name / one.label / one.uid for one in definitions}
        if workspace.owns_storage:
            folders |= {stored.uid: stored.folder for stored in stored_searches(storage, name)}
        known = [*definitions, *(one.definition for one in stored_searches(storage, name) if one.definition)]
        original = next(filter(None, (other_ledger_with(workspace, one) for one in known if one.uid in folders)), None)

        def is_own(place: Folder | Path | None) -> bool:
            return original is None or lies_within(workspace, place)

        artifacts, uids = (
            Folder.at(workspace.artifacts / name),
            {*folders, *(uid for one in definitions for uid in one.replaces)},
        )
        if is_own(sqlite_path(workspace.tracking_uri)):
            from orchestrator.tracking.removal import remove_study

            with environment_kept():
                remove_study(workspace, name, uids, with_artifacts=is_own(artifacts))
        for folder in filter(is_own, folders.values()):
            folder.remove()
        if is_own(storage / name) and not stored_searches(storage, name):  # or a colleague's study still needs it
            forget_spending(storage / name)
        for folder in filter(is_own, (storage / name, artifacts)):
            if not folder.files() or (
                folder != artifacts and workspace.owns_storage and lies_within(workspace, folder)
            ):
                folder.remove()
        _delete_own_files(workspace, name)
        if ledger:
            ledger.delete(name)
    return original


@contextmanager
def changing_study(workspace: Workspace, name: str) -> Iterator[None]:
    """With no driver at work, and none's follower still copying to MLflow."""
    with holding_study(workspace, name), ExitStack() as held:
        following = study_lock(workspace, name, "tracking")
        if not following.acquire(_FOLLOWER_SECONDS):
            raise RunError(f"Another process is still copying '{name}' to MLflow. Try again when it has ended.")
        held.callback(following.release)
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
    if JobRecord.read(workspace.job_file(name)):
        raise InputError(
            f"'{name}' is on a cluster, and retraining runs in this process. Run the command on a node there, or "
            f"delete {workspace.job_file(name)} to use ORCH_DATABASE and ORCH_STORAGE from here."
        )
    search = _chosen_search(Ledger.of_study(workspace, name).searches(name), dataset, variant)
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


def _delete_own_files(workspace: Workspace, name: str) -> None:
    for place in (
        workspace.log_file,
        workspace.ray_log_file,
        workspace.job_file,
        workspace.report_file,
        workspace.plugins_file,
    ):
        place(name).unlink(missing_ok=True)
