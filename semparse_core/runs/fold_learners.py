"""What a run trains: a learner with its rerankers, or for a cross-validation those of each fold, in step."""

from collections.abc import Sequence
from statistics import fmean
from typing import BinaryIO

from semparse_core.base.content import Content, joined_parts, split_parts
from semparse_core.corpora.databases import open_database
from semparse_core.data.examples import Example
from semparse_core.evaluation.metrics import Prediction
from semparse_core.families.contract import Learner, Usage
from semparse_core.logic.answer import Database
from semparse_core.parsing.parser import SemanticParser
from semparse_core.parsing.propose import Proposer
from semparse_core.parsing.ranking import Ranking
from semparse_core.parsing.rerankers.contract import RERANKERS, Reranker
from semparse_core.parsing.storing import checkpoint_files
from semparse_core.parsing.trial_config import TrialConfig
from semparse_core.runs.trial_data import TrialData


class _ParserInTraining:
    def __init__(
        self, config: TrialConfig, seed: int, data: TrialData, fold: int | None, device: str, schema: Database | None
    ) -> None:
        (task, preparer), model = data.task(config, seed, without_fold=fold), config.model
        self._learner = model.learner(task, config.training, seed, device)
        rerankers = [
            RERANKERS[name].learner(task, model, config.training, seed, device) for name in model.reranker_names
        ]
        self._trained: Sequence[Learner | Reranker] = [self._learner, *(one for one in rerankers if one.trains)]
        self.parser = SemanticParser(preparer, Proposer(self._learner, config), rerankers, None, schema)

    def train_epoch(self) -> float:
        """The parser's own loss, unless a reranker's has stopped being a number."""
        own, *others = [one.train_epoch() for one in self._trained]
        return own + 0 * sum(others)

    def snapshot(self) -> Content:
        return (
            joined_parts(one.snapshot() for one in self._trained) if self.parser.rerankers else self._learner.snapshot()
        )

    def restore(self, snapshot: BinaryIO) -> None:
        for one, own in zip(self._trained, split_parts(snapshot) if self.parser.rerankers else [snapshot], strict=True):
            one.restore(own)


class FoldLearners:
    """A cross-validation is scored on all its folds together, and its checkpoint is the first fold's model."""

    def __init__(self, config: TrialConfig, seed: int, data: TrialData, device: str) -> None:
        self._data = data = data.for_config(config)
        self._folds = [one.fold for one in data.train if one.fold is not None]
        self._database, self._lineage = data.database, data.lineage()
        self._schema = data.schema() if config.decoding.must_execute or data.reads_values else None
        schema = open_database(self._schema) if self._schema else None
        folds: Sequence[int | None] = sorted(set(self._folds))
        self._learners = [_ParserInTraining(config, seed, data, fold, device, schema) for fold in folds or [None]]

    @property
    def parser(self) -> SemanticParser:
        return self._learners[0].parser

    def train_epoch(self) -> float:
        return fmean([learner.train_epoch() for learner in self._learners])

    def predict(self, dev: list[Example]) -> list[Prediction]:
        """Each example by the learner that has not seen it. The candidates are not reranked or calibrated yet."""
        folds, found = [one.fold or 0 for one in dev], dict[int, Prediction]()
        for fold, learner in enumerate(self._learners):
            rows = [row for row, own in enumerate(folds) if own == fold]
            predictions = learner.parser.predict([dev[row] for row in rows], self._data.anonymised, self._database)
            found.update(zip(rows, predictions, strict=True))
        return [found[row] for row in range(len(dev))]

    def take_usage(self) -> Usage:
        return sum((learner.parser.take_usage() for learner in self._learners), Usage())

    def checkpoint_files(self, ranking: Ranking) -> dict[str, Content]:
        data = self._data
        return checkpoint_files(
            self.parser, ranking, self._lineage, self._schema, data.database_file, data.skip_columns
        )

    def snapshot(self) -> Content:
        if not self._folds:
            return self._learners[0].snapshot()
        return joined_parts(learner.snapshot() for learner in self._learners)

    def restore(self, snapshot: BinaryIO) -> None:
        for learner, own in zip(self._learners, split_parts(snapshot) if self._folds else [snapshot], strict=True):
            learner.restore(own)
