"""The settings of the paper's two statistical baselines."""

from typing import ClassVar

from pydantic import Field

from semparse_core.base.config import BaseDecoding, BaseTraining
from semparse_core.families.contract import ModelConfig

LONGEST_QUESTION = 50  # in words; the chart's time grows with the cube
LONGEST_TRAINING_QUESTION = 30  # longer ones are left out of training
TRAINING_BEAM_SIZE = 16
GOLD_BEAM_SIZE = 32  # for deriving the gold form
MARGIN = 5.0  # a right parse that leads by less is learned from too


class SymbolicTraining(BaseTraining):
    learning_rate: float = Field(default=0.25, gt=0)  # the perceptron's step, beside the fixed weight of associations


class SymbolicDecoding(BaseDecoding):
    beam_size: int = Field(default=32, ge=1, le=4096)


class SymbolicConfig(ModelConfig):
    training_class: ClassVar[type[BaseTraining]] = SymbolicTraining
    decoding_class: ClassVar[type[BaseDecoding]] = SymbolicDecoding
