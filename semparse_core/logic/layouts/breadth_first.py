"""Seq2Tree's order (Dong and Lapata 2016): a level is written with a mark for each subtree, and then its subtrees."""

from collections import deque
from collections.abc import Sequence

from semparse_core.logic.layouts.layout import NOWHERE, Frontier, Slot
from semparse_core.logic.tree import Tree

SUBTREE, CLOSE = "(", ")"
HEAD = "head"
_BARRED = {"root": (CLOSE,), HEAD: (SUBTREE, CLOSE), "next": ()}  # the actions that each field does not permit


class BreadthFirst:
    start: Frontier = (Slot(NOWHERE, "root"),)

    def actions(self, items: Sequence[Tree]) -> list[str]:
        actions, waiting = [], deque([items])
        while waiting:
            level = waiting.popleft()
            actions += [*(item if isinstance(item, str) else SUBTREE for item in level), CLOSE]
            waiting.extend(item for item in level if isinstance(item, tuple))
        return actions

    def items(self, actions: Sequence[str]) -> list[Tree]:
        # A later level holds only later subtrees, so reading backwards finds each one finished.
        finished: deque[Tree] = deque()
        level: list[Tree] = []
        for action in reversed(actions[:-1]):
            if action == CLOSE:
                finished.append(tuple(reversed(level)))
                level = []
            else:
                level.append(finished.popleft() if action == SUBTREE else action)
        return level[::-1]

    def fields(self, vocabulary: Sequence[str]) -> list[str]:
        return list(_BARRED)

    def permits(self, field: str, action: str) -> bool:
        return action not in _BARRED[field]

    def advance(self, frontier: Frontier, history: Sequence[str]) -> Frontier:
        step, action = len(history) - 1, history[-1]
        if action == CLOSE:
            return frontier[1:]
        advanced = (Slot(step, "next"), *frontier[1:])
        return (*advanced, Slot(step, HEAD)) if action == SUBTREE else advanced
