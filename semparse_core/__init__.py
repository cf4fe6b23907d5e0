"""Neural semantic parsers. The names in `__all__`, and `semparse_core.testing`, are public; the rest is internal."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from semparse_core.base.errors import InputError

if TYPE_CHECKING:
    from semparse_core.base.candidate import Candidate
    from semparse_core.base.config import BaseDecoding, BaseTraining
    from semparse_core.evaluation.metrics import Prediction, register_metric
    from semparse_core.families.contract import ModelConfig, Task, register_family
    from semparse_core.logic.languages import Language, register_language
    from semparse_core.parsing.parser import SemanticParser
    from semparse_core.parsing.rerankers.contract import Reranker, register_reranker
    from semparse_core.parsing.storing import load_parser
    from semparse_core.parsing.trial_config import TrialConfig

__all__ = [
    "BaseDecoding",
    "BaseTraining",
    "Candidate",
    "InputError",
    "Language",
    "ModelConfig",
    "Prediction",
    "Reranker",
    "SemanticParser",
    "Task",
    "TrialConfig",
    "load_parser",
    "register_family",
    "register_language",
    "register_metric",
    "register_reranker",
]
# Lightest first, so that a plug-in's imports do not bring in torch. `trial_config` registers the built-in ones.
_MODULES = (
    "base.candidate",
    "base.config",
    "logic.languages",
    "evaluation.metrics",
    "parsing.trial_config",
    "families.contract",
    "parsing.rerankers.contract",
    "parsing.parser",
    "parsing.storing",
)


def __getattr__(name: str) -> Any:
    for module in _MODULES if name in __all__ else ():
        if name in (found := vars(import_module(f"semparse_core.{module}"))):
            return found[name]
    raise AttributeError(f"module 'semparse_core' has no attribute '{name}'")
