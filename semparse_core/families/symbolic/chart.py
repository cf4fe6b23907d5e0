"""Beam CKY over any set of combinatory rules, freely or held to the parts of a gold form."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from heapq import heapify, heappop, heappush
from operator import attrgetter
from typing import Any, NamedTuple, Protocol

from semparse_core.families.symbolic.meanings import Feature, Meaning, Meanings
from semparse_core.families.symbolic.model import Category, Leaf, Scorer

_TRIES_PER_SLOT = 4  # combinations tried for each slot in a cell's beam
_GOLD_BONUS = 5.0  # for each symbol of the gold form that an item accounts for, since all must be
_COUNTER_BITS = 8


class Rule(NamedTuple):
    features: tuple[Feature, ...]
    combinator: Meaning  # takes the left meaning and then the right
    result: Category


class Rules(Protocol):
    """A grammar's ways to combine two categories or change one, and the categories of a whole parse."""

    roots: Sequence[Category]

    def binary(self, left: Category, right: Category) -> Sequence[Rule]: ...

    def unary(self, category: Category) -> Sequence[Rule]: ...


class Item(NamedTuple):
    """A derivation of a span of words."""

    rank: float  # what a cell sorts by: `inside`, plus the meaning's score and any bonus
    inside: float  # the score of its leaves and rules
    category: Category
    meaning: Meaning
    used: int  # the gold form's symbols that it uses, as `Gold` counts them
    features: Sequence[Feature]
    parts: tuple[Any, ...]  # items, or a leaf

    def walk(self) -> Iterator["Item"]:
        yield self
        for part in self.parts:
            if isinstance(part, Item):
                yield from part.walk()

    @property
    def leaves(self) -> list[Leaf]:
        leaves = (part for item in self.walk() for part in item.parts if isinstance(part, Leaf))
        return sorted(leaves, key=attrgetter("start"))


class Gold:
    """Tells whether a meaning could be a part of the gold form.

    How often a meaning uses each symbol is packed into one integer, with a counter for each symbol. Adding `_slack`
    sets a counter's top bit exactly when it exceeds the gold form's count.
    """

    def __init__(self, meaning: Meaning) -> None:
        self.meaning = meaning
        counts, top = Counter(meaning.symbols), 1 << (_COUNTER_BITS - 1)
        self._units = {symbol: 1 << (_COUNTER_BITS * number) for number, symbol in enumerate(counts)}
        self._slack = sum(max(0, top - 1 - count) * self._units[symbol] for symbol, count in counts.items())
        self._overflow = top * sum(self._units.values())
        self._facts = {*meaning.fillings, *meaning.arguments}
        self._uses: dict[Meaning, int | None] = {}

    def fits(self, used: int) -> bool:
        return not (used + self._slack) & self._overflow

    def use(self, meaning: Meaning) -> int | None:
        """Return a meaning's packed counts of symbols, or None if it cannot be a part of the gold form."""
        if meaning not in self._uses:
            self._uses[meaning] = self._count_symbols(meaning)
        return self._uses[meaning]

    def _count_symbols(self, meaning: Meaning) -> int | None:
        if not (self._facts.issuperset(meaning.arguments) and self._facts.issuperset(meaning.fillings)):
            return None
        if not all(symbol in self._units for symbol in meaning.symbols):
            return None
        used = sum([self._units[symbol] for symbol in meaning.symbols])
        return used if self.fits(used) else None


Cell = dict[Category, list[Item]]
# Gives the features of leaving out the word at a position, or None if that word must mean something.
Empty = Callable[[int], Sequence[Feature] | None]


class Chart:
    """A CKY parser for one question. With `gold`, it derives only that form.

    Words that mean nothing join the entry on their right, or at the end of the question the whole parse.
    """

    def __init__(self, scorer: Scorer, rules: Rules, meanings: Meanings, beam: int, gold: Gold | None = None) -> None:
        self._scorer = scorer
        self._rules = rules
        self._meanings = meanings
        self._beam = beam
        self._gold = gold
        self._scored_rules: dict[tuple[Category, Category], list[tuple[float, Rule]]] = {}

    def parse(self, leaves: Sequence[Leaf], empty: Empty) -> list[Item]:
        """Return the best derivation of each meaning, best first, with its whole score in `inside` and `rank`."""
        skip_features = [empty(position) for position in range(len(self._scorer.words))]
        # A constituent ends where an entry does, and starts where the one before it ended.
        bounds = sorted({0, *(leaf.end for leaf in leaves)})
        leaves_by_end = {end: [leaf for leaf in leaves if leaf.end == end] for end in bounds}
        cells: dict[tuple[int, int], Cell] = {}
        for width in range(1, len(bounds)):
            for first, (start, end) in enumerate(zip(bounds, bounds[width:], strict=False)):
                items = self._lexical(leaves_by_end[end], start, skip_features)
                splits = [(cells[start, middle], cells[middle, end]) for middle in bounds[first + 1 : first + width]]
                cells[start, end] = self._cell([*items, *self._combined(splits)])

        best: dict[Meaning, Item] = {}
        for end in bounds[1:]:
            trailing = _joined(skip_features[end:])
            if trailing is None:
                continue
            for root in self._roots(cells[0, end], trailing):
                if root.meaning not in best or root.rank > best[root.meaning].rank:
                    best[root.meaning] = root
        return sorted(best.values(), key=attrgetter("rank"), reverse=True)

    def _roots(self, cell: Cell, trailing: Sequence[Feature]) -> Iterator[Item]:
        """Yield a cell's items as whole parses. `trailing` are the features of leaving out the words after them."""
        scorer = self._scorer
        for category in self._rules.roots:
            for item in cell.get(category, ()):
                meaning = item.meaning
                if self._gold and meaning is not self._gold.meaning:
                    continue
                features = [*trailing, *scorer.root_features(category, meaning), *scorer.meaning_features(meaning)]
                score = item.inside + scorer.score(features)
                yield Item(score, score, category, meaning, item.used, features, (item,))

    def _item(
        self, inside: float, category: Category, meaning: Meaning, features: Sequence[Feature], parts: tuple[Any, ...]
    ) -> Item | None:
        """Return a ranked item, or None if its meaning cannot be a part of the gold form."""
        if self._gold is None:
            return Item(inside + self._scorer.meaning_score(meaning), inside, category, meaning, 0, features, parts)
        if (used := self._gold.use(meaning)) is None:
            return None
        rank = inside + self._scorer.meaning_score(meaning) + _GOLD_BONUS * len(meaning.symbols)
        return Item(rank, inside, category, meaning, used, features, parts)

    def _lexical(
        self, leaves: Sequence[Leaf], start: int, skip_features: Sequence[Sequence[Feature] | None]
    ) -> list[Item]:
        """Return an item for each leaf, which also covers the words that are left out between `start` and the leaf."""
        items, skipped_before = [], {}
        for leaf in leaves:
            if leaf.start not in skipped_before:
                features = _joined(skip_features[start : leaf.start]) if leaf.start >= start else None
                skipped_before[leaf.start] = features, self._scorer.score(features or ())
            features, score = skipped_before[leaf.start]
            if features is not None:
                items.append(self._item(leaf.score + score, *leaf.entry, features, (leaf,)))
        return list(filter(None, items))

    def _combined(self, splits: Sequence[tuple[Cell, Cell]]) -> list[Item]:
        """Return the best items that binary rules make from each pair of cells.

        This is cube pruning (Chiang 2007). A rule with its left and right items forms a grid, which is explored from
        its best corner, so only the likeliest combinations have their meanings worked out.
        """
        grids, scored_rules = [], self._scored_rules
        for left_cell, right_cell in splits:
            for left_category, lefts in left_cell.items():
                for right_category, rights in right_cell.items():
                    rules = scored_rules.get((left_category, right_category))
                    if rules is None:
                        rules = self._score_rules(left_category, right_category)
                    for weight, rule in rules:
                        grids.append((weight, rule, lefts, rights))
        # Each entry is the negated rank of a combination, its grid, and its row and column there.
        heap = [
            (-weight - lefts[0].rank - rights[0].rank, grid, 0, 0)
            for grid, (weight, _, lefts, rights) in enumerate(grids)
        ]
        heapify(heap)
        best: dict[tuple[Category, Meaning], Item] = {}
        tries_left, gold, combine = float(_TRIES_PER_SLOT * self._beam), self._gold, self._meanings.combine
        while heap and tries_left > 0 and len(best) < self._beam:
            _, grid, row, column = heappop(heap)
            weight, rule, lefts, rights = grids[grid]
            left, right = lefts[row], rights[column]
            if column + 1 < len(rights):
                heappush(heap, (-weight - left.rank - rights[column + 1].rank, grid, row, column + 1))
            if column == 0 and row + 1 < len(lefts):
                heappush(heap, (-weight - lefts[row + 1].rank - right.rank, grid, row + 1, 0))
            if gold and not gold.fits(left.used + right.used):
                tries_left -= 0.1  # this test costs little
                continue
            tries_left -= 1
            meaning = combine(rule.combinator, left.meaning, right.meaning)
            inside = weight + left.inside + right.inside
            rival = best.get((rule.result, meaning))
            is_better = rival is None or inside > rival.inside
            if is_better and (item := self._item(inside, rule.result, meaning, rule.features, (left, right))):
                best[rule.result, meaning] = item
        return list(best.values())

    def _score_rules(self, left: Category, right: Category) -> list[tuple[float, Rule]]:
        scored = [(self._scorer.score(rule.features), rule) for rule in self._rules.binary(left, right)]
        return self._scored_rules.setdefault((left, right), scored)

    def _cell(self, items: list[Item]) -> Cell:
        """Apply the unary rules, and keep the best item for each category and meaning."""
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
    rule_features = [feature for item in derivation.walk() for feature in item.features]
    return rule_features + [feature for leaf in derivation.leaves for feature in leaf.features]


def _joined(by_word: Sequence[Sequence[Feature] | None]) -> list[Feature] | None:
    """Return the features of leaving out all of these words, or None if one of them cannot be left out."""
    return None if None in by_word else [feature for features in by_word for feature in features or ()]
