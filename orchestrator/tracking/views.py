"""Saved views of MLflow's runs page, made from MLflow's own runs so that any study there can have them.

A view is an experiment tag, as the UI's Share button writes it. The browser test holds us to that format.
No view uses MLflow's grouping: a group's row aggregates each column on its own, and so shows a run that never was.
"""

import json
from typing import Any

from mlflow import MlflowClient
from mlflow.entities import Experiment, Run

from orchestrator.store.definition import search_label
from orchestrator.tracking.contents import MEAN_TEST_ACCURACY, OBJECTIVES, ORDER, SPACE
from orchestrator.tracking.links import CURVES_VIEW, FINALS_VIEW, TRIALS_VIEW, settings_view

KEY = "orch.key"
_ACCURACY = "best_dev_accuracy"
_SEARCHED = "search.space."
_BY_SEARCH = {"orderByKey": f"tags.`{ORDER}`", "orderByAsc": True}
# The ids of MLflow's own columns.
_NAME, _CREATED, _DURATION = "attributes.`Run Name`", "runDateAndNestInfo", "duration"
_LETTER_WIDTH, _MARGINS, _WIDEST_NAME = 7, 34, 380  # pixels


def save_views(client: MlflowClient, experiment: Experiment) -> tuple[set[str], dict[str, str]]:
    """Save the prepared views of an experiment.

    Returns the roles that its runs have, and the uid of each search that has a chart, by its label.
    """

    def runs(role: str, **options: Any) -> list[Run]:
        return list(client.search_runs([experiment.experiment_id], f"tags.`orch.role` = '{role}'", **options))

    searches = runs("search", order_by=["start_time"])  # one for each round
    latest_rounds = {_label(search): search for search in searches}.values()
    roles = {role for role in ("trial", "final") if runs(role, max_results=1)}
    views = {FINALS_VIEW: _finals(searches), CURVES_VIEW: _curves()}
    charted = {}
    views[TRIALS_VIEW] = _trials(searches) if "trial" in roles else views[FINALS_VIEW]
    for search in filter(_searched_keys, latest_rounds if "trial" in roles else []):
        uid = search.data.tags[KEY].partition("/")[0]
        views[settings_view(uid)] = _charts(search)
        charted[_label(search)] = uid
    tags = {f"mlflow.sharedViewState.{name}": json.dumps(view, separators=(",", ":")) for name, view in views.items()}
    tags["mlflow.experimentKind"] = "custom_model_development"
    for name, value in tags.items():
        if experiment.tags.get(name) != value:
            client.set_experiment_tag(experiment.experiment_id, name, value)
    return roles, charted


def _label(search: Run) -> str:
    return search_label(search.data.params["dataset"], search.data.params.get("variant"))


def _searched_keys(search: Run) -> list[str]:
    at_first = (name.removeprefix(_SEARCHED) for name in search.data.params if name.startswith(_SEARCHED))
    return sorted({*at_first, *json.loads(search.data.tags.get(SPACE, "{}"))})


def _objectives(search: Run) -> dict[str, bool]:
    """Return whether each objective is maximised, by the name of its metric in MLflow."""
    stored = json.loads(search.data.tags.get(OBJECTIVES, "{}"))
    return {f"best_dev_{name}": maximise for name, maximise in stored.items()} or {_ACCURACY: True}


def _trials(searches: list[Run]) -> dict[str, Any]:
    """List the trials, best first. Scores on different data do not compare, so several searches are kept apart."""
    keys = sorted({key for search in searches for key in _searched_keys(search)})
    objectives = {name: maximise for search in searches for name, maximise in _objectives(search).items()}
    metrics = list(dict.fromkeys([*objectives, _ACCURACY]))
    columns = [*(f"metrics.`{name}`" for name in metrics), *(f"params.`{key}`" for key in keys)]
    if any(len(_objectives(search)) > 1 for search in searches):
        columns.append("tags.`orch.pareto`")
    by_score = {"orderByKey": columns[0], "orderByAsc": not objectives.get(metrics[0], True)}
    order = _BY_SEARCH if len(searches) > 1 else by_score
    return {**_table(searches, "tags.`orch.role` = 'trial'", columns), **order}


def _finals(searches: list[Run]) -> dict[str, Any]:
    further = {name.replace("best_dev_", "test_") for search in searches for name in _objectives(search)}
    metrics = dict.fromkeys(["test_accuracy", *sorted(further), _ACCURACY])
    columns = [*(f"metrics.`{name}`" for name in metrics), f"tags.`{MEAN_TEST_ACCURACY}`"]
    return {**_table(searches, "tags.`orch.superseded` = 'false'", columns), **_BY_SEARCH}


def _table(searches: list[Run], search_filter: str, columns: list[str]) -> dict[str, Any]:
    """Lay out a table of runs, with the columns that say least at its end."""
    order = [_NAME, _CREATED, *columns, _DURATION]
    widths = {column: _MARGINS + _LETTER_WIDTH * len(column.partition("`")[2]) for column in columns}
    labels = (search.info.run_name.removesuffix(" search") for search in searches)  # with their rounds
    longest = max(map(len, labels), default=0) + len("trial 00 (winner), ")
    widths |= {_NAME: min(_WIDEST_NAME, 2 * _MARGINS + _LETTER_WIDTH * longest), _CREATED: 60}
    return {"searchFilter": search_filter, "selectedColumns": columns, "columnOrder": order, "columnWidths": widths}


def _charts(search: Run) -> dict[str, Any]:
    """Chart one search's scores against its settings. Scores on different data do not compare."""
    keys, objectives = _searched_keys(search), list(_objectives(search))
    first, *second = ({"key": name, "type": "METRIC"} for name in objectives)
    parallel = {"type": "PARALLEL", "selectedParams": keys, "selectedMetrics": objectives, "showAllRuns": True}
    scatters = [{"type": "SCATTER", "xaxis": {"key": key, "type": "PARAM"}, "yaxis": first} for key in keys]
    sections: dict[str, list[dict[str, Any]]] = {"All searched settings": [parallel], "Each on its own": scatters}
    if second:
        sections = {"The two objectives": [{"type": "SCATTER", "xaxis": second[0], "yaxis": first}], **sections}
    return {
        **_trials([search]),
        "searchFilter": f"tags.`orch.role` = 'trial' and tags.`mlflow.parentRunId` = '{search.info.run_id}'",
        **_with_charts(sections),
    }


def _curves() -> dict[str, Any]:
    line = {"type": "LINE", "xAxisKey": "step", "scaleType": "linear", "xAxisScaleType": "linear", "lineSmoothness": 0}
    charts = [
        {**line, "metricKey": name, "selectedMetricKeys": [name], "displayPoints": name == "dev_accuracy"}
        for name in ("dev_accuracy", "train_loss")
    ]
    order = {"orderByKey": f"metrics.`{_ACCURACY}`", "orderByAsc": False}  # by date, MLflow would fold runs away
    return {"searchFilter": "tags.`orch.role` != 'search'", **order, **_with_charts({"By epoch": charts})}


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
