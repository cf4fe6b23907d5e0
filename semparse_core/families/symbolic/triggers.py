"""The word meanings that a form suggests: its fragments, with the rest of the form abstracted away.

These are the triggers of GENLEX (Zettlemoyer and Collins 2005), and the filled templates of TISP.
"""

from collections.abc import Callable, Iterator
from itertools import permutations
from typing import NamedTuple

from semparse_core.families.symbolic.meanings import marker_type
from semparse_core.logic.lambda_terms import (
    AND,
    BINDER,
    CALL,
    LAMBDA,
    OR,
    Term,
    applied,
    children,
    conjuncts_of,
    free_variables,
)

# The types of arguments and results: e, <e,t>, <e,e> and <e,<e,t>>.
ENTITY, SET, FUNCTION, RELATION = "entity", "set", "function", "relation"
_MOST_SLOTS = 3


class Trigger(NamedTuple):
    """A term that a word might mean, with the types of its arguments and its result."""

    arguments: tuple[str, ...]
    result: str
    term: Term


def lambdas(count: int, body: Term) -> Term:
    """Wrap a body in `count` lambdas. A variable is an integer, which counts lambdas outwards from 0."""
    return lambdas(count - 1, (LAMBDA, body)) if count else body


def call(function: Term, *arguments: Term) -> Term:
    """Apply a function to arguments, without reducing the result."""
    return call((CALL, function, arguments[0]), *arguments[1:]) if arguments else function


def triggers(form: Term) -> list[Trigger]:
    """Return each distinct meaning that a word of the form's question might have."""
    suggested = _truth(form[1]) if _is(form, LAMBDA) else _value(form)
    return list(dict.fromkeys(trigger._replace(term=applied(trigger.term)) for trigger in suggested))


def _is(term: Term, *heads: str) -> bool:
    return type(term) is tuple and term[0] in heads


def _value(term: Term) -> Iterator[Trigger]:
    """Yield the triggers of a term that stands for an entity or a number."""
    if type(term) is str and not marker_type(term):
        yield Trigger((), ENTITY, term)
    elif _is(term, BINDER):
        yield from _binder(term)
    elif type(term) is tuple and not _is(term, LAMBDA):
        arity = len(term) - 1
        for order in permutations(range(arity)) if arity < _MOST_SLOTS else ():
            yield Trigger((ENTITY,) * arity, ENTITY, lambdas(arity, (term[0], *order)))
        for argument in term[1:]:
            yield from _value(argument)


def _binder(term: Term) -> Iterator[Trigger]:
    """Yield the triggers of a term such as `count` or `argmax`."""
    _, name, body, *measures = term
    yield from _truth(body)
    if not measures:
        yield Trigger((SET,), ENTITY, lambdas(1, (BINDER, name, call(1, 0))))
        return
    yield Trigger((FUNCTION, SET), ENTITY, lambdas(2, (BINDER, name, call(1, 0), call(2, 0))))
    yield Trigger((SET, FUNCTION), ENTITY, lambdas(2, (BINDER, name, call(2, 0), call(1, 0))))
    measure = measures[0]
    if not _is(measure, BINDER):
        yield from _value(measure)
        if free_variables(measure) == {0}:  # "largest"
            yield Trigger((SET,), ENTITY, lambdas(1, (BINDER, name, call(1, 0), measure)))
        return
    yield from _truth(measure[2])

    def counting(link: Term, sets: int) -> Term:  # "most"
        return BINDER, name, call(1, 0), (BINDER, measure[1], (AND, call(sets, 0), link))

    for link in _links(measure[2]):
        yield Trigger((SET, SET), ENTITY, lambdas(2, counting(link, 3)))
    yield Trigger((SET, RELATION, SET), ENTITY, lambdas(3, counting(call(3, 0, 1), 4)))


def _links(body: Term) -> list[Term]:
    """Return the conjuncts that relate a binder's variable to the one outside it."""
    return [part for part in conjuncts_of(body) if free_variables(part) == {0, 1} and not _is(part, BINDER, OR, "not")]


def _truth(term: Term) -> Iterator[Trigger]:
    """Yield the triggers of a term that is true or false."""
    if type(term) is not tuple or _is(term, LAMBDA):
        return
    if not _is(term, AND, OR, "not", BINDER):
        yield from _literal(term)
        return
    for part in children(term):
        yield from _truth(part)
    if _is(term, BINDER):
        for link in _links(term[2]):
            yield Trigger((SET,), SET, lambdas(2, (BINDER, term[1], (AND, call(2, 0), link))))
    elif _is(term, "not") and len(term) == 2:
        yield Trigger((SET,), SET, lambdas(2, ("not", call(1, 0))))
        for link in _links(term[1][2]) if _is(term[1], BINDER) else ():  # "no"
            yield Trigger((SET,), SET, lambdas(2, ("not", (BINDER, term[1][1], (AND, call(2, 0), link)))))
    elif _is(term, OR):
        yield Trigger((SET, SET), SET, lambdas(3, (OR, call(2, 0), call(1, 0))))
        yield Trigger((ENTITY, ENTITY, RELATION), SET, lambdas(4, (OR, call(1, 3, 0), call(1, 2, 0))))


def _literal(term: Term) -> Iterator[Trigger]:
    """Yield the triggers of a predicate with its arguments.

    A function of one argument, as in `( > ( size $0 ) 9 )`, either stays in the trigger or is left to another word.
    Constants likewise either stay or become arguments.
    """
    for argument in term[1:]:
        yield from _value(argument)
    for keeps_functions in (True, False):
        for keeps_constants in (False, True):
            slots: list[Term] = []
            build = _abstracted(term, slots, keeps_functions, keeps_constants)
            for order in permutations(range(len(slots))) if 0 < len(slots) < _MOST_SLOTS else ():
                if type(slots[order.index(0)]) is int or len(slots) == 2:
                    yield Trigger((ENTITY,) * (len(slots) - 1), SET, lambdas(len(slots), build(order)))


def _abstracted(
    literal: Term, slots: list[Term], keeps_functions: bool, keeps_constants: bool
) -> Callable[[tuple[int, ...]], Term]:
    """Append the literal's open arguments to `slots`, and return a function that puts given variables in them."""

    def shape(term: Term) -> Callable[[tuple[int, ...]], Term]:
        if type(term) is str and keeps_constants and not marker_type(term):
            return lambda _: term
        is_function = type(term) is tuple and len(term) == 2 and not _is(term, LAMBDA)
        if is_function and (free_variables(term) or (keeps_functions and literal[0] in ("<", ">", "="))):
            inner = shape(term[1])
            return lambda order: (term[0], inner(order))
        slots.append(term)
        slot = len(slots) - 1
        return lambda order: order[slot]

    parts = [shape(argument) for argument in literal[1:]]
    return lambda order: (literal[0], *(part(order) for part in parts))
