"""The settings of any pretrained encoder-decoder or causal model, fine-tuned whole or through LoRA."""

from typing import ClassVar, Literal

from pydantic import Field

from semparse_core.base.config import DecodingConfig, TrainingConfig
from semparse_core.families.contract import Learner, Parser, ReadFile, Recipe, Task, register_family
from semparse_core.families.hub.names import HubModel, check_hub_model, require_extra
from semparse_core.families.neural_config import NeuralConfig


@register_family
class PretrainedConfig(NeuralConfig):
    fixed_shapes: ClassVar[bool] = False
    shared_with_parent: ClassVar[tuple[str, ...]] = ("pretrained", "lora_rank")
    recipe: ClassVar[Recipe] = {
        "training": {"batch_size": 16, "label_smoothing": 0.0, "max_epochs": 20, "warmup_steps": 30}
    }

    family: Literal["pretrained"] = "pretrained"
    pretrained: HubModel = "google/flan-t5-base"
    lora_rank: int = Field(default=0, ge=0, le=1024)  # 0 tunes every weight
    grammar: bool = False

    @property
    def pretrained_model(self) -> str:
        return " and ".join(filter(None, (self.pretrained, self.start_from)))

    @property
    def needed_packages(self) -> tuple[str, ...]:
        return ("transformers", "peft") if self.lora_rank else ("transformers",)

    def needs_trees(self) -> str | None:
        return "model.grammar" if self.grammar else None

    def inert_settings(self, training: TrainingConfig, decoding: DecodingConfig) -> dict[str, str]:
        inert = super().inert_settings(training, decoding)
        del inert["training.consistency"]  # the model has a dropout of its own
        return inert

    def check_network(self, task: Task | None, training: TrainingConfig) -> None:
        self._require_packages()
        check_hub_model("model.pretrained", self.pretrained)
        super().check_network(task, training)

    def learner(self, task: Task, training: TrainingConfig, seed: int, device: str) -> Learner:
        self._require_packages()
        from semparse_core.families.pretrained.parser import start_learning

        return start_learning(self, task, training, seed, device)

    def load(self, read_file: ReadFile, device: str) -> Parser:
        self._require_packages()
        from semparse_core.families.pretrained.parser import load

        return load(self, read_file, device)

    def _require_packages(self) -> None:
        for package in self.needed_packages:
            require_extra("The pretrained family", package)
