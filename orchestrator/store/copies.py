"""Tells a copy of a workspace from its original, with which it may still share files through a link or a setting."""

import os
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from orchestrator.sqlite_files import sqlite_path
from orchestrator.store.definition import Definition
from orchestrator.workspace import Workspace
from semparse_core.base.storage import Folder


def own_ledger_file(workspace: Workspace) -> str | None:
    path = sqlite_path(workspace.database)
    return str(path.resolve()) if path else None


def was_launched_here(workspace: Workspace, definition: Definition) -> bool:
    """Whether it was last launched with this very ledger, and not with a colleague's or the original of this copy."""
    ledger_file = own_ledger_file(workspace)
    is_the_users = ledger_file is None or Path(ledger_file).stat().st_uid == os.geteuid()
    return is_the_users and definition.ledger_file == ledger_file


def other_ledger_with(workspace: Workspace, definition: Definition) -> Path | None:
    """Where the search was run, or the ledger beside a store that is shared, if that still lists it."""
    stores = [sqlite_path(workspace.tracking_uri), workspace.artifacts]
    stores += [] if workspace.storage.scheme else [Path(workspace.storage.reveal())]
    ledgers = [definition.ledger_file, *(store.resolve().with_name("optuna.db") for store in stores if store)]
    others = (Path(one) for one in ledgers if one and str(Path(one).resolve()) != own_ledger_file(workspace))
    return next((path for path in others if _lists(path, definition.uid)), None)


def lies_within(workspace: Workspace, place: Folder | Path | None) -> bool:
    """Once links are followed."""
    if place is None or (isinstance(place, Folder) and place.scheme):
        return False
    return Path(str(place)).resolve().is_relative_to(workspace.home)


def _lists(ledger: Path, uid: str) -> bool:
    query = "SELECT 1 FROM study_user_attributes WHERE json_extract(value_json, '$.uid') = ?"
    with (
        suppress(sqlite3.Error),
        closing(sqlite3.connect(f"{ledger.as_uri()}?mode=ro", uri=True, timeout=60)) as connection,
    ):
        return connection.execute(query, [uid]).fetchone() is not None
    return False
