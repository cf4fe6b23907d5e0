"""What a run trains: a learner with its rerankers, or for a cross-validation those of each fold, in step."""

import math
from collections.abc import Sequence
from statistics import fmean
from typing import BinaryIO

from semparse_core.base.content import Content, joined_parts, split_parts
from semparse_core.corpora.databases import open_database
from semparse_core.data.examples import Example
from semparse_core.evaluation.metrics import Prediction
from semparse_core.families.contract import Learner, Usage
from semparse_core.logic.answer import Database
from semparse_core.parsing.cues import WordCues
from semparse_core.parsing.parser import SemanticParser
from semparse_core.parsing.propose import Proposer
from semparse_core.parsing.ranking import Ranking
from semparse_core.parsing.rerankers.contract import RERANKERS, Reranker
from semparse_core.parsing.storing import checkpoint_files
from semparse_core.parsing.trial_config import TrialConfig
from semparse_core.parsing.unanswerable import predict_unanswerable
from semparse_core.runs.trial_data import TrialData


class _ParserInTraining:
    """One fold's learner and rerankers, and the parser that they make up."""

    def __init__(
        self, config: TrialConfig, seed: int, data: TrialData, fold: int | None, device: str, schema: Database | None
    ) -> None:
        task, pipeline = data.task(config, seed, without_fold=fold)
        model = config.model
        self._learner = model.learner(task, config.training, seed, device)
        rerankers = [
            RERANKERS[name].learner(task, model, config.training, seed, device) for name in model.reranker_names
        ]
        for reranker in rerankers:
            reranker.attach(self._learner)
        self._trained_rerankers = [reranker for reranker in rerankers if reranker.trains]
        self.parser = SemanticParser(
            pipeline,
            Proposer(self._learner, config),
            data.language,
            data.has_context,
            data.database_is_input,
            rerankers,
            ranking=None,
            schema=schema,
            cues=WordCues.learn(task.examples, task.language) if pipeline.checks_omissions else None,
        )

    def train_epoch(self) -> float:
        """Train each part for an epoch. Return the learner's loss, or NaN if a reranker has diverged."""
        loss = self._learner.train_epoch()
        reranker_losses = [reranker.train_epoch() for reranker in self._trained_rerankers]
        return loss if all(map(math.isfinite, reranker_losses)) else math.nan

    def snapshot(self) -> Content:
        if not self.parser.rerankers:
            return self._learner.snapshot()
        return joined_parts(part.snapshot() for part in self._parts)

    def restore(self, snapshot: BinaryIO) -> None:
        states = split_parts(snapshot) if self.parser.rerankers else [snapshot]
        for part, state in zip(self._parts, states, strict=True):
            part.restore(state)

    @property
    def _parts(self) -> list[Learner | Reranker]:
        return [self._learner, *self._trained_rerankers]


class FoldLearners:
    """Trains a parser for each fold of a cross-validation, or a single one where the examples have no folds.

    A cross-validation is evaluated on all its folds together, and its checkpoint is the first fold's model.
    """

    def __init__(self, config: TrialConfig, seed: int, data: TrialData, device: str) -> None:
        self._data = data
        self._lineage = data.lineage()
        self._schema = data.schema_to_store(config)
        schema = open_database(self._schema) if self._schema else None
        folds: Sequence[int | None] = sorted({example.fold for example in data.train if example.fold is not None})
        self._has_folds = bool(folds)
        self._learners = [_ParserInTraining(config, seed, data, fold, device, schema) for fold in folds or [None]]

    @property
    def parser(self) -> SemanticParser:
        return self._learners[0].parser

    def train_epoch(self) -> float:
        return fmean([learner.train_epoch() for learner in self._learners])

    def predict(self, dev: list[Example]) -> list[Prediction]:
        """Parse each example with the learner that has not seen it. The candidates are not yet ranked or calibrated."""
        by_row: dict[int, Prediction] = {}
        for fold, learner in enumerate(self._learners):
            rows = [row for row, example in enumerate(dev) if (example.fold or 0) == fold]
            predictions = learner.parser.predict([dev[row] for row in rows], self._data.database)
            by_row.update(zip(rows, predictions, strict=True))
        return [by_row[row] for row in range(len(dev))]

    def predict_unanswerable(self, dev: list[Example]) -> list[Prediction]:
        """Parse questions that are made from the examples to have no right form, for the calibration to learn from."""
        return [
            prediction
            for fold, learner in enumerate(self._learners)
            for prediction in predict_unanswerable(
                learner.parser, [example for example in dev if (example.fold or 0) == fold], self._data.database
            )
        ]

    def take_usage(self) -> Usage:
        return sum((learner.parser.take_usage() for learner in self._learners), Usage())

    def checkpoint_files(self, ranking: Ranking) -> dict[str, Content]:
        data = self._data
        return checkpoint_files(
            self.parser, ranking, self._lineage, self._schema, data.database_file, data.skip_columns
        )

    def snapshot(self) -> Content:
        if not self._has_folds:
            return self._learners[0].snapshot()
        return joined_parts(learner.snapshot() for learner in self._learners)

    def restore(self, snapshot: BinaryIO) -> None:
        states = split_parts(snapshot) if self._has_folds else [snapshot]
        for learner, state in zip(self._learners, states, strict=True):
            learner.restore(state)
