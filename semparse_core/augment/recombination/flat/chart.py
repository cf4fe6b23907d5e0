"""Parses a question with rules over strings. Every word must belong to a rule."""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import islice, product
from typing import NamedTuple

from semparse_core.augment.recombination.flat.rules import HOLES, WHOLE, Derivation, Rule, Slot, filled
from semparse_core.data.limits import MAX_FORM_TOKENS

Score = Callable[[int, Slot], float]  # of a rule, by its number, in a slot
Span = tuple[int, int]

_ANY_HOLE = HOLES[0]
_KEPT_FOR_A_HOLE, _KEPT_WITH_A_FORM = 3, 12  # the second where the form is given, which rules out most parses
_MOST_FILLINGS = 64  # of one rule in one place
_MOST_MATCHES = 200  # of the beginnings of rules in one span


class Parse(NamedTuple):
    score: float
    form: str
    derivation: Derivation


@dataclass
class _Prefix:
    """A node in the trie of the rules' questions."""

    rules: list[int] = field(default_factory=list)  # that end here
    longer: dict[str, "_Prefix"] = field(default_factory=dict)


_Match = tuple[_Prefix, tuple[Span, ...]]  # the beginning of some rules, and the spans of its holes


class Chart:
    def __init__(self, rules: Sequence[Rule]) -> None:
        self._rules, self._root = rules, _Prefix()
        for number, rule in enumerate(rules):
            prefix = self._root
            for character in rule.question:
                prefix = prefix.longer.setdefault(_ANY_HOLE if character in HOLES else character, _Prefix())
            prefix.rules.append(number)

    def derivation(self, example: Rule, score: Score, without: Collection[int] = ()) -> Derivation | None:
        """Return the best derivation of an example that has none of the rules `without`, or None if there is none."""
        parses = self.parses(example.question, score, example.form, without)
        return next((parse.derivation for parse in parses if parse.form == example.form), None)

    def parses(self, question: str, score: Score, within: str = "", without: Collection[int] = ()) -> list[Parse]:
        """Return the best parse for each of the question's best forms. With `within`, each is a part of that form."""
        found: dict[Span, list[Parse]] = {}  # their scores lack that of the top rule, which depends on its slot
        kept = _KEPT_WITH_A_FORM if within else _KEPT_FOR_A_HOLE

        @cache
        def fillers(slot: Slot, span: Span) -> list[Parse]:
            return _best_in(slot, found[span], score)[:kept]

        def applied(matches: list[_Match]) -> list[Parse]:
            best: dict[tuple[int, str], Parse] = {}
            for rule, spans in ((rule, spans) for prefix, spans in matches for rule in prefix.rules):
                if rule in without:
                    continue
                options = [fillers((rule, hole), span) for hole, span in enumerate(spans)]
                for parts in islice(product(*options), _MOST_FILLINGS):
                    form = filled(self._rules[rule].form, [part.form for part in parts])
                    is_possible = form in within if within else len(form) <= MAX_FORM_TOKENS
                    if is_possible:
                        total = sum(part.score for part in parts)
                        if (rule, form) not in best or total > best[rule, form].score:
                            derivation = Derivation(rule, tuple(part.derivation for part in parts))
                            best[rule, form] = Parse(total, form, derivation)
            return list(best.values())

        starts_before: dict[int, list[int]] = defaultdict(list)  # by its end, the start of each span with a parse
        for start in reversed(range(len(question))):
            matches: dict[int, list[_Match]] = {start: [(self._root, ())]}
            for end in range(start + 1, len(question) + 1):
                word = question[end - 1]
                here = [(prefix.longer[word], spans) for prefix, spans in matches[end - 1] if word in prefix.longer]
                here += [
                    (prefix.longer[_ANY_HOLE], (*spans, (middle, end)))
                    for middle in starts_before[end]
                    for prefix, spans in matches[middle]
                    if _ANY_HOLE in prefix.longer
                ]
                matches[end] = here = here[:_MOST_MATCHES]
                if here and (parses := applied(here)):
                    found[start, end] = parses
                    starts_before[end].append(start)
                    if _ANY_HOLE in self._root.longer:
                        here.append((self._root.longer[_ANY_HOLE], ((start, end),)))
        return _best_in(WHOLE, found.get((0, len(question)), []), score)


def _best_in(slot: Slot, parses: list[Parse], score: Score) -> list[Parse]:
    """Return the best parse of each form in a slot, best first."""
    scored = [Parse(inner + score(derivation.rule, slot), form, derivation) for inner, form, derivation in parses]
    distinct: dict[str, Parse] = {}
    for parse in sorted(scored, key=lambda parse: -parse.score):
        distinct.setdefault(parse.form, parse)
    return list(distinct.values())
