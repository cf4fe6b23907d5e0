"""Opening the tracking store, and fetching a checkpoint from it."""

import os
from pathlib import Path

import mlflow
from mlflow import MlflowClient

from orchestrator.errors import one_line
from orchestrator.sqlite_files import sqlite_path
from orchestrator.tracking.local_store import prepared_store
from orchestrator.workspace import Workspace
from semparse_core.base.errors import InputError


def open_client(workspace: Workspace) -> MlflowClient:
    address = workspace.tracking_uri
    # Without a server, MLflow would make ./mlruns wherever the command was typed.
    os.environ["_MLFLOW_SERVER_ARTIFACT_ROOT"] = workspace.artifacts.as_uri()
    path = sqlite_path(address)
    uri = prepared_store(workspace, path) if path else address.reveal()
    try:
        mlflow.set_tracking_uri(uri)  # artifact addresses are resolved against the global one
        return MlflowClient(uri)
    except (mlflow.MlflowException, ValueError, ImportError) as error:
        raise InputError(
            f"MLFLOW_TRACKING_URI is {address}, which MLflow cannot open: {one_line(error).partition('. ')[0]}. "
            "Give a server as http://HOST:5000, or a file as sqlite:///PATH."
        ) from None


def download_checkpoint(workspace: Workspace, uri: str, folder: Path) -> Path:
    """Download the checkpoint of a run, of its `checkpoint` artifact or of a registered model. Returns its folder."""
    open_client(workspace)
    if uri.startswith("runs:/") and "/" not in uri.removeprefix("runs:/").strip("/"):
        uri = uri.rstrip("/") + "/checkpoint"
    try:
        mlflow.artifacts.download_artifacts(uri, dst_path=str(folder))
    except (mlflow.MlflowException, OSError) as error:
        raise InputError(f"MLflow could not give {uri}: {one_line(error)} Check it, and MLFLOW_TRACKING_URI.") from None
    return next((manifest.parent for manifest in sorted(folder.rglob("parser.json"))), folder)
