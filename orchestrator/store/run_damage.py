"""What is damaged among a search's files, and what the user can do about it."""

import shlex
from contextlib import suppress
from pathlib import Path

from orchestrator.store.records import Run
from orchestrator.store.search import Search
from orchestrator.store.search_files import PLUGIN_TAG, PLUGINS, STAGED
from semparse_core.base.checksums import Fingerprint, read_checked_json
from semparse_core.base.plugins import Plugin
from semparse_core.runs import recovery


def checkpoint_damage(search: Search, run: Run, quick: bool = False) -> str | None:
    """Of a complete run. A `quick` look goes by sizes, and reads no weights."""
    files, progress = search.files(run), search.saved_progress(run)
    if progress.checkpoint is None:
        return f"{files.folder} has no whole checkpoint"
    return recovery.checkpoint_damage(files, progress, quick)


def result_damage(search: Search, run: Run, quick: bool = False) -> str | None:
    """Of a complete run's checkpoint or predictions."""
    return checkpoint_damage(search, run, quick) or recovery.predictions_damage(
        search.files(run), search.saved_progress(run)
    )


def with_remedy(damage: str, search: Search, run: Run) -> str:
    definition = search.definition
    if run.sees_test and run.number == search.chosen_number:
        return f"{damage}. Run the study again, which redoes that run."
    if run.sees_test:
        return f"{damage}. Its winner was beaten since."
    variant = ["--variant", definition.variant] if definition.variant else []
    arguments = [definition.study, "--dataset", definition.dataset, *variant, "--trial", str(run.number)]
    return f"{damage}. `orch study retrain {shlex.join(arguments)}` trains it again."


def staged_files(search: Search) -> dict[str, Fingerprint]:
    """What its runs read, as it was saved. Empty where the list is missing or damaged."""
    with suppress(ValueError, TypeError):
        listed = read_checked_json(search.folder.read_if_present(STAGED) or b"")
        return {name: Fingerprint(**saved) for name, saved in listed.get("files", {}).items()}
    return {}


def stored_plugins(search: Search, run: Run) -> list[Plugin] | None:
    """As they were when the run was trained. None where one has changed since it was saved."""
    plugins = []
    for tag, spec in search.files(run).progress().environment.items():
        if tag.startswith(PLUGIN_TAG):
            folder = search.folder / PLUGINS / tag.removeprefix(PLUGIN_TAG)
            plugins.append(plugin := Plugin(spec, {name: folder.read(name) for name in folder.files()}, Path()))
            if PLUGIN_TAG + plugin.digest != tag:
                return None
    return plugins
