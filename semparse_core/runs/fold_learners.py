"""What a trial trains: one learner, or for a cross-validation one for each fold, in step."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from statistics import fmean
from typing import BinaryIO

from semparse_core.answers import DATABASE, Database, open_database
from semparse_core.base.content import Content, joined_parts, split_parts
from semparse_core.base.errors import InputError
from semparse_core.data.anonymisation import Anonymiser
from semparse_core.data.examples import Example, pairs, questions
from semparse_core.data.lineage import Lineage
from semparse_core.data.resource_names import LEXICON, NO_PUBLIC_LEXICON
from semparse_core.data.words import plain_words
from semparse_core.evaluation.judge import Judge
from semparse_core.evaluation.metrics import Prediction
from semparse_core.families.contract import Learner, Task
from semparse_core.parsing.trial_config import TrialConfig
from semparse_core.logic.languages import LAMBDA
from semparse_core.parsing.checkpoint import StoredCheckpoint, checkpoint_files
from semparse_core.parsing.parser import SemanticParser


@dataclass(frozen=True)
class TrialData:
    """All that training sees. Without dev, it runs for exactly `max_epochs`."""

    train: list[Example]
    dev: list[Example] | None
    anonymiser: Anonymiser | None = None
    anonymised: bool = False  # whether the tables come that way, so that the anonymiser is only for later questions
    name: str = ""
    resources: Mapping[str, bytes] = field(default_factory=dict)
    parents: Mapping[str, StoredCheckpoint] = field(default_factory=dict)
    language: str = LAMBDA
    has_context: bool = False  # in each question, after the question itself
    judge: Judge | None = None  # for a run without dev: what an earlier run of its settings learned there

    def task(self) -> Task:
        examples = pairs(self.train)
        if self.anonymiser and not self.anonymised:
            examples = [self.anonymiser.anonymise_example(question, form) for question, form in examples]
        return Task(
            examples,
            anonymised=self.anonymised or self.anonymiser is not None,
            lexicon=self.anonymiser.entries if self.anonymiser else (),
            resources={name: content for name, content in self.resources.items() if name not in (DATABASE, LEXICON)},
            parents={name: parent.as_parent() for name, parent in self.parents.items()},
            language=self.language,
        )

    def for_config(self, config: TrialConfig) -> "TrialData":
        if not config.anonymises:
            return self
        if LEXICON not in self.resources:
            raise InputError(NO_PUBLIC_LEXICON)
        return replace(self, anonymiser=Anonymiser.from_json(json.loads(self.resources[LEXICON])))

    def database(self) -> Database | None:
        return open_database(self.resources[DATABASE]) if DATABASE in self.resources else None

    def lineage(self) -> Lineage:
        lineage = Lineage.of(self.name, questions(self.train))
        for parent in self.parents.values():
            lineage |= parent.lineage() or Lineage()
        return lineage


class FoldLearners:
    """A cross-validation is scored on all its folds together, and its checkpoint is the first fold's model."""

    def __init__(self, config: TrialConfig, seed: int, data: TrialData, device: str) -> None:
        data = data.for_config(config)
        self._config, self._data, self._folds = config, data, [one.fold for one in data.train if one.fold is not None]
        database, self._lineage = data.database(), data.lineage()
        if config.decoding.must_execute and database is None:
            raise InputError("decoding.must_execute needs a database. Give the data set one, or remove the setting.")
        self.learners: list[Learner] = []
        self.parsers: list[SemanticParser] = []
        for train in [[one for one in data.train if one.fold != fold] for fold in sorted(set(self._folds))] or [
            data.train
        ]:
            task = replace(data, train=train).task()
            known = frozenset(word for question, _ in task.examples for word in plain_words(question))
            self.learners.append(learner := config.model.learner(task, config.training, seed, device))
            self.parsers.append(
                SemanticParser(learner, config, data.anonymiser, data.language, False, None, known, database)
            )

    def train_epoch(self) -> float:
        return fmean([learner.train_epoch() for learner in self.learners])

    def predict(self, dev: list[Example]) -> list[Prediction]:
        """Each example by the learner that has not seen it. No judge has ranked the candidates yet."""
        folds, found = self._folds or [0] * len(dev), dict[int, Prediction]()
        for fold, parser in enumerate(self.parsers):
            rows = [row for row, own in enumerate(folds) if own == fold]
            part = [dev[row] for row in rows]
            found.update(zip(rows, parser.predict(part, self._data.anonymised), strict=True))
        return [found[row] for row in range(len(dev))]

    def checkpoint_files(self, judge: Judge | None) -> dict[str, Content]:
        data, first = self._data, self.parsers[0]
        shared = (data.anonymiser, self._lineage, data.language, data.has_context)
        files = checkpoint_files(first.inner, self._config, *shared, judge, first.known_words)
        return files | ({DATABASE: data.resources[DATABASE]} if self._config.decoding.must_execute else {})

    def snapshot(self) -> Content:
        if not self._folds:
            return self.learners[0].snapshot()
        return joined_parts(learner.snapshot() for learner in self.learners)

    def restore(self, snapshot: BinaryIO) -> None:
        for learner, own in zip(self.learners, split_parts(snapshot) if self._folds else [snapshot], strict=True):
            learner.restore(own)
