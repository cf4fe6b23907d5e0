"""Dong and Lapata's (2016) tree decoder: each subtree starts from its parent's state, and is fed it at every step."""

import numpy as np
import torch
from torch import Tensor, nn

from semparse_core.data.codec import Codec
from semparse_core.families.recurrent.config import TopDownConfig
from semparse_core.families.recurrent.parts import Encoder, Memory, Reading, cell_dropout
from semparse_core.families.recurrent.top_down import Forest, TopDown
from semparse_core.logic.layouts.breadth_first import HEAD
from semparse_core.neural.kernels.cells import Kind
from semparse_core.neural.recurrence import Steps, recur, require_plain


class Seq2Tree(TopDown):
    """A state is the LSTM's hidden state and cell, and the hidden state that opened the subtree."""

    def __init__(self, config: TopDownConfig, codec: Codec) -> None:
        super().__init__(config, codec, Encoder(codec.source_size, config, nn.LSTM, both_ways=False))
        self.cell = nn.LSTMCell(config.embedding + (1 + config.sibling_feeding) * config.hidden, config.hidden)

    def root(self, memory: Memory) -> Tensor:
        return torch.cat([*memory.state, memory.state[0]], dim=1)

    def grow(self, parents: Tensor, earlier: Tensor, inputs: Tensor, fields: Tensor, memory: Memory) -> Tensor:
        hidden, cell, opener = parents.chunk(3, dim=1)
        opener = hidden.where(fields[:, None] == self.slots.fields[HEAD], opener)
        return torch.cat([*self.cell(torch.cat([inputs, opener, earlier], dim=1), (hidden, cell)), opener], dim=1)

    def grow_all(self, forest: Forest, inputs: Tensor, reading: Reading) -> Tensor:
        require_plain(self.cell, nn.LSTMCell)
        cell, roots = self.cell, len(reading.packing.mask)
        heads = forest.nearest(forest.fields == self.slots.fields[HEAD])[roots:]
        openers = np.concatenate([np.arange(roots), forest.parents])[heads]
        reads = np.stack([forest.parents, openers, forest.earlier][: 2 + self.config.sibling_feeding], axis=1)
        input_weight, fed_weight = cell.weight_ih.split([inputs.shape[1], cell.input_size - inputs.shape[1]], dim=1)
        steps = Steps(
            Kind.LSTM,
            inputs,
            input_weight,
            cell.bias_ih + cell.bias_hh,
            reads,
            [self.hidden] * reads.shape[1],
            torch.cat([cell.weight_hh, fed_weight], dim=1),
            None,
            forest.levels,
            cell_dropout(self.config, self),
        )
        return recur(torch.cat(reading.state.unbind(), dim=1), [steps]).take(roots + np.arange(len(reads)), self.hidden)
