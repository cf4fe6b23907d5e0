"""Logs a search's champion as a pyfunc model, and registers it under an alias."""

import json
import tempfile
import warnings
from pathlib import Path

from mlflow import MlflowClient, MlflowException

from orchestrator.ledger.records import Run
from orchestrator.ledger.search import Search
from orchestrator.ledger.search_files import PLUGIN_TAG, PLUGINS
from orchestrator.provenance import ROOT, requirements
from semparse_core.base.storage import Folder
from semparse_core.parsing.checkpoint import model_file_names, needed_packages, read_manifest

ALIAS = "champion"


def register(client: MlflowClient, search: Search, run: Run, run_id: str) -> None:
    name = search.definition.model_name
    try:
        client.create_registered_model(name, description=f"The parser chosen on dev for {search.definition.label}.")
    except MlflowException as error:
        if error.error_code != "RESOURCE_ALREADY_EXISTS":
            raise
    version = next(
        (found for found in client.search_model_versions(f"run_id = '{run_id}'") if found.name == name), None
    )
    if version is None and search.checkpoint_damage(run):
        return
    if version is None:
        with tempfile.TemporaryDirectory(prefix="orch-model-") as scratch:
            client.log_artifacts(run_id, _save_model(search, run, Path(scratch)), "model")
        version = client.create_model_version(name, f"{client.get_run(run_id).info.artifact_uri}/model", run_id)
    client.set_registered_model_alias(name, ALIAS, version.version)


def _save_model(search: Search, run: Run, scratch: Path) -> str:
    from mlflow import pyfunc
    from mlflow.models import ModelSignature
    from mlflow.types import ColSpec, Schema

    checkpoint, artifacts = search.checkpoint(run), {"checkpoint": str(scratch / "checkpoint")}
    assert checkpoint is not None
    checkpoint.copy_to(Folder.at(artifacts["checkpoint"]), model_file_names(checkpoint))
    if read_manifest(checkpoint).get("plugins"):
        artifacts["plugins"] = str(scratch / "plugins")
        _copy_plugins(search, run, Folder.at(artifacts["plugins"]))
    inputs = ["question", "context"] if read_manifest(checkpoint).get("has_context") else ["question"]
    with warnings.catch_warnings(action="ignore"):
        pyfunc.save_model(
            str(scratch / "model"),
            python_model=str(Path(__file__).with_name("served_model.py")),
            artifacts=artifacts,
            code_paths=[str(ROOT / "semparse_core")],
            signature=ModelSignature(
                Schema([ColSpec("string", name) for name in inputs]),
                Schema([ColSpec("string", "logical_form"), ColSpec("double", "score"), ColSpec("string", "error")]),
            ),
            pip_requirements=requirements(needed_packages(checkpoint)),
        )
    return str(scratch / "model")


def _copy_plugins(search: Search, run: Run, target: Folder) -> None:
    """As they were when the run was trained, with a list of them that served_model.py reads."""
    specs = []
    for tag, spec in search.files(run).progress().environment.items():
        if tag.startswith(PLUGIN_TAG):
            staged = search.folder / PLUGINS / tag.removeprefix(PLUGIN_TAG)
            staged.copy_to(target, staged.files())
            specs.append(spec)
    target.write("plugins.json", json.dumps(specs).encode())
