"""Beam CKY over any set of combinatory rules, freely or held to the parts of a gold form."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from heapq import heapify, heappop, heappush
from operator import attrgetter
from typing import Any, NamedTuple, Protocol

from semparse_core.families.symbolic.meanings import Feature, Meaning, Meanings
from semparse_core.families.symbolic.model import Category, Leaf, Scorer

_TRIES_PER_PLACE = 4  # combinations tried for each place in a cell's beam
_GOLD_BONUS = 5.0  # for each symbol of the gold form that an item accounts for, since all must be
_COUNTER_BITS = 8


class Rule(NamedTuple):
    features: tuple[Feature, ...]
    combinator: Meaning  # takes the left meaning and then the right
    result: Category


class Rules(Protocol):
    roots: Sequence[Category]

    def binary(self, left: Category, right: Category) -> Sequence[Rule]: ...

    def unary(self, category: Category) -> Sequence[Rule]: ...


class Item(NamedTuple):
    rank: float  # `inside`, with the meaning's own score and any bonus
    inside: float
    category: Category
    meaning: Meaning
    used: int
    features: Sequence[Feature]
    parts: tuple[Any, ...]  # items, or a leaf

    def walk(self) -> Iterator["Item"]:
        yield self
        for part in self.parts:
            if isinstance(part, Item):
                yield from part.walk()

    @property
    def leaves(self) -> list[Leaf]:
        found = (part for item in self.walk() for part in item.parts if isinstance(part, Leaf))
        return sorted(found, key=attrgetter("start"))


class Gold:
    """Tells whether a meaning could be a part of the form.

    Uses of symbols are counters packed in one number, each of which overflows past the form's own count.
    """

    def __init__(self, meaning: Meaning) -> None:
        self.meaning = meaning
        counts, top = Counter(meaning.symbols), 1 << (_COUNTER_BITS - 1)
        self._units = {symbol: 1 << (_COUNTER_BITS * place) for place, symbol in enumerate(counts)}
        self._slack = sum(max(0, top - 1 - count) * self._units[symbol] for symbol, count in counts.items())
        self._overflow = top * sum(self._units.values())
        self._facts = {*meaning.fillings, *meaning.arguments}
        self._uses: dict[Meaning, int | None] = {}

    def fits(self, used: int) -> bool:
        return not (used + self._slack) & self._overflow

    def use(self, meaning: Meaning) -> int | None:
        """None for a meaning that is no part of it."""
        if meaning not in self._uses:
            known = self._facts.issuperset(meaning.arguments) and self._facts.issuperset(meaning.fillings)
            known = known and all(symbol in self._units for symbol in meaning.symbols)
            used = sum([self._units[symbol] for symbol in meaning.symbols]) if known else None
            self._uses[meaning] = used if used is not None and self.fits(used) else None
        return self._uses[meaning]


Cell = dict[Category, list[Item]]
Empty = Callable[[int], Sequence[Feature] | None]  # the features of leaving out a word, or None where it must mean


class Chart:
    """Words that mean nothing join the entry on their right, or at the end the whole parse."""

    def __init__(self, scorer: Scorer, rules: Rules, meanings: Meanings, beam: int, gold: Gold | None = None) -> None:
        self._scorer, self._rules, self._meanings, self._beam, self._gold = scorer, rules, meanings, beam, gold
        self._scored_rules: dict[tuple[Category, Category], list[tuple[float, Rule]]] = {}

    def parse(self, leaves: Sequence[Leaf], empty: Empty) -> list[Item]:
        """The best derivation of each meaning, best first, with all its score in `inside` and `rank`."""
        length, scorer = len(self._scorer.words), self._scorer
        emptied = [empty(place) for place in range(length)]
        # A constituent ends where an entry does, and starts where the one before it ended.
        bounds = sorted({0, *(leaf.end for leaf in leaves)})
        ending = {end: [leaf for leaf in leaves if leaf.end == end] for end in bounds}
        cells: dict[tuple[int, int], Cell] = {}
        for width in range(1, len(bounds)):
            for first, (start, end) in enumerate(zip(bounds, bounds[width:], strict=False)):
                items = self._lexical(ending[end], start, emptied)
                splits = [(cells[start, middle], cells[middle, end]) for middle in bounds[first + 1 : first + width]]
                cells[start, end] = self._cell([*items, *self._combined(splits)])
        found: dict[Meaning, Item] = {}
        for end in bounds[1:]:
            trailing = _joined(emptied[end:])
            for category in self._rules.roots if trailing is not None else ():
                for item in cells[0, end].get(category, ()):
                    meaning = item.meaning
                    if self._gold and meaning is not self._gold.meaning:
                        continue
                    features = [*(trailing or ()), *scorer.root_features(category, meaning)]
                    features += scorer.meaning_features(meaning)
                    score = item.inside + scorer.score(features)
                    if meaning not in found or score > found[meaning].rank:
                        found[meaning] = Item(score, score, category, meaning, item.used, features, (item,))
        return sorted(found.values(), key=attrgetter("rank"), reverse=True)

    def _item(
        self, inside: float, category: Category, meaning: Meaning, features: Sequence[Feature], parts: tuple[Any, ...]
    ) -> Item | None:
        if self._gold is None:
            return Item(inside + self._scorer.meaning_score(meaning), inside, category, meaning, 0, features, parts)
        if (used := self._gold.use(meaning)) is None:
            return None
        rank = inside + self._scorer.meaning_score(meaning) + _GOLD_BONUS * len(meaning.symbols)
        return Item(rank, inside, category, meaning, used, features, parts)

    def _lexical(self, leaves: Sequence[Leaf], start: int, emptied: Sequence[Sequence[Feature] | None]) -> list[Item]:
        items, leading = [], {}
        for leaf in leaves:
            if leaf.start not in leading:
                features = _joined(emptied[start : leaf.start]) if leaf.start >= start else None
                leading[leaf.start] = features, self._scorer.score(features or ())
            features, score = leading[leaf.start]
            if features is not None:
                items.append(self._item(leaf.score + score, *leaf.entry, features, (leaf,)))
        return list(filter(None, items))

    def _combined(self, splits: Sequence[tuple[Cell, Cell]]) -> list[Item]:
        """By cube pruning (Chiang 2007): only the likeliest combinations have their meanings worked out."""
        grids, known = [], self._scored_rules
        for left, right in splits:
            for left_category, lefts in left.items():
                for right_category, rights in right.items():
                    rules = known.get((left_category, right_category))
                    for weight, rule in self._score_rules(left_category, right_category) if rules is None else rules:
                        grids.append((weight, rule, lefts, rights))
        heap = [(-weight - lefts[0][0] - rights[0][0], at, 0, 0) for at, (weight, _, lefts, rights) in enumerate(grids)]
        heapify(heap)
        found: dict[tuple[Category, Meaning], Item] = {}
        tries, gold, combine = float(_TRIES_PER_PLACE * self._beam), self._gold, self._meanings.combine
        while heap and tries > 0 and len(found) < self._beam:
            _, at, row, column = heappop(heap)
            weight, rule, lefts, rights = grids[at]
            first, second = lefts[row], rights[column]
            if column + 1 < len(rights):
                heappush(heap, (-weight - first[0] - rights[column + 1][0], at, row, column + 1))
            if not column and row + 1 < len(lefts):
                heappush(heap, (-weight - lefts[row + 1][0] - second[0], at, row + 1, 0))
            if gold and not gold.fits(first.used + second.used):
                tries -= 0.1  # this test costs little
                continue
            tries -= 1
            meaning, inside = combine(rule.combinator, first.meaning, second.meaning), weight + first[1] + second[1]
            rival = found.get((rule.result, meaning))
            is_better = rival is None or inside > rival.inside
            if is_better and (item := self._item(inside, rule.result, meaning, rule.features, (first, second))):
                found[rule.result, meaning] = item
        return list(found.values())

    def _score_rules(self, left: Category, right: Category) -> list[tuple[float, Rule]]:
        scored = [(self._scorer.score(rule.features), rule) for rule in self._rules.binary(left, right)]
        return self._scored_rules.setdefault((left, right), scored)

    def _cell(self, items: list[Item]) -> Cell:
        for item in list(items):
            for features, combinator, result in self._rules.unary(item.category):
                meaning, inside = self._meanings.combine(combinator, item.meaning), item.inside
                if raised := self._item(inside + self._scorer.score(features), result, meaning, features, (item,)):
                    items.append(raised)
        cell: Cell = {}
        seen = set()
        for item in sorted(items, key=attrgetter("rank"), reverse=True):
            if (item.category, item.meaning) not in seen:
                seen.add((item.category, item.meaning))
                cell.setdefault(item.category, []).append(item)
        return cell


def features_of(derivation: Item) -> list[Feature]:
    own = [feature for item in derivation.walk() for feature in item.features]
    return own + [feature for leaf in derivation.leaves for feature in leaf.features]


def _joined(each: Sequence[Sequence[Feature] | None]) -> list[Feature] | None:
    return None if None in each else [feature for features in each for feature in features or ()]
