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
_UNSAID = 0.1  # a symbol counts as unsaid if no word of the question is associated with it this strongly
_ROLES_PER_MARKER = 8


def words_of(question: str) -> list[str]:
    return [word.casefold() for word in question_words(question)]


@contextmanager
def _without_garbage_collection() -> Iterator[None]:
    """Turn off the garbage collector. A search makes millions of tuples and no cycles, so it would only take time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


class Grammar(ABC):
    """A lexicon. Each of the two systems adds its categories, its search and its update."""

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
        """Return each category that a trigger may have, with its term in that category."""

    @abstractmethod
    def parse(self, scorer: Scorer, beam: int) -> list[tuple[float, Meaning]]:
        """Return the question's meanings with their scores, best first."""

    @abstractmethod
    def learn(self, scorer: Scorer, example: "Example") -> "Update":
        """Parse a training example, extend the lexicon if need be, and return the perceptron's update."""

    def entries(self, trigger: Trigger) -> list[Entry]:
        if trigger not in self._entries:
            self._entries[trigger] = [Entry(kind, self.meanings.kept(term)) for kind, term in self.categorised(trigger)]
        return self._entries[trigger]

    def known_leaves(self, scorer: Scorer) -> list[Leaf]:
        """Return the lexicon's best entries for each span of the question."""
        leaves = self._marker_leaves(scorer)
        for start, end in self._spans(scorer):
            entries = self.lexicon.get(" ".join(scorer.classes[start:end]), ())
            leaves += _best([scorer.leaf(start, end, entry) for entry in entries], _ENTRIES_PER_PHRASE)
        return leaves

    def gold_derivation(self, scorer: Scorer, example: "Example", beam: int) -> Item | None:
        """Return the best derivation of the gold form, and add its entries to the lexicon.

        As in GENLEX, it may use any entry that the form triggers.
        """
        gold = Gold(example.meaning)
        triggered = [entry for trigger in example.triggers for entry in self.entries(trigger)]
        triggered = [entry for entry in dict.fromkeys(triggered) if gold.use(entry.meaning) is not None]
        leaves = [leaf for leaf in self._marker_leaves(scorer) if gold.use(leaf.entry.meaning) is not None]
        for start, end in self._spans(scorer):
            symbols = example.meaning.symbols
            linked = {symbol for symbol in symbols if scorer.association(start, end, symbol) >= _WEAKEST_ASSOCIATION}
            likely = [entry for entry in triggered if linked.intersection(entry.meaning.symbols)]
            leaves += _best(
                [scorer.leaf(start, end, entry) for entry in likely], _CANDIDATES_PER_PHRASE // (end - start)
            )
        derivations = Chart(scorer, self.rules, self.meanings, beam, gold).parse(leaves, scorer.empty_features)
        if not derivations:
            return None
        covered: set[int] = set()
        for leaf in derivations[0].leaves:
            covered.update(range(leaf.start, leaf.end))
            if not scorer.classes[leaf.start].endswith(" #"):
                self.add_entry(" ".join(scorer.classes[leaf.start : leaf.end]), leaf.entry)
        for position in range(len(scorer.words)):
            if position not in covered:
                self.empty_words[scorer.classes[position]] = None
        return derivations[0]

    def add_entry(self, phrase: str, entry: Entry) -> None:
        self.lexicon[phrase][entry] = None

    def to_json(self) -> dict[str, Any]:
        return {
            "lexicon": {
                phrase: [[category, meaning.term] for category, meaning in entries]
                for phrase, entries in self.lexicon.items()
            },
            "empty_words": list(self.empty_words),
            "roles": {kind: list(counts.items()) for kind, counts in self.roles.items()},
        }

    def restore(self, stored: dict[str, Any]) -> None:
        self.lexicon.clear()
        for phrase, entries in stored["lexicon"].items():
            self.lexicon[phrase] = {Entry(kind, self.meanings.kept(term)): None for kind, term in from_json(entries)}
        self._longest_phrase = max((len(phrase.split(" ")) for phrase in self.lexicon), default=1)
        self.empty_words = dict.fromkeys(stored["empty_words"])
        for kind, counts in stored["roles"].items():
            self.roles[kind] = Counter(dict(from_json(counts)))

    def _spans(self, scorer: Scorer) -> list[tuple[int, int]]:
        """Return the spans that an entry could cover. None of them holds a marker."""
        length, longest = len(scorer.words), self._longest_phrase
        spans = [(start, end) for start in range(length) for end in range(start + 1, min(length, start + longest) + 1)]
        return [span for span in spans if not any(word.endswith(" #") for word in scorer.classes[slice(*span)])]

    def _marker_leaves(self, scorer: Scorer) -> list[Leaf]:
        """Return each marker's readings: as its entity, and as a modifier through a relation that no word says."""
        leaves = []
        for position, word in enumerate(scorer.words):
            if scorer.classes[position].endswith(" #"):
                leaves += [
                    scorer.leaf(position, position + 1, entry) for entry in self.entries(Trigger((), ENTITY, word))
                ]
                for role, _ in self.roles.get(str(marker_type(word)), Counter()).most_common(_ROLES_PER_MARKER):
                    modifier = self.entries(Trigger((), SET, applied(role, word)))[-1]
                    leaves.append(scorer.leaf(position, position + 1, modifier, ROLE))
        return leaves


class Example(NamedTuple):
    words: list[str]
    meaning: Meaning
    triggers: list[Trigger]


class Update(NamedTuple):
    """What one example teaches the perceptron: to raise the `right` features, and lower the `wrong` ones."""

    was_right: bool
    is_reachable: bool = True  # whether the gold form has a derivation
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

    @_without_garbage_collection()
    def parse(self, questions: Sequence[str], decoding: "SymbolicDecoding", n_best: int) -> list[list[Candidate]]:
        grammar, parses = self._grammar, []
        for words in map(words_of, questions):
            grammar.meanings.trim_cache()
            best = []
            if len(words) <= LONGEST_QUESTION:
                best = grammar.parse(Scorer(words, grammar.statistics, self.weights), decoding.beam_size)[:n_best]
            parses.append([Candidate(grammar.statistics.style.form(meaning.term), score) for score, meaning in best])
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

    @_without_garbage_collection()
    def train_epoch(self) -> float:
        """Make one pass, and return the share of the examples that were parsed wrongly before their update."""
        grammar, perceptron, updates = self._grammar, self._perceptron, []
        examples = random.Random(f"{self._seed} {self._epochs}").sample(self._examples, len(self._examples))
        if not self._epochs:  # short questions show what words mean with the least doubt
            examples.sort(key=lambda example: len(example.words))
        for example in examples:
            grammar.meanings.trim_cache()
            update = grammar.learn(Scorer(example.words, grammar.statistics, perceptron.weights), example)
            perceptron.update(update.right, update.wrong, self._training.learning_rate)
            perceptron.steps += 1
            updates.append(update[:2])
        self._epochs += 1
        vars(self).pop("weights", None)  # so that they are averaged again
        self.coverage = sum(is_reachable for _, is_reachable in updates) / max(1, len(updates))
        return sum(not was_right for was_right, _ in updates) / max(1, len(updates))

    def snapshot(self) -> Content:
        return json.dumps([self._grammar.to_json(), self._perceptron.to_json(), self._seed, self._epochs]).encode()

    def restore(self, snapshot: BinaryIO) -> None:
        grammar, perceptron, self._seed, self._epochs = json.loads(snapshot.read())
        self._grammar.restore(grammar)
        self._perceptron.restore(perceptron)
        vars(self).pop("weights", None)

    def _find_roles(self, example: Example) -> None:
        """Count the relations that each type of marker has in a form, alone and with a noun that no word says."""
        grammar, gold = self._grammar, example.meaning
        scorer = Scorer(example.words, grammar.statistics, {})
        positions = [position for position, word in enumerate(example.words) if scorer.classes[position] == word]

        def is_unsaid(symbol: str) -> bool:
            return all(scorer.association(position, position + 1, symbol) < _UNSAID for position in positions)

        sets = [term for arguments, result, term in example.triggers if (arguments, result) == ((), SET)]
        relations = [term for arguments, result, term in example.triggers if (arguments, result) == ((ENTITY,), SET)]
        # A noun is `(LAMBDA, (predicate, variable))`.
        unsaid_noun = next((term for term in sets if len(term[1]) == 2 and is_unsaid(term[1][0])), None)
        for marker in dict.fromkeys(gold.symbols):
            if marker_type(marker) not in grammar.statistics.marker_types:
                continue
            for relation in relations:
                meaning = Meaning(applied(relation, marker))
                if len(meaning.symbols) == 2 and set(meaning.arguments) <= set(gold.arguments):
                    roles = grammar.roles[str(marker_type(marker))]
                    roles[relation] += 1
                    if unsaid_noun is not None:
                        roles[applied(lambdas(2, (AND, call(relation, 1, 0), call(unsaid_noun, 0))))] += 1


def _statistics(questions: Sequence[list[str]], meanings: Sequence[Meaning], style: Style) -> Statistics:
    examples = list(zip(questions, meanings, strict=True))
    copied_symbols = (symbol for words, meaning in examples for symbol in meaning.symbols if symbol in words)
    marker_types = frozenset(filter(None, map(marker_type, copied_symbols)))
    slot_types = frozenset(filling for meaning in meanings for filling in meaning.fillings)
    word_class = Statistics({}, slot_types, marker_types, style).word_class
    pairs = [(list(map(word_class, words)), list(map(word_class, meaning.symbols))) for words, meaning in examples]
    return Statistics(associations(pairs), slot_types, marker_types, style)


def _best(leaves: list[Leaf], count: int) -> list[Leaf]:
    return sorted(leaves, key=attrgetter("score"), reverse=True)[:count]
