"""A run's data, and how it becomes the task that a family learns."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from semparse_core.augment import Grounding, augmented
from semparse_core.base.config import TrainingConfig
from semparse_core.base.errors import InputError
from semparse_core.corpora.databases import open_database
from semparse_core.data.examples import Example, forms, pairs, questions
from semparse_core.data.lineage import Lineage
from semparse_core.data.resource_names import DATABASE, LEXICON, NO_PUBLIC_LEXICON
from semparse_core.data.words import without_context
from semparse_core.evaluation.shapes import shape_counts
from semparse_core.families.contract import Task
from semparse_core.logic.answer import Database
from semparse_core.logic.languages import JSON, LAMBDA, is_sql
from semparse_core.parsing.checkpoint import StoredCheckpoint
from semparse_core.parsing.ranking import Ranking
from semparse_core.parsing.trial_config import TrialConfig
from semparse_core.sql.executor import SqlDatabase
from semparse_core.sql.folder import UNCOPIED_MARK, SqlFolder
from semparse_core.sql.language import sql_language
from semparse_core.sql.opening import shared_database
from semparse_core.sql.schema import Schema
from semparse_core.sql.shown_database import database_shown_by
from semparse_core.sql.value_index import Column
from semparse_core.transforms.anonymisation import Anonymiser
from semparse_core.transforms.contract import TRANSFORMS, TrainingData, Transform
from semparse_core.transforms.known_words import KnownWords
from semparse_core.transforms.markers import value_markers
from semparse_core.transforms.pipeline import Pipeline, chosen_transforms, fit_transforms, require_language
from semparse_core.transforms.tool_calls import short_calls_of


@dataclass(frozen=True)
class TrialData:
    """All that a run's training sees. Without dev, a run trains for exactly `max_epochs`."""

    train: list[Example]
    dev: list[Example] | None
    lexicon: Anonymiser | None = None
    name: str = ""
    language: str = LAMBDA
    has_context: bool = False
    transforms: Mapping[str, bool] = field(default_factory=dict)  # those that the data set switches on or off
    resources: Mapping[str, bytes] = field(default_factory=dict)
    database_file: str | None = None
    reads_values: bool = False  # whether a question's values are looked up in the user's database
    skip_columns: Sequence[str] = ()
    parents: Mapping[str, StoredCheckpoint] = field(default_factory=dict)
    hub_revisions: Mapping[str, str] = field(default_factory=dict)
    ranking: Ranking = field(default_factory=Ranking)  # for a run without dev: what its trial learned there

    @cached_property
    def database(self) -> Database | None:
        """The study's copy of the database or, where it keeps none, the user's own."""
        content = self.resources.get(DATABASE)
        if content and content.startswith(UNCOPIED_MARK):
            return shared_database(str(self.database_file), tuple(self.skip_columns))
        return open_database(content, self.skip_columns) if content else None

    @property
    def database_is_input(self) -> bool:
        """Whether each question names its own database."""
        return isinstance(self.database, SqlFolder)

    def index_values(self) -> list[str]:
        """Index the values of the user's database, if that is not done yet. Return any warnings."""
        database = self.database if self.reads_values else None
        if not isinstance(database, SqlDatabase):
            return []
        database.values.choose(_most_needed_first(database.schema(), forms(self.train), self.language))
        return database.values.warnings

    def task(self, config: TrialConfig, seed: int = 0, without_fold: int | None = None) -> tuple[Task, Pipeline]:
        """Transform and augment the training examples.

        Return the task for a learner, and the pipeline that prepares later questions in the same way.
        """
        train = [example for example in self.train if without_fold is None or example.fold != without_fold]
        data = self._training_data(config, train)
        fitted = fit_transforms(self._transform_names(config), train, data)
        rewritten, pipeline = fitted.pairs, Pipeline(fitted.transforms)
        grounding = _grounding(pipeline, train, data.database)
        calls = short_calls_of(pipeline)
        examples = augmented(
            rewritten, fitted.language, config.training, seed, grounding, calls.short_forms if calls else None
        )
        added = {text for text, _ in examples} - {text for text, _ in rewritten}
        wordings = [*(prepared.wording for prepared in fitted.questions), *map(without_context, added)]
        task = replace(
            self.bare_task(),
            examples=examples,
            language=fitted.language,
            anonymised=any(prepared.question.markers is not None for prepared in fitted.questions),
            lexicon=data.lexicon.entries if data.lexicon else (),
        )
        if config.model.links_schema and config.model.parent_model:
            wordings += self.parents[config.model.parent_model].manifest.known_words
        return task, replace(pipeline, known_words=KnownWords.of(wordings))

    def bare_task(self) -> Task:
        """Return a task with the examples as they were read."""
        return Task(
            pairs(self.train),
            resources=self._users_resources,
            parents={name: parent.as_parent() for name, parent in self.parents.items()},
            language=self.language,
            hub_revisions=self.hub_revisions,
        )

    def check(self, config: TrialConfig) -> None:
        """Raise InputError if the configuration asks for transforms or synthetic pairs that this data cannot have."""
        if config.model.links_schema and not (self.reads_values or self.database_is_input):
            raise InputError("model.reads_schema needs SQL and its database. Give the data set a `database`.")
        names, language = self._transform_names(config), self.language
        for name in names:
            require_language(name, language)
            language = TRANSFORMS[name].model_language or language
        if not config.training.synthetic_pairs:
            return
        if self.language == JSON:
            if names[-1:] != ["short_calls"] or self.lexicon:
                raise InputError(
                    "For JSON, training.synthetic_pairs needs a family that is trained, no `lexicon`, and short_calls "
                    "as the last transform. Remove it."
                )
            return
        if not is_sql(self.language):
            raise InputError(
                f"training.synthetic_pairs is for SQL and JSON, and these forms are {self.language}. Remove it."
            )
        if self.lexicon:
            raise InputError(
                "training.synthetic_pairs finds the values itself. Remove it, or the data set's `lexicon`."
            )
        if config.model.reads_database or self.database_is_input:
            raise InputError("training.synthetic_pairs needs one database, and a family that is trained. Remove it.")
        if "markers" not in names:
            raise InputError("training.synthetic_pairs needs the transform markers. Switch that on, or remove it.")
        for name in names:
            transform = TRANSFORMS[name]
            if transform.rewrite_form is not Transform.rewrite_form and not transform.writes_valid_forms:
                raise InputError(
                    f"training.synthetic_pairs reads and runs the training queries, which the transform {name} "
                    "rewrites. Remove one of them, or set `writes_valid_forms` on the transform if they stay SQL."
                )

    def schema_to_store(self, config: TrialConfig) -> bytes | None:
        """Return what a checkpoint holds of the database, if its parser checks forms against one.

        That is a user's database without its rows, or a corpus's public facts whole.
        """
        if not config.decoding.must_execute and not self.reads_values:
            return None
        if DATABASE not in self.resources:
            raise InputError("decoding.must_execute needs a database. Give the data set one, or remove the setting.")
        if self.database_is_input:
            return None
        database = self.database
        return database.engine.stored_schema() if isinstance(database, SqlDatabase) else self.resources[DATABASE]

    def lineage(self) -> Lineage:
        """Return the record of what a model of this data has been trained on, through its parents too."""
        lineage = Lineage.of(self.name, questions(self.train), shape_counts(pairs(self.train), self.language))
        for parent in self.parents.values():
            lineage |= parent.lineage() or Lineage()
        return lineage

    @property
    def _users_resources(self) -> dict[str, bytes]:
        return {name: content for name, content in self.resources.items() if name not in (DATABASE, LEXICON)}

    def _transform_names(self, config: TrialConfig) -> list[str]:
        is_neural = isinstance(config.training, TrainingConfig)
        return chosen_transforms(
            self.language,
            self.transforms,
            config.training.transforms,
            describes=self.database_is_input or (self.reads_values and config.model.reads_database),
            drops_aliases=is_neural or config.training.synthetic_pairs > 0,
            respells=is_neural,
            links_schema=config.model.links_schema,
            writes_json=config.model.reads_database,
        )

    def _training_data(self, config: TrialConfig, train: Sequence[Example]) -> TrainingData:
        """Gather what transforms are fitted to. Synthetic pairs need a database, so one may be inferred."""
        database = self.database if self.reads_values or self.database_is_input else None
        is_inferred = database is None and config.training.synthetic_pairs > 0 and self.language != JSON
        if is_inferred:
            database = SqlDatabase(database_shown_by(forms(train), self.language))
        self.index_values()
        return TrainingData(
            pairs(train),
            self.language,
            resources=self._users_resources,
            lexicon=self._public_lexicon() if config.anonymises else self.lexicon,
            database=database,
            schema=database.schema() if isinstance(database, SqlDatabase) else None,
            database_is_inferred=is_inferred,
        )

    def _public_lexicon(self) -> Anonymiser:
        if LEXICON not in self.resources:
            raise InputError(NO_PUBLIC_LEXICON)
        return Anonymiser.from_json(json.loads(self.resources[LEXICON]))


def _most_needed_first(schema: Schema, queries: Sequence[str], language: str) -> list[Column]:
    """Return the text columns in the order in which they get room in the value index, which may not hold them all.

    First come those that the training queries name, then the others of their tables. Categories come before names.
    """
    sql = sql_language(language)
    named = {sql.name_of(token).lower() for token in {token for query in queries for token in sql.tokens(query)}}

    def priority(column: Column) -> tuple[bool, ...]:
        return column[0] not in named, not named.issuperset(column), schema.fields[column].role != "category"

    return sorted(schema.text_columns(), key=priority)


def _grounding(pipeline: Pipeline, train: Sequence[Example], database: Database | None) -> Grounding | None:
    """Return what augmenters need to know where a database's values have been replaced by markers."""
    marking = value_markers(pipeline)
    if marking is None or not isinstance(database, SqlDatabase):
        return None
    linker, without_values = marking
    return Grounding(database, linker, unmarked=lambda row: without_values.training_pair(train[row]))
