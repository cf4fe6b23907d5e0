"""The transform for heads whose children have no order, and the test that finds such heads.

Forms often list such children by some convention, such as the alphabet. A model learns them more easily in the order
in which the question mentions them, so it is trained on that, and its forms are put back in the conventional order.
"""

from collections import Counter, defaultdict
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass
from functools import cmp_to_key
from itertools import combinations, groupby, zip_longest
from statistics import median
from typing import Self

from semparse_core.data.association import associations
from semparse_core.data.words import plain_words
from semparse_core.logic.languages.language import LANGUAGES, WITH_UNORDERED_HEADS, with_unordered
from semparse_core.logic.spelling import Spelling
from semparse_core.logic.tree import Tree, atoms, is_constant, subtrees
from semparse_core.transforms.contract import Question, TrainingData, Transform, register_transform

Examples = Sequence[tuple[str, str]]
Node = tuple[Tree, ...]

_LEAST_ASSOCIATION = 0.3  # for a word to count as a mention of a symbol
_SAMPLE = 3000
# What a head must show to be taken for unordered. Each is about the pairs of its children.
_LEAST_CONVENTIONAL = 0.9  # the share that stand as most other pairs like them do
_LEAST_AGAINST_QUESTION = 0.1  # the share that the question mentions the other way round
_FEWEST_AGAINST_QUESTION = 10


@register_transform("child_order")
@dataclass(frozen=True)
class ChildOrder(Transform):
    language: str
    spelling: Spelling
    mentions: dict[str, list[str]]  # the words that mention each symbol
    precedes: dict[str, list[str]]  # for each symbol, those that it stands before where two children first differ

    @classmethod
    def fit(cls, data: TrainingData) -> Self:
        language = LANGUAGES[data.language]
        trees = _trees(data.examples, data.language)
        lists = [node for _, tree in trees for node in subtrees(tree) if node[0] in language.unordered_heads]
        orders = _order_counts(lists)
        precedes = defaultdict(list)
        for (first, second), count in orders.items():
            if count > orders[second, first]:
                precedes[first].append(second)
        spelling = Spelling.learn((form for _, form in data.examples), language)
        return cls(data.language, spelling, _mentions(trees), dict(precedes))

    def rewrite_form(self, form: str, question: Question) -> str:
        language, words = LANGUAGES[self.language], plain_words(question.text)

        def in_question_order(tree: Tree) -> Tree:
            """Order a tree. Each leaf uses up its first mention, so that a repeated one finds the next."""
            if isinstance(tree, str):
                for run in _runs(words, self.mentions.get(tree, ()))[:1]:
                    words[run] = [""] * len(words[run])
                return tree
            children = list(tree[1:])
            if tree[0] in language.unordered_heads:  # what no word mentions comes first
                places = dict(zip(children, _places(tree, words, self.mentions), strict=True))
                children.sort(key=lambda child: places[child] or 0)
            return (tree[0], *map(in_question_order, children))

        tree = language.tree(language.tokens(form))
        return form if tree is None else self._form(in_question_order(tree))

    def restore_form(self, form: str, question: Question) -> str:
        language = LANGUAGES[self.language]
        tree = language.tree(language.tokens(form))
        return form if tree is None else self._form(self._in_conventional_order(tree))

    @property
    def may_reject(self) -> bool:
        return False

    def _in_conventional_order(self, tree: Tree) -> Tree:
        if isinstance(tree, str):
            return tree
        children = [self._in_conventional_order(child) for child in tree[1:]]
        if tree[0] in LANGUAGES[self.language].unordered_heads:
            children.sort(key=cmp_to_key(self._compare))
        return (tree[0], *children)

    def _compare(self, first: Tree, second: Tree) -> int:
        """Order two children as training does, and by the alphabet where training has never had two like them."""
        left, right = _difference(first, second)
        if right in self.precedes.get(left, ()):
            return -1
        if left in self.precedes.get(right, ()):
            return 1
        return (left > right) - (left < right)

    def _form(self, tree: Tree) -> str:
        language = LANGUAGES[self.language]
        return self.spelling.write(language.tokens_of(tree), language)


def with_learned_order(examples: Examples, language: str) -> str:
    """Return the language, with those heads as unordered whose order the examples show to have no meaning.

    Such a head takes a varying number of subtrees, which the forms list by a convention although the questions vary
    their order. A head whose children follow the question may be a sequence, so it keeps its order.
    """
    if language not in WITH_UNORDERED_HEADS:
        return language
    trees = _trees(examples[:: 1 + len(examples) // _SAMPLE], language)
    mentions = _mentions(trees)
    uses: dict[str, list[tuple[Node, list[str]]]] = defaultdict(list)
    for words, tree in trees:
        for node in subtrees(tree):
            uses[str(node[0])].append((node, words))
    ordered = [head for head in uses if LANGUAGES[language].sort_children((head, "b", "a"))[1] == "b"]
    return with_unordered(language, [head for head in ordered if _shows_no_order(uses[head], mentions)])


def _shows_no_order(uses: Sequence[tuple[Node, list[str]]], mentions: dict[str, list[str]]) -> bool:
    """Judge a head by its nodes, each with the words of its question."""
    nodes = [node for node, _ in uses]
    # The meaning of a bare argument, or of one among a fixed number, lies in its place.
    if len(set(map(len, nodes))) == 1 or any(isinstance(child, str) for node in nodes for child in node[1:]):
        return False
    orders = _order_counts(nodes)
    recurring = {pair: count for pair, count in orders.items() if count + orders[pair[::-1]] > 1}
    conventional = sum(count for pair, count in recurring.items() if count > orders[pair[::-1]] or pair[0] == pair[1])
    are_swapped = [
        first > second
        for node, words in uses
        for first, second in combinations(_places(node, words, mentions), 2)
        if first is not None and second is not None
    ]
    return (
        sum(are_swapped) >= max(_FEWEST_AGAINST_QUESTION, _LEAST_AGAINST_QUESTION * len(are_swapped))
        and conventional >= _LEAST_CONVENTIONAL * sum(recurring.values()) > 0
    )


def _trees(examples: Examples, language: str) -> list[tuple[list[str], Tree]]:
    """Return the words and the tree of each example whose form is well-formed."""
    rules = LANGUAGES[language]
    return [(plain_words(question), tree) for question, form in examples if (tree := rules.tree(rules.tokens(form)))]


def _mentions(trees: Sequence[tuple[list[str], Tree]]) -> dict[str, list[str]]:
    """Return, for each leaf, the words that mention it: those that go with it, and those that spell it."""
    pairs = [(words, list(_leaves(tree))) for words, tree in trees]
    mentions = {leaf: plain_words(leaf.replace("_", " ")) for _, leaves in pairs for leaf in leaves}
    for word, shares in associations(pairs).items():
        for leaf, share in shares.items():
            if share >= _LEAST_ASSOCIATION and word not in mentions[leaf]:
                mentions[leaf].append(word)
    return mentions


def _places(node: Node, words: Sequence[str], mentions: dict[str, list[str]]) -> list[float | None]:
    """Return where the question mentions each child of a node, counted from 1, or None for one that it does not.

    A leaf that is mentioned several times counts only if its child has no other.
    """
    places: list[float | None] = []
    for child in node[1:]:
        of_leaves = [runs for leaf in _leaves(child) if (runs := _runs(words, mentions.get(leaf, ())))]
        of_leaves = [runs for runs in of_leaves if len(runs) == 1] or of_leaves
        places.append(median(runs[0].start + 1 for runs in of_leaves) if of_leaves else None)
    return places


def _runs(words: Sequence[str], wanted: Container[str]) -> list[slice]:
    """Return the runs of words that are all among the wanted ones."""
    groups = groupby(range(len(words)), key=lambda place: words[place] in wanted)
    return [slice(run[0], run[-1] + 1) for is_wanted, group in groups if is_wanted and (run := list(group))]


def _leaves(tree: Tree) -> Iterator[str]:
    """Yield the constants of a tree, and the heads that have no children."""
    if isinstance(tree, tuple):
        for child in tree[1:] or tree:
            yield from _leaves(child)
    elif is_constant(tree):
        yield tree


def _order_counts(nodes: Sequence[Node]) -> Counter[tuple[str, str]]:
    """Count how often one child comes before another in these nodes, by the atoms in which the two first differ."""
    return Counter(_difference(*pair) for node in nodes for pair in combinations(node[1:], 2))


def _difference(first: Tree, second: Tree) -> tuple[str, str]:
    """Return the first atoms in which two trees differ, which are what a convention orders them by."""
    pairs = zip_longest(atoms(first), atoms(second), fillvalue="")
    return next((pair for pair in pairs if pair[0] != pair[1]), ("", ""))
