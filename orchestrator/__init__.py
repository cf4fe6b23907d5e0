"""Runs studies of semantic parsers: searches on Ray, a record of every run, and a report.

The names in `__all__` are public, and the modules are internal. Start reading at `api/running.py`.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from orchestrator.errors import RunError
from orchestrator.version import VERSION
from semparse_core.base.errors import InputError

if TYPE_CHECKING:
    from orchestrator.api.models import load_parser
    from orchestrator.api.running import run_study
    from orchestrator.api.study import Study, open_study

__all__ = ["InputError", "RunError", "Study", "load_parser", "open_study", "run_study"]
__version__ = VERSION
_MODULES = {"run_study": "running", "open_study": "study", "Study": "study", "load_parser": "models"}


def __getattr__(name: str) -> Any:
    """Import a public name on first use, so that `orch --help` and the workers start quickly."""
    if name not in _MODULES:
        raise AttributeError(f"module 'orchestrator' has no attribute '{name}'")
    return getattr(import_module(f"orchestrator.api.{_MODULES[name]}"), name)
