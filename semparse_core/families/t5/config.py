"""The settings of a pretrained T5 model, fine-tuned."""

from typing import ClassVar, Literal

from pydantic import Field

from semparse_core.base.config import TrainingConfig
from semparse_core.families.contract import Learner, Parser, ReadFile, Task, register_family
from semparse_core.families.hub.names import HubModel, check_hub_model, require_extra
from semparse_core.families.neural_config import NeuralConfig


@register_family
class T5Config(NeuralConfig):
    packages: ClassVar[tuple[str, ...]] = ("transformers",)
    shared_with_parent: ClassVar[tuple[str, ...]] = ("pretrained",)

    family: Literal["t5"] = "t5"
    pretrained: HubModel = "google-t5/t5-small"
    dropout: float = Field(default=0.1, ge=0, lt=1)

    @property
    def pretrained_model(self) -> str:
        return f"{self.pretrained} and {self.start_from}" if self.start_from else self.pretrained

    def check_network(self, task: Task | None, training: TrainingConfig) -> None:
        _require_extra()
        check_hub_model("model.pretrained", self.pretrained, kinds=("t5", "mt5"))
        super().check_network(task, training)

    def learner(self, task: Task, training: TrainingConfig, seed: int, device: str) -> Learner:
        _require_extra()
        from semparse_core.families.t5.parser import start_learning

        return start_learning(self, task, training, seed, device)

    def load(self, read_file: ReadFile, device: str) -> Parser:
        _require_extra()
        from semparse_core.families.t5.parser import load

        return load(read_file, device)


def _require_extra() -> None:
    require_extra("The t5 family", extra="t5")
