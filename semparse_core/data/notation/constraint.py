"""A rule for the forms of one question, which a transform gives a sequence model to keep to as it decodes."""

from collections.abc import Hashable, Mapping
from typing import Any, Protocol

END_OF_FORM = ""


class Constraint(Protocol):
    """An automaton over the tokens that `SpanNotation` gives a form, when it does not write it as a tree."""

    @property
    def start(self) -> Hashable: ...

    def following(self, state: Any) -> Mapping[str | int, Hashable]:
        """Return the state after each token that may come next.

        A number stands for copying the question's piece at that place, and `END_OF_FORM` for stopping.
        """


class Constrained(str):
    """The text that a family reads, with the constraint on its forms. A family may take it for plain text."""

    constraint: Constraint
