"""`orch study list`: where each study of the workspace stands. It asks no cluster."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime

from orchestrator.errors import warning_if_out_of_reach
from orchestrator.store.ledger import Ledger, open_storage
from orchestrator.store.search import Search
from orchestrator.workspace import Workspace
from semparse_core.base.storage import Folder


@dataclass(frozen=True)
class StudySummary:
    """Its fields are the keys of `orch study list --json`."""

    name: str
    state: str
    best_dev_accuracy: float | None  # of the search whose winner does best
    best_search: str | None
    bytes: int | None  # in the storage, and among the workspace's MLflow artifacts
    last_activity: str | None  # ISO 8601


def study_summaries(workspace: Workspace, warn: Callable[[str], None]) -> list[StudySummary]:
    """The latest first."""
    with warning_if_out_of_reach("Only the studies' names are known", warn):
        ledger = Ledger.if_present(workspace)
        names = {*workspace.studies(), *(ledger.studies() if ledger else [])}
        summaries = [_summary(workspace, ledger, name) for name in sorted(names)]
        return sorted(summaries, key=lambda summary: summary.last_activity or "", reverse=True)
    states = {name: "detached" if workspace.job_file(name).exists() else "unknown" for name in workspace.studies()}
    return [StudySummary(name, state, None, None, None, None) for name, state in states.items()]


def _summary(workspace: Workspace, ledger: Ledger | None, name: str) -> StudySummary:
    searches = ledger.searches(name) if ledger else []
    stored = (open_storage(workspace) / name).sizes()
    size = sum(stored.values()) + sum(Folder.at(workspace.artifacts / name).sizes().values())
    times = [(run.ended_ms or run.started_ms) / 1000 for search in searches for run in search.runs.values()]
    times += (path.stat().st_mtime for path in (workspace.log_file(name), workspace.job_file(name)) if path.exists())
    last = datetime.fromtimestamp(max(times)).astimezone().isoformat(timespec="seconds") if times else None
    scores = {search.definition.label: score for search in searches if (score := _dev_accuracy(search)) is not None}
    label = max(scores, key=scores.__getitem__, default=None)
    if workspace.job_file(name).exists():
        state = "detached"
    elif ledger and ledger.lock(name).is_held():
        state = "running"
    elif any(search.runs for search in searches):
        state = _state(searches)
    else:
        state = "needs repair" if stored and not searches else "not started"
    return StudySummary(name, state, scores[label] if label else None, label, size, last)


def _dev_accuracy(search: Search) -> float | None:
    run = search.best or search.champion
    return run.dev_accuracy if run else None


def _state(searches: list[Search]) -> str:
    is_open = (
        not search.winner_chosen or search.seeds_to_start or any(run.state == "running" for run in search.runs.values())
        for search in searches
    )
    if any(is_open) or any(search.awaits_promotion for search in searches):
        return "unfinished"
    has_failed = (
        search.champion is None or any(run.state == "failed" for run in (*search.finals, *search.ensembles[-1:]))
        for search in searches
    )
    return "failed" if any(has_failed) else "finished"
