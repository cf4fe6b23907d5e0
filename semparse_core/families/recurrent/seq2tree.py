"""Dong and Lapata's (2016) tree decoder: each subtree starts from its parent's state, and is fed it at every step."""

import torch
from torch import Tensor

from semparse_core.data.codec import Codec
from semparse_core.families.recurrent.cells import LstmCell
from semparse_core.families.recurrent.config import TopDownConfig
from semparse_core.families.recurrent.layers import Encoder, Memory
from semparse_core.families.recurrent.top_down import Steps, TopDown
from semparse_core.logic.layouts.breadth_first import HEAD
from semparse_core.neural.packing import on_device


class Seq2Tree(TopDown):
    """A state holds the LSTM's hidden state, its cell, and the hidden state that opened the subtree."""

    def __init__(self, config: TopDownConfig, codec: Codec) -> None:
        super().__init__(config, codec, Encoder(codec.source_size, config, bidirectional=False))
        fed_states = 2 if config.sibling_feeding else 1
        self.cell = LstmCell(config.embedding + fed_states * config.hidden, config.hidden, config.cell_dropout)

    def root_states(self, encoder_state: Tensor) -> Tensor:
        hidden, cell = encoder_state
        return torch.cat([hidden, cell, hidden], dim=1)

    def grow(self, steps: Steps, memory: Memory) -> Tensor:
        hidden, cell, opener = steps.parent_states.chunk(3, dim=1)
        opens_subtree = on_device(steps.fields[:, None] == self.slots.fields[HEAD], hidden.device)
        opener = torch.where(opens_subtree, hidden, opener)
        hidden, cell = self.cell(torch.cat([steps.embedded, opener, *steps.sibling_states], dim=1), (hidden, cell))
        return torch.cat([hidden, cell, opener], dim=1)
