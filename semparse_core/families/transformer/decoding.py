"""The Transformer a token at a time, with cached keys and values: in torch for any device, or by the CPU's kernels."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from torch import Tensor

from semparse_core.data.codec import UNKNOWN
from semparse_core.families.transformer.layers import positioned, turns_at
from semparse_core.families.transformer.network import Transformer, total_of
from semparse_core.families.transformer.span_copying import copied_from
from semparse_core.neural.batching import Questions
from semparse_core.neural.beam_search import DecoderState
from semparse_core.neural.kernels import guard
from semparse_core.neural.kernels.bindings import FixedLinear
from semparse_core.neural.kernels.blocks import Decoding
from semparse_core.neural.operations import attend

_POSITIONS_AT_ONCE = 32


class DecodingTransformer(Transformer):
    def start_decoding(self, questions: Questions) -> DecoderState:
        is_compiled = self._is_compiled(questions.packing) and not self.config.reads_tree
        return (CompiledState if is_compiled else CachedState)(self, questions)


class _State:
    """What follows the blocks."""

    def __init__(self, network: Transformer, questions: Questions) -> None:
        self.network = network
        self.memory = network.encode(questions, network.word_ids(questions))
        self.length = 0
        self._logits: Callable[[Tensor], Tensor] = network.logits
        self._pointer_keys = network.pointer_keys(questions, self.memory)
        self._copy_ids = questions.packing.pad(questions.copy_ids)
        self._readings = network.readings(questions, self.memory)

    def just_copied(self, tokens: Tensor) -> Tensor | None:
        return None if self._readings is None else copied_from(tokens[:, None], self._copy_ids, self._readings)[:, 0]

    def next_tokens(self, hidden: Tensor) -> Tensor:
        network, keys = self.network, self._pointer_keys
        self.length += 1
        pointing = None if keys is None else (keys * hidden[:, None]).sum(dim=2)
        actions = network.actions(self._logits(hidden), pointing, self._copy_ids)
        return network.token_log_probabilities(actions, self._copy_ids)

    def reorder(self, rows: Tensor) -> None:
        if self._pointer_keys is not None:
            self._pointer_keys = self._pointer_keys.index_select(0, rows)
            self._copy_ids = self._copy_ids.index_select(0, rows)
        if self._readings is not None:
            self._readings = self._readings.index_select(0, rows)


class _FormCache:
    """One block's keys and values for the tokens written so far, in room that doubles when it is full.

    CUDA's allocator keeps every block that it has handed out, so a tensor that grew at each step would reserve many
    times its size.
    """

    def __init__(self, like: Tensor) -> None:
        self._room = like.new_empty(_POSITIONS_AT_ONCE, len(like), like.shape[-1])  # [tokens, beams, 2 * width]
        self._length = 0

    def append(self, keys_values: Tensor) -> Tensor:
        """Add each beam's newest token, and return all of them as [beams, tokens, 2 * width]."""
        if self._length == len(self._room):
            full, self._room = self._room, self._room.new_empty(2 * self._length, *self._room.shape[1:])
            self._room[: self._length] = full
        self._room[self._length] = keys_values
        self._length += 1
        return self._room[: self._length].transpose(0, 1)

    def reorder(self, rows: Tensor) -> None:
        written = self._room[: self._length]
        self._room = self._room.new_empty(len(self._room), len(rows), self._room.shape[2])
        torch.index_select(written, 1, rows, out=self._room[: self._length])


class CachedState(_State):
    def __init__(self, network: Transformer, questions: Questions) -> None:
        super().__init__(network, questions)
        blocks, packing = network.decoder_blocks, questions.packing
        self._mask = packing.mask[:, None, None]
        # [beams, tokens, 2 * width] for each block
        self._question = [packing.pad(block.question_keys_values(self.memory)) for block in blocks]
        self._form = [_FormCache(keys_values) for keys_values in self._question]
        self._tokens = packing.positions.new_empty(len(packing.mask), 0)

    def step(self, tokens: Tensor) -> Tensor:
        network, positions = self.network, torch.full_like(tokens, self.length)
        copied, tokens = self.just_copied(tokens), tokens.masked_fill(tokens >= network.target_size, UNKNOWN)
        self._tokens = torch.cat([self._tokens, tokens[:, None]], dim=1)
        places, mask = network.tree_inputs(self._tokens) if network.config.reads_tree else (None, None)
        stream = network.target_embedding(
            tokens, positions, total_of(None if places is None else places[:, -1], copied)
        )
        visible = self._mask.new_ones(1, 1, 1, self.length + 1) if mask is None else mask[:, :, -1:]
        turns = turns_at(positions, network.config)
        for depth, block in enumerate(network.decoder_blocks):
            attend_form = positioned(partial(self._attend_form, depth, visible), turns)
            stream = block(stream, attend_form, partial(self._attend, self._question[depth], self._mask))
        return self.next_tokens(stream[1])

    def reorder(self, rows: Tensor) -> None:
        super().reorder(rows)
        self._mask, self._tokens = self._mask[rows], self._tokens[rows]
        for depth, form_cache in enumerate(self._form):
            self._question[depth] = self._question[depth].index_select(0, rows)
            form_cache.reorder(rows)

    def _attend_form(self, depth: int, visible: Tensor, projected: Tensor) -> Tensor:
        width = self.network.config.width
        return self._attend(self._form[depth].append(projected[:, width:]), visible, projected[:, :width])

    def _attend(self, keys_values: Tensor, mask: Tensor, queries: Tensor) -> Tensor:
        keys, values = keys_values.chunk(2, dim=-1)
        return attend(queries[:, None], keys, values, mask, self.network.config.heads)[:, 0]


class CompiledState(_State):
    """For one question a step is so short that each torch operation counts, so the embedding is done in numpy."""

    def __init__(self, network: Transformer, questions: Questions) -> None:
        super().__init__(network, questions)
        self._blocks = Decoding(network.compiled_decoder, self.memory, questions.packing)
        self._embedding, self._logits = (
            network.target_embedding,
            FixedLinear(network.output.weight, network.output.bias),
        )
        self._table = self._embedding.table.detach().numpy()
        self._scale = np.float32(math.sqrt(network.config.width))

    def step(self, tokens: Tensor) -> Tensor:
        config, ids, place = self.network.config, tokens.numpy(), self.length % _POSITIONS_AT_ONCE
        if not place:
            positions = torch.arange(self.length, self.length + _POSITIONS_AT_ONCE)
            self._turns = turns_at(positions, config)
            self._sinusoids = self._embedding.sinusoids(positions).numpy() if self._turns is None else None
        embedded = self._table[np.where(ids < len(self._table), ids, UNKNOWN)] * self._scale
        total = torch.from_numpy(embedded if self._sinusoids is None else embedded + self._sinusoids[place])
        if (copied := self.just_copied(tokens)) is not None:
            total += copied
        normed = self._embedding.norm(total) if config.norm == "pre" else total
        turns = None if self._turns is None else self._turns[place].expand_as(total)
        return self.next_tokens(self._blocks.step(total, normed, turns))

    def reorder(self, rows: Tensor) -> None:
        super().reorder(rows)
        self._blocks.reorder(rows.numpy())


guard.watch(__name__)
