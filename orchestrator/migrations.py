"""The one door for study files and ledgers of earlier releases. Behind it, the code knows only the present.

Checkpoints and a run's progress have theirs in `semparse_core`. Nothing here rewrites what is stored.
"""

import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

from orchestrator.addresses import Address
from orchestrator.sqlite_files import sqlite_path
from semparse_core.base.errors import InputError
from semparse_core.parsing.migrations.settings import current_settings, with_current_keys

STUDY_FILE_VERSION, LEDGER_VERSION = 3, 4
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


def fetch_strayed_ledger(path: Path) -> None:
    """Version 1 put the path in a URL unescaped, so under a name with %20 or ? its ledger lies in another folder."""
    strayed = sqlite_path(Address(f"sqlite:///{path}"))
    if strayed and not path.exists() and strayed.is_file() and (path.parent / "logs").is_dir():
        shutil.copyfile(strayed, path.with_suffix(".partial")).replace(path)
