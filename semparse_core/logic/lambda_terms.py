"""Lambda terms with de Bruijn indices, in which equal meanings are equal values.

A term is a variable's index, a constant, `(LAMBDA, body)`, `(CALL, function, argument)`, `(BINDER, name, *bodies)` for
an operator such as argmax whose bodies share one variable, or `(symbol, *arguments)`.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from statistics import fmean
from typing import Any, TypeAlias

from semparse_core.logic.canonical import bound_variable, operator, variable_name
from semparse_core.logic.tree import Tree, subtrees, write_tree

Term: TypeAlias = Any
LAMBDA, CALL, BINDER = " lambda", " call", " binder"  # no token holds a space
AND, OR = "and", "or"
TRUE: Term = (AND,)


def applied(function: Term, *arguments: Term) -> Term:
    """Apply a closed term to closed arguments, and return the normal form, with conjunctions flat and sorted."""
    return _normal(function, (), 0, tuple((argument, ()) for argument in arguments))


def _normal(term: Term, scope: tuple[Any, ...], depth: int, waiting: tuple[Any, ...]) -> Term:
    """Normalise a term that is applied to the `waiting` arguments, by Krivine's machine.

    For each variable, `scope` has its binder's depth, or else a term with a scope of its own.
    """
    kind = type(term)
    if kind is str:
        return term
    if kind is int:
        value = scope[term]
        if type(value) is not int:
            return _normal(value[0], value[1], depth, waiting)
        result = depth - 1 - value
        for argument, its_scope in waiting:
            result = (CALL, result, _normal(argument, its_scope, depth, ()))  # type: ignore[assignment]
        return result
    head = term[0]
    if head == LAMBDA:
        if waiting:
            return _normal(term[1], (waiting[0], *scope), depth, waiting[1:])
        return LAMBDA, _normal(term[1], (depth, *scope), depth + 1, ())
    if head == CALL:
        return _normal(term[1], scope, depth, ((term[2], scope), *waiting))
    if head == BINDER:
        return BINDER, term[1], *[_normal(body, (depth, *scope), depth + 1, ()) for body in term[2:]]
    parts = [_normal(part, scope, depth, ()) for part in term[1:]]
    if head not in (AND, OR):
        return head, *parts
    flat: list[Term] = []
    for part in parts:
        if type(part) is tuple and part[0] == head:
            flat += part[1:]
        else:
            flat.append(part)
    return flat[0] if len(flat) == 1 else (head, *sorted(flat, key=repr))


def _binds(term: Term) -> bool:
    return type(term) is tuple and term[0] in (LAMBDA, BINDER)


def children(term: Term) -> Sequence[Term]:
    return term[2 if term[0] == BINDER else 1 :] if type(term) is tuple else ()


def conjuncts_of(term: Term) -> Sequence[Term]:
    return term[1:] if type(term) is tuple and term[0] == AND else [term]


def subterms(term: Term) -> Iterator[Term]:
    yield term
    for child in children(term):
        yield from subterms(child)


def free_variables(term: Term) -> set[int]:
    if type(term) is int:
        return {term}
    found = set().union(*map(free_variables, children(term)))
    return {index - 1 for index in found if index} if _binds(term) else found


def from_json(stored: Any) -> Term:
    return tuple(map(from_json, stored)) if isinstance(stored, list) else stored


def term_of(tree: Tree) -> Term:
    """Convert a tree to a term in normal form. A variable that nothing binds becomes a constant."""
    return applied(_read(tree, ()))


def _read(tree: Tree, scope: tuple[str, ...]) -> Term:
    if isinstance(tree, str):
        return scope.index(name) if (name := variable_name(tree)) in scope else tree
    variable = bound_variable(tree)
    if variable is None:
        return tree[0], *(_read(child, scope) for child in tree[1:])
    if operator(tree) == "lambda":
        return LAMBDA, _read(tree[-1], (variable, *scope))
    return BINDER, tree[0], *(_read(child, (variable, *scope)) for child in tree[2:])


@dataclass(frozen=True)
class Style:
    """How the training forms mostly spell what a term leaves open: its lambdas, variables and order of conjuncts."""

    lambda_parts: list[str]  # a lambda's head, its variable's suffix, and the tokens before its body
    first_numbers: dict[str, int]  # the number of the first variable, by the head above its binder
    places: dict[str, float]  # each head's mean place among conjuncts, from 0 to 1

    @classmethod
    def learn(cls, trees: Sequence[Tree]) -> "Style":
        lambdas: Counter[tuple[str, ...]] = Counter()
        numbers: dict[str, Counter[int]] = defaultdict(Counter)
        places = defaultdict(list)
        for tree in trees:
            binders = [node for node in subtrees(tree) if bound_variable(node)]
            if binders and (digits := str(bound_variable(binders[0]))[1:]).isdecimal():
                above = next((str(node[0]) for node in subtrees(tree) if binders[0] in node), "")
                numbers[above][int(digits)] += 1
            for head, variable, *rest in (node for node in binders if operator(node) == "lambda"):
                _, colon, variable_type = str(variable).partition(":")
                lambdas[str(head), colon + variable_type, *map(write_tree, rest[:-1])] += 1
            for node in (node for node in subtrees(tree) if node[0] in (AND, OR)):
                for place, child in enumerate(node[1:]):
                    places[str(child[0])].append(place / len(node))
        return cls(
            list(lambdas.most_common(1)[0][0]) if lambdas else ["lambda", ""],
            {head: seen.most_common(1)[0][0] for head, seen in numbers.items()},
            {head: fmean(seen) for head, seen in places.items()},
        )

    def form(self, term: Term) -> str:
        """Write a term that has no calls as a form. Variables are numbered in the order of their binders."""
        heads_above_binders = (node[0] for node in subterms(("", term)) if any(map(_binds, children(node))))
        numbers = count(self.first_numbers.get(next(heads_above_binders, ""), 0))
        _, variable_suffix, *before_body = self.lambda_parts

        def written(term: Term, scope: tuple[str, ...]) -> Tree:
            if type(term) is not tuple:
                return scope[term] if type(term) is int else term
            head, parts, opening = self._head(term), list(children(term)), []
            if _binds(term):
                scope = (f"${next(numbers)}", *scope)
                opening = [scope[0] + variable_suffix, *before_body] if term[0] == LAMBDA else [scope[0]]
            if head in (AND, OR):
                parts.sort(key=lambda part: self.places.get(self._head(part), 1.0))
            return head, *opening, *(written(part, scope) for part in parts)

        return write_tree(written(term, ()))

    def _head(self, term: Term) -> str:
        if type(term) is not tuple:
            return ""
        if term[0] == LAMBDA:
            return self.lambda_parts[0]
        return term[1] if term[0] == BINDER else term[0]
