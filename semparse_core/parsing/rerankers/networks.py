"""Two rerankers that each train a Transformer of their own beside the parser, on reversed examples."""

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
from semparse_core.families.contract import FAMILIES, Learner, ModelConfig, ReadFile, Task
from semparse_core.families.transformer.family import TransformerFamily
from semparse_core.logic.languages import LANGUAGES
from semparse_core.parsing.rerankers.contract import Pair, Reranker, register_reranker

if TYPE_CHECKING:
    from semparse_core.families.transformer.scoring import TransformerParser

SETTINGS = "network.json"
# The parser's settings that a reranker goes without. They need forms in the usual order, or serve the parser alone.
LEFT_OUT: dict[str, Any] = {
    "grammar": False,
    "tree_positions": False,
    "tree_attention": False,
    "encoder": None,
    "start_from": None,
    "rerankers": {},
}
# Beside a Transformer, a reranker has the parser's size and recipe. Beside any other family it has these.
_DEFAULT_MODEL = {
    "width": 64,
    "blocks": 3,
    "heads": 4,
    "feed_forward_ratio": 2,
    "norm": "pre",
    "dropout": 0.1,
    "copy": True,
}
_DEFAULT_RATE, _DEFAULT_EPOCHS = 2e-3, 60


class _ReversedSet(TrainingSet):
    """The examples, augmented as the parser's are and then reversed."""

    def __init__(self, task: Task, training: TrainingConfig, reverse: Callable[[str, str], Pair]) -> None:
        self._forward = TrainingSet(task.examples, task.language, training)
        self._reverse = reverse
        self.examples = [reverse(*example) for example in task.examples]
        self.varies = self._forward.varies
        self.growth = self._forward.growth

    def draw(self, seed: int) -> list[Pair]:
        return [self._reverse(*example) for example in self._forward.draw(seed)]


class _NetworkReranker(Reranker):
    """Scores a pair by the log-probability that its network gives to the reversed pair."""

    trains = True
    name: ClassVar[str]  # of its score

    def __init__(
        self, parser: "TransformerParser", model: TransformerFamily, language: str, epochs_per_epoch: int = 1
    ) -> None:
        self._parser = parser
        self._model = model
        self._language = language
        self._epochs_per_epoch = epochs_per_epoch  # that it trains for each of the parser's

    @staticmethod
    @abstractmethod
    def reverse(language: str, question: str, form: str) -> Pair:
        """Return the text that its network reads, and the one that it writes."""

    @classmethod
    def learner(cls, task: Task, model: ModelConfig, training: Any, seed: int, device: str) -> Self:
        from semparse_core.families.transformer.parser import start_learning

        if isinstance(model, TransformerFamily):
            network = model.model_copy(update=LEFT_OUT)
            recipe = training.model_copy(update={"rate_factors": {}})
        else:
            epochs = training.max_epochs * math.ceil(_DEFAULT_EPOCHS / training.max_epochs)
            network = TransformerFamily.model_validate(_DEFAULT_MODEL)
            recipe = TrainingConfig(learning_rate=_DEFAULT_RATE, max_epochs=epochs)
        data = _ReversedSet(task, recipe, partial(cls.reverse, task.language))
        parser = start_learning(network, Task(data.examples), recipe, seed, device, data)
        return cls(parser, network, task.language, recipe.max_epochs // training.max_epochs)

    @classmethod
    def load(cls, read_file: ReadFile, device: str) -> Self:
        stored = json.loads(read_file(SETTINGS))
        family = FAMILIES[stored["model"].get("family", "transformer")]  # a plug-in's, beside that plug-in's parser
        model = cast(TransformerFamily, family.model_validate(stored["model"]))
        return cls(cast("TransformerParser", model.load(read_file, device)), model, stored["language"])

    def scores(self, pairs: Sequence[Pair]) -> list[Mapping[str, float]]:
        reversed_pairs = [self.reverse(self._language, *pair) for pair in pairs]
        return [{self.name: score} for score in self._parser.scores(reversed_pairs)]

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
    """Scores how likely the question is, given the form."""

    name = "question"

    @staticmethod
    def reverse(language: str, question: str, form: str) -> Pair:
        return " ".join(LANGUAGES[language].tokens(form)), " ".join(plain_words(question)) or "?"


@register_reranker("right_to_left")
class RightToLeft(_NetworkReranker):
    """Scores how likely the form is when it is written from its last token to its first."""

    name = "right to left"

    @staticmethod
    def reverse(language: str, question: str, form: str) -> Pair:
        return question, " ".join(reversed(LANGUAGES[language].tokens(form)))
