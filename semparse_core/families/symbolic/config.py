"""The settings of the paper's two statistical baselines."""

from typing import ClassVar

from pydantic import Field

from semparse_core.base.config import BaseDecoding, BaseTraining
from semparse_core.families.contract import ModelConfig

LONGEST_QUESTION = 50  # in words; the chart's time grows with the cube


class SymbolicTraining(BaseTraining):
    learning_rate: float = Field(default=0.25, gt=0)  # the perceptron's step, beside the fixed weight of associations
    margin: float = Field(default=5.0, ge=0)  # a right parse that leads by less is learned from too
    beam_size: int = Field(default=16, ge=1, le=4096)
    gold_beam_size: int = Field(default=32, ge=1, le=4096)
    longest_question: int = Field(
        default=30, ge=1, le=LONGEST_QUESTION
    )  # in words; longer ones are left out of training


class SymbolicDecoding(BaseDecoding):
    beam_size: int = Field(default=32, ge=1, le=4096)


class SymbolicConfig(ModelConfig):
    training_class: ClassVar[type[BaseTraining]] = SymbolicTraining
    decoding_class: ClassVar[type[BaseDecoding]] = SymbolicDecoding

    longest_phrase: int = Field(default=1, ge=1, le=4)  # in words, of a lexical entry
