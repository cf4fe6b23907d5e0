"""Checks the checkpoints that MLflow holds against those in the storage."""

from collections.abc import Iterator

from mlflow import MlflowClient, MlflowException

from orchestrator.errors import RunError, one_line
from orchestrator.ledger.search import Search
from orchestrator.ledger.status import mlflow_ids
from orchestrator.tracking.client import open_client
from orchestrator.tracking.removal import remove_run
from orchestrator.workspace import Workspace
from semparse_core.parsing.checkpoint import model_file_names


def remove_damaged_uploads(workspace: Workspace, searches: list[Search]) -> Iterator[str]:
    """Just after a sync. Yields a sentence for each run that it removes, which the next sync makes again."""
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
        if run.state != "complete" or search.damage(run) or not (checkpoint := search.checkpoint(run)):
            continue  # then MLflow's copy may be the only whole one
        run_id, places = run_ids[run.key], ["checkpoint"]
        if client.search_model_versions(f"run_id = '{run_id}'"):
            places.append("model/artifacts/checkpoint")
        sizes = {file.path: file.file_size for place in places for file in client.list_artifacts(run_id, place)}
        names = [name for name in model_file_names(checkpoint) if "/" not in name]
        wanted = {f"{place}/{name}": checkpoint.size(name) for place in places for name in names}
        if damaged := [path for path, size in wanted.items() if sizes.get(path) != size]:
            remove_run(client, client.get_run(run_id))
            yield f"MLflow's {damaged[0]} of {search.definition.label} {run.title} is damaged. It is uploaded again."
