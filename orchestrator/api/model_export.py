"""`orch export`: a checkpoint with the code that loads it, and a list of the few packages that this needs."""

import shutil
import tempfile
from collections.abc import Iterable
from pathlib import Path

from orchestrator.api.models import ModelFinder
from orchestrator.provenance import ROOT, requirements
from orchestrator.workspace import Workspace
from semparse_core.base.errors import InputError
from semparse_core.base.plugins import listed_plugin_files, packed_plugins
from semparse_core.base.storage import Folder
from semparse_core.data.database_locations import driver_packages
from semparse_core.parsing.storing import load_stored


def export_model(workspace: Workspace, model: str, target: Path, plugins: Iterable[str]) -> None:
    """Write a folder that parses without orch. It appears whole or not at all, and only for a model that loads."""
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise InputError(f"{target} exists already, and is not an empty folder. Name a new one.")
    with ModelFinder(workspace) as finder:
        stored = finder.stored(model)
        parser = load_stored(stored, "cpu", plugins)
        parts = parser.registered_parts()
        used = packed_plugins(registry.module_of(name) for registry, name in parts)
        packages = [*stored.manifest.packages, *driver_packages(stored.manifest.database_file)]
        target = target.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".orch-export-", dir=target.parent) as scratch:
            fresh = Folder.at(scratch) / "model"
            stored.copy_to(fresh)
            fresh.write("parse.py", Path(__file__).with_name("exported_parse.py").read_bytes())
            fresh.write("requirements.txt", "".join(f"{line}\n" for line in requirements(packages)).encode())
            for name, content in listed_plugin_files(used).items() if used else ():
                fresh.write(f"plugins/{name}", content)
            shutil.copytree(
                ROOT / "semparse_core", f"{fresh}/semparse_core", ignore=shutil.ignore_patterns("__pycache__")
            )
            Path(fresh.path).replace(target)
