"""Packs the graphs of a batch into tensors, and hides some of their words in training."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from semparse_core.data.codec import UNKNOWN
from semparse_core.families.transformer.schema.codec import EncodedGraph
from semparse_core.families.transformer.schema.nodes import TRAITS, Relation
from semparse_core.neural.batching import Questions, pack_questions
from semparse_core.neural.packing import on_device

_SIMILARITIES = 2  # of a word and a name, by the pretrained encoder. They follow the relations that hold or do not
RELATIONS = len(Relation) + _SIMILARITIES
MATCHES = slice(Relation.WHOLE_NAME, RELATIONS)  # those between a word and the schema, which hold either way round

# These two are multiples of `model.word_dropout`.
_HIDDEN_NAMES, _REWORDED_WORDS = 2.0, 1.5
_LIKENESS_OF_SYNONYMS = (0.3, 0.65)  # the least and the most, as cosines
_SHARED_WORDING = [Relation.WHOLE_NAME, Relation.WORD_OF_NAME, Relation.LETTERS_OF_NAME, Relation.NAMES_ITS_TABLE]
_TYPED_TRAITS = [TRAITS.index("all words typed"), TRAITS.index("most words typed")]


@dataclass(frozen=True, kw_only=True)
class Graphs(Questions):
    """The graphs of a batch, with a row for each node."""

    traits: Tensor  # [rows, TRAITS]
    vectors: Tensor | None  # [rows, twice the pretrained encoder's width]
    relations: Tensor  # [graphs, nodes, nodes, RELATIONS], in bfloat16 since it is large

    @property
    def is_word(self) -> Tensor:
        return self.traits[:, TRAITS.index("word")] > 0


def pack_graphs(questions: Sequence[EncodedGraph], device: torch.device) -> Graphs:
    packed = pack_questions(questions, device)
    graphs, most_nodes = packed.packing.mask.shape
    bits = np.zeros((graphs, most_nodes, most_nodes), "<u4")
    similarities = np.zeros((*bits.shape, _SIMILARITIES), np.float16)
    for row, question in enumerate(questions):
        words, nodes = len(question.words), len(question.ids)
        bits[row, :nodes, :nodes] = question.graph.relations
        similarities[row, :words, words:nodes] = question.similarities
        similarities[row, words:nodes, :words] = question.similarities.transpose(1, 0, 2)
    holds = np.unpackbits(bits.view(np.uint8), bitorder="little").reshape(*bits.shape, -1)
    relations = on_device(holds, device)[..., :RELATIONS].bfloat16()
    relations[..., -_SIMILARITIES:] = on_device(similarities, device)
    vectors = [vector for question in questions for vector in question.vectors]
    return Graphs(
        packed.packing,
        packed.ids,
        packed.copy_ids,
        traits=on_device(np.concatenate([question.graph.traits for question in questions]), device).float(),
        vectors=on_device(np.concatenate(vectors), device).flatten(1).float() if vectors else None,
        relations=relations,
    )


def as_if_reworded(graphs: Graphs, word_dropout: float) -> Graphs:
    """Return the graphs with random changes, after which the model cannot lean on any one kind of evidence.

    Some words and names lose their vectors, so that only their relations say what they are. Some other words lose their
    matches with names, and keep only as much likeness as a synonym would have. The relations are changed in place.
    """
    packing, relations, is_word = graphs.packing, graphs.relations, graphs.is_word
    rates = torch.where(is_word, word_dropout, _HIDDEN_NAMES * word_dropout)
    is_hidden = torch.rand_like(rates) < rates

    is_reworded = packing.pad(is_word & (torch.rand_like(rates) < _REWORDED_WORDS * word_dropout))
    rows, words = (is_reworded & relations[..., Relation.WORD_OF_NAME].any(dim=2)).nonzero().unbind(1)
    links = relations[rows, words]  # [reworded words, nodes, RELATIONS]
    lost_words = links.new_zeros(packing.mask.shape).index_add_(0, rows, links[..., Relation.WORD_OF_NAME])
    traits = graphs.traits.clone()
    traits[:, _TYPED_TRAITS] *= (packing.unpad(lost_words) == 0)[:, None]
    links[..., _SHARED_WORDING] = 0
    links[..., -_SIMILARITIES:].clamp_(max=links.new_empty(len(links), 1, 1).uniform_(*_LIKENESS_OF_SYNONYMS))
    relations[rows, words, :, MATCHES] = relations[rows, :, words, MATCHES] = links[..., MATCHES]

    vectors = None if graphs.vectors is None else graphs.vectors * ~is_hidden[:, None]
    return replace(graphs, ids=graphs.ids.masked_fill(is_hidden & is_word, UNKNOWN), traits=traits, vectors=vectors)
