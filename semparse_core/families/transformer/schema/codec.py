"""Turns linked questions into graphs with vectors, and pointer forms into ids and back."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self, cast

import numpy as np
from numpy.typing import NDArray

from semparse_core.data.codec import END, UNKNOWN, EncodedQuestion
from semparse_core.data.words import pieces
from semparse_core.families.transformer.schema.nodes import Graph, graph_of
from semparse_core.families.transformer.schema.relevance import MOST_ITEMS, relevant_items
from semparse_core.neural.batching import EncodedExample
from semparse_core.sql.graph.linked_question import Linked, LinkedQuestion
from semparse_core.sql.graph.pointers import Pointer, Token, form_text, form_tokens, is_item, is_pointer

if TYPE_CHECKING:
    from semparse_core.families.transformer.schema.frozen_encoder import FrozenEncoder, Vectors

ITEM_MARK = "item "  # no word has a space

_FIRST_ID = END + 1
_MOST_WORDS = 256  # memory grows with the square of the number of nodes
_MANY = 20  # databases
_DATABASES_FOR_A_WORD, _DATABASES_FOR_A_TOKEN = 5, 2  # of many, that must use it for it to enter the vocabulary


@dataclass(frozen=True, kw_only=True)
class EncodedGraph(EncodedQuestion):
    """A question with its schema. `ids` has an entry for each node, and `copy_ids` the id that points at it."""

    graph: Graph
    vectors: "Sequence[Vectors]"  # of the question's words, and then one row for each other node
    similarities: NDArray[np.float16]  # [words, other nodes, 2]: of the word by itself, and in its context


@dataclass(frozen=True)
class SchemaCodec:
    """The vocabularies of a schema-reading model. A pointer's id follows those of the tokens, in the nodes' order."""

    source_words: list[str]
    target_tokens: list[str]
    longest_form: int
    encoder: "FrozenEncoder | None" = None
    _name_vectors: dict[str, "Vectors"] = field(default_factory=dict, repr=False)

    @classmethod
    def learn(
        cls, examples: Sequence[tuple[str, str]], encoder: "FrozenEncoder | None", parent: Self | None = None
    ) -> Self:
        """Return the codec of these examples. A parent's words and tokens keep their ids.

        Where there are many databases, what only a few of them use is left out, since it would not serve a new one.
        """
        users_of_words, users_of_tokens = defaultdict(set), defaultdict(set)
        for text, form in examples:
            question = _linked(text)
            database = tuple(item.name for item in question.schema.items[:20])  # enough to tell databases apart
            for place, word in enumerate(question.words):
                if place not in question.mention_at:
                    users_of_words[word.text.casefold()].add(database)
            for token in form_tokens(form):
                if isinstance(token, str):
                    users_of_tokens[token].add(database)
        databases = len(set().union(*users_of_tokens.values()))
        for_a_word, for_a_token = (_DATABASES_FOR_A_WORD, _DATABASES_FOR_A_TOKEN) if databases >= _MANY else (1, 1)
        words = [word for word, users in users_of_words.items() if len(users) >= for_a_word]
        tokens = [token for token, users in users_of_tokens.items() if len(users) >= for_a_token]
        if encoder is None and databases == 1:
            # Nothing else would tell two columns of one sort apart, unless the question names one.
            used = ((_linked(text), token) for text, form in examples for token in form_tokens(form) if is_item(token))
            words += [_own_word(question, pointer) for question, pointer in used]
        longest = max(len(form_tokens(form)) for _, form in examples)
        if parent:
            words, tokens = [*parent.source_words, *words], [*parent.target_tokens, *tokens]
            longest = max(longest, parent.longest_form)
        return cls(list(dict.fromkeys(words)), list(dict.fromkeys(tokens)), longest, encoder)

    def to_json(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("source_words", "target_tokens", "longest_form")}

    @property
    def source_size(self) -> int:
        return _FIRST_ID + len(self.source_words)

    @property
    def target_size(self) -> int:
        return _FIRST_ID + len(self.target_tokens)

    def problem_with(self, question: str) -> str | None:
        if (count := len(pieces(question))) > _MOST_WORDS:
            return f"has {count:,} words and marks, and the model reads {_MOST_WORDS}. Shorten it."
        return None

    def read_ahead(self, texts: Sequence[str]) -> None:
        """Have the pretrained encoder read these questions together, which is quicker than one by one."""
        if self.encoder:
            self.encoder.vectors(_words(_linked(text)) for text in texts)

    def encode_question(self, text: str, needed: Collection[int] = ()) -> EncodedGraph:
        """Return the question with its relevant items, which include the `needed` ones."""
        question = _linked(text)
        graph = graph_of(question, relevant_items(question, self._table_priors(question), needed))
        words, others = _words(question), graph.pointers[len(question.words) :]
        ids = [self._source_ids.get(word.casefold(), UNKNOWN) for word in words]
        ids += [self._source_ids.get(_own_word(question, pointer), END) for pointer in others]
        vectors, similarities = self._vectors(words, [_phrase(question, pointer) for pointer in others])
        copy_ids = list(range(self.target_size, self.target_size + len(ids)))
        return EncodedGraph(list(words), ids, copy_ids, graph=graph, vectors=vectors, similarities=similarities)

    def encode_example(self, text: str, form: str) -> EncodedExample:
        tokens, suggested = form_tokens(form), _linked(text).suggested
        needed = {token.number for token in tokens if is_item(token)}
        needed |= {suggested[token.number].column for token in tokens if is_pointer(token, "value")}
        question = self.encode_question(text, needed)
        ids: dict[Token, int] = dict(zip(question.graph.pointers, question.copy_ids, strict=True))
        return question, [*(ids.get(token) or self._target_ids.get(token, UNKNOWN) for token in tokens), END]

    def encode_tokens(self, tokens: Sequence[str]) -> list[int]:
        return [*(self._target_ids.get(token, UNKNOWN) for token in tokens), END]

    def decode_form(self, ids: Sequence[int], question: EncodedQuestion) -> str:
        choices: list[Token] = [*self.target_tokens, *cast(EncodedGraph, question).graph.pointers]
        return form_text([choices[id_ - _FIRST_ID] for id_ in ids])

    @cached_property
    def _source_ids(self) -> dict[str, int]:
        return {word: id_ for id_, word in enumerate(self.source_words, _FIRST_ID)}

    @cached_property
    def _target_ids(self) -> dict[Token, int]:
        return {token: id_ for id_, token in enumerate(self.target_tokens, _FIRST_ID)}

    def _vectors(self, words: tuple[str, ...], phrases: Sequence[str]) -> tuple[list["Vectors"], NDArray[np.float16]]:
        """Return the nodes' vectors, and how like each word is to the nearest word of each phrase."""
        if self.encoder is None:
            return [], np.zeros((len(words), len(phrases), 2), np.float16)
        of_words, *of_phrases = self.encoder.vectors([words, *(tuple(phrase.split()) for phrase in phrases)])
        for phrase, vectors in zip(phrases, of_phrases, strict=True):
            if phrase not in self._name_vectors:
                self._name_vectors[phrase] = vectors.mean(axis=0, keepdims=True)
        cosines = _cosines(of_words, np.concatenate(of_phrases))
        nearest = np.maximum.reduceat(cosines, np.cumsum([0, *map(len, of_phrases[:-1])]), axis=1)
        return [of_words, *map(self._name_vectors.__getitem__, phrases)], nearest.astype(np.float16)

    def _table_priors(self, question: LinkedQuestion) -> dict[int, float]:
        """Return how like each table's name is to some word of the question, where tables have to be chosen."""
        schema = question.schema
        if self.encoder is None or len(schema.items) <= MOST_ITEMS:
            return {}
        phrases = [schema.items[table].phrase for table in schema.columns_of]
        _, similarities = self._vectors(_words(question), phrases)
        return dict(zip(schema.columns_of, similarities.mean(axis=2).max(axis=0).tolist(), strict=True))


def _linked(text: str) -> LinkedQuestion:
    return cast(Linked, text).question


def _words(question: LinkedQuestion) -> tuple[str, ...]:
    return tuple(word.text for word in question.words)


def _own_word(question: LinkedQuestion, pointer: Pointer) -> str:
    """Return the entry of the source vocabulary under which an item may have an embedding of its own."""
    return ITEM_MARK + ".".join(question.schema.column(pointer.number)) if pointer.kind == "item" else ""


def _phrase(question: LinkedQuestion, pointer: Pointer) -> str:
    """Return the words of an item's name, or a suggested value."""
    if pointer.kind == "item":
        return question.schema.items[pointer.number].phrase.strip() or "_"
    return question.suggested[pointer.number].text.strip() or "_"


def _cosines(first: "Vectors", second: "Vectors") -> NDArray[np.float32]:
    """Return [first, second, 2] for vectors whose root mean square is 1."""
    left, right = first.astype(np.float32).transpose(1, 0, 2), second.astype(np.float32).transpose(1, 2, 0)
    return (left @ right).transpose(1, 2, 0) / first.shape[2]
