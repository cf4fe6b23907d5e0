"""Coarse-to-fine's order (Dong and Lapata 2018): a sketch, and then the sketch again with its details filled in.

The sketch of `( count $0 ( and ( river $0 ) ( > ( len $0 ) 9 ) ) )` is, in the paper's notation,
`(count#1 (and river@1 (> len@1 ? ) ) )`. Here those are `# count 1`, `# and 0`, `@ river 1`, `? `, and `) `.
"""

from collections.abc import Iterator, Sequence
from itertools import takewhile

from semparse_core.logic.canonical import bound_variable, operator
from semparse_core.logic.layouts.layout import NOWHERE, Frontier, Slot
from semparse_core.logic.tree import Tree

SKETCHED = "end of sketch"
_OPEN, _PREDICATE, _PLACEHOLDER, _CLOSE = "# ", "@ ", "? ", ") "
_BARRED = {"first": (SKETCHED, _CLOSE), "root": (_CLOSE,), "inside": (SKETCHED,)}  # actions, by field
SKETCH_FIELDS = tuple(_BARRED)
_DETAIL, _GIVEN = "detail", "given "
_STAYING = ("and", "or", "not", "<", ">", "=")  # heads that keep their bracket in the sketch, whatever is inside


class Sketch:
    start: Frontier = (Slot(NOWHERE, "first"),)

    def actions(self, items: Sequence[Tree]) -> list[str]:
        parts = [part for item in items for part in _parts(item)]
        detailed: list[str] = []
        for sketch, details in parts:
            detailed += details if sketch == _PLACEHOLDER else [sketch, *details]
        return [*(sketch for sketch, _ in parts), SKETCHED, *detailed]

    def items(self, actions: Sequence[str]) -> list[Tree]:
        end = actions.index(SKETCHED)
        details = (action for action in actions[end + 1 :] if " " not in action)
        stack: list[list[Tree]] = [[]]
        for action in actions[:end]:
            filled = [*action.split()[1:2], *(next(details) for _ in range(_detail_count(action)))]
            if action.startswith(_OPEN):
                stack.append([*filled])
            elif action == _CLOSE:
                closed = tuple(stack.pop())
                stack[-1].append(closed)
            else:
                stack[-1].append(filled[0] if action == _PLACEHOLDER else tuple(filled))
        return stack[0]

    def fields(self, vocabulary: Sequence[str]) -> list[str]:
        return [*SKETCH_FIELDS, _DETAIL, *(_GIVEN + action for action in vocabulary if " " in action)]

    def permits(self, field: str, action: str) -> bool:
        if field in SKETCH_FIELDS:
            return " " in action and action not in _BARRED[field]
        return " " not in action if field == _DETAIL else field == _GIVEN + action

    def advance(self, frontier: Frontier, history: Sequence[str]) -> Frontier:
        action = history[-1]
        if action == SKETCHED:
            return tuple(_detail_slots(history[:-1]))
        if frontier[0].field not in SKETCH_FIELDS or action == _CLOSE:
            return frontier[1:]
        if frontier == self.start:
            frontier = (Slot(NOWHERE, "root"),)
        return (Slot(len(history) - 1, "inside"), *frontier) if action.startswith(_OPEN) else frontier


def _parts(tree: Tree) -> Iterator[tuple[str, Sequence[str]]]:
    """Yield each action of a tree's sketch, with the atoms that the action leaves out."""
    if isinstance(tree, str):
        yield _PLACEHOLDER, [tree]
        return
    atoms = [str(atom) for atom in takewhile(lambda child: isinstance(child, str), tree[1:])]
    if len(atoms) == len(tree) - 1 and operator(tree) not in _STAYING:
        yield f"{_PREDICATE}{tree[0]} {len(atoms)}", atoms
        return
    bound = atoms if bound_variable(tree) else []
    yield f"{_OPEN}{tree[0]} {len(bound)}", bound
    for child in tree[1 + len(bound) :]:
        yield from _parts(child)
    yield _CLOSE, []


def _detail_count(action: str) -> int:
    """Return how many atoms an action of the sketch leaves out."""
    if action.startswith((_OPEN, _PREDICATE)):
        return int(action.split()[2])
    return 1 if action == _PLACEHOLDER else 0


def _detail_slots(sketch: Sequence[str]) -> list[Slot]:
    """Return the slots of the second pass, which repeats the sketch and fills in its details."""
    slots: list[Slot] = []
    parents, anchor = [NOWHERE], NOWHERE
    for place, action in enumerate(sketch):
        if action != _PLACEHOLDER:
            slots.append(Slot(parents[-1], _GIVEN + action, anchor))
            anchor = place
        if action.startswith((_OPEN, _PREDICATE)):
            parents.append(len(sketch) + len(slots))
        for _ in range(_detail_count(action)):
            slots.append(Slot(parents[-1], _DETAIL, anchor))
            anchor = NOWHERE
        if action.startswith((_PREDICATE, _CLOSE)):
            parents.pop()
    return slots
