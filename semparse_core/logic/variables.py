"""Names variables by their roles, for languages in which no binder gives them an order."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping

from semparse_core.logic.tree import Tree, replaced, write_tree

_MOST_WORK = 200_000  # in tokens written; past it, order of appearance decides among variables that are still alike


def with_canonical_variables(tree: Tree, variables: Collection[str], in_order: Callable[[Tree], Tree]) -> Tree:
    """Return `in_order(tree)`, under names that depend neither on the old ones nor on the order of conjuncts.

    This is colour refinement: all variables start with one colour, and each round separates those whose places in the
    coloured tree differ. The renaming is always one to one, so different forms never become equal.
    """
    tokens = write_tree(tree).split(" ")
    names = sorted(variables, key=lambda name: tokens.index(name) if name in tokens else -1)

    def named(colours: Mapping[str, object]) -> Tree:
        # No token holds a space outside quotes, so these names are new.
        return in_order(replaced(tree, {name: f"$ {colour}" for name, colour in colours.items()}))

    colours = dict.fromkeys(names, 0)
    rounds_left = _MOST_WORK // max(1, len(names) * len(tokens))
    while (colour_count := len(set(colours.values()))) < len(names):
        if not rounds_left:
            return named({name: (colours[name], number) for number, name in enumerate(names)})
        rounds_left -= 1
        roles = {name: (colours[name], write_tree(named({**colours, name: "this"}))) for name in names}
        uses = Counter(roles.values())
        if len(uses) == colour_count:  # the rest are alike, so any of the first kind may go first
            tied_role = min(role for role, count in uses.items() if count > 1)
            first = next(name for name in names if roles[name] == tied_role)
            roles[first] = (colours[first], "")
        ranks = sorted(set(roles.values()))
        colours = {name: ranks.index(role) for name, role in roles.items()}
    return named(colours)
