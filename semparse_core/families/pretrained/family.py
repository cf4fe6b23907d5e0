"""Registers the family of pretrained models. Its heavy code is imported only to check, train or load one."""

from semparse_core.base.config import TrainingConfig
from semparse_core.families.contract import Learner, Parser, ReadFile, Task, register_family
from semparse_core.families.hub.names import require_extra
from semparse_core.families.pretrained.config import PretrainedConfig


@register_family
class PretrainedFamily(PretrainedConfig):
    def check_hub_models(self) -> None:
        self._require_packages()
        from semparse_core.families.hub.suitability import check_generator

        check_generator(self.pretrained)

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
