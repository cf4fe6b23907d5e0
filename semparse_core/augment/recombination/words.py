"""Swaps a word and its symbol for another such pair, after Akyürek and Andreas (2023)."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from random import Random
from typing import NamedTuple

from semparse_core.augment.recombination.affinity import Affinity, Urns
from semparse_core.augment.recombination.aligned import Aligned, Path, label, spelling, subtree_at
from semparse_core.augment.recombination.alignment import Floats
from semparse_core.logic.tree import Tree, is_constant, replaced

_MOSTLY, _NEARLY_ALWAYS = 0.6, 0.9  # shares of the examples that have a word, or a symbol
_RARE = 3  # a word with this many uses goes half as readily to a place in the form where it has never been
_SWAPPED = 0.75  # the chance for each word of an example
EDGE, ANY_ENTRY = "the edge", "any entry"  # what may be beside a word, other than a particular word

Place = tuple[str, ...]  # what is around a symbol in the form


class Entry(NamedTuple):
    """A word, or a name, and the symbol that it stands for."""

    key: str
    symbol: str


class Context(NamedTuple):
    """Where an entry stands in a form, and between which words."""

    place: Place
    before: str
    after: str


class _Use(NamedTuple):
    entry: Entry
    context: Context
    words: tuple[int, ...]  # the places of its word in the question


class Lexicon:
    """The words that stand for one symbol each, and where each pair may be used."""

    def __init__(self, examples: Sequence[Aligned]) -> None:
        self._reliable, self._mutual = _reliable_entries(examples)
        self._uses = [self._entries_of(example) for example in examples]
        self.keys = {use.entry.key for uses in self._uses for use in uses}
        self._wordings: dict[Entry, str] = {}
        for example, uses in zip(examples, self._uses, strict=True):
            for number, use in enumerate(uses):
                place = use.words[0]
                before, after = self.neighbour(example, place - 1), self.neighbour(example, place + 1)
                uses[number] = use._replace(context=use.context._replace(before=before, after=after))
                if place or use.entry not in self._wordings:  # a question's first word may owe its capital to that
                    self._wordings[use.entry] = example.words[place].lstrip()
        self._examples = examples
        all_uses = [use for uses in self._uses for use in uses]
        if all_uses:
            self._in_contexts = Affinity([(use.entry, use.context) for use in all_uses])
            self._in_places = Affinity([(use.entry, use.context.place) for use in all_uses])

    @property
    def share_with_entries(self) -> float:
        return sum(map(bool, self._uses)) / len(self._uses)

    def neighbour(self, example: Aligned, place: int) -> str:
        """Return the word at a place, as a context has it: all entries count as one word, and so does punctuation."""
        key = example.keys[place] if 0 <= place < len(example.keys) else ""
        return ANY_ENTRY if key in self.keys else key or EDGE

    def urns(self, generator: Random) -> Urns[Entry, Context]:
        return Urns(self._in_contexts.fillers if self.keys else [], self._weights, generator)

    def swapped(self, row: int, urns: Urns[Entry, Context], generator: Random) -> tuple[list[str], Tree]:
        """Return an example's words and tree with entries swapped. Each has as many parts as before."""
        example, symbols = self._examples[row], {}
        words, taken = list(example.words), {use.entry.key for use in self._uses[row]}
        for use in self._uses[row]:
            other = urns.draw(use.context) if generator.random() < _SWAPPED else None
            # Two names stay two, since a question with the same name twice is seldom asked.
            if other is None or (other.key in taken and other.key == spelling(other.symbol)):
                continue
            taken.add(other.key)
            symbols[use.entry.symbol] = other.symbol
            for place in use.words:
                words[place] = spaced_as(words[place], self._wordings[other])
        return words, replaced(example.tree, symbols) if symbols else example.tree

    def _weights(self, context: Context) -> Floats:
        """Return the weight of each entry in a context.

        Every entry has the same weight in all, so a word that training has once is practised like any other.
        """
        in_place = self._in_places.seen(context.place)
        rarity = _RARE / (_RARE + self._in_places.uses_of_fillers)
        share_of_place = self._in_contexts.uses_of(context) / self._in_places.uses_of(context.place)
        permitted = rarity + (1 - rarity) * (in_place > 0)
        return self._in_contexts.expected(context) * permitted + rarity * in_place * share_of_place

    def _entries_of(self, example: Aligned) -> list[_Use]:
        """Return the entries that can be swapped wherever they occur in it. Their contexts have no words yet."""
        paths: dict[str, list[Path]] = defaultdict(list)
        for path, symbol in example.symbols:
            paths[symbol].append(path)
        linked = dict.fromkeys(_linked_entries(example))
        entries = [entry for entry in linked if entry in self._reliable or _is_named(entry, paths[entry.symbol])]
        keys, symbols = Counter(entry.key for entry in entries), Counter(entry.symbol for entry in entries)
        uses = []
        for entry in entries:
            words = tuple(place for place, key in enumerate(example.keys) if key == entry.key)
            its_paths = paths[entry.symbol]
            is_always_said = len(words) == len(its_paths) or (len(words) == 1 and _is_named(entry, its_paths))
            has_partner = any(other.symbol == entry.symbol and other != entry for other in linked)  # as in `next to`
            is_whole = entry in self._mutual or (is_always_said and not has_partner)
            if is_whole and keys[entry.key] == symbols[entry.symbol] == 1:
                uses.append(_Use(entry, Context(_place(example.tree, its_paths[0]), "", ""), words))
        return uses


def spaced_as(word: str, text: str) -> str:
    """Return the text, after the white space that the word has before it."""
    return word[: len(word) - len(word.lstrip())] + text.lstrip()


def _is_named(entry: Entry, paths: list[Path]) -> bool:
    """Return whether it is a constant that the question spells out."""
    return entry.key == spelling(entry.symbol) and all(path[-1:] != (0,) for path in paths)


def _linked_entries(example: Aligned) -> list[Entry]:
    return [Entry(example.keys[word], example.symbols[symbol].text) for word, symbol in example.links]


def _reliable_entries(examples: Sequence[Aligned]) -> tuple[set[Entry], set[Entry]]:
    """Return the entries whose word brings its symbol and no other, and those whose symbol also brings the word."""
    with_word = Counter(key for example in examples for key in set(example.keys))
    with_symbol = Counter(symbol for example in examples for symbol in {text for _, text in example.symbols})
    linked = Counter(entry for example in examples for entry in set(_linked_entries(example)))
    usual = [entry for entry, count in linked.items() if count >= _MOSTLY * with_word[entry.key]]
    meanings = Counter(entry.key for entry in usual)
    symbol_of = {entry.key: entry.symbol for entry in usual if meanings[entry.key] == 1}
    together: Counter[Entry] = Counter()
    for example in examples:
        symbols = {text for _, text in example.symbols}
        together.update(Entry(key, symbol_of[key]) for key in set(example.keys) if symbol_of.get(key) in symbols)
    sure = {entry for entry, count in together.items() if count >= _NEARLY_ALWAYS * with_word[entry.key]}
    mutual = {entry for entry in sure if together[entry] >= _NEARLY_ALWAYS * with_symbol[entry.symbol]}
    return {entry for entry in sure if entry in mutual or together[entry] >= _RARE}, mutual


def _place(tree: Tree, path: Path) -> Place:
    """Return what is around a symbol.

    For a head, that is what is above and below it. For a constant, it is its head and the two items on either side.
    """
    if not path:
        return ()
    node, symbol, index = subtree_at(tree, path[:-1]), subtree_at(tree, path), path[-1]
    if index == 0:
        above = label(subtree_at(tree, path[:-2])) if len(path) > 1 else ""
        head, near = f"under {above}", list(node[1:])
    else:
        head, near = label(node), ["", "", *node[1:], "", ""][index - 1 : index + 4]

    def described(item: Tree) -> str:
        if item == symbol:
            return "itself"
        return str(item) if is_constant(item) else label(item)

    return (head, *map(described, near))
