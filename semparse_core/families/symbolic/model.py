"""The linear model that both symbolic parsers score with: its features, and an averaged perceptron's weights."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from semparse_core.families.symbolic.meanings import Feature, Meaning, marker_type
from semparse_core.logic.lambda_terms import Style, from_json

Category = Any  # each parser has its own
Weights = dict[Feature, float]
SKIP, UNSEEN_TYPE, REPEAT = ("skip",), ("unseen type",), ("repeat",)
_PRIOR_SCALE, _PRIOR_OFFSET = 8.0, 0.45
_EXTRA_WORD_SCORE = -1.0  # for each word of an entry after its first


class Entry(NamedTuple):
    """What the lexicon lists for a word."""

    category: Category
    meaning: Meaning


class Leaf(NamedTuple):
    """An entry over the words from `start` to `end`."""

    start: int
    end: int
    entry: Entry
    features: list[Feature]
    score: float


@dataclass(frozen=True)
class Statistics:
    """What is counted from the training examples before any parsing."""

    associations: dict[str, dict[str, float]]
    slot_types: frozenset[tuple[str, str]]  # each argument slot with each type that fills it
    marker_types: frozenset[str]
    style: Style

    def to_json(self) -> dict[str, Any]:
        listed = {"slot_types": sorted(self.slot_types), "marker_types": sorted(self.marker_types)}
        return {"associations": self.associations, **listed, "style": vars(self.style)}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Statistics":
        slot_types = frozenset(from_json(stored["slot_types"]))
        return cls(stored["associations"], slot_types, frozenset(stored["marker_types"]), Style(**stored["style"]))

    def word_class(self, word: str) -> str:
        """Return the word under which features are kept. All the markers of a type share one, such as `ci #`."""
        kind = marker_type(word)
        return f"{kind} #" if kind in self.marker_types else word


class Scorer:
    """Scores the parts of one question's derivations."""

    def __init__(self, words: Sequence[str], statistics: Statistics, weights: Weights) -> None:
        self.words = words
        # The padding gives the first and last words neighbours: index -1 is " start".
        self.classes = [*map(statistics.word_class, words), " end", " end", " start"]
        self.statistics = statistics
        self.weights = weights
        self.meaning_scores: dict[Meaning, float] = {}

    def score(self, features: Iterable[Feature]) -> float:
        get = self.weights.get
        return sum([get(feature, 0.0) for feature in features])

    def association(self, start: int, end: int, symbol: str) -> float:
        """Return how strongly the span's most closely associated word goes with a symbol."""
        table = self.statistics.associations
        return max(table.get(word, {}).get(symbol, 0.0) for word in self.classes[start:end])

    def leaf(self, start: int, end: int, entry: Entry, rule: Feature | None = None) -> Leaf:
        """Score an entry over a span. Its prior rewards the symbols that the span's words are associated with."""
        classes = self.classes
        category, meaning = entry
        phrase, lexeme, template = " ".join(classes[start:end]), meaning.lexeme, (category, meaning.template)
        features = [
            ("entry", phrase, category, meaning.name),
            ("lexeme", phrase, lexeme),
            ("template", template),
            ("word's template", phrase, template),
            ("meaning", category, meaning.name),
            ("after", classes[start - 1], meaning.name),
            ("before", classes[end], meaning.name),
            *([rule] if rule else []),
        ]
        if not classes[start].endswith(" #"):
            features += [("with", word, lexeme) for word in dict.fromkeys(classes[max(0, start - 3) : end + 3])]
        symbols = [symbol for symbol in meaning.symbols if symbol != "exists" and not marker_type(symbol)]
        prior = sum(_PRIOR_SCALE * (self.association(start, end, symbol) ** 0.5 - _PRIOR_OFFSET) for symbol in symbols)
        return Leaf(start, end, entry, features, prior + _EXTRA_WORD_SCORE * (end - start - 1) + self.score(features))

    def empty_features(self, position: int) -> list[Feature]:
        """Return the features of leaving out the word at a position."""
        before, word, after = (self.classes[position + step] for step in (-1, 0, 1))
        return [("empty", word), ("empty after", before, word), ("empty before", word, after)]

    def meaning_features(self, meaning: Meaning) -> list[Feature]:
        known = self.statistics.slot_types
        return [
            *meaning.fillings,
            *[UNSEEN_TYPE for filling in meaning.fillings if filling not in known],
            *[feature for name in meaning.repeats for feature in (REPEAT, ("repeat", name))],
        ]

    def meaning_score(self, meaning: Meaning) -> float:
        if (score := self.meaning_scores.get(meaning)) is None:
            score = self.meaning_scores[meaning] = self.score(self.meaning_features(meaning))
        return score

    def root_features(self, category: Category, meaning: Meaning) -> list[Feature]:
        term = meaning.term
        if type(term) is str:
            head = ""
        elif type(term[1]) is str and len(term) > 2:  # a binder, such as argmax, has its name in second place
            head = term[1]
        else:
            head = term[0]
        return [("root", category), ("root", self.classes[0], head), ("root", *self.classes[:2], head)]


class Perceptron:
    """An averaged perceptron. It trains with `weights`, and parses with their mean over all the steps."""

    def __init__(self, weights: Weights) -> None:
        self.weights = dict(weights)
        self._weighted_changes: Weights = {}  # each change times its step, which is all that averaging needs
        self.steps = 0

    def update(self, right: Iterable[Feature], wrong: Iterable[Feature], rate: float) -> None:
        changes = Counter(right)
        changes.subtract(wrong)
        for feature, count in changes.items():
            if count:
                self.weights[feature] = self.weights.get(feature, 0.0) + rate * count
                self._weighted_changes[feature] = self._weighted_changes.get(feature, 0.0) + rate * count * self.steps

    def averaged(self) -> Weights:
        changes, steps = self._weighted_changes, max(1, self.steps)
        return {feature: weight - changes.get(feature, 0.0) / steps for feature, weight in self.weights.items()}

    def to_json(self) -> list[Any]:
        return [list(self.weights.items()), list(self._weighted_changes.items()), self.steps]

    def restore(self, stored: list[Any]) -> None:
        weights, weighted_changes, self.steps = stored
        self.weights = dict(from_json(weights))
        self._weighted_changes = dict(from_json(weighted_changes))
