"""The transform that links a question with its database's schema, and has the model write pointers instead of names."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self
from weakref import WeakKeyDictionary

from semparse_core.base.candidate import Omission, Reading
from semparse_core.base.errors import InputError
from semparse_core.data.words import with_context
from semparse_core.sql.as_stored import as_stored, with_whole_values
from semparse_core.sql.description import untrained_linker
from semparse_core.sql.executor import SqlDatabase
from semparse_core.sql.graph.from_clauses import with_all_columns_grouped
from semparse_core.sql.graph.linked_question import LinkedQuestion
from semparse_core.sql.graph.omissions import omissions
from semparse_core.sql.graph.pointer_form import pointer_form, query_with_markers
from semparse_core.sql.graph.pointers import Token, form_text, form_tokens
from semparse_core.sql.graph.schema_graph import SchemaGraph
from semparse_core.sql.graph.taught import undeclared_keys, words_for_values
from semparse_core.sql.linker_training import learn_linker
from semparse_core.sql.linking import ValueLinker
from semparse_core.sql.query_check import absent_literals, fits_schema, fits_values
from semparse_core.sql.readings import readings_in
from semparse_core.sql.value_index import Column
from semparse_core.transforms.contract import Question, TrainingData, Transform, register_transform
from semparse_core.transforms.given_database import GivenDatabase
from semparse_core.transforms.known_words import KnownWords

SCHEMA_LINKING = "schema_linking"


@register_transform(SCHEMA_LINKING)
@dataclass(frozen=True)
class SchemaLinking(Transform):
    """Links each question with its database, and rejects a query that does not fit that database."""

    required_language = "sql"

    linker: ValueLinker | None = None  # fitted to the data set's database. None where each question has its own
    taught_keys: list[tuple[Column, Column]] = field(default_factory=list)  # by which the examples join tables
    taught_values: dict[str, list[tuple[Column, str]]] = field(default_factory=dict)  # by the word that stands for them

    @classmethod
    def fit(cls, data: TrainingData) -> Self:
        if not isinstance(data.database, SqlDatabase) or not data.schema:
            return cls()
        graph = SchemaGraph.of(data.schema, data.database.engine.tables())
        linker = learn_linker(data.examples, data.database, data.schema, data.language)
        keys = undeclared_keys([form for _, form in data.examples], graph, data.language)
        return cls(linker, keys, words_for_values(data.examples, linker, linker.values_in(data.database)))

    def rewrite_question(self, question: Question) -> Question:
        database = question.database.live
        if database is None:  # only the question's length is being checked
            return question
        linker, graph = self._linker_for(question), self._graph_of(database)
        marked = linker.marked(with_context(question.text, question.context), question.database.values(linker))
        indexed = database.values.of(linker.kind_of_column)
        values = {graph.number_of[column]: held for column, held in indexed.items() if column in graph.number_of}
        linked = LinkedQuestion.of(marked, graph, values, linker.ordinary_words, self.taught_values)
        novelty = _novelty(linked, question.known_words) if question.known_words else None
        return replace(question, marked=marked, linked=linked, novelty=novelty)

    def rewrite_form(self, form: str, question: Question) -> str:
        if question.linked is None:
            return form
        linker = self._linker_for(question)
        with_markers = linker.with_markers(form, question.linked.marked.entities)
        return form_text(pointer_form(with_markers, question.linked, linker))

    def restore_form(self, form: str, question: Question) -> str | None:
        schema, tokens = question.database.schema, form_tokens(form)
        assert schema is not None and question.linked is not None
        query = self._query(tokens, question)
        if query and "GROUP" in tokens and schema.answer(query) is None:
            query = self._query(with_all_columns_grouped(tokens, question.linked.schema), question)
        return query if query and fits_schema(query, schema) else None

    def readings(self, form: str, question: Question) -> list[Reading]:
        assert question.linked is not None
        linker = self._linker_for(question)
        query = query_with_markers(form_tokens(form), question.linked, linker) or ""
        return readings_in(query, question.linked.marked, linker, question.database.values(linker))

    def omissions(self, form: str, question: Question, readings: Sequence[Reading]) -> list[Omission]:
        assert question.linked is not None
        return omissions(form_tokens(form), question.linked, readings)

    @property
    def uses_known_words(self) -> bool:
        return True

    def check_database(self, database: GivenDatabase) -> None:
        if database.source is None:
            raise InputError("This model reads its question's database. Name it with --database, or `database=`.")

    def _query(self, tokens: Sequence[Token], question: Question) -> str | None:
        """Return the SQL of a pointer form, with each value as its column stores it. None if a value is misplaced."""
        assert question.linked is not None
        linker = self._linker_for(question)
        with_markers = query_with_markers(tokens, question.linked, linker)
        if with_markers is None:
            return None
        values = question.database.values(linker)
        query = with_whole_values(linker, with_markers, question.linked.marked, values)
        fits = fits_values(query, linker, values, asked=question.linked.marked.entities.values())
        # A text that the model spells by itself may come from another database's examples.
        absent = (text for _, text in absent_literals(linker, query, values) if text not in linker.absent_values)
        is_borrowed = any(linker.sql.string_literal(text) in tokens for text in absent)
        return as_stored(linker, query, values) if fits and not is_borrowed else None

    def _linker_for(self, question: Question) -> ValueLinker:
        assert question.database.live is not None
        return self.linker or untrained_linker(question.database.live)

    def _graph_of(self, database: SqlDatabase) -> SchemaGraph:
        emptied = database.emptied()  # which is another object once the schema has changed
        if emptied not in self._graphs:
            if not database.schema().fields:
                raise InputError("The database has no tables. Give the one that the questions are about.")
            graph = SchemaGraph.of(database.schema(), database.engine.tables(), self.taught_keys)
            self._graphs[emptied] = graph.with_guessed_keys()
        return self._graphs[emptied]

    @cached_property
    def _graphs(self) -> WeakKeyDictionary[SqlDatabase, SchemaGraph]:
        return WeakKeyDictionary()


def _novelty(question: LinkedQuestion, known_words: KnownWords) -> float:
    """Return the share of words that neither the database nor training has. With no link at all, that is 1."""
    if not question.is_about_database:
        return 1.0
    return sum(word not in known_words.words for word in question.unmatched_words) / len(question.words)
