"""Runs that an earlier release stored, as the present version."""

from collections.abc import Mapping
from typing import Any

from semparse_core.parsing.migrations.settings import current_settings, with_current_keys


def current_run(stored: Mapping[str, Any]) -> dict[str, Any]:
    run = {**stored, "params": with_current_keys(stored["params"])}
    if run["role"] == "ensemble" and "members" not in run:
        run |= {"seed": 0, "members": run["seed"]}
    return run


def current_run_config(stored: Mapping[str, Any]) -> dict[str, Any]:
    """A run's `config.json`, by dotted key."""
    return current_settings(stored, {})
