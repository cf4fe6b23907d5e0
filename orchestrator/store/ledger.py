"""The store under its former names, until their users have moved."""

from orchestrator.store.locks import holding_study
from orchestrator.store.store import Store, open_storage
from orchestrator.workspace import Workspace

__all__ = ["Ledger", "holding_study", "open_storage"]


class Ledger(Store):
    @classmethod
    def if_present(cls, workspace: Workspace) -> "Ledger":
        return cls(workspace)
