"""The meanings of words and phrases: closed lambda terms, with the facts about each that features are made of."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

from semparse_core.logic.lambda_terms import AND, BINDER, CALL, LAMBDA, OR, Term, applied, children

Feature = tuple[Any, ...]
_MARKER = re.compile(r"([a-z_]+)\d")
_CHOOSERS = ("argmax", "argmin", "the", "min", "max")  # whose value is one of their variable's
_MAX_CACHED = 250_000


def marker_type(token: str) -> str | None:
    """Return `ci` for an entity marker such as `ci0`, and None for any other token."""
    return match[1] if (match := _MARKER.fullmatch(token)) else None


def type_of(constant: str) -> str:
    """Return a constant's type, from its marker or from its suffix after `:`. Otherwise it is a type of its own."""
    return marker_type(constant) or constant.rpartition(":")[2]


class _Variable(NamedTuple):
    slots: list[str]  # the argument slots that it fills
    types: list[str]  # the unary predicates that it has


class Meaning:
    """A closed term, with its symbols and with what fills each of its argument slots."""

    def __init__(self, term: Term) -> None:
        self.term = term
        self.symbols: list[str] = []  # constants, predicates and operators, as often as they occur
        self.fillings: list[tuple[str, str]] = []  # each argument slot, with a type of what fills it
        self.arguments: list[tuple[str, str]] = []  # each slot that a constant fills, with that constant
        self.repeats: list[str] = []  # predicates that occur again in one conjunction
        self._variables: list[_Variable] = []
        self._walk(term, (), "")
        self.fillings += [(slot, kind) for slots, kinds in self._variables for slot in slots for kind in kinds]
        del self._variables

    @cached_property
    def name(self) -> str:
        """The term as text, without the numbers of its markers."""
        return re.sub(r"'([a-z_]+)\d'", r"'\1#'", repr(self.term))

    @cached_property
    def template(self) -> str:
        """The term as text, with a blank for each symbol."""
        return re.sub(r"'(?!and')[^' ][^']*'", "_", repr(self.term))

    @cached_property
    def lexeme(self) -> str:
        """The term's symbols, without its structure."""
        return " ".join(sorted({marker_type(symbol) or symbol for symbol in self.symbols if symbol != "exists"}))

    def _walk(self, term: Term, scope: tuple[_Variable, ...], slot: str) -> None:
        """Collect the facts about a term. `slot` is the argument slot that it fills, or is empty."""
        if type(term) is int:
            if slot:
                scope[term].slots.append(slot)
            return
        if type(term) is str:
            self.symbols.append(term)
            if slot:
                self.fillings.append((slot, type_of(term)))
                self.arguments.append((slot, term))
            return
        head, parts = term[0], children(term)
        if head in (LAMBDA, BINDER):
            variable = _Variable([], [])
            self._variables.append(variable)
            scope = (variable, *scope)
            if head == BINDER:
                self.symbols.append(term[1])
                variable.slots.append(term[1])
                if slot and term[1] in _CHOOSERS:
                    variable.slots.append(slot)
                elif slot:
                    self.fillings.append((slot, term[1]))
            for position, part in enumerate(parts):
                self._walk(part, scope, f"{term[1]} measure" if position else "")
        elif head in (CALL, AND, OR, "not"):
            if head in (OR, "not"):
                self.symbols.append(head)
            if head == AND:
                heads = Counter(part[0] for part in parts if type(part) is tuple and part[0] not in (CALL, BINDER))
                self.repeats += [name for name, count in heads.items() for _ in range(count - 1)]
            for part in parts:
                self._walk(part, scope, "")
        else:
            self._walk_literal(head, parts, scope, slot)

    def _walk_literal(self, head: str, parts: Sequence[Term], scope: tuple[_Variable, ...], slot: str) -> None:
        self.symbols.append(head)
        if slot:
            self.fillings.append((slot, head))
        elif len(parts) == 1 and type(parts[0]) is int:
            kinds = scope[parts[0]].types
            self.fillings += [(min(head, other), max(head, other)) for other in kinds]
            kinds.append(head)
            return
        # A comparison's arguments have the type of the function that it compares.
        compared = parts[0][0] if len(parts) == 2 and type(parts[0]) is tuple and head in ("<", ">", "=") else ""
        compares_a_function = compared != "" and compared.strip() == compared  # the heads of binders hold a space
        for position, part in enumerate(parts):
            if position and compares_a_function and type(part) is int:
                scope[part].types.append(compared)
            else:
                self._walk(part, scope, f"{head} {position}/{len(parts)}")
                if position and compares_a_function and type(part) is str:
                    self.fillings.append((compared, type_of(part)))


class Meanings:
    """Holds one `Meaning` for each term, so that meanings compare by identity, and caches their combinations."""

    def __init__(self) -> None:
        self._kept: dict[Term, Meaning] = {}
        self._made: dict[Term, Meaning] = {}
        self.combined: dict[tuple[Any, ...], Meaning] = {}  # by a combinator and its operands

    def kept(self, term: Term) -> Meaning:
        """Return a term's meaning, and keep it past `trim_cache`. This is for lexical entries and gold forms."""
        if term not in self._kept:
            self._kept[term] = self._made.get(term) or Meaning(term)
        return self._kept[term]

    def combine(self, combinator: Meaning, *operands: Meaning) -> Meaning:
        key = (combinator, *operands)
        if (result := self.combined.get(key)) is None:
            term = applied(combinator.term, *[operand.term for operand in operands])
            result = self._kept.get(term) or self._made.get(term) or self._made.setdefault(term, Meaning(term))
            self.combined[key] = result
        return result

    def trim_cache(self) -> None:
        """Forget the combinations once there are too many. Call this only between questions."""
        if len(self.combined) > _MAX_CACHED:
            self._made, self.combined = {}, {}
