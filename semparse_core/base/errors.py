"""The errors that users see as a message rather than as a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Something that the user supplied is wrong. The message names where, and the remedy."""


class OutOfMemory(InputError):
    """The model, or a step of its work, does not fit the device."""


class OverBudget(InputError):
    """A request was not sent, since the study's budget would not pay for it."""


class StateDoesNotFit(ValueError):
    """A saved training state is whole, but of a network of another shape."""


class Unavailable(Exception):
    """An outside service, such as a model hub or a database, is down for now. A run waits for it, and does not fail."""


def suggest(word: str, known: Iterable[str]) -> str:
    """Return a sentence that offers the nearest known word, or lists them all if none is near."""
    choices = sorted(known)
    close = get_close_matches(word.lower(), choices, n=1)
    return f"Did you mean '{close[0]}'?" if close else f"Choose from: {', '.join(choices)}."
