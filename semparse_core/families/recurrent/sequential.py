"""The two baselines that write a form's tokens in order: the paper's Bi-GRU, and Dong and Lapata's (2016) Seq2Seq."""

import torch
from torch import Tensor

from semparse_core.data.codec import UNKNOWN, Codec
from semparse_core.families.recurrent.cells import run_decoder, run_padded
from semparse_core.families.recurrent.config import RecurrentConfig
from semparse_core.families.recurrent.layers import (
    Embedding,
    Encoder,
    Readout,
    RecurrentNetwork,
    log_probabilities,
    recurrent_layer,
    summed_loss,
)
from semparse_core.neural.batching import Batch, Questions


class Sequential(RecurrentNetwork):
    """An encoder and a decoder with attention."""

    allowed: Tensor

    def __init__(self, config: RecurrentConfig, codec: Codec, bidirectional: bool) -> None:
        super().__init__()
        self.encoder = Encoder(codec.source_size, config, bidirectional)
        self.embedding = Embedding(codec.target_size, config, config.decoder_dropout)
        self.decoder = recurrent_layer(config)
        self.readout = Readout(codec.target_size, config)
        self.register_buffer("allowed", torch.arange(codec.target_size) != UNKNOWN, persistent=False)

    def loss(self, batch: Batch, label_smoothing: float, consistency: float = 0.0) -> Tensor:
        memory, state = self.encoder(batch.questions)
        hidden = run_decoder(self.decoder, self.embedding(batch.previous), batch.packing, state)
        logits = self.readout(hidden, memory.packed_context(hidden, batch.packing))
        return summed_loss(logits, self.allowed, batch.gold, label_smoothing, consistency)

    def start_decoding(self, questions: Questions) -> "SequentialState":
        return SequentialState(self, questions)


class SequentialState:
    def __init__(self, network: Sequential, questions: Questions) -> None:
        self._network = network
        self._memory, self._state = network.encoder(questions)

    def step(self, tokens: Tensor) -> Tensor:
        network = self._network
        hidden, self._state = run_padded(network.decoder, network.embedding(tokens[:, None]), self._state)
        logits = network.readout(hidden, self._memory.context(hidden))[:, 0]
        return log_probabilities(logits, network.allowed)

    def reorder(self, rows: Tensor) -> None:
        self._memory = self._memory.take(rows)
        self._state = self._state[:, rows]
