"""Neural semantic parsers. The names in `__all__`, and `semparse_core.testing`, are public; the rest is internal."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from semparse_core.base.errors import InputError, Unavailable

if TYPE_CHECKING:
    from semparse_core.augment.contract import Augmenter, AugmenterTask, register_augmenter
    from semparse_core.base.candidate import Candidate
    from semparse_core.base.config import BaseDecoding, BaseTraining
    from semparse_core.corpora.catalogue import Corpus, RemoteFile, register_corpus
    from semparse_core.data.examples import Example
    from semparse_core.evaluation.metrics import Prediction, register_metric
    from semparse_core.families.contract import ModelConfig, Task, register_family
    from semparse_core.families.transformer.family import TransformerFamily
    from semparse_core.logic.languages import Language, register_language
    from semparse_core.parsing.parser import SemanticParser
    from semparse_core.parsing.rerankers.contract import Reranker, register_reranker
    from semparse_core.parsing.storing import load_parser
    from semparse_core.parsing.trial_config import TrialConfig
    from semparse_core.transforms.contract import Question, TrainingData, Transform, register_transform

__all__ = [
    "Augmenter",
    "AugmenterTask",
    "BaseDecoding",
    "BaseTraining",
    "Candidate",
    "Corpus",
    "Example",
    "InputError",
    "Language",
    "ModelConfig",
    "Prediction",
    "Question",
    "RemoteFile",
    "Reranker",
    "SemanticParser",
    "Task",
    "TrainingData",
    "Transform",
    "TransformerFamily",
    "TrialConfig",
    "Unavailable",
    "load_parser",
    "register_augmenter",
    "register_corpus",
    "register_family",
    "register_language",
    "register_metric",
    "register_reranker",
    "register_transform",
]
# Each name's module is imported on first use, so that a plug-in's imports do not bring in torch.
_MODULES = {
    "Augmenter": "augment.contract",
    "AugmenterTask": "augment.contract",
    "BaseDecoding": "base.config",
    "BaseTraining": "base.config",
    "Candidate": "base.candidate",
    "Corpus": "corpora.catalogue",
    "Example": "data.examples",
    "Language": "logic.languages",
    "ModelConfig": "families.contract",
    "Prediction": "evaluation.metrics",
    "Question": "transforms.contract",
    "RemoteFile": "corpora.catalogue",
    "Reranker": "parsing.rerankers.contract",
    "SemanticParser": "parsing.parser",
    "Task": "families.contract",
    "TrainingData": "transforms.contract",
    "Transform": "transforms.contract",
    "TransformerFamily": "families.transformer.family",
    "TrialConfig": "parsing.trial_config",
    "load_parser": "parsing.storing",
    "register_augmenter": "augment.contract",
    "register_corpus": "corpora.catalogue",
    "register_family": "families.contract",
    "register_language": "logic.languages",
    "register_metric": "evaluation.metrics",
    "register_reranker": "parsing.rerankers.contract",
    "register_transform": "transforms.contract",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'semparse_core' has no attribute '{name}'")
    return getattr(import_module(f"semparse_core.{_MODULES[name]}"), name)
