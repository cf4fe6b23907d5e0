"""Serves MLflow's UI on loopback, with one worker and no job runners so that it needs little memory."""

import os
import socket
import sys
from contextlib import suppress
from importlib.metadata import entry_points
from typing import NoReturn

from mlflow import MlflowException

from orchestrator.output_capture import output_sent_to
from orchestrator.tracking.client import open_client
from orchestrator.tracking.links import listed_links
from orchestrator.tracking.views import save_views
from orchestrator.workspace import Workspace
from semparse_core.base.errors import InputError

_MOST_STUDIES = 10


def check_port(port: int) -> None:
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError as error:
        raise InputError(f"Port {port} cannot be used ({error.strerror}). Choose another with --port.") from None


def study_links(workspace: Workspace, ui: str) -> list[str]:
    """Return a message for each of the latest studies, with the links to its prepared views."""
    client = open_client(workspace)
    links: list[str] = []
    for experiment in client.search_experiments():
        if len(links) == _MOST_STUDIES:
            break
        # A shared server holds other people's experiments too, and we may not be allowed to tag a colleague's study.
        with suppress(MlflowException):
            if client.search_runs([experiment.experiment_id], "tags.`orch.role` = 'search'", max_results=1):
                views = save_views(client, experiment)
                links.append(listed_links(f"{experiment.name}:", ui, experiment.experiment_id, views))
    return links


def become_ui(workspace: Workspace, port: int) -> NoReturn:
    """Replace this process with MLflow's server."""
    environment = {
        **os.environ,
        # Not an argument, where others could read a password.
        "MLFLOW_BACKEND_STORE_URI": open_client(workspace).tracking_uri,
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
        "MLFLOW_ENABLE_AI_GATEWAY": "false",
        "MLFLOW_MODEL_CATALOG_URI": "",  # or it is fetched from an outside host
    }
    options = [
        "--host",
        "127.0.0.1",
        "--port",
        str(port),
        "--workers",
        "1",
        "--uvicorn-opts",
        "--log-level error",
    ]
    if any(app.name == "orch" for app in entry_points(group="mlflow.app")):  # a checkout that is not installed lacks it
        options += ["--app-name", "orch"]
    artifacts = ["--no-serve-artifacts", "--default-artifact-root", workspace.artifacts.as_uri()]
    with output_sent_to(workspace.ui_log_file):
        os.execve(sys.executable, [sys.executable, "-m", "mlflow", "server", *options, *artifacts], environment)
