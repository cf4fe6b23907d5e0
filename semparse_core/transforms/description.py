"""The transform that tells a model of the question's database: its tables, and the values that are mentioned.

A prompted model gets this in place of markers, and so does any model whose questions each have their own database.
"""

import logging
from dataclasses import dataclass, replace
from typing import Self

from semparse_core.base.candidate import Reading
from semparse_core.base.errors import InputError
from semparse_core.data.english import COMMON_WORDS
from semparse_core.data.words import with_context
from semparse_core.logic.languages import LANGUAGES
from semparse_core.sql.description import describe, untrained_linker
from semparse_core.sql.executor import SqlDatabase
from semparse_core.sql.folder import SqlFolder
from semparse_core.sql.linker_training import learn_linker
from semparse_core.sql.linking import NO_VALUES, ValueLinker
from semparse_core.sql.query_check import fits_schema, fits_values
from semparse_core.sql.readings import readings_in
from semparse_core.transforms.contract import Question, TrainingData, Transform, register_transform
from semparse_core.transforms.given_database import GivenDatabase
from semparse_core.transforms.markers import NO_DATABASE

log = logging.getLogger(__name__)


@register_transform("description")
@dataclass(frozen=True)
class DatabaseDescription(Transform):
    """Describes the database, and rejects a query that does not fit it."""

    required_language = "sql"

    linker: ValueLinker | None  # fitted to the data set's database. None where each question has its own

    @classmethod
    def fit(cls, data: TrainingData) -> Self | None:
        if isinstance(data.database, SqlDatabase) and data.schema:
            return cls(learn_linker(data.examples, data.database, data.schema, data.language))
        return cls(None) if isinstance(data.database, SqlFolder) else None

    def rewrite_question(self, question: Question) -> Question:
        database = question.database.live or question.database.stored_schema
        if not isinstance(database, SqlDatabase):  # only the question's length is being checked
            return question
        description = describe(question.text, question.context, database, self.linker)
        question = replace(question, description=description)
        if self.linker is None:  # the database varies, so even a model that reads no prompt must be told of it
            summary = "; ".join([*description.values, *description.tables])
            context = summary if question.context is None else with_context(question.context, summary).lstrip()
            question = replace(question, context=context)
        if (known_words := question.known_words) is None:
            return question
        linker = self.linker or untrained_linker(database)
        question = replace(question, marked=linker.marked(question.text, question.database.values(linker)))
        if self.linker is None:
            return question
        return replace(question, novelty=known_words.novelty(description.shape, COMMON_WORDS))

    def readings(self, form: str, question: Question) -> list[Reading]:
        database = question.database.live
        if question.marked and self.linker:
            return readings_in(form, question.marked, self.linker, question.database.values(self.linker))
        if question.marked is None or database is None:
            return []
        # With no training on this database, a mention that the form does not use is likely to be an ordinary word.
        readings = readings_in(form, question.marked, untrained_linker(database), NO_VALUES)
        return [reading for reading in readings if reading.is_used]

    def restore_form(self, form: str, question: Question) -> str | None:
        schema = question.database.schema
        if schema is None:
            fits = LANGUAGES[self.linker.language if self.linker else "sql"].is_well_formed(form)
        elif self.linker:
            fits = fits_schema(form, schema) and fits_values(form, self.linker, question.database.values(self.linker))
        else:
            fits = fits_schema(form, schema)
        return form if fits else None

    def check_database(self, database: GivenDatabase) -> None:
        if database.source is None and database.stored_schema is None:
            raise InputError("This model reads its question's database. Name it with --database, or `database=`.")
        if database.source is None and self.linker:
            log.warning(NO_DATABASE)
