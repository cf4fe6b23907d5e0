"""Keys that are equal where two questions, or two forms, count as the same."""

import re

from semparse_core.data.words import pieces, question_words
from semparse_core.logic.languages import LAMBDA, LANGUAGES


def question_key(question: str) -> str:
    """Return a key that ignores letter case, spacing and closing punctuation."""
    return " ".join(question_words(question)).casefold().rstrip(" .?!。؟")


def form_key(form: str, language: str) -> str:
    """Return a key that ignores what the language's `renamed_accuracy` ignores."""
    return LANGUAGES[language].key(form)


def template_key(question: str, form: str, language: str) -> str:
    """Return a key like `form_key` that also ignores the form's entities."""
    return LANGUAGES[language].template(masked_form(question, form, language))


def masked_form(question: str, form: str, language: str) -> str:
    """Mask a form's entities: the arguments, quoted strings and numbers that the question spells out."""
    rules = LANGUAGES[language]
    question_parts = set(_parts(question, language))

    def is_in_question(token: str) -> bool:
        quote, text = rules.literal(token) or ("", token.partition(":")[0])
        parts, is_variable = _parts(text, language), token.startswith("$") and not quote
        return bool(parts) and not is_variable and question_parts.issuperset(parts)

    tokens = rules.tokens(form)
    masked: list[str] = []
    for token, may_be_entity in zip(tokens, rules.value_positions(tokens), strict=True):
        written = rules.masked_value if may_be_entity and is_in_question(token) else token
        continues_entity = written == rules.masked_value and masked[-1:] == [written]
        if not continues_entity:  # an entity of several tokens is one entity
            masked.append(written)
    return rules.write(masked)


def _parts(text: str, language: str) -> list[str]:
    """Split a text into the case-folded pieces by which a form's token is looked for in a question."""
    runs = re.findall(r"[^\W_]+", text.casefold())
    return runs if language == LAMBDA else [piece[0] for run in runs for piece in pieces(run)]
