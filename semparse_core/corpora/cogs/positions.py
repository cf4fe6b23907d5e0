"""Takes the positions of words out of COGS's forms, so that a phrase has the same tree wherever it stands.

A family learns `( event ( agent ( * cat ) ) ran )`, whose leaves are the question's own words in their order.
Finding those words in the question gives the positions back.
"""

import re
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Sequence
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
_REFERENCE = re.compile(r"\^(\d{1,3})(?:\.(.+))?")  # so many words up, and from there along a role
_UNSAID = "^"  # before an argument that is no word of the question


class _DoesNotFit(Exception):
    pass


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

    predicates: dict[str, str]  # by a word, after `thing ` or `event `, where the two differ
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
        """A form that would not come back exactly keeps its positions, and is only written as an s-expression."""
        if (flat := _flat_tree(form)) is None:
            return form
        words = question_words(question)
        try:
            nested = _nested(_nodes(flat), words)
            if self._flat(nested, words) == flat:
                return write_tree(nested)
        except _DoesNotFit:
            pass
        return write_tree(flat)

    def put_back(self, question: str, form: str) -> str | None:
        """None where its words are not in the question in that order."""
        tree = LANGUAGES[NESTED].tree(LANGUAGES[NESTED].tokens(form))
        if tree is None:
            return None
        try:
            flat = self._flat(tree, question_words(question)) if isinstance(tree, tuple) and tree[0] in _HEADS else tree
        except _DoesNotFit:
            return None
        return self.spelling.write(LANGUAGES[COGS].tokens_of(flat), LANGUAGES[COGS])

    def _flat(self, nested: Tree, words: Sequence[str]) -> Tree:
        unread, nodes = iter(enumerate(words)), list[_Node]()

        def found(word: str) -> tuple[int, str]:
            if placed := next((one for one in unread if one[1].casefold() == word.casefold()), None):
                return placed
            raise _DoesNotFit

        def read(tree: Tree, parent: _Node | None) -> str:
            if isinstance(tree, str):
                return tree if tree.startswith(_UNSAID) else found(tree)[1]
            if tree[0] not in _HEADS or sum(isinstance(child, str) for child in tree[1:]) != 1:
                raise _DoesNotFit
            nodes.append(node := _Node(str(tree[0]), parent=parent))
            for child in tree[1:]:
                if isinstance(child, str):
                    node.place, word = found(child)
                    node.predicate = self.predicates.get(_key(node.head, word), word.casefold())
                elif len(child) == 2:
                    node.arguments.append((str(child[0]), read(child[1], node)))
                else:
                    raise _DoesNotFit
            return node.variable

        read(nested, None)
        definites: list[Tree] = []
        conjuncts: list[Tree] = []
        for node in sorted(nodes, key=lambda one: one.place):
            if node.head == DEFINITE:
                definites.append((DEFINITE, (NO_ROLE, node.predicate, node.variable)))
            elif node.head == _THING:
                conjuncts.append((NO_ROLE, node.predicate, node.variable))
            conjuncts += [
                (f".{role}", node.predicate, node.variable, _meant(node, one)) for role, one in node.arguments
            ]
        return (ALL, *definites, *conjuncts)


def _flat_tree(form: str) -> "Tree | None":
    return LANGUAGES[COGS].tree(LANGUAGES[COGS].tokens(form))


def _key(head: str, word: str) -> str:
    return f"{_THING if head in (DEFINITE, _THING) else _EVENT} {word.casefold()}"


def _nodes(flat: "Tree | None") -> dict[str, _Node]:
    """By their variables."""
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
    """An argument that several words have goes under the highest of them, and the others refer to it."""
    arguments = {argument for node in nodes.values() for _, argument in node.arguments}
    tops = [node for variable, node in nodes.items() if variable not in arguments]
    if len(tops) != 1 or len(nodes) > MAX_DEPTH // 4 * 3 or any(node.place >= len(words) for node in nodes.values()):
        raise _DoesNotFit
    taken, places = {node.place for node in nodes.values()}, defaultdict(list)
    for place, word in enumerate(words):
        places[word].append(place)
    own: dict[tuple[int, int], int] = {}  # by a word's place and an argument's number, the place of that argument
    waiting = deque(tops)
    while waiting:
        node = waiting.popleft()
        for number, (_, argument) in enumerate(node.arguments):
            if (child := nodes.get(argument)) and not child.parent:
                child.parent, own[node.place, number] = node, child.place
                waiting.append(child)
            elif argument[0].isalnum() and (free := set(places.get(argument, ())) - taken):
                own[node.place, number] = min(sorted(free), key=lambda place: abs(place - node.place))
                taken.add(own[node.place, number])

    def tree_of(node: _Node) -> Tree:
        children: list[Tree] = []
        before, head = 0, node.head
        for number, (role, argument) in enumerate(node.arguments):
            if (place := own.get((node.place, number))) is None:
                children.append((role, reference := _reference(node, argument)))
                head = _BOUND if head == _EVENT and _REFERENCE.fullmatch(reference) else head
            else:
                children.append((role, tree_of(nodes[argument]) if argument in nodes else argument))
                before = len(children) if place < node.place else before
        return (head, *children[:before], words[node.place], *children[before:])

    return tree_of(tops[0])


def _reference(node: _Node, argument: str) -> str:
    for distance, ancestor in enumerate(node.ancestors(), 1):
        if ancestor.variable == argument:
            return f"^{distance}"
        if argument[0].isalnum() and (role := _first(role for role, one in ancestor.arguments if one == argument)):
            return f"^{distance}.{role}"
    return _UNSAID + argument


def _meant(node: _Node, argument: str) -> str:
    if not (reference := _REFERENCE.fullmatch(argument)):
        return argument.removeprefix(_UNSAID)
    ancestors = node.ancestors()
    if not 0 < int(reference[1]) <= len(ancestors):
        raise _DoesNotFit
    ancestor = ancestors[int(reference[1]) - 1]
    if not reference[2]:
        return ancestor.variable
    if meant := _first(one for role, one in ancestor.arguments if role == reference[2]):
        return _meant(ancestor, meant)
    raise _DoesNotFit


def _first(texts: Iterable[str]) -> str | None:
    return next(iter(texts), None)
