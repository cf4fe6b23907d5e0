"""Finds the question, the form, and any context, slice and database, among a file's columns."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property, lru_cache

from semparse_core.data.readers.source import Fault, excerpt


@lru_cache(maxsize=1024)
def column_key(name: str) -> str:
    """`Logical Form`, `logical-form` and `logicalForm` are one name."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name).casefold()) or name.strip()


@dataclass(frozen=True)
class Columns:
    """As the user gave them: each a name, or a position from 1."""

    question: str | int | None = None
    form: str | int | None = None
    context: str | int | None = None
    slice: str | int | None = None
    database: str | int | None = None
    id: str | int | None = None

    @cached_property
    def given(self) -> dict[str, str]:
        return {role: str(name) for role, name in asdict(self).items() if name is not None}

    @cached_property
    def names(self) -> dict[str, str]:
        return {"question": "question", "form": "logical_form"} | self.given

    def count_in(self, header: Sequence[str]) -> int:
        """How many of the question and the form it has by name."""
        return sum(bool(_named(self.names[role], header)) for role in ("question", "form"))

    def locate(self, header: Sequence[str], place: str | None) -> dict[str, int]:
        found = {role: _position(name, role, header, place) for role, name in self.names.items()}
        if found["question"] == found["form"]:
            raise Fault(f"{excerpt(header[found['form']])} cannot be both question and form. Name two columns.", place)
        return found


def _named(name: str, header: Sequence[str]) -> list[int]:
    exact = [index for index, cell in enumerate(header) if cell == name]
    return exact or [index for index, cell in enumerate(header) if column_key(cell) == column_key(name)]


def _position(name: str, role: str, header: Sequence[str], place: str | None) -> int:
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
