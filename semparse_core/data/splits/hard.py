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
_FEWEST_COMPOUNDS = 4  # that must fit in the held-out part, so that it does not test just one
_LONGEST_RUN = 4  # of tokens, as a compound of a form that has no tree

Compound = tuple[str, ...]


def hardest_groups(
    examples: Sequence[Example], groups: list[list[int]], split: str, language: str, quota: int, seed: int
) -> list[list[int]]:
    """Choose the hardest groups, with up to `quota` rows in all. The choice does not depend on the rows' order."""
    choose = _longest_groups if split == "length" else _groups_with_new_compounds
    grouped = [[examples[row] for row in rows] for rows in groups]
    return [groups[number] for number in choose(grouped, language, quota, seed)]


def _longest_groups(groups: list[list[Example]], language: str, quota: int, seed: int) -> list[int]:
    """Return the numbers of the groups whose shortest form is longest."""
    tokens = LANGUAGES[language].tokens

    def longest_first(number: int) -> tuple[int, bytes]:
        length = min(len(tokens(example.form)) for example in groups[number])
        return -length, min(_random_key(seed, example.text) for example in groups[number])

    chosen = []
    for number in sorted(range(len(groups)), key=longest_first):
        quota -= len(groups[number])
        if quota < 0:
            break
        chosen.append(number)
    return chosen


def _groups_with_new_compounds(groups: list[list[Example]], language: str, quota: int, seed: int) -> list[int]:
    """Return the numbers of groups that between them hold every use of some compounds.

    Each symbol keeps at least one use in the other groups.
    """
    rules = LANGUAGES[language]
    masked_forms = [{masked_form(example.text, example.form, language) for example in group} for group in groups]
    whole_forms = [{example.form for example in group} for group in groups]
    symbols = [{token for form in forms for token in rules.tokens(form)} for forms in masked_forms]
    remaining_uses = Counter(symbol for group_symbols in symbols for symbol in group_symbols)
    most_rows_per_compound = max(1, quota // _FEWEST_COMPOUNDS)
    chosen: set[int] = set()
    # Compounds with a value in them come last, since a new name in an old place is an easy test.
    for forms in (masked_forms, whole_forms):
        groups_with = _groups_by_compound(forms, rules)
        for compound in sorted(groups_with, key=lambda compound: _random_key(seed, *compound)):
            moving = groups_with[compound] - chosen
            size = sum(len(groups[number]) for number in moving)
            if size > min(quota, most_rows_per_compound):
                continue
            leaving = Counter(symbol for number in moving for symbol in symbols[number])
            if all(remaining_uses[symbol] > count for symbol, count in leaving.items()):
                remaining_uses.subtract(leaving)
                chosen |= moving
                quota -= size
    return sorted(chosen)


def _groups_by_compound(forms_of_groups: list[set[str]], language: Language) -> dict[Compound, set[int]]:
    groups_with = defaultdict(set)
    for number, forms in enumerate(forms_of_groups):
        for form in forms:
            for compound in compounds(form, language):
                groups_with[compound].add(number)
    return groups_with


def _random_key(seed: int, *texts: str) -> bytes:
    """Return a sort key that shuffles things by their content."""
    return hashlib.sha256(repr((seed, texts)).encode()).digest()


def compounds(form: str, language: Language) -> Iterator[Compound]:
    """Yield each head with an argument, and with that argument's argument too.

    A form that has no tree yields its short runs of tokens.
    """
    tokens = language.tokens(form)
    tree = language.tree(tokens)
    if tree is None or tree[:1] == (SEQUENCE,):
        for length in range(2, _LONGEST_RUN + 1):
            for start in range(len(tokens) - length + 1):
                yield tuple(tokens[start : start + length])
        return
    for node in subtrees(tree):
        for link, child in _links(node):
            yield link
            for deeper_link, _ in _links(child):
                yield (*link, *deeper_link[1:])


def _links(tree: Tree) -> Iterator[tuple[Compound, Tree]]:
    """Yield each argument that is no variable, after its link: the head, the argument's place and its own head."""
    if isinstance(tree, str):
        return
    for place, child in enumerate(tree[1:]):
        if isinstance(child, tuple) or is_constant(child):
            head = str(tree[0])
            child_head = child if isinstance(child, str) else str(child[0])
            yield (head, "" if is_unordered(head) else str(place), child_head), child
