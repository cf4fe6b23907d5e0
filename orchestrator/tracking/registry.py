"""Logs a search's champion as a pyfunc model, and registers it under an alias."""

import tempfile
import warnings
from pathlib import Path

from mlflow import MlflowClient

from orchestrator.ledger.records import Run
from orchestrator.ledger.run_damage import checkpoint_damage, stored_plugins
from orchestrator.ledger.search import Search
from orchestrator.provenance import ROOT, requirements
from orchestrator.tracking.model_names import MODEL_NAME, claim_name, versions_of
from semparse_core.base.plugins import Plugin, listed_plugin_files
from semparse_core.base.storage import Folder
from semparse_core.parsing.checkpoint import StoredCheckpoint

ALIAS = "champion"


def register(client: MlflowClient, search: Search, run: Run, run_id: str, schema: str, with_alias: bool) -> None:
    name = claim_name(client, search.definition, schema)
    version = next((found for found in versions_of(client, run_id) if found.name == name), None)
    if version is None:
        if checkpoint_damage(search, run) or (plugins := stored_plugins(search, run)) is None:
            return
        with tempfile.TemporaryDirectory(prefix="orch-model-") as scratch:
            client.log_artifacts(run_id, _save_model(search, run, plugins, Path(scratch)), "model")
        client.set_tag(run_id, MODEL_NAME, name)
        version = client.create_model_version(name, f"{client.get_run(run_id).info.artifact_uri}/model", run_id)
    if with_alias:
        client.set_registered_model_alias(name, ALIAS, version.version)


def _save_model(search: Search, run: Run, plugins: list[Plugin], scratch: Path) -> str:
    from mlflow import pyfunc
    from mlflow.models import ModelSignature
    from mlflow.types import ColSpec, ParamSchema, ParamSpec, Schema
    from mlflow.types.schema import AnyType

    checkpoint, artifacts = search.checkpoint(run), {"checkpoint": str(scratch / "checkpoint")}
    assert checkpoint is not None
    stored = StoredCheckpoint.read(checkpoint)
    stored.copy_to(Folder.at(artifacts["checkpoint"]))
    if stored.manifest.plugins:
        artifacts["plugins"] = str(scratch / "plugins")
        for name, content in listed_plugin_files(plugins).items():
            Folder.at(artifacts["plugins"]).write(name, content)
    inputs = ["question", "context"] if stored.manifest.has_context else ["question"]
    inputs += ["database"] if stored.manifest.database_is_input else []
    outputs = {"logical_form": "string", "score": "double", "error": "string", "confidence": "double"}
    outputs |= dict.fromkeys(("answer", "candidates"), AnyType())
    with warnings.catch_warnings(action="ignore"):
        pyfunc.save_model(
            str(scratch / "model"),
            python_model=str(Path(__file__).with_name("served_model.py")),
            artifacts=artifacts,
            code_paths=[str(ROOT / "semparse_core")],
            signature=ModelSignature(
                Schema([ColSpec("string", name) for name in inputs]),
                Schema([ColSpec(kind, name) for name, kind in outputs.items()]),
                ParamSchema([ParamSpec("n_best", "long", 1), ParamSpec("min_confidence", "double", 0.0)]),
            ),
            pip_requirements=requirements(stored.manifest.packages),
        )
    return str(scratch / "model")
