"""Tells the values in a form from the names in it, in any language, so that each can be rewritten by its own rule."""

import re
from collections.abc import Callable, Iterator

from semparse_core.logic.languages import LANGUAGES
from semparse_core.logic.languages.terms import FunctionCalls

# What may follow a number's digits: the .0 of a float, or a type as in 300:i.
SUFFIX = r"(?:\.0+)?(?::[A-Za-z]\w*)?"
_BARE_NAME = re.compile(r"(?<=[(,]) ?(?=[^(),]*[^\W\d_])([\w.-]+(?: [\w.-]+)+) ?(?=[),])")  # city(three rivers)


def value_pattern(value: str, then: str = "") -> str:
    """Return a pattern that matches this value, but not within a longer number, a name or a variable such as $1."""
    return rf"(?<![\w.$])(?<!\d[-:/]){re.escape(value)}{then}(?!\w|[-.:/]\d)"


def parts_of(form: str, language: str) -> Iterator[tuple[str, bool]]:
    """Cut a form into parts, and yield each with whether it is the text of a literal or of a name of several words."""
    end = 0
    for start, stop in _texts(form, language):
        yield form[end:start], False
        yield form[start:stop], True
        end = stop
    yield form[end:], False


def rewritten(form: str, language: str, in_text: Callable[[str], str], elsewhere: Callable[[str], str]) -> str:
    """Apply one function to the texts of a form, and another to the rest."""
    return "".join(in_text(part) if is_text else elsewhere(part) for part, is_text in parts_of(form, language))


def _texts(form: str, name: str) -> list[tuple[int, int]]:
    language, spans = LANGUAGES[name], []
    for token in language.lexer.finditer(form):
        if literal := language.literal(token[0]):
            start = token.start() + token[0].index(literal[1], len(literal[0]))
            spans.append((start, start + len(literal[1])))
    if isinstance(language, FunctionCalls):
        names = [name.span(1) for name in _BARE_NAME.finditer(form)]
        spans += [name for name in names if not any(start <= name[0] < end for start, end in spans)]
    return sorted(spans)
