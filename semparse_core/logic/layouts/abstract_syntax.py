"""Lambda calculus as typed constructors, written depth first, after Rabinovich et al. (2017)."""

from collections.abc import Iterator, Sequence

from semparse_core.logic.layouts.layout import NOWHERE, Frontier, Slot
from semparse_core.logic.tree import Tree

EXPRESSION, LIST = "expression", "list"
FIRST_GATE, LATER_GATE = ".first", ".later"  # a list asks before each element whether there is one
_MORE, _STOP = f"{LIST} more", f"{LIST} stop"
_COMPARISONS = ("<", ">", "=")

# The constructors that a head names, with the types of their fields. Any other bracket is an application.
_NAMED = {
    "lambda": ("variable", "type", EXPRESSION),
    **dict.fromkeys(("exists", "count", "the", "min", "max"), ("variable", EXPRESSION)),
    **dict.fromkeys(("argmax", "argmin", "sum"), ("variable", EXPRESSION, EXPRESSION)),
    **dict.fromkeys(("and", "or"), (LIST,)),
    "not": (EXPRESSION,),
}
_CONSTRUCTORS = {
    **_NAMED,
    "Compare": ("comparison", EXPRESSION, EXPRESSION),
    "Apply": ("predicate", LIST),
    "Literal": ("literal",),
    "Form": (EXPRESSION, LIST),  # one tree, or a name of several tokens
}


def _field_types() -> dict[str, str]:
    """Return the type of each constructor's fields. A list has three: its element, and its two gates."""
    types: dict[str, str] = {}
    for name, kinds in _CONSTRUCTORS.items():
        for place, kind in enumerate(kinds):
            field = f"{name}.{place}"
            if kind == LIST:
                types |= {field: EXPRESSION, field + FIRST_GATE: LIST, field + LATER_GATE: LIST}
            else:
                types[field] = kind
    return types


_TYPES = _field_types()


def primitive_value(action: str) -> str | None:
    """Return the token that an action writes, or None if the action only builds structure."""
    kind, _, value = action.partition(" ")
    return None if kind in (EXPRESSION, LIST) else value


def _slots(constructor: str, step: int) -> Frontier:
    """Return the slots that a constructor opens at this step."""
    kinds = _CONSTRUCTORS[constructor]
    gates = (FIRST_GATE if kind == LIST else "" for kind in kinds)
    return tuple(Slot(step, f"{constructor}.{place}{gate}") for place, gate in enumerate(gates))


class AbstractSyntax:
    start = _slots("Form", NOWHERE)

    def actions(self, items: Sequence[Tree]) -> list[str]:
        return list(_write_fields("Form", items))

    def items(self, actions: Sequence[str]) -> list[Tree]:
        return _read_fields("Form", iter(actions))

    def fields(self, vocabulary: Sequence[str]) -> list[str]:
        return list(_TYPES)

    def permits(self, field: str, action: str) -> bool:
        return action.partition(" ")[0] == _TYPES[field]

    def advance(self, frontier: Frontier, history: Sequence[str]) -> Frontier:
        step, filled, rest = len(history) - 1, frontier[0], frontier[1:]
        kind, _, value = history[-1].partition(" ")
        if kind == EXPRESSION:
            return _slots(value, step) + rest
        if history[-1] == _MORE:
            field = filled.field.rpartition(".")[0]
            return (Slot(step, field), Slot(step, field + LATER_GATE), *rest)
        # A constructor's later fields grow from its primitive ones, so that they know the variable or the predicate.
        return tuple(slot._replace(parent=step) if slot.parent == filled.parent else slot for slot in rest)


def _constructor(tree: Tree) -> tuple[str, Sequence[Tree]]:
    """Return the constructor that fits a tree, and the values of its fields."""
    if isinstance(tree, str):
        return "Literal", [tree]
    head = str(tree[0])
    name, values = ("Compare", tree) if head in _COMPARISONS else (head, tree[1:])
    if head in _NAMED or head in _COMPARISONS:
        kinds = _CONSTRUCTORS[name]
        typed = zip(kinds, values, strict=False)
        types_fit = all(kind == EXPRESSION or isinstance(value, str) for kind, value in typed)
        if kinds == (LIST,) or (len(kinds) == len(values) and types_fit):
            return name, values
    return "Apply", tree


def _write_expression(tree: Tree) -> Iterator[str]:
    name, values = _constructor(tree)
    yield f"{EXPRESSION} {name}"
    yield from _write_fields(name, values)


def _write_fields(name: str, values: Sequence[Tree]) -> Iterator[str]:
    for place, kind in enumerate(_CONSTRUCTORS[name]):
        if kind == LIST:
            for value in values[place:]:
                yield _MORE
                yield from _write_expression(value)
            yield _STOP
        elif kind == EXPRESSION:
            yield from _write_expression(values[place])
        else:
            yield f"{kind} {values[place]}"


def _read_expression(actions: Iterator[str]) -> Tree:
    name = next(actions).partition(" ")[2]
    values = _read_fields(name, actions)
    if name == "Literal":
        return values[0]
    return (name, *values) if name in _NAMED else tuple(values)


def _read_fields(name: str, actions: Iterator[str]) -> list[Tree]:
    values: list[Tree] = []
    for kind in _CONSTRUCTORS[name]:
        if kind == LIST:
            while next(actions) == _MORE:
                values.append(_read_expression(actions))
        else:
            values.append(_read_expression(actions) if kind == EXPRESSION else next(actions).partition(" ")[2])
    return values
