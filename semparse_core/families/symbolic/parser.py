"""What ZC07 and TISP share: a lexicon that grows from gold derivations, a perceptron over it, and their files."""

import gc
import json
import random
from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from operator import attrgetter
from typing import TYPE_CHECKING, Any, BinaryIO, ClassVar, NamedTuple

from semparse_core.base.candidate import Candidate
from semparse_core.base.content import Content
from semparse_core.data.association import associations
from semparse_core.data.words import question_words
from semparse_core.families.contract import ReadFile, Task
from semparse_core.families.symbolic.chart import Chart, Gold, Item, Rules
from semparse_core.families.symbolic.config import LONGEST_QUESTION, LONGEST_TRAINING_QUESTION
from semparse_core.families.symbolic.meanings import Feature, Meaning, Meanings, marker_type
from semparse_core.families.symbolic.model import (
    REPEAT,
    UNSEEN_TYPE,
    Entry,
    Leaf,
    Perceptron,
    Scorer,
    Statistics,
    Weights,
)
from semparse_core.families.symbolic.triggers import ENTITY, SET, Trigger, call, lambdas, triggers
from semparse_core.logic.lambda_terms import AND, Style, Term, applied, from_json, term_of
from semparse_core.logic.languages import LANGUAGES
from semparse_core.logic.tree import read_forms

if TYPE_CHECKING:
    from semparse_core.families.symbolic.config import SymbolicConfig, SymbolicDecoding, SymbolicTraining

MODEL = "model.json"
ROLE: Feature = ("role hypothesised",)
_WEAKEST_ASSOCIATION = 0.015
_ENTRIES_PER_PHRASE, _CANDIDATES_PER_PHRASE = 10, 24
_UNSAID = 0.1  # no word is associated with such a symbol as strongly as this
_ROLES_PER_MARKER = 8


def words_of(question: str) -> list[str]:
    return [word.casefold() for word in question_words(question)]


@contextmanager
def _without_collection() -> Iterator[None]:
    """A search makes millions of tuples and no cycles, so looking for cycles would only take time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


class Grammar(ABC):
    """One system's categories, search and update."""

    first_weights: ClassVar[Weights] = {UNSEEN_TYPE: -3.0, REPEAT: -2.0, ROLE: -1.0}
    rules: Rules

    def __init__(self, statistics: Statistics) -> None:
        self.statistics = statistics
        self.meanings = Meanings()
        self._longest_phrase = 1  # in words; training learns single words, but a stored lexicon may hold phrases
        self.lexicon: dict[str, dict[Entry, None]] = defaultdict(dict)  # by phrase, in the order of learning
        self.empty_words: dict[str, None] = {}
        self.roles: dict[str, Counter[Term]] = defaultdict(Counter)  # relations, by the type of marker that has them
        self._entries: dict[Trigger, list[Entry]] = {}

    @abstractmethod
    def categorised(self, trigger: Trigger) -> Sequence[tuple[Any, Term]]:
        """Each category that it may have, with its term there."""

    @abstractmethod
    def parse(self, scorer: Scorer, beam: int) -> list[tuple[float, Meaning]]:
        """Best first."""

    @abstractmethod
    def learn(self, scorer: Scorer, example: "Example") -> "Lesson": ...

    def entries(self, trigger: Trigger) -> list[Entry]:
        if trigger not in self._entries:
            self._entries[trigger] = [Entry(kind, self.meanings.kept(term)) for kind, term in self.categorised(trigger)]
        return self._entries[trigger]

    def known_leaves(self, scorer: Scorer) -> list[Leaf]:
        leaves = self._marker_leaves(scorer)
        for start, end in self._spans(scorer):
            entries = self.lexicon.get(" ".join(scorer.classes[start:end]), ())
            leaves += _best([scorer.leaf(start, end, entry) for entry in entries], _ENTRIES_PER_PHRASE)
        return leaves

    def gold_derivation(self, scorer: Scorer, example: "Example", beam: int) -> Item | None:
        """The best with any entries that the form triggers, as in GENLEX. Its entries join the lexicon."""
        gold = Gold(example.meaning)
        triggered = [entry for one in example.triggers for entry in self.entries(one)]
        triggered = [entry for entry in dict.fromkeys(triggered) if gold.use(entry.meaning) is not None]
        leaves = [leaf for leaf in self._marker_leaves(scorer) if gold.use(leaf.entry.meaning) is not None]
        for start, end in self._spans(scorer):
            symbols = example.meaning.symbols
            linked = {one for one in symbols if scorer.association(start, end, one) >= _WEAKEST_ASSOCIATION}
            likely = [entry for entry in triggered if linked.intersection(entry.meaning.symbols)]
            leaves += _best(
                [scorer.leaf(start, end, entry) for entry in likely], _CANDIDATES_PER_PHRASE // (end - start)
            )
        found = Chart(scorer, self.rules, self.meanings, beam, gold).parse(leaves, scorer.empty_features)
        if not found:
            return None
        covered: set[int] = set()
        for leaf in found[0].leaves:
            covered.update(range(leaf.start, leaf.end))
            if not scorer.classes[leaf.start].endswith(" #"):
                self.add_entry(" ".join(scorer.classes[leaf.start : leaf.end]), leaf.entry)
        self.empty_words |= {scorer.classes[place]: None for place in range(len(scorer.words)) if place not in covered}
        return found[0]

    def add_entry(self, phrase: str, entry: Entry) -> None:
        self.lexicon[phrase][entry] = None

    def to_json(self) -> dict[str, Any]:
        return {
            "lexicon": {phrase: [[kind, one.term] for kind, one in own] for phrase, own in self.lexicon.items()},
            "empty_words": list(self.empty_words),
            "roles": {kind: list(own.items()) for kind, own in self.roles.items()},
        }

    def restore(self, stored: dict[str, Any]) -> None:
        self.lexicon.clear()
        for phrase, own in stored["lexicon"].items():
            self.lexicon[phrase] = {Entry(kind, self.meanings.kept(term)): None for kind, term in from_json(own)}
        self._longest_phrase = max((len(phrase.split(" ")) for phrase in self.lexicon), default=1)
        self.empty_words = dict.fromkeys(stored["empty_words"])
        for kind, own in stored["roles"].items():
            self.roles[kind] = Counter(dict(from_json(own)))

    def _spans(self, scorer: Scorer) -> list[tuple[int, int]]:
        length, longest = len(scorer.words), self._longest_phrase
        spans = [(start, end) for start in range(length) for end in range(start + 1, min(length, start + longest) + 1)]
        return [span for span in spans if not any(word.endswith(" #") for word in scorer.classes[slice(*span)])]

    def _marker_leaves(self, scorer: Scorer) -> list[Leaf]:
        """A marker is its entity, or a modifier through a relation that no word says."""
        leaves = []
        for place, word in enumerate(scorer.words):
            if scorer.classes[place].endswith(" #"):
                leaves += [scorer.leaf(place, place + 1, entry) for entry in self.entries(Trigger((), ENTITY, word))]
                for role, _ in self.roles.get(str(marker_type(word)), Counter()).most_common(_ROLES_PER_MARKER):
                    modifier = self.entries(Trigger((), SET, applied(role, word)))[-1]
                    leaves.append(scorer.leaf(place, place + 1, modifier, ROLE))
        return leaves


class Example(NamedTuple):
    words: list[str]
    meaning: Meaning
    triggers: list[Trigger]


class Lesson(NamedTuple):
    was_right: bool
    is_reachable: bool = True
    right: Sequence[Feature] = ()
    wrong: Sequence[Feature] = ()


class SymbolicParser:
    def __init__(self, grammar: Grammar, weights: Weights) -> None:
        self._grammar, self._stored_weights = grammar, weights

    @classmethod
    def load(cls, kind: type[Grammar], read_file: ReadFile) -> "SymbolicParser":
        stored = json.loads(read_file(MODEL))
        grammar = kind(Statistics.from_json(stored["statistics"]))
        grammar.restore(stored)
        return SymbolicParser(grammar, dict(from_json(stored["weights"])))

    @cached_property
    def weights(self) -> Weights:
        return self._stored_weights

    @property
    def parameter_count(self) -> int:
        return len(self.weights)

    @_without_collection()
    def parse(self, questions: Sequence[str], decoding: "SymbolicDecoding", n_best: int) -> list[list[Candidate]]:
        grammar, parses = self._grammar, []
        for words in map(words_of, questions):
            grammar.meanings.tidy()
            is_readable = len(words) <= LONGEST_QUESTION
            found = (
                grammar.parse(Scorer(words, grammar.statistics, self.weights), decoding.beam_size)
                if is_readable
                else []
            )
            parses.append([Candidate(grammar.statistics.style.form(one.term), score) for score, one in found[:n_best]])
        return parses

    def save(self) -> dict[str, Content]:
        grammar = self._grammar
        stored = {
            "statistics": grammar.statistics.to_json(),
            **grammar.to_json(),
            "weights": list(self.weights.items()),
        }
        return {MODEL: json.dumps(stored).encode()}


class SymbolicLearner(SymbolicParser):
    def __init__(
        self, kind: type[Grammar], config: "SymbolicConfig", task: Task, training: "SymbolicTraining", seed: int
    ) -> None:
        forms = read_forms(
            (form for _, form in task.examples), f"The {config.family} family", LANGUAGES[task.language].tokens
        )
        trees = [items[0] if len(items) == 1 else " ".join(map(str, items)) for items in forms]
        questions, terms = [words_of(question) for question, _ in task.examples], list(map(term_of, trees))
        super().__init__(kind(_statistics(questions, list(map(Meaning, terms)), Style.learn(trees))), {})
        self._training, self._seed, self._epochs = training, seed, 0
        self._perceptron = Perceptron(kind.first_weights)
        self._examples = [
            Example(words, self._grammar.meanings.kept(term), triggers(term))
            for words, term in zip(questions, terms, strict=True)
            if len(words) <= LONGEST_TRAINING_QUESTION
        ]
        self.coverage = 1.0  # the share of the last epoch's examples whose form had a derivation
        for example in self._examples:
            self._find_roles(example)

    @cached_property
    def weights(self) -> Weights:
        return self._perceptron.averaged()

    @_without_collection()
    def train_epoch(self) -> float:
        """The share of the examples that were parsed wrongly before their update."""
        grammar, perceptron, lessons = self._grammar, self._perceptron, []
        examples = random.Random(f"{self._seed} {self._epochs}").sample(self._examples, len(self._examples))
        if not self._epochs:  # short questions show what words mean with the least doubt
            examples.sort(key=lambda example: len(example.words))
        for example in examples:
            grammar.meanings.tidy()
            lesson = grammar.learn(Scorer(example.words, grammar.statistics, perceptron.weights), example)
            perceptron.update(lesson.right, lesson.wrong, self._training.learning_rate)
            perceptron.steps += 1
            lessons.append(lesson[:2])
        self._epochs += 1
        vars(self).pop("weights", None)
        self.coverage = sum(is_reachable for _, is_reachable in lessons) / max(1, len(lessons))
        return sum(not was_right for was_right, _ in lessons) / max(1, len(lessons))

    def snapshot(self) -> Content:
        return json.dumps([self._grammar.to_json(), self._perceptron.to_json(), self._seed, self._epochs]).encode()

    def restore(self, snapshot: BinaryIO) -> None:
        grammar, perceptron, self._seed, self._epochs = json.loads(snapshot.read())
        self._grammar.restore(grammar)
        self._perceptron.restore(perceptron)
        vars(self).pop("weights", None)

    def _find_roles(self, example: Example) -> None:
        """A type of marker may take any role that it has in a form, also with a noun that no word says."""
        grammar, whole = self._grammar, example.meaning
        scorer = Scorer(example.words, grammar.statistics, {})
        said = [place for place, word in enumerate(example.words) if scorer.classes[place] == word]
        nouns = [one.term for one in example.triggers if one[:2] == ((), SET) and len(one.term[1]) == 2]
        unsaid = [one for one in nouns if all(scorer.association(at, at + 1, one[1][0]) < _UNSAID for at in said)]
        for marker in dict.fromkeys(whole.symbols):
            for role in example.triggers if marker_type(marker) in grammar.statistics.marker_types else ():
                meaning = Meaning(applied(role.term, marker)) if role[:2] == ((ENTITY,), SET) else None
                if meaning and len(meaning.symbols) == 2 and set(meaning.arguments) <= set(whole.arguments):
                    with_nouns = [applied(lambdas(2, (AND, call(role.term, 1, 0), call(one, 0)))) for one in unsaid]
                    grammar.roles[str(marker_type(marker))].update([role.term, *with_nouns[:1]])


def _statistics(questions: Sequence[list[str]], meanings: Sequence[Meaning], style: Style) -> Statistics:
    both = list(zip(questions, meanings, strict=True))
    kinds = frozenset(
        filter(None, (marker_type(one) for words, meaning in both for one in meaning.symbols if one in words))
    )
    unlinked = Statistics({}, frozenset(filling for meaning in meanings for filling in meaning.fillings), kinds, style)
    pairs = [
        (list(map(unlinked.word_class, words)), list(map(unlinked.word_class, meaning.symbols)))
        for words, meaning in both
    ]
    return Statistics(associations(pairs), unlinked.slot_types, kinds, style)


def _best(leaves: list[Leaf], count: int) -> list[Leaf]:
    return sorted(leaves, key=attrgetter("score"), reverse=True)[:count]
