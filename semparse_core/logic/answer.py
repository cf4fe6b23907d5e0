"""The interface to a database that runs forms, and the answers that it gives."""

import threading
from abc import ABC, abstractmethod
from collections import OrderedDict
from collections.abc import Callable, Hashable, Mapping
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


class RecentAnswers:
    """The answers that forms have given, within a bound on memory. The least recently used are dropped first."""

    def __init__(self) -> None:
        self._answers: OrderedDict[Hashable, tuple[Answer | None, int]] = OrderedDict()  # each with its size
        self._bytes = 0
        self._lock = threading.Lock()

    def answer(self, owner: Hashable, form: str, run: Callable[[str], Answer]) -> Answer | None:
        """Return the answer that `run` has recently given for this owner's form, or else run it. None if it fails."""
        key = owner, form
        with self._lock:
            if key in self._answers:
                self._answers.move_to_end(key)
                return self._answers[key][0]
        try:
            answer = run(form)
        except NoAnswer:
            answer = None
        size = _size_in_bytes([(form,), *(answer.rows if answer else ())])
        with self._lock:
            if key not in self._answers:  # another thread may have run it meanwhile
                self._bytes += size
                while self._answers and self._bytes > _REMEMBERED_BYTES:
                    _, (_, dropped_size) = self._answers.popitem(last=False)
                    self._bytes -= dropped_size
                self._answers[key] = answer, size
        return answer


class Database(ABC):
    """Runs forms, and remembers its answers in `recent`, which several may share. A subclass supplies `run`."""

    def __init__(self, recent: RecentAnswers | None = None) -> None:
        self._recent = recent or RecentAnswers()
        self._owner = object()  # of its answers there

    @abstractmethod
    def run(self, form: str) -> Answer:
        """Run a form on the database as it is now, or raise NoAnswer. Raise Unavailable if it is out of reach."""

    def named(self, name: str | None) -> "Database":
        """Return the database of this name. Only a folder of databases has more than one."""
        return self

    def answer(self, form: str, entities: Mapping[str, str] | None = None) -> Answer | None:
        """Run a form, with `entities` in place of their markers, or reuse a recent answer. Return None if it fails."""
        form = restore_constants(form, entities) if entities else form
        return self._recent.answer(self._owner, form, self.run)

    def agrees(self, gold: str, form: str) -> bool:
        """Tell whether `form` gives an answer that `gold` asks for."""
        expected, found = self.answer(gold), self.answer(form)
        return expected is not None and found is not None and expected.is_matched_by(found)

    def finds_nothing(self, form: str) -> bool:
        """Tell whether a form runs and selects nothing, so that nonsense can match its answer by luck."""
        answer = self.answer(form)
        return answer is not None and not answer.rows

    def forget_answers(self) -> None:
        self._owner = object()


def _size_in_bytes(rows: list[Row]) -> int:
    texts = sum(len(value) for row in rows for value in row if isinstance(value, str | bytes))
    return texts + _BYTES_PER_OBJECT * sum(len(row) + 1 for row in rows)
