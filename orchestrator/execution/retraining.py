"""Trains one trial again in this process, on the data that it had. It needs no Ray, and never sees test."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import torch

from orchestrator.cluster.capacity import Shape
from orchestrator.errors import RunError
from orchestrator.execution.job_building import job_for
from orchestrator.execution.messages import Demand, Job, JobUpdate
from orchestrator.execution.stored_endpoints import require_trusted_database, require_trusted_endpoints
from orchestrator.execution.worker import run_job
from orchestrator.store.checked_files import result_damage, staged_files
from orchestrator.store.records import Run
from orchestrator.store.search import Search
from orchestrator.store.search_files import DEV, TRAIN
from orchestrator.workspace import Workspace
from semparse_core.base.damage import first_damage
from semparse_core.base.errors import InputError
from semparse_core.base.storage import Folder
from semparse_core.evaluation.metrics import ACCURACY
from semparse_core.runs.run_files import Progress, RunFiles


@dataclass(frozen=True)
class Retrained:
    """The outcome of training a trial again. Its fields are the keys of `orch study retrain --json`."""

    trial: int
    seed: int
    epochs: int
    dev_accuracy: float | None
    trial_dev_accuracy: float | None
    identical: bool | None  # whether each epoch's loss and dev score repeat; None for another seed or a lost curve
    checkpoint: str | None


def retrain(
    workspace: Workspace, search: Search, trial: Run, seed: int, show: Callable[[JobUpdate], None]
) -> Retrained:
    """Train a trial's settings again on this seed, in a folder beside the search's runs.

    It resumes like any run, but is not one of the search's, so it cannot become the winner. An exact repeat of the
    winner replaces that trial's checkpoint if it is damaged.
    """
    require_trusted_endpoints(workspace, search, [trial])
    require_trusted_database(workspace, search)
    original = search.files(trial).progress()
    is_repeat = seed == trial.seed
    files = RunFiles(search.folder / f"retrain-{trial.number}-seed-{seed}")
    for report in run_job(_job(workspace, search, trial, seed, files, original)):
        if report.outcome not in ("running", "complete"):
            raise RunError(f"Trial {trial.number} could not be trained again: {report.reason}")
        show(report)
        if is_repeat and trial.state == "pruned" and report.progress["epochs"] >= trial.epochs:
            break

    progress = files.progress()
    identical = _same_curve(original, progress) if is_repeat and original.history else None
    checkpoint = files.folder / progress.checkpoint if progress.checkpoint else None
    if identical and checkpoint and trial == search.best and result_damage(search, trial):
        _replace_checkpoint(search.files(trial), original, checkpoint)
    accuracy = progress.best.dev_accuracy if progress.best else None
    location = str(checkpoint) if checkpoint else None
    return Retrained(trial.number, seed, len(progress.history), accuracy, trial.dev_accuracy, identical, location)


def _job(workspace: Workspace, search: Search, trial: Run, seed: int, files: RunFiles, original: Progress) -> Job:
    definition = search.definition
    if damage := first_damage(search.folder, staged_files(search) or dict.fromkeys([TRAIN, DEV])):
        raise InputError(f"{damage}. Run the study again, which writes it anew.")
    objectives = [objective.name for objective in definition.objectives if objective.name != ACCURACY]
    # Another device, or another number of threads, rounds differently.
    on_gpu = original.environment.get("hardware.device") == "cuda" and torch.cuda.is_available()
    threads = int(original.environment.get("hardware.threads", 1))
    demand, device = Demand(Shape(threads, int(on_gpu))), "cuda" if on_gpu else "cpu"
    return job_for(search, replace(trial, seed=seed), files, workspace.storage, demand, device, objectives)


def _same_curve(original: Progress, again: Progress) -> bool:
    """Whether the second run repeats every epoch of the first. It may have gone on for longer."""
    first = [(epoch.train_loss, epoch.dev_accuracy) for epoch in original.history]
    second = [(epoch.train_loss, epoch.dev_accuracy) for epoch in again.history]
    return first == second[: len(first)]


def _replace_checkpoint(files: RunFiles, progress: Progress, same_weights: Folder) -> None:
    files.claim()
    files.commit(
        progress, {f"{progress.checkpoint}/{name}": same_weights.read_chunks(name) for name in same_weights.files()}
    )
