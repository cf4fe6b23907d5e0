"""Finds the question, the form, and any context, slice and database, among a file's columns."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property, lru_cache

from semparse_core.data.readers.source import Fault, excerpt


@lru_cache(maxsize=1024)
def column_key(name: str) -> str:
    """Normalise a column's name, so that `Logical Form`, `logical-form` and `logicalForm` are the same."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name).casefold()) or name.strip()


@dataclass(frozen=True)
class Columns:
    """The column for each role, as the user gave it: a name, or a position from 1."""

    question: str | int | None = None
    form: str | int | None = None
    context: str | int | None = None
    slice: str | int | None = None
    database: str | int | None = None
    id: str | int | None = None
    reads_forms: bool = True  # False for questions that are only to be parsed

    @cached_property
    def given(self) -> dict[str, str]:
        """The columns that the user named, by role."""
        return {role: str(name) for role, name in asdict(self).items() if role != "reads_forms" and name is not None}

    @cached_property
    def names(self) -> dict[str, str]:
        """The columns to read, by role, with the usual names for a question and a form that were not given."""
        names = {"question": "question", "form": "logical_form"} | self.given
        # Without forms, the questions' column stands in for theirs, so that it alone marks a header or a record.
        return names if self.reads_forms else names | {"form": names["question"]}

    def count_in(self, header: Sequence[str]) -> int:
        """Count how many of the question's and the form's columns the header has by name."""
        return sum(bool(_named(self.names[role], header)) for role in ("question", "form"))

    def locate(self, header: Sequence[str], place: str | None) -> dict[str, int]:
        """Return each role's index in the header, or raise a Fault that says how to name it."""
        found = {role: position(name, role, header, place) for role, name in self.names.items()}
        if not self.reads_forms:
            del found["form"]
        elif found["question"] == found["form"]:
            raise Fault(f"{excerpt(header[found['form']])} cannot be both question and form. Name two columns.", place)
        return found


def _named(name: str, header: Sequence[str]) -> list[int]:
    """Return the indices of the columns of this name. An exact match hides those that only have the same key."""
    exact = [index for index, cell in enumerate(header) if cell == name]
    return exact or [index for index, cell in enumerate(header) if column_key(cell) == column_key(name)]


def position(name: str, role: str, header: Sequence[str], place: str | None) -> int:
    """Return the index of one role's column, or raise a Fault that says how to name it."""
    positions = _named(name, header)
    if len(positions) > 1:
        raise Fault(f"{len(positions)} columns are called {excerpt(name)}. Rename all but one.", place)
    if not positions and not (name.isdecimal() and 0 < int(name[:9]) <= len(header)):
        found = ", ".join(excerpt(cell, 30) for cell in header[:12] if cell)
        raise Fault(
            f"no column is called {excerpt(name)}; found {found}. Name the {role}'s column with "
            f"--{role}-column (`{role}_column` in a study file), or rename it.",
            place,
        )
    return positions[0] if positions else int(name) - 1
