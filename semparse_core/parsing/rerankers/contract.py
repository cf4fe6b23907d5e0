"""The interface of a reranker, and the registry of rerankers."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any, BinaryIO, ClassVar, Self, TypeVar, cast

from semparse_core.base.content import Content
from semparse_core.base.registry import Registry
from semparse_core.families.contract import ModelConfig, Parser, ReadFile, Task

Pair = tuple[str, str]  # a question, as the family reads it, and a form
# The name of a score that is 1 for a form which its reranker is all but sure of, and else 0. See `rerank.rescored`.
VOUCHED_FOR = "vouched for"


class Reranker(ABC):
    """Scores a form for a question. How much each score counts is learned on dev."""

    trains: ClassVar[bool] = False  # epoch by epoch beside the parser, with `train_epoch`, `snapshot` and `restore`

    @classmethod
    def learner(cls, task: Task, model: ModelConfig, training: Any, seed: int, device: str) -> Self:
        """Make one for a task. `model` and `training` are the settings of the parser that it serves."""
        return cls()

    @classmethod
    def load(cls, read_file: ReadFile, device: str) -> Self:
        return cls()

    @abstractmethod
    def scores(self, pairs: Sequence[Pair]) -> list[Mapping[str, float]]:
        """Return, for each pair, one or more scores by name."""

    def attach(self, parser: Parser) -> None:  # noqa: B027
        """Meet the family's parser, once it has been made or loaded and before anything is scored."""

    def propose(self, question: str) -> Sequence[str]:
        """Return forms of its own, to stand beside the family's."""
        return ()

    @property
    def parameter_count(self) -> int:
        return 0

    def save(self) -> dict[str, Content]:
        """Return the files, by name, that `load` needs. None may hold code or a pickle."""
        return {}

    def train_epoch(self) -> float:
        raise NotImplementedError

    def snapshot(self) -> Content:
        raise NotImplementedError

    def restore(self, snapshot: BinaryIO) -> None:
        raise NotImplementedError


RERANKERS: Registry[type[Reranker]] = Registry(
    "reranker",
    built_in={
        "matching": "semparse_core.parsing.rerankers.agreement",
        "coverage": "semparse_core.parsing.rerankers.agreement",
        "induced_grammar": "semparse_core.parsing.rerankers.induced_grammar",
        "question": "semparse_core.parsing.rerankers.networks",
        "right_to_left": "semparse_core.parsing.rerankers.networks",
        "tagger": "semparse_core.parsing.rerankers.tagger",
    },
)
_Score = Callable[[str, str], float]
_Decorated = TypeVar("_Decorated", bound=type[Reranker] | _Score)


def register_reranker(name: str) -> Callable[[_Decorated], _Decorated]:
    """Return a decorator that registers a `Reranker`, or a function that scores one question and one form."""

    def register(decorated: _Decorated) -> _Decorated:
        reranker = decorated if isinstance(decorated, type) else _of_function(name, cast(_Score, decorated))
        RERANKERS.add(name, reranker, decorated.__module__)
        return decorated

    return register


def _of_function(name: str, score: _Score) -> type[Reranker]:
    class OfFunction(Reranker):
        def scores(self, pairs: Sequence[Pair]) -> list[Mapping[str, float]]:
            return [{name: float(score(*pair))} for pair in pairs]

    return OfFunction
