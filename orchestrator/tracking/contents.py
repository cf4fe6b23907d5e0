"""What each MLflow run should hold."""

import json
import math
import statistics
from dataclasses import dataclass, field
from typing import Any

from orchestrator.provenance import code_version
from orchestrator.store.records import Run
from orchestrator.store.search import Search
from orchestrator.study.space import describe
from orchestrator.tracking.listing import RUN_NAME, appearance, is_superseded, round_label
from semparse_core.evaluation.metrics import ACCURACY
from semparse_core.parsing.manifest import DEV_PREDICTIONS
from semparse_core.runs.recovery import dev_predictions_damage
from semparse_core.runs.run_files import PREDICTIONS, TRACEBACK, Epoch, Progress, predictions_file

OBJECTIVES = "orch.objectives"  # a tag: whether each objective is maximised, by its name
RESTARTED = "orch.restarted_ms"  # a tag: when a run began again from its first epoch, after damage
SPACE = "orch.space"  # a tag: the search's present space, since its params keep the first
_STATUSES = {"complete": "FINISHED", "pruned": "FINISHED", "failed": "FAILED"}

Point = tuple[str, float, int, int]  # name, value, timestamp, step


@dataclass(frozen=True)
class Contents:
    """All that one MLflow run should hold."""

    name: str
    status: str
    started_ms: int
    ended_ms: int | None
    params: dict[str, Any]
    tags: dict[str, str]
    # Timestamps come from the files, never from the clock: MLflow drops a point only if it repeats exactly.
    metrics: list[Point]
    artifacts: dict[str, str] = field(default_factory=dict)  # path in MLflow: path in the run's folder
    checkpoint: str | None = None  # its folder, within the run's


def run_contents(search: Search, run: Run, progress: Progress, has_artifacts: bool, live: bool) -> Contents:
    """Describe the MLflow run of a trial or a later run. `live` says that a driver is at work."""
    seed = {"members": run.members} if run.members else {"seed": run.seed}
    artifacts = _result_artifacts(search, run, progress) if has_artifacts else {}
    if run.state == "failed" and search.files(run).folder.read_if_present(TRACEBACK):
        artifacts[TRACEBACK] = TRACEBACK
    return Contents(
        name=appearance(search, run)[RUN_NAME],
        status=_STATUSES.get(run.state) or ("RUNNING" if live else "KILLED"),
        started_ms=run.started_ms,
        ended_ms=run.ended_ms,
        params={**_identity(search), **search.definition.settings, **run.params, **run.overrides, **seed},
        tags=_run_tags(search, run, progress),
        metrics=_run_metrics(run, progress),
        artifacts=artifacts,
        checkpoint=progress.checkpoint if has_artifacts else None,
    )


def _run_metrics(run: Run, progress: Progress) -> list[Point]:
    metrics: list[Point] = []
    for epoch in progress.history:
        metrics.append(("train_loss", epoch.train_loss, epoch.timestamp_ms, epoch.number))
        if epoch.dev_accuracy is not None:
            metrics.append(("dev_accuracy", epoch.dev_accuracy, epoch.timestamp_ms, epoch.number))
        metrics += [
            (f"dev_{name}", value, epoch.timestamp_ms, epoch.number) for name, value in epoch.dev_metrics.items()
        ]
    metrics += _best_scores_by_epoch(progress)
    if run.ended_ms:
        summary = {"best_epoch": run.best_epoch, "epochs": run.epochs, "seconds": run.busy_seconds}
        if progress.best is None:  # its curve is lost, but its record may still have its scores
            summary["best_dev_accuracy"] = run.dev_accuracy
            summary |= {f"best_dev_{name}": value for name, value in run.dev_metrics.items()}
        summary |= {f"test_{name}": value for name, value in (run.test or {}).items()}
        for test, scores in run.named_tests.items():
            summary |= {f"test_{name}.{test}": value for name, value in scores.items()}
        metrics += [(name, value, run.ended_ms, 0) for name, value in summary.items() if value is not None]
    return metrics


def _best_scores_by_epoch(progress: Progress) -> list[Point]:
    """Return, at each evaluation, the scores of the best epoch so far. MLflow's tables show the last of them."""
    points: list[Point] = []
    contenders: list[Epoch] = []
    for epoch in progress.history:
        if epoch.dev_accuracy is None:
            continue
        best = progress.model_copy(update={"history": [*contenders, epoch]}).best or epoch
        contenders = [best]
        scores = {ACCURACY: best.dev_accuracy or 0.0, **best.dev_metrics}
        points += [(f"best_dev_{name}", value, epoch.timestamp_ms, epoch.number) for name, value in scores.items()]
    return points


def _run_tags(search: Search, run: Run, progress: Progress) -> dict[str, str]:
    tags = {**(progress.environment or code_version()), **_data_tags(search)}
    tags |= {"orch.role": run.role, "orch.state": run.state, "orch.trial": str(run.number)}
    if progress.restarted_ms:
        tags[RESTARTED] = str(progress.restarted_ms)
    if run.ended_ms:  # even when empty: a final that failed once may since have succeeded
        tags["orch.reason"] = run.reason or ""
    if run.sees_test:  # written either way, since further reruns can bring a winner back
        tags["orch.superseded"] = json.dumps(is_superseded(search, run))
    if run.role == "trial" and len(search.definition.objectives) > 1:
        tags["orch.pareto"] = json.dumps(run in search.pareto_front)
    return tags


def _result_artifacts(search: Search, run: Run, progress: Progress) -> dict[str, str]:
    artifacts = {}
    if not dev_predictions_damage(search.files(run), progress):
        artifacts[DEV_PREDICTIONS] = f"{progress.checkpoint}/{DEV_PREDICTIONS}"
    if run.test:
        artifacts[PREDICTIONS] = PREDICTIONS
    for further_test in list(run.named_tests)[1:]:
        artifacts[predictions_file(further_test)] = predictions_file(further_test)
    return artifacts


def search_contents(search: Search, live: bool) -> Contents:
    """Describe the parent run of a search. `live` says that a driver is at work."""
    definition, best, runs = search.definition, search.best, search.runs.values()
    latest_ms = max((run.ended_ms or run.started_ms for run in runs), default=definition.created_ms)
    is_done = search.winner_chosen and not search.seeds_to_start and not any(run.state == "running" for run in runs)
    space = {key: describe(dimension, definition.conditions.get(key)) for key, dimension in definition.space.items()}

    tags = {"orch.role": "search", "orch.profile": definition.profile, **_data_tags(search)}
    if best:
        tags |= {"orch.best_trial": str(best.number), "orch.best_params": json.dumps(best.params)}
    tags[OBJECTIVES] = json.dumps({objective.name: objective.maximise for objective in definition.objectives})
    if search.pareto_front:
        tags["orch.pareto_front"] = json.dumps([run.number for run in search.pareto_front])
    tags[SPACE] = json.dumps(space)

    metrics = _best_so_far(search)
    if is_done and best and best != search.ranking[0]:  # reruns chose it, and MLflow shows the last point beside it
        name = definition.objectives[0].name
        metrics.append((f"best_dev_{name}", best.dev_score(name) or 0, latest_ms, len(search.ranking)))
    tested = [run for run in search.finals if run.test]
    if is_done and tested and not live:
        mean = statistics.mean(run.test["accuracy"] for run in tested if run.test)
        evaluations = sum(run.test_evaluations for run in runs)
        metrics.append(("mean_test_accuracy", mean, max(run.ended_ms or 0 for run in tested), evaluations))

    if live:
        status = "RUNNING"
    elif is_done:
        status = "FINISHED" if search.champion else "FAILED"
    else:
        status = "KILLED"
    return Contents(
        name=f"{round_label(search)} search",
        status=status,
        started_ms=definition.created_ms,
        ended_ms=None if live else latest_ms,
        params={**_identity(search), **definition.protocol, **{f"search.space.{key}": space[key] for key in space}},
        tags=tags,
        metrics=metrics,
    )


def _best_so_far(search: Search) -> list[Point]:
    """Return a point for each trial that raised the best score. Ended trials never change, so neither do these."""
    objective = search.definition.objectives[0]
    points: list[Point] = []
    peak = -math.inf
    for step, run in enumerate(sorted(search.ranking, key=lambda run: run.ended_ms or 0)):
        if run.signed_score(objective) > peak:
            peak = run.signed_score(objective)
            points.append((f"best_dev_{objective.name}", run.dev_score(objective.name) or 0, run.ended_ms or 0, step))
    return points


def _identity(search: Search) -> dict[str, str]:
    definition = search.definition
    identity = {"dataset": definition.dataset}
    if definition.variant:
        identity["variant"] = definition.variant
    if definition.split.train_fraction < 1:
        identity["train_fraction"] = str(definition.split.train_fraction)
    return identity


def _data_tags(search: Search) -> dict[str, str]:
    definition = search.definition
    tags = {f"data.{part}_hash": value for part, value in definition.data.hashes.items()}
    if definition.round > 1:
        tags["orch.round"] = str(definition.round)
    tags["data.language"] = definition.data.language
    if definition.hub_revisions:
        tags["orch.hub_revisions"] = json.dumps(definition.hub_revisions)
    return tags | {f"{key}_hash": value for key, value in definition.parent_hashes.items()}
