"""The prepared views of a study and their addresses in MLflow's UI. It is quick to import, since it needs no MLflow."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from urllib.parse import urlsplit

from orchestrator.workspace import Workspace

UI_PORT = 5000
# views.js repeats TRIALS_VIEW, and the prefixes `orch-settings-` and `orch-curves-` of the charts' ids.
TRIALS_VIEW, FINALS_VIEW = "orch-trials", "orch-finals"


@dataclass(frozen=True)
class View:
    """A prepared view of a study's runs."""

    id: str
    kind: str  # what it shows
    subject: str | None = None  # the search or data set that it charts. A table has none

    @property
    def title(self) -> str:
        return f"{self.kind}: {self.subject}" if self.subject else self.kind

    def route(self, experiment_id: str) -> str:
        """Return its address within the UI."""
        route = f"#/experiments/{experiment_id}/runs?workflowType=machine_learning&viewStateShareKey={self.id}"
        return f"{route}&compareRunsMode=CHART" if self.subject else route


def settings_view(search_uid: str) -> str:
    return f"orch-settings-{search_uid}"


def curves_view(dataset: str) -> str:
    return f"orch-curves-{dataset}"


def study_views(roles: Collection[str], charted: Mapping[str, str], datasets: Iterable[str]) -> list[View]:
    """List the views that have something to show.

    `roles` are those of the study's runs. `charted` has the uid of each search that varies a setting, by its label.
    """
    views = []
    if "trial" in roles:
        views.append(View(TRIALS_VIEW, "Trials"))
    if "final" in roles:
        views.append(View(FINALS_VIEW, "Final seeds"))
    views += [View(settings_view(charted[label]), "Scores by setting", label) for label in sorted(charted)]
    views += [View(curves_view(dataset), "Curves", dataset) for dataset in sorted(set(datasets))]
    return views


def ui_address(workspace: Workspace, port: int = UI_PORT) -> str | None:
    """Return the tracking server's address, or else that of `orch ui`. None for Databricks, whose UI differs."""
    if workspace.on_databricks:
        return None
    if not workspace.tracking_uri.is_http:
        return f"http://127.0.0.1:{port}"
    url = urlsplit(workspace.tracking_uri.reveal())
    return f"{url.scheme}://{url.netloc.rpartition('@')[2]}{url.path.rstrip('/')}"


def listed_links(heading: str, ui: str, experiment_id: str, views: list[View]) -> str:
    """Return a message with a link to each view."""
    return "\n".join([heading, *(f"  {view.title}\n    {ui}/{view.route(experiment_id)}" for view in views)])
