"""The interface to a database that runs forms, and the answers that it gives."""

import threading
from abc import ABC, abstractmethod
from collections import OrderedDict
from collections.abc import Mapping
from dataclasses import dataclass

from semparse_core.logic.markers import restore_constants
from semparse_core.logic.row_comparison import Row, are_same_rows

_REMEMBERED_BYTES = 64 * 2**20
_BYTES_PER_OBJECT = 64


class NoAnswer(Exception):
    """The form is ill-formed, ill-typed, names something unknown, or is past a limit. The message says which."""


class UnknownName(NoAnswer):
    """The form names a table or a column that does not exist, or a column that several of its tables have."""


@dataclass(frozen=True)
class Answer:
    """The rows that running a form gives."""

    rows: list[Row]
    is_ordered: bool = False

    def is_matched_by(self, other: "Answer") -> bool:
        """Tell whether another answer has the same rows. Their order counts only if this answer is ordered."""
        return are_same_rows(self.rows, other.rows, self.is_ordered)


class Database(ABC):
    """Runs forms, and remembers its recent answers. A subclass supplies `run`."""

    def __init__(self) -> None:
        self._recent: OrderedDict[str, tuple[Answer | None, int]] = OrderedDict()
        self._recent_bytes = 0
        self._recent_lock = threading.Lock()

    @abstractmethod
    def run(self, form: str) -> Answer:
        """Run a form on the database as it is now, or raise NoAnswer. Raise Unavailable if it is out of reach."""

    def named(self, name: str | None) -> "Database":
        """Return the database of this name. Only a folder of databases has more than one."""
        return self

    def answer(self, form: str, entities: Mapping[str, str] | None = None) -> Answer | None:
        """Run a form, with `entities` in place of their markers, or reuse a recent answer. Return None if it fails."""
        form = restore_constants(form, entities) if entities else form
        with self._recent_lock:
            if form not in self._recent:
                self._remember(form)
            self._recent.move_to_end(form)
            return self._recent[form][0]

    def agrees(self, gold: str, form: str) -> bool:
        """Tell whether `form` gives an answer that `gold` asks for."""
        expected, found = self.answer(gold), self.answer(form)
        return expected is not None and found is not None and expected.is_matched_by(found)

    def finds_nothing(self, form: str) -> bool:
        """Tell whether a form runs and selects nothing, so that nonsense can match its answer by luck."""
        answer = self.answer(form)
        return answer is not None and not answer.rows

    def forget_answers(self) -> None:
        with self._recent_lock:
            self._recent.clear()
            self._recent_bytes = 0

    def _remember(self, form: str) -> None:
        """Run a form and keep its answer, dropping the least recently used ones that no longer fit."""
        try:
            answer = self.run(form)
        except NoAnswer:
            answer = None
        size = _size_in_bytes([(form,), *(answer.rows if answer else ())])
        self._recent_bytes += size
        while self._recent and self._recent_bytes > _REMEMBERED_BYTES:
            _, (_, dropped_size) = self._recent.popitem(last=False)
            self._recent_bytes -= dropped_size
        self._recent[form] = answer, size


def _size_in_bytes(rows: list[Row]) -> int:
    texts = sum(len(value) for row in rows for value in row if isinstance(value, str | bytes))
    return texts + _BYTES_PER_OBJECT * sum(len(row) + 1 for row in rows)
