"""Checks the checkpoints and predictions that MLflow holds."""

import tempfile
from collections.abc import Iterator

from mlflow import MlflowClient, MlflowException

from orchestrator.errors import RunError, one_line
from orchestrator.store.checked_files import result_damage
from orchestrator.store.search import Search
from orchestrator.store.status import mlflow_ids
from orchestrator.tracking.client import open_client
from orchestrator.tracking.model_names import versions_of
from orchestrator.tracking.removal import remove_run
from orchestrator.workspace import Workspace
from semparse_core.base.damage import first_damage
from semparse_core.base.storage import Folder
from semparse_core.parsing.checkpoint import damage_by_manifest
from semparse_core.runs.run_files import Progress


def remove_damaged_uploads(workspace: Workspace, searches: list[Search]) -> Iterator[str]:
    """Remove each MLflow run whose uploads are damaged, and yield a sentence for it.

    Call it just after a sync. The next sync makes those runs again.
    """
    client = open_client(workspace)
    try:
        for search in searches:
            yield from _remove_damaged(client, search)
    except MlflowException as error:
        raise RunError(f"MLflow's copies could not be checked: {one_line(error)}") from None


def _remove_damaged(client: MlflowClient, search: Search) -> Iterator[str]:
    run_ids = mlflow_ids(search)
    winner = [search.best] if search.best and search.winner_chosen else []
    for run in (*winner, *search.finals, *search.ensembles):
        if run.state != "complete" or result_damage(search, run):
            continue  # then MLflow's copy may be the only whole one
        if damaged := _damaged_artifact(client, run_ids[run.key], search.files(run).progress()):
            remove_run(client, client.get_run(run_ids[run.key]))
            yield f"MLflow's {damaged} of {search.definition.label} {run.title} is damaged. It is uploaded again."


def _damaged_artifact(client: MlflowClient, run_id: str, progress: Progress) -> str | None:
    """Download a run's artifacts, and return the path of the first that is damaged."""
    checkpoints = ["checkpoint", *(["model/artifacts/checkpoint"] if versions_of(client, run_id) else [])]
    predictions = {name: saved for name, saved in progress.saved.items() if name.startswith("predictions")}
    with tempfile.TemporaryDirectory(prefix="orch-check-") as scratch:
        if client.list_artifacts(run_id):
            client.download_artifacts(run_id, "", scratch)
        copy = Folder.at(scratch)
        findings = [first_damage(copy, predictions), *(damage_by_manifest(copy / name) for name in checkpoints)]
    damage = next(filter(None, findings), None)
    return damage.removeprefix(f"{copy}/").partition(" ")[0] if damage else None
