"""The languages of logical forms. `language.py` has the interface, and lists the built-in ones."""

from semparse_core.logic.languages.language import BUILT_IN_LANGUAGES, LANGUAGES, Language, register_language
from semparse_core.logic.languages.s_expressions import LAMBDA

__all__ = ["BUILT_IN_LANGUAGES", "LAMBDA", "LANGUAGES", "Language", "register_language"]
