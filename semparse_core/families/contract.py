"""What a family is given and what it provides. No tensors cross it, so statistical and pretrained parsers fit too."""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import astuple, dataclass, field
from typing import TYPE_CHECKING, Any, BinaryIO, ClassVar, Protocol, TypeVar, runtime_checkable

from pydantic import Field

from semparse_core.base.candidate import Candidate
from semparse_core.base.config import BaseDecoding, BaseTraining, Config, Switches
from semparse_core.base.content import Content
from semparse_core.base.plugins import is_built_in
from semparse_core.base.registry import Registry
from semparse_core.families.published import PublishedForm

if TYPE_CHECKING:
    from semparse_core.transforms.anonymisation.lexicon import Entry

Recipe = dict[str, dict[str, Any]]
ReadFile = Callable[[str], bytes]


@dataclass(frozen=True)
class Parent:
    """The trained model whose weights a warm start begins with. Of an ensemble, it is the first member."""

    model: "ModelConfig"
    read_file: ReadFile


@dataclass(frozen=True)
class Task:
    """All that a learner gets. Dev and test are never part of it."""

    examples: Sequence[tuple[str, str]]  # questions and their forms
    anonymised: bool = False  # whether they hold markers in place of entities, as the questions to parse then do too
    lexicon: Sequence["Entry"] = ()
    resources: Mapping[str, bytes] = field(default_factory=dict)  # the data set's further files, by name
    parents: Mapping[str, Parent] = field(default_factory=dict)  # by the value of `start_from`
    language: str = "lambda"  # of the forms
    hub_revisions: Mapping[str, str] = field(default_factory=dict)  # the commit of each model in `hub_models`, by name


class Parser(Protocol):
    """A trained model, which proposes forms.

    It may also follow the four protocols below. Where its family sets `ensembles`, it has a method `joined(others)`.
    """

    def parse(self, questions: Sequence[str], decoding: Any, n_best: int) -> list[list[Candidate]]:
        """Return, for each question, at most `n_best` candidates, best first."""

    def save(self) -> dict[str, Content]:
        """Return the files, by name, that `ModelConfig.load` needs. None may hold code or a pickle."""


@runtime_checkable
class CountsParameters(Protocol):
    @property
    def parameter_count(self) -> int: ...


@runtime_checkable
class ScoresForms(Protocol):
    def scores(self, pairs: Sequence[tuple[str, str]]) -> list[float]:
        """Return, for each question and form, the score that the form would have as a candidate."""


@runtime_checkable
class EncodesWords(Protocol):
    def word_states(self, questions: Sequence[str]) -> list[Any] | None:
        """Return a numpy array for each question, with a row for each word, or None without a frozen encoder."""


@dataclass
class Usage:
    """What some questions cost. A reply from the cache counts as it did when it was new, except in `paid_usd`."""

    questions: int = 0
    tokens: int = 0
    usd: float = 0.0
    paid_usd: float = 0.0
    saved_seconds: float = 0.0  # by the cache

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(*(ours + theirs for ours, theirs in zip(astuple(self), astuple(other), strict=True)))

    @property
    def usd_per_question(self) -> float:
        return self.usd / max(1, self.questions)


@runtime_checkable
class Metered(Protocol):
    def take_usage(self) -> Usage:
        """Return the usage since the last call."""


class Learner(Parser, Protocol):
    """A parser that is being trained. `snapshot` and `restore` are used only where it has more than one epoch."""

    def train_epoch(self) -> float:
        """Train for one epoch, and return the mean loss."""

    def snapshot(self) -> Content:
        """Return all that `restore` needs to carry on as if never interrupted."""

    def restore(self, snapshot: BinaryIO) -> None: ...


class ModelConfig(Config):
    """A family. Its fields are the `model.*` keys, and it names the classes of its `training.*` and `decoding.*` keys.

    A field of type `TrialConfig` nests another family, and one called `start_from` asks for a warm start.
    `learner` and `load` import the family's heavy code, so that reading a study does not.
    """

    training_class: ClassVar[type[BaseTraining]] = BaseTraining
    decoding_class: ClassVar[type[BaseDecoding]] = BaseDecoding
    recipe: ClassVar[Recipe] = {}  # the family's defaults for `training` and `decoding`
    published: ClassVar[PublishedForm | None] = None  # for a built-in family that is one of the paper's systems
    packages: ClassVar[tuple[str, ...]] = ()  # the Python packages that it needs beyond the core's
    ensembles: ClassVar[bool] = False  # whether several of its parsers can be joined into one
    uses_gpu: ClassVar[bool] = False
    reads_database: ClassVar[bool] = False  # whether it is told of the schema and values, in place of markers
    more_candidates_are_cheap: ClassVar[bool] = True  # if so, it is asked for more when all are rejected

    family: str
    rerankers: Switches = Field(default_factory=dict)

    @property
    def reranker_names(self) -> list[str]:
        return sorted(name for name, is_on in self.rerankers.items() if is_on)

    @property
    def parent_model(self) -> str | None:
        """The checkpoint that it starts from, if the family has a field `start_from`."""
        return dict(self).get("start_from")

    @property
    def links_schema(self) -> bool:
        """Whether its questions are linked with their database's schema, and its forms point at the schema's items."""
        return False

    @property
    def hub_models(self) -> dict[str, str]:
        """The models that it fetches from Hugging Face or reads from a folder, by the key that names each."""
        return {}

    @property
    def system(self) -> str:
        """Its name among the published figures."""
        return self.family

    @property
    def pretrained_model(self) -> str | None:
        """The models that it builds on, which reports name beside its figures."""
        return " and ".join(filter(None, (*self.hub_models.values(), self.parent_model))) or None

    @property
    def needed_packages(self) -> tuple[str, ...]:
        """The packages that it needs with these settings. Override this where `packages` depends on them."""
        return self.packages

    @property
    def own_metrics(self) -> tuple[str, ...]:
        """The metrics that are always measured for this family, whatever the study lists."""
        return ()

    @property
    def has_price(self) -> bool:
        return False

    @property
    def endpoints(self) -> tuple[str, ...]:
        """The addresses that it sends questions to."""
        return ()

    def what_leaves(self, has_database: bool) -> str | None:
        """Return sentences that say what it sends off the machine, and where to."""
        return None

    def check_hub_models(self) -> None:
        """Raise InputError or Unavailable if one of `hub_models` cannot be used. This downloads no weights."""

    def check_training(self, training: Any) -> None:
        """Raise ValueError if the `training` settings do not go with the model's."""

    def inert_settings(self, training: Any, decoding: Any) -> dict[str, str]:
        """Return the dotted keys that have no effect beside the other settings, each with the reason."""
        return {}

    def check_task(self, task: Task, training: Any) -> None:
        """Raise InputError, before any trial, if it cannot learn from the examples. They are not transformed yet."""

    def check_parent(self, parent: "ModelConfig") -> None:
        """Raise InputError, before any trial, if it cannot start from this model."""

    def problem_with(self, parser: Parser, question: str) -> str | None:
        """Return why the parser cannot read a question, or None if it can.

        The text completes a sentence about the question, as in "has over 50 words. Shorten it."
        """
        return None

    @abstractmethod
    def learner(self, task: Task, training: Any, seed: int, device: str) -> Learner:
        """Return an untrained learner for a task."""

    @abstractmethod
    def load(self, read_file: ReadFile, device: str) -> Parser:
        """Return a parser from the files that `Parser.save` gave."""


_Family = TypeVar("_Family", bound=ModelConfig)
FAMILIES: Registry[type[ModelConfig]] = Registry(
    "family",
    built_in={
        "transformer": "semparse_core.families.transformer.family",
        "pretrained": "semparse_core.families.pretrained.family",
        "prompted": "semparse_core.families.prompted.family",
        "bi_gru": "semparse_core.families.recurrent.family",
        "seq2seq": "semparse_core.families.recurrent.family",
        "seq2tree": "semparse_core.families.recurrent.family",
        "coarse_to_fine": "semparse_core.families.recurrent.family",
        "asn": "semparse_core.families.recurrent.family",
        "zc07": "semparse_core.families.symbolic.family",
        "tisp": "semparse_core.families.symbolic.family",
    },
)


def register_family(family: type[_Family]) -> type[_Family]:
    """Register a `ModelConfig`, as a decorator. The default of its field `family` is the name that studies use."""
    if family.__abstractmethods__:
        raise TypeError(f"{family.__name__} lacks {' and '.join(sorted(family.__abstractmethods__))}")
    FAMILIES.add(family.model_fields["family"].default, family, family.__module__)
    return family


def built_in_families() -> list[str]:
    return [name for name in FAMILIES if is_built_in(FAMILIES.module_of(name))]


def built_in_ancestor(family: type[ModelConfig]) -> str | None:
    """Return the name of the built-in family that a plug-in's family is a subclass of, if any."""
    return next((name for name in built_in_families() if issubclass(family, FAMILIES[name])), None)


def setting_keys(family: type[ModelConfig]) -> list[str]:
    """Return the dotted keys of a family's `model`, `training` and `decoding` settings."""
    sections = {"model": family, "training": family.training_class, "decoding": family.decoding_class}
    return [
        f"{section}.{setting.alias or name}"
        for section, config in sections.items()
        for name, setting in config.model_fields.items()
    ]
