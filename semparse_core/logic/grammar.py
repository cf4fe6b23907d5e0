"""Which token may come next in a form: brackets, arities and variable scope, learned from training forms.

Arguments have no types: `( area texas )` must be possible where training has only `( area $0 )`.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import asdict, dataclass, field
from itertools import groupby
from typing import Any, NamedTuple

from semparse_core.logic.canonical import is_unordered, variable_name
from semparse_core.logic.tree import Tree, is_constant, subtrees

_TOP = ""  # the head of the whole form
_MOST_WITH_FREE_VARIABLES = 0.05  # as a share of the forms. Past it, they are no typos, and scope is no rule


class Arity(NamedTuple):
    """How many children a head takes.

    A run of constants, such as `new york`, may be one argument or several. So it counts as several items and as one
    argument.
    """

    fewest_items: int
    fewest_arguments: int
    most_arguments: int | None


class Frame(NamedTuple):
    """A bracket that is still open, with what it holds so far."""

    head: str | None = None
    items: int = 0
    arguments: int = 0
    run: int = 0  # how many constants it ends in
    scope: frozenset[str] = frozenset()


Prefix = tuple[Frame, ...]  # all that matters of an unfinished form
START: Prefix = (Frame(_TOP),)


class Choices(NamedTuple):
    """The kinds of token that may come next."""

    heads: bool = False
    opening: bool = False
    closing: bool = False
    ending: bool = False
    constants: bool = False
    variables: frozenset[str] | None = frozenset()  # None for any


@dataclass(frozen=True)
class Grammar:
    """The arities and binders of the training forms, which constrain a form as it is written from left to right."""

    arities: dict[str, Arity]
    binders: list[str]
    longest_run: int  # of constants side by side
    scoped: bool  # whether a variable must be bound before it is used
    constant_runs: bool = True  # whether constants side by side may be one argument
    text_heads: list[str] = field(default_factory=list)  # of literals, which hold any number of constants

    @classmethod
    def learn(
        cls,
        forms: Sequence[tuple[Tree, ...]],
        constant_runs: bool = True,
        text_heads: Collection[str] = (),
        unordered_heads: Collection[str] = (),
    ) -> "Grammar":
        """Learn from forms that are each given as their top-level items."""
        uses: dict[str, list[tuple[int, int]]] = defaultdict(list)
        binding: Counter[str] = Counter()
        longest_run = 0
        for form in forms:
            for head, *items in subtrees((_TOP, *form)):
                runs = [len(list(run)) for constant, run in groupby(items, is_constant) if constant]
                if head in text_heads or not constant_runs:
                    runs = []
                uses[str(head)].append((len(items), len(items) - sum(runs) + len(runs)))
                longest_run = max([longest_run, *runs])
            binding.update(_introducers((_TOP, *form), frozenset()))
        binders = sorted(head for head, count in binding.items() if 2 * count > len(uses[head]))
        with_free_variables = sum(_has_free_variable((_TOP, *form), frozenset(), binders) for form in forms)
        arities = {head: _arity(seen, is_unordered(head) or head in unordered_heads) for head, seen in uses.items()}
        scoped = with_free_variables <= _MOST_WITH_FREE_VARIABLES * len(forms)
        return cls(arities, binders, longest_run, scoped, constant_runs, sorted(text_heads))

    def choices(self, prefix: Prefix) -> Choices:
        frame = prefix[-1]
        if frame.head is None:
            return Choices(heads=True)
        if frame.head in self.text_heads:
            return Choices(closing=True, constants=True)
        if frame.head in self.binders and not frame.items:
            return Choices(variables=None)
        arity = self.arities[frame.head]
        takes_more = arity.most_arguments is None or frame.arguments < arity.most_arguments
        is_complete = frame.items >= arity.fewest_items and frame.arguments >= arity.fewest_arguments
        return Choices(
            opening=takes_more and len(self.arities) > 1,
            closing=is_complete and len(prefix) > 1,
            ending=is_complete and len(prefix) == 1,
            constants=frame.run < self.longest_run if frame.run else takes_more,
            variables=(frame.scope if self.scoped else None) if takes_more else frozenset(),
        )

    def permits(self, choices: Choices, token: str) -> bool:
        if token in ("(", ")"):
            return choices.opening if token == "(" else choices.closing
        if choices.heads:
            return token in self.arities
        name = variable_name(token)
        if name is None:
            return choices.constants
        return choices.variables is None or name in choices.variables

    def advance(self, prefix: Prefix, token: str) -> Prefix:
        """Return the prefix after one more token, which must be a permitted one."""
        outer, frame = prefix[:-1], prefix[-1]
        if token == ")":
            return outer
        if frame.head is None:
            return (*outer, frame._replace(head=token))
        if frame.head in self.text_heads:
            return prefix
        name, scope = variable_name(token), frame.scope
        if name and frame.head in self.binders and not frame.items:
            scope |= {name}
        run = frame.run + 1 if self.constant_runs and token != "(" and name is None else 0
        arguments = frame.arguments if run > 1 else frame.arguments + 1
        frame = Frame(frame.head, frame.items + 1, arguments, run, scope)
        return (*outer, frame, Frame(scope=scope)) if token == "(" else (*outer, frame)

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Grammar":
        return cls(**{**stored, "arities": {head: Arity(*arity) for head, arity in stored["arities"].items()}})


def _arity(uses: list[tuple[int, int]], is_list: bool) -> Arity:
    items, arguments = zip(*uses, strict=True)
    most = max(arguments)
    return Arity(min(*items, most), min(arguments), None if is_list else most)


def _first_variable(tree: tuple[Tree, ...]) -> str | None:
    return variable_name(tree[1]) if len(tree) > 2 else None


def _introducers(tree: Tree, seen: frozenset[str]) -> Iterator[str]:
    """Yield the heads whose first argument is a variable that nothing above them has introduced."""
    if isinstance(tree, tuple):
        name = _first_variable(tree)
        if name and name not in seen and isinstance(tree[-1], tuple):
            yield str(tree[0])
            seen |= {name}
        for child in tree[1:]:
            yield from _introducers(child, seen)


def _has_free_variable(tree: Tree, scope: frozenset[str], binders: list[str]) -> bool:
    if isinstance(tree, str):
        return variable_name(tree) not in (None, *scope)
    if tree[0] in binders and (name := _first_variable(tree)):
        scope |= {name}
    return any(_has_free_variable(child, scope, binders) for child in tree[1:])
