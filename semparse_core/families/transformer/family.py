"""Registers the Transformer. Its heavy code is imported only to train or load one."""

from typing import ClassVar

from semparse_core.base.config import TrainingConfig
from semparse_core.families.contract import Learner, Parser, ReadFile, Task, register_family
from semparse_core.families.hub.names import require_extra
from semparse_core.families.published import PublishedForm
from semparse_core.families.transformer.config import TransformerConfig

_NOT_IN_THE_PAPER = (
    *("model.feed_forward_ratio", "training.batch_size", "training.warmup_steps", "training.decay"),
    *("training.decay_rate", "training.label_smoothing", "decoding.beam_size", "decoding.length_penalty"),
)


@register_family
class TransformerFamily(TransformerConfig):
    published: ClassVar[PublishedForm] = PublishedForm({"model.blocks": [6, 7, 8]}, left_open=_NOT_IN_THE_PAPER)

    def check_hub_models(self) -> None:
        if self.encoder:
            require_extra("model.encoder")
        if self.encoder and self.hub_models:
            from semparse_core.families.hub.suitability import check_encoder

            check_encoder(self.encoder)

    def learner(self, task: Task, training: TrainingConfig, seed: int, device: str) -> Learner:
        if self.reads_schema:
            from semparse_core.families.transformer.schema import parser

            return parser.start_learning(self, task, training, seed, device)
        from semparse_core.families.transformer.parser import start_learning

        return start_learning(self, task, training, seed, device)

    def load(self, read_file: ReadFile, device: str) -> Parser:
        if self.reads_schema:
            from semparse_core.families.transformer.schema import parser

            return parser.load(self, read_file, device)
        from semparse_core.families.transformer.parser import load

        return load(self, read_file, device)
