"""The one door for a run's `progress.json` of formats 1 and 2."""

from typing import Any

from semparse_core.parsing.migrations.checkpoints import current_ranking

FORMAT_VERSION = 3


def current_progress(stored: dict[str, Any]) -> dict[str, Any]:
    """The fields that format 1 lacks have its meaning as their defaults."""
    if stored["format_version"] >= FORMAT_VERSION:
        return stored
    return {
        **stored,
        "format_version": FORMAT_VERSION,
        "saved": {name: {"size": size} for name, size in stored.get("sizes", {}).items()},
        "fallback_checkpoints": stored.get("spared", []),
        "ranking": current_ranking(stored.get("judge")) or {},
    }
