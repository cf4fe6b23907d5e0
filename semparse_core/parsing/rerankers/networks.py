"""Two rerankers that are Transformers of their own, trained beside the parser on its examples turned round."""

import json
import math
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from statistics import fmean
from typing import TYPE_CHECKING, Any, BinaryIO, ClassVar, Self, cast

from semparse_core.augment.training_set import TrainingSet
from semparse_core.base.config import TrainingConfig
from semparse_core.base.content import Content
from semparse_core.data.words import plain_words
from semparse_core.families.contract import Learner, ModelConfig, ReadFile, Task
from semparse_core.families.transformer.family import TransformerFamily
from semparse_core.logic.languages import LANGUAGES
from semparse_core.parsing.rerankers.contract import Pair, Reranker, register_reranker

if TYPE_CHECKING:
    from semparse_core.families.transformer.scoring import TransformerParser

SETTINGS = "network.json"
# These need forms in their own order, or serve the parser alone.
LEFT_OUT: dict[str, Any] = {
    **dict.fromkeys(("grammar", "tree_positions", "tree_attention"), False),
    **{"encoder": None, "start_from": None, "rerankers": {}},
}
# Beside a Transformer, a reranker has the parser's size and recipe. Beside any other family it has these.
_OWN_MODEL = {
    "width": 64,
    "blocks": 3,
    "heads": 4,
    "feed_forward_ratio": 2,
    "norm": "pre",
    "dropout": 0.1,
    "copy": True,
}
_OWN_RATE, _OWN_EPOCHS = 2e-3, 60


class _TurnedSet(TrainingSet):
    """Recombined as the parser's examples are, and then turned round."""

    def __init__(self, task: Task, training: TrainingConfig, turn: Callable[[str, str], Pair]) -> None:
        self._plain, self._turn = TrainingSet(task.examples, task.language, training), turn
        self.examples, self.varies = [turn(*example) for example in task.examples], self._plain.varies
        self.growth = self._plain.growth

    def draw(self, seed: int) -> list[Pair]:
        return [self._turn(*example) for example in self._plain.draw(seed)]


class _NetworkReranker(Reranker):
    trains = True
    name: ClassVar[str]

    def __init__(
        self, parser: "TransformerParser", model: TransformerFamily, language: str, epochs_per_epoch: int = 1
    ) -> None:
        self._parser, self._model, self._language, self._epochs_per_epoch = parser, model, language, epochs_per_epoch

    @staticmethod
    @abstractmethod
    def turned(language: str, question: str, form: str) -> Pair:
        """What its network reads, and what it writes."""

    @classmethod
    def learner(cls, task: Task, model: ModelConfig, training: Any, seed: int, device: str) -> Self:
        from semparse_core.families.transformer.parser import start_learning

        if isinstance(model, TransformerFamily):
            own, recipe = model.model_copy(update=LEFT_OUT), training.model_copy(update={"rate_factors": {}})
        else:
            epochs = training.max_epochs * math.ceil(_OWN_EPOCHS / training.max_epochs)
            own = TransformerFamily.model_validate(_OWN_MODEL)
            recipe = TrainingConfig(learning_rate=_OWN_RATE, max_epochs=epochs)
        data = _TurnedSet(task, recipe, partial(cls.turned, task.language))
        parser = start_learning(own, Task(data.examples), recipe, seed, device, data)
        return cls(parser, own, task.language, recipe.max_epochs // training.max_epochs)

    @classmethod
    def load(cls, read_file: ReadFile, device: str) -> Self:
        stored = json.loads(read_file(SETTINGS))
        model = TransformerFamily.model_validate(stored["model"])
        return cls(cast("TransformerParser", model.load(read_file, device)), model, stored["language"])

    def scores(self, pairs: Sequence[Pair]) -> list[Mapping[str, float]]:
        turned = [self.turned(self._language, *pair) for pair in pairs]
        return [{self.name: score} for score in self._parser.scores(turned)]

    @property
    def parameter_count(self) -> int:
        return self._parser.parameter_count

    def save(self) -> dict[str, Content]:
        settings = {"model": self._model.model_dump(), "language": self._language}
        return {**self._parser.save(), SETTINGS: json.dumps(settings).encode()}

    def train_epoch(self) -> float:
        return fmean([cast(Learner, self._parser).train_epoch() for _ in range(self._epochs_per_epoch)])

    def snapshot(self) -> Content:
        return cast(Learner, self._parser).snapshot()

    def restore(self, snapshot: BinaryIO) -> None:
        cast(Learner, self._parser).restore(snapshot)


@register_reranker("question")
class QuestionGivenForm(_NetworkReranker):
    name = "question"

    @staticmethod
    def turned(language: str, question: str, form: str) -> Pair:
        return " ".join(LANGUAGES[language].tokens(form)), " ".join(plain_words(question)) or "?"


@register_reranker("right_to_left")
class RightToLeft(_NetworkReranker):
    name = "right to left"

    @staticmethod
    def turned(language: str, question: str, form: str) -> Pair:
        return question, " ".join(reversed(LANGUAGES[language].tokens(form)))
