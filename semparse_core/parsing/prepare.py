"""The first step of parsing: a question becomes the text that a family reads."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from semparse_core.base.errors import InputError
from semparse_core.corpora.cogs.positions import WordPositions
from semparse_core.data.examples import Example
from semparse_core.data.words import plain_words, with_context
from semparse_core.logic.answer import Database
from semparse_core.logic.languages import LAMBDA
from semparse_core.sql.aliases import AliasStyle
from semparse_core.sql.description import Described, describe
from semparse_core.sql.english import COMMON_WORDS
from semparse_core.sql.executor import SqlDatabase
from semparse_core.transforms.anonymisation import Anonymised, Anonymiser
from semparse_core.transforms.anonymisation.markers import hide_constants, restore_constants
from semparse_core.transforms.database_values import NO_VALUES, ValueLinker, Values
from semparse_core.transforms.known_words import KnownWords
from semparse_core.transforms.sql_markers import with_markers, with_values


@dataclass(frozen=True)
class Prepared:
    text: str  # the question with markers for its entities, and then its context
    entities: Mapping[str, str]  # what each marker stands for
    novelty: float  # the share of the question's words that training never had


@dataclass(frozen=True)
class Preparer:
    """Only the question is anonymised, and only its words can be unknown. The context is passed on as it is."""

    anonymiser: Anonymiser | None = None
    language: str = LAMBDA
    has_context: bool = False
    known_words: frozenset[str] = frozenset()
    context_is_question: bool = False  # for a model that was trained to take its context for more of the question
    linker: ValueLinker | None = None  # finds a database's values, in place of the anonymiser
    aliases: AliasStyle | None = None  # where the family writes plain SQL
    describes: bool = False  # whether the family is told of the database, and gets values in place of markers
    database_is_input: bool = False  # whether it may differ from question to question
    positions: WordPositions | None = None  # where forms name the places of words, which the family leaves out

    def values_in(self, database: Database | None) -> Values:
        return self.linker.values_in(database if isinstance(database, SqlDatabase) else None) if self.linker else {}

    def prepare_all(self, examples: Sequence[Example], anonymised: bool, database: Database | None) -> list[Prepared]:
        if not self.describes:
            values = self.values_in(database)
            return [self.prepare(example, anonymised, values) for example in examples]
        if database is None:
            raise InputError("This model reads its question's database. Name it with --database, or `database=`.")
        return [self._described(example, database.named(example.database)) for example in examples]

    def prepare(self, example: Example, anonymised: bool = False, values: Values = NO_VALUES) -> Prepared:
        question, context = self._parts(example)
        found = self._anonymised(question, anonymised, values)
        if self.anonymiser and self.anonymiser.has_markers(question) and not found.entities:
            # It may be anonymised already, and stemming it again would spoil its words.
            found = min(Anonymised(question, {}), found, key=lambda one: self._novelty(one.question))
        text = self._known.nearest_in(found.question) if self.linker else found.question
        return Prepared(with_context(text, context), found.entities, self._novelty(found.question))

    def restored(self, form: str, question: Prepared) -> str:
        form = self.aliases.styled(form) if self.aliases else form
        form = (self.positions.put_back(question.text, form) or form) if self.positions else form
        if self.linker:
            return with_values(form, question.entities)
        return restore_constants(form, question.entities, self.language)

    def for_training(self, example: Example, anonymised: bool, values: Values = NO_VALUES) -> Example:
        """The form has no say in the question, which thus looks the same in training as in use."""
        question, context = self._parts(example)
        found = self._anonymised(question, anonymised, values)
        form = self.aliases.for_training(example.form) if self.aliases else example.form
        form = self.positions.taken_out(question, form) if self.positions else form
        if self.linker:
            form = with_markers(form, found.entities, self.linker.kind_of_column)
        elif found.entities:
            form = hide_constants(form, found.entities, self.language)
        return replace(example, question=found.question, form=form, context=context)

    def knowing(self, training_questions: Iterable[str]) -> "Preparer":
        return replace(self, known_words=frozenset(word for one in training_questions for word in plain_words(one)))

    @cached_property
    def _known(self) -> KnownWords:
        return KnownWords(self.known_words)

    def _described(self, example: Example, database: Database) -> Prepared:
        assert isinstance(database, SqlDatabase)
        description = describe(example.question, example.context, database, self.linker)
        return Prepared(Described.of(description, self.database_is_input), {}, self._novelty(description.shape))

    def _parts(self, example: Example) -> tuple[str, str | None]:
        return (example.text, None) if self.context_is_question else (example.question, example.context)

    def _anonymised(self, question: str, already: bool, values: Values) -> Anonymised:
        if self.linker:
            return self.linker.marked(question, values)
        return Anonymised(question, {}) if already or self.anonymiser is None else self.anonymiser.anonymise(question)

    def _novelty(self, question: str) -> float:
        words = plain_words(question)
        # Synthetic pairs teach nearly every small word, so those alone do not make a question familiar.
        if self.linker and (telling := set(words) - COMMON_WORDS) and telling.isdisjoint(self.known_words):
            return 1.0
        return sum(word not in self.known_words for word in words) / max(1, len(words))
