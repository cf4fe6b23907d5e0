"""Registers the Transformer. Its heavy code is imported only to train or load one."""

from semparse_core.base.config import TrainingConfig
from semparse_core.families.contract import Learner, Parser, ReadFile, Task, register_family
from semparse_core.families.hub.names import require_extra
from semparse_core.families.transformer.config import TransformerConfig


@register_family
class TransformerFamily(TransformerConfig):
    def check_hub_models(self) -> None:
        if self.encoder:
            require_extra("model.encoder")
            from semparse_core.families.hub.suitability import check_encoder

            check_encoder(self.encoder)

    def learner(self, task: Task, training: TrainingConfig, seed: int, device: str) -> Learner:
        from semparse_core.families.transformer.parser import start_learning

        return start_learning(self, task, training, seed, device)

    def load(self, read_file: ReadFile, device: str) -> Parser:
        from semparse_core.families.transformer.parser import load

        return load(self, read_file, device)
