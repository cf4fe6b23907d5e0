"""An example, a data set's parts, and the Arrow table that examples are stored as.

Importing this module is quick, since reading a study file needs it.
"""

import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Literal

from semparse_core.data.words import with_context

if TYPE_CHECKING:
    import pyarrow as pa

SLICE, CONTEXT = "slice", "context"
# The name of a test part or of a resource. It becomes part of a file's name.
PLAIN_NAME = r"[A-Za-z0-9][A-Za-z0-9_-]{0,39}"
# The rule by which a test part differs from the training part.
Split = Literal["question", "query", "database", "length", "compound"]


@dataclass(frozen=True, slots=True)
class Example:
    """All that is known about one question, from the reader to the metric."""

    question: str
    form: str = ""  # empty for a question that is only to be parsed
    context: str | None = None  # a second input, such as a schema
    # What each of its markers stands for. It is None if the question has not been anonymised.
    entities: Mapping[str, str] | None = field(default=None, hash=False)
    slice: str | None = None  # the user's own category
    fold: int | None = None  # in a cross-validation
    database: str | None = None  # its name, where each question has its own
    id: str | None = None  # by which a list of ids assigns it to a part. It is not stored

    @property
    def text(self) -> str:
        """The question with its context and its database's name, for whatever takes a single text."""
        return with_context(with_context(self.question, self.context), self.database)


def from_pairs(pairs: Iterable[tuple[str, str]]) -> list[Example]:
    return [Example(question, form) for question, form in pairs]


def pairs(examples: Iterable[Example]) -> list[tuple[str, str]]:
    return [(example.text, example.form) for example in examples]


def questions(examples: Iterable[Example]) -> list[str]:
    """Return each question with its context, since the same words about another database are another question."""
    return [example.text for example in examples]


def forms(examples: Iterable[Example]) -> list[str]:
    return [example.form for example in examples]


def with_like_contexts(examples: list[Example], others: Iterable[Example] = ()) -> list[Example]:
    """Give an empty context to each example that has none, if any of these or of `others` has one.

    The first turn of a chat has none, and a model must read it in the same way as the later ones.
    """
    if all(example.context is None for part in (examples, others) for example in part):
        return examples
    return [replace(example, context="") if example.context is None else example for example in examples]


def categories(examples: Sequence[Example]) -> list[str] | None:
    """Return each example's slice, or None if the data has no slice column."""
    if all(example.slice is None for example in examples):
        return None
    return [example.slice or "" for example in examples]


def content_hash(examples: Iterable[Example]) -> str:
    """Hash the examples and their order. How their file was saved makes no difference."""
    return hashlib.sha256(json.dumps(pairs(examples)).encode()).hexdigest()[:16]


def to_table(examples: Sequence[Example]) -> "pa.Table":
    """Convert examples to the table that stores them. A column that no example has a value for is left out."""
    import pyarrow as pa  # slow to import, and not needed to read a study file

    optional: dict[str, list[object]] = {
        CONTEXT: [example.context for example in examples],
        "entities": [None if example.entities is None else json.dumps(example.entities) for example in examples],
        SLICE: [example.slice for example in examples],
        "fold": [example.fold for example in examples],
        "database": [example.database for example in examples],
    }
    return pa.table(
        {
            "question": pa.array([example.question for example in examples], pa.string()),
            "logical_form": pa.array(forms(examples), pa.string()),
            **{name: values for name, values in optional.items() if any(value is not None for value in values)},
        }
    )


def from_table(table: "pa.Table") -> list[Example]:
    return [
        Example(
            row["question"],
            row["logical_form"],
            row.get(CONTEXT),
            json.loads(row.get("entities") or "null"),
            row.get(SLICE),
            row.get("fold"),
            row.get("database"),
        )
        for row in table.to_pylist()
    ]


@dataclass(frozen=True)
class Dataset:
    """A data set's official parts. A part that it lacks is empty."""

    train: list[Example]
    dev: list[Example]
    test: list[Example]
    named_tests: dict[str, list[Example]] = field(default_factory=dict)  # where there are several; `test` is the first
    language: str = "lambda"
    split: Split = "question"  # the rule by which test differs from train, and so by which dev is held out

    @property
    def tests(self) -> dict[str, list[Example]]:
        """Every test set, by name. Where there is only one, its name is empty."""
        if self.named_tests:
            return self.named_tests
        return {"": self.test} if self.test else {}

    def parts(self) -> dict[str, list[Example]]:
        """Return every part by name. A named test set is called `test.NAME`."""
        named = {f"test.{name}": examples for name, examples in self.named_tests.items()}
        return {"train": self.train, "dev": self.dev, "test": self.test, **named}
