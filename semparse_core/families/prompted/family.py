"""Registers the prompted family. Its heavy code is imported only when a model is checked or used."""

from typing import Any, cast

from semparse_core.families.contract import Learner, Parser, ReadFile, Task, register_family
from semparse_core.families.hub.names import require_extra
from semparse_core.families.prompted.config import PromptedConfig
from semparse_core.families.prompted.keys import trust


@register_family
class PromptedFamily(PromptedConfig):
    def check_training(self, training: Any) -> None:
        if training.max_epochs != 1:
            raise ValueError("the family prompted trains nothing, so training.max_epochs is 1. Remove it.")

    def check_hub_models(self) -> None:
        self._require_packages()
        if self.hub_models:
            from semparse_core.families.hub.suitability import check_encoder, check_generator

            for key, name in self.hub_models.items():
                if key == "model.pretrained":
                    check_generator(name)
                else:
                    check_encoder(name)

    def problem_with(self, parser: Parser, question: str) -> str | None:
        from semparse_core.families.prompted.parser import PromptedParser

        return cast(PromptedParser, parser).problem_with(question)

    def learner(self, task: Task, training: Any, seed: int, device: str) -> Learner:
        self._require_packages()
        from semparse_core.families.prompted.parser import PromptedParser

        for endpoint in self.endpoints:
            trust(endpoint)
        return PromptedParser.from_task(self, task, device)

    def load(self, read_file: ReadFile, device: str) -> Parser:
        self._require_packages()
        from semparse_core.families.prompted.parser import PromptedParser

        return PromptedParser.load(self, read_file, device)

    def _require_packages(self) -> None:
        for package in self.needed_packages:
            require_extra("The prompted family", package)
