"""A search's name in MLflow's registry, and the versions that a run has there."""

import hashlib
import re
from typing import Any

from mlflow import MlflowClient, MlflowException, get_registry_uri

from orchestrator.store.definition import Definition

MODEL_NAME = "orch.registered_model"  # a tag of a run that has been registered
_DESCRIPTION = re.compile(r"The parser chosen on dev for (.+)\.")


def uses_unity_catalog() -> bool:
    return get_registry_uri().startswith(("databricks-uc", "uc:"))


def claim_name(client: MlflowClient, definition: Definition, schema: str) -> str:
    """Return the name of a search's registered model, which it creates if need be.

    The searches `a/b.c` and `a.b/c` would both be `a.b.c`, so the later of them gets a suffix.
    """
    for name in candidate_names(definition.study, definition.label, schema if uses_unity_catalog() else None):
        try:
            client.create_registered_model(name, description=f"The parser chosen on dev for {definition.label}.")
        except MlflowException as error:
            if error.error_code != "RESOURCE_ALREADY_EXISTS":
                raise
            owner = _DESCRIPTION.match(client.get_registered_model(name).description or "")
            if owner and owner[1] != definition.label:
                continue
        break
    return name


def candidate_names(study: str, label: str, schema: str | None) -> list[str]:
    """Return the names to try, in order.

    With a `schema` the name is for Unity Catalog, which ignores letter case and takes no dot or space after the schema.
    """
    plain = f"{study}.{label}".replace("/", ".")
    suffix = hashlib.sha256(f"{study}/{label}".encode()).hexdigest()[:6]
    if schema:
        return [f"{schema}.{re.sub(r'[^a-z0-9_]', '_', plain.lower())}_{suffix}"]
    return [plain, f"{plain}-{suffix}"]


def versions_of(client: MlflowClient, run_id: str) -> list[Any]:
    """Return the model versions that were registered from a run."""
    if not uses_unity_catalog():
        return list(client.search_model_versions(f"run_id = '{run_id}'"))
    name = client.get_run(run_id).data.tags.get(MODEL_NAME)  # it can search by name alone
    if not name:
        return []
    return [version for version in client.search_model_versions(f"name = '{name}'") if version.run_id == run_id]
