"""A trial's whole configuration, whose shape its family decides."""

from collections.abc import Iterator
from typing import Any, Self

from pydantic import Field, SerializeAsAny, ValidationInfo, field_validator, model_validator

from semparse_core.augment import AUGMENTERS, check_augmenters
from semparse_core.base.config import BaseDecoding, BaseTraining, Config, TrainingConfig
from semparse_core.base.registry import Registry
from semparse_core.families.contract import FAMILIES, ModelConfig
from semparse_core.parsing.rerankers.contract import RERANKERS
from semparse_core.transforms.contract import TRANSFORMS

DEFAULT_FAMILY = "transformer"
# A validation context in which the rerankers, transforms and augmenters that are named need not be registered.
WITHOUT_PLUGINS = {"plugins": False}


class TrialConfig(Config):
    """The `model`, `training` and `decoding` sections. `model.family` decides which keys each of them has."""

    model: SerializeAsAny[ModelConfig] = Field(default={}, validate_default=True)
    training: SerializeAsAny[BaseTraining] = Field(default={}, validate_default=True)
    decoding: SerializeAsAny[BaseDecoding] = Field(default={}, validate_default=True)

    def with_nested(self) -> Iterator["TrialConfig"]:
        """Yield this configuration, and those of the families nested in it, to any depth."""
        yield self
        for _, value in self.model:
            if isinstance(value, TrialConfig):
                yield from value.with_nested()

    @property
    def packages(self) -> list[str]:
        return sorted({package for config in self.with_nested() for package in config.model.needed_packages})

    @property
    def endpoints(self) -> list[str]:
        return [endpoint for config in self.with_nested() for endpoint in config.model.endpoints]

    def registered_parts(self) -> list[tuple[Registry[Any], str]]:
        """Return each named part with its registry. A plug-in may have added any of them."""
        parts: list[tuple[Registry[Any], str]] = [(FAMILIES, config.model.family) for config in self.with_nested()]
        parts += [(RERANKERS, name) for name in self.model.reranker_names]
        # Those that are switched off count too, since a search may switch them on.
        parts += [(AUGMENTERS, name) for config in self.with_nested() for name in config.training.augmenters]
        parts += [(TRANSFORMS, name) for name in self.training.transforms]
        return parts

    @property
    def anonymises(self) -> bool:
        return isinstance(self.training, TrainingConfig) and self.training.anonymise

    @property
    def uses_gpu(self) -> bool:
        return any(config.model.uses_gpu for config in self.with_nested())

    @field_validator("model", mode="before")
    @classmethod
    def _validate_model(cls, value: Any, info: ValidationInfo) -> Any:
        if not isinstance(value, dict):
            return value
        return FAMILIES[str(value.get("family", DEFAULT_FAMILY))].model_validate(value, context=info.context)

    @field_validator("training", "decoding", mode="before")
    @classmethod
    def _validate_section(cls, value: Any, info: ValidationInfo) -> Any:
        """Validate a section with the family's class for it, over the family's defaults."""
        section, model = str(info.field_name), info.data.get("model")
        if model is None:  # `model` is invalid, and that error is the one to report
            return BaseTraining() if section == "training" else BaseDecoding()
        if not isinstance(value, dict):
            return value
        section_class = model.training_class if section == "training" else model.decoding_class
        return section_class.model_validate({**model.recipe.get(section, {}), **value})

    @model_validator(mode="after")
    def _check_across_sections(self, info: ValidationInfo) -> Self:
        self.model.check_training(self.training)
        if info.context == WITHOUT_PLUGINS:
            return self
        check_augmenters(self.training)
        for name in self.model.rerankers:
            if name not in RERANKERS:
                raise ValueError(f"model.rerankers.{name}: {RERANKERS.unknown(name)}")
        for name in self.training.transforms:
            if name not in TRANSFORMS:
                raise ValueError(f"training.transforms.{name}: {TRANSFORMS.unknown(name)}")
        _, *nested_configs = self.with_nested()
        if any(config.model.reranker_names for config in nested_configs):
            raise ValueError("a nested family has no rerankers of its own. List them under the outer model.rerankers.")
        if any(config.training.transforms for config in nested_configs):
            raise ValueError("a nested family has no transforms. List them under the outer training.transforms.")
        return self
