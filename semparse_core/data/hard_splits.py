"""Holds out what is hardest to reach from the rest: the longest forms, or forms that combine symbols in new ways."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from semparse_core.data.duplicates import masked_form
from semparse_core.data.examples import Example
from semparse_core.logic.canonical import is_unordered
from semparse_core.logic.languages import LANGUAGES, Language
from semparse_core.logic.languages.language import SEQUENCE
from semparse_core.logic.tree import Tree, is_constant, subtrees

HARD_SPLITS = ("length", "compound")
_FEWEST_COMPOUNDS = 4  # that the held-out part must have room for, so that it does not test just one
_LONGEST_RUN = 4  # of tokens, as a compound of a form that has no tree

Compound = tuple[str, ...]


def hardest_groups(
    examples: Sequence[Example], groups: list[list[int]], split: str, language: str, quota: int, seed: int
) -> list[list[int]]:
    """Some of the groups, with up to `quota` rows in all. The order of the rows has no say."""

    def lot(*names: str) -> bytes:
        return hashlib.sha256(repr((seed, names)).encode()).digest()

    rules = LANGUAGES[language]
    if split == "length":
        lengths = [min(len(rules.tokens(examples[row].form)) for row in rows) for rows in groups]
        lots = [min(lot(examples[row].text) for row in rows) for rows in groups]
        longest = []
        for number in sorted(range(len(groups)), key=lambda number: (-lengths[number], lots[number])):
            if (quota := quota - len(groups[number])) < 0:
                break
            longest.append(groups[number])
        return longest
    masked = [{masked_form(examples[row].text, examples[row].form, language) for row in rows} for rows in groups]
    symbols = [{token for form in forms for token in rules.tokens(form)} for forms in masked]
    left, held, room = Counter(symbol for own in symbols for symbol in own), set[int](), quota
    # Compounds with a value in them come last, since a new name in an old place is an easy test.
    for forms in (masked, [{examples[row].form for row in rows} for rows in groups]):
        holders: dict[Compound, set[int]] = defaultdict(set)
        for number, own in enumerate(forms):
            for compound in {compound for form in own for compound in compounds(form, rules)}:
                holders[compound].add(number)
        for compound in sorted(holders, key=lambda compound: lot(*compound)):
            moving = holders[compound] - held
            if (size := sum(len(groups[number]) for number in moving)) <= min(room, max(1, quota // _FEWEST_COMPOUNDS)):
                leaving = Counter(symbol for number in moving for symbol in symbols[number])
                if all(left[symbol] > count for symbol, count in leaving.items()):
                    left.subtract(leaving)
                    held, room = held | moving, room - size
    return [groups[number] for number in sorted(held)]


def compounds(form: str, language: Language) -> Iterator[Compound]:
    """A head with an argument, and with that one's argument too. Without a tree, a few tokens in a row."""
    tokens = language.tokens(form)
    tree = language.tree(tokens)
    if tree is None or tree[:1] == (SEQUENCE,):
        for length in range(2, _LONGEST_RUN + 1):
            yield from zip(*(tokens[start:] for start in range(length)), strict=False)
        return
    for node in subtrees(tree):
        for link, child in _links(node):
            yield link
            yield from ((*link, *deeper[1:]) for deeper, _ in _links(child))


def _links(tree: Tree) -> Iterator[tuple[Compound, Tree]]:
    for place, child in enumerate(tree[1:] if isinstance(tree, tuple) else ()):
        if isinstance(child, tuple) or is_constant(child):
            head = str(tree[0])
            yield (
                (head, "" if is_unordered(head) else str(place), child if isinstance(child, str) else str(child[0])),
                child,
            )
