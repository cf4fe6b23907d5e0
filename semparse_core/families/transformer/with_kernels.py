"""The Transformer of model.py, with its heavy steps done by the C kernels wherever they compute the same thing.

That is on a CPU, while nothing about the layers has been changed. Otherwise each method falls back on model.py.
"""

import math
from contextlib import AbstractContextManager
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor, nn

from semparse_core.data.codec import UNKNOWN, Codec
from semparse_core.families.transformer.config import TransformerConfig
from semparse_core.families.transformer.model import (
    NORM_EPSILON,
    BaseState,
    Stream,
    Transformer,
    rotations_at,
)
from semparse_core.families.transformer.tree_structure import hidden_from
from semparse_core.neural.batching import Batch, Questions
from semparse_core.neural.beam_search import DecoderState
from semparse_core.neural.kernels import bindings, bypass, guard
from semparse_core.neural.kernels.blocks import Blocks, Decoding, Kind, Sublayer
from semparse_core.neural.network import MASKED
from semparse_core.neural.packing import Packing

if TYPE_CHECKING:
    from semparse_core.families.transformer.reader import PretrainedReader

_LARGE_VOCABULARY = 512
_FEWEST_ROWS = 24  # for a product; with fewer, the call costs more than the kernel saves
_POSITIONS_AT_ONCE = 32


class KernelTransformer(Transformer):
    def __init__(self, config: TransformerConfig, codec: Codec, reader: "PretrainedReader | None" = None) -> None:
        super().__init__(config, codec, reader)
        self._spare_logits: list[Tensor] = []
        is_built_in = guard.is_as_tested() and not config.replaces_layers
        self._blueprint = guard.Blueprint(self._replaced_layers()) if is_built_in else None

    @cached_property
    def kernel_encoder(self) -> Blocks:
        sublayers = []
        for block in self.encoder:
            sublayers.append(Sublayer(Kind.SELF, [*block.attention.parameters()]))
            sublayers.append(Sublayer(Kind.FEED, [*block.feed_forward.parameters()]))
        return self._as_blocks(sublayers)

    @cached_property
    def kernel_decoder(self) -> Blocks:
        sublayers = []
        for block in self.decoder:
            cross_parameters = [*block.question_attention.parameters(), *block.question_keys_values.parameters()]
            sublayers.append(Sublayer(Kind.SELF, [*block.attention.parameters()]))
            sublayers.append(Sublayer(Kind.CROSS, cross_parameters))
            sublayers.append(Sublayer(Kind.FEED, [*block.feed_forward.parameters()]))
        return self._as_blocks(sublayers)

    def in_bfloat16(self, device: torch.device) -> AbstractContextManager[object]:
        if bindings.can_take(self.source_embedding.table):
            return bindings.bfloat16_products()
        return super().in_bfloat16(device)

    def run_encoder(self, stream: Stream, packing: Packing) -> Tensor:
        if not self._uses_kernels(packing):
            return super().run_encoder(stream, packing)
        return self.kernel_encoder.run(stream, packing, rotations_at(packing.positions, self.config), self._dropout)

    def run_decoder(
        self, stream: Stream, previous: Tensor, packing: Packing, memory: Tensor, source: Packing
    ) -> Tensor:
        if not self._uses_kernels(packing):
            return super().run_decoder(stream, previous, packing, memory, source)
        rotations, hidden_at = rotations_at(packing.positions, self.config), None
        if self.config.tree_attention:
            hidden_at = packing.unpad(hidden_from(packing.pad(previous), *self.brackets))
        return self.kernel_decoder.run(stream, packing, rotations, self._dropout, (memory, source), hidden_at)

    def logits(self, hidden: Tensor) -> Tensor:
        suits_kernel = len(hidden) >= _FEWEST_ROWS and bindings.can_take(hidden)
        if suits_kernel and guard.is_plain(self.output, nn.Linear) and guard.is_torch_unpatched():
            return bindings.Linear.apply(hidden, self.output.weight, self.output.bias)
        return super().logits(hidden)

    def loss(self, batch: Batch, label_smoothing: float, consistency: float = 0.0) -> Tensor:
        is_cross_entropy = not consistency and not self.config.overrides("compute_loss")
        if self.target_size >= _LARGE_VOCABULARY and is_cross_entropy and self._uses_kernels(batch.packing):
            return self._large_vocabulary_loss(batch, label_smoothing)
        return super().loss(batch, label_smoothing, consistency)

    def start_decoding(self, questions: Questions) -> DecoderState:
        if self._uses_kernels(questions.packing) and not self.config.reads_tree:
            return KernelState(self, questions)
        return super().start_decoding(questions)

    def _large_vocabulary_loss(self, batch: Batch, label_smoothing: float) -> Tensor:
        """Return the same loss from three numbers a row, since tables of rows by tokens would take most of the time."""
        hidden, copy_logits, copy_ids = self.encode_and_decode(batch)
        weight, bias = self.output.weight, self.output.bias
        normaliser = bindings.LinearLogSumExp.apply(hidden, weight, bias, self._spare_logits)
        gold_logit = (hidden * weight.index_select(0, batch.gold)).sum(dim=1) + bias[batch.gold]
        if copy_logits is not None:
            normaliser = normaliser.logaddexp(copy_logits.masked_fill(copy_ids == UNKNOWN, MASKED).logsumexp(dim=1))
            copies_gold = (copy_ids == batch.gold[:, None]) & (copy_ids != UNKNOWN)
            gold_logit = gold_logit.logaddexp(copy_logits.masked_fill(~copies_gold, MASKED).logsumexp(dim=1))
        mean_logit = hidden @ weight.mean(dim=0) + bias.mean()
        return (normaliser - (1 - label_smoothing) * gold_logit - label_smoothing * mean_logit).sum()

    def _uses_kernels(self, packing: Packing) -> bool:
        """Return whether the kernels may do the layers' work. If a change to the layers forbids it, report that."""
        if not (packing.is_packed and bindings.can_take(self.source_embedding.table)):
            return False
        is_unchanged = (
            self._blueprint is not None
            and guard.is_plain(self, KernelTransformer)  # a subclass may override what the kernels repeat
            and guard.is_as_tested()
            and self._blueprint.matches(self._replaced_layers(), self.training)
        )
        if not is_unchanged:
            bypass.report()
        return is_unchanged

    def _replaced_layers(self) -> list[nn.Module]:
        """Return the layers whose work a kernel may do."""
        return [self.encoder, self.decoder, self.target_embedding, self.output]

    def _as_blocks(self, sublayers: list[Sublayer]) -> Blocks:
        return Blocks(sublayers, self.config.width, self.config.heads, self.config.norm == "pre", NORM_EPSILON)

    @property
    def _dropout(self) -> float:
        return self.config.dropout if self.training else 0.0


class KernelState(BaseState):
    """The beams of a search, decoded by the kernels.

    For one question a step is so short that each torch operation counts, so the embedding is done in numpy.
    """

    def __init__(self, network: KernelTransformer, questions: Questions) -> None:
        super().__init__(network, questions)
        self._blocks = Decoding(network.kernel_decoder, self.memory, questions.packing)
        self._output = bindings.FixedLinear(network.output.weight, network.output.bias)
        self._embedding = network.target_embedding
        self._table = self._embedding.table.detach().numpy()
        self._scale = np.float32(math.sqrt(network.config.width))

    def step(self, tokens: Tensor) -> Tensor:
        config, ids = self.network.config, tokens.numpy()
        offset = self.length % _POSITIONS_AT_ONCE
        if offset == 0:
            positions = torch.arange(self.length, self.length + _POSITIONS_AT_ONCE)
            self._rotations = rotations_at(positions, config)
            self._sinusoids = self._embedding.sinusoids(positions).numpy() if self._rotations is None else None

        embedded = self._table[np.where(ids < len(self._table), ids, UNKNOWN)] * self._scale
        residual = torch.from_numpy(embedded if self._sinusoids is None else embedded + self._sinusoids[offset])
        if (copied := self.copied_words(tokens)) is not None:
            residual += copied
        normed = self._embedding.norm(residual) if config.norm == "pre" else residual
        rotations = None if self._rotations is None else self._rotations[offset].expand_as(residual)
        hidden = self._blocks.step(residual, normed, rotations)
        return self.finish_step(hidden, self._output(hidden))

    def reorder(self, rows: Tensor) -> None:
        super().reorder(rows)
        self._blocks.reorder(rows.numpy())


guard.watch(__name__)
