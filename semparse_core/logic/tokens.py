"""The lexer of lambda calculus, and a rough one for forms whose language is not known."""

import re

_TOKEN = re.compile(
    r"""
      [^\s(),;"'\[\]{}:]{1,200}:<[\w<>,*]{1,200}>   # a typed symbol, such as loc:<lo,<lo,t>>, stays whole
    | [(),;"'\[\]{}]
    | _?[=<>!]+(?::\w+)?
    | [^\s(),;"'\[\]{}=<>!]+
    """,
    re.VERBOSE,
)


def form_tokens(form: str) -> list[str]:
    """Split at white space, and around brackets, separators, quotes and comparison signs."""
    return _TOKEN.findall(form)


def spaced_form_tokens(form: str) -> list[tuple[bool, str]]:
    """Return each token, after a flag that says whether white space came before it."""
    return [(match.start() > 0 and form[match.start() - 1].isspace(), match[0]) for match in _TOKEN.finditer(form)]
