"""Registers the paper's recurrent baselines. The defaults are the published ones for GEO."""

from typing import TYPE_CHECKING, ClassVar, Literal

from pydantic import Field

from semparse_core.base.config import BaseTraining, TrainingConfig
from semparse_core.families.contract import Learner, Parser, ReadFile, Recipe, Task, register_family
from semparse_core.families.published import HYPERPARAMETERS, SIZES, PublishedForm
from semparse_core.families.recurrent.config import (
    AsnConfig,
    CoarseToFineConfig,
    DongLapataTraining,
    LstmConfig,
    RecurrentConfig,
    TopDownConfig,
)
from semparse_core.logic.layouts.abstract_syntax import AbstractSyntax
from semparse_core.logic.layouts.breadth_first import BreadthFirst
from semparse_core.logic.layouts.layout import Layout

if TYPE_CHECKING:
    from semparse_core.data.codec import Codec
    from semparse_core.neural.network import Network

_FULL_RUN = {"warmup_steps": 0, "patience": 200}
_DONG_AND_LAPATA = {
    **_FULL_RUN,
    "optimiser": "rmsprop",
    "learning_rate": 0.01,
    "decay": "exponential",
    "decay_rate": 0.98,
    "label_smoothing": 0.0,
    "batch_size": 20,
    "max_epochs": 90,
}


class _Recurrent(RecurrentConfig):
    published: ClassVar[PublishedForm] = PublishedForm()

    def learner(self, task: Task, training: TrainingConfig, seed: int, device: str) -> Learner:
        from semparse_core.families.recurrent.parser import start_learning

        return start_learning(self, task, training, seed, device)

    def load(self, read_file: ReadFile, device: str) -> Parser:
        from semparse_core.families.recurrent.parser import load

        return load(self, read_file, device)


@register_family
class BiGruFamily(_Recurrent):
    """The paper's bidirectional GRU. The paper gives no settings for it, so these are ours."""

    published: ClassVar[PublishedForm] = PublishedForm(left_open=(*SIZES, *HYPERPARAMETERS))
    recipe: ClassVar[Recipe] = {"training": {**_FULL_RUN, "learning_rate": 5e-3, "batch_size": 20, "max_epochs": 90}}

    family: Literal["bi_gru"] = "bi_gru"
    hidden: int = Field(default=256, ge=2, le=8192, multiple_of=2)
    embedding: int = Field(default=128, ge=1, le=8192)
    dropout: float = Field(default=0.4, ge=0, lt=1)

    def network(self, codec: "Codec") -> "Network":
        from semparse_core.families.recurrent.sequential import Sequential

        return Sequential(self, codec, bidirectional=True)


@register_family
class Seq2SeqFamily(LstmConfig, _Recurrent):
    training_class: ClassVar[type[BaseTraining]] = DongLapataTraining
    recipe: ClassVar[Recipe] = {"training": _DONG_AND_LAPATA, "decoding": {"beam_size": 1}}

    family: Literal["seq2seq"] = "seq2seq"
    hidden: int = Field(default=150, ge=2, le=8192, multiple_of=2)
    embedding: int = Field(default=150, ge=1, le=8192)

    def network(self, codec: "Codec") -> "Network":
        from semparse_core.families.recurrent.sequential import Sequential

        return Sequential(self, codec, bidirectional=False)


@register_family
class Seq2TreeFamily(TopDownConfig, _Recurrent):
    training_class: ClassVar[type[BaseTraining]] = DongLapataTraining
    layout: ClassVar[Layout] = BreadthFirst()
    recipe: ClassVar[Recipe] = {"training": {**_DONG_AND_LAPATA, "learning_rate": 0.005}, "decoding": {"beam_size": 1}}

    family: Literal["seq2tree"] = "seq2tree"
    hidden: int = Field(default=200, ge=2, le=8192, multiple_of=2)
    embedding: int = Field(default=200, ge=1, le=8192)
    dropout: float = Field(default=0.4, ge=0, lt=1)

    def network(self, codec: "Codec") -> "Network":
        from semparse_core.families.recurrent.seq2tree import Seq2Tree

        return Seq2Tree(self, codec)


@register_family
class CoarseToFineFamily(CoarseToFineConfig, _Recurrent):
    shared_with_parent: ClassVar[tuple[str, ...]] = ("hidden", "embedding", "parent_feeding")
    # Its authors' code keeps every word and decodes greedily, and feeds the parent otherwise than their paper says.
    published: ClassVar[PublishedForm] = PublishedForm(
        {"model.min_word_count": [1], "decoding.beam_size": [1], "model.parent_feeding": ["mixed", "output"]}
    )
    recipe: ClassVar[Recipe] = {
        "training": {
            **_DONG_AND_LAPATA,
            "learning_rate": 0.005,
            "decay_rate": 0.985,
            "label_smoothing": 0.1,
            "batch_size": 64,
            "max_epochs": 100,
        }
    }

    family: Literal["coarse_to_fine"] = "coarse_to_fine"
    hidden: int = Field(default=300, ge=2, le=8192, multiple_of=2)
    embedding: int = Field(default=150, ge=1, le=8192)

    def network(self, codec: "Codec") -> "Network":
        from semparse_core.families.recurrent.coarse_to_fine import CoarseToFine

        return CoarseToFine(self, codec)


@register_family
class AsnFamily(AsnConfig, _Recurrent):
    """Abstract Syntax Networks. There is no official code, so the settings are those of its successor, tranX."""

    layout: ClassVar[Layout] = AbstractSyntax()
    recipe: ClassVar[Recipe] = {"training": {**_FULL_RUN, "learning_rate": 0.0025, "batch_size": 10, "max_epochs": 200}}

    family: Literal["asn"] = "asn"
    hidden: int = Field(default=256, ge=2, le=8192, multiple_of=2)
    embedding: int = Field(default=128, ge=1, le=8192)

    @property
    def system(self) -> str:
        return "asn_attention" if self.supervised_attention else "asn"

    def network(self, codec: "Codec") -> "Network":
        from semparse_core.families.recurrent.asn import AbstractSyntaxNetwork

        return AbstractSyntaxNetwork(self, codec)
