"""When two questions, or two forms, count as the same one."""

import re
from itertools import groupby

from semparse_core.data.words import pieces, question_words
from semparse_core.logic.languages import LAMBDA, LANGUAGES


def question_key(question: str) -> str:
    """Ignores letter case, spacing and closing punctuation."""
    return " ".join(question_words(question)).casefold().rstrip(" .?!。؟")


def form_key(form: str, language: str) -> str:
    """Ignores what the language's `renamed_accuracy` does."""
    return LANGUAGES[language].key(form)


def template_key(question: str, form: str, language: str) -> str:
    """Also ignores entities: the arguments, quoted strings and numbers that the question spells out."""
    return LANGUAGES[language].template(masked_form(question, form, language))


def masked_form(question: str, form: str, language: str) -> str:
    rules, words = LANGUAGES[language], set(_parts(question, language))
    tokens, mask = rules.tokens(form), rules.masked_value

    def is_spelled(token: str) -> bool:
        parts = _parts(token if rules.literal(token) else token.partition(":")[0], language)
        return bool(parts) and not token.startswith("$") and words.issuperset(parts)

    both = zip(tokens, rules.value_positions(tokens), strict=True)
    masked = [mask if may_be_entity and is_spelled(token) else token for token, may_be_entity in both]
    # An entity of several tokens is one entity.
    joined = [kept for token, run in groupby(masked) for kept in ([token] if token == mask else run)]
    return rules.write(joined)


def _parts(text: str, language: str) -> list[str]:
    runs = re.findall(r"[^\W_]+", text.casefold())
    return runs if language == LAMBDA else [piece[0] for run in runs for piece in pieces(run)]
