"""The `training` and `decoding` settings: those of every family, and those of the neural ones.

This file imports no torch, so that checking a study is quick. docs/study-keys.md explains each key.
"""

from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    ValidatorFunctionWrapHandler,
    field_validator,
)

_SWITCH_WORDS = {"yes": True, "on": True, "true": True, "no": False, "off": False, "false": False}


def _as_switches(names: Any) -> Any:
    if isinstance(names, list) and all(isinstance(name, str) for name in names):
        return dict.fromkeys(names, True)
    if isinstance(names, dict):
        return {name: as_meant(is_on, bool) for name, is_on in names.items()}
    return names


# Named parts that are each on or off. A study may also write them as a list of the names that are on.
Switches = Annotated[dict[str, bool], BeforeValidator(_as_switches)]


class Config(BaseModel):
    """A section of settings. It is frozen and strictly typed, and refuses unknown keys."""

    model_config = ConfigDict(frozen=True, extra="forbid", strict=True, allow_inf_nan=False, defer_build=True)

    @field_validator("*", mode="wrap")
    @classmethod
    def _accept_yaml_spellings(cls, value: Any, validate: ValidatorFunctionWrapHandler) -> Any:
        try:
            return validate(value)
        except ValidationError as error:
            error_types = {problem["type"] for problem in error.errors()}
            for kind in (bool, int):
                converted = as_meant(value, kind)
                if f"{kind.__name__}_type" in error_types and converted is not value:
                    return validate(converted)
            raise


class BaseTraining(Config):
    """The `training` settings of every family: the loop of epochs, and the examples that it trains on.

    A family that learns in one pass can use this class as it is.
    """

    max_epochs: int = Field(default=1, ge=1, le=100_000)
    patience: int = Field(default=60, ge=1)
    eval_every: int = Field(default=1, ge=1)
    synthetic_pairs: int = Field(default=0, ge=0, le=200_000)  # made from the database's schema and the examples
    augmenters: Switches = Field(default_factory=dict)  # those of plug-ins
    transforms: Switches = Field(default_factory=dict)  # those of plug-ins, or a built-in one to switch on or off


class BaseDecoding(Config):
    """The `decoding` settings of every family."""

    n_best: int = Field(default=5, ge=1, le=256)
    must_execute: bool = False  # skips candidates that the data set's database cannot run

    @property
    def candidates_kept(self) -> int:
        """The number of candidates for each question that rerankers, metrics and the predictions file get."""
        return self.n_best


class TrainingConfig(BaseTraining):
    """The `training` settings of a neural family. A family's subclass may override the constants."""

    clip_norm: ClassVar[float] = 1.0  # the largest norm of the whole gradient
    decay_from_epoch: ClassVar[int] = 1  # exponential decay begins after this epoch

    optimiser: Literal["adamw", "muon", "rmsprop"] = "adamw"
    learning_rate: float = Field(default=3e-4, gt=0)
    warmup_steps: int = Field(default=100, ge=0)
    decay: Literal["linear", "inverse_sqrt", "exponential", "none"] = "linear"
    decay_rate: float = Field(default=0.98, gt=0, le=1)
    weight_decay: float = Field(default=0.0, ge=0)
    label_smoothing: float = Field(default=0.1, ge=0, lt=1)
    batch_size: int = Field(default=32, ge=1, le=65536)
    max_epochs: int = Field(default=720, ge=1, le=100_000)
    precision: Literal["float32", "tf32", "bfloat16"] = "float32"
    execution: Literal["eager", "graphed"] = "eager"
    anonymise: bool = False  # reads a raw corpus through its public lexicon
    recombine_words: float = Field(default=0.0, ge=0, le=1)
    recombine_phrases: float = Field(default=0.0, ge=0, le=1)
    consistency: float = Field(default=0.0, ge=0, le=100)
    # Multiples of the learning rate for parts of the network, such as `encoder`. 0 freezes the part.
    rate_factors: dict[str, Annotated[float, Field(ge=0)]] = Field(default_factory=dict)

    @field_validator("rate_factors", mode="before")
    @classmethod
    def _with_dotted_names(cls, factors: Any) -> Any:
        """Flatten the names, since in a study file `encoder.0: 0.1` and `encoder: {0: 0.1}` are the same."""
        return dotted(factors) if isinstance(factors, dict) else factors


class DecodingConfig(BaseDecoding):
    """The `decoding` settings of a neural family. Without `n_best`, it keeps the whole beam."""

    n_best: Annotated[int, Field(ge=1, le=256)] | None = None  # type: ignore[assignment]
    beam_size: int = Field(default=5, ge=1, le=256)
    length_penalty: float = Field(default=0.0, ge=0, le=5)
    max_length: int | None = Field(default=None, ge=1, le=2048)

    @property
    def candidates_kept(self) -> int:
        # Keeping more than the beam would widen it, and so change the best candidate.
        return min(self.n_best or self.beam_size, self.beam_size)


def as_meant(value: Any, kind: type) -> Any:
    """Convert `yes` to True where a bool is wanted, and `4e3` to 4000 where an int is. Leave anything else as it is.

    YAML reads the first as text and the second as a float. Only the key's type can tell that neither was meant.
    """
    if kind is bool and isinstance(value, str):
        return _SWITCH_WORDS.get(value.lower(), value)
    if kind is int and isinstance(value, float) and value.is_integer():
        return int(value)
    return value


def dotted(sections: Mapping[str, Any]) -> dict[str, Any]:
    """Turn `{"a": {"b": 1}}` into `{"a.b": 1}`, to any depth."""
    flat: dict[str, Any] = {}
    for name, value in sections.items():
        if isinstance(value, dict):
            flat |= {f"{name}.{key}": inner for key, inner in dotted(value).items()}
        else:
            flat[name] = value
    return flat


def nested(values: Mapping[str, Any]) -> dict[str, Any]:
    """Turn `{"a.b": 1}` into `{"a": {"b": 1}}`, to any depth. Where `a` itself has a value, `a.b` stays as it is."""
    leaves: dict[str, Any] = {}
    sections: dict[str, dict[str, Any]] = {}
    for key, value in values.items():
        section, dot, name = key.partition(".")
        if dot and section not in values:
            sections.setdefault(section, {})[name] = value
        else:
            leaves[key] = value
    return leaves | {section: nested(inner) for section, inner in sections.items()}
