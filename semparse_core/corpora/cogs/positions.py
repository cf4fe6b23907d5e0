"""Takes the positions of words out of COGS's forms, so that a phrase has the same tree wherever it stands.

A family learns `( event ( agent ( * cat ) ) ran )`, whose leaves are the question's own words in their order.
Finding those words in the question gives the positions back.
"""

import re
from collections import Counter, defaultdict, deque
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Self

from semparse_core.corpora.cogs.language import ALL, COGS, DEFINITE, NO_ROLE, POSITION
from semparse_core.data.words import question_words
from semparse_core.logic.languages import LANGUAGES
from semparse_core.logic.spelling import Spelling
from semparse_core.logic.tree import MAX_DEPTH, Tree, write_tree
from semparse_core.transforms.contract import Question, TrainingData, Transform, register_transform

NESTED = "sexpr"  # the language of what the family learns
_THING, _EVENT, _BOUND = "thing", "event", "bound"  # the last is an event with an argument that stands elsewhere
_HEADS = (DEFINITE, _THING, _EVENT, _BOUND)
_REFERENCE = re.compile(r"\^(\d{1,3})(?:\.(.+))?")  # so many nodes up, and from there along a role
_UNSAID = "^"  # before an argument that is no word of the question
_MOST_NODES = MAX_DEPTH // 4 * 3


class _DoesNotFit(Exception):
    """A form cannot be converted for this question."""


@dataclass
class _Node:
    """A word of the question that has a variable."""

    head: str = _EVENT
    place: int = -1
    predicate: str = ""
    arguments: list[tuple[str, str]] = field(default_factory=list)  # each after its role
    parent: "_Node | None" = None

    @property
    def variable(self) -> str:
        return f"x_{self.place}"

    def ancestors(self) -> list["_Node"]:
        return [self.parent, *self.parent.ancestors()] if self.parent else []


@register_transform("positions")
@dataclass(frozen=True)
class WordPositions(Transform):
    required_language = COGS
    model_language = NESTED
    retries = False

    predicates: dict[str, str]  # where a predicate is not its word, as in {"event drew": "draw"}
    spelling: Spelling

    @classmethod
    def fit(cls, data: TrainingData) -> Self | None:
        # Markers would move the words, so with a lexicon the family learns the positions itself.
        return None if data.lexicon else cls.learn(data.examples)

    def rewrite_form(self, form: str, question: Question) -> str:
        return self.taken_out(question.text, form)

    def restore_form(self, form: str, question: Question) -> str | None:
        return self.put_back(question.text, form) or None

    @classmethod
    def learn(cls, examples: Sequence[tuple[str, str]]) -> Self:
        """Learn the usual predicate of each word, and how the forms are spaced."""
        votes: dict[str, Counter[str]] = defaultdict(Counter)
        for question, form in examples:
            words = question_words(question)
            for node in _nodes(_flat_tree(form)).values():
                if node.place < len(words):
                    votes[_key(node.head, words[node.place])][node.predicate] += 1
        usual = {key: counts.most_common(1)[0][0] for key, counts in votes.items()}
        differing = {key: predicate for key, predicate in usual.items() if key.partition(" ")[2] != predicate}
        return cls(differing, Spelling.learn((form for _, form in examples), LANGUAGES[COGS]))

    def taken_out(self, question: str, form: str) -> str:
        """Return the form as a nested tree without positions.

        A form that would not come back exactly keeps its positions, and is only written as an s-expression.
        """
        flat = _flat_tree(form)
        if flat is None:
            return form
        words = question_words(question)
        with suppress(_DoesNotFit):
            nested = _nested(_nodes(flat), words)
            if self._flat(nested, words) == flat:
                return write_tree(nested)
        return write_tree(flat)

    def put_back(self, question: str, form: str) -> str | None:
        """Return a nested form as COGS writes it, or None if its words are not in the question in that order."""
        tree = LANGUAGES[NESTED].tree(LANGUAGES[NESTED].tokens(form))
        if tree is None:
            return None
        is_nested = isinstance(tree, tuple) and tree[0] in _HEADS
        try:
            flat = self._flat(tree, question_words(question)) if is_nested else tree
        except _DoesNotFit:
            return None
        return self.spelling.write(LANGUAGES[COGS].tokens_of(flat), LANGUAGES[COGS])

    def _flat(self, nested: Tree, words: Sequence[str]) -> Tree:
        """Return a nested tree as COGS's flat conjunction, in the order of the question's words."""
        definites: list[Tree] = []
        conjuncts: list[Tree] = []
        for node in sorted(self._placed_nodes(nested, words), key=lambda node: node.place):
            if node.head == DEFINITE:
                definites.append((DEFINITE, (NO_ROLE, node.predicate, node.variable)))
            elif node.head == _THING:
                conjuncts.append((NO_ROLE, node.predicate, node.variable))
            for role, argument in node.arguments:
                conjuncts.append((f".{role}", node.predicate, node.variable, _resolved(node, argument)))
        return (ALL, *definites, *conjuncts)

    def _placed_nodes(self, nested: Tree, words: Sequence[str]) -> list[_Node]:
        """Give each node of a nested tree the place of its word, reading the tree and the question left to right."""
        unread = iter(enumerate(words))
        nodes: list[_Node] = []

        def find_next(leaf: str) -> tuple[int, str]:
            for place, word in unread:
                if word.casefold() == leaf.casefold():
                    return place, word
            raise _DoesNotFit

        def read(tree: Tree, parent: _Node | None) -> str:
            """Add the subtree's nodes, and return what stands for it as an argument."""
            if isinstance(tree, str):
                return tree if tree.startswith(_UNSAID) else find_next(tree)[1]
            if tree[0] not in _HEADS or sum(isinstance(child, str) for child in tree[1:]) != 1:
                raise _DoesNotFit
            node = _Node(str(tree[0]), parent=parent)
            nodes.append(node)
            for child in tree[1:]:
                if isinstance(child, str):
                    node.place, word = find_next(child)
                    node.predicate = self.predicates.get(_key(node.head, word), word.casefold())
                elif len(child) == 2:
                    node.arguments.append((str(child[0]), read(child[1], node)))
                else:
                    raise _DoesNotFit
            return node.variable

        read(nested, None)
        return nodes


def _flat_tree(form: str) -> "Tree | None":
    return LANGUAGES[COGS].tree(LANGUAGES[COGS].tokens(form))


def _key(head: str, word: str) -> str:
    return f"{_THING if head in (DEFINITE, _THING) else _EVENT} {word.casefold()}"


def _nodes(flat: "Tree | None") -> dict[str, _Node]:
    """Return the nodes of a flat form, by their variables."""
    nodes: dict[str, _Node] = {}
    for part in flat[1:] if flat and flat[:1] == (ALL,) else ():
        role, predicate, variable, *arguments = map(str, part[1] if part[0] == DEFINITE else part)
        if position := POSITION.fullmatch(variable):
            node = nodes.setdefault(variable, _Node(place=int(position[1]), predicate=predicate))
            if role == NO_ROLE:
                node.head = DEFINITE if part[0] == DEFINITE else _THING
            node.arguments += [(role[1:], argument) for argument in arguments]
    return nodes


def _nested(nodes: dict[str, _Node], words: Sequence[str]) -> Tree:
    """Arrange the nodes as one tree, whose leaves are in the order of the question's words."""
    arguments = {argument for node in nodes.values() for _, argument in node.arguments}
    roots = [node for variable, node in nodes.items() if variable not in arguments]
    if len(roots) != 1 or len(nodes) > _MOST_NODES or any(node.place >= len(words) for node in nodes.values()):
        raise _DoesNotFit
    argument_places = _attach_arguments(roots[0], nodes, words)

    def tree_of(node: _Node) -> Tree:
        children: list[Tree] = []
        before_word, head = 0, node.head
        for number, (role, argument) in enumerate(node.arguments):
            place = argument_places.get((node.place, number))
            if place is None:
                reference = _reference(node, argument)
                children.append((role, reference))
                if head == _EVENT and _REFERENCE.fullmatch(reference):
                    head = _BOUND
            else:
                children.append((role, tree_of(nodes[argument]) if argument in nodes else argument))
                if place < node.place:
                    before_word = len(children)
        return (head, *children[:before_word], words[node.place], *children[before_word:])

    return tree_of(roots[0])


def _attach_arguments(root: _Node, nodes: dict[str, _Node], words: Sequence[str]) -> dict[tuple[int, int], int]:
    """Set each node's parent, and return the place of each attached argument, by its node's place and its number.

    An argument that several nodes have goes under the highest of them, and the others refer to it. A name takes the
    nearest free place at which the question has it.
    """
    taken = {node.place for node in nodes.values()}
    argument_places: dict[tuple[int, int], int] = {}
    waiting = deque([root])
    while waiting:
        node = waiting.popleft()
        for number, (_, argument) in enumerate(node.arguments):
            child = nodes.get(argument)
            if child and not child.parent:
                child.parent = node
                argument_places[node.place, number] = child.place
                waiting.append(child)
            elif argument[0].isalnum():
                free = [place for place, word in enumerate(words) if word == argument and place not in taken]
                if free:
                    nearest = min(free, key=lambda place: abs(place - node.place))
                    argument_places[node.place, number] = nearest
                    taken.add(nearest)
    return argument_places


def _reference(node: _Node, argument: str) -> str:
    """Write an argument that stands elsewhere: `^2` is the second ancestor, and `^2.agent` is that one's agent."""
    for distance, ancestor in enumerate(node.ancestors(), 1):
        if ancestor.variable == argument:
            return f"^{distance}"
        for role, filler in ancestor.arguments:
            if filler == argument and role and argument[0].isalnum():
                return f"^{distance}.{role}"
    return _UNSAID + argument


def _resolved(node: _Node, argument: str) -> str:
    """Undo `_reference`, and return the variable or the name that an argument stands for."""
    reference = _REFERENCE.fullmatch(argument)
    if not reference:
        return argument.removeprefix(_UNSAID)
    distance, wanted_role, ancestors = int(reference[1]), reference[2], node.ancestors()
    if not 0 < distance <= len(ancestors):
        raise _DoesNotFit
    ancestor = ancestors[distance - 1]
    if not wanted_role:
        return ancestor.variable
    for role, filler in ancestor.arguments:
        if role == wanted_role:
            return _resolved(ancestor, filler)
    raise _DoesNotFit
