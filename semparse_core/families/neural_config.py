"""The settings that the families on the shared trainer and beam search have in common."""

from typing import TYPE_CHECKING, Annotated, Any, ClassVar, cast

from pydantic import Field

from semparse_core.base.config import BaseDecoding, BaseTraining, DecodingConfig, TrainingConfig
from semparse_core.base.errors import InputError
from semparse_core.families.contract import ModelConfig, Parser, Task

if TYPE_CHECKING:
    from semparse_core.families.sequence import SequenceParser


class NeuralConfig(ModelConfig):
    training_class: ClassVar[type[BaseTraining]] = TrainingConfig
    decoding_class: ClassVar[type[BaseDecoding]] = DecodingConfig
    ensembles: ClassVar[bool] = True
    uses_gpu: ClassVar[bool] = True
    fixed_shapes: ClassVar[bool] = True  # whether it can train on padded batches, as CUDA graphs need
    shared_with_parent: ClassVar[tuple[str, ...]] = ()  # the fields that decide the shapes of its weights

    start_from: Annotated[str, Field(min_length=1)] | None = None

    @property
    def has_dropout(self) -> bool:
        return True

    def needs_trees(self) -> str | None:
        """Return the name of the setting or family that needs forms to be trees, if there is one."""
        return None

    def check_training(self, training: TrainingConfig) -> None:
        if training.execution == "graphed" and not self.fixed_shapes:
            raise ValueError(f"training.execution graphed does not work with the {self.family} family. Use eager.")

    def inert_settings(self, training: TrainingConfig, decoding: DecodingConfig) -> dict[str, str]:
        inert: dict[str, str] = {}
        if training.decay != "exponential":
            inert["training.decay_rate"] = f"training.decay is {training.decay}, not exponential"
        elif training.decay_from_epoch >= training.max_epochs:
            inert["training.decay_rate"] = "training ends before the decay begins"
        if decoding.beam_size == 1:
            inert["decoding.length_penalty"] = "decoding.beam_size is 1"
        if not self.has_dropout:
            inert["training.consistency"] = "without dropout its two passes are the same"
        return inert

    def problem_with(self, parser: Parser, question: str) -> str | None:
        has_a_limit = self.hub_models or self.links_schema
        return cast("SequenceParser", parser).codec.problem_with(question) if has_a_limit else None

    def check_task(self, task: Task, training: TrainingConfig) -> None:
        from semparse_core.data.notation import require_trees

        if purpose := self.needs_trees():
            require_trees(task.examples, task.language, purpose)

    def check_network(self, task: Task | None, training: Any) -> None:
        """Raise any error that building the network would, or Unavailable. It may import torch, and ask a model hub."""
        self.check_hub_models()
        if task and training.rate_factors:
            self.model_copy(update={"start_from": None}).learner(task, training, 0, "cpu")

    def check_parent(self, parent: ModelConfig) -> None:
        for name in ("family", *self.shared_with_parent):
            ours, theirs = getattr(self, name), getattr(parent, name)
            if ours != theirs:
                raise InputError(
                    f"model.{name} is {ours}, but {self.start_from} has {theirs}, so its weights do not fit. "
                    f"Set model.{name} to {theirs}."
                )
