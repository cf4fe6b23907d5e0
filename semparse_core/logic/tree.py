"""Logical forms as s-expression trees."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TypeAlias

from semparse_core.base.errors import InputError
from semparse_core.logic.tokens import form_tokens

Tree: TypeAlias = "str | tuple[Tree, ...]"

# Far above real forms, and low enough for the recursive functions over trees.
MAX_DEPTH = 100


def read_tree(tokens: Sequence[str]) -> "Tree | None":
    """Return the one tree that the tokens spell, or None if they spell anything else."""
    stack: list[list[Tree]] = [[]]
    for token in tokens:
        if token == "(":
            if len(stack) > MAX_DEPTH:
                return None
            stack.append([])
        elif token == ")":
            if len(stack) == 1:
                return None
            children = stack.pop()
            stack[-1].append(tuple(children))
        else:
            stack[-1].append(token)
    return stack[0][0] if len(stack) == 1 and len(stack[0]) == 1 else None


def read_forms(
    forms: Iterable[str], purpose: str, tokenise: Callable[[str], list[str]] = form_tokens
) -> list[tuple[Tree, ...]]:
    """Read each training form as its items: one tree whose every bracket starts with a head, or atoms alone.

    Raise InputError for any other form. `purpose` names the setting that needs trees.
    """
    read = []
    for row, form in enumerate(forms, 1):
        items = read_tree(["(", *tokenise(form), ")"])
        nodes = list(subtrees(items))[1:] if items else []
        if not items or (nodes and len(items) > 1) or not all(node and isinstance(node[0], str) for node in nodes):
            raise InputError(
                f"{purpose} needs forms like ( head argument ... ), and training example {row} is not one: "
                f"{form[:80]}. Correct the form, or change that setting."
            )
        read.append(tuple(items))
    return read


def subtrees(tree: Tree) -> Iterator[tuple[Tree, ...]]:
    """Yield every bracket of a tree, outermost first."""
    if isinstance(tree, tuple):
        yield tree
        for child in tree:
            yield from subtrees(child)


def atoms(tree: Tree) -> Iterator[str]:
    """Yield a tree's heads and leaves, in the order in which they are written."""
    if isinstance(tree, str):
        yield tree
    else:
        for child in tree:
            yield from atoms(child)


def is_constant(tree: Tree) -> bool:
    return isinstance(tree, str) and not tree.startswith("$")


def write_tree(tree: Tree) -> str:
    if isinstance(tree, str):
        return tree
    return " ".join(["(", *map(write_tree, tree), ")"])


def tree_tokens(tree: Tree) -> list[str]:
    """Return the tokens that spell a tree. This is the inverse of `read_tree`."""
    return [tree] if isinstance(tree, str) else ["(", *(token for child in tree for token in tree_tokens(child)), ")"]


def replaced(tree: Tree, atoms: Mapping[str, Tree]) -> Tree:
    """Replace a tree's atoms by what `atoms` maps them to."""
    return atoms.get(tree, tree) if isinstance(tree, str) else tuple(replaced(child, atoms) for child in tree)
