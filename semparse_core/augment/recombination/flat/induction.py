"""Induces rules in rounds. Each compresses the examples that are not yet explained, and keeps what proves useful."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from random import Random

from semparse_core.augment.recombination.flat.chart import Chart, Score
from semparse_core.augment.recombination.flat.compression import compressed
from semparse_core.augment.recombination.flat.meanings import Meanings
from semparse_core.augment.recombination.flat.merging import with_fragments_merged
from semparse_core.augment.recombination.flat.rules import MOST_HOLES, Derivation, Rule, Slot
from semparse_core.augment.recombination.flat.slots import SlotModel
from semparse_core.augment.recombination.flat.splitting import Splitter
from semparse_core.base.progress import with_progress

_COMPRESSED_EXAMPLES = 250  # in a round
_ATTEMPTS = ((True, 0.25), (False, 0.25), (True, 0.6))  # whether splitting is strict, and what a hole costs
_MOST_ROUNDS = 3
_FITTING_PASSES, _DISCOUNT = 2, 2
_FEWEST_USES = 2  # the examples that must need a rule
_NEARLY_ALL = 0.98
_HOPELESS = 0.4  # the share of explained examples below which a further round or attempt is not worth its time
_LEAST_SHARE = 0.05  # of the examples with a rule's words, that must use it


@dataclass(frozen=True)
class Induced:
    rules: list[Rule]
    model: SlotModel
    derivations: dict[Rule, Derivation]  # of the examples whose best parse has their form

    @cached_property
    def explained(self) -> set[Rule]:
        """The examples whose derivation uses only rules that several examples share."""
        uses = _examples_of_rules(self.derivations)
        alone = {example for examples in uses.values() if len(examples) < _FEWEST_USES for example in examples}
        return self.derivations.keys() - alone

    @property
    def score(self) -> int:
        """The number of explained examples, less one for each rule that it takes."""
        return len(self.explained) - len(self.shared_rules)

    @property
    def shared_rules(self) -> dict[Rule, int]:
        """The rules that several examples use, with the number of those."""
        uses = _examples_of_rules(self.derivations)
        return {self.rules[rule]: len(examples) for rule, examples in uses.items() if len(examples) >= _FEWEST_USES}


def induced(examples: Sequence[Rule]) -> Induced:
    """Return the best grammar of several attempts, since the search is greedy. One that explains all ends them."""
    meanings, grammars = Meanings(examples), []
    for seed, (is_strict, hole_cost) in enumerate(with_progress(_ATTEMPTS, "Making attempts at a grammar")):
        grammars.append(_attempt(examples, Splitter(examples, meanings, is_strict), hole_cost, Random(seed)))
        is_exact = len(grammars[-1].derivations) == len(examples)
        share = len(grammars[-1].explained) / max(1, len(examples))
        if (is_exact and share >= _NEARLY_ALL) or (not is_strict and share < _HOPELESS):
            break
    return max(grammars, key=lambda grammar: grammar.score)


def _attempt(examples: Sequence[Rule], splitter: Splitter, hole_cost: float, generator: Random) -> Induced:
    grammar = Induced([], SlotModel({}, {}), {})
    for _ in with_progress(range(_MOST_ROUNDS), "Going through the rounds of a grammar's induction"):
        known, explained = grammar.shared_rules, grammar.explained
        if not (unexplained := [example for example in examples if example not in explained]):
            break
        sample = _sample(unexplained, generator)
        found = compressed(dict.fromkeys(sample, 1) | known, splitter, hole_cost)
        rules = list(dict.fromkeys([*known, *_plausible(found, len(unexplained) / len(sample), examples)]))
        if set(rules) == set(grammar.rules):
            break
        extended = _fitted(_needed(rules, examples), examples)
        if (merged := with_fragments_merged(extended.rules, list(extended.derivations.values()))) != extended.rules:
            extended = _fitted(merged, examples)
        if grammar.rules and extended.score <= grammar.score:
            break
        grammar = extended
        if len(grammar.explained) < _HOPELESS * len(examples):
            break
    return grammar


def _plausible(found: dict[Rule, int], scale: float, examples: Sequence[Rule]) -> Iterator[Rule]:
    """Yield the rules that do not look like noise. `scale` turns their uses into those of all the examples."""
    rows_with: dict[str, set[int]] = defaultdict(set)
    for row, example in enumerate(examples):
        for word in example.words:
            rows_with[word].add(row)
    shared_words = {word for rule, uses in found.items() if uses >= _FEWEST_USES for word in rule.words}
    for rule, uses in found.items():
        with_its_words = set(range(len(examples))).intersection(*(rows_with[word] for word in rule.words))
        is_usual = uses >= _FEWEST_USES and scale * uses >= _LEAST_SHARE * len(with_its_words)
        if len(rule.holes) <= MOST_HOLES and (is_usual or not rule.words <= shared_words):
            yield rule


def _sample(examples: list[Rule], generator: Random) -> list[Rule]:
    """Return the examples to compress: the shortest ones, which are the least ambiguous, and as many others."""
    examples = sorted(examples, key=lambda example: len(example.question))
    shortest, others = examples[: _COMPRESSED_EXAMPLES // 2], examples[_COMPRESSED_EXAMPLES // 2 :]
    return shortest + generator.sample(others, min(len(others), _COMPRESSED_EXAMPLES // 2))


def _needed(rules: list[Rule], examples: Sequence[Rule]) -> list[Rule]:
    """Drop each rule that the examples can do without, the longest first.

    A rule that only one example needs is taken for noise, unless no other rule has one of its words.
    """
    chart = Chart(rules)

    def score(rule: int, slot: Slot) -> float:
        return -(float(len(rules[rule].question)) ** 2)  # so that short rules are preferred

    derivations = _derivations(chart, examples, score)
    users = _examples_of_rules(derivations)
    dropped = {number for number in range(len(rules)) if number not in users}
    rules_with = Counter(word for number in users for word in rules[number].words)
    order = sorted(users, key=lambda number: (-len(rules[number].question), len(users[number]), number))
    for number in with_progress(order, "Choosing the grammar's rules"):
        is_only_one = any(rules_with[word] == 1 for word in rules[number].words)
        others, lost = {}, 0
        dropped.add(number)
        for example in users[number]:
            others[example] = chart.derivation(example, score, dropped)
            lost += others[example] is None
            if lost >= (1 if is_only_one else _FEWEST_USES):
                dropped.remove(number)
                break
        else:
            rules_with.subtract(rules[number].words)
            for example, derivation in others.items():
                for rule, _ in derivations.pop(example).uses():
                    users[rule].pop(example, None)
                if derivation:
                    derivations[example] = derivation
                    for rule, _ in derivation.uses():
                        users[rule][example] = None
    return [rule for number, rule in enumerate(rules) if users[number]]


def _fitted(rules: list[Rule], examples: Sequence[Rule]) -> Induced:
    """Fit the slot model by Viterbi EM, which begins with a random derivation of each example."""
    chart, generator = Chart(rules), Random(0)
    derivations = _derivations(chart, examples, lambda rule, slot: generator.random() - 1)
    # Without the discount, a rare rule's examples would only confirm their own random derivations.
    for _ in range(_FITTING_PASSES):
        model = SlotModel.learn(rules, derivations.values(), _DISCOUNT)
        derivations = _derivations(chart, list(derivations), model.score)
    model = SlotModel.learn(rules, derivations.values())
    right = {}
    for example in with_progress(list(derivations), "Testing the grammar"):
        parses = chart.parses(example.question, model.score)
        if parses and parses[0].form == example.form:
            right[example] = parses[0].derivation
    # A rule that wins in none of its examples is noise.
    numbers = {old: new for new, old in enumerate(sorted(_examples_of_rules(right)))}

    def renumbered(derivation: Derivation) -> Derivation:
        return Derivation(numbers[derivation.rule], tuple(map(renumbered, derivation.children)))

    right = {example: renumbered(derivation) for example, derivation in right.items()}
    kept = [rules[old] for old in numbers]
    return Induced(kept, SlotModel.learn(kept, right.values()), right)


def _derivations(chart: Chart, examples: Sequence[Rule], score: Score) -> dict[Rule, Derivation]:
    return {
        example: derivation
        for example in with_progress(examples, "Parsing the examples with the grammar")
        if (derivation := chart.derivation(example, score))
    }


def _examples_of_rules(derivations: dict[Rule, Derivation]) -> dict[int, dict[Rule, None]]:
    """Return the examples that use each rule, as an ordered set."""
    examples: dict[int, dict[Rule, None]] = defaultdict(dict)
    for example, derivation in derivations.items():
        for rule, _ in derivation.uses():
            examples[rule][example] = None
    return examples
