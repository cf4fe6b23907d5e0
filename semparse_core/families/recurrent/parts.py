"""What the recurrent families share: the encoder, attention and the loss."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor, nn
from torch.nn import functional

from semparse_core.families.recurrent.chains import read_along
from semparse_core.families.recurrent.config import LstmConfig, RecurrentConfig
from semparse_core.neural.batching import Questions
from semparse_core.neural.kernels import bindings, guard
from semparse_core.neural.network import disagreement
from semparse_core.neural.operations import apply_linear, dropout, dropout_mask
from semparse_core.neural.packing import Packing, on_device

NEVER = -1e9  # finite, so that it can be multiplied by zero


@dataclass(frozen=True)
class Memory:
    values: Tensor  # [sequences, longest, hidden]
    mask: Tensor  # [sequences, longest]
    state: Tensor  # [parts, sequences, hidden]: the last hidden state, and for an LSTM its cell

    def take(self, rows: Tensor) -> "Memory":
        return Memory(self.values.index_select(0, rows), self.mask[rows], self.state.index_select(1, rows))

    def scores(self, queries: Tensor) -> Tensor:
        """For [sequences, steps, hidden], the attention's logits over the words."""
        return (queries @ self.values.transpose(1, 2)).masked_fill(~self.mask[:, None], NEVER)

    def context(self, queries: Tensor) -> Tensor:
        return self.scores(queries).softmax(dim=2) @ self.values


@dataclass(frozen=True)
class Reading:
    """The questions as an encoder has read them, in packed rows. Training keeps to these, and decoding pads them."""

    words: Tensor  # [rows, hidden]
    packing: Packing
    state: Tensor  # as in `Memory`

    @cached_property
    def memory(self) -> Memory:
        return Memory(self.packing.pad(self.words), self.packing.mask, self.state)

    def context(self, queries: Tensor, packing: Packing) -> Tensor:
        """For packed queries."""
        if bindings.serves(queries) and guard.is_as_tested(__name__):
            return bindings.PlainAttention.apply(queries, self.words, packing, self.packing)
        return packing.unpad(self.memory.context(packing.pad(queries)))


class InputDropout(nn.Module):
    def __init__(self, rate: float, locked: bool) -> None:
        super().__init__()
        self.rate, self.locked = rate, locked

    def forward(self, rows: Tensor, packing: Packing | None = None) -> Tensor:
        if self.training and self.locked and packing:
            return rows * dropout_mask(rows[: len(packing.mask)], self.rate).index_select(0, packing.sequences)
        return dropout(rows, self.rate, self.training)


class Embedding(nn.Sequential):
    def __init__(self, size: int, config: RecurrentConfig, rate: float) -> None:
        super().__init__(nn.Embedding(size, config.embedding), InputDropout(rate, config.locked_dropout))

    def forward(self, ids: Tensor, packing: Packing | None = None) -> Tensor:
        table, drop = self
        return drop(table(ids), packing)


def cell_dropout(config: RecurrentConfig, module: nn.Module) -> float:
    return config.cell_dropout if module.training and isinstance(config, LstmConfig) else 0.0


class Encoder(nn.Module):
    """Reads in both directions, with half the hidden size each, or else backwards only."""

    def __init__(self, size: int, config: RecurrentConfig, kind: type[nn.LSTM | nn.GRU], both_ways: bool) -> None:
        super().__init__()
        self.config = config
        self.embedding = Embedding(size, config, config.dropout)
        self.layer = kind(config.embedding, config.hidden // (1 + both_ways), batch_first=True, bidirectional=both_ways)

    def read(self, questions: Questions) -> Reading:
        hidden, state = self.read_rows(questions.ids, questions.packing)
        return Reading(hidden, questions.packing, dropout(state, self.config.state_dropout, self.training))

    def read_rows(self, ids: Tensor, packing: Packing) -> tuple[Tensor, Tensor]:
        if not self.layer.bidirectional:
            sequences, positions = packing.host_rows()
            ids = ids[on_device(packing.host_lengths.cumsum()[sequences] - 1 - positions, ids.device)]
        return read_along(self.layer, self.embedding(ids, packing), packing, cell_dropout(self.config, self))


class Readout(nn.Module):
    """Attention as in Luong et al. (2015): the state and what it attends to make the next token's logits."""

    def __init__(self, size: int, config: RecurrentConfig, mixed: int = 2, beside: int = 0) -> None:
        """Of its inputs, the first `mixed` go through the hidden layer, and the other `beside` go round it."""
        super().__init__()
        self._mixed, self._dropout = mixed, config.dropout
        mix, output = nn.Linear(mixed * config.hidden, config.hidden), nn.Linear((1 + beside) * config.hidden, size)
        self.layers = nn.ModuleDict({"0": mix, "3": output})  # their names in checkpoints

    def forward(self, *inputs: Tensor) -> Tensor:
        mix, output = self.layers.values()
        hidden = apply_linear(mix, torch.cat(inputs[: self._mixed], dim=-1)).tanh()
        if beside := inputs[self._mixed :]:
            hidden = torch.cat([hidden, *beside], dim=-1)
        return apply_linear(output, dropout(hidden, self._dropout, self.training)).float()


def log_probabilities(logits: Tensor, allowed: Tensor) -> Tensor:
    return logits.masked_fill(~allowed, -torch.inf).log_softmax(dim=1)


def summed_loss(logits: Tensor, allowed: Tensor, gold: Tensor, smoothing: float, consistency: float) -> Tensor:
    """Smoothing gives a token the same share however few are allowed; the gold keeps that of the forbidden ones.

    With all of it on a list's one other choice, a beam would find stopping early cheaper than writing a long form.
    """
    chosen = logits.masked_fill(~allowed, NEVER).log_softmax(dim=1)
    loss = functional.nll_loss(chosen, gold, reduction="none")
    if smoothing:
        shares = allowed * (smoothing / (logits.shape[1] - 1))  # the unknown token is never allowed
        loss = (1 - shares.sum(dim=-1)) * loss - (shares * chosen).sum(dim=-1)
    loss = loss.sum()
    return loss + consistency * disagreement(chosen, gold) if consistency else loss


guard.watch(__name__)
