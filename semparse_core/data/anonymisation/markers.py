"""Swaps constants and markers in a form, leaving every other character as it is."""

from collections.abc import Mapping

from semparse_core.base.errors import InputError
from semparse_core.logic.tokens import form_tokens


def restore_constants(form: str, entities: Mapping[str, str]) -> str:
    for start, end in reversed(_token_spans(form)):
        if form[start:end] in entities:
            form = form[:start] + entities[form[start:end]] + form[end:]
    return form


def hide_constants(form: str, entities: Mapping[str, str]) -> str:
    """The inverse of `restore_constants`. A constant counts only as a run of whole tokens."""
    for token in form_tokens(form):
        if token in entities:
            raise InputError(
                f"The form `{form}` holds `{token}`, which is also the marker for `{entities[token]}`. "
                "Give that entity's type another name in the lexicon."
            )
    hidden = form
    for marker, constant in sorted(entities.items(), key=lambda entity: -len(entity[1])):
        spans = _token_spans(hidden)
        ends = {end for _, end in spans}
        for start, _ in reversed(spans):
            end = start + len(constant)
            if end in ends and hidden.startswith(constant, start):
                attempt = hidden[:start] + marker + hidden[end:]
                # A marker can fuse with a neighbour that a quote or a bracket had kept apart.
                if restore_constants(attempt, entities) == form:
                    hidden = attempt
    return hidden


def _token_spans(form: str) -> list[tuple[int, int]]:
    spans = []
    end = 0
    for token in form_tokens(form):
        start = form.index(token, end)
        end = start + len(token)
        spans.append((start, end))
    return spans
