"""Remembers which plug-ins a study's file named, so that `orch parse STUDY/DATASET` can load them."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from orchestrator.workspace import Workspace
from semparse_core.base.checksums import checked_json, read_checked_json
from semparse_core.base.errors import InputError
from semparse_core.base.plugins import Plugin, load_plugin
from semparse_core.base.storage import Folder

if TYPE_CHECKING:
    from orchestrator.store.search import Search


def remember_plugins(workspace: Workspace, study: str, plugins: Sequence[Plugin]) -> None:
    """Record where each plug-in was loaded from, in a file that only this user can write."""
    record = workspace.plugins_file(study)
    sources = dict(_remembered(record)) | {plugin.spec: plugin.folder for plugin in plugins}
    if sources:
        content = checked_json({"plugins": [[spec, str(folder)] for spec, folder in sources.items()]})
        Folder.at(record.parent).write(record.name, content, private=True)


def load_own_plugins(workspace: Workspace, search: "Search") -> None:
    """Load the files that this user's study file named.

    No file is loaded that someone else could have chosen or written. That rules out a colleague's workspace, a copy
    of one, and any file within the storage or the workspace.
    """
    from orchestrator.store.ownership import was_launched_here

    if not was_launched_here(workspace, search.definition):
        return
    stores = [workspace.home, *([] if workspace.storage.scheme else [Path(workspace.storage.reveal()).resolve()])]
    stores = [store for store in stores if store != Path.cwd()]  # a workspace may also be the project's own folder
    for spec, folder in _remembered(workspace.plugins_file(search.definition.study)):
        if not any((folder / spec).resolve().is_relative_to(store) for store in stores):
            with suppress(InputError):  # the checkpoint says so, if it needs this one
                load_plugin(spec, folder)


def _remembered(record: Path) -> list[tuple[str, Path]]:
    with suppress(OSError, ValueError, KeyError, TypeError):  # it is written again at the study's next launch
        if record.stat().st_uid == os.geteuid():
            return [(spec, Path(folder)) for spec, folder in read_checked_json(record.read_bytes())["plugins"]]
    return []
