"""What a cluster's head does when another machine asks after a study. Arguments and replies are JSON."""

import base64
from collections.abc import Callable
from typing import Any

from orchestrator.errors import ERRORS_BY_NAME, RunError, explained
from orchestrator.workspace import Workspace
from semparse_core.base.addresses import redacted


def reply_to(call: str, arguments: dict[str, Any]) -> dict[str, Any]:
    """Make a call, and return its `result`, or the type of its `error` and the `message`."""
    try:
        return {"result": _CALLS[call](Workspace.from_environment(), **arguments)}
    except Exception as error:
        kind = next((name for name, known in ERRORS_BY_NAME.items() if isinstance(error, known)), None)
        message = str(error) if kind else explained(error)
        if message is None:
            raise
        return {"error": kind or RunError.__name__, "message": redacted(message)}


# Each imports only what it needs, since the caller is waiting.
def _status(workspace: Workspace, name: str) -> Any:
    from orchestrator.store.status import read_status

    return read_status(workspace, name).model_dump(mode="json")


def _sync(workspace: Workspace, name: str) -> bool:
    from orchestrator.api.study import open_study

    return open_study(name).sync()


def _report(workspace: Workspace, name: str, kind: str, tables: list[str]) -> Any:
    from orchestrator.api.reports import make_report

    report = make_report(workspace, name, kind, tables)
    return {"text": report.text, "problem": report.log_to_mlflow()}


def _compare(workspace: Workspace, names: list[str], kind: str, tables: list[str]) -> str:
    from orchestrator.api.reports import make_comparison

    return make_comparison(workspace, names, kind, tables)[0]


def _figures(workspace: Workspace, names: list[str]) -> dict[str, str]:
    from orchestrator.api.reports import make_figures

    return {name: base64.b64encode(content).decode() for name, content in make_figures(workspace, names).items()}


def _delete(workspace: Workspace, name: str) -> None:
    from orchestrator.api.managing import delete_study

    delete_study(workspace, name, confirm=lambda: None)


def _repair(workspace: Workspace, name: str) -> list[str]:
    from orchestrator.api.repair import repair_study

    return list(repair_study(workspace, name))


def _check(workspace: Workspace, request: dict[str, Any] | None, need_tracking: bool) -> list[str]:
    from orchestrator.api.cluster_check import check_cluster
    from orchestrator.study.planner import Request, StudyPlanner

    return list(check_cluster(workspace, "auto", StudyPlanner(Request(**request)) if request else None, need_tracking))


_CALLS: dict[str, Callable[..., Any]] = {
    "status": _status,
    "sync": _sync,
    "report": _report,
    "compare": _compare,
    "figures": _figures,
    "delete": _delete,
    "repair": _repair,
    "check": _check,
}
