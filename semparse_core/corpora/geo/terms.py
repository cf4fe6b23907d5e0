"""Converts a GeoQuery form, in any of its spellings, to a term with plain symbols and with sets of things for names."""

import re
from collections.abc import Sequence

from semparse_core.corpora.geo.geobase import Geobase, Thing, Value, plain_name
from semparse_core.logic.answer import NoAnswer
from semparse_core.logic.lambda_terms import BINDER, LAMBDA, Term, children, conjuncts_of, term_of
from semparse_core.logic.languages import LANGUAGES
from semparse_core.logic.tree import Tree, is_constant

_KINDS_BY_SUFFIX = {
    "co": ("country",),
    "s": ("state",),
    "c": ("city",),
    "r": ("river",),
    "m": ("place", "mountain"),
    "p": ("place",),
    "l": ("lake",),
}
_USUAL_ORDER = ("country", "state", "city", "river", "place", "mountain", "lake")
_PREFERRED = {"len": ("river",), "elevation": ("place", "mountain"), "capital": ("state",), "next_to": ("state",)}
_TWO_ARGUMENTS = ("loc", "in", "next_to", "named", "equals", "high_point", "capital2")
_BINDERS = ("exists", "count", "the", "sum", "argmax", "argmin")
# For a marker whose entity is not known. Whether two forms agree seldom depends on which it is.
_STAND_INS = {
    "s": ("texas:s", "colorado:s"),
    "c": ("austin:c", "denver:c"),
    "r": ("mississippi:r", "ohio:r"),
    "m": ("mount_mckinley:m", "mount_whitney:m"),
    "n": ("springfield:n", "colorado:n"),
    "co": ("usa:co", "usa:co"),
}


def geo_term(form: str, base: Geobase) -> Term:
    language = LANGUAGES["lambda"]
    tokens = language.tokens(form)
    tree = language.tree(tokens) if "(" in tokens else " ".join(tokens)
    if not tree:
        raise NoAnswer("it is not a well-formed expression")
    return _resolved(term_of(_plain(tree, base)), base, (), ())


def _plain(tree: Tree, base: Geobase) -> Tree:
    """Remove the types from a tree's heads, and make each name one atom."""
    if isinstance(tree, str):
        return tree
    spelt, arguments = str(tree[0]), [_plain(child, base) for child in tree[1:]]
    head = spelt.partition(":")[0]
    if (
        head in _BINDERS
        and arguments
        and all(argument[:1] == ("lambda",) and len(argument) > 2 for argument in arguments)
    ):
        if len({argument[1] for argument in arguments}) > 1:
            raise NoAnswer(f"the functions of {head} name their variables differently")
        return head, arguments[0][1], *(argument[-1] for argument in arguments)
    joined = (
        _names_joined(arguments, base, fewest=2 if head in _TWO_ARGUMENTS else 1) if head != "lambda" else arguments
    )
    return "raw loc" if spelt == "loc" else head, *joined


def _names_joined(arguments: Sequence[Tree], base: Geobase, fewest: int) -> list[Tree]:
    """Join neighbouring constants into the longest known names, as long as `fewest` arguments are left."""
    joined: list[Tree] = []
    while arguments:
        length = 1
        for end in range(2, len(arguments) + 1):
            fits = len(joined) + 1 + len(arguments) - end >= fewest and all(map(is_constant, arguments[:end]))
            if fits and plain_name(" ".join(map(str, arguments[:end]))) in base.names:
                length = end
        joined.append(" ".join(map(str, arguments[:length])) if length > 1 else arguments[0])
        arguments = arguments[length:]
    return joined


def _resolved(term: Term, base: Geobase, kinds: tuple[str, ...], preferred: Sequence[str]) -> Term:
    """Replace each name by the things that it stands for.

    `kinds` has each variable's kind, where a conjunct says it. `preferred` has the kinds that fit this place.
    """
    if type(term) is int:
        return term
    if type(term) is str:
        return _named(term, base, preferred)
    head, parts = term[0], children(term)
    if head in (LAMBDA, BINDER):
        conjuncts = [conjunct for conjunct in conjuncts_of(parts[0]) if type(conjunct) is tuple]
        predicates = (conjunct[0] for conjunct in conjuncts if conjunct[1:] == (0,))
        kind = next((predicate for predicate in predicates if predicate in _USUAL_ORDER), "")
        return *term[: len(term) - len(parts)], *(_resolved(part, base, (kind, *kinds), ()) for part in parts)
    wanted = [_PREFERRED.get(head, ())] * len(parts)
    if len(parts) == 2 and head in ("named", "capital", "capital2"):
        wanted[1] = ("name",) if head == "named" else ("city",)
    elif len(parts) == 2 and head in ("loc", "raw loc", "in"):
        others = [kinds[part] if type(part) is int else "" for part in reversed(parts)]
        wanted = [("river", "city") if other == "state" else () for other in others]
    return head, *(_resolved(part, base, kinds, fitting) for part, fitting in zip(parts, wanted, strict=True))


def _named(constant: str, base: Geobase, preferred: Sequence[str]) -> frozenset[Value]:
    """Return what a constant stands for: a number, a name, or the things of the likeliest kind that have this name."""
    if (marker := re.fullmatch(r"([a-z]+)([01])", constant)) and marker[1] in _STAND_INS:
        constant = _STAND_INS[marker[1]][int(marker[2])]
    spelt, _, suffix = constant.partition(":")
    if re.fullmatch(r"-?\d+(\.\d+)?", spelt):
        return frozenset([float(spelt)])
    things = base.names.get(plain_name(spelt), set[Thing]())
    if things and (suffix == "n" or "name" in preferred):
        return frozenset([plain_name(spelt)])
    for kind in _KINDS_BY_SUFFIX.get(suffix, (*preferred, *_USUAL_ORDER)):
        if found := frozenset(thing for thing in things if thing.kind == kind):
            return found
    raise NoAnswer(f"'{constant}' names nothing that the database has")
