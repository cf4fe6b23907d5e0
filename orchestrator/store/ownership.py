"""Which searches belong to a workspace, when its storage may be shared with colleagues or with a copy of itself.

Workspaces with different SQLite files share no locks, so they must not write to one search. Each therefore marks its
searches with empty files beside its database, as searches/DATABASE/STUDY/UID.
"""

import os
import shutil
from pathlib import Path

from orchestrator.sqlite_files import sqlite_path, sqlite_url
from orchestrator.store.definition import Definition
from orchestrator.store.migrations import former_studies
from orchestrator.workspace import Workspace
from semparse_core.base.addresses import Address
from semparse_core.base.storage import Folder


def marked_uids(database_file: Path, study: str) -> set[str]:
    return {mark_file.name for mark_file in _marks_folder(database_file, study).glob("*")}


def mark(database_file: Path, study: str, uid: str) -> None:
    folder = _marks_folder(database_file, study)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / uid).touch()


def unmark_study(database_file: Path, study: str) -> None:
    shutil.rmtree(_marks_folder(database_file, study), ignore_errors=True)


def sqlite_file_of(workspace: Workspace) -> str | None:
    """Return the path of the workspace's SQLite file, or None if it uses PostgreSQL."""
    path = sqlite_path(workspace.database)
    return str(path) if path else None


def was_launched_here(workspace: Workspace, definition: Definition) -> bool:
    """Whether this user last launched the search in this workspace, and not in a colleague's or in its original."""
    path = sqlite_path(workspace.database)
    if path is None:
        return definition.last_launch.sqlite_file is None
    mark_file = _marks_folder(path, definition.study) / definition.uid
    witness = mark_file if mark_file.exists() else path  # earlier releases made no marks
    return (
        definition.last_launch.sqlite_file == str(path) and witness.exists() and witness.stat().st_uid == os.geteuid()
    )


def original_sqlite_file(workspace: Workspace, definition: Definition) -> Path | None:
    """Return the SQLite file of another workspace that still has the search, if this one is a copy of such a one.

    It looks where the search was launched, and beside each place that a link or a setting may share.
    """
    shared_places = [sqlite_path(workspace.tracking_uri), workspace.artifacts]
    if not workspace.storage.scheme:
        shared_places.append(Path(workspace.storage.reveal()))
    candidates = [Path(definition.last_launch.sqlite_file)] if definition.last_launch.sqlite_file else []
    candidates += [place.resolve().with_name("optuna.db") for place in shared_places if place]
    for path in candidates:
        if path.resolve() != sqlite_path(workspace.database) and _has_search(path, definition):
            return path
    return None


def lies_within(workspace: Workspace, place: Folder | Path | None) -> bool:
    """Whether a place is inside the workspace, once links are followed."""
    if place is None or (isinstance(place, Folder) and place.scheme):
        return False
    return Path(str(place)).resolve().is_relative_to(workspace.home)


def _marks_folder(database_file: Path, study: str) -> Path:
    return database_file.parent / "searches" / database_file.name / study


def _has_search(database_file: Path, definition: Definition) -> bool:
    if not os.access(database_file.parent, os.R_OK | os.X_OK):
        return False
    if definition.uid in marked_uids(database_file, definition.study):
        return True
    return os.access(database_file, os.R_OK) and definition.uid in former_studies(Address(sqlite_url(database_file)))
