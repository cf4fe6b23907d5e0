"""Shows how a data set was read, since a wrong column or language would make every score meaningless."""

from semparse_core.data.examples import Dataset, pairs
from semparse_core.data.readers.source import printable
from semparse_core.logic.languages import LANGUAGES

_MAX_CHARACTERS = 300


def as_read(dataset: Dataset, is_stated: bool) -> str:
    """Describe a data set's language and first example. `is_stated` says whether the user named the language."""
    ((question, form),) = pairs(dataset.train[:1])
    origin = "" if is_stated else ", proposed from the forms (--language, or `language` in a study file, sets another)"
    return (
        f"Language: {dataset.language}{origin}. Forms are compared {LANGUAGES[dataset.language].comparison}.\n"
        f"The first example, as it was read:\n  question  {_shortened(question)}\n  form      {_shortened(form)}"
    )


def _shortened(text: str) -> str:
    return printable(text if len(text) <= _MAX_CHARACTERS else f"{text[:_MAX_CHARACTERS]}...")
