"""Chooses a run's transforms, fits them, and applies them in order. This is the first step of parsing."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from semparse_core.base.candidate import Omission, Reading
from semparse_core.base.errors import InputError
from semparse_core.base.progress import with_progress
from semparse_core.data.examples import Example, from_pairs
from semparse_core.data.notation.constraint import Constrained
from semparse_core.data.words import with_context
from semparse_core.logic.answer import Database
from semparse_core.logic.languages import JSON, LANGUAGES, base_language, is_sql
from semparse_core.sql.description import Described
from semparse_core.sql.graph.linked_question import Linked
from semparse_core.transforms.contract import TRANSFORMS, Question, TrainingData, Transform
from semparse_core.transforms.given_database import GivenDatabase
from semparse_core.transforms.known_words import KnownWords

Pair = tuple[str, str]  # the text that a model reads, and the form that it writes


def chosen_transforms(
    language: str,
    dataset_switches: Mapping[str, bool],
    study_switches: Mapping[str, bool],
    describes: bool,
    drops_aliases: bool,
    respells: bool = False,
    links_schema: bool = False,
    writes_json: bool = False,
) -> list[str]:
    """Return the names of a run's transforms, in the order in which they rewrite an example.

    The data set's come first, then the built-in ones and the language's, and last those that only the study lists.
    The flags are defaults, which the data set's switches overrule, and the study's in turn.
    """
    switches = {**dataset_switches, **study_switches}
    describes = switches.get("description", describes)
    defaults = {"markers": not describes, "description": describes, "sql_aliases": drops_aliases and is_sql(language)}
    defaults = {"quantities": respells} | defaults | dict.fromkeys(LANGUAGES[language].transforms, True)
    if language == JSON:  # its transforms read the quantities themselves
        defaults |= {"quantities": False, "short_calls": not writes_json, "checked_calls": writes_json}
    if links_schema:  # it marks values itself, and comes last since its forms are no longer SQL
        return [name for name, is_on in {"sql_aliases": True, **switches}.items() if is_on] + ["schema_linking"]
    order = [*(name for name in dataset_switches if name not in defaults), *defaults, *sorted(study_switches)]
    is_on = defaults | switches
    return [name for name in dict.fromkeys(order) if is_on[name]]


@dataclass(frozen=True)
class Prepared:
    """A question that has passed through the transforms, and the way back for the forms that a model gives it."""

    question: Question
    steps: Sequence[tuple[Transform, Question]] = ()  # each transform, with the question as it left it
    # For each form of the model's: it, and then what each transform made of it on the way back, until one rejected it.
    _ways_back: dict[str, list[str | None]] = field(default_factory=dict, init=False, repr=False)

    @cached_property
    def text(self) -> str:
        """What the family reads: the question and then its context."""
        text = with_context(self.question.text, self.question.context)
        if self.question.linked:
            linked = Linked(text)
            linked.question = self.question.linked
            return linked
        if self.question.constraint:
            constrained = Constrained(text)
            constrained.constraint = self.question.constraint
            return constrained
        if self.question.description is None:
            return text
        described = Described(text)
        described.description = replace(self.question.description, question=self.question.text)
        return described

    @property
    def wording(self) -> str:
        """The text whose words count as known or unknown. It lacks the context and the database's values."""
        if self.question.linked:
            return " ".join(self.question.linked.unmatched_words)
        return self.question.description.shape if self.question.description else self.question.text

    @property
    def novelty(self) -> float:
        """The share of the question's words that training never had."""
        if self.question.novelty is not None:
            return self.question.novelty
        return (self.question.known_words or KnownWords()).novelty(self.wording)

    def then(self, transform: Transform) -> "Prepared":
        """Return it after one more transform."""
        # An earlier transform's constraint knows nothing of what this one rewrites.
        question = replace(self.question, constraint=None) if self.question.constraint else self.question
        question = transform.rewrite_question(question)
        return Prepared(question, [*self.steps, (transform, question)])

    def model_form(self, gold: str) -> str:
        """Return a gold form as the model learns it."""
        form = gold
        for transform, question in self.steps:
            form = transform.rewrite_form(form, question)
        return form

    def restored(self, model_form: str) -> str | None:
        """Return the model's form in the data set's terms, or None if a transform rejects it."""
        return self._way_back(model_form)[-1]

    def readings(self, model_form: str) -> tuple[Reading, ...]:
        """Return what the question's words were taken for in one of the model's forms."""
        found = list(self.question.readings)
        for (transform, question), form in zip(reversed(self.steps), self._way_back(model_form), strict=False):
            if form is not None:
                found[:0] = transform.readings(form, question)
        return tuple(found)

    def omissions(self, model_form: str, readings: Sequence[Reading]) -> list[Omission]:
        """Return what the transforms find that one of the model's forms leaves out."""
        steps = zip(reversed(self.steps), self._way_back(model_form), strict=False)
        return [found for (step, question), form in steps if form for found in step.omissions(form, question, readings)]

    def _way_back(self, model_form: str) -> list[str | None]:
        if model_form not in self._ways_back:
            forms: list[str | None] = [model_form]
            for transform, question in reversed(self.steps):
                if forms[-1] is not None:
                    forms.append(transform.restore_form(forms[-1], question))
            self._ways_back[model_form] = forms
        return self._ways_back[model_form]


@dataclass(frozen=True)
class Pipeline:
    """The fitted transforms of one parser."""

    transforms: Mapping[str, Transform] = field(default_factory=dict)  # by name, in order
    known_words: KnownWords = field(default_factory=KnownWords)

    @property
    def may_reject(self) -> bool:
        return any(transform.may_reject for transform in self.transforms.values())

    @property
    def checks_omissions(self) -> bool:
        return any(transform.checks_omissions for transform in self.transforms.values())

    @property
    def retries(self) -> bool:
        """Whether to ask the model for more forms when all of a question's have been rejected."""
        return any(transform.may_reject and transform.retries for transform in self.transforms.values())

    def check_database(self, database: Database | None, stored_schema: Database | None) -> None:
        """Warn, or raise InputError, if a transform needs a database and there is none."""
        for transform in self.transforms.values():
            transform.check_database(GivenDatabase(database, stored_schema))

    def prepare(
        self, examples: Sequence[Example], database: Database | None = None, stored_schema: Database | None = None
    ) -> list[Prepared]:
        """Rewrite the questions of examples that are to be parsed. Their forms are not looked at."""
        questions = _questions(examples, database, stored_schema, self.known_words)
        prepared = {row: self._rewritten(questions[row]) for row in _by_database(examples, "Reading the questions")}
        return [prepared[row] for row in range(len(examples))]

    def training_pair(self, example: Example) -> Pair:
        """Rewrite an example as a training example, without a database."""
        [question] = _questions([example], None)
        prepared = self._rewritten(question)
        return prepared.text, prepared.model_form(example.form)

    def _rewritten(self, question: Question) -> Prepared:
        prepared = Prepared(question)
        for transform in self.transforms.values():
            prepared = prepared.then(transform)
        return prepared


@dataclass(frozen=True)
class Fitted:
    """Fitted transforms, and the training examples as they have rewritten them."""

    transforms: dict[str, Transform]
    questions: list[Prepared]
    forms: list[str]
    language: str  # of those forms

    @property
    def pairs(self) -> list[Pair]:
        return [(question.text, form) for question, form in zip(self.questions, self.forms, strict=True)]


def fit_transforms(names: Iterable[str], examples: Sequence[Example], data: TrainingData) -> Fitted:
    """Fit each transform to the examples as the earlier ones have left them. `data` supplies all else."""
    questions = [Prepared(question) for question in _questions(examples, data.database)]
    forms = [example.form for example in examples]
    data = replace(data, original_forms=list(forms), contexts=[example.context for example in examples])
    transforms, language = {}, data.language
    for name in names:
        require_language(name, language)
        pairs = [(prepared.question.text, form) for prepared, form in zip(questions, forms, strict=True)]
        transform = TRANSFORMS[name].fit(replace(data, examples=pairs, language=language))
        if transform is None:
            continue
        transforms[name] = transform
        for row in _by_database(examples, "Preparing the training examples"):
            questions[row] = questions[row].then(transform)
            forms[row] = transform.rewrite_form(forms[row], questions[row].question)
        language = transform.model_language or language
    return Fitted(transforms, questions, forms, language)


def require_language(name: str, language: str) -> None:
    """Raise InputError if the transform cannot work on forms of this language."""
    required = TRANSFORMS[name].required_language
    if required not in (None, base_language(language), "sql" if is_sql(language) else None):
        raise InputError(
            f"The transform {name} is for {required}, and these forms are {language}. "
            "Remove it from training.transforms."
        )


def in_model_terms(pairs: Sequence[Pair], language: str) -> tuple[list[Pair], str]:
    """Apply the language's own transforms. Return the pairs as a family would learn them, and their language."""
    fitted = fit_transforms(LANGUAGES[language].transforms, from_pairs(pairs), TrainingData(pairs, language))
    return fitted.pairs, fitted.language


def _by_database(examples: Sequence[Example], doing: str) -> Iterator[int]:
    """Yield the examples' numbers, with those of one database together, since its values are then read only once."""
    return with_progress(sorted(range(len(examples)), key=lambda row: examples[row].database or ""), doing)


def _questions(
    examples: Sequence[Example],
    database: Database | None,
    stored_schema: Database | None = None,
    known_words: KnownWords | None = None,
) -> list[Question]:
    names = {example.database for example in examples}
    latest_values: dict[Any, Any] = {}
    databases = {name: GivenDatabase(database, stored_schema, name, latest_values) for name in names}
    return [
        Question(
            example.question,
            example.context,
            databases[example.database],
            known_words,
            # An example that lists its entities came with markers, and its gold form keeps them.
            markers=None if example.entities is None else {},
            entities=example.entities or {},
        )
        for example in examples
    ]
