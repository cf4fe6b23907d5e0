"""Canonical trees, so that forms which differ only in conjunct order or variable names compare equal."""

from collections.abc import Callable, Container
from itertools import count

from semparse_core.logic.tree import Tree, write_tree

_UNORDERED = {"and", "or"}
_BINDERS = {"lambda", "exists", "forall", "argmax", "argmin", "count", "sum", "the", "max", "min"}


def sort_conjuncts(tree: Tree, unordered_heads: Container[str] = ()) -> Tree:
    """Sort the children of `and`, `or` and the given heads, at every depth."""
    if isinstance(tree, str):
        return tree
    children = [sort_conjuncts(child, unordered_heads) for child in tree]
    if operator(tree) in _UNORDERED or (tree and tree[0] in unordered_heads):
        children[1:] = sorted(children[1:], key=write_tree)
    return tuple(children)


def rename_variables(tree: Tree) -> Tree:
    """Name each bound variable after its binder's depth, which no reordering of conjuncts changes."""
    # No token holds a space, so the new name cannot capture a free variable.
    return _rename(tree, {}, 0, "$ {}".format)


def number_variables(tree: Tree, first: int = 0) -> Tree:
    """Name the bound variables $0, $1 and so on, in the order of their binders."""
    numbers = count(first)
    return _rename(tree, {}, 0, lambda _: f"${next(numbers)}")


def operator(tree: Tree) -> str | None:
    """Return a tree's head without the decoration of other spellings: `_and` and `and:<t*,t>` are both `and`."""
    head = tree[0] if tree and isinstance(tree, tuple) else None
    return head.partition(":")[0].removeprefix("_") if isinstance(head, str) else None


def is_unordered(head: str) -> bool:
    return operator((head,)) in _UNORDERED


def variable_name(tree: Tree) -> str | None:
    """Return a variable's name without its type, as `$0` for `$0:e`. Return None for anything else."""
    return tree.partition(":")[0] if isinstance(tree, str) and tree.startswith("$") else None


def bound_variable(tree: Tree) -> str | None:
    """Return the variable that the tree's head binds, if it binds one."""
    return variable_name(tree[1]) if operator(tree) in _BINDERS and len(tree) > 2 else None


def _rename(tree: Tree, scope: dict[str, str], depth: int, new_name: Callable[[int], str]) -> Tree:
    if isinstance(tree, str):
        name, colon, kind = tree.partition(":")
        return scope.get(name, name) + colon + kind
    if variable := bound_variable(tree):
        scope = {**scope, variable: new_name(depth)}
        depth += 1
    return tuple(_rename(child, scope, depth, new_name) for child in tree)
