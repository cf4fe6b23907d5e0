"""The encoder-decoder of Vaswani et al. (2017), with optional copying after Jia and Liang (2016)."""

import math
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor, nn

from semparse_core.data.codec import END, SHAPES, UNKNOWN, Codec
from semparse_core.families.transformer.config import TransformerConfig
from semparse_core.families.transformer.layers import (
    DecoderBlock,
    Embedding,
    EncoderBlock,
    for_kernels,
    linear,
    positioned,
    turns_at,
)
from semparse_core.families.transformer.span_copying import SpanCopying, copied_from
from semparse_core.families.transformer.tree_structure import TreePositions, attention_mask, hidden_from, structure_of
from semparse_core.neural.batching import IGNORED, Batch, Questions
from semparse_core.neural.kernels import bindings, guard
from semparse_core.neural.kernels.blocks import Blocks
from semparse_core.neural.network import Network, disagreement
from semparse_core.neural.operations import apply_linear, cross_attention, self_attention
from semparse_core.neural.packing import Packing

if TYPE_CHECKING:
    from semparse_core.families.transformer.reader import PretrainedReader

_NEVER = -1e9  # finite, so that gradients through a row with nothing to choose are not NaN
_MANY_TOKENS = 512
_REPEATED_BY_KERNELS = (
    *(f"{__package__}.{name}" for name in ("layers", "network", "decoding", "tree_structure")),
    "semparse_core.neural.operations",
)


def total_of(first: Tensor | None, second: Tensor | None) -> Tensor | None:
    return second if first is None else first if second is None else first + second


class Transformer(Network):
    def __init__(self, config: TransformerConfig, codec: Codec, reader: "PretrainedReader | None" = None) -> None:
        super().__init__()
        self.config = config
        source_size, self.target_size = codec.source_size, codec.target_size
        target_size = self.target_size
        self._brackets = [id_ if id_ != UNKNOWN else -1 for id_ in codec.encode_tokens(["(", ")"])[:2]]
        self.source_embedding = Embedding(source_size, config)
        self.target_embedding = Embedding(target_size, config)
        self.encoder = nn.ModuleList(EncoderBlock(config) for _ in range(config.blocks))
        self.decoder = nn.ModuleList(DecoderBlock(config) for _ in range(config.blocks))
        self.output = linear(config.width, target_size)
        self.pointer = linear(config.width, config.width) if config.copies else None
        self.tree_positions = TreePositions(target_size, config.width) if config.tree_positions else None
        self.spans = SpanCopying(source_size, config.width) if config.copies_spans else None
        self.reader = reader
        self._spare_logits: list[Tensor] = []
        self.rate_factors = {"reader.model": config.encoder_rate} if reader else {}
        is_built_as_tested = guard.is_as_tested(*_REPEATED_BY_KERNELS)
        self._blueprint = guard.Blueprint(self._layers_with_kernels()) if is_built_as_tested else None

    @property
    def encoder_blocks(self) -> Any:
        """The `EncoderBlock`s, in the module list that checkpoints call `encoder`."""
        return self.encoder

    @property
    def decoder_blocks(self) -> Any:
        """The `DecoderBlock`s, in the module list that checkpoints call `decoder`."""
        return self.decoder

    @cached_property
    def compiled_encoder(self) -> Blocks:
        return for_kernels(self.encoder_blocks, self.config)

    @cached_property
    def compiled_decoder(self) -> Blocks:
        return for_kernels(self.decoder_blocks, self.config)

    def word_ids(self, questions: Questions) -> Tensor:
        return questions.ids // SHAPES if self.spans else questions.ids

    def encode(self, questions: Questions, ids: Tensor) -> Tensor:
        packing = questions.packing
        read = None if self.reader is None else self.reader(questions)
        if self.spans:
            shapes = self.spans.embedded_shapes(questions.ids % SHAPES, packing)
            read = total_of(read, shapes)
        stream, turns = self.source_embedding(ids, packing.positions, read), turns_at(packing.positions, self.config)
        if self._is_compiled(packing):
            return self.compiled_encoder.run(stream, packing, turns, self._dropout)
        mask = packing.mask[:, None, None]
        attend = positioned(partial(self_attention, packing=packing, mask=mask, heads=self.config.heads), turns)
        for block in self.encoder_blocks:
            stream = block(stream, attend)
        return stream[1]

    def decode(
        self, previous: Tensor, packing: Packing, memory: Tensor, source: Packing, copied: Tensor | None
    ) -> Tensor:
        is_compiled, config = self._is_compiled(packing), self.config
        needs_structure = config.tree_positions or (config.tree_attention and not is_compiled)
        places, mask = self.tree_inputs(packing.pad(previous), not is_compiled) if needs_structure else (None, None)
        further = total_of(places, copied)
        stream = self.target_embedding(previous, packing.positions, None if further is None else packing.unpad(further))
        turns = turns_at(packing.positions, self.config)
        if is_compiled:
            ends = packing.unpad(hidden_from(packing.pad(previous), *self._brackets)) if config.tree_attention else None
            return self.compiled_decoder.run(stream, packing, turns, self._dropout, (memory, source), ends)
        # Padding follows the real tokens, so a causal mask already hides it from them.
        attend_form = positioned(partial(self_attention, packing=packing, mask=mask, heads=self.config.heads), turns)
        attend_question = partial(cross_attention, packing=packing, source=source, heads=self.config.heads)
        for block in self.decoder_blocks:
            keys_values = block.question_keys_values(memory)
            stream = block(stream, attend_form, partial(attend_question, keys_values=keys_values))
        return stream[1]

    def tree_inputs(self, tokens: Tensor, with_mask: bool = True) -> tuple[Tensor | None, Tensor | None]:
        """For [sequences, length], the tree positions and the self-attention's mask, where they are used."""
        structure = structure_of(tokens, *self._brackets)
        return (
            None if self.tree_positions is None else self.tree_positions(structure),
            attention_mask(structure.visible, self.config.heads) if self.config.tree_attention and with_mask else None,
        )

    def pointer_keys(self, questions: Questions, memory: Tensor) -> Tensor | None:
        """[questions, longest, width]."""
        if self.pointer is None:
            return None
        return questions.packing.pad(self.pointer(memory) / math.sqrt(self.config.width))

    def readings(self, questions: Questions, memory: Tensor) -> Tensor | None:
        """[questions, longest, width]: what the decoder is told of a word that it has just copied."""
        return questions.packing.pad(self.spans.read(memory)) if self.spans else None

    def logits(self, hidden: Tensor) -> Tensor:
        return apply_linear(self.output, hidden)

    def actions(self, logits: Tensor, pointing: Tensor | None, copy_ids: Tensor) -> Tensor:
        """Log-probabilities of writing each token and then of copying each word, from one softmax."""
        if pointing is not None:
            logits = torch.cat([logits, pointing.masked_fill(copy_ids == UNKNOWN, _NEVER)], dim=1)
        return logits.float().log_softmax(dim=1)

    def teacher_forced(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """Each row's `actions`, and the [rows, longest question] ids that copying would write."""
        hidden, pointing, copy_ids = self._decoded(batch)
        return self.actions(self.logits(hidden), pointing, copy_ids), copy_ids

    def _decoded(self, batch: Batch) -> tuple[Tensor, Tensor | None, Tensor]:
        """The decoder's output, how far it points to each word, and what copying each would write."""
        questions, packing = batch.questions, batch.packing
        ids, previous = self.word_ids(questions), batch.previous
        copy_ids = questions.packing.pad(questions.copy_ids)[packing.sequences]
        if self.training and self.config.word_dropout:
            rates = self.config.word_dropout + (self.spans.hiding_rates[ids] if self.spans else 0)
            dropped = (torch.rand(ids.shape, device=ids.device) < rates) & (ids != END)
            ids = ids.masked_fill(dropped, UNKNOWN)
            if self.config.copies:
                # An unseen word comes back into the decoder as unknown after it is copied.
                copied = (copy_ids == previous[:, None]) & questions.packing.pad(dropped)[packing.sequences]
                previous = previous.masked_fill(copied.any(dim=1), UNKNOWN)

        memory = self.encode(questions, ids)
        readings = self.readings(questions, memory)
        if readings is not None:
            readings = copied_from(packing.pad(batch.previous), questions.packing.pad(questions.copy_ids), readings)
        hidden = self.decode(previous, packing, memory, questions.packing, readings)
        keys = self.pointer_keys(questions, memory)
        pointing = None if keys is None else packing.unpad(packing.pad(hidden) @ keys.transpose(1, 2))
        return hidden, pointing, copy_ids

    def loss(self, batch: Batch, label_smoothing: float, consistency: float = 0.0) -> Tensor:
        if self.target_size >= _MANY_TOKENS and not consistency and self._is_compiled(batch.packing):
            return self._loss_among_many_tokens(batch, label_smoothing)
        actions, copy_ids = self.teacher_forced(batch)
        gold = batch.gold[:, None]
        written, copied = actions[:, : self.target_size], actions[:, self.target_size :]
        right = written.gather(1, gold.clamp(min=0))
        if self.config.copies:
            right = torch.cat([right, copied.masked_fill(copy_ids != gold, _NEVER)], dim=1)
        losses = -(1 - label_smoothing) * right.logsumexp(dim=1) - label_smoothing * written.mean(dim=1)
        loss = losses.masked_fill(batch.gold == IGNORED, 0.0).sum()
        return loss + consistency * disagreement(actions, batch.gold) if consistency else loss

    def _loss_among_many_tokens(self, batch: Batch, label_smoothing: float) -> Tensor:
        """The same loss from three numbers for each row, since tables of rows by tokens would take most of the time."""
        (hidden, pointing, copy_ids), weight, bias = self._decoded(batch), self.output.weight, self.output.bias
        total = bindings.LinearLogSumExp.apply(hidden, weight, bias, self._spare_logits)
        right = (hidden * weight.index_select(0, batch.gold)).sum(dim=1) + bias[batch.gold]
        if pointing is not None:
            total = total.logaddexp(pointing.masked_fill(copy_ids == UNKNOWN, _NEVER).logsumexp(dim=1))
            copies_gold = (copy_ids == batch.gold[:, None]) & (copy_ids != UNKNOWN)
            right = right.logaddexp(pointing.masked_fill(~copies_gold, _NEVER).logsumexp(dim=1))
        usual = hidden @ weight.mean(dim=0) + bias.mean()
        return (total - (1 - label_smoothing) * right - label_smoothing * usual).sum()

    def token_log_probabilities(self, actions: Tensor, copy_ids: Tensor) -> Tensor:
        """Adds up the ways to produce each token. The unknown token is never produced."""
        if self.config.copies:
            probabilities = actions.exp()
            copied = probabilities[:, self.target_size :].clone()
            probabilities[:, self.target_size :] = 0
            actions = probabilities.scatter_add_(1, copy_ids, copied).log_()
        actions.select(1, UNKNOWN).fill_(-torch.inf)
        return actions

    @property
    def _dropout(self) -> float:
        return self.config.dropout if self.training else 0.0

    def _is_compiled(self, packing: Packing) -> bool:
        """Whether kernels do the layers' work: on a CPU, and only if nothing about the layers has been changed."""
        return (
            packing.is_packed
            and bindings.serves(self.source_embedding.table)
            and self._blueprint is not None
            and type(self).__module__ in _REPEATED_BY_KERNELS  # a subclass may override what the kernels repeat
            and guard.is_plain(self, type(self))
            and guard.is_as_tested(*_REPEATED_BY_KERNELS)
            and self._blueprint.matches(self._layers_with_kernels(), self.training)
        )

    def _layers_with_kernels(self) -> list[nn.Module]:
        return [self.encoder, self.decoder, self.target_embedding, self.output]


guard.watch(__name__)
