"""What an augmenter is given and what it provides."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, TypeVar

from semparse_core.base.config import BaseTraining
from semparse_core.base.registry import Registry

if TYPE_CHECKING:
    from semparse_core.sql.executor import SqlDatabase
    from semparse_core.sql.linking import ValueLinker
    from semparse_core.tools.short_form import ShortForms

Pair = tuple[str, str]  # a question and its form, both as the family learns them


@dataclass(frozen=True)
class Grounding:
    """The database whose values have been replaced by markers in the training examples."""

    database: "SqlDatabase"
    linker: "ValueLinker"
    unmarked: Callable[[int], Pair]  # returns the example at an index, with the database's values left in it


@dataclass(frozen=True)
class AugmenterTask:
    """All that an augmenter is fitted to. Dev and test are never part of it."""

    examples: Sequence[Pair]
    language: str
    training: BaseTraining
    grounding: Grounding | None = None  # given only to an augmenter that draws once
    short_forms: "ShortForms | None" = None  # likewise, where the forms are the short forms of JSON


class Augmenter(ABC):
    """Is fitted to the training examples when it is made, and then draws new ones.

    By default it draws once, before the family sees the examples, and may return any number of pairs. With
    `each_epoch`, it draws again for every epoch of a neural family. It then returns one pair in place of each example,
    so that the number of steps in an epoch stays the same.
    """

    each_epoch: ClassVar[bool] = False
    growth: int = 1  # with `each_epoch`: a drawn form may be this many times as long as the longest example's

    def __init__(self, task: AugmenterTask) -> None:
        self.task = task

    @abstractmethod
    def draw(self, examples: Sequence[Pair], seed: int) -> list[Pair]:
        """Return the pairs to train on in place of `examples`. The same seed must give the same pairs.

        `examples` are the task's, as any earlier augmenter has left them.
        """


COMMANDS, RECOMBINATION, SYNTHESIS = "commands", "recombination", "synthesis"
AUGMENTERS: Registry[type[Augmenter]] = Registry(
    "training augmenter",
    built_in={
        COMMANDS: "semparse_core.augment.commands.augmenter",
        RECOMBINATION: "semparse_core.augment.recombination.augmenter",
        SYNTHESIS: "semparse_core.augment.synthesis.augmenter",
    },
)
_Decorated = TypeVar("_Decorated", bound=type[Augmenter])


def register_augmenter(name: str) -> Callable[[_Decorated], _Decorated]:
    """Return a decorator that registers an `Augmenter`, so that `training.augmenters` can ask for it by this name."""

    def register(augmenter: _Decorated) -> _Decorated:
        AUGMENTERS.add(name, augmenter, augmenter.__module__)
        return augmenter

    return register
