"""The sync under its former name, until its users have moved."""

from orchestrator.tracking.sync import sync_now

__all__ = ["sync_now"]
