"""What orch needs to know of a language: its tokens, its literals, its trees, and which forms are the same."""

import re
from collections.abc import Hashable, Iterator, Sequence
from itertools import accumulate
from typing import ClassVar, TypeVar

from semparse_core.base.registry import Registry
from semparse_core.logic.canonical import sort_conjuncts
from semparse_core.logic.languages.sql_dialects import ENGINES
from semparse_core.logic.tree import Tree, write_tree

# An apostrophe inside a word, as in o'hare or what 's, opens or closes nothing.
QUOTED = r"""(?<!\w)'(?:[^'\\]|\\.|'')*+'(?!\w)|"(?:[^"\\]|\\.|"")*+\""""
SEQUENCE = "sequence:"  # the head of items that simply follow one another
_QUOTED = re.compile(QUOTED, re.DOTALL)
_TOKEN = rf"""{QUOTED}
    | [^\s(),;"'\[\]{{}}:]{{1,200}}:<[\w<>,*]{{1,200}}>   # a typed symbol, such as loc:<lo,<lo,t>>, stays whole
    | _?[=<>!]+(?::\w+)?
    | (?:[^\s(),;"'\[\]{{}}=<>!]|(?<=\w)'(?=\w))+
    | \S
"""


class Language:
    """A language of logical forms. This base class treats a form as plain tokens, and a subclass overrides the rest.

    A literal is one token, exactly as it was written, quotes included.
    """

    name: str = "tokens"
    comparison: str = "token for token"  # for reports: what `accuracy` compares
    # Matches each token. A match of the group `comment` is skipped.
    lexer: re.Pattern[str] = re.compile(_TOKEN, re.VERBOSE | re.DOTALL)
    backslash_escapes: bool = True  # whether a backslash escapes in a literal, and so is itself doubled
    doubles_quotes: bool = False  # whether a quote in a literal is doubled, if training does not show
    is_space_sensitive: bool = False  # whether a space between two tokens can make a form wrong
    constant_runs: ClassVar[bool] = True  # whether constants side by side in a tree may be one name
    masked_value: ClassVar[str] = "'\u25a1'"  # the token that stands for any value in a template
    transforms: ClassVar[tuple[str, ...]] = ()  # the names of those that every data set in this language uses

    def tokens(self, form: str) -> list[str]:
        return [token for _, token in self.spaced_tokens(form)]

    def write(self, tokens: Sequence[str]) -> str:
        """Join tokens into a form that has exactly these tokens."""
        return " ".join(tokens)

    def tree(self, tokens: Sequence[str]) -> "Tree | None":
        """Parse tokens into an atom, or a tuple of a head and its subtrees. Return None if they are ill-formed."""
        return None if "(" in tokens or ")" in tokens or not tokens else (SEQUENCE, *tokens)

    def tokens_of(self, tree: Tree) -> list[str]:
        """Return the tokens of a tree. This inverse of `tree` must take any tree, since a model may write any."""
        return [tree] if isinstance(tree, str) else [token for child in tree[1:] for token in self.tokens_of(child)]

    def canonical(self, form: str, renamed: bool) -> "Tree | None":
        """Return a tree that is equal for forms that mean the same, or None if the form is ill-formed.

        With `renamed`, it is also equal for forms that differ in the names of their variables.
        """
        tree = self.tree(self.tokens(form))
        return None if tree is None else sort_conjuncts(tree)

    def is_well_formed(self, form: str) -> bool:
        return self.tree(self.tokens(form)) is not None

    def proposed_for(self, forms: Sequence[str]) -> str:
        """Return the name of the language to propose for forms that look like this one's. It may be a dialect's."""
        return self.name

    def has_tokens(self, form: str, tokens: Sequence[str]) -> bool:
        """Return whether a form, as it is spaced, is read as these tokens."""
        return self.tokens(form) == list(tokens)

    def normalised(self, tokens: list[str]) -> list[str]:
        """Return the tokens that a model should learn in place of these."""
        return tokens

    def literal(self, token: str) -> tuple[str, str] | None:
        """Return a literal's quote and what stands between its quotes. Return None for any other token."""
        return (token[0], token[1:-1]) if _QUOTED.fullmatch(token) else None

    def value_positions(self, tokens: Sequence[str]) -> list[bool]:
        """Say for each token whether a name or a number from the question could stand there."""
        depths = accumulate((token == "(") - (token == ")") for token in tokens)
        return [
            self.literal(token) is not None or token[0].isdigit() or (depth > 0 and after != "(")
            for token, after, depth in zip(tokens, [*tokens[1:], ""], depths, strict=False)
        ]

    def template(self, masked_form: str) -> str:
        """Return the key of a form whose values are `masked_value`. A query split keeps equal ones in one part."""
        return self.key(masked_form)

    def key(self, form: str) -> str:
        """Return a text that is equal for forms that mean the same, whatever their variables are called."""
        canonical = self.canonical(form, renamed=True)
        return " ".join(self.tokens(form)) if canonical is None else write_tree(canonical)

    def fingerprint(self, form: str) -> Hashable:
        """Return a value that is quick to find, and equal wherever keys or templates are.

        A form that shares its fingerprint with no other needs no key.
        """
        return None

    def spaced_tokens(self, form: str) -> Iterator[tuple[bool, str]]:
        """Yield each token, after a flag that says whether anything stood between it and the one before."""
        end = None
        for found in self.lexer.finditer(form):
            if found.lastgroup != "comment":
                yield end is not None and found.start() > end, found[0]
                end = found.end()

    def tidied(self, form: str) -> str:
        """Put a form on one line, singly spaced except inside its literals."""
        if form == " ".join(form.split()):
            return form
        # Comments go, since one would swallow the lines that are joined to it.
        return "".join(f" {token}" if spaced else token for spaced, token in self.spaced_tokens(form))


_Language = TypeVar("_Language", bound=Language)
BUILT_IN_LANGUAGES = {
    "sexpr": "semparse_core.logic.languages.s_expressions",
    "sql": "semparse_core.sql.language",
    "prolog": "semparse_core.logic.languages.terms",
    "funql": "semparse_core.logic.languages.terms",
    "top": "semparse_core.logic.languages.top",
    "cogs": "semparse_core.corpora.cogs.language",
    "tokens": "semparse_core.logic.languages.language",
    "lambda": "semparse_core.logic.languages.s_expressions",
    **dict.fromkeys(ENGINES, "semparse_core.sql.dialects"),
}
LANGUAGES: Registry[Language] = Registry("language", BUILT_IN_LANGUAGES)


def register_language(language: type[_Language]) -> type[_Language]:
    """Register the decorated `Language`, so that data sets can use its `name`."""
    LANGUAGES.add(language.name, language(), language.__module__)
    return language


register_language(Language)
