"""The languages of forms. Importing this registers the built-in ones."""

import semparse_core.logic.languages.sql
import semparse_core.logic.languages.terms
import semparse_core.logic.languages.top  # noqa: F401
from semparse_core.logic.languages.cogs import COGS
from semparse_core.logic.languages.language import LANGUAGES, Language, register_language
from semparse_core.logic.languages.s_expressions import LAMBDA

BUILT_IN_LANGUAGES = ("sexpr", "sql", "prolog", "funql", "top", COGS, "tokens", LAMBDA)

__all__ = ["BUILT_IN_LANGUAGES", "COGS", "LAMBDA", "LANGUAGES", "Language", "register_language"]
