"""The Transformer's blocks, over [rows, width] matrices of packed tokens.

These layers define the model. On a CPU, kernels do their work for as long as they are unchanged: see kernels/guard.py.
"""

import math
from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from semparse_core.families.transformer.config import TransformerConfig
from semparse_core.neural.kernels import guard
from semparse_core.neural.kernels.blocks import Blocks, Kind
from semparse_core.neural.operations import dropout

# The residual stream, and what the next sublayer reads. Post-norm, they are the same tensor.
Stream = tuple[Tensor, Tensor]
Attend = Callable[[Tensor], Tensor]
_NORM_EPSILON = 1e-5
_SLOWEST_TURN = 0.01  # radians a token; questions and forms are short


def linear(inputs: int, outputs: int) -> nn.Linear:
    layer = nn.Linear(inputs, outputs)
    nn.init.zeros_(layer.bias)
    return layer


class Embedding(nn.Module):
    """Random embeddings plus, where positions are absolute, sinusoids."""

    frequencies: Tensor

    def __init__(self, size: int, config: TransformerConfig) -> None:
        super().__init__()
        self.table = nn.Parameter(torch.randn(size, config.width) / math.sqrt(config.width))
        self.norm = nn.LayerNorm(config.width) if config.norm == "pre" else nn.Identity()
        self.dropout = config.dropout
        self.absolute = config.positions == "absolute"
        frequencies = 10000 ** (-torch.arange(0, config.width, 2) / config.width)
        self.register_buffer("frequencies", frequencies, persistent=False)

    def forward(self, ids: Tensor, positions: Tensor, further: Tensor | None = None) -> Stream:
        stream = functional.embedding(ids, self.table) * math.sqrt(self.table.shape[1])
        if further is not None:
            stream = stream + further
        if self.absolute:
            stream = stream + self.sinusoids(positions)
        stream = dropout(stream, self.dropout, self.training)
        return stream, self.norm(stream)

    def sinusoids(self, positions: Tensor) -> Tensor:
        angles = positions[:, None] * self.frequencies
        return torch.cat([angles.sin(), angles.cos()], dim=1)[:, : self.table.shape[1]]


def turns_at(positions: Tensor, config: TransformerConfig) -> Tensor | None:
    """Where positions are relative, how far each pair of a query or key turns (Su et al. 2021): cosine, then sine."""
    if config.positions == "absolute":
        return None
    pairs = config.width // config.heads // 2
    angles = positions[:, None] * _SLOWEST_TURN ** (torch.arange(pairs, device=positions.device) / pairs)
    return torch.stack([angles.cos(), angles.sin()], dim=2).flatten(1).repeat(1, config.heads)


def positioned(attend: Attend, turns: Tensor | None) -> Attend:
    if turns is None:
        return attend
    factors = torch.view_as_complex(turns.unflatten(1, (-1, 2)))
    factors = torch.cat([factors, factors, torch.ones_like(factors)], dim=1)  # values stay as they are

    def turned(projected: Tensor) -> Tensor:
        points = torch.view_as_complex(projected.float().unflatten(1, (-1, 2)))
        return attend(torch.view_as_real(points * factors).flatten(1).to(projected.dtype))

    return turned


class _Layer(nn.Module):
    """A module that does its work in `run`. Calling the module, not `run`, is what makes torch run its hooks."""

    run: Callable[..., Stream]

    def forward(self, *inputs: Any) -> Stream:
        return self.run(*inputs)


class Sublayer(_Layer):
    """Project, mix, project back, add to the stream and normalise.

    Pre-norm differs only in that the stream carries on unnormalised: this norm then serves the next sublayer.
    """

    def __init__(self, projected: int, mixed: int, config: TransformerConfig) -> None:
        super().__init__()
        self.into = linear(config.width, projected)
        self.out = linear(mixed, config.width)
        self.norm = nn.LayerNorm(config.width, _NORM_EPSILON)
        self.dropout = config.dropout
        self.pre_norm = config.norm == "pre"

    def run(self, stream: Stream, mix: Attend = torch.relu) -> Stream:
        total = stream[0] + dropout(self.out(mix(self.into(stream[1]))), self.dropout, self.training)
        normed = self.norm(total)
        return (total if self.pre_norm else normed), normed


class EncoderBlock(_Layer):
    def __init__(self, config: TransformerConfig) -> None:
        super().__init__()
        hidden = config.width * config.feed_forward_ratio
        self.attention = Sublayer(3 * config.width, config.width, config)
        self.feed_forward = Sublayer(hidden, hidden, config)

    def run(self, stream: Stream, attend: Attend) -> Stream:
        return self.feed_forward(self.attention(stream, attend))

    def sublayers(self) -> list[tuple[Kind, list[Tensor]]]:
        return [(Kind.SELF, [*self.attention.parameters()]), (Kind.FEED, [*self.feed_forward.parameters()])]


class DecoderBlock(_Layer):
    """Takes its two attentions as functions, so that training and cached decoding share this code."""

    def __init__(self, config: TransformerConfig) -> None:
        super().__init__()
        hidden = config.width * config.feed_forward_ratio
        self.attention = Sublayer(3 * config.width, config.width, config)
        self.question_keys_values = linear(config.width, 2 * config.width)
        self.question_attention = Sublayer(config.width, config.width, config)
        self.feed_forward = Sublayer(hidden, hidden, config)

    def run(self, stream: Stream, attend_form: Attend, attend_question: Attend) -> Stream:
        stream = self.attention(stream, attend_form)
        stream = self.question_attention(stream, attend_question)
        return self.feed_forward(stream)

    def sublayers(self) -> list[tuple[Kind, list[Tensor]]]:
        return [
            (Kind.SELF, [*self.attention.parameters()]),
            (Kind.CROSS, [*self.question_attention.parameters(), *self.question_keys_values.parameters()]),
            (Kind.FEED, [*self.feed_forward.parameters()]),
        ]


def for_kernels(blocks: Iterable[EncoderBlock | DecoderBlock], config: TransformerConfig) -> Blocks:
    """What does the work of all their `run`s at once, on a CPU."""
    sublayers = [sublayer for block in blocks for sublayer in block.sublayers()]
    return Blocks(sublayers, config.width, config.heads, config.norm == "pre", _NORM_EPSILON)


guard.watch(__name__)
