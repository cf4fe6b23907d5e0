"""What the recurrent families share: the encoder, attention and the loss."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from semparse_core.neural.batching import Questions
from semparse_core.neural.network import disagreement
from semparse_core.parsers.recurrent.config import RecurrentConfig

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


def embedding(size: int, config: RecurrentConfig) -> nn.Module:
    return nn.Sequential(nn.Embedding(size, config.embedding), nn.Dropout(config.dropout))


def recur(layer: nn.RNNBase, inputs: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
    """A GRU or an LSTM over [sequences, steps, width], from and to a state as `Memory` holds it."""
    parts = state.contiguous().split(1)
    outputs, last = layer(inputs, parts if len(parts) > 1 else parts[0])
    return outputs, torch.cat(last) if len(parts) > 1 else last


class Encoder(nn.Module):
    """Reads in both directions, with half the hidden size each, or else backwards only."""

    def __init__(self, size: int, config: RecurrentConfig, kind: type[nn.LSTM | nn.GRU], both_ways: bool) -> None:
        super().__init__()
        self.embedding = embedding(size, config)
        self.layer = kind(config.embedding, config.hidden // (1 + both_ways), batch_first=True, bidirectional=both_ways)

    def read(self, questions: Questions) -> Memory:
        return self.read_padded(questions.packing.pad(questions.ids), questions.packing.mask)

    def read_padded(self, ids: Tensor, mask: Tensor) -> Memory:
        lengths = mask.sum(dim=1)
        if not self.layer.bidirectional:
            ids = ids.gather(1, (lengths[:, None] - mask.cumsum(dim=1)))
        outputs, last = self.layer(pack_padded_sequence(self.embedding(ids), lengths.cpu(), True, False))
        parts = torch.stack(last) if isinstance(last, tuple) else last[None]
        values = pad_packed_sequence(outputs, True, total_length=mask.shape[1])[0]
        return Memory(values, mask, parts.transpose(1, 2).flatten(2))


class Readout(nn.Module):
    """Attention as in Luong et al. (2015): the state and what it attends to make the next token's logits."""

    def __init__(self, size: int, config: RecurrentConfig, further_inputs: int = 0) -> None:
        super().__init__()
        mix = nn.Linear((2 + further_inputs) * config.hidden, config.hidden)
        self.layers = nn.Sequential(mix, nn.Tanh(), nn.Dropout(config.dropout), nn.Linear(config.hidden, size))

    def forward(self, *inputs: Tensor) -> Tensor:
        return self.layers(torch.cat(inputs, dim=-1)).float()


def log_probabilities(logits: Tensor, allowed: Tensor) -> Tensor:
    return logits.masked_fill(~allowed, -torch.inf).log_softmax(dim=1)


def summed_loss(logits: Tensor, allowed: Tensor, gold: Tensor, smoothing: float, consistency: float) -> Tensor:
    """Smoothing gives a token the same share however few are allowed; the gold keeps that of the forbidden ones.

    With all of it on a list's one other choice, a beam would find stopping early cheaper than writing a long form.
    """
    chosen = logits.masked_fill(~allowed, NEVER).log_softmax(dim=1)
    shares = allowed * (smoothing / (logits.shape[1] - 1))  # the unknown token is never allowed
    loss = -((1 - shares.sum(dim=-1)) * chosen.gather(1, gold[:, None])[:, 0]).sum() - (shares * chosen).sum()
    return loss + consistency * disagreement(chosen) if consistency else loss
