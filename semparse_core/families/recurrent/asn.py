"""Abstract Syntax Networks (Rabinovich et al. 2017): a vertical LSTM down the tree, a horizontal one along lists."""

import re
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor, nn

from semparse_core.data.codec import END, Codec
from semparse_core.families.recurrent.config import AsnConfig
from semparse_core.families.recurrent.parts import NEVER, Encoder, Memory, Reading, cell_dropout
from semparse_core.families.recurrent.top_down import Forest, TopDown
from semparse_core.logic.layouts.abstract_syntax import LATER_GATE, primitive_value
from semparse_core.neural.batching import Batch
from semparse_core.neural.kernels.cells import Attended, Kind
from semparse_core.neural.operations import project
from semparse_core.neural.recurrence import Steps, recur, require_plain

_SHORTEST_STEM = 4


class AbstractSyntaxNetwork(TopDown):
    """A state is the hidden state and cell of the horizontal LSTM, and then of the vertical one."""

    is_later_gate: Tensor
    alignments: Tensor

    def __init__(self, config: AsnConfig, codec: Codec) -> None:
        super().__init__(config, codec, Encoder(codec.source_size, config, nn.LSTM, both_ways=True))
        update = nn.Linear(config.embedding + (2 + config.sibling_feeding) * config.hidden, config.embedding)
        self.update = nn.Sequential(update, nn.Tanh())
        self.vertical = nn.LSTMCell(config.embedding, config.hidden)
        self.horizontal = nn.LSTMCell(config.embedding, config.hidden)
        self._moves_along = np.array([field.endswith(LATER_GATE) for field in self.slots.fields])
        self.register_buffer("is_later_gate", torch.tensor(self._moves_along), persistent=False)
        alignments = torch.zeros(codec.target_size * config.supervised_attention, codec.source_size, dtype=torch.bool)
        for pair in _alignments(codec) if config.supervised_attention else ():
            alignments[pair] = True
        self.register_buffer("alignments", alignments, persistent=False)

    def root(self, memory: Memory) -> Tensor:
        return torch.cat([*memory.state, *memory.state], dim=1)

    def grow(self, parents: Tensor, earlier: Tensor, inputs: Tensor, fields: Tensor, memory: Memory) -> Tensor:
        horizontal, vertical = parents.chunk(2, dim=1)
        query = horizontal[:, : self.hidden]
        update = self.update(torch.cat([inputs, query, memory.context(query[:, None])[:, 0], earlier], dim=1))
        # A list's later gates move along it, at its own height. Every other step goes down, and a list starts there.
        along = self.is_later_gate[fields]
        down_rows, along_rows = (~along).nonzero()[:, 0], along.nonzero()[:, 0]
        lower = _stepped(self.vertical, update, vertical, down_rows)
        further = _stepped(self.horizontal, update, horizontal, along_rows)
        vertical = vertical.index_copy(0, down_rows, lower)
        return torch.cat([vertical.index_copy(0, along_rows, further), vertical], dim=1)

    def grow_all(self, forest: Forest, inputs: Tensor, reading: Reading) -> Tensor:
        require_plain(self.update, nn.Sequential, nn.Linear, nn.Tanh)
        for layer in (self.vertical, self.horizontal):
            require_plain(layer, nn.LSTMCell)
        roots, hidden, size = len(reading.packing.mask), self.hidden, inputs.shape[1]
        along = self._moves_along[forest.fields]
        down_rows, along_rows = np.flatnonzero(~along), np.flatnonzero(along)
        # The recurrence numbers the roots, the steps down, the steps along, and then every step's update.
        numbers = np.concatenate([np.arange(roots), roots + np.concatenate([down_rows, along_rows]).argsort()])
        updates, parents = len(numbers) + np.arange(len(along)), numbers[forest.parents]
        groups = []
        for cell, rows, befores in (
            (self.vertical, down_rows, numbers[forest.nearest(~along)[forest.parents]]),
            (self.horizontal, along_rows, parents),
        ):
            reads, weight = np.stack([befores, updates], axis=1)[rows], torch.cat([cell.weight_hh, cell.weight_ih], 1)
            levels, dropout = 2 * forest.levels[rows] + 1, cell_dropout(self.config, self)
            bias = cell.bias_ih + cell.bias_hh
            groups.append(Steps(Kind.LSTM, None, None, bias, reads, [hidden, size], weight, None, levels, dropout))

        weight, bias = self.update.parameters()
        of_inputs, of_query, of_context, of_earlier = weight.tensor_split([size, size + hidden, size + 2 * hidden], 1)
        words, lengths = reading.words, reading.packing.host_lengths
        spans = np.stack([lengths.cumsum() - lengths, lengths.cumsum()], axis=1)[forest.questions]
        reads = np.stack([parents, numbers[forest.earlier]][: 1 + self.config.sibling_feeding], axis=1)
        fed = ([hidden] * reads.shape[1], torch.cat([of_query, of_earlier], dim=1))
        attended = Attended(words, project(words, of_context), spans)
        groups.append(Steps(Kind.ATTENDING, inputs, of_inputs, bias, reads, *fed, None, 2 * forest.levels, 0, attended))
        return recur(torch.cat(reading.state.unbind(), dim=1), groups).take(numbers[roots:], hidden)

    def attention_loss(self, batch: Batch, reading: Reading, queries: Tensor) -> Tensor | float:
        """Draws a primitive's attention to the words that spell it. One that no word spells costs nothing."""
        if not (self.training and len(self.alignments)):
            return 0.0
        words = batch.questions.packing.pad(batch.questions.ids)[batch.packing.sequences]
        aligned = self.alignments[batch.gold[:, None], words]
        scores = batch.packing.unpad(reading.memory.scores(batch.packing.pad(queries))).float()
        missed = scores.logsumexp(dim=1) - scores.masked_fill(~aligned, NEVER).logsumexp(dim=1)
        return missed.masked_fill(~aligned.any(dim=1), 0.0).sum()


def _stepped(cell: nn.LSTMCell, inputs: Tensor, states: Tensor, rows: Tensor) -> Tensor:
    stepped = cell(inputs.index_select(0, rows), states.index_select(0, rows).chunk(2, dim=1))
    return torch.cat(stepped, dim=1).to(states.dtype)


def _alignments(codec: Codec) -> Iterator[tuple[int, int]]:
    """Each action and word where the word is a part of the action's name, or a stem of one."""
    word_ids = {word: id_ for id_, word in enumerate(codec.source_words, END + 1)}
    for id_, action in enumerate(codec.target_tokens, END + 1):
        name = (primitive_value(action) or "").partition(":")[0].casefold()
        for part in re.findall(r"[^_]+", name):
            spellings = {part, *(part[:length] for length in range(_SHORTEST_STEM, len(part)))}
            yield from ((id_, word_ids[word]) for word in spellings & word_ids.keys())
