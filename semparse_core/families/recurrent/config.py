"""The settings that the recurrent networks read."""

from abc import abstractmethod
from typing import TYPE_CHECKING, ClassVar, Literal

from pydantic import Field

from semparse_core.base.config import BaseTraining, TrainingConfig
from semparse_core.families.neural_config import NeuralConfig
from semparse_core.logic.layouts.layout import Layout
from semparse_core.logic.layouts.sketch import Sketch

if TYPE_CHECKING:
    from semparse_core.data.codec import Codec
    from semparse_core.neural.network import Network


class RecurrentTraining(TrainingConfig):
    clip_norm: ClassVar[float] = 5.0


class DongLapataTraining(RecurrentTraining):
    """The training of Seq2Seq and Seq2Tree, whose learning rate stays level for the first epochs."""

    decay_from_epoch: ClassVar[int] = 5


class RecurrentConfig(NeuralConfig):
    training_class: ClassVar[type[BaseTraining]] = RecurrentTraining
    layout: ClassVar[Layout | None] = None  # None writes the form's tokens in order
    fixed_shapes: ClassVar[bool] = False
    shared_with_parent: ClassVar[tuple[str, ...]] = ("hidden", "embedding")

    hidden: int = Field(ge=2, le=8192, multiple_of=2)
    embedding: int = Field(ge=1, le=8192)
    dropout: float = Field(default=0.5, ge=0, lt=1)
    token_dropout: float | None = Field(default=None, ge=0, lt=1)  # on the decoder's inputs, in place of `dropout`
    state_dropout: float = Field(default=0.0, ge=0, lt=1)  # on the encoder's last state
    min_word_count: int = Field(default=2, ge=1)

    @property
    def decoder_dropout(self) -> float:
        return self.dropout if self.token_dropout is None else self.token_dropout

    @property
    def has_dropout(self) -> bool:
        return bool(self.dropout)

    @abstractmethod
    def network(self, codec: "Codec") -> "Network":
        """Build the family's network for a vocabulary."""

    def needs_trees(self) -> str | None:
        return f"The {self.family} family" if self.layout else None


class LstmConfig(RecurrentConfig):
    cell_dropout: float = Field(default=0.0, ge=0, lt=1)  # on what a step adds to the cell


class TopDownConfig(LstmConfig):
    shared_with_parent: ClassVar[tuple[str, ...]] = ("hidden", "embedding", "sibling_feeding")

    sibling_feeding: bool = False


class CoarseToFineConfig(LstmConfig):
    layout: ClassVar[Layout] = Sketch()

    parent_feeding: Literal["mixed", "output"] = "mixed"  # into the attention's layer, or beside its output


class AsnConfig(TopDownConfig):
    supervised_attention: bool = False
