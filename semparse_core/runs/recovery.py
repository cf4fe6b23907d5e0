"""Checks the files that a run's progress names, and takes a damaged run back to its last good state."""

import time

from semparse_core.base.damage import file_damage, first_damage
from semparse_core.parsing.checkpoint import damage_by_manifest
from semparse_core.parsing.manifest import DEV_PREDICTIONS
from semparse_core.runs.run_files import PREDICTIONS, Progress, RunFiles, predictions_file


def recover(files: RunFiles) -> list[str]:
    """Drop from a run's progress whatever rests on a damaged file. The attempt that owns the run calls this first.

    Returns a sentence for each damaged file, which says what was done about it.
    """
    notes = []
    progress, damage = files.read_progress()
    if progress is None and damage:
        notes.append(f"{damage}, and its backup is lost too. The run starts again.")
        progress = _restarted(Progress())
    elif damage:
        notes.append(f"{damage}. It is restored from its backup.")
    progress = progress or Progress()
    if damage := checkpoint_damage(files, progress):
        notes.append(f"{damage}. The run starts again.")
        progress = _restarted(progress)
    if damage := state_damage(files, progress):
        notes.append(f"{damage}. The run keeps its scores and checkpoint, and trains its epochs again to catch up.")
        progress.resume_state = None
        progress.epochs_since_state = len(progress.history)
    if damage := predictions_damage(files, progress):
        notes.append(f"{damage}. Test is evaluated again, from the same checkpoint.")
        progress.test = None
        progress.named_tests = {}
    if notes:
        files.commit(progress, {})
    return notes


def checkpoint_damage(files: RunFiles, progress: Progress, quick: bool = False) -> str | None:
    """Say what is wrong with the files that a parser needs from the run's checkpoint, if anything."""
    checkpoint = progress.checkpoint
    if checkpoint is None:
        return None
    saved = {name: progress.saved[name] for name in progress.saved if name.startswith(f"{checkpoint}/")}
    saved.pop(f"{checkpoint}/{DEV_PREDICTIONS}", None)
    if not saved:  # format 1 listed no files
        return damage_by_manifest(files.folder / checkpoint, quick)
    return first_damage(files.folder, saved, quick)


def dev_predictions_damage(files: RunFiles, progress: Progress) -> str | None:
    name = f"{progress.checkpoint}/{DEV_PREDICTIONS}"
    return file_damage(files.folder, name, progress.saved.get(name))


def state_damage(files: RunFiles, progress: Progress) -> str | None:
    name = progress.resume_state
    return file_damage(files.folder, name, progress.saved.get(name)) if name else None


def predictions_damage(files: RunFiles, progress: Progress) -> str | None:
    if not progress.test:
        return None
    further_tests = list(progress.named_tests)[1:]
    names = [PREDICTIONS, *map(predictions_file, further_tests)]
    return first_damage(files.folder, {name: progress.saved.get(name) for name in names})


def _restarted(progress: Progress) -> Progress:
    return Progress(environment=progress.environment, restarted_ms=time.time_ns() // 10**6)
