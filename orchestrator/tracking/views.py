"""Saved views of MLflow's runs page, made from MLflow's own runs so that any study there can have them.

A view is an experiment tag, as the UI's "Save as new view" writes it. The browser tests hold us to that format.
No view uses MLflow's grouping: a group's row aggregates each column on its own, and so shows a run that never was.
"""

import hashlib
import json
from typing import Any

from mlflow import MlflowClient
from mlflow.entities import Experiment, Run

from orchestrator.store.definition import search_label
from orchestrator.tracking.contents import OBJECTIVES, SPACE
from orchestrator.tracking.links import FINALS_VIEW, TRIALS_VIEW, View, curves_view, settings_view, study_views
from orchestrator.tracking.listing import MEAN_TEST_ACCURACY, ORDER, REMARK

KEY = "orch.key"
_ACCURACY = "best_dev_accuracy"
_SEARCHED = "search.space."
_BY_SEARCH = {"orderByKey": f"tags.`{ORDER}`", "orderByAsc": True}
# The ids of MLflow's own columns.
_NAME, _CREATED, _DURATION = "attributes.`Run Name`", "runDateAndNestInfo", "duration"
# Widths in pixels, by which a table of three searched keys fits a screen of 1280.
_LETTER_WIDTH, _MARGINS, _WIDEST_NAME, _STATUS_WIDTH, _REMARK_WIDTH = 7, 22, 330, 42, 200
_REMARK_COLUMN = f"tags.`{REMARK}`"
_DESCRIPTION = "mlflow.note.content"
_SIGNATURE = "\n[orch]: #"  # Markdown that shows nothing. A digest of the text before it follows
_MOST_LISTED = 30  # of the 40 views that MLflow's menu holds, which leaves room for the user's own


def save_views(client: MlflowClient, experiment: Experiment) -> list[View]:
    """Save the prepared views of an experiment, and link to them from its description. Returns those worth a link."""

    def runs(role: str, **options: Any) -> list[Run]:
        return list(client.search_runs([experiment.experiment_id], f"tags.`orch.role` = '{role}'", **options))

    searches = runs("search", order_by=["start_time"])  # one for each round
    latest_rounds = {_label(search): search for search in searches}.values()
    roles = {role for role in ("trial", "final") if runs(role, max_results=1)}
    datasets = {search.data.params["dataset"] for search in searches}
    layouts = {curves_view(dataset): _curves(dataset) for dataset in datasets}
    layouts[FINALS_VIEW] = _finals(searches)
    layouts[TRIALS_VIEW] = _trials(searches) if "trial" in roles else layouts[FINALS_VIEW]  # a study opens on this
    charted = {}
    for search in filter(_searched_keys, latest_rounds if "trial" in roles else []):
        uid = search.data.tags[KEY].partition("/")[0]
        layouts[settings_view(uid)] = _charts(search)
        charted[_label(search)] = uid
    views = study_views(roles, charted, datasets)

    tags = _view_tags(experiment, layouts, views[:_MOST_LISTED])
    is_on_databricks = client.tracking_uri.startswith("databricks")  # whose pages have other addresses
    if not is_on_databricks and not _is_users_text(experiment.tags.get(_DESCRIPTION, "")):
        tags[_DESCRIPTION] = _description(experiment.experiment_id, views[:_MOST_LISTED])
    tags["mlflow.experimentKind"] = "custom_model_development"
    for name, value in tags.items():
        if experiment.tags.get(name) != value:
            client.set_experiment_tag(experiment.experiment_id, name, value)
    return views


def _view_tags(experiment: Experiment, layouts: dict[str, dict[str, Any]], listed: list[View]) -> dict[str, str]:
    """Return a tag for each layout. Those that are `listed` get a name, which puts them in the Views menu."""
    saved = {view_id: json.dumps(layout, separators=(",", ":")) for view_id, layout in layouts.items()}
    for place, view in enumerate(listed):
        created_ms = (experiment.creation_time or 0) - place  # the menu has the newest first
        saved[view.id] = json.dumps({"name": view.title, "createdAt": created_ms, "state": saved[view.id]})
    return {f"mlflow.sharedViewState.{view_id}": text for view_id, text in saved.items()}


def _description(experiment_id: str, views: list[View]) -> str:
    """Return a line of Markdown that links to the views. Addresses come last, as MLflow also lists it as text."""
    links_by_heading: dict[str, list[str]] = {}
    for view in views:
        if view.subject:
            subject = view.subject.replace("_", r"\_")  # of the characters in a name, Markdown reads only this
            links_by_heading.setdefault(f"{view.kind}: ", []).append(f"[{subject}][{view.id}]")
        else:
            links_by_heading.setdefault("", []).append(f"[{view.kind}][{view.id}]")
    line = " · ".join(heading + ", ".join(links) for heading, links in links_by_heading.items())
    return _signed("\n".join([line, "", *(f"[{view.id}]: {view.route(experiment_id)}" for view in views)]))


def _signed(text: str) -> str:
    return text + _SIGNATURE + hashlib.sha256(text.encode()).hexdigest()[:12]


def _is_users_text(description: str) -> bool:
    """Whether someone has written or edited the description, so that it must be left alone."""
    return bool(description) and description != _signed(description.rpartition(_SIGNATURE)[0])


def _label(search: Run) -> str:
    return search_label(search.data.params["dataset"], search.data.params.get("variant"))


def _searched_keys(search: Run) -> list[str]:
    at_first = (name.removeprefix(_SEARCHED) for name in search.data.params if name.startswith(_SEARCHED))
    return sorted({*at_first, *json.loads(search.data.tags.get(SPACE, "{}"))})


def _objectives(search: Run) -> list[str]:
    """Return the name of each objective's metric in MLflow."""
    return [f"best_dev_{name}" for name in json.loads(search.data.tags.get(OBJECTIVES, "{}"))] or [_ACCURACY]


def _trials(searches: list[Run]) -> dict[str, Any]:
    """List each search's winner and then its other trials, best first. Scores on different data do not compare."""
    keys = sorted({key for search in searches for key in _searched_keys(search)})
    objectives = [name for search in searches for name in _objectives(search)]
    metrics = list(dict.fromkeys([*objectives, _ACCURACY]))
    columns = [*(f"metrics.`{name}`" for name in metrics), *(f"params.`{key}`" for key in keys)]
    if any(len(_objectives(search)) > 1 for search in searches):
        columns.append("tags.`orch.pareto`")
    return {
        **_table(searches, "tags.`orch.role` = 'trial'", [*columns, _REMARK_COLUMN], "trial 00 (winner)"),
        **_BY_SEARCH,
    }


def _finals(searches: list[Run]) -> dict[str, Any]:
    further = {name.replace("best_dev_", "test_") for search in searches for name in _objectives(search)}
    metrics = dict.fromkeys(["test_accuracy", *sorted(further), _ACCURACY])
    columns = [*(f"metrics.`{name}`" for name in metrics), f"tags.`{MEAN_TEST_ACCURACY}`", _REMARK_COLUMN]
    return {**_table(searches, "tags.`orch.superseded` = 'false'", columns, "final seed 1 (champion)"), **_BY_SEARCH}


def _table(searches: list[Run], search_filter: str, columns: list[str], longest_title: str) -> dict[str, Any]:
    """Lay out a table of runs, with the columns that say least at its end."""
    order = [_NAME, _CREATED, *columns, _DURATION]
    widths = {column: _MARGINS + _LETTER_WIDTH * len(column.split("`")[1]) for column in columns}
    labels = (search.info.run_name.removesuffix(" search") for search in searches)  # with their rounds
    longest = max(map(len, labels), default=0) + len(f"{longest_title}, ")
    widths |= {_NAME: min(_WIDEST_NAME, _MARGINS + _LETTER_WIDTH * longest), _CREATED: _STATUS_WIDTH}
    widths[_REMARK_COLUMN] = _REMARK_WIDTH
    return {"searchFilter": search_filter, "selectedColumns": columns, "columnOrder": order, "columnWidths": widths}


def _charts(search: Run) -> dict[str, Any]:
    """Chart one search's scores against its settings. Scores on different data do not compare."""
    keys, objectives = _searched_keys(search), _objectives(search)
    first, *second = ({"key": name, "type": "METRIC"} for name in objectives)
    parallel = {"type": "PARALLEL", "selectedParams": keys, "selectedMetrics": objectives, "showAllRuns": True}
    scatters = [{"type": "SCATTER", "xaxis": {"key": key, "type": "PARAM"}, "yaxis": first} for key in keys]
    sections: dict[str, list[dict[str, Any]]] = {"All searched settings": [parallel], "Each on its own": scatters}
    if second:
        sections = {"The two objectives": [{"type": "SCATTER", "xaxis": second[0], "yaxis": first}], **sections}
    ended_trials = "tags.`orch.role` = 'trial' and tags.`orch.state` != 'running'"
    return {
        **_trials([search]),
        "searchFilter": f"{ended_trials} and tags.`mlflow.parentRunId` = '{search.info.run_id}'",
        **_with_charts(sections),
    }


def _curves(dataset: str) -> dict[str, Any]:
    """Chart the runs on one data set by epoch."""
    line = {"type": "LINE", "xAxisKey": "step", "scaleType": "linear", "xAxisScaleType": "linear", "lineSmoothness": 0}
    charts = [
        {**line, "metricKey": name, "selectedMetricKeys": [name], "displayPoints": name == "dev_accuracy"}
        for name in ("dev_accuracy", "train_loss")
    ]
    search_filter = f"params.dataset = '{dataset}' and tags.`orch.role` != 'search'"
    return {"searchFilter": search_filter, **_BY_SEARCH, **_with_charts({"By epoch": charts})}


def _with_charts(sections: dict[str, list[dict[str, Any]]]) -> dict[str, Any]:
    """Lay out charts two to a row, since on a laptop's screen a third leaves no space for their titles."""
    return {
        "runsHiddenMode": "SHOW_ALL",  # or only the first ten are drawn
        "compareRunCharts": [
            {**chart, "uuid": f"{name} {number}", "metricSectionId": name, "deleted": False, "isGenerated": False}
            for name, charts in sections.items()
            for number, chart in enumerate(charts)
        ],
        "compareRunSections": [
            {"uuid": name, "name": name, "display": True, "isReordered": True, "columns": min(len(charts), 2)}
            for name, charts in sections.items()
        ],
        "isAccordionReordered": True,
    }
