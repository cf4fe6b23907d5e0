"""The first step of parsing: a question becomes the text that a family reads."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from semparse_core.data.anonymisation import Anonymised, Anonymiser
from semparse_core.data.anonymisation.markers import hide_constants, restore_constants
from semparse_core.data.examples import Example
from semparse_core.data.words import plain_words, with_context
from semparse_core.logic.languages import LAMBDA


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

    def prepare(self, example: Example, anonymised: bool = False) -> Prepared:
        question, context = self._parts(example)
        found = self._anonymised(question, anonymised)
        if self.anonymiser and self.anonymiser.has_markers(question) and not found.entities:
            # It may be anonymised already, and stemming it again would spoil its words.
            found = min(Anonymised(question, {}), found, key=lambda one: self._novelty(one.question))
        return Prepared(with_context(found.question, context), found.entities, self._novelty(found.question))

    def restored(self, form: str, question: Prepared) -> str:
        return restore_constants(form, question.entities, self.language)

    def for_training(self, example: Example, anonymised: bool) -> Example:
        """The form has no say in the question, which thus looks the same in training as in use."""
        question, context = self._parts(example)
        found = self._anonymised(question, anonymised)
        form = hide_constants(example.form, found.entities, self.language) if found.entities else example.form
        return replace(example, question=found.question, form=form, context=context)

    def knowing(self, training_examples: Iterable[Example]) -> "Preparer":
        return replace(
            self, known_words=frozenset(word for one in training_examples for word in plain_words(one.question))
        )

    def _parts(self, example: Example) -> tuple[str, str | None]:
        return (example.text, None) if self.context_is_question else (example.question, example.context)

    def _anonymised(self, question: str, already: bool) -> Anonymised:
        return Anonymised(question, {}) if already or self.anonymiser is None else self.anonymiser.anonymise(question)

    def _novelty(self, question: str) -> float:
        words = plain_words(question)
        return sum(word not in self.known_words for word in words) / max(1, len(words))
