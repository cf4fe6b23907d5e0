"""The settings of the paper's two statistical baselines."""

from abc import abstractmethod
from typing import TYPE_CHECKING, ClassVar, Literal

from pydantic import Field

from semparse_core.base.config import BaseDecoding, BaseTraining
from semparse_core.base.errors import InputError
from semparse_core.families.contract import Learner, ModelConfig, Parser, ReadFile, Recipe, Task, register_family

if TYPE_CHECKING:
    from semparse_core.families.symbolic.parser import Grammar


class SymbolicTraining(BaseTraining):
    learning_rate: float = Field(default=0.25, gt=0)  # the perceptron's step, beside the fixed weight of associations
    margin: float = Field(default=5.0, ge=0)  # a right parse that leads by less is learned from too
    beam_size: int = Field(default=16, ge=1, le=4096)
    gold_beam_size: int = Field(default=32, ge=1, le=4096)
    longest_question: int = Field(default=30, ge=1, le=50)  # in words; longer ones are left out of training


class SymbolicDecoding(BaseDecoding):
    beam_size: int = Field(default=32, ge=1, le=4096)


class SymbolicConfig(ModelConfig):
    training_class: ClassVar[type[BaseTraining]] = SymbolicTraining
    decoding_class: ClassVar[type[BaseDecoding]] = SymbolicDecoding

    longest_phrase: int = Field(default=1, ge=1, le=4)  # in words, of a lexical entry

    @abstractmethod
    def grammar(self) -> "type[Grammar]": ...

    def check_task(self, task: Task, training: SymbolicTraining) -> None:
        from semparse_core.logic.languages import LAMBDA, LANGUAGES
        from semparse_core.logic.tree import read_forms

        if task.language not in (LAMBDA, "sexpr"):
            raise InputError(
                f"The {self.family} family composes lambda calculus, and these forms are {task.language}. "
                "Set the data set's `language`, or choose another family."
            )
        read_forms((form for _, form in task.examples), f"The {self.family} family", LANGUAGES[task.language].tokens)

    def learner(self, task: Task, training: SymbolicTraining, seed: int, device: str) -> Learner:
        from semparse_core.families.symbolic.parser import SymbolicLearner

        return SymbolicLearner(self.grammar(), self, task, training, seed)

    def load(self, read_file: ReadFile, device: str) -> Parser:
        from semparse_core.families.symbolic.parser import SymbolicParser

        return SymbolicParser.load(self.grammar(), self, read_file)


@register_family
class Zc07Config(SymbolicConfig):
    recipe: ClassVar[Recipe] = {"training": {"max_epochs": 4}}

    family: Literal["zc07"] = "zc07"

    def grammar(self) -> "type[Grammar]":
        from semparse_core.families.symbolic.zc07 import Zc07

        return Zc07


@register_family
class TispConfig(SymbolicConfig):
    recipe: ClassVar[Recipe] = {"training": {"max_epochs": 8}}

    family: Literal["tisp"] = "tisp"

    def grammar(self) -> "type[Grammar]":
        from semparse_core.families.symbolic.tisp import Tisp

        return Tisp
