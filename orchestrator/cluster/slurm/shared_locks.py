"""Whether the workspace's file system can lock files, which SQLite needs. Some Lustre and NFS mounts cannot."""

import fcntl
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from orchestrator.workspace import Workspace
from semparse_core.base.errors import InputError

LOCK_REMEDY = (
    "SQLite is not safe there. Set ORCH_HOME to a file system that can lock, and ORCH_STORAGE to the large one; "
    "or set ORCH_DATABASE to a PostgreSQL database, and MLFLOW_TRACKING_URI to a tracking server."
)


@contextmanager
def lock_held(workspace: Workspace) -> Iterator[Path]:
    """Lock a file in the workspace, and yield its path, so that other nodes can check that they see the lock.

    Where nothing is kept in SQLite, no lock is needed, and the path does not exist.
    """
    folder = workspace.home / "locks"
    if not any(address.scheme.startswith("sqlite") for address in (workspace.database, workspace.tracking_uri)):
        yield folder / "none"
        return
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=folder) as file:
        try:
            fcntl.lockf(file, fcntl.LOCK_EX)  # SQLite's kind
            fcntl.lockf(file, fcntl.LOCK_UN)
            fcntl.flock(file, fcntl.LOCK_EX)
        except OSError as error:
            raise InputError(f"Files in {workspace.home} cannot be locked ({error.strerror}). {LOCK_REMEDY}") from None
        yield Path(file.name)


def can_take(lock: Path) -> bool:
    with lock.open("r+b") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            return False
    return True
