"""Takes a study out of MLflow: its runs, their artifacts, its registered models, and its experiment."""

import time
from collections.abc import Collection
from contextlib import suppress

from mlflow import MlflowClient, MlflowException
from mlflow.entities import Run, ViewType
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

from orchestrator.errors import RunError, one_line
from orchestrator.sqlite_files import sqlite_path
from orchestrator.tracking.client import open_client
from orchestrator.tracking.model_names import versions_of
from orchestrator.tracking.reachability import check_tracking
from orchestrator.tracking.replay import all_runs
from orchestrator.tracking.views import KEY
from orchestrator.workspace import Workspace


def remove_study(workspace: Workspace, study: str, uids: Collection[str], with_artifacts: bool) -> None:
    """Remove the searches with these `uids`. On a shared server, a colleague's study may have the same name."""
    path = sqlite_path(workspace.tracking_uri)
    if path and not path.exists():
        return
    problem = check_tracking(workspace)
    try:
        if problem is None:
            _remove(open_client(workspace), workspace.experiment_name(study), uids, with_artifacts)
    except MlflowException as error:
        problem = one_line(error)
    if problem:
        raise RunError(f"{problem}\nThe study's files are untouched. Delete it again when MLflow answers.")


def _remove(client: MlflowClient, name: str, uids: Collection[str], with_artifacts: bool) -> None:
    experiment = client.get_experiment_by_name(name)
    if experiment is None:
        return
    experiment_id = experiment.experiment_id
    if experiment.lifecycle_stage == "deleted":  # only an active one can be renamed
        client.restore_experiment(experiment_id)
    for run in all_runs(client, experiment_id, ViewType.ALL):
        if run.data.tags.get(KEY, "").partition("/")[0] in uids:
            remove_run(client, run, with_artifacts)
    if not client.search_runs([experiment_id], max_results=1):
        # MLflow keeps a deleted experiment's name taken, and would bring back its runs with it.
        client.rename_experiment(experiment_id, f"{name} (deleted {time.time_ns() // 10**6})")
        client.delete_experiment(experiment_id)


def remove_run(client: MlflowClient, run: Run, with_artifacts: bool = True) -> None:
    for version in versions_of(client, run.info.run_id):
        client.delete_model_version(version.name, version.version)
        if not client.search_model_versions(f"name = '{version.name}'", max_results=1):
            client.delete_registered_model(version.name)
    if with_artifacts:
        with suppress(MlflowException, OSError, NotImplementedError):  # it has none, or `mlflow gc` must remove them
            get_artifact_repository(run.info.artifact_uri).delete_artifacts()
    if run.info.lifecycle_stage == "active":
        client.delete_run(run.info.run_id)
