"""`orch export`: a checkpoint with the code that loads it, and a list of the few packages that this needs."""

import json
import shutil
import tempfile
from collections.abc import Iterable
from pathlib import Path

from orchestrator.api.models import ModelFinder
from orchestrator.provenance import ROOT, requirements
from orchestrator.workspace import Workspace
from semparse_core.base.errors import InputError
from semparse_core.base.plugins import packed_plugins
from semparse_core.base.storage import Folder
from semparse_core.families.contract import FAMILIES
from semparse_core.logic.languages import LANGUAGES
from semparse_core.parsing.checkpoint import model_file_names, needed_packages
from semparse_core.parsing.parser import load_parser


def export_model(workspace: Workspace, model: str, target: Path, plugins: Iterable[str]) -> None:
    """The folder appears whole or not at all, and only for a model that loads."""
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise InputError(f"{target} exists already, and is not an empty folder. Name a new one.")
    with ModelFinder(workspace) as finder:
        checkpoint = finder.checkpoint(model)
        parser = load_parser(checkpoint, device="cpu", plugins=plugins)
        modules = [FAMILIES.module_of(config.model.family) for config in parser.config.with_nested()]
        used = packed_plugins([*modules, LANGUAGES.module_of(parser.language)])
        target = target.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".orch-export-", dir=target.parent) as scratch:
            fresh = Folder.at(scratch) / "model"
            checkpoint.copy_to(fresh, model_file_names(checkpoint))
            fresh.write("parse.py", Path(__file__).with_name("exported_parse.py").read_bytes())
            fresh.write(
                "requirements.txt", "".join(f"{line}\n" for line in requirements(needed_packages(fresh))).encode()
            )
            for plugin in used:
                for name, content in plugin.files.items():
                    fresh.write(f"plugins/{name}", content)
            if used:
                fresh.write("plugins/plugins.json", json.dumps([plugin.spec for plugin in used]).encode())
            shutil.copytree(
                ROOT / "semparse_core", f"{fresh}/semparse_core", ignore=shutil.ignore_patterns("__pycache__")
            )
            Path(fresh.path).replace(target)
