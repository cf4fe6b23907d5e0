"""The interface of a transform, what it is given, and the registry of transforms."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, is_dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeVar

from pydantic import TypeAdapter

from semparse_core.base.candidate import Omission, Reading
from semparse_core.base.registry import Registry

if TYPE_CHECKING:  # reading a study file needs the registry, and should stay quick
    from semparse_core.data.notation.constraint import Constraint
    from semparse_core.logic.answer import Database
    from semparse_core.sql.description import Description
    from semparse_core.sql.graph.linked_question import LinkedQuestion
    from semparse_core.sql.linking import Marked
    from semparse_core.sql.schema import Schema
    from semparse_core.transforms.anonymisation.anonymiser import Anonymiser
    from semparse_core.transforms.given_database import GivenDatabase
    from semparse_core.transforms.known_words import KnownWords
    from semparse_core.transforms.respelling import Respelling


@dataclass(frozen=True)
class Question:
    """A question on its way to the model. A transform returns a changed copy."""

    text: str
    context: str | None
    database: "GivenDatabase"
    # The words of the training questions. None for a training question itself.
    known_words: "KnownWords | None" = None
    # The value to put back for each marker. None until the question has been anonymised.
    markers: Mapping[str, str] | None = None
    # The lexicon's constant for each marker, which metrics are given.
    entities: Mapping[str, str] = field(default_factory=dict)
    description: "Description | None" = None
    marked: "Marked | None" = None  # with the mentions of a database's values
    linked: "LinkedQuestion | None" = None  # with its matches in the database's schema
    readings: tuple[Reading, ...] = ()  # what transforms took its words for, whatever the form may be
    # The share of unknown words, where a transform has measured it on something other than the final text.
    novelty: float | None = None
    respellings: "Sequence[Respelling]" = ()  # of its numbers and dates, where no database marks them
    constraint: "Constraint | None" = None  # on the forms of the transform that set it

    def with_text(self, text: str) -> "Question":
        return replace(self, text=text)


@dataclass(frozen=True)
class TrainingData:
    """What a transform is fitted to. Dev and test are never part of it."""

    examples: Sequence[tuple[str, str]]  # questions and their forms, as the earlier transforms left them
    language: str  # of those forms
    original_forms: Sequence[str] = ()  # as the data set has them
    resources: Mapping[str, bytes] = field(default_factory=dict)  # the data set's further files, by name
    lexicon: "Anonymiser | None" = None
    database: "Database | None" = None  # where the model may look values up
    schema: "Schema | None" = None  # of that database, unless it is a folder of databases
    database_is_inferred: bool = False  # from the training queries, so that no later question comes with one
    contexts: Sequence[str | None] = ()  # of the examples


class Transform:
    """Rewrites questions and forms for the model, and turns the model's forms back.

    Each method does nothing by default, so a subclass overrides only those that it needs.
    """

    required_language: ClassVar[str | None] = None  # of the forms that it is given, if it works on only one
    model_language: ClassVar[str | None] = None  # of the forms that it writes, if that is another
    writes_valid_forms: ClassVar[bool] = False  # whether they still run on the database, as synthetic pairs need
    retries: ClassVar[bool] = True  # whether to ask the model for more forms when it has rejected them all
    checks_omissions: ClassVar[bool] = False  # whether a form is doubted for each part of the question that it omits

    @classmethod
    def fit(cls, data: TrainingData) -> Self | None:
        """Learn from the training examples. Return None if there is nothing to do for them."""
        return cls()

    def rewrite_question(self, question: Question) -> Question:
        """Return the question as the model should read it, in training and in use alike."""
        return question

    def rewrite_form(self, form: str, question: Question) -> str:
        """Return a gold form as the model should learn it. `question` is what `rewrite_question` returned."""
        return form

    def restore_form(self, form: str, question: Question) -> str | None:
        """Undo `rewrite_form` on a form that the model wrote. Return None to reject the form."""
        return form

    def readings(self, form: str, question: Question) -> Sequence[Reading]:
        """Return what the question's words were taken for in a form that `restore_form` is given."""
        return ()

    def omissions(self, form: str, question: Question, readings: Sequence[Reading]) -> Sequence[Omission]:
        """Return the parts of the question that a form which `restore_form` is given does not account for."""
        return ()

    def save(self) -> dict[str, Any]:
        """Return what `load` needs, as JSON values. The default is the fields of a dataclass."""
        if not is_dataclass(self):
            return {}
        return dict(TypeAdapter(type(self)).dump_python(self, mode="json"))

    @classmethod
    def load(cls, saved: dict[str, Any]) -> Self:
        return TypeAdapter(cls).validate_python(saved) if is_dataclass(cls) else cls()

    def check_database(self, database: "GivenDatabase") -> None:
        """Warn, or raise InputError, if a batch of questions comes without a database that it needs."""

    @property
    def may_reject(self) -> bool:
        """Whether `restore_form` can return None, so that the model should propose several forms."""
        return type(self).restore_form is not Transform.restore_form

    @property
    def uses_known_words(self) -> bool:
        """Whether it reads `Question.known_words`, which a checkpoint must then hold."""
        return False


TRANSFORMS: Registry[type[Transform]] = Registry(
    "transform",
    built_in={
        "child_order": "semparse_core.transforms.child_order",
        "checked_calls": "semparse_core.transforms.tool_calls",
        "context_in_question": "semparse_core.parsing.migrations.context",
        "description": "semparse_core.transforms.description",
        "markers": "semparse_core.transforms.markers",
        "positions": "semparse_core.corpora.cogs.positions",
        "slot_spans": "semparse_core.transforms.slot_spans",
        "quantities": "semparse_core.transforms.quantities",
        "schema_linking": "semparse_core.transforms.schema_linking",
        "short_calls": "semparse_core.transforms.tool_calls",
        "sql_aliases": "semparse_core.transforms.sql_aliases",
    },
)
_TransformClass = TypeVar("_TransformClass", bound=type[Transform])


def register_transform(name: str) -> Callable[[_TransformClass], _TransformClass]:
    """Return a decorator that registers a `Transform` under the name that `training.transforms` lists."""

    def register(transform: _TransformClass) -> _TransformClass:
        TRANSFORMS.add(name, transform, transform.__module__)
        return transform

    return register
