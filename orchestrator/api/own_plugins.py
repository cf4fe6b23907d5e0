"""Remembers which plug-ins a study's file named, so that `orch parse STUDY/DATASET` can load them."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from orchestrator.migrations import LISTED_PLUGINS, formerly_listed_plugins
from orchestrator.workspace import Workspace
from semparse_core.base.checksums import checked_json, read_checked_json
from semparse_core.base.errors import InputError
from semparse_core.base.plugins import Plugin, load_plugin
from semparse_core.base.storage import Folder

if TYPE_CHECKING:
    from orchestrator.ledger.search import Search


def remember_plugins(workspace: Workspace, study: str, plugins: Sequence[Plugin]) -> None:
    record = workspace.plugins_file(study)
    sources = dict(_remembered(record)) | {plugin.spec: plugin.folder for plugin in plugins}
    if sources:
        Folder.at(record.parent).write(
            record.name, checked_json({"plugins": [[spec, str(folder)] for spec, folder in sources.items()]})
        )


def load_own_plugins(workspace: Workspace, search: "Search") -> None:
    """From the user's own files, and never from within the storage or the workspace, which may be someone else's."""
    record = workspace.plugins_file(search.definition.study)
    sources = _remembered(record) or formerly_listed_plugins(search.folder.read_if_present(LISTED_PLUGINS))
    stores = [workspace.home, *([] if workspace.storage.scheme else [Path(workspace.storage.reveal()).resolve()])]
    for spec, written in sources:
        folder = written if written.is_dir() else Path.cwd()  # the project may have moved
        # A workspace may also be the project's own folder.
        if not any(folder.resolve().is_relative_to(store) for store in stores if store != Path.cwd()):
            with suppress(InputError):  # the checkpoint says so, if it needs this one
                load_plugin(spec, folder)


def _remembered(record: Path) -> list[tuple[str, Path]]:
    with suppress(OSError, ValueError, KeyError, TypeError):  # it is written again at the study's next launch
        return [(spec, Path(folder)) for spec, folder in read_checked_json(record.read_bytes())["plugins"]]
    return []
