"""All that a run's training sees."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from semparse_core.base.errors import InputError
from semparse_core.corpora.cogs.language import COGS
from semparse_core.corpora.cogs.positions import NESTED, WordPositions
from semparse_core.corpora.databases import open_database
from semparse_core.data.examples import Example, forms, pairs, questions
from semparse_core.data.lineage import Lineage
from semparse_core.data.resource_names import DATABASE, LEXICON, NO_PUBLIC_LEXICON
from semparse_core.families.contract import Task
from semparse_core.logic.answer import Database
from semparse_core.logic.languages import LAMBDA
from semparse_core.parsing.checkpoint import StoredCheckpoint
from semparse_core.parsing.prepare import Preparer
from semparse_core.parsing.ranking import Ranking
from semparse_core.parsing.trial_config import TrialConfig
from semparse_core.runs.grounded_examples import grounded_examples
from semparse_core.sql.aliases import AliasStyle
from semparse_core.sql.description import description_of
from semparse_core.sql.executor import SqlDatabase
from semparse_core.sql.folder import SqlFolder
from semparse_core.sql.schema import Schema
from semparse_core.sql.shown_database import database_shown_by
from semparse_core.sql.sqlite_files import SQLITE_MARK, without_rows
from semparse_core.transforms.anonymisation import Anonymiser
from semparse_core.transforms.database_values import ValueLinker


@dataclass(frozen=True)
class TrialData:
    """Without dev, a run trains for exactly `max_epochs`."""

    train: list[Example]
    dev: list[Example] | None
    anonymiser: Anonymiser | None = None
    anonymised: bool = False  # whether the examples come that way, so that the anonymiser is only for later questions
    name: str = ""
    resources: Mapping[str, bytes] = field(default_factory=dict)
    parents: Mapping[str, StoredCheckpoint] = field(default_factory=dict)
    language: str = LAMBDA
    has_context: bool = False
    context_is_question: bool = False
    ranking: Ranking = field(default_factory=Ranking)  # for a run without dev: what its trial learned there
    database_file: str | None = None
    hub_revisions: Mapping[str, str] = field(default_factory=dict)
    reads_values: bool = False  # whether a question's values are looked up in the user's database
    skip_columns: Sequence[str] = ()

    def task(self, config: TrialConfig, seed: int = 0, without_fold: int | None = None) -> tuple[Task, Preparer]:
        """What a learner gets, and what prepares later questions in the same way."""
        train, training = (
            [one for one in self.train if without_fold is None or one.fold != without_fold],
            config.training,
        )
        database = self.database if self.reads_values and isinstance(self.database, SqlDatabase) else None
        has_many = isinstance(self.database, SqlFolder)
        preparer = Preparer(
            self.anonymiser,
            self.language,
            self.has_context,
            context_is_question=self.context_is_question,
            describes=has_many or (database is not None and config.model.reads_database),
            database_is_input=has_many,
        )
        # Markers would move the words, so a lexicon leaves the positions to the family.
        if self.language == COGS and self.anonymiser is None:
            preparer = replace(preparer, positions=WordPositions.learn([(one.question, one.form) for one in train]))
        if is_shown := database is None and training.synthetic_pairs > 0:
            database = SqlDatabase(database_shown_by(forms(train)))
        schema = Schema.read(database.source) if database else None
        if training.plain_sql or training.synthetic_pairs:
            columns = [name for _, name in schema.fields] if schema else []
            preparer = replace(preparer, aliases=AliasStyle.learn(forms(train), columns))
        if database and schema:
            linker = ValueLinker.learn([(one.question, one.form) for one in train], database, schema)
            preparer = replace(preparer, linker=linker.holding_values_of(database) if is_shown else linker)
        if preparer.describes:
            texts = [one.text for one in preparer.prepare_all(train, False, self.database)]
            written = map(preparer.aliases.for_training, forms(train)) if preparer.aliases else forms(train)
            task = replace(self.bare_task(), examples=list(zip(texts, written, strict=True)))
            return task, preparer.knowing(description_of(text).shape for text in texts)
        if database and schema and (linker_in_use := preparer.linker):
            synthetic = training.synthetic_pairs
            examples = grounded_examples(train, preparer, linker_in_use, database, schema, synthetic, seed)
        else:
            examples = [preparer.for_training(example, self.anonymised) for example in train]
        is_marked = self.anonymised or self.anonymiser is not None or preparer.linker is not None
        task = replace(self.bare_task(), examples=pairs(examples), anonymised=is_marked)
        task = replace(task, language=NESTED) if preparer.positions else task
        return task, preparer.knowing(one.question for one in examples)

    def bare_task(self) -> Task:
        """With the examples as they were read."""
        return Task(
            pairs(self.train),
            lexicon=self.anonymiser.entries if self.anonymiser else (),
            resources={name: content for name, content in self.resources.items() if name not in (DATABASE, LEXICON)},
            parents={name: parent.as_parent() for name, parent in self.parents.items()},
            language=self.language,
            hub_revisions=self.hub_revisions,
        )

    def for_config(self, config: TrialConfig) -> "TrialData":
        if not config.anonymises:
            return self
        if LEXICON not in self.resources:
            raise InputError(NO_PUBLIC_LEXICON)
        return replace(self, anonymiser=Anonymiser.from_json(json.loads(self.resources[LEXICON])))

    @cached_property
    def database(self) -> Database | None:
        return open_database(self.resources[DATABASE], self.skip_columns) if DATABASE in self.resources else None

    def schema(self) -> bytes | None:
        """What a checkpoint may hold of the database: a user's without its rows, and GeoQuery's public facts whole."""
        if DATABASE not in self.resources:
            raise InputError("decoding.must_execute needs a database. Give the data set one, or remove the setting.")
        if isinstance(self.database, SqlFolder):
            return None
        content = self.resources[DATABASE]
        return without_rows(content) if content.startswith(SQLITE_MARK) else content

    def lineage(self) -> Lineage:
        lineage = Lineage.of(self.name, questions(self.train))
        for parent in self.parents.values():
            lineage |= parent.lineage() or Lineage()
        return lineage
