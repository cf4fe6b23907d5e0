"""Converts a search's definition from an earlier format to the present one, in memory.

Version 4 has no parts: all its fields are side by side. Version 3 also has other names for some settings. Version 2
also reads a context as part of its question, and a warm start's dev part may be known to its parent. Version 1 also
lacks the language and the objectives, and draws its held-out share by row.
"""

from collections.abc import Mapping
from typing import Any

from orchestrator.study.objectives import BY_ACCURACY
from orchestrator.study.plan import parent_models
from semparse_core.base.errors import InputError
from semparse_core.parsing.migrations.settings import current_settings, current_values, lost_settings

DEFINITION_VERSION = 5

_UNCHANGED_FIELDS = (
    *("uid", "study", "dataset", "variant", "round", "profile", "created_ms", "replaces"),
    *("parent_hashes", "hub_revisions", "plugin_model"),
)


def current_definition(stored: Mapping[str, Any]) -> dict[str, Any]:
    """Return the fields of a `Definition`, from those that any release stored."""
    version = stored["format_version"]
    if version > DEFINITION_VERSION:
        raise InputError(f"The study '{stored['study']}' was written by a newer orch. Upgrade orch to open it.")
    if version == DEFINITION_VERSION:
        return dict(stored)
    settings, space = stored["settings"], stored["space"]
    last_launch = _present(stored, "database_file", "other_results", "not_begun")
    last_launch["sqlite_file"] = stored.get("ledger_file")
    return {
        **_present(stored, *_UNCHANGED_FIELDS),
        "format_version": DEFINITION_VERSION,
        "data": _data(stored),
        "split": _split(stored),
        "settings": current_settings(settings, space),
        "objectives": stored.get("objectives", [BY_ACCURACY]),
        "space": current_values(space, settings),
        "sampling": {name: stored["protocol"][f"search.{name}"] for name in ("sampler", "pruner", "seed")},
        "former_values": current_values(stored.get("former_values", {}), settings),
        "last_launch": last_launch | {"warnings": list(lost_settings(settings, space).values())},
    }


def _data(stored: Mapping[str, Any]) -> dict[str, Any]:
    language = stored.get("language", "lambda")
    transforms = {"quantities": False}
    if stored.get("context_is_question") or (stored.get("has_context") and stored["format_version"] < 3):
        transforms["context_in_question"] = True
    if language == "top":
        transforms["slot_spans"] = False
    if language == "sql" and not _dropped_sql_aliases(stored):
        transforms["sql_aliases"] = False
    return {
        **_present(stored, "has_context", "anonymised", "reads_values", "skip_columns"),
        "hashes": stored["data_hashes"],
        "language": language,
        "transforms": transforms,
    }


def _dropped_sql_aliases(stored: Mapping[str, Any]) -> bool:
    keys = ("training.plain_sql", "training.synthetic_pairs")
    return any(stored["settings"].get(key) or key in stored["space"] for key in keys)


def _split(stored: Mapping[str, Any]) -> dict[str, Any]:
    protocol = stored["protocol"]
    dev_is_new_to_parents = stored["format_version"] >= 3 and stored.get("dev_is_new_to_parents", True)
    return {
        **_present(stored, "held_out", "train_fraction", "earlier_parts"),
        "rule": stored.get("held_out_by", "row"),
        "holdout": protocol["search.holdout"],
        "folds": protocol.get("search.folds"),
        "train_on_dev": protocol["final.train_on_dev"],
        "file_seed": stored.get("split_seed"),
        "new_to_parents": list(parent_models(stored["settings"])) if dev_is_new_to_parents else [],
    }


def _present(stored: Mapping[str, Any], *names: str) -> dict[str, Any]:
    return {name: stored[name] for name in names if name in stored}
