"""Logs a search's champion as a pyfunc model, and registers it under an alias."""

import hashlib
import tempfile
import warnings
from pathlib import Path

from mlflow import MlflowClient

from orchestrator.provenance import ROOT, requirements
from orchestrator.store.checked_files import checked_checkpoint, stored_plugins
from orchestrator.store.definition import Definition
from orchestrator.store.records import Run
from orchestrator.store.search import Search
from orchestrator.tracking.model_names import MODEL_NAME, claim_name, versions_of
from semparse_core.base.damage import Damaged
from semparse_core.base.plugins import Plugin, listed_plugin_files
from semparse_core.base.storage import Folder
from semparse_core.data.database_locations import driver_packages
from semparse_core.parsing.checkpoint import StoredCheckpoint

ALIAS = "champion"
_DATABASE = "orch.model_database"  # a digest of the path and the skipped columns that the logged model has


def register(
    client: MlflowClient, search: Search, run: Run, run_id: str, schema: str, with_alias: bool, latest: Definition
) -> None:
    """Register a run's model as a version, unless it is one already.

    `latest` is the search's last round. The deployed model is logged again when its database has changed there.
    """
    name = claim_name(client, search.definition, schema)
    version = next((found for found in versions_of(client, run_id) if found.name == name), None)
    if version is None:
        if not _log_model(client, search, run, run_id, latest):
            return
        client.set_tag(run_id, MODEL_NAME, name)
        version = client.create_model_version(name, f"{client.get_run(run_id).info.artifact_uri}/model", run_id)
    elif with_alias and latest.last_launch.database_file:
        logged = client.get_run(run_id).data.tags.get(_DATABASE) or _database_in_training(search, run)
        if logged != _database_digest(latest.last_launch.database_file, latest.data.skip_columns):
            _log_model(client, search, run, run_id, latest)
    if with_alias:
        client.set_registered_model_alias(name, ALIAS, version.version)


def _database_digest(database_file: str | None, skip_columns: list[str]) -> str:
    return hashlib.sha256(repr((database_file, skip_columns)).encode()).hexdigest()[:12]


def _database_in_training(search: Search, run: Run) -> str | None:
    try:
        checkpoint = checked_checkpoint(search, run, quick=True)
    except Damaged:
        return None
    manifest = StoredCheckpoint.read(checkpoint).manifest
    return _database_digest(manifest.database_file, manifest.skip_columns)


def _log_model(client: MlflowClient, search: Search, run: Run, run_id: str, latest: Definition) -> bool:
    """Log the run's model. Returns False, and logs nothing, if its checkpoint or a plug-in is damaged."""
    try:
        checkpoint = checked_checkpoint(search, run)
    except Damaged:
        return False
    plugins = stored_plugins(search, run)
    if plugins is None:
        return False
    stored = StoredCheckpoint.read(checkpoint).with_database(latest.last_launch.database_file, latest.data.skip_columns)
    with tempfile.TemporaryDirectory(prefix="orch-model-") as scratch:
        client.log_artifacts(run_id, _save_model(stored, plugins, Path(scratch)), "model")
    if latest.last_launch.database_file:
        client.set_tag(run_id, _DATABASE, _database_digest(latest.last_launch.database_file, latest.data.skip_columns))
    return True


def _save_model(stored: StoredCheckpoint, plugins: list[Plugin], scratch: Path) -> str:
    from mlflow import pyfunc
    from mlflow.models import ModelSignature
    from mlflow.types import ColSpec, ParamSchema, ParamSpec, Schema
    from mlflow.types.schema import AnyType

    artifacts = {"checkpoint": str(scratch / "checkpoint")}
    stored.copy_to(Folder.at(artifacts["checkpoint"]))
    if stored.manifest.plugins:
        artifacts["plugins"] = str(scratch / "plugins")
        for name, content in listed_plugin_files(plugins).items():
            Folder.at(artifacts["plugins"]).write(name, content)
    inputs = ["question", "context"] if stored.manifest.has_context else ["question"]
    optional = ["context"] if stored.manifest.language == "json" else []  # a chat's first turn has none
    inputs += ["database"] if stored.manifest.database_is_input else []
    outputs = {"logical_form": "string", "score": "double", "error": "string", "confidence": "double"}
    outputs |= dict.fromkeys(("answer", "candidates", "values", "unexplained", "unasked"), AnyType())
    with warnings.catch_warnings(action="ignore"):
        pyfunc.save_model(
            str(scratch / "model"),
            python_model=str(Path(__file__).with_name("served_model.py")),
            artifacts=artifacts,
            code_paths=[str(ROOT / "semparse_core")],
            signature=ModelSignature(
                Schema([ColSpec("string", name, required=name not in optional) for name in inputs]),
                Schema([ColSpec(kind, name) for name, kind in outputs.items()]),
                ParamSchema([ParamSpec("n_best", "long", 1), ParamSpec("min_confidence", "double", 0.0)]),
            ),
            pip_requirements=requirements([*stored.manifest.packages, *driver_packages(stored.manifest.database_file)]),
        )
    return str(scratch / "model")
