"""Reads a run's `progress.json` of formats 1 and 2 as the present format."""

from typing import Any

from semparse_core.parsing.migrations.checkpoints import current_ranking

FORMAT_VERSION = 3


def current_progress(stored: dict[str, Any]) -> dict[str, Any]:
    """Return the stored progress in the present format. A field that format 1 lacks takes its default."""
    if stored["format_version"] >= FORMAT_VERSION:
        return stored
    return {
        **stored,
        "format_version": FORMAT_VERSION,
        "saved": {name: {"size": size} for name, size in stored.get("sizes", {}).items()},
        "ranking": current_ranking(stored.get("judge")) or {},
    }
