"""The Transformer of ../model.py, with an encoder that knows how its inputs are related and a decoder that points.

The encoder reads a question's words together with the schema's items. Its attention is relation-aware, as in Shaw et
al. (2018) and RAT-SQL (Wang et al. 2020). At each step the decoder writes a token of SQL or points at a node.
"""

import math
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import partial
from typing import Any, cast

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

from semparse_core.data.codec import UNKNOWN, EncodedQuestion
from semparse_core.families.transformer.config import Part, TransformerConfig
from semparse_core.families.transformer.model import CachedState, Transformer, linear
from semparse_core.families.transformer.schema.batches import MATCHES, RELATIONS, Graphs, as_if_reworded, pack_graphs
from semparse_core.families.transformer.schema.codec import EncodedGraph, SchemaCodec
from semparse_core.families.transformer.schema.nodes import TRAITS
from semparse_core.neural.batching import Batch, EncodedExample, Questions
from semparse_core.neural.beam_search import DecoderState
from semparse_core.neural.hardware import multiplies_in_bfloat16
from semparse_core.neural.network import MASKED, disagreement
from semparse_core.neural.operations import dropout

_ENCODER_BLOCKS_PER_DECODER_BLOCK = 3  # forms are short, and most of the work is in the linking
_RELEVANCE_WEIGHT = 0.3  # of a second loss, for saying which nodes the form points at, as in LGESQL (Cao et al. 2021)
_FIRST_KEY_SCALE, _FIRST_BIAS_SCALE = 0.3, 1.5  # large enough for the heads to follow relations from the first step


class RelationalAttention(nn.Module):
    """Attention in which each relation adds a learned vector to the key and to the value of a pair of nodes."""

    def __init__(self, config: TransformerConfig) -> None:
        super().__init__()
        self.heads, size = config.heads, config.width // config.heads
        self.keys = nn.Parameter(torch.randn(config.heads, size, RELATIONS) * _FIRST_KEY_SCALE)
        self.biases = nn.Parameter(torch.randn(config.heads, RELATIONS) * _FIRST_BIAS_SCALE)
        self.values = linear(config.heads * RELATIONS, config.width)

    def forward(self, projected: Tensor, graphs: Graphs, padding: Tensor, plugin_part: Part | None) -> Tensor:
        """Mix [rows, 3 * width], which has the queries, keys and values side by side.

        The relations' vectors are never added up for each pair, which would take [nodes, nodes, width]. Each query
        scores every relation once, and each node sums the attention that it has paid along every relation.
        """
        packing, relations = graphs.packing, graphs.relations
        queries, keys, values = packing.pad(projected).unflatten(2, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        scale = queries.shape[-1] ** -0.5
        relation_scores = functional.linear(
            projected.chunk(3, dim=1)[0], torch.block_diag(*self.keys).T * scale, self.biases.flatten()
        )
        by_relations = packing.pad(relation_scores).unflatten(2, (self.heads, -1)) @ relations.mT
        logits = (queries * scale) @ keys.mT + by_relations.transpose(1, 2) + padding  # [graphs, heads, nodes, nodes]
        weights = logits.softmax(dim=-1, dtype=logits.dtype)
        along_relations = packing.unpad((weights.transpose(1, 2) @ relations).flatten(2))
        return packing.unpad((weights @ values).transpose(1, 2).flatten(2)) + self.values(along_relations)


class SchemaTransformer(Transformer):
    """The whole model. Its actions are the tokens, and then the nodes of the question's graph."""

    sorts_batches = True

    def __init__(self, config: TransformerConfig, codec: SchemaCodec) -> None:
        super().__init__(config.model_copy(update={"copies": True, "copy_spans": False}), cast(Any, codec))
        width = config.width
        self.decoder = self.decoder[: math.ceil(config.blocks / _ENCODER_BLOCKS_PER_DECODER_BLOCK)]
        self.traits = nn.Parameter(torch.randn(len(TRAITS) + MATCHES.stop - MATCHES.start, width) / 2)
        self.vectors = linear(2 * codec.encoder.width, width) if codec.encoder else None
        self.relational: Any = nn.ModuleList(RelationalAttention(config) for _ in self.encoder)
        self.pointed = linear(width, width)  # feeds the node that was pointed at back into the decoder
        self.relation_to_pointed = linear(width, 2 * RELATIONS)
        self.relevance = linear(width, 1)

    def loss(self, batch: Batch, label_smoothing: float, consistency: float = 0.0) -> Tensor:
        graphs = cast(Graphs, batch.questions)
        memory = self.encode(graphs, graphs.ids)
        pointed = self.one_hot_nodes(batch.packing.pad(batch.previous), graphs.packing.mask.shape[1])
        actions = self.teacher_forced_actions(batch, memory, pointed)

        right = actions.gather(1, batch.gold[:, None])[:, 0]
        is_possible = actions > MASKED / 2
        mean = (actions * is_possible).sum(dim=1) / is_possible.sum(dim=1)
        losses = -(1 - label_smoothing) * right - label_smoothing * mean
        loss = losses.masked_fill(batch.gold == UNKNOWN, 0.0).sum()
        if consistency:
            loss = loss + consistency * disagreement(actions, batch.gold)

        relevance, is_used = self.relevance(memory)[:, 0].float(), graphs.packing.unpad(pointed.amax(dim=1))
        relevance_loss = functional.binary_cross_entropy_with_logits(relevance, is_used, reduction="sum")
        return loss + _RELEVANCE_WEIGHT * relevance_loss

    def encode(self, questions: Questions, word_ids: Tensor) -> Tensor:
        """Return the memory, which is the encoder's output for each node."""
        graphs = cast(Graphs, questions)
        if self.training and self.config.word_dropout:
            graphs = as_if_reworded(graphs, self.config.word_dropout)
            word_ids = graphs.ids
        packing, relations = graphs.packing, _in_working_precision(graphs.relations)
        strongest_matches = packing.unpad(relations[..., MATCHES].amax(dim=2))
        extras = [torch.cat([graphs.traits, strongest_matches], dim=1) @ self.traits]
        if self.vectors is not None and graphs.vectors is not None:
            extras.append(self.vectors(dropout(graphs.vectors, self.config.dropout, self.training)))
        stream = self.source_embedding(word_ids, packing.positions * graphs.is_word, extras)  # only words have an order

        padding = (~packing.mask[:, None, None] * MASKED).to(relations.dtype)
        graphs = replace(graphs, relations=relations)
        for block, attention in zip(self.encoder, self.relational, strict=True):
            stream = block(stream, partial(attention, graphs=graphs, padding=padding))
        _, normed = stream
        return normed

    def teacher_forced_actions(self, batch: Batch, memory: Tensor, pointed: Tensor) -> Tensor:
        """Return the log-probabilities of each row's actions. `pointed` is its previous action, by `one_hot_nodes`."""
        graphs, packing = cast(Graphs, batch.questions), batch.packing
        tokens = batch.previous.masked_fill(batch.previous >= self.target_size, UNKNOWN)
        fed_back = self.pointed(packing.unpad(pointed @ graphs.packing.pad(memory)))
        stream = self.target_embedding(tokens, packing.positions, [fed_back])
        with sdpa_kernel(SDPBackend.MATH):  # the others are slow on such short sequences
            hidden = self.run_decoder(stream, tokens, packing, memory, graphs.packing)

        steps = torch.arange(pointed.shape[1], device=pointed.device)
        step_of_last = (steps * pointed.any(dim=2)).cummax(dim=1).values
        last = pointed.gather(1, step_of_last[..., None].expand_as(pointed))
        history = torch.stack([last, pointed.cumsum(dim=1)], dim=2)
        keys = cast(Tensor, self.pointer_keys(graphs, memory))
        pointer_logits = self.pointer_logits(packing.pad(hidden), keys, history, graphs.relations, graphs.packing.mask)
        return torch.cat([self.logits(hidden), packing.unpad(pointer_logits)], dim=1).float().log_softmax(dim=1)

    def one_hot_nodes(self, ids: Tensor, nodes: int) -> Tensor:
        """Add a last axis that is 1 at the node that an id points at. For a token it is 0 throughout."""
        return (ids[..., None] - self.target_size == torch.arange(nodes, device=ids.device)).float()

    def pointer_logits(self, hidden: Tensor, keys: Tensor, history: Tensor, relations: Tensor, mask: Tensor) -> Tensor:
        """Score the nodes at each step, by their content and by how they are related to those already pointed at.

        `hidden` is [graphs, steps, width]. `history` is [graphs, steps, 2, nodes]: the last node, and all so far.
        """
        graphs, steps, _, nodes = history.shape
        related = (history.flatten(1, 2) @ _in_working_precision(relations).flatten(2)).clamp_(max=1)
        wanted = self.relation_to_pointed(hidden).view(graphs, steps, 2, 1, -1)
        logits = hidden @ keys.mT + (wanted @ related.view(graphs, steps, 2, nodes, -1).mT).sum(dim=(2, 3))
        return logits.masked_fill(~mask[:, None], MASKED)

    def start_decoding(self, questions: Questions) -> DecoderState:
        return PointingState(self, cast(Graphs, questions))

    def pack_questions(self, questions: Sequence[EncodedQuestion], device: torch.device) -> Graphs:
        return pack_graphs(cast(Sequence[EncodedGraph], questions), device)

    def length_to_sort_by(self, example: EncodedExample) -> int:
        return len(example[0].ids)

    def in_bfloat16(self, device: torch.device) -> AbstractContextManager[object]:
        return super().in_bfloat16(device) if multiplies_in_bfloat16(device) else nullcontext()


def _in_working_precision(relations: Tensor) -> Tensor:
    return relations if torch.is_autocast_enabled(relations.device.type) else relations.float()


class PointingState(CachedState):
    """The beams of a search, with the nodes that each has pointed at."""

    network: SchemaTransformer

    def __init__(self, network: SchemaTransformer, graphs: Graphs) -> None:
        super().__init__(network, graphs)
        self._relations, self._mask = graphs.relations.float(), graphs.packing.mask
        self._fed_back = graphs.packing.pad(network.pointed(self.memory) - network.pointed.bias)
        self._keys = cast(Tensor, network.pointer_keys(graphs, self.memory))
        count, nodes = graphs.packing.mask.shape
        self._graph_of_beam = torch.arange(count, device=self.memory.device)
        self._history = self.memory.new_zeros(count, 2, nodes)

    def copied_words(self, tokens: Tensor) -> Tensor:
        """Note the nodes that these tokens point at, and return what they add to the tokens' embeddings.

        `CachedState` calls this once at each step, and names it for what the plain Transformer feeds back.
        """
        pointed = self.network.one_hot_nodes(tokens, self._history.shape[2])
        is_pointer = (tokens >= self.network.target_size)[:, None]
        last, so_far = self._history.unbind(1)
        self._history = torch.stack([torch.where(is_pointer, pointed, last), so_far + pointed], dim=1)
        return self._fed_back[self._graph_of_beam, pointed.argmax(dim=1)] * is_pointer + self.network.pointed.bias

    def finish_step(self, hidden: Tensor, logits: Tensor) -> Tensor:
        self.length += 1
        # Beam search keeps each question's beams together, and equally many.
        live = self._graph_of_beam.unique_consecutive()
        by_graph = [tensor.unflatten(0, (len(live), -1)) for tensor in (hidden, self._history)]
        relations, mask = self._relations[live], self._mask[live]
        pointer_logits = self.network.pointer_logits(by_graph[0], self._keys[live], by_graph[1], relations, mask)
        actions = torch.cat([logits, pointer_logits.flatten(0, 1)], dim=1).log_softmax(dim=1)
        actions[:, UNKNOWN] = -torch.inf
        return actions.masked_fill_(actions < MASKED / 2, -torch.inf)

    def reorder(self, rows: Tensor) -> None:
        super().reorder(rows)
        self._graph_of_beam, self._history = self._graph_of_beam[rows], self._history[rows]
