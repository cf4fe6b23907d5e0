"""The graph that the encoder reads: a node for each word, table, column and suggested value, and their relations."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum, auto
from typing import get_args

import numpy as np
from numpy.typing import NDArray

from semparse_core.sql.graph.linked_question import LinkedQuestion
from semparse_core.sql.graph.pointers import Pointer
from semparse_core.sql.kinds import DATE, NUMBER, TIME, could_be_year
from semparse_core.sql.schema import Role

# The order of the members of these two lists is a part of the checkpoint format.


class Relation(IntEnum):
    """What one node can be to another. Any number of these may hold at once."""

    SAME = 0
    # Between words.
    NEXT = auto()
    SECOND_NEXT = auto()
    LATER = auto()
    PREVIOUS = auto()
    SECOND_PREVIOUS = auto()
    EARLIER = auto()
    SAME_MENTION = auto()
    # Within the schema.
    HOLDS = auto()  # a table and its column, or a column and its value, either way round
    PRIMARY_KEY = auto()  # the same, for a column of the primary key
    SAME_TABLE = auto()
    REFERS_TO = auto()  # by a foreign key: from a column or its table, to the other column or its table
    REFERRED_TO_BY = auto()
    SHARED_NEIGHBOUR = auto()  # two tables that a third joins
    SAME_NAME = auto()
    JOINED_TABLES = auto()  # any two items whose tables a key joins
    # Between a word and the schema, either way round.
    WHOLE_NAME = auto()
    WORD_OF_NAME = auto()
    LETTERS_OF_NAME = auto()  # also between a word and a value that it suggests
    WHOLE_VALUE = auto()
    WORD_OF_VALUE = auto()
    NAMES_ITS_TABLE = auto()


TRAITS = (
    *("word", "table", "column", "value"),
    *("capitalised", "in capitals", "in mention", "starts mention", "doubtful mention", "is year"),
    *(f"mentions {kind}" for kind in (NUMBER, DATE, TIME)),
    *(f"role {role}" for role in get_args(Role)),
    *("primary key", "foreign key", "is referred to", "only table", "all words typed", "most words typed"),
)
_TRAIT = {name: number for number, name in enumerate(TRAITS)}


@dataclass(frozen=True)
class Graph:
    """The words come first, then the items and then the suggested values."""

    pointers: list[Pointer]  # what each node is
    traits: NDArray[np.bool_]  # [nodes, TRAITS]
    relations: NDArray[np.uint32]  # [nodes, nodes], with a bit for each Relation


def graph_of(question: LinkedQuestion, items: Sequence[int]) -> Graph:
    """Return the graph of a question and these items of its schema."""
    pointers = [Pointer("word", word) for word in range(len(question.words))]
    pointers += [Pointer("item", item) for item in items]
    pointers += [Pointer("value", number) for number, value in enumerate(question.suggested) if value.column in items]
    builder = _Builder(question, pointers)
    builder.add_words()
    builder.add_items(items)
    builder.add_keys(items)
    builder.add_matches()
    builder.add_values()
    return Graph(pointers, builder.traits, builder.relations)


class _Builder:
    def __init__(self, question: LinkedQuestion, pointers: Sequence[Pointer]) -> None:
        self._question, self._schema, self._pointers = question, question.schema, pointers
        self._node_of = {pointer.number: node for node, pointer in enumerate(pointers) if pointer.kind == "item"}
        self._items = slice(len(question.words), len(question.words) + len(self._node_of))
        self.traits = np.zeros((len(pointers), len(TRAITS)), bool)
        self.relations = np.eye(len(pointers), dtype=np.uint32)  # the bit of Relation.SAME

    def add_words(self) -> None:
        words, mention_at = self._question.words, self._question.mention_at
        for node, word in enumerate(words):
            mention = mention_at.get(node)
            is_capitalised = node > 0 and word.text[0].isupper()
            self._mark(node, {"word": True, "capitalised": is_capitalised, "is year": could_be_year(word.text)})
            self._mark(node, {"in capitals": is_capitalised and word.text.isupper(), "in mention": mention})
            if mention:
                self._mark(node, {f"mentions {kind}": kind in mention.values for kind in (NUMBER, DATE, TIME)})
                self._mark(node, {"starts mention": mention_at.get(node - 1) is not mention})
                self._mark(node, {"doubtful mention": mention.doubt})
        places, block = np.arange(len(words)), slice(len(words))
        ahead = places - places[:, None]
        starts = np.array([mention_at[node].start if node in mention_at else -1 for node in range(len(words))])
        for relation, holds in (
            (Relation.NEXT, ahead == 1),
            (Relation.SECOND_NEXT, ahead == 2),
            (Relation.LATER, ahead > 0),
            (Relation.PREVIOUS, ahead == -1),
            (Relation.SECOND_PREVIOUS, ahead == -2),
            (Relation.EARLIER, ahead < 0),
            (Relation.SAME_MENTION, (starts == starts[:, None]) & (starts >= 0)),
        ):
            self._relate_block(block, relation, holds)

    def add_items(self, numbers: Sequence[int]) -> None:
        items = [self._schema.items[number] for number in numbers]
        for number, item in zip(numbers, items, strict=True):
            node = self._node_of[number]
            if item.is_table:
                self._mark(node, {"table": True, "only table": len(self._schema.columns_of) == 1})
                continue
            self._mark(node, {"column": True, f"role {item.role}": True, "primary key": item.is_primary})
            self._relate_both(node, self._node_of[item.table], Relation.HOLDS)
            if item.is_primary:
                self._relate_both(node, self._node_of[item.table], Relation.PRIMARY_KEY)
        tables, names = np.array([item.table for item in items]), np.array([item.phrase for item in items])
        self._relate_block(self._items, Relation.SAME_TABLE, tables == tables[:, None])
        self._relate_block(self._items, Relation.SAME_NAME, (names == names[:, None]) & (tables != tables[:, None]))

    def add_keys(self, numbers: Sequence[int]) -> None:
        schema, node_of = self._schema, self._node_of
        for column, referred in schema.keys:
            child, parent = schema.tables_of((column, referred))
            for number, trait in ((column, "foreign key"), (referred, "is referred to")):
                if number in node_of:
                    self._mark(node_of[number], {trait: True})
            for source, target in ((column, referred), (column, parent), (child, parent)):
                if source in node_of and target in node_of:
                    self.relations[node_of[source], node_of[target]] |= 1 << Relation.REFERS_TO
                    self.relations[node_of[target], node_of[source]] |= 1 << Relation.REFERRED_TO_BY
        tables, table_of_item = np.unique(schema.tables_of(numbers), return_inverse=True)
        neighbours = [{other for other, _ in schema.links_of[table]} for table in tables]
        are_joined = np.array([[table in of_other for table in tables] for of_other in neighbours])
        share = np.array([[not ours.isdisjoint(theirs) for ours in neighbours] for theirs in neighbours])
        np.fill_diagonal(share, False)
        for relation, holds in ((Relation.JOINED_TABLES, are_joined), (Relation.SHARED_NEIGHBOUR, share)):
            self._relate_block(self._items, relation, holds[np.ix_(table_of_item, table_of_item)])

    def add_matches(self) -> None:
        typed: dict[int, set[str]] = {}  # the question's words that are in each item's name
        for word, number, kind in self._question.matches:
            if (node := self._node_of.get(number)) is None:
                continue
            self._relate_both(word, node, Relation[kind.upper().replace(" ", "_")])
            if kind in ("word of name", "letters of name"):
                typed.setdefault(number, set()).add(self._question.words[word].text.lower().removesuffix("s"))
            if kind == "word of name":
                for column in self._node_of.keys() & self._schema.columns_of.get(number, ()):
                    self._relate_both(word, self._node_of[column], Relation.NAMES_ITS_TABLE)
        for number, words in typed.items():
            share = len(words) / len(self._schema.items[number].words)
            self._mark(self._node_of[number], {"all words typed": share >= 1, "most words typed": share >= 0.5})

    def add_values(self) -> None:
        for node in range(self._items.stop, len(self._pointers)):
            value = self._question.suggested[self._pointers[node].number]
            self._mark(node, {"value": True})
            self._relate_both(node, self._node_of[value.column], Relation.HOLDS)
            for word in value.words:
                self._relate_both(node, word, Relation.LETTERS_OF_NAME)

    def _mark(self, node: int, traits: dict[str, object]) -> None:
        for trait, holds in traits.items():
            if holds:
                self.traits[node, _TRAIT[trait]] = True

    def _relate_both(self, first: int, second: int, relation: Relation) -> None:
        self.relations[first, second] |= 1 << relation
        self.relations[second, first] |= 1 << relation

    def _relate_block(self, nodes: slice, relation: Relation, holds: NDArray[np.bool_]) -> None:
        self.relations[nodes, nodes] |= holds.astype(np.uint32) << np.uint32(relation)
