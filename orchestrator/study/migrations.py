"""Study files of earlier releases, as the present version."""

from collections.abc import Mapping
from typing import Any, TypeVar

from semparse_core.base.errors import InputError
from semparse_core.parsing.migrations.settings import with_current_keys

STUDY_FILE_VERSION = 3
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
