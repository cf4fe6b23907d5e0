"""Registers the paper's two statistical baselines."""

from abc import abstractmethod
from typing import TYPE_CHECKING, ClassVar, Literal

from semparse_core.base.errors import InputError
from semparse_core.families.contract import Learner, Parser, ReadFile, Recipe, Task, register_family
from semparse_core.families.published import HYPERPARAMETERS, SIZES, PublishedForm
from semparse_core.families.symbolic.config import LONGEST_QUESTION, SymbolicConfig, SymbolicTraining

if TYPE_CHECKING:
    from semparse_core.families.symbolic.parser import Grammar


class _Symbolic(SymbolicConfig):
    published: ClassVar[PublishedForm] = PublishedForm(left_open=(*SIZES, *HYPERPARAMETERS))  # the defaults are ours

    @abstractmethod
    def grammar(self) -> "type[Grammar]": ...

    def check_task(self, task: Task, training: SymbolicTraining) -> None:
        from semparse_core.logic.languages import LAMBDA, LANGUAGES, base_language
        from semparse_core.logic.tree import read_forms

        if base_language(task.language) not in (LAMBDA, "sexpr"):
            raise InputError(
                f"The {self.family} family composes lambda calculus, and these forms are {task.language}. "
                "Set the data set's `language`, or choose another family."
            )
        read_forms((form for _, form in task.examples), f"The {self.family} family", LANGUAGES[task.language].tokens)

    def problem_with(self, parser: Parser, question: str) -> str | None:
        from semparse_core.families.symbolic.parser import words_of

        if len(words_of(question)) > LONGEST_QUESTION:
            return f"has more than {LONGEST_QUESTION} words, which is all that {self.family} reads. Shorten it."
        return None

    def learner(self, task: Task, training: SymbolicTraining, seed: int, device: str) -> Learner:
        from semparse_core.families.symbolic.parser import SymbolicLearner

        return SymbolicLearner(self.grammar(), self, task, training, seed)

    def load(self, read_file: ReadFile, device: str) -> Parser:
        from semparse_core.families.symbolic.parser import SymbolicParser

        return SymbolicParser.load(self.grammar(), read_file)


@register_family
class Zc07Family(_Symbolic):
    recipe: ClassVar[Recipe] = {"training": {"max_epochs": 4}}

    family: Literal["zc07"] = "zc07"

    def grammar(self) -> "type[Grammar]":
        from semparse_core.families.symbolic.zc07 import Zc07

        return Zc07


@register_family
class TispFamily(_Symbolic):
    recipe: ClassVar[Recipe] = {"training": {"max_epochs": 8}}

    family: Literal["tisp"] = "tisp"

    def grammar(self) -> "type[Grammar]":
        from semparse_core.families.symbolic.tisp import Tisp

        return Tisp
