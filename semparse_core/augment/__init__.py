"""Augmenters, which make new training pairs out of the given ones.

Start with contract.py, which defines an augmenter, and then training_set.py, which runs those that a study asks for.
The built-in ones are recombination/, for any language, synthesis/, for SQL, and commands/, for JSON.
"""

from semparse_core.augment.contract import AUGMENTERS, Augmenter, AugmenterTask, Grounding, register_augmenter
from semparse_core.augment.training_set import TrainingSet, augmented, check_augmenters

__all__ = [
    "AUGMENTERS",
    "Augmenter",
    "AugmenterTask",
    "Grounding",
    "TrainingSet",
    "augmented",
    "check_augmenters",
    "register_augmenter",
]
