"""What the recurrent families share: the encoder, attention, the output layer and the loss."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from semparse_core.families.recurrent.cells import Lstm, run_encoder
from semparse_core.families.recurrent.config import LstmConfig, RecurrentConfig
from semparse_core.neural.batching import Questions
from semparse_core.neural.network import MASKED, Network, disagreement
from semparse_core.neural.operations import dropout
from semparse_core.neural.packing import Packing, on_device


class RecurrentNetwork(Network):
    def in_bfloat16(self, device: torch.device) -> AbstractContextManager[object]:
        """Stay in float32 on a CPU, since most processors emulate bfloat16, which is far slower."""
        return nullcontext() if device.type == "cpu" else super().in_bfloat16(device)


def recurrent_layer(config: RecurrentConfig, bidirectional: bool = False) -> nn.RNNBase:
    """Build the family's LSTM or GRU over embeddings. Two directions get half the hidden size each."""
    hidden = config.hidden // 2 if bidirectional else config.hidden
    if isinstance(config, LstmConfig):
        return Lstm(config.embedding, hidden, config.cell_dropout, bidirectional)
    return nn.GRU(config.embedding, hidden, batch_first=True, bidirectional=bidirectional)


class Embedding(nn.Sequential):
    """A table of embeddings, followed by dropout. It is a `Sequential` because checkpoints call the table `0`."""

    def __init__(self, vocabulary_size: int, config: RecurrentConfig, dropout_rate: float) -> None:
        super().__init__(nn.Embedding(vocabulary_size, config.embedding))
        self.dropout_rate = dropout_rate

    def forward(self, ids: Tensor) -> Tensor:
        return self.drop(self.look_up(ids))

    def look_up(self, ids: Tensor) -> Tensor:
        return super().forward(ids)

    def drop(self, rows: Tensor) -> Tensor:
        return dropout(rows, self.dropout_rate, self.training)


@dataclass(frozen=True)
class Memory:
    """The encoder's output for each word, which a decoder attends to."""

    values: Tensor  # [sequences, longest, hidden]
    mask: Tensor  # [sequences, longest], true at real words

    def take(self, rows: Tensor) -> "Memory":
        return Memory(self.values.index_select(0, rows), self.mask[rows])

    def scores(self, queries: Tensor) -> Tensor:
        """Return the attention's logits over the words, for queries of [sequences, steps, hidden]."""
        return (queries @ self.values.transpose(1, 2)).masked_fill(~self.mask[:, None], MASKED)

    def context(self, queries: Tensor) -> Tensor:
        """Return the words' values, weighted by attention, for queries of [sequences, steps, hidden]."""
        return self.scores(queries).softmax(dim=2) @ self.values

    def step_context(self, queries: Tensor) -> Tensor:
        """Return the context for one query per sequence."""
        return self.context(queries[:, None])[:, 0]

    def packed_context(self, queries: Tensor, packing: Packing) -> Tensor:
        """Return the context for queries in packed rows."""
        return packing.unpad(self.context(packing.pad(queries)))


class Encoder(nn.Module):
    """Reads a sequence in both directions, or else backwards only, as Dong and Lapata (2016) do."""

    def __init__(self, vocabulary_size: int, config: RecurrentConfig, bidirectional: bool) -> None:
        super().__init__()
        self.state_dropout = config.state_dropout
        self.embedding = Embedding(vocabulary_size, config, config.dropout)
        self.layer = recurrent_layer(config, bidirectional)

    def forward(self, questions: Questions) -> tuple[Memory, Tensor]:
        """Return what the decoder attends to, and the state that it starts from."""
        packing = questions.packing
        outputs, last_state = self.encode_rows(questions.ids, packing)
        return Memory(packing.pad(outputs), packing.mask), dropout(last_state, self.state_dropout, self.training)

    def encode_rows(self, ids: Tensor, packing: Packing) -> tuple[Tensor, Tensor]:
        if not self.layer.bidirectional:
            sequences, positions = packing.host_rows()
            last_rows = packing.host_lengths.cumsum() - 1
            ids = ids[on_device(last_rows[sequences] - positions, ids.device)]
        return run_encoder(self.layer, self.embedding(ids), packing)


class Readout(nn.Module):
    """Turns the decoder's state and its context into the next token's logits, as in Luong et al. (2015).

    The first `mixed` inputs go through a hidden layer. The `bypassing` inputs after them go straight to the output.
    """

    def __init__(self, vocabulary_size: int, config: RecurrentConfig, mixed: int = 2, bypassing: int = 0) -> None:
        super().__init__()
        self._mixed = mixed
        self._dropout = config.dropout
        mix = nn.Linear(mixed * config.hidden, config.hidden)
        output = nn.Linear((1 + bypassing) * config.hidden, vocabulary_size)
        self.layers = nn.ModuleDict({"0": mix, "3": output})  # their names in checkpoints

    def forward(self, *inputs: Tensor) -> Tensor:
        mix, output = self.layers.values()
        hidden = mix(torch.cat(inputs[: self._mixed], dim=-1)).tanh()
        if bypassing := inputs[self._mixed :]:
            hidden = torch.cat([hidden, *bypassing], dim=-1)
        return output(dropout(hidden, self._dropout, self.training)).float()


def log_probabilities(logits: Tensor, allowed: Tensor) -> Tensor:
    return logits.masked_fill(~allowed, -torch.inf).log_softmax(dim=1)


def summed_loss(logits: Tensor, allowed: Tensor, gold: Tensor, smoothing: float, consistency: float) -> Tensor:
    """Return the cross-entropy over the allowed tokens, summed over the rows.

    Label smoothing gives each allowed token the same share however few are allowed, and the gold token keeps the shares
    of the forbidden ones. If a list's only other choice got all of them, a beam would find stopping early cheaper than
    writing a long form.
    """
    scores = logits.masked_fill(~allowed, MASKED).log_softmax(dim=1)
    losses = functional.nll_loss(scores, gold, reduction="none")
    if smoothing:
        shares = allowed * (smoothing / (logits.shape[1] - 1))  # the unknown token is never allowed
        losses = (1 - shares.sum(dim=-1)) * losses - (shares * scores).sum(dim=-1)
    loss = losses.sum()
    if consistency:
        loss = loss + consistency * disagreement(scores, gold)
    return loss
