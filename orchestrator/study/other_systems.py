"""A study file's `compare_with`: published figures, and other systems' predictions for the same test examples."""

from collections.abc import Collection
from pathlib import Path
from typing import Annotated, Self

from pydantic import BaseModel, Field, model_validator

from orchestrator.study.schema import Names
from orchestrator.study.settings import validated
from orchestrator.study.source import StudyFile
from semparse_core.base.config import Config
from semparse_core.base.errors import InputError, suggest
from semparse_core.data.examples import Dataset
from semparse_core.data.readers import read_predictions
from semparse_core.evaluation.matching import is_same_tree

KEY = "compare_with"


class OtherSystem(Config):
    """One entry of `compare_with`."""

    name: Annotated[str, Field(min_length=1, max_length=100)]
    dataset: str | None = None  # which a study of one data set need not name
    accuracy: Annotated[float, Field(ge=0, le=100)] | None = None  # in percent
    predictions: Names = Field(default=[])  # a file for each of its seeds

    @model_validator(mode="after")
    def _has_one_result(self) -> Self:
        if (self.accuracy is None) == (not self.predictions):
            raise ValueError("give either a published `accuracy` or a file of `predictions`.")
        if self.accuracy is not None and 0 < self.accuracy < 1:
            raise ValueError(f"`accuracy` is in percent. If you mean {100 * self.accuracy:g}%, write that number.")
        return self


class OtherResult(BaseModel):
    """Another system's result, as it is stored with a search. It holds no test example."""

    name: str
    accuracy: float | None = None  # as a fraction, where it is published
    correct: list[str] = []  # for each seed, a 1 or a 0 for each test example


def read_other_systems(file: StudyFile, datasets: Collection[str]) -> list[OtherSystem]:
    """Read `compare_with`. Each system that is returned names its data set, and its paths are absolute."""
    listed = file.content.get(KEY) or []
    systems: list[OtherSystem] = []
    for index, entry in enumerate(listed if isinstance(listed, list) else [listed]):
        where = file.where(KEY, index)
        if not isinstance(entry, dict):
            raise InputError(
                f"{where}: write each as {{name: NAME, accuracy: 71.5}} or {{name: NAME, predictions: FILE}}."
            )
        system = validated(OtherSystem, entry, {key: file.where(KEY, index, key) for key in entry}, where)
        dataset = system.dataset or (next(iter(datasets)) if len(datasets) == 1 else "")
        if dataset not in datasets:
            raise InputError(f"{where}: `dataset` must name one of the study's. {suggest(dataset, datasets)}")
        if any((other.name, other.dataset) == (system.name, dataset) for other in systems):
            raise InputError(f"{where}: '{system.name}' is listed twice for {dataset}. Keep one.")
        paths = [(file.folder / Path(path).expanduser()).resolve() for path in system.predictions]
        if missing := [path for path in paths if not path.is_file()]:
            raise InputError(f"{where}: there is no file {missing[0]}. Paths start from the study file's folder.")
        systems.append(system.model_copy(update={"dataset": dataset, "predictions": list(map(str, paths))}))
    return systems


def scored(system: OtherSystem, dataset: Dataset) -> OtherResult:
    """Score a system's predictions on the first test set, or take its published figure."""
    if system.accuracy is not None:
        return OtherResult(name=system.name, accuracy=system.accuracy / 100)
    correct = []
    for path in system.predictions:
        predictions = read_predictions(Path(path), len(dataset.test), dataset.language)
        matches = [
            is_same_tree(example.form, predicted, dataset.language)
            for example, predicted in zip(dataset.test, predictions, strict=True)
        ]
        correct.append("".join("1" if is_match else "0" for is_match in matches))
    return OtherResult(name=system.name, correct=correct)
