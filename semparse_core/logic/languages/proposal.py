"""Proposes a language for examples that state none."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import cast

from semparse_core.logic.languages import JSON, LANGUAGES
from semparse_core.logic.languages.language import SEQUENCE
from semparse_core.logic.languages.terms import Prolog

_SAMPLE = 300
# SQL is recognised by its opening alone, since importing sqlglot would slow every check of data in another language.
_SQL = re.compile(
    r"(?is)(\s|\(|--[^\n]*\n|/\*.*?\*/)*+(select\b.*\bfrom\b|with\b.*\bselect\b|insert\s+into\b|update\b.*\bset\b|delete\s+from\b"
    r"|(?-i:FROM)\s.*\b(?-i:SELECT|WHERE|LIMIT)\b)"
)
# A variable that is the position of a word, as in `( x _ 1`.
_POSITION = re.compile(r"\( ?x ?_ ?\d")
_TOP = re.compile(r"(?i)\s*\[(in|sl)[:_]")


def looks_like_sql(form: str) -> bool:
    return _SQL.match(form) is not None


def proposed_language(forms: Sequence[str]) -> str:
    """Return the language of most of the forms, or `tokens`. A form of one token fits any, and so has no vote."""
    sample = [form for form in forms[:: max(1, len(forms) // _SAMPLE)] if re.search(r"[\s(\[{]", form.strip())]
    votes = Counter(map(_language_of, sample))
    if 3 * votes["prolog"] > votes["funql"]:  # Prolog without variables looks like function calls
        votes["prolog"] += votes.pop("funql", 0)
    language = next((name for name, count in votes.items() if 2 * count > len(sample)), "tokens")
    return LANGUAGES[language].proposed_for(sample)


def _language_of(form: str) -> str:
    if form.lstrip().startswith(("{", "[")) and LANGUAGES[JSON].is_well_formed(form):
        return JSON
    if _TOP.match(form):
        return "top"
    if _POSITION.search(form) and LANGUAGES["cogs"].is_well_formed(form):
        return "cogs"
    if looks_like_sql(form) and not re.match(r"\s*\(\s*\w+\s*\(", form):
        return "sql"
    prolog, calls, sexpr = cast(Prolog, LANGUAGES["prolog"]), LANGUAGES["funql"], LANGUAGES["sexpr"]
    tokens = prolog.tokens(form)
    if form.lstrip().startswith("(") and "," not in tokens:
        return "sexpr" if sexpr.canonical(form, renamed=False) else "tokens"
    # A capitalised name that occurs once may as well be a constant, whose spelling must count.
    uses = Counter(token for token, is_variable in zip(tokens, prolog.variables(tokens), strict=True) if is_variable)
    term = prolog.tree(tokens)
    if max(uses.values(), default=0) > 1 and isinstance(term, tuple) and term[0] != SEQUENCE and "$" not in form:
        return "prolog"
    if form.lstrip().startswith("("):
        return "sexpr" if sexpr.canonical(form, renamed=False) else "tokens"
    call = calls.tree(calls.tokens(form))
    return "funql" if isinstance(call, tuple) and call[0] != SEQUENCE else "tokens"
