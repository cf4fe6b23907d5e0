"""MLflow's store as an SQLite file. It holds absolute paths, which must follow a workspace that is moved or copied."""

import shutil
import sqlite3
import tempfile
from contextlib import closing
from functools import cache
from pathlib import Path
from urllib.parse import unquote

from mlflow import MlflowClient
from mlflow.tracking._tracking_service.utils import _artifact_repos_cache

from orchestrator.errors import RunError
from orchestrator.sqlite_files import create_once, database_damage, sqlite_url
from orchestrator.workspace import Workspace

# MLflow has no call that changes a location. The tests hold us to its tables.
_LOCATIONS = {
    "experiments": ("artifact_location",),
    "runs": ("artifact_uri",),
    "model_versions": ("source", "storage_location"),
    "logged_models": ("artifact_location",),
}
_ORCH_EXPERIMENTS = """
    SELECT artifact_location FROM experiments WHERE experiment_id = 0 OR experiment_id IN (
        SELECT experiment_id FROM runs JOIN tags USING (run_uuid) WHERE key = 'orch.role' AND value = 'search')
"""


def prepared_store(workspace: Workspace, path: Path) -> str:
    """Create or update MLflow's SQLite file, and return the URL to open.

    For a read-only workspace that is a private copy, since MLflow writes even to read.
    """
    is_in_workspace, url = path.is_relative_to(workspace.home), workspace.tracking_uri.reveal()
    if is_in_workspace and workspace.is_read_only:
        copy = Path(tempfile.mkdtemp(dir=_scratch().name), path.name)
        if path.exists():
            shutil.copyfile(path, copy)
        path, url = copy, sqlite_url(copy)
    if path.exists() and not path.stat().st_size:
        path.unlink()
    create_once(path, lambda fresh: MlflowClient(fresh).search_experiments(max_results=1))
    try:
        _update_artifact_locations(path, workspace.artifacts, is_in_workspace)
    except sqlite3.DatabaseError as error:
        if damage := database_damage(path):
            raise RunError(f"MLflow's store {damage}. `orch study repair NAME` rebuilds it.") from None
        raise RunError(f"MLflow's store {path} failed: {error}") from None
    return url


def _update_artifact_locations(path: Path, artifacts: Path, is_in_workspace: bool) -> None:
    """Point the experiments' artifacts at the workspace's present place.

    A store outside the workspace may serve others too, so there only what has plainly moved here is changed.
    """
    with closing(sqlite3.connect(path, timeout=60)) as store, store:
        for (location,) in store.execute(_ORCH_EXPERIMENTS).fetchall():
            former = Path(unquote(location.removeprefix("file://")))
            present = artifacts / former.name
            if not location.startswith("file://") or former.parent.name != artifacts.name or former == present:
                continue
            if is_in_workspace or (present.exists() and not former.exists()):
                _replace_location(store, location, present.as_uri())


def _replace_location(store: sqlite3.Connection, former: str, present: str) -> None:
    _artifact_repos_cache.clear()  # or a script that copies its workspace would go on using the old place
    for table, columns in _LOCATIONS.items():
        for column in columns:
            store.execute(
                f"UPDATE {table} SET {column} = :present || substr({column}, length(:former) + 1) "
                f"WHERE substr({column} || '/', 1, length(:former) + 1) = :former || '/'",
                {"former": former, "present": present},
            )


@cache
def _scratch() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="orch-mlflow-")
