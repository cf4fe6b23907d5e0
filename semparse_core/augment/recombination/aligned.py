"""A training example as words, a tree, and the links between them."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from semparse_core.augment.recombination.alignment import Link, align
from semparse_core.data.words import pieces
from semparse_core.logic.canonical import number_variables
from semparse_core.logic.languages import LANGUAGES, Language
from semparse_core.logic.tree import Tree, is_constant

Path = tuple[int, ...]  # the index of each child on the way down a tree. The path of a head ends in 0

FLAT = "no tree"  # the head of a form that is only tokens. No token holds a space outside quotes
_MOST_PAIRINGS = 30_000_000  # of a word with a symbol, which bounds the time and the memory
_MOST_PAIRINGS_IN_ONE = 40_000
_JOINER = "\0"  # between the tokens of one name


class Symbol(NamedTuple):
    path: Path
    text: str


@dataclass(frozen=True)
class Aligned:
    """An example whose words are linked to the symbols of its form."""

    words: tuple[str, ...]  # as they were typed, each after its white space. A name that the form spells is one
    keys: tuple[str, ...]  # the same in one letter case, and empty for punctuation
    tree: Tree
    symbols: tuple[Symbol, ...]  # heads and constants, in the order in which they are written
    links: tuple[Link, ...] = ()

    @property
    def is_one_tree(self) -> bool:
        return self.tree[:1] != (FLAT,)

    def rewritten(self, words: Sequence[str], tree: Tree) -> "Aligned":
        """Return the example with other words and symbols in the same places."""
        symbols = tuple(Symbol(path, str(subtree_at(tree, path))) for path, _ in self.symbols)
        keys = tuple(" ".join(keys_of(word)) for word in words)
        return replace(self, words=tuple(words), keys=keys, tree=tree, symbols=symbols)


def aligned_examples(examples: Sequence[tuple[str, str]], language: str) -> dict[tuple[str, str], Aligned]:
    """Align the distinct examples, and return each by its question and form.

    Of very much data, only a sample is aligned. An example that is left out is trained on as it is.
    """
    distinct = list(dict.fromkeys(examples))
    random.Random(0).shuffle(distinct)
    chosen, total_pairings = {}, 0
    for question, form in distinct:
        example = _unaligned(question, form, LANGUAGES[language])
        pairings = sum(map(bool, example.keys)) * len(example.symbols)
        if 0 < pairings <= _MOST_PAIRINGS_IN_ONE:
            chosen[question, form] = example
            total_pairings += pairings
            if total_pairings > _MOST_PAIRINGS:
                break
    if not chosen:
        return {}
    sides = [
        ([key for key in example.keys if key], [symbol.text for symbol in example.symbols])
        for example in chosen.values()
    ]
    aligned = {}
    for (pair, example), links in zip(chosen.items(), align(sides, spelling), strict=True):
        places = [place for place, key in enumerate(example.keys) if key]  # the aligner saw no punctuation
        aligned[pair] = replace(example, links=tuple((places[word], symbol) for word, symbol in links))
    return aligned


def tokens_of(tree: Tree, language: Language) -> list[str]:
    """Return the tokens of the tree of an `Aligned`."""
    tokens = map(str, tree[1:]) if tree[:1] == (FLAT,) else language.tokens_of(tree)
    return [part for token in tokens for part in token.split(_JOINER)]


def subtree_at(tree: Tree, path: Path) -> Tree:
    for step in path:
        tree = tree[step]
    return tree


def with_subtree(tree: Tree, path: Path, subtree: Tree) -> Tree:
    if not path:
        return subtree
    return (*tree[: path[0]], with_subtree(tree[path[0]], path[1:], subtree), *tree[path[0] + 1 :])


def label(tree: Tree) -> str:
    """Return a subtree's head. All constants have one label, and all variables another."""
    if isinstance(tree, tuple):
        return str(tree[0])
    return "a constant" if is_constant(tree) else "a variable"


@lru_cache(maxsize=200_000)
def spelling(symbol: str) -> str:
    """Return the words that would spell a symbol out: `new york` for 'New York' and for new_york:city."""
    text = symbol if symbol[:1] in "'\"" or " " in symbol else symbol.partition(":")[0]
    return " ".join(keys_of(text.replace(_JOINER, " ")))


def keys_of(text: str) -> list[str]:
    """Return the text's words in one letter case, without punctuation."""
    return [key for piece in pieces(text) for key in _key(piece[0]).split()]


@lru_cache(maxsize=200_000)
def _key(piece: str) -> str:
    return " ".join(piece.casefold().replace("_", " ").split()) if any(map(str.isalnum, piece)) else ""


def _unaligned(question: str, form: str, language: Language) -> Aligned:
    """Return an example as words and a tree, with no links yet."""
    ends = [piece.end() for piece in pieces(question)]
    words = [question[start:end] for start, end in pairwise([0, *ends])]
    if words:
        words[0] = f" {words[0]}"  # so that it is spaced like any other, wherever it is moved to
    keys = [_key(word.strip()) for word in words]
    tokens, said = language.tokens(form), f" {' '.join(filter(None, keys))} "
    tree = language.tree(tokens)
    # Numbered anew, so that variables of one name in different scopes are not taken for one.
    whole = (FLAT, *tokens) if tree is None else number_variables(tree)
    if language.constant_runs and "(" in tokens:
        whole = _with_names_joined(whole, said)
    symbols = tuple(_symbols(whole, ()))
    for name in sorted({spelling(symbol.text) for symbol in symbols}, key=lambda name: (-len(name), name)):
        if " " in name and f" {name} " in said:
            _join_words(words, keys, name)
    return Aligned(tuple(words), tuple(keys), whole, symbols)


def _with_names_joined(tree: Tree, said: str) -> Tree:
    """Join into one name the constants that stand side by side in both the form and the question."""
    if isinstance(tree, str):
        return tree
    children: list[Tree] = []
    for child in tree[1:]:
        if children and is_constant(child) and is_constant(children[-1]):
            name = f"{children[-1]}{_JOINER}{child}"
            is_bare = str(child).isalnum() and str(children[-1]).replace(_JOINER, "").isalnum()
            if is_bare and tree[0] != FLAT and f" {spelling(name)} " in said:
                children[-1] = name
                continue
        children.append(_with_names_joined(child, said))
    return (tree[0], *children)


def _join_words(words: list[str], keys: list[str], name: str) -> None:
    """Make one word, in place, of each run of words that spells the name."""
    wanted, start = name.split(" "), 0
    while start < len(keys):
        if keys[start] == wanted[0]:
            places = [place for place in range(start, len(keys)) if keys[place]][: len(wanted)]
            if [keys[place] for place in places] == wanted:
                span = slice(start, places[-1] + 1)
                words[span], keys[span] = ["".join(words[span])], [name]
        start += 1


def _symbols(tree: Tree, path: Path) -> Iterator[Symbol]:
    if isinstance(tree, tuple):
        yield Symbol((*path, 0), str(tree[0]))
        for place, child in enumerate(tree[1:], 1):
            yield from _symbols(child, (*path, place))
    elif is_constant(tree) and any(map(str.isalnum, tree)):
        yield Symbol(path, tree)
