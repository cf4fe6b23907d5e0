"""Learns from the training examples what each word calls for in a form.

A word calls for symbols, as "average" does for `AVG`. A word before a value also calls for what the value is used
with, as "from" may for the column `origin`, and "at most" does for `<=`. And a symbol calls for words, as `!=`
does for a negation.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass
from typing import NamedTuple

from semparse_core.data.association import associations
from semparse_core.data.english import FILLERS, NEGATION, PHRASE
from semparse_core.data.words import plain_words, without_context
from semparse_core.logic.languages import LANGUAGES
from semparse_core.sql.kinds import QUANTITIES, YEARLIKE

NOT = "not"  # stands for every negation

_LEAST_ALIGNED = 0.03  # the share of a word's uses that a symbol must be aligned with
_LEAST_LIFT = 1.5  # how much likelier the symbol must be with the word than without it
_LEAST_COVERAGE = 0.95  # the share of a word's examples that must have one of its symbols
_ENOUGH_COVERAGE = 0.98  # past which a less telling symbol is not added
_MOST_WORDINGS = 2  # of a symbol. One that has more is likely to have others, which training lacks
_USES_FOR_FULL_WEIGHT = 5
_MARKER = re.compile(r"(?P<kind>[a-z_]+)\d+")


@dataclass(frozen=True)
class Cue:
    """What is expected beside a word or a symbol. Nearly every training example that has it has one of these too."""

    expected: list[str]
    weight: float  # from 0 to 1, growing with the number of examples that show it


class Role(NamedTuple):
    """What leads up to a marker, in the question and in the form."""

    wording: str  # such as "from" or "more than"
    kind: str | None  # of a text value. None for a quantity
    symbol: str  # a text's column, or a quantity's operator

    @property
    def key(self) -> str:
        return f"{self.wording} {self.kind or 'quantity'}"


@dataclass(frozen=True)
class WordCues:
    """The cues that training shows."""

    language: str  # of the forms as the model writes them
    of_word: dict[str, Cue]  # by the words that `cue_words` gives
    of_symbol: dict[str, Cue]
    of_role: dict[str, Cue]  # by the key of each `Role`. For a quantity, it has every operator that training shows

    @classmethod
    def learn(cls, examples: Sequence[tuple[str, str]], language: str) -> "WordCues":
        examples = [(without_context(question), form) for question, form in examples]
        pairs = [(symbols_of(form, language), cue_words(question)) for question, form in examples]
        uses = Counter(role for question, form in examples for role in roles(question, form, language))
        symbols_of_role = defaultdict[str, dict[Role, int]](dict)
        for role in sorted(uses, key=lambda role: (role.key, role.symbol)):
            symbols_of_role[role.key][role] = uses[role]
        of_role = {}
        for key, counts in symbols_of_role.items():
            commonest, total = max(counts, key=counts.__getitem__), sum(counts.values())
            if commonest.kind is None:
                of_role[key] = Cue([role.symbol for role in counts], 1.0)
            elif counts[commonest] >= _ENOUGH_COVERAGE * total:
                of_role[key] = Cue([commonest.symbol], _weight(total))
        markers = {word for _, words in pairs for word in words if _MARKER.fullmatch(word)}
        of_symbol = {
            symbol: cue
            for symbol, cue in _cues([(words, symbols) for symbols, words in pairs], {*markers, YEARLIKE}).items()
            if len(cue.expected) <= _MOST_WORDINGS and not _has_marker(symbol, markers)
        }
        return cls(language, _cues(pairs, markers), of_symbol, of_role)


def cue_words(question: str) -> list[str]:
    """Return the words of a question as cues are kept.

    A phrase is one word, such as "at_most". Every negation is "not", and joins the next word, as in "not_active".
    """
    words, is_negated = [], False
    for word in _words(question):
        if word == NOT or word in FILLERS:
            words.append(word)
            is_negated |= word == NOT
        else:
            words.append(f"{NOT}_{word}" if is_negated else word)
            is_negated = False
    return words


def symbols_of(form: str, language: str) -> list[str]:
    """Return a form's tokens without their letter case and their quotes, and without punctuation."""
    tokens = (token.casefold().strip("'\"`%") for token in LANGUAGES[language].tokens(form))
    return [token for token in tokens if token not in ("(", ")", ",", ".", "")]


def roles(question: str, form: str, language: str) -> Iterator[Role]:
    """Yield the role of each marker. A negation changes operators, so beside one, quantities have no role."""
    words, tokens = [word for word in _words(question) if word != YEARLIKE], symbols_of(form, language)
    for place, word in enumerate(words):
        marker = _MARKER.fullmatch(word)
        if not marker or not place or word not in tokens or _MARKER.fullmatch(words[place - 1]):
            continue
        wording = " ".join(words[max(0, place - 1 - (words[place - 1] == "than")) : place])
        before = tokens[: tokens.index(word)]
        if marker["kind"] not in QUANTITIES:
            names = (token for token in before if token[0].isalpha() and token not in ("in", "not"))
            before = [name for name in names if name not in words or not _MARKER.fullmatch(name)]
        elif NOT in words:
            continue
        if before:
            yield Role(wording, None if marker["kind"] in QUANTITIES else marker["kind"], before[-1])


def _cues(pairs: Sequence[tuple[list[str], list[str]]], markers: Set[str]) -> dict[str, Cue]:
    """Return the cue of each caller that has one. A pair is an example's expected items, and then its callers.

    Callers are words and the expected items symbols, or the other way round. None of the `markers` is expected.
    """
    examples_with = Counter(item for items, _ in pairs for item in set(items))
    uses = Counter(item for items, _ in pairs for item in items)
    examples_of, aligned = defaultdict(list), defaultdict(list)
    for items, callers in pairs:
        for caller in set(callers):
            examples_of[caller].append(set(items))
    for item, shares in associations(pairs).items():
        for caller, share in shares.items():
            if share * uses[item] >= _LEAST_ALIGNED * len(examples_of[caller]) and not _has_marker(item, markers):
                aligned[caller].append(item)

    cues = {}
    for caller, examples in sorted(examples_of.items()):
        precision = {}  # of each item that is likelier with the caller: the share of its examples that have the caller
        for item in aligned[caller]:
            together = sum(item in example for example in examples)
            rate_apart = (examples_with[item] - together) / max(1, len(pairs) - len(examples))
            if together / len(examples) >= _LEAST_LIFT * rate_apart:
                precision[item] = together / examples_with[item]
        expected, covered = _covering(sorted(precision, key=lambda item: (-precision[item], item)), examples)
        if caller == NOT or covered >= _LEAST_COVERAGE * len(examples):
            cues[caller] = Cue(expected, _weight(covered))
        elif PHRASE.fullmatch(caller.replace("_", " ")):  # it calls for nothing, but it is known
            cues[caller] = Cue([], 0.0)
    return cues


def _covering(items: Sequence[str], examples: Sequence[set[str]]) -> tuple[list[str], int]:
    """Take items in turn until nearly every example has one. Return them, and the number of examples that have one."""
    taken, uncovered = [], list(examples)
    for item in items:
        if len(uncovered) <= (1 - _ENOUGH_COVERAGE) * len(examples):
            break
        taken.append(item)
        uncovered = [example for example in uncovered if item not in example]
    return taken, len(examples) - len(uncovered)


def _has_marker(symbol: str, markers: Set[str]) -> bool:
    marker = _MARKER.match(symbol)
    return (marker[0] if marker else symbol) in markers


def _weight(examples: int) -> float:
    return min(1.0, examples / _USES_FOR_FULL_WEIGHT)


def _words(question: str) -> list[str]:
    joined = PHRASE.sub(lambda phrase: phrase[0].replace(" ", "_"), question)
    return plain_words(NEGATION.sub(f" {NOT} ", joined))
