"""What is damaged among a search's files, and what the user can do about it."""

import shlex
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from orchestrator.store.records import Run
from orchestrator.store.search import Search
from orchestrator.store.search_files import ANONYMISER, PARENTS, PLUGIN_TAG, PLUGINS, RESOURCES, STAGED, TABLES
from semparse_core.base.checksums import Fingerprint, read_checked_json
from semparse_core.base.damage import file_damage
from semparse_core.base.plugins import Plugin
from semparse_core.parsing.manifest import DEV_PREDICTIONS
from semparse_core.runs import recovery


def checkpoint_damage(search: Search, run: Run, quick: bool = False) -> str | None:
    """Say why a complete run's checkpoint cannot be used, if it cannot. A `quick` check reads no weights."""
    if search.lost:  # another run may have been the one to use
        return search.lost[0]
    files = search.files(run)
    progress = files.progress()
    if progress.checkpoint is None:
        return f"{files.folder} has no whole checkpoint"
    return recovery.checkpoint_damage(files, progress, quick)


def result_damage(search: Search, run: Run, quick: bool = False) -> str | None:
    """Say what is wrong with a complete run's checkpoint or predictions, if anything."""
    files = search.files(run)
    progress = files.progress()
    if progress.checkpoint is None:
        return f"{files.folder} has no whole checkpoint"
    return recovery.checkpoint_damage(files, progress, quick) or recovery.predictions_damage(files, progress)


def with_remedy(damage: str, search: Search, run: Run) -> str:
    """Add to the description of a run's damage what the user can do about it."""
    definition = search.definition
    if search.lost:
        return f"{damage}. Run the study again."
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
