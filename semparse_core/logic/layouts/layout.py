"""How a structured decoder writes a form: as actions, each of which fills the first open slot."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from semparse_core.logic.tree import Tree

NOWHERE = -1


class Slot(NamedTuple):
    """A place in an unfinished form that an action has yet to fill."""

    parent: int  # the step that this one grows from
    field: str  # what is being chosen, which decides the actions allowed
    anchor: int = NOWHERE  # the step of the sketch that stands in for the last action


Frontier = tuple[Slot, ...]  # the open slots, the next one first


class Layout(Protocol):
    """An order in which to write a form as actions.

    An action that is not a token of the form holds a space, which no token does.
    """

    start: Frontier

    def actions(self, items: Sequence[Tree]) -> list[str]:
        """Return the actions that write a form, which is given as its top-level items."""

    def items(self, actions: Sequence[str]) -> list[Tree]:
        """Return the form that the actions write. This is the inverse of `actions`."""

    def fields(self, vocabulary: Sequence[str]) -> list[str]:
        """Return every field that a slot may have, given the actions that training has."""

    def permits(self, field: str, action: str) -> bool:
        """Tell whether this action may fill a slot with this field."""

    def advance(self, frontier: Frontier, history: Sequence[str]) -> Frontier:
        """Return the open slots once the last of `history` has filled the first. A whole form has none."""
