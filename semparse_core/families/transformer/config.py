"""The Transformer's settings. The defaults are the paper's."""

from typing import TYPE_CHECKING, ClassVar, Literal, Self

from pydantic import ConfigDict, Field, model_validator

from semparse_core.base.config import DecodingConfig, TrainingConfig
from semparse_core.families.hub.names import HubModel
from semparse_core.families.neural_config import NeuralConfig

if TYPE_CHECKING:
    from torch import nn
    from torch.optim import Optimizer


class TransformerConfig(NeuralConfig):
    model_config = ConfigDict(serialize_by_alias=True)
    shared_with_parent: ClassVar[tuple[str, ...]] = (
        "width",
        "feed_forward_ratio",
        "norm",
        "encoder",
        "phrases",
        "copy_spans",
    )

    family: str = "transformer"
    width: int = Field(default=1024, ge=2, le=8192)
    blocks: int = Field(default=6, ge=1, le=64)
    heads: int = Field(default=8, ge=1)
    feed_forward_ratio: int = Field(default=4, ge=1, le=16)
    dropout: float = Field(default=0.4, ge=0, lt=1)
    word_dropout: float = Field(default=0.0, ge=0, lt=1)
    norm: Literal["post", "pre"] = "post"
    copies: bool = Field(default=False, alias="copy")  # pydantic owns the attribute `copy`
    copy_spans: bool = False
    positions: Literal["absolute", "relative"] = "absolute"
    phrases: int = Field(default=0, ge=0, le=2000)  # the most runs of tokens that it writes in one step
    grammar: bool = False
    tree_positions: bool = False
    tree_attention: bool = False
    encoder: HubModel | None = None  # a pretrained one, whose output for each word is added to the word's embedding
    encoder_rate: float = Field(default=0.05, ge=0)  # times the learning rate; 0 freezes it

    def build_optimiser(self, network: "nn.Module", training: TrainingConfig) -> "Optimizer | list[Optimizer]":
        """Return a torch optimiser for the network's weights, or several that share them out."""
        raise NotImplementedError

    def overrides(self, method: str) -> bool:
        """Return whether a plug-in's subclass has this method of its own."""
        return getattr(type(self), method) is not getattr(TransformerConfig, method)

    @property
    def reads_tree(self) -> bool:
        return self.tree_positions or self.tree_attention

    @property
    def copies_spans(self) -> bool:
        return self.copies and self.copy_spans

    @property
    def has_dropout(self) -> bool:
        return bool(self.dropout or self.word_dropout)

    @property
    def hub_models(self) -> dict[str, str]:
        return {"model.encoder": self.encoder} if self.encoder else {}

    @property
    def needed_packages(self) -> tuple[str, ...]:
        return ("transformers",) if self.encoder else ()

    @model_validator(mode="after")
    def _heads_divide_width(self) -> Self:
        if self.width % self.heads:
            fitting = ", ".join(str(heads) for heads in range(1, 33) if self.width % heads == 0)
            raise ValueError(
                f"model.heads {self.heads} does not divide model.width {self.width}. Heads that do: {fitting}."
            )
        if self.positions == "relative" and self.width // self.heads % 2:
            raise ValueError(
                f"model.positions relative needs an even width per head, and model.width {self.width} "
                f"over model.heads {self.heads} is odd. Change one of them."
            )
        return self

    def needs_trees(self) -> str | None:
        switches = {
            "grammar": self.grammar,
            "tree_positions": self.tree_positions,
            "tree_attention": self.tree_attention,
        }
        return next((f"model.{key}" for key, is_on in switches.items() if is_on), None)

    def check_training(self, training: TrainingConfig) -> None:
        super().check_training(training)
        if training.execution == "graphed" and self.overrides("build_optimiser"):
            raise ValueError(
                f"training.execution graphed cannot capture the optimiser of the family {self.family}, "
                "since its rate is set from Python at each step. Use eager."
            )

    def inert_settings(self, training: TrainingConfig, decoding: DecodingConfig) -> dict[str, str]:
        inert = super().inert_settings(training, decoding)
        if self.overrides("build_optimiser"):
            inert["training.optimiser"] = f"the family {self.family} builds its own"
        if not self.encoder:
            inert["model.encoder_rate"] = "there is no model.encoder"
        if not self.copies:
            inert["model.copy_spans"] = "model.copy is off"
        if purpose := self.needs_trees():
            inert["model.phrases"] = f"{purpose} follows a form token by token"
        return inert
