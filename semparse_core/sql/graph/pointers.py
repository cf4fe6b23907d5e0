"""The tokens of a pointer form, and its text. `pointer_form.py` says what they mean."""

import re
from collections.abc import Sequence
from typing import Literal, NamedTuple, TypeGuard, cast

PointerKind = Literal["word", "item", "value"]

# These have the shape of no SQL token.
SPAN = "<span>"  # comes before pointers at the first and last of the words to copy
VIA = "<via>"  # comes before the tables and join conditions that the rest of a SELECT does not imply
NAME_ALONE = "<name>"  # comes before a column that is written without its table

_SEPARATOR = "\x1f"  # since a token can hold spaces
_POINTER = re.compile(r"<(word|item|value) (\d+)>")


class Pointer(NamedTuple):
    """A word of the question, an item of the schema or a suggested value, by its number."""

    kind: PointerKind
    number: int


Token = str | Pointer


def is_pointer(token: object, kind: PointerKind) -> TypeGuard[Pointer]:
    return isinstance(token, Pointer) and token.kind == kind


def is_item(token: object) -> TypeGuard[Pointer]:
    return is_pointer(token, "item")


def form_text(tokens: Sequence[Token]) -> str:
    return _SEPARATOR.join(token if isinstance(token, str) else f"<{token.kind} {token.number}>" for token in tokens)


def form_tokens(text: str) -> list[Token]:
    matches = ((token, _POINTER.fullmatch(token)) for token in text.split(_SEPARATOR) if token)
    return [Pointer(cast(PointerKind, match[1]), int(match[2])) if match else token for token, match in matches]
