"""Examples are Arrow tables with the text columns `question` and `logical_form`, and for test perhaps `slice`."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import dataclass, field

import pyarrow as pa

from semparse_core.data.own_data_config import Split

SLICE = "slice"
ENTITIES = "entities"  # JSON, of what each marker stands for, where anonymised examples are to be answered
FOLD = "fold"  # in a cross-validation
SCHEMA = pa.schema([("question", pa.string()), ("logical_form", pa.string())])


def examples_table(pairs: Iterable[tuple[str, str]]) -> pa.Table:
    rows = list(pairs)
    return pa.table([[row[0] for row in rows], [row[1] for row in rows]], schema=SCHEMA)


def questions(table: pa.Table) -> list[str]:
    return table["question"].to_pylist()


def forms(table: pa.Table) -> list[str]:
    return table["logical_form"].to_pylist()


def categories(table: pa.Table) -> list[str] | None:
    return table[SLICE].to_pylist() if SLICE in table.column_names else None


def entities(table: pa.Table) -> list[dict[str, str]] | None:
    return list(map(json.loads, table[ENTITIES].to_pylist())) if ENTITIES in table.column_names else None


def pairs(table: pa.Table) -> list[tuple[str, str]]:
    return list(zip(questions(table), forms(table), strict=True))


def content_hash(table: pa.Table) -> str:
    """Depends on the examples and their order, not on how the file was saved."""
    return hashlib.sha256(json.dumps(pairs(table)).encode()).hexdigest()[:16]


@dataclass(frozen=True)
class Dataset:
    """The official parts. A part that the data set lacks is an empty table."""

    train: pa.Table
    dev: pa.Table
    test: pa.Table
    named_tests: dict[str, pa.Table] = field(default_factory=dict)  # where there are several; `test` is the first
    language: str = "lambda"
    split: Split = "question"  # the rule by which test differs from train, and so by which dev is held out

    @property
    def tests(self) -> dict[str, pa.Table]:
        """Every test set. A lone one's name is empty."""
        if self.named_tests:
            return self.named_tests
        return {"": self.test} if len(self.test) else {}

    def parts(self) -> dict[str, pa.Table]:
        named = {f"test.{name}": table for name, table in self.named_tests.items()}
        return {"train": self.train, "dev": self.dev, "test": self.test, **named}
