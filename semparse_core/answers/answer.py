"""What running a form gives."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from semparse_core.data.anonymisation.markers import restore_constants

Row = tuple[Any, ...]
_REMEMBERED_FORMS = 4096


class NoAnswer(Exception):
    """The form is ill-formed, ill-typed, names something unknown, or is past a limit. The message says which."""


@dataclass(frozen=True)
class Answer:
    rows: list[Row]
    is_ordered: bool = False

    def is_matched_by(self, other: "Answer") -> bool:
        """Order counts only where this one has one. Numbers agree to nine digits."""
        ours, theirs = ([tuple(map(_comparable, row)) for row in answer.rows] for answer in (self, other))
        return ours == theirs if self.is_ordered else Counter(ours) == Counter(theirs)


class Database(ABC):
    def __init__(self) -> None:
        self._remembered = lru_cache(_REMEMBERED_FORMS)(self._attempt)

    @abstractmethod
    def run(self, form: str) -> Answer:
        """Raises NoAnswer."""

    def answer(self, form: str, entities: Mapping[str, str] | None = None) -> Answer | None:
        """With `entities` in place of their markers. None where it has no answer."""
        return self._remembered(restore_constants(form, entities) if entities else form)

    def _attempt(self, form: str) -> Answer | None:
        try:
            return self.run(form)
        except NoAnswer:
            return None


def _comparable(value: Any) -> Any:
    if isinstance(value, float) and not value.is_integer():
        return float(f"{value:.9g}")
    return value
