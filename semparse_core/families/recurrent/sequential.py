"""The two baselines that write a form's tokens in order: the paper's Bi-GRU, and Dong and Lapata's (2016) Seq2Seq."""

from typing import ClassVar

import torch
from torch import Tensor, nn

from semparse_core.data.codec import UNKNOWN, Codec
from semparse_core.families.recurrent.chains import step_along, write_along
from semparse_core.families.recurrent.config import RecurrentConfig
from semparse_core.families.recurrent.parts import (
    Embedding,
    Encoder,
    Readout,
    cell_dropout,
    log_probabilities,
    summed_loss,
)
from semparse_core.neural.batching import Batch, Questions
from semparse_core.neural.network import Network


class Sequential(Network):
    kind: ClassVar[type[nn.LSTM | nn.GRU]]
    both_ways: ClassVar[bool]
    allowed: Tensor

    def __init__(self, config: RecurrentConfig, codec: Codec) -> None:
        super().__init__()
        self.encoder = Encoder(codec.source_size, config, self.kind, self.both_ways)
        self.config = config
        self.embedding = Embedding(codec.target_size, config, config.decoder_dropout)
        self.decoder = self.kind(config.embedding, config.hidden, batch_first=True)
        self.readout = Readout(codec.target_size, config)
        self.register_buffer("allowed", torch.arange(codec.target_size) != UNKNOWN, persistent=False)

    def loss(self, batch: Batch, label_smoothing: float, consistency: float = 0.0) -> Tensor:
        reading, packing = self.encoder.read(batch.questions), batch.packing
        inputs = self.embedding(batch.previous, packing)
        hidden = write_along(self.decoder, inputs, packing, reading.state, cell_dropout(self.config, self))
        logits = self.readout(hidden, reading.context(hidden, packing))
        return summed_loss(logits, self.allowed, batch.gold, label_smoothing, consistency)

    def start_decoding(self, questions: Questions) -> "SequentialState":
        return SequentialState(self, questions)


class Seq2Seq(Sequential):
    kind, both_ways = nn.LSTM, False


class BiGru(Sequential):
    kind, both_ways = nn.GRU, True


class SequentialState:
    def __init__(self, network: Sequential, questions: Questions) -> None:
        self._network = network
        self._memory = network.encoder.read(questions).memory
        self._state = self._memory.state

    def step(self, tokens: Tensor) -> Tensor:
        network = self._network
        hidden, self._state = step_along(network.decoder, network.embedding(tokens[:, None]), self._state)
        return log_probabilities(network.readout(hidden, self._memory.context(hidden))[:, 0], network.allowed)

    def reorder(self, rows: Tensor) -> None:
        self._memory, self._state = self._memory.take(rows), self._state[:, rows]
