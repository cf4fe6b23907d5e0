"""The flat forms of COGS (Kim and Linzen 2020): `* cat ( x _ 1 ) ; run . agent ( x _ 2 , x _ 1 )`.

A variable is the place of a word in the question. In a tree, a conjunct is its role, its word and its arguments.
"""

import re
from collections.abc import Sequence

from semparse_core.logic.languages.language import Language, register_language
from semparse_core.logic.tree import MAX_DEPTH, Tree, write_tree

COGS = "cogs"
ALL, DEFINITE, NO_ROLE, _LAMBDA = "all", "*", ".", "LAMBDA"
POSITION = re.compile(r"x_(\d{1,6})")

_WORD = r"[^\W_]+(?:['-][^\W_]+)*"
_ARGUMENT = rf"(?:x _ \d{{1,6}}|{_WORD}|\?)"
_CONJUNCT = re.compile(rf"({_WORD})((?: \. {_WORD})*) \( ({_ARGUMENT}(?: , {_ARGUMENT})*) \)")
_BINDER = re.compile(rf"{_LAMBDA} ({_WORD}) \. ")


@register_language
class Cogs(Language):
    name = COGS
    comparison = "token for token"
    lexer = re.compile(rf"{_WORD}|\S")
    constant_runs = False
    masked_value = "value"
    transforms = ("positions",)

    def tree(self, tokens: Sequence[str]) -> "Tree | None":
        if len(tokens) == 1:
            return tokens[0] if re.fullmatch(_WORD, tokens[0]) else None
        text, variables = " ".join(tokens), []
        while binder := _BINDER.match(text):
            text = text[binder.end() :]
            variables.append(binder[1])
        *definites, rest = text.split(" ; ")
        described = [_conjunct(definite[2:]) if definite.startswith("* ") else None for definite in definites]
        conjuncts = list(map(_conjunct, rest.split(" AND ")))
        if None in described or None in conjuncts or len(variables) >= MAX_DEPTH // 2:
            return None
        marked = [(DEFINITE, description) for description in filter(None, described)]
        tree: Tree = (ALL, *marked, *filter(None, conjuncts))
        for variable in reversed(variables):
            tree = (_LAMBDA, variable, tree)
        return tree

    def tokens_of(self, tree: Tree) -> list[str]:
        if isinstance(tree, str):
            return self.tokens(tree)
        head, parts = str(tree[0]), list(map(self.tokens_of, tree[1:]))
        if head == _LAMBDA:
            return [head, *(token for part in parts[:1] for token in part), ".", *_joined(parts[1:], "AND")]
        if head == DEFINITE:
            return [head, *_joined(parts, "AND"), ";"]
        if head == ALL:
            return _joined(parts, "AND")
        role = [] if head == NO_ROLE else self.tokens(head)
        return [*_joined(parts[:1], ""), *role, "(", *_joined(parts[1:], ","), ")"]

    def canonical(self, form: str, renamed: bool) -> "Tree | None":
        """Return the form's tree. The official metric is the exact sequence, so only `renamed` sorts the conjuncts."""
        tree = self.tree(self.tokens(form))
        if renamed and isinstance(tree, tuple) and tree[0] == ALL:
            return (ALL, *sorted(tree[1:], key=write_tree))
        return tree

    def literal(self, token: str) -> None:
        return None

    def value_positions(self, tokens: Sequence[str]) -> list[bool]:
        neighbours = zip(["", *tokens], tokens, strict=False)
        return [
            token[0].isalpha() and token not in ("x", "AND", _LAMBDA) and before != "." for before, token in neighbours
        ]


def _conjunct(text: str) -> "Tree | None":
    """Parse `run . agent ( x _ 2 , x _ 1 )` into its role, its word and its arguments."""
    if not (found := _CONJUNCT.fullmatch(text)):
        return None
    return (found[2].replace(" ", "") or NO_ROLE, found[1], *found[3].replace(" ", "").split(","))


def _joined(parts: Sequence[list[str]], separator: str) -> list[str]:
    """Join lists of tokens with a separator, which is left out after a `;`."""
    tokens: list[str] = []
    for part in parts:
        tokens += [separator, *part] if tokens and tokens[-1] != ";" else part
    return tokens
