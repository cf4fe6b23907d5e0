"""Runs GeoQuery's lambda forms. A term denotes a set, and a predicate holds if it does of any of the members."""

from collections.abc import Callable, Collection, Set
from typing import Any

from semparse_core.corpora.geo.geobase import MEASURES, Geobase, Thing, Value
from semparse_core.corpora.geo.terms import geo_term
from semparse_core.logic.answer import Answer, Database, NoAnswer
from semparse_core.logic.lambda_terms import AND, BINDER, LAMBDA, OR, Term, conjuncts_of, free_variables

MOST_STEPS = 500_000  # about half a second. A count, so that the result is the same on any machine
_MOST_CHARACTERS = 5000
_COMPARISONS = ("<", ">")
_EQUALITIES = ("equals", "=")
_FUNCTIONS = (*MEASURES, "capital")
Scope = tuple[Value, ...]  # each variable's value, innermost first


class GeoDatabase(Database):
    def __init__(self, base: Geobase) -> None:
        super().__init__()
        self._base = base
        relations = base.relations.values()
        self._everything = {value for relation in relations for value in (*relation.forward, *relation.backward)}

    def run(self, form: str) -> Answer:
        if len(form) > _MOST_CHARACTERS:
            raise NoAnswer(f"it is longer than {_MOST_CHARACTERS} characters")
        term = geo_term(form, self._base)
        _check_value(term, self._base)
        values = _Run(self._base, self._everything).values(term, ())
        # Everything lies in the country, which tells nothing where there is more to say.
        telling = [value for value in values if not (isinstance(value, Thing) and value.kind == "country")] or values
        shown = {value.name if isinstance(value, Thing) else value for value in telling}
        return Answer([(value,) for value in sorted(shown, key=lambda value: (isinstance(value, str), value))])

    def finds_nothing(self, form: str) -> bool:
        answer = self.answer(form)
        is_a_total = form.lstrip("( _").startswith(("count", "sum"))
        return answer is not None and (not answer.rows or (is_a_total and answer.rows == [(0,)]))


def _check_value(term: Term, base: Geobase) -> None:
    """Raise NoAnswer unless the term denotes a value.

    Types are checked before a form runs, since a part that no candidate reaches would otherwise pass.
    """
    if type(term) is not tuple:
        return
    head = term[1] if term[0] == BINDER else term[0]
    if head == LAMBDA or (term[0] == BINDER and head in ("count", "the") and len(term) == 3):
        _check_truth(term[-1], base)
    elif term[0] == BINDER and head in ("argmax", "argmin", "sum") and len(term) == 4:
        _check_truth(term[2], base)
        _check_value(term[3], base)
    elif head in _FUNCTIONS and len(term) == 2:
        _check_value(term[1], base)
    else:
        raise NoAnswer(f"{_described(term)} is not a value")


def _check_truth(term: Term, base: Geobase) -> None:
    """Raise NoAnswer unless the term is a condition."""
    head, count = (term[0], len(term) - 1) if type(term) is tuple else ("", 0)
    is_binary = head in base.relations or head in _COMPARISONS or head in _EQUALITIES
    if head in (AND, OR) or (head, count) == ("not", 1) or ((head, count) == (BINDER, 2) and term[1] == "exists"):
        for part in term[2 if head == BINDER else 1 :]:
            _check_truth(part, base)
    elif (head in base.kinds and count == 1) or (is_binary and count == 2):
        for part in term[1:]:
            _check_value(part, base)
    else:
        raise NoAnswer(f"{_described(term)} is not a condition")


def _described(term: Term) -> str:
    if type(term) is not tuple:
        return "a name or a variable"
    if term[0] in (BINDER, LAMBDA):
        return f"this `{term[1] if term[0] == BINDER else 'lambda'}`"
    return f"`{term[0].removeprefix('raw ')}` with {len(term) - 1} argument{'s' * (len(term) != 2)}"


class _Run:
    """One evaluation of one form, with its cache of results and its count of steps."""

    def __init__(self, base: Geobase, everything: Set[Value]) -> None:
        self._base, self._everything = base, everything
        # By the identity of each part of the form, which outlives them.
        self._free_variables: dict[int, list[int]] = {}
        self._known: dict[tuple[Any, ...], Any] = {}
        self._steps = 0

    def values(self, term: Term, scope: Scope) -> Set[Value]:
        """Return the set that a term denotes."""
        if type(term) is not tuple:
            return {scope[term]} if type(term) is int else term
        return self._remembered(self._computed, term, scope)

    def _free(self, term: Term) -> list[int]:
        if id(term) not in self._free_variables:
            self._free_variables[id(term)] = sorted(free_variables(term))
        return self._free_variables[id(term)]

    def _remembered(self, work: Callable[[Term, Scope], Any], term: Term, scope: Scope) -> Any:
        """Return `work(term, scope)`, which is computed once for each binding of the term's free variables."""
        key = (id(term), *(scope[index] for index in self._free(term)))
        if key not in self._known:
            self._known[key] = work(term, scope)
        return self._known[key]

    def _exists(self, term: Term, scope: Scope) -> bool:
        return any(self._holds(term[2], (value, *scope)) for value in self._candidates(term[2], scope))

    def _computed(self, term: Term, scope: Scope) -> Set[Value]:
        if term[0] not in (LAMBDA, BINDER):
            return self._related(self._base.relations[term[0]].forward, self.values(term[1], scope))
        name, body = ("the", term[1]) if term[0] == LAMBDA else term[1:3]
        found = {value for value in self._candidates(body, scope) if self._holds(body, (value, *scope))}
        if name in ("the", "count"):
            return found if name == "the" else {float(len(found))}
        measured = []
        for value in found:
            measures = self.values(term[3], (value, *scope))
            measured += [(number, value) for number in _numbers(measures)]
        if name == "sum":
            return {sum(sorted(number for number, _ in measured), 0.0)}
        extreme = (max if name == "argmax" else min)((number for number, _ in measured), default=None)
        return {value for number, value in measured if number == extreme}

    def _holds(self, term: Term, scope: Scope) -> bool:
        self._spend(1)
        head = term[0]
        if head in (AND, OR):
            return (all if head == AND else any)(self._holds(part, scope) for part in term[1:])
        if head == "not":
            return not self._holds(term[1], scope)
        if head == BINDER:
            return self._remembered(self._exists, term, scope)
        first = self.values(term[1], scope)
        if len(term) == 2:
            return not self._base.kinds[head].isdisjoint(first)
        second = self.values(term[2], scope)
        self._spend((len(first) + len(second)) // 8)
        if head in _COMPARISONS:
            left, right = _numbers(first), _numbers(second)
            if not left or not right:
                return False
            return min(left) < max(right) if head == "<" else max(left) > min(right)
        if head in _EQUALITIES:
            return not first.isdisjoint(second)
        related = self._base.relations[head].forward
        return any(not related[value].isdisjoint(second) for value in first if value in related)

    def _candidates(self, body: Term, scope: Scope) -> Collection[Value]:
        """Return the values worth trying for the variable of `body`: those that its narrowest conjunct allows."""
        options: list[Collection[Value]] = [self._everything]
        for head, *arguments in conjuncts_of(body):
            if arguments == [0] and head in self._base.kinds:
                options.append(self._base.kinds[head])
            elif len(arguments) == 2 and 0 in arguments and (head in self._base.relations or head in _EQUALITIES):
                is_first = arguments[0] == 0
                other = arguments[1] if is_first else arguments[0]
                if 0 in self._free(other):
                    continue
                given = self.values(other, ("", *scope))
                if head not in _EQUALITIES:
                    relation = self._base.relations[head]
                    given = self._related(relation.backward if is_first else relation.forward, given)
                options.append(given)
        return min(options, key=len)

    def _related(self, index: dict[Value, set[Value]], values: Set[Value]) -> Set[Value]:
        found = {other for value in values for other in index.get(value, ())}
        self._spend((len(values) + len(found)) // 8)
        return found

    def _spend(self, steps: int) -> None:
        self._steps += steps
        if self._steps > MOST_STEPS:
            raise NoAnswer("it takes too many steps")


def _numbers(values: Set[Value]) -> list[float]:
    return [value for value in values if isinstance(value, float)]
