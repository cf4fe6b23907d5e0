"""TOP's brackets (Gupta et al. 2018): `[IN:GET_WEATHER weather in [SL:LOCATION Boston ] ]`."""

import re
from collections.abc import Iterator, Sequence

from semparse_core.logic.languages.language import Language, register_language
from semparse_core.logic.tree import MAX_DEPTH, Tree, write_tree

_SLOT = "[SL"


@register_language
class Top(Language):
    """Intents and slots in square brackets. The words between two brackets are one literal, with no quotes."""

    name = "top"
    comparison = "as trees, with slots in any order where their intent holds no words"
    lexer = re.compile(r"\[[^\s\[\]]*|\]|[^\s\[\]]+(?:\s+[^\s\[\]]+)*")
    constant_runs = False
    masked_value = "\u25a1"
    transforms = ("slot_spans",)

    def spaced_tokens(self, form: str) -> Iterator[tuple[bool, str]]:
        return super().spaced_tokens(" ".join(form.split()))  # white space only divides its words

    def tree(self, tokens: Sequence[str]) -> "Tree | None":
        stack: list[list[Tree]] = [[]]
        for token in tokens:
            if token.startswith("["):
                stack.append([token])
            elif token != "]":
                stack[-1].append(token)
            elif len(stack) > 1:
                closed = tuple(stack.pop())
                stack[-1].append(closed)
            else:
                return None
            if len(stack) > MAX_DEPTH + 1:
                return None
        is_one_bracket = len(stack) == len(stack[0]) == 1 and isinstance(stack[0][0], tuple)
        return stack[0][0] if is_one_bracket else None

    def tokens_of(self, tree: Tree) -> list[str]:
        return [tree] if isinstance(tree, str) else [str(tree[0]), *super().tokens_of(tree), "]"]

    def canonical(self, form: str, renamed: bool) -> "Tree | None":
        tree = self.tree(self.tokens(form))
        return None if tree is None else _with_slots_sorted(tree)

    def literal(self, token: str) -> tuple[str, str] | None:
        return None if token.startswith(("[", "]")) else ("", token)

    def value_positions(self, tokens: Sequence[str]) -> list[bool]:
        neighbours = zip(["", *tokens], tokens, [*tokens[1:], ""], strict=False)
        return [
            before.upper().startswith(_SLOT) and after == "]" and self.literal(token) is not None
            for before, token, after in neighbours
        ]

    def template(self, masked_form: str) -> str:
        """Return the key of the skeleton of intents and slots."""
        return self.key(self.write([token for token in self.tokens(masked_form) if not self.literal(token)]))


def _with_slots_sorted(tree: Tree) -> Tree:
    if isinstance(tree, str):
        return tree
    children = [_with_slots_sorted(child) for child in tree[1:]]
    if all(isinstance(child, tuple) and str(child[0]).upper().startswith(_SLOT) for child in children):
        children.sort(key=write_tree)
    return (tree[0], *children)
