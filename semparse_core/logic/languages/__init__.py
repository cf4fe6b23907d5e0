"""The languages of logical forms.

Start with `language.py`, which has the interface and lists the built-in languages. `proposal.py` guesses the language
of data that states none.
"""

from semparse_core.logic.languages.language import BUILT_IN_LANGUAGES, LANGUAGES, Language, register_language
from semparse_core.logic.languages.s_expressions import LAMBDA

__all__ = ["BUILT_IN_LANGUAGES", "LAMBDA", "LANGUAGES", "Language", "register_language"]
