"""Hands out a search's checkpoints and tables once their checksums agree, or says what to do about the damage."""

import shlex
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import pyarrow as pa

from orchestrator.store.records import Run
from orchestrator.store.search import Search
from orchestrator.store.search_files import ANONYMISER, PARENTS, PLUGIN_TAG, PLUGINS, RESOURCES, STAGED, TABLES
from semparse_core.base.checksums import Fingerprint, read_checked_json
from semparse_core.base.damage import Damaged, file_damage
from semparse_core.base.plugins import Plugin
from semparse_core.base.storage import Folder
from semparse_core.parsing.manifest import DEV_PREDICTIONS
from semparse_core.runs import recovery


def checked_checkpoint(search: Search, run: Run, quick: bool = False) -> Folder:
    """Return the folder of a complete run's checkpoint, or raise Damaged. A `quick` check reads no weights."""
    if search.lost:  # the run that is lost may have been the one to use
        raise Damaged(f"{search.lost[0]}. Run the study again.")
    files = search.files(run)
    progress = files.progress()
    if progress.checkpoint is None:
        raise Damaged(with_remedy(f"{files.folder} has no checkpoint", search, run))
    if damage := recovery.checkpoint_damage(files, progress, quick):
        raise Damaged(with_remedy(damage, search, run))
    return files.folder / progress.checkpoint


def checked_table(search: Search, name: str, run: Run | None = None) -> pa.Table:
    """Read a Parquet file of the search's data, or of a run's predictions, or raise Damaged."""
    folder = search.files(run).folder if run else search.folder
    saved = search.files(run).progress().saved if run else staged_files(search)
    if damage := file_damage(folder, name, saved.get(name)):
        raise Damaged(f"{damage}. Run the study again, which writes it anew.")
    return folder.read_table(name)


def result_damage(search: Search, run: Run, quick: bool = False) -> str | None:
    """Say what is wrong with a complete run's checkpoint or predictions, if anything."""
    files = search.files(run)
    progress = files.progress()
    if progress.checkpoint is None:
        return f"{files.folder} has no checkpoint"
    return recovery.checkpoint_damage(files, progress, quick) or recovery.predictions_damage(files, progress)


def with_remedy(damage: str, search: Search, run: Run) -> str:
    """Add to the description of a run's damage what the user can do about it."""
    definition = search.definition
    if run.sees_test and run.number == search.chosen_number:
        return f"{damage}. Run the study again, which redoes that run."
    if run.sees_test:
        return f"{damage}. Its winner was beaten since."
    variant = ["--variant", definition.variant] if definition.variant else []
    arguments = [definition.study, "--dataset", definition.dataset, *variant, "--trial", str(run.number)]
    return f"{damage}. `orch study retrain {shlex.join(arguments)}` trains it again."


def every_damaged_file(search: Search) -> Iterator[str]:
    """Read all of a search's data, weights and predictions, and yield a sentence on each damaged file."""
    if not search.runs:
        return
    saved = staged_files(search)
    present = [name for name in search.folder.files() if name.startswith((ANONYMISER, PARENTS, RESOURCES))]
    for name in sorted({*TABLES, *saved, *present}):
        if damage := file_damage(search.folder, name, saved.get(name)):
            yield f"{damage}. Run the study again, which writes it anew."
    for run in search.runs.values():
        if run.state == "running":
            yield from _unfinished_run_damage(search, run)
        elif run.state == "complete":
            yield from _complete_run_damage(search, run)
        elif damage := search.files(run).read_progress()[1]:
            yield f"{damage}, and its backup is lost too. That run has ended, and its scores are not known."


def _unfinished_run_damage(search: Search, run: Run) -> Iterator[str]:
    files = search.files(run)
    progress, record_damage = files.read_progress()
    findings = [record_damage]
    if progress:
        findings += [recovery.checkpoint_damage(files, progress), recovery.state_damage(files, progress)]
    for damage in filter(None, findings):
        yield f"{damage}. Run the study again, which takes that run back to its last good state."


def _complete_run_damage(search: Search, run: Run) -> Iterator[str]:
    files = search.files(run)
    must_have_weights = run.sees_test or run == search.best  # those of other runs may be deleted on purpose
    if not must_have_weights and not any(name.startswith("checkpoint-") for name in files.folder.files()):
        return
    if damage := result_damage(search, run):
        yield with_remedy(damage, search, run)
    progress = files.progress()
    has_dev_predictions = f"{progress.checkpoint}/{DEV_PREDICTIONS}" in progress.saved
    if has_dev_predictions and (damage := recovery.dev_predictions_damage(files, progress)):
        yield f"{damage}. The report and MLflow go without it."
    if run == search.champion and stored_plugins(search, run) is None:
        yield (
            f"A plug-in in {search.folder / PLUGINS} has changed since it was saved. "
            "Run the study again, which writes it anew."
        )


def staged_files(search: Search) -> dict[str, Fingerprint]:
    """Return the fingerprint of each file that the runs read. It is empty if their list is missing or damaged."""
    with suppress(ValueError, TypeError):
        listed = read_checked_json(search.folder.read_if_present(STAGED) or b"")
        return {name: Fingerprint(**saved) for name, saved in listed.get("files", {}).items()}
    return {}


def stored_plugins(search: Search, run: Run) -> list[Plugin] | None:
    """Return the plug-ins as they were when the run was trained, or None if one has changed since."""
    plugins = []
    for tag, spec in search.files(run).progress().environment.items():
        if tag.startswith(PLUGIN_TAG):
            folder = search.folder / PLUGINS / tag.removeprefix(PLUGIN_TAG)
            plugin = Plugin(spec, {name: folder.read(name) for name in folder.files()}, Path())
            if PLUGIN_TAG + plugin.digest != tag:
                return None
            plugins.append(plugin)
    return plugins
