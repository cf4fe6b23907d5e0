"""What orch needs to know of a language: its tokens, its literals, its trees, and which forms are the same."""

import copy
import re
from collections.abc import Hashable, Iterator, Sequence
from functools import cache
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
    transforms: tuple[str, ...] = ()  # the names of those that every data set in this language uses
    unordered_heads: frozenset[str] = frozenset()  # whose children may come in any order, as those of and/or may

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
        return None if tree is None else self.sort_children(tree)

    def sort_children(self, tree: Tree) -> Tree:
        """Sort the children whose order has no meaning, at every depth."""
        return sort_conjuncts(tree, self.unordered_heads)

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
    "json": "semparse_core.logic.languages.json_forms",
    "cogs": "semparse_core.corpora.cogs.language",
    "tokens": "semparse_core.logic.languages.language",
    "lambda": "semparse_core.logic.languages.s_expressions",
    **dict.fromkeys(ENGINES, "semparse_core.sql.dialects"),
}
WITH_UNORDERED_HEADS = ("sexpr", "funql", "prolog")  # the languages in which a data set may name such heads
_WITH_UNORDERED = " with unordered "


def with_unordered(language: str, heads: Sequence[str]) -> str:
    """Return the name of a language in which these heads have unordered children, as in `sexpr with unordered ORDER`.

    The heads are part of the name, so that all that stores a language or compares two also covers them.
    """
    return language + _WITH_UNORDERED + " ".join(sorted(heads)) if heads else language


def base_language(language: str) -> str:
    """Return a language's name without its unordered heads."""
    return language.partition(_WITH_UNORDERED)[0]


class _Languages(Registry[Language]):
    """The registered languages, and those that `with_unordered` names."""

    def __contains__(self, name: str) -> bool:
        return super().__contains__(name) or base_language(name) in WITH_UNORDERED_HEADS

    def __getitem__(self, name: str) -> Language:
        return _with_unordered_heads(name) if _WITH_UNORDERED in name and name in self else super().__getitem__(name)

    def unknown(self, name: str) -> str:
        if not name.partition(" ")[2]:
            return super().unknown(name)
        return (
            f"'{name}' is not a language. To name heads whose children have no order, write "
            f"`LANGUAGE with unordered HEAD HEAD`, where LANGUAGE is one of {', '.join(WITH_UNORDERED_HEADS)}."
        )

    def module_of(self, name: str) -> str:
        return super().module_of(base_language(name))


@cache
def _with_unordered_heads(name: str) -> Language:
    base, _, listed = name.partition(_WITH_UNORDERED)
    heads = listed.replace(",", " ").split()
    language = copy.copy(LANGUAGES[base])
    language.unordered_heads = frozenset(heads)
    language.transforms = (*language.transforms, "child_order")
    language.comparison += f", and ignoring the order within {', '.join(heads)}"
    return language


LANGUAGES: Registry[Language] = _Languages("language", BUILT_IN_LANGUAGES)


def register_language(language: type[_Language]) -> type[_Language]:
    """Register the decorated `Language`, so that data sets can use its `name`."""
    LANGUAGES.add(language.name, language(), language.__module__)
    return language


register_language(Language)
