"""A search that an earlier release defined, as the present version. What is stored stays as it is."""

from collections.abc import Mapping
from typing import Any

from semparse_core.base.errors import InputError
from semparse_core.parsing.migrations.settings import current_settings, with_current_keys

LEDGER_VERSION = 4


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
