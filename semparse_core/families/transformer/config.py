"""The Transformer's settings, whose defaults are the paper's, and the methods that a plug-in overrides."""

from collections.abc import Callable
from dataclasses import replace
from difflib import get_close_matches
from inspect import isfunction
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

from pydantic import ConfigDict, Field, model_validator

from semparse_core.base.config import DecodingConfig, TrainingConfig
from semparse_core.base.plugins import plugin_errors
from semparse_core.families.contract import Task
from semparse_core.families.hub.names import HubModel
from semparse_core.families.neural_config import NeuralConfig

if TYPE_CHECKING:
    from torch import Tensor, nn
    from torch.optim import Optimizer

Part = Callable[..., "Tensor"]  # a torch module or a function
AttentionKind = Literal["encoder", "decoder", "cross"]
BUILT_IN: Any = object()  # what a builder returns to keep the built-in part
_LAYER_BUILDERS = ("build_activation", "build_feed_forward", "build_norm", "build_attention")
_STEP_METHODS = ("compute_loss", "build_optimiser")


class TransformerConfig(NeuralConfig):
    model_config = ConfigDict(serialize_by_alias=True)
    shared_with_parent: ClassVar[tuple[str, ...]] = (
        "width",
        "feed_forward_ratio",
        "norm",
        "encoder",
        "encoder_layers",
        "phrases",
        "copy_spans",
        "reads_schema",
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
    reads_schema: bool = False  # whether it points at a database's tables and columns, instead of spelling them
    encoder: HubModel | None = None  # a pretrained one, whose output for each word is added to the word's embedding
    encoder_rate: float = Field(default=0.05, ge=0)  # times the learning rate; 0 freezes it
    encoder_layers: int = Field(default=1, ge=1, le=8)  # how many of its layers are read

    # A plug-in overrides any of the next six methods. A builder is called once for each place where its part is used.

    def build_activation(self) -> Part:
        """Return the feed-forward layer's activation, for tensors of [tokens, width * feed_forward_ratio]."""
        return BUILT_IN

    def build_feed_forward(self) -> Part:
        """Return a whole feed-forward layer, for [tokens, width]. Dropout, the residual and the norm follow it."""
        return BUILT_IN

    def build_norm(self) -> Part:
        """Return a norm, for [tokens, width]."""
        return BUILT_IN

    def build_attention(self, kind: AttentionKind) -> Part:
        """Return what maps queries, keys, values and a mask to the mixed values, between the projections.

        The first three are [sequences, heads, length, width / heads]. The mask is [sequences, heads, queries, keys],
        and is true where a query sees a key.
        """
        return BUILT_IN

    def compute_loss(self, predicted: Any) -> "Tensor":
        """Return a batch's mean loss per token, given its `PredictedTokens`."""
        return predicted.losses.mean()

    def build_optimiser(self, network: "nn.Module", training: TrainingConfig) -> "Optimizer | list[Optimizer]":
        """Return a torch optimiser for the network's weights, or several that share them out."""
        return BUILT_IN

    @classmethod
    def __pydantic_init_subclass__(cls, **options: Any) -> None:
        """Refuse a misspelt method, which nothing would call, so that the idea would train as its baseline."""
        super().__pydantic_init_subclass__(**options)
        hooks = (*_LAYER_BUILDERS, *_STEP_METHODS)
        kept = [hook for hook in hooks if getattr(cls, hook) is getattr(TransformerConfig, hook)]
        methods = {name: value for name, value in vars(cls).items() if isfunction(value)}
        called = {name for method in methods.values() for name in method.__code__.co_names}
        for name in methods.keys() - called - set(hooks):
            meant = get_close_matches(name, kept, n=1, cutoff=0.85)
            if len(kept) == len(hooks):  # then `loss` is no helper of another hook
                meant += [hook for hook in hooks if hook.partition("_")[2] == name]
            if meant:
                raise TypeError(f"orch never calls {cls.__name__}.{name}, which seems to be meant as {meant[0]}")

    def overrides(self, *methods: str) -> bool:
        """Return whether a plug-in's subclass overrides any of these methods."""
        return any(getattr(type(self), method) is not getattr(TransformerConfig, method) for method in methods)

    @property
    def replaces_layers(self) -> bool:
        return self.overrides(*_LAYER_BUILDERS)

    @property
    def reads_tree(self) -> bool:
        return self.tree_positions or self.tree_attention

    @property
    def copies_spans(self) -> bool:
        return self.copies and self.copy_spans

    @property
    def links_schema(self) -> bool:
        return self.reads_schema

    @property
    def has_dropout(self) -> bool:
        return bool(self.dropout or self.word_dropout)

    @property
    def hub_models(self) -> dict[str, str]:
        has_its_parents = self.reads_schema and self.start_from
        return {"model.encoder": self.encoder} if self.encoder and not has_its_parents else {}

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
        if self.reads_schema and (key := self._conflict_with_reading_schema(training)):
            raise ValueError(f"{key} does not work with model.reads_schema. Remove one of them.")
        if training.execution == "graphed" and self.overrides(*_STEP_METHODS):
            raise ValueError(
                f"training.execution graphed cannot capture the loss or the optimiser of the family {self.family}. "
                "Use eager."
            )

    def _conflict_with_reading_schema(self, training: TrainingConfig) -> str | None:
        """Return a setting that works on the text of questions and forms, which a graph and pointers do not have."""
        conflicts = {
            "model.rerankers": self.reranker_names,
            "training.synthetic_pairs": training.synthetic_pairs,
            "training.recombine_words": training.recombine_words,
            "training.recombine_phrases": training.recombine_phrases,
            "training.augmenters": any(training.augmenters.values()),
            "training.execution graphed": training.execution == "graphed",
            "A plug-in's build_attention or compute_loss": self.overrides("build_attention", "compute_loss"),
        }
        return self.needs_trees() or next((key for key, is_set in conflicts.items() if is_set), None)

    def check_network(self, task: Task | None, training: Any) -> None:
        """Also take one training step on two examples, if a plug-in has replaced a part, to meet its mistakes."""
        super().check_network(None if self.reads_schema else task, training)  # its examples are not linked yet
        if task and not self.reads_schema and self.overrides(*_LAYER_BUILDERS, *_STEP_METHODS):
            model = self.model_copy(update={"start_from": None, "encoder": None})
            training = training.model_copy(update={"rate_factors": {}})  # they may name the encoder
            with plugin_errors(type(self).__module__):
                learner = model.learner(replace(task, examples=task.examples[:2]), training, 0, "cpu")
                learner.train_epoch()
                learner.snapshot()

    def inert_settings(self, training: TrainingConfig, decoding: DecodingConfig) -> dict[str, str]:
        inert = super().inert_settings(training, decoding)
        if self.overrides("build_optimiser"):
            inert["training.optimiser"] = f"the family {self.family} builds its own"
        if not self.encoder:
            inert |= dict.fromkeys(("model.encoder_rate", "model.encoder_layers"), "there is no model.encoder")
        if self.reads_schema:
            unused = ("model.encoder_rate", "model.encoder_layers", "model.copy", "model.copy_spans", "model.phrases")
            return inert | dict.fromkeys(unused, "model.reads_schema is on")
        if not self.copies:
            inert["model.copy_spans"] = "model.copy is off"
        if purpose := self.needs_trees():
            inert["model.phrases"] = f"{purpose} follows a form token by token"
        return inert
