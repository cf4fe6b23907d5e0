"""Abstract Syntax Networks (Rabinovich et al. 2017): a vertical LSTM down the tree, a horizontal one along lists."""

import re
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor, nn

from semparse_core.data.codec import END, Codec
from semparse_core.families.recurrent.cells import LstmCell
from semparse_core.families.recurrent.config import AsnConfig
from semparse_core.families.recurrent.layers import Encoder, Memory
from semparse_core.families.recurrent.top_down import Steps, TopDown
from semparse_core.logic.layouts.abstract_syntax import LATER_GATE, primitive_value
from semparse_core.neural.batching import Batch
from semparse_core.neural.network import MASKED
from semparse_core.neural.packing import Indices, on_device

_SHORTEST_STEM = 4


class AbstractSyntaxNetwork(TopDown):
    """A state holds the hidden state and cell of the horizontal LSTM, and then those of the vertical one."""

    alignments: Tensor | None  # [target size, source size], true where a word spells an action

    def __init__(self, config: AsnConfig, codec: Codec) -> None:
        super().__init__(config, codec, Encoder(codec.source_size, config, bidirectional=True))
        fed_states = 3 if config.sibling_feeding else 2
        update = nn.Linear(config.embedding + fed_states * config.hidden, config.embedding)
        self.update = nn.Sequential(update, nn.Tanh())
        self.vertical = LstmCell(config.embedding, config.hidden, config.cell_dropout)
        self.horizontal = LstmCell(config.embedding, config.hidden, config.cell_dropout)
        self._is_later_gate = np.array([field.endswith(LATER_GATE) for field in self.slots.fields])
        alignments = _alignment_table(codec) if config.supervised_attention else None
        self.register_buffer("alignments", alignments, persistent=False)

    def root_states(self, encoder_state: Tensor) -> Tensor:
        return torch.cat([*encoder_state, *encoder_state], dim=1)

    def grow(self, steps: Steps, memory: Memory) -> Tensor:
        horizontal, vertical = steps.parent_states.chunk(2, dim=1)
        query = horizontal[:, : self.hidden]
        context = memory.take(steps.questions).step_context(query)
        update = self.update(torch.cat([steps.embedded, query, context, *steps.sibling_states], dim=1))
        # A list's later gates move along it, at the same height. Every other step goes down, and a list starts there.
        moves_along = self._is_later_gate[steps.fields]
        vertical = _advance(self.vertical, update, vertical, np.flatnonzero(~moves_along), others=vertical)
        horizontal = _advance(self.horizontal, update, horizontal, np.flatnonzero(moves_along), others=vertical)
        return torch.cat([horizontal, vertical], dim=1)

    def attention_loss(self, batch: Batch, memory: Memory, queries: Tensor) -> Tensor | float:
        """Return the loss that draws a primitive's attention to the words that spell it, where there are any."""
        if not self.training or self.alignments is None:
            return 0.0
        word_ids = batch.questions.packing.pad(batch.questions.ids)[batch.packing.sequences]
        is_aligned = self.alignments[batch.gold[:, None], word_ids]
        scores = batch.packing.unpad(memory.scores(batch.packing.pad(queries))).float()
        losses = scores.logsumexp(dim=1) - scores.masked_fill(~is_aligned, MASKED).logsumexp(dim=1)
        return losses.masked_fill(~is_aligned.any(dim=1), 0.0).sum()


def _advance(cell: LstmCell, inputs: Tensor, states: Tensor, rows: Indices, others: Tensor) -> Tensor:
    """Return `others`, with the given rows replaced by those rows of `states` after one step of the cell."""
    if len(rows) == len(states):
        return torch.cat(cell(inputs, states.chunk(2, dim=1)), dim=1).to(others.dtype)
    if len(rows) == 0:
        return others
    index = on_device(rows, inputs.device)
    advanced = cell(inputs.index_select(0, index), states.index_select(0, index).chunk(2, dim=1))
    return others.index_copy(0, index, torch.cat(advanced, dim=1).to(others.dtype))


def _alignment_table(codec: Codec) -> Tensor:
    table = torch.zeros(codec.target_size, codec.source_size, dtype=torch.bool)
    word_ids = {word: id_ for id_, word in enumerate(codec.source_words, END + 1)}
    for action_id, action in enumerate(codec.target_tokens, END + 1):
        for word in word_ids.keys() & _spellings(action):
            table[action_id, word_ids[word]] = True
    return table


def _spellings(action: str) -> Iterator[str]:
    """Yield each part of a primitive's name, and each stem of such a part."""
    name = (primitive_value(action) or "").partition(":")[0].casefold()
    for part in re.findall(r"[^_]+", name):
        yield part
        yield from (part[:length] for length in range(_SHORTEST_STEM, len(part)))
