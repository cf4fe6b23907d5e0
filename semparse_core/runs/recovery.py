"""Finds the damage in a run's folder, and takes the run back to its last good state. Needs no torch."""

import re
import time

from semparse_core.base.damage import file_damage, first_damage
from semparse_core.parsing.checkpoint import DEV_PREDICTIONS, MANIFEST
from semparse_core.runs.run_files import (
    PREDICTIONS,
    PROGRESS,
    PROGRESS_COPY,
    Progress,
    RunFiles,
    predictions_file,
)

_CHECKPOINT = re.compile(r"checkpoint-(\d+)-\w+(?=/)")
_BUILT_IN_FILES = ("codec.json", "weights.safetensors")  # format 1 lists no files, and had only built-in families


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
        progress = _restarted(progress, progress.spared)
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


def checkpoint_damage(files: RunFiles, progress: Progress) -> str | None:
    """Of the files that a parser needs, which the dev predictions are not."""
    checkpoint = progress.checkpoint
    if checkpoint is None:
        return None
    saved: dict[str, int | None] = {
        name: size for name, size in progress.sizes.items() if name.startswith(f"{checkpoint}/")
    }
    if not saved:
        present = (files.folder / checkpoint).files()
        members = {name.partition(".")[0] + "." for name in present if name.startswith("member-")} or {""}
        needed = [MANIFEST, *(member + name for member in sorted(members) for name in _BUILT_IN_FILES), *present]
        saved = dict.fromkeys(f"{checkpoint}/{name}" for name in needed)
    saved.pop(f"{checkpoint}/{DEV_PREDICTIONS}", None)
    return first_damage(files.folder, saved)


def state_damage(files: RunFiles, progress: Progress) -> str | None:
    name = progress.resume_state
    return file_damage(files.folder, name, progress.sizes.get(name)) if name else None


def predictions_damage(files: RunFiles, progress: Progress) -> str | None:
    names = [PREDICTIONS, *map(predictions_file, list(progress.named_tests)[1:])] if progress.test else []
    return first_damage(files.folder, {name: progress.sizes.get(name) for name in names})


def whole_checkpoints(files: RunFiles) -> list[str]:
    """For a run whose progress is lost: those in its folder, the latest last."""
    epochs = {found[0]: int(found[1]) for name in files.folder.files() if (found := _CHECKPOINT.match(name))}
    whole = (name for name in epochs if not checkpoint_damage(files, Progress(checkpoint=name)))
    return sorted(whole, key=epochs.__getitem__)


def _restarted(progress: Progress, spared: list[str]) -> Progress:
    return Progress(environment=progress.environment, restarted_ms=time.time_ns() // 10**6, spared=spared)
