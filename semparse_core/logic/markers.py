"""Swaps constants and markers in a form, leaving every other character as it is."""

import re
from collections.abc import Mapping

from semparse_core.base.errors import InputError
from semparse_core.logic.languages import LAMBDA, LANGUAGES
from semparse_core.logic.tokens import form_tokens


def restore_constants(form: str, entities: Mapping[str, str], language: str = LAMBDA) -> str:
    """Replace each marker in a form by its constant. In a literal, the constant is escaped so that it stays text."""
    if not entities:
        return form
    quotes = _quotes_by_position(form, language)
    for start, end in reversed(_token_spans(form)):
        if form[start:end] in entities:
            form = form[:start] + _spelt(entities[form[start:end]], quotes.get(start), language) + form[end:]
    return form


def hide_constants(form: str, entities: Mapping[str, str], language: str = LAMBDA) -> str:
    """Replace each constant in a form by its marker. A constant counts only as a run of whole tokens."""
    for token in form_tokens(form):
        if token in entities:
            raise InputError(
                f"The form `{form}` holds `{token}`, which is also the marker for `{entities[token]}`. "
                "Give that entity's type another name in the lexicon."
            )
    hidden = form
    for marker, constant in sorted(entities.items(), key=lambda entity: -len(entity[1])):
        spans = _token_spans(hidden)
        ends, quotes = {end for _, end in spans}, _quotes_by_position(hidden, language)
        for start, _ in reversed(spans):
            spelt = _spelt(constant, quotes.get(start), language)
            end = start + len(spelt)
            if end in ends and hidden.startswith(spelt, start):
                attempt = hidden[:start] + marker + hidden[end:]
                # A marker can fuse with a neighbour that a quote or a bracket had kept apart.
                if restore_constants(attempt, entities, language) == form:
                    hidden = attempt
    return hidden


def _quotes_by_position(form: str, language: str) -> dict[int, str]:
    """Map the position of each character inside a literal to that literal's quote."""
    rules = LANGUAGES[language]
    quotes = {}
    for token in rules.lexer.finditer(form):
        if literal := rules.literal(token[0]):
            quotes.update(dict.fromkeys(range(token.start() + 1, token.end() - 1), literal[0]))
    return quotes


def _spelt(constant: str, quote: str | None, language: str) -> str:
    """Escape a constant for a literal with this quote. One that the lexicon gives already escaped stays as it is."""
    if quote is None:
        return constant
    rules = LANGUAGES[language]
    unescaped = re.sub(r"\\.", "", constant) if rules.backslash_escapes else constant
    if quote not in unescaped.replace(2 * quote, "") and not (rules.backslash_escapes and "\\" in unescaped):
        return constant
    text = constant.replace("\\", "\\\\") if rules.backslash_escapes else constant
    return text.replace(quote, 2 * quote if rules.doubles_quotes else f"\\{quote}")


def _token_spans(form: str) -> list[tuple[int, int]]:
    spans = []
    end = 0
    for token in form_tokens(form):
        start = form.index(token, end)
        end = start + len(token)
        spans.append((start, end))
    return spans
