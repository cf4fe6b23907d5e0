"""Addresses in MLflow's UI. It does not import MLflow, so a study can print them quickly as it ends."""

from collections.abc import Collection
from urllib.parse import urlsplit

from orchestrator.workspace import Workspace

UI_PORT = 5000
TRIALS_VIEW, FINALS_VIEW, CURVES_VIEW = "orch-trials", "orch-finals", "orch-curves"


def settings_view(search_uid: str) -> str:
    return f"orch-{search_uid}"


def ui_address(workspace: Workspace, port: int = UI_PORT) -> str | None:
    """Return the tracking server's address, or else that of `orch ui`. None for Databricks, whose UI differs."""
    if workspace.on_databricks:
        return None
    if not workspace.tracking_uri.is_http:
        return f"http://127.0.0.1:{port}"
    url = urlsplit(workspace.tracking_uri.reveal())
    return f"{url.scheme}://{url.netloc.rpartition('@')[2]}{url.path.rstrip('/')}"


def comparison_links(ui: str, experiment_id: str, roles: Collection[str], charted: dict[str, str]) -> dict[str, str]:
    """Return a link to each prepared view, by a description of what it shows.

    `roles` are those of the study's runs. `charted` has the uid of each search that varies a setting, by its label.
    """
    page = f"{ui}/#/experiments/{experiment_id}/runs?workflowType=machine_learning&viewStateShareKey="
    links = {"the trials, best first": page + TRIALS_VIEW} if "trial" in roles else {}
    for label, uid in charted.items():
        links[f"{label}, scores against settings"] = f"{page}{settings_view(uid)}&compareRunsMode=CHART"
    if "final" in roles:
        links["the final seeds, with their test accuracy"] = page + FINALS_VIEW
    return {**links, "the learning curves": f"{page}{CURVES_VIEW}&compareRunsMode=CHART"}
