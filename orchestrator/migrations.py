"""The one door for study files and ledgers of earlier releases. Behind it, the code knows only the present.

Checkpoints and a run's progress have theirs in `semparse_core`. Nothing here rewrites what is stored.
"""

import json
import shutil
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from orchestrator.addresses import Address
from orchestrator.sqlite_files import sqlite_path
from semparse_core.base.errors import InputError
from semparse_core.parsing.migrations.settings import current_settings, with_current_keys

STUDY_FILE_VERSION, LEDGER_VERSION = 3, 4
LISTED_PLUGINS = "plugins.json"  # in a search's folder, until version 3
_Value = TypeVar("_Value")


def current_study_file(content: Mapping[str, Any], where_version_is: str) -> dict[str, Any]:
    """Its top level. The keys of its settings pass through `current_study_keys`, as those of `--set` do."""
    if content.get("version", 1) not in range(1, STUDY_FILE_VERSION + 1):
        raise InputError(
            f"{where_version_is}: this orch reads study files up to version {STUDY_FILE_VERSION}. Upgrade it."
        )
    return {key: value for key, value in content.items() if key != "former_profiles"}


def current_study_keys(layer: Mapping[str, _Value]) -> dict[str, _Value]:
    renamed = {"search.start_from": "search.settings_from"}
    return {renamed.get(key, key): value for key, value in with_current_keys(layer).items()}


def current_definition(stored: Mapping[str, Any]) -> dict[str, Any]:
    version = stored["format_version"]
    if version > LEDGER_VERSION:
        raise InputError(f"The study '{stored['study']}' was written by a newer orch. Upgrade orch to open it.")
    if version == LEDGER_VERSION:
        return dict(stored)
    return {
        **({"held_out_by": "row"} if version == 1 else {}),
        **stored,
        "format_version": LEDGER_VERSION,
        "settings": current_settings(stored["settings"], stored["space"]),
        "space": with_current_keys(stored["space"]),
        "former_values": with_current_keys(stored.get("former_values", {})),
        **(
            {"context_is_question": stored.get("has_context", False), "dev_is_new_to_parents": False}
            if version < 3
            else {}
        ),
    }


def current_run(stored: Mapping[str, Any]) -> dict[str, Any]:
    run = {**stored, "params": with_current_keys(stored["params"])}
    if run["role"] == "ensemble" and "members" not in run:
        run |= {"seed": 0, "members": run["seed"]}
    return run


def current_run_config(stored: Mapping[str, Any]) -> dict[str, Any]:
    """A run's `config.json`, by dotted key."""
    return current_settings(stored, {})


def formerly_listed_plugins(listed: bytes | None) -> list[tuple[str, Path]]:
    """Others may be able to write to the storage, so an entry counts only if it names a file that is a plug-in."""
    found = []
    with suppress(ValueError, TypeError, AttributeError, OSError):
        for spec, written in json.loads(listed or b"[]"):
            folder = Path(written) if Path(written).is_dir() else Path.cwd()
            top = spec if spec.endswith(".py") else spec.partition(":")[0].partition(".")[0]
            sources = (
                [folder / top, folder / f"{top}.py", *(folder / top).rglob("*.py")] if top == Path(top).name else []
            )
            if any(
                path.is_file() and b"register_" in (code := path.read_bytes()) and b"semparse_core" in code
                for path in sources
            ):
                found.append((spec, folder))
    return found


def fetch_strayed_ledger(path: Path) -> None:
    """Version 1 put the path in a URL unescaped, so under a name with %20 or ? its ledger lies in another folder."""
    strayed = sqlite_path(Address(f"sqlite:///{path}"))
    if strayed and not path.exists() and strayed.is_file() and (path.parent / "logs").is_dir():
        shutil.copyfile(strayed, path.with_suffix(".partial")).replace(path)
