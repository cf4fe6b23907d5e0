"""The languages of logical forms.

Start with `language.py`, which has the interface and lists the built-in languages. `proposal.py` guesses the language
of data that states none, and `sql_dialects.py` names the languages that are SQL.
"""

from semparse_core.logic.languages.json_forms import JSON
from semparse_core.logic.languages.language import (
    BUILT_IN_LANGUAGES,
    LANGUAGES,
    Language,
    base_language,
    register_language,
)
from semparse_core.logic.languages.s_expressions import LAMBDA
from semparse_core.logic.languages.sql_dialects import ENGINES, is_sql, language_of_dialect

__all__ = [
    "BUILT_IN_LANGUAGES",
    "ENGINES",
    "JSON",
    "LAMBDA",
    "LANGUAGES",
    "Language",
    "base_language",
    "is_sql",
    "language_of_dialect",
    "register_language",
]
