"""`orch study list`: where each study of the workspace stands. It asks no cluster."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime

from orchestrator.errors import warning_if_out_of_reach
from orchestrator.store.search import Search
from orchestrator.store.store import Store
from orchestrator.workspace import Workspace
from semparse_core.base.damage import Damaged
from semparse_core.base.storage import Folder


@dataclass(frozen=True)
class StudySummary:
    """Where one study stands. Its fields are the keys of `orch study list --json`."""

    name: str
    state: str
    best_dev_accuracy: float | None  # of the search whose winner does best
    best_search: str | None
    bytes: int | None  # in the storage, and among the workspace's MLflow artifacts
    last_activity: str | None  # ISO 8601


def study_summaries(workspace: Workspace, warn: Callable[[str], None]) -> list[StudySummary]:
    """Summarise each study of the workspace, the latest first."""
    with warning_if_out_of_reach("Only the studies' names are known", warn):
        store = Store(workspace)
        names = {*workspace.studies(), *store.studies()}
        summaries = [_summary(store, name) for name in sorted(names)]
        return sorted(summaries, key=lambda summary: summary.last_activity or "", reverse=True)
    states = {name: "detached" if workspace.job_file(name).exists() else "unknown" for name in workspace.studies()}
    return [StudySummary(name, state, None, None, None, None) for name, state in states.items()]


def _summary(store: Store, name: str) -> StudySummary:
    workspace = store.workspace
    try:
        searches = store.searches(name)
    except Damaged:
        searches = []
    stored_bytes = sum(store.study_folder(name).sizes().values())
    artifact_bytes = sum(Folder.at(workspace.artifacts / name).sizes().values())
    scores = {search.definition.label: score for search in searches if (score := _dev_accuracy(search)) is not None}
    best_label = max(scores, key=scores.__getitem__, default=None)
    if workspace.job_file(name).exists():
        state = "detached"
    elif store.lock(name).is_held():
        state = "running"
    elif any(search.runs for search in searches):
        state = _stopped_state(searches)
    elif stored_bytes and not searches:
        state = "needs repair"
    else:
        state = "not started"
    return StudySummary(
        name=name,
        state=state,
        best_dev_accuracy=scores[best_label] if best_label else None,
        best_search=best_label,
        bytes=stored_bytes + artifact_bytes,
        last_activity=_last_activity(workspace, name, searches),
    )


def _last_activity(workspace: Workspace, name: str, searches: list[Search]) -> str | None:
    times = [(run.ended_ms or run.started_ms) / 1000 for search in searches for run in search.runs.values()]
    times += [path.stat().st_mtime for path in (workspace.log_file(name), workspace.job_file(name)) if path.exists()]
    return datetime.fromtimestamp(max(times)).astimezone().isoformat(timespec="seconds") if times else None


def _dev_accuracy(search: Search) -> float | None:
    run = search.best or search.champion
    return run.dev_accuracy if run else None


def _stopped_state(searches: list[Search]) -> str:
    """Return the state of a study that has runs and no driver."""
    if any(map(_has_work_left, searches)):
        return "unfinished"
    return "failed" if any(map(_has_failed, searches)) else "finished"


def _has_work_left(search: Search) -> bool:
    has_open_run = any(run.state == "running" for run in search.runs.values())
    return has_open_run or not search.winner_chosen or search.seeds_to_start > 0 or search.awaits_promotion


def _has_failed(search: Search) -> bool:
    return search.champion is None or any(run.state == "failed" for run in (*search.finals, *search.ensembles[-1:]))
