"""The settings of any pretrained encoder-decoder or causal model, fine-tuned whole or through LoRA."""

from typing import Annotated, ClassVar, Literal

from pydantic import Field

from semparse_core.families.contract import Recipe
from semparse_core.families.hub.names import HubModel
from semparse_core.families.neural_config import NeuralConfig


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
    dropout: Annotated[float, Field(ge=0, lt=1)] | None = None  # in place of the model's own

    @property
    def hub_models(self) -> dict[str, str]:
        return {"model.pretrained": self.pretrained}

    @property
    def needed_packages(self) -> tuple[str, ...]:
        return ("transformers", "peft") if self.lora_rank else ("transformers",)

    def needs_trees(self) -> str | None:
        return "model.grammar" if self.grammar else None
