"""The sections of a study file that are not a trial's own settings."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from semparse_core.base.config import Config
from semparse_core.evaluation.metrics import ACCURACY

# One name may stand without its list.
Names = Annotated[list[str], BeforeValidator(lambda names: [names] if isinstance(names, str) else names)]
TrainFraction = Annotated[float, Field(gt=0, le=1)]


class SearchSettings(Config):
    trials: int = Field(default=24, ge=0, le=100_000)
    objective: Names = Field(default=[ACCURACY])
    sampler: Literal["tpe", "random", "grid"] = "tpe"
    pruner: Literal["pause", "hyperband", "median", "none"] = "pause"
    seed: int = Field(default=0, ge=0, le=10_000)
    holdout: float = Field(default=0.15, gt=0, le=0.5)
    folds: Annotated[int, Field(ge=2, le=20)] | None = None
    settings_from: Annotated[str, Field(min_length=1)] | None = None  # a study whose best settings are tried first
    min_accuracy: float = Field(default=0.02, ge=0, le=1)
    keep_checkpoints: int = Field(default=3, ge=1)
    rerun_top: Annotated[int, Field(ge=0, le=100)] | None = None  # None leaves it to the number of trials
    rerun_seeds: int = Field(default=2, ge=1, le=100)
    space: dict[str, Any] = Field(default_factory=dict)


class FinalSettings(Config):
    seeds: int = Field(default=3, ge=0, le=100)
    train_on_dev: bool = False
    ensemble: bool = False


class Resources(Config):
    cpus: float = Field(default=1, gt=0)
    gpus: Annotated[float, Field(ge=0)] | None = None  # None leaves it to `gpu_memory`, or else takes one GPU
    gpu_memory: Annotated[float, Field(ge=0.1)] | None = None  # GiB
    device: Literal["auto", "cpu"] = "auto"
    max_concurrent_trials: Annotated[int, Field(ge=1)] | None = None
    retries: int = Field(default=3, ge=0)
    stall_seconds: float = Field(default=60, gt=0)
    price_per_hour: Annotated[float, Field(gt=0)] | None = None  # US dollars for a GPU, or without one for a core

    def device_for(self, gpus: float) -> str:
        return "cuda" if gpus and self.device == "auto" else "cpu"


class Sections(Config):
    """All that a search has besides the settings of its trials."""

    search: SearchSettings = Field(default_factory=SearchSettings)
    final: FinalSettings = Field(default_factory=FinalSettings)
    resources: Resources = Field(default_factory=Resources)
    metrics: Names = Field(default=[])
    train_fraction: TrainFraction = 1.0
