"""Finds the damage in a run's folder, and takes the run back to its last good state. Needs no torch."""

import re
import time

from semparse_core.base.damage import file_damage, first_damage
from semparse_core.parsing.checkpoint import damage_by_manifest
from semparse_core.parsing.manifest import DEV_PREDICTIONS
from semparse_core.runs.run_files import (
    PREDICTIONS,
    PROGRESS,
    PROGRESS_COPY,
    Progress,
    RunFiles,
    predictions_file,
)

_CHECKPOINT = re.compile(r"checkpoint-(\d+)-\w+(?=/)")


def recover(files: RunFiles) -> list[str]:
    """For the attempt that owns the run. Returns a sentence for each damaged file: its name, and what was done."""
    progress, notes = files.progress(), []
    if damage := progress_damage(files):
        if progress.history or progress.trained:
            notes.append(f"{damage}. Its other copy stands in.")
        else:
            notes.append(f"{damage}. The run starts again.")
            progress = _restarted(progress, whole_checkpoints(files))
    if damage := checkpoint_damage(files, progress):
        notes.append(f"{damage}. The run starts again.")
        progress = _restarted(progress, progress.fallback_checkpoints)
    if damage := state_damage(files, progress):
        notes.append(f"{damage}. The run keeps its scores and checkpoint, and trains its epochs again to catch up.")
        progress.resume_state, progress.epochs_since_state = None, len(progress.history)
    if damage := predictions_damage(files, progress):
        notes.append(f"{damage}. Test is scored again, from the same checkpoint.")
        progress.test, progress.named_tests = None, {}
    if notes:
        files.commit(progress, {})
    return notes


def progress_damage(files: RunFiles) -> str | None:
    if files.read_progress(PROGRESS):
        return None
    if files.folder.size(PROGRESS) is None and not (files.progress().history or whole_checkpoints(files)):
        return None  # it has saved nothing yet
    return file_damage(files.folder, PROGRESS) or f"{files.folder}/{PROGRESS} cannot be read"


def mend_progress(files: RunFiles) -> bool:
    """For a run that has ended: writes both copies from the one that can be read, if either can."""
    progress = files.read_progress(PROGRESS) or files.read_progress(PROGRESS_COPY)
    if progress:
        files.claim()
        files.write_progress(progress)
    return progress is not None


def checkpoint_damage(files: RunFiles, progress: Progress, quick: bool = False) -> str | None:
    """Of the files that a parser needs, which the dev predictions are not."""
    checkpoint = progress.checkpoint
    if checkpoint is None:
        return None
    saved = {name: one for name, one in progress.saved.items() if name.startswith(f"{checkpoint}/")}
    saved.pop(f"{checkpoint}/{DEV_PREDICTIONS}", None)
    return first_damage(files.folder, saved, quick) if saved else damage_by_manifest(files.folder / checkpoint, quick)


def dev_predictions_damage(files: RunFiles, progress: Progress) -> str | None:
    name = f"{progress.checkpoint}/{DEV_PREDICTIONS}"
    return file_damage(files.folder, name, progress.saved.get(name))


def state_damage(files: RunFiles, progress: Progress) -> str | None:
    name = progress.resume_state
    return file_damage(files.folder, name, progress.saved.get(name)) if name else None


def predictions_damage(files: RunFiles, progress: Progress) -> str | None:
    names = [PREDICTIONS, *map(predictions_file, list(progress.named_tests)[1:])] if progress.test else []
    return first_damage(files.folder, {name: progress.saved.get(name) for name in names})


def whole_checkpoints(files: RunFiles) -> list[str]:
    """For a run whose progress is lost: those in its folder, the latest last."""
    epochs = {found[0]: int(found[1]) for name in files.folder.files() if (found := _CHECKPOINT.match(name))}
    whole = (name for name in epochs if not damage_by_manifest(files.folder / name))
    return sorted(whole, key=epochs.__getitem__)


def _restarted(progress: Progress, fallback_checkpoints: list[str]) -> Progress:
    return Progress(
        environment=progress.environment,
        restarted_ms=time.time_ns() // 10**6,
        fallback_checkpoints=fallback_checkpoints,
    )
