"""A command with its calls, and the words of it that give each value."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

from semparse_core.data.english import PREPOSITIONS
from semparse_core.logic.json_values import Call
from semparse_core.tools.mentions import Span, Wording
from semparse_core.tools.short_form import Filled, ShortForms

_LEADS = PREPOSITIONS | {"about", "called", "named", "titled", "until"}  # the words that a value's phrase starts with
ARTICLES = ("the", "my", "a", "an", "our")


@dataclass(frozen=True)
class Command:
    """A question, with any context, and its calls."""

    text: str
    calls: list[Call]
    filled: Sequence[Filled] = ()  # the values of the calls, in order. Only an example's are known
    wording: Wording = field(default=Wording(""), compare=False)

    @classmethod
    def read(cls, short_forms: ShortForms, text: str, short_form: str) -> Self | None:
        wording = Wording(text)
        read = short_forms.read(short_form, wording)
        return read and cls(str(text), *read, wording)


def phrase_around(wording: Wording, span: Span) -> Span | None:
    """Return a value's span with the preposition and article before it, if it has those and a phrase ends with it."""
    start = span.start - (span.start > 0 and wording.folded[span.start - 1] in ARTICLES)
    after = "".join(wording.folded[span.end : span.end + 1])
    is_whole = not after.isalnum() or after in _LEADS or after == "please"
    return (
        Span(start - 1, span.end)
        if start and wording.folded[start - 1] in _LEADS and is_whole and after != "'"
        else None
    )


def loose_words(command: Command) -> list[int]:
    """Return the place of each word of a question that gives no value."""
    used = {index for _, _, span in command.filled if span for index in range(span.start, span.end)}
    words = command.wording.folded[: command.wording.question_length]
    return [index for index, word in enumerate(words) if index not in used and word.isalpha()]


def is_flat(command: Command) -> bool:
    """Tell whether a command is one call without a context, whose arguments hold no objects or arrays."""
    arguments = command.calls[0].arguments if len(command.calls) == 1 else None
    has_context = command.wording.question_length < len(command.wording.pieces) - 1
    return (
        isinstance(arguments, dict)
        and not has_context
        and not any(isinstance(value, dict | list) for value in arguments.values())
    )
