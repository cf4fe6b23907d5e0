"""Runs the augmenters that a trial asks for: some once before training, and others in each epoch."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from semparse_core.augment.contract import (
    AUGMENTERS,
    COMMANDS,
    RECOMBINATION,
    SYNTHESIS,
    Augmenter,
    AugmenterTask,
    Grounding,
    Pair,
)
from semparse_core.base.config import BaseTraining, TrainingConfig
from semparse_core.base.errors import InputError

if TYPE_CHECKING:
    from semparse_core.tools.short_form import ShortForms

# The settings that switch each built-in augmenter on. Any other is asked for under `training.augmenters`.
_SWITCHED_ON_BY = {
    COMMANDS: "training.synthetic_pairs",
    SYNTHESIS: "training.synthetic_pairs",
    RECOMBINATION: "training.recombine_words or training.recombine_phrases",
}


def augmented(
    examples: Sequence[Pair],
    language: str,
    training: BaseTraining,
    seed: int,
    grounding: Grounding | None = None,
    short_forms: "ShortForms | None" = None,
) -> list[Pair]:
    """Return the pairs that a family is given: the examples, after the augmenters that draw once."""
    task = AugmenterTask(examples, language, training, grounding, short_forms)
    pairs = list(examples)
    for number, augmenter in enumerate(_fitted(task, each_epoch=False)):
        pairs = list(augmenter.draw(pairs, seed + number))
        if not pairs:
            raise InputError(f"The augmenter {type(augmenter).__name__} returned no pairs. Return the examples too.")
    return pairs


class TrainingSet:
    """What a neural family trains on in each epoch: its examples, after the augmenters that draw again each time."""

    def __init__(self, examples: Sequence[Pair], language: str, training: BaseTraining) -> None:
        self.examples = list(examples)
        self._augmenters = _fitted(AugmenterTask(self.examples, language, training), each_epoch=True)
        self.varies = bool(self._augmenters)
        self.growth = max((augmenter.growth for augmenter in self._augmenters), default=1)

    def draw(self, seed: int) -> list[Pair]:
        """Return an epoch's pairs, one in place of each example."""
        pairs = list(self.examples)
        for number, augmenter in enumerate(self._augmenters):
            pairs = list(augmenter.draw(pairs, seed + number))
            if len(pairs) != len(self.examples):
                raise InputError(
                    f"The augmenter {type(augmenter).__name__} returned {len(pairs)} pairs for {len(self.examples)} "
                    "examples. With each_epoch, it must return one pair in place of each example."
                )
        return pairs


def check_augmenters(training: BaseTraining) -> None:
    """Raise ValueError if `training.augmenters` names one that does not exist, or that would have no effect."""
    for name, is_on in training.augmenters.items():
        key = f"training.augmenters.{name}"
        if name in _SWITCHED_ON_BY:
            raise ValueError(f"{key}: this augmenter is built in. Switch it on with {_SWITCHED_ON_BY[name]}.")
        if name not in AUGMENTERS:
            raise ValueError(f"{key}: {AUGMENTERS.unknown(name)}")
        if is_on and AUGMENTERS[name].each_epoch and not isinstance(training, TrainingConfig):
            raise ValueError(f"{key}: this augmenter draws in each epoch, which needs a neural family.")


def _fitted(task: AugmenterTask, each_epoch: bool) -> list[Augmenter]:
    """Fit the task's augmenters of one sort. The built-in ones come first, and then the others by name."""
    training, names = task.training, []
    if task.grounding:  # even without synthetic_pairs, it adds some examples with their values left unmarked
        names.append(SYNTHESIS)
    if task.short_forms and training.synthetic_pairs:
        names.append(COMMANDS)
    if isinstance(training, TrainingConfig) and (training.recombine_words or training.recombine_phrases):
        names.append(RECOMBINATION)
    names += sorted(name for name, is_on in training.augmenters.items() if is_on)
    return [AUGMENTERS[name](task) for name in names if AUGMENTERS[name].each_epoch == each_epoch]
