"""Asks a tracking server whether it is up and takes the login. It does not import MLflow, so it is quick."""

import os

from orchestrator.workspace import Workspace


def check_tracking(workspace: Workspace) -> str | None:
    """Say what is wrong with a remote tracking server, if anything."""
    uri = workspace.tracking_uri
    if not uri.is_http:
        return None
    import requests

    user, password = os.environ.get("MLFLOW_TRACKING_USERNAME"), os.environ.get("MLFLOW_TRACKING_PASSWORD")
    token = os.environ.get("MLFLOW_TRACKING_TOKEN")
    try:
        status = requests.get(
            f"{uri.reveal().rstrip('/')}/api/2.0/mlflow/experiments/search?max_results=1",
            auth=(user, password) if user and password else None,
            headers={"Authorization": f"Bearer {token}"} if token else None,
            verify=os.environ.get("MLFLOW_TRACKING_SERVER_CERT_PATH") or True,
            timeout=3,
        ).status_code
    except requests.RequestException as error:
        return f"The tracking server {uri} is unreachable ({type(error).__name__})."
    remedy = " Check MLFLOW_TRACKING_USERNAME and MLFLOW_TRACKING_PASSWORD." if status == 401 else ""
    return None if status == 200 else f"The tracking server {uri} answers HTTP {status}.{remedy}"
