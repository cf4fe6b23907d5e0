"""The transform that puts a marker in place of each entity or value in a question, and in its form.

"Orders of acme ltd" becomes "Orders of customers_name0", so that a model need not learn any name. The mentions are
found either with a lexicon or among the values of a database.
"""

import logging
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from pydantic import TypeAdapter

from semparse_core.base.candidate import Reading
from semparse_core.data.english import COMMON_WORDS
from semparse_core.data.examples import Example
from semparse_core.logic.markers import hide_constants, restore_constants
from semparse_core.sql.as_stored import as_stored, with_whole_values
from semparse_core.sql.executor import SqlDatabase
from semparse_core.sql.linker_training import learn_linker
from semparse_core.sql.linking import ValueLinker
from semparse_core.sql.markers import NEXT
from semparse_core.sql.query_check import fits_schema, fits_values, is_garbled
from semparse_core.sql.readings import readings_in
from semparse_core.transforms.anonymisation import Anonymiser
from semparse_core.transforms.contract import Question, TrainingData, Transform, register_transform
from semparse_core.transforms.given_database import GivenDatabase
from semparse_core.transforms.pipeline import Pipeline

MARKERS = "markers"
NO_DATABASE = (
    "The model has no database to read here, so values are taken only as they are typed. "
    "Name it with --database FILE, from Python with `database=`, or for a server in ORCH_SERVED_DATABASE."
)

log = logging.getLogger(__name__)


@register_transform(MARKERS)
class Markers(Transform, ABC):
    """`fit` and `load` choose the subclass, which is the way of finding mentions."""

    @classmethod
    def fit(cls, data: TrainingData) -> "Markers | None":
        if isinstance(data.database, SqlDatabase) and data.schema:
            linker = learn_linker(data.examples, data.database, data.schema, data.language)
            return DatabaseMarkers(linker.holding_values_of(data.database) if data.database_is_inferred else linker)
        return LexiconMarkers(data.lexicon, data.language) if data.lexicon else None

    @classmethod
    def load(cls, saved: dict[str, Any]) -> "Markers":
        if "lexicon" in saved:
            return LexiconMarkers(Anonymiser.from_json(saved["lexicon"]), saved["language"])
        return TypeAdapter(DatabaseMarkers).validate_python(saved)

    @abstractmethod
    def rewrite_question(self, question: Question) -> Question:
        """Replace each mention by a marker, and record what it stands for in `markers`."""

    @property
    def uses_known_words(self) -> bool:
        return True


@dataclass(frozen=True)
class LexiconMarkers(Markers):
    """Marks the phrases that a lexicon lists."""

    lexicon: Anonymiser
    language: str

    def rewrite_question(self, question: Question) -> Question:
        if question.markers is not None:
            return question
        anonymised = self.lexicon.anonymise(question.text)
        text, known = anonymised.question, question.known_words
        # It may have been anonymised already, and stemming it again would spoil its words.
        may_be_anonymised = not anonymised.entities and self.lexicon.has_markers(question.text)
        if known and may_be_anonymised and known.novelty(question.text) <= known.novelty(text):
            text = question.text
        entities, readings = anonymised.entities, (*question.readings, *anonymised.readings)
        return replace(question, text=text, markers=entities, entities=entities, readings=readings)

    def rewrite_form(self, form: str, question: Question) -> str:
        return hide_constants(form, question.markers, self.language) if question.markers else form

    def restore_form(self, form: str, question: Question) -> str:
        return restore_constants(form, question.markers or {}, self.language)

    def save(self) -> dict[str, Any]:
        return {"lexicon": self.lexicon.to_json(), "language": self.language}

    @property
    def may_reject(self) -> bool:
        return False


@dataclass(frozen=True)
class DatabaseMarkers(Markers):
    """Marks numbers, dates and the values of the question's database, and rejects a query that does not fit it."""

    checks_omissions = True

    linker: ValueLinker

    def rewrite_question(self, question: Question) -> Question:
        marked = self.linker.marked(question.text, question.database.values(self.linker))
        question = replace(question, text=marked.question, markers=marked.entities, marked=marked)
        if question.known_words is None:
            return question
        text, respelt = question.known_words.corrected(question.text)
        # Synthetic pairs teach nearly every small word, so those alone do not make a question familiar.
        novelty = question.known_words.novelty(question.text, COMMON_WORDS)  # so a respelt word lowers the confidence
        return replace(question, text=text, novelty=novelty, readings=(*question.readings, *respelt))

    def rewrite_form(self, form: str, question: Question) -> str:
        return self.linker.with_markers(form, question.markers or {})

    def restore_form(self, form: str, question: Question) -> str | None:
        markers = question.markers or {}
        written = {marker.lower().removesuffix(NEXT) for marker in self.linker.marker_pattern.findall(form)}
        if not written <= markers.keys():
            return None
        assert question.marked is not None
        values = question.database.values(self.linker)
        query = with_whole_values(self.linker, form, question.marked, values)
        if not self._fits(query, question):
            return None
        query = as_stored(self.linker, query, values)
        return None if is_garbled(query, self.linker) else query

    def readings(self, form: str, question: Question) -> list[Reading]:
        assert question.marked is not None
        return readings_in(form, question.marked, self.linker, question.database.values(self.linker))

    def check_database(self, database: GivenDatabase) -> None:
        if self.linker.needs_database and database.source is None:
            log.warning(NO_DATABASE)

    def _fits(self, query: str, question: Question) -> bool:
        """Return whether the query fits the database, as it is now or as it was in training.

        One that needs a column which has since gone must keep its place, or a worse form would pass for the best.
        """
        database = question.database
        if database.schema is None or not self.linker.needs_database:
            return self.linker.sql.is_well_formed(query)
        schemas = [database.schema, *([database.stored_schema] if database.stored_schema else [])]
        values, asked = database.values(self.linker), (question.markers or {}).values()
        return any(fits_schema(query, schema) for schema in schemas) and fits_values(query, self.linker, values, asked)


def value_markers(pipeline: Pipeline) -> tuple[ValueLinker, Pipeline] | None:
    """Return the linker with which a pipeline marks a database's values, or None if it does not mark them.

    With it comes a copy of the pipeline that finds none of those values, and so marks only numbers and dates.
    """
    markers = pipeline.transforms.get(MARKERS)
    if not isinstance(markers, DatabaseMarkers):
        return None
    without_values = DatabaseMarkers(replace(markers.linker, shown_values={}))
    return markers.linker, replace(pipeline, transforms={**pipeline.transforms, MARKERS: without_values})


def as_anonymised(examples: Sequence[Example]) -> list[Example]:
    """Return the examples, flagged as holding markers already, so that a lexicon leaves them as they are."""
    return [replace(example, entities=example.entities or {}) for example in examples]


def look_anonymised(examples: Sequence[Example], pipeline: Pipeline) -> bool:
    """Return whether the examples seem to hold the markers of the pipeline's lexicon already."""
    markers = pipeline.transforms.get(MARKERS)
    pairs = [(example.question, example.form) for example in examples]
    return isinstance(markers, LexiconMarkers) and markers.lexicon.are_anonymised(pairs)
