"""The encoder-decoder of Vaswani et al. (2017), with optional copying after Jia and Liang (2016).

Read it from the top: attention, the layers, the network with its loss, and decoding. The tokens of a batch are the rows
of one [rows, width] matrix, without padding, and a `Packing` says which sequence and position each row belongs to.

This file defines the model, and an edit to it takes effect. On a CPU, with_kernels.py does the same work faster for as
long as the file is unchanged. A plug-in replaces a part without an edit, through plugin_parts.py.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from semparse_core.base.config import TrainingConfig
from semparse_core.data.codec import END, SHAPES, UNKNOWN, Codec
from semparse_core.families.transformer import plugin_parts
from semparse_core.families.transformer.config import BUILT_IN, AttentionKind, Part, TransformerConfig
from semparse_core.families.transformer.span_copying import SpanCopying, selective_read
from semparse_core.families.transformer.tree_structure import TreePositions, attention_mask, structure_of
from semparse_core.neural.batching import IGNORED, Batch, EncodedExample, Questions
from semparse_core.neural.beam_search import DecoderState
from semparse_core.neural.kernels import guard
from semparse_core.neural.network import MASKED, Network, disagreement
from semparse_core.neural.operations import dropout
from semparse_core.neural.optimiser import Optimiser
from semparse_core.neural.packing import Packing
from semparse_core.neural.torch_optimiser import TorchOptimiser

if TYPE_CHECKING:
    from semparse_core.families.transformer.reader import PretrainedReader

NORM_EPSILON = 1e-5
_SLOWEST_ROTATION = 0.01  # radians a token; questions and forms are short
_POST_NORM_BRANCH_SCALE = 0.1  # of torch's usual initial weights
_FIRST_CACHE_CAPACITY = 32  # tokens

# The residual stream, and the normalised rows that the next sublayer reads. With post-norm they are the same tensor.
Stream = tuple[Tensor, Tensor]
# What a sublayer does between its two linear layers: attention, or an activation.
Mix = Callable[[Tensor], Tensor]
# The `Mix` of an attention sublayer. It also takes `plugin_part`, a plug-in's attention or None.
Attend = Callable[..., Tensor]


# Attention


def attend(
    queries: Tensor, keys: Tensor, values: Tensor, mask: Tensor | None, heads: int, plugin_part: Part | None
) -> Tensor:
    """Apply multi-head attention to tensors of [sequences, length, width].

    `mask` is [sequences, heads, queries, keys], and is true where a query sees a key. None makes the attention causal.
    `plugin_part` is a plug-in's replacement for scaled dot-product attention.
    """
    queries, keys, values = (part.unflatten(-1, (heads, -1)).transpose(1, 2) for part in (queries, keys, values))
    if plugin_part is None:
        mixed = functional.scaled_dot_product_attention(queries, keys, values, attn_mask=mask, is_causal=mask is None)
    else:
        shape = (*queries.shape[:3], keys.shape[2])
        mask = queries.new_ones(shape, dtype=torch.bool).tril() if mask is None else mask.expand(shape)
        mixed = plugin_part(queries, keys, values, mask)
    return mixed.transpose(1, 2).flatten(2)


def self_attention(
    projected: Tensor,
    packing: Packing,
    mask: Tensor | None,
    rotations: Tensor | None,
    heads: int,
    plugin_part: Part | None,
) -> Tensor:
    """Attend within each sequence. `projected` is [rows, 3 * width], with the queries, keys and values side by side."""
    queries, keys, values = packing.pad(rotate(projected, rotations)).chunk(3, dim=-1)
    return packing.unpad(attend(queries, keys, values, mask, heads, plugin_part))


def cross_attention(
    queries: Tensor, keys_values: Tensor, packing: Packing, source: Packing, heads: int, plugin_part: Part | None
) -> Tensor:
    """Attend from each token of a form to the words of its question."""
    keys, values = source.pad(keys_values).chunk(2, dim=-1)
    return packing.unpad(attend(packing.pad(queries), keys, values, source.mask[:, None, None], heads, plugin_part))


def rotations_at(positions: Tensor, config: TransformerConfig) -> Tensor | None:
    """Return the rotary positions of Su et al. (2021), or None where positions are absolute.

    The result is [rows, width], with a cosine and a sine for each pair of columns.
    """
    if config.positions == "absolute":
        return None
    pairs = config.width // config.heads // 2
    angles = positions[:, None] * _SLOWEST_ROTATION ** (torch.arange(pairs, device=positions.device) / pairs)
    return torch.stack([angles.cos(), angles.sin()], dim=2).flatten(1).repeat(1, config.heads)


def rotate(projected: Tensor, rotations: Tensor | None) -> Tensor:
    """Rotate the queries and keys of [rows, 3 * width], and leave the values as they are."""
    if rotations is None:
        return projected
    factors = torch.view_as_complex(rotations.unflatten(1, (-1, 2)))
    factors = torch.cat([factors, factors, torch.ones_like(factors)], dim=1)
    points = torch.view_as_complex(projected.float().unflatten(1, (-1, 2)))
    return torch.view_as_real(points * factors).flatten(1).to(projected.dtype)


# Layers


def linear(inputs: int, outputs: int) -> nn.Linear:
    layer = nn.Linear(inputs, outputs)
    nn.init.zeros_(layer.bias)
    return layer


def activation(rows: Tensor) -> Tensor:
    return functional.relu(rows)


def norm(config: TransformerConfig) -> Part:
    plugin_part = plugin_parts.norm(config)
    return nn.LayerNorm(config.width, NORM_EPSILON) if plugin_part is None else plugin_part


class Embedding(nn.Module):
    """Starts the stream from the tokens' embeddings. Where positions are absolute, it adds sinusoids."""

    frequencies: Tensor

    def __init__(self, vocabulary_size: int, config: TransformerConfig) -> None:
        super().__init__()
        self.table = nn.Parameter(torch.randn(vocabulary_size, config.width) / math.sqrt(config.width))
        self.norm = norm(config) if config.norm == "pre" else nn.Identity()
        self.dropout = config.dropout
        self.absolute = config.positions == "absolute"
        frequencies = 10000 ** (-torch.arange(0, config.width, 2) / config.width)
        self.register_buffer("frequencies", frequencies, persistent=False)

    def forward(self, ids: Tensor, positions: Tensor, extras: list[Tensor]) -> Stream:
        """Embed the rows. `extras` are what the optional parts add to them."""
        rows = functional.embedding(ids, self.table) * math.sqrt(self.table.shape[1])
        if extras:
            rows = rows + sum(extras[1:], start=extras[0])
        if self.absolute:
            rows = rows + self.sinusoids(positions)
        rows = dropout(rows, self.dropout, self.training)
        return rows, self.norm(rows)

    def sinusoids(self, positions: Tensor) -> Tensor:
        angles = positions[:, None] * self.frequencies
        return torch.cat([angles.sin(), angles.cos()], dim=1)[:, : self.table.shape[1]]


class Sublayer(nn.Module):
    """Projects, mixes, projects back, adds the result to the stream, and normalises it.

    Pre-norm differs from post-norm only in that the residual carries on unnormalised. This sublayer's norm then serves
    as the next one's.
    """

    def __init__(self, projected_width: int, mixed_width: int, config: TransformerConfig) -> None:
        super().__init__()
        self.into: nn.Module = linear(config.width, projected_width)
        self.out: nn.Module = linear(mixed_width, config.width)
        self.norm = norm(config)
        self.dropout = config.dropout
        self.pre_norm = config.norm == "pre"
        if not self.pre_norm:
            # Post-norm dilutes the embeddings at every sublayer, and a deep encoder can then give all words the same
            # vector. Small branches make it start near the identity, as in Fixup (Zhang et al. 2019).
            with torch.no_grad():
                self.out.get_parameter("weight").mul_(_POST_NORM_BRANCH_SCALE)

    def forward(self, stream: Stream, mix: Mix) -> Stream:
        residual, normed = stream
        branch = self.out(mix(self.into(normed)))
        residual = residual + dropout(branch, self.dropout, self.training)
        normed = self.norm(residual)
        return (residual if self.pre_norm else normed), normed


class Attention(Sublayer):
    def __init__(self, kind: AttentionKind, config: TransformerConfig) -> None:
        # Cross-attention projects only its queries. Its keys and values come from the question.
        super().__init__(config.width if kind == "cross" else 3 * config.width, config.width, config)
        self.plugin_part = plugin_parts.attention(config, kind)

    def forward(self, stream: Stream, mix: Attend) -> Stream:
        return super().forward(stream, partial(mix, plugin_part=self.plugin_part))


class FeedForward(Sublayer):
    def __init__(self, config: TransformerConfig) -> None:
        hidden = config.width * config.feed_forward_ratio
        super().__init__(hidden, hidden, config)
        self.plugin_part = plugin_parts.feed_forward(config)
        if self.plugin_part is None:
            self.plugin_part = plugin_parts.activation(config)
        else:  # a plug-in's whole layer has its own projections
            self.into, self.out = nn.Identity(), nn.Identity()

    def forward(self, stream: Stream, mix: Mix = activation) -> Stream:
        return super().forward(stream, mix if self.plugin_part is None else self.plugin_part)


class EncoderBlock(nn.Module):
    def __init__(self, config: TransformerConfig) -> None:
        super().__init__()
        self.attention = Attention("encoder", config)
        self.feed_forward = FeedForward(config)

    def forward(self, stream: Stream, attend_question: Attend) -> Stream:
        stream = self.attention(stream, attend_question)
        return self.feed_forward(stream)


class DecoderBlock(nn.Module):
    """A block of the decoder. It is given its two attentions, so that training and cached decoding can share it."""

    def __init__(self, config: TransformerConfig) -> None:
        super().__init__()
        self.attention = Attention("decoder", config)
        self.question_keys_values = linear(config.width, 2 * config.width)
        self.question_attention = Attention("cross", config)
        self.feed_forward = FeedForward(config)

    def forward(self, stream: Stream, attend_form: Attend, attend_question: Attend) -> Stream:
        stream = self.attention(stream, attend_form)
        stream = self.question_attention(stream, attend_question)
        return self.feed_forward(stream)


# The network


class Decoded(NamedTuple):
    """The decoder's result for each token of the forms."""

    hidden: Tensor  # [rows, width]
    copy_logits: Tensor | None  # [rows, longest question], for copying each word; None without `model.copy`
    copy_ids: Tensor  # [rows, longest question], the token that copying each word would write


class Transformer(Network):
    """The whole model. At each step it takes an action, which is to write a token or to copy a word of the question."""

    def __init__(self, config: TransformerConfig, codec: Codec, reader: "PretrainedReader | None" = None) -> None:
        super().__init__()
        self.config = config
        self.target_size = codec.target_size
        self.source_embedding = Embedding(codec.source_size, config)
        self.target_embedding = Embedding(codec.target_size, config)
        self.encoder: Any = nn.ModuleList(EncoderBlock(config) for _ in range(config.blocks))
        self.decoder: Any = nn.ModuleList(DecoderBlock(config) for _ in range(config.blocks))
        self.output = linear(config.width, codec.target_size)
        # The optional parts.
        self.pointer = linear(config.width, config.width) if config.copies else None
        self.tree_positions = TreePositions(codec.target_size, config.width) if config.tree_positions else None
        self.spans = SpanCopying(codec.source_size, config.width) if config.copies_spans else None
        self.reader = reader
        self.rate_factors = {"reader.model": config.encoder_rate} if reader else {}
        # The ids of "(" and ")". A bracket that the vocabulary lacks gets an id that no token has.
        self.brackets = [-1 if id_ == UNKNOWN else id_ for id_ in codec.encode_tokens(["(", ")"])[:2]]

    def loss(self, batch: Batch, label_smoothing: float, consistency: float = 0.0) -> Tensor:
        hidden, copy_logits, copy_ids = self.encode_and_decode(batch)
        logits = self.logits(hidden)
        actions = self.action_log_probabilities(logits, copy_logits, copy_ids)
        written, copied = actions[:, : self.target_size], actions[:, self.target_size :]
        gold = batch.gold[:, None]
        right_actions = written.gather(1, gold.clamp(min=0))
        if self.config.copies:
            right_actions = torch.cat([right_actions, copied.masked_fill(copy_ids != gold, MASKED)], dim=1)
        right_token = right_actions.logsumexp(dim=1)
        losses = -(1 - label_smoothing) * right_token - label_smoothing * written.mean(dim=1)
        if self.config.overrides("compute_loss"):
            predicted = plugin_parts.PredictedTokens(batch.gold, right_token, losses, logits.float(), actions, copy_ids)
            loss = plugin_parts.summed_loss(self.config, predicted)
        else:
            loss = losses.masked_fill(batch.gold == IGNORED, 0.0).sum()
        if consistency:
            loss = loss + consistency * disagreement(actions, batch.gold)
        return loss

    def teacher_forced(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """Return each row's log-probabilities of the actions, and the ids that its copying actions would write."""
        hidden, copy_logits, copy_ids = self.encode_and_decode(batch)
        return self.action_log_probabilities(self.logits(hidden), copy_logits, copy_ids), copy_ids

    def encode_and_decode(self, batch: Batch) -> Decoded:
        questions, packing = batch.questions, batch.packing
        copy_ids = questions.packing.pad(questions.copy_ids)[packing.sequences]
        word_ids, previous = self.word_ids(questions), batch.previous
        if self.training and self.config.word_dropout:
            word_ids, previous = self._drop_words(batch, word_ids, copy_ids)
        memory = self.encode(questions, word_ids)
        hidden = self.decode(batch, previous, memory)
        keys = self.pointer_keys(questions, memory)
        copy_logits = None if keys is None else packing.unpad(packing.pad(hidden) @ keys.transpose(1, 2))
        return Decoded(hidden, copy_logits, copy_ids)

    def encode(self, questions: Questions, word_ids: Tensor) -> Tensor:
        """Return the memory, which is the encoder's output for each word."""
        packing, extras = questions.packing, []
        if self.reader:
            extras.append(self.reader(questions))
        if self.spans:
            extras.append(self.spans.embed_shapes(questions.ids % SHAPES, packing))
        return self.run_encoder(self.source_embedding(word_ids, packing.positions, extras), packing)

    def run_encoder(self, stream: Stream, packing: Packing) -> Tensor:
        rotations, mask = rotations_at(packing.positions, self.config), packing.mask[:, None, None]
        attention = partial(self_attention, packing=packing, mask=mask, rotations=rotations, heads=self.config.heads)
        for block in self.encoder:
            stream = block(stream, attention)
        _, normed = stream
        return normed

    def decode(self, batch: Batch, previous: Tensor, memory: Tensor) -> Tensor:
        """Return the decoder's output for each token of the forms, given the token before each."""
        questions, packing, extras = batch.questions, batch.packing, []
        if self.tree_positions:
            extras.append(packing.unpad(self.tree_positions(structure_of(packing.pad(previous), *self.brackets))))
        if self.spans:
            copy_ids, words = questions.packing.pad(questions.copy_ids), self.spans.copyable_words(questions, memory)
            extras.append(packing.unpad(selective_read(packing.pad(batch.previous), copy_ids, words)))
        stream = self.target_embedding(previous, packing.positions, extras)
        return self.run_decoder(stream, previous, packing, memory, questions.packing)

    def run_decoder(
        self, stream: Stream, previous: Tensor, packing: Packing, memory: Tensor, source: Packing
    ) -> Tensor:
        heads, rotations = self.config.heads, rotations_at(packing.positions, self.config)
        mask = None  # padding follows the real tokens, so causal attention already hides it from them
        if self.config.tree_attention:
            mask = attention_mask(structure_of(packing.pad(previous), *self.brackets).visible, heads)
        attend_form = partial(self_attention, packing=packing, mask=mask, rotations=rotations, heads=heads)
        attend_question = partial(cross_attention, packing=packing, source=source, heads=heads)
        for block in self.decoder:
            keys_values = block.question_keys_values(memory)
            stream = block(stream, attend_form, partial(attend_question, keys_values=keys_values))
        _, normed = stream
        return normed

    def logits(self, hidden: Tensor) -> Tensor:
        return self.output(hidden)

    def pointer_keys(self, questions: Questions, memory: Tensor) -> Tensor | None:
        """Return the [questions, longest, width] keys by which the decoder points at a word to copy."""
        if self.pointer is None:
            return None
        return questions.packing.pad(self.pointer(memory) / math.sqrt(self.config.width))

    def action_log_probabilities(self, logits: Tensor, copy_logits: Tensor | None, copy_ids: Tensor) -> Tensor:
        """Return the log-probabilities of writing each token and then of copying each word, from one softmax."""
        if copy_logits is not None:
            logits = torch.cat([logits, copy_logits.masked_fill(copy_ids == UNKNOWN, MASKED)], dim=1)
        return logits.float().log_softmax(dim=1)

    def token_log_probabilities(self, actions: Tensor, copy_ids: Tensor) -> Tensor:
        """Add up the actions that produce each token. The unknown token is never produced."""
        if self.config.copies:
            probabilities = actions.exp()
            copied = probabilities[:, self.target_size :].clone()
            probabilities[:, self.target_size :] = 0
            actions = probabilities.scatter_add_(1, copy_ids, copied).log_()
        actions.select(1, UNKNOWN).fill_(-torch.inf)
        return actions

    def word_ids(self, questions: Questions) -> Tensor:
        """Return each word's id. With span copying, the codec's ids also hold the word's shape."""
        return questions.ids // SHAPES if self.spans else questions.ids

    def start_epoch(self, examples: Sequence[EncodedExample], drawn: Sequence[EncodedExample]) -> None:
        if self.reader:
            self.reader.read_ahead([question for question, _ in examples], [question for question, _ in drawn])

    def start_decoding(self, questions: Questions) -> DecoderState:
        return CachedState(self, questions)

    def optimiser(self, training: TrainingConfig, steps_taken: int) -> Optimiser:
        built = self.config.build_optimiser(self, training)
        if built is BUILT_IN:
            return super().optimiser(training, steps_taken)
        return TorchOptimiser(built, self, training, steps_taken)

    def saved_buffers(self) -> dict[str, Tensor]:
        """Return the persistent buffers of a plug-in's parts, such as a norm's running statistics."""
        if not self.config.replaces_layers:
            return {}
        persistent = {name for name in self.state_dict() if not name.startswith("reader.")}
        return {name: buffer for name, buffer in self.named_buffers() if name in persistent}

    def _drop_words(self, batch: Batch, word_ids: Tensor, copy_ids: Tensor) -> tuple[Tensor, Tensor]:
        """Turn random words into the unknown one. Return the new inputs of the encoder and of the decoder."""
        rates = self.config.word_dropout + (self.spans.dropout_rates[word_ids] if self.spans else 0)
        is_dropped = (torch.rand(word_ids.shape, device=word_ids.device) < rates) & (word_ids != END)
        previous = batch.previous
        if self.config.copies:
            # An unseen word comes back into the decoder as unknown after it is copied.
            dropped_by_row = batch.questions.packing.pad(is_dropped)[batch.packing.sequences]
            was_copied = (copy_ids == previous[:, None]) & dropped_by_row
            previous = previous.masked_fill(was_copied.any(dim=1), UNKNOWN)
        return word_ids.masked_fill(is_dropped, UNKNOWN), previous


# Decoding, a token at a time


class BaseState:
    """The part of decoding that lies around the blocks: encoding the questions, copying, and scoring the next token."""

    def __init__(self, network: Transformer, questions: Questions) -> None:
        self.network = network
        self.memory = network.encode(questions, network.word_ids(questions))
        self.length = 0  # the tokens that each beam has been fed
        self._pointer_keys = network.pointer_keys(questions, self.memory)
        self._copy_ids = questions.packing.pad(questions.copy_ids)
        self._copyable_words = network.spans.copyable_words(questions, self.memory) if network.spans else None

    def copied_words(self, tokens: Tensor) -> Tensor | None:
        """Return what span copying adds to the embeddings of these tokens, or None without span copying."""
        if self._copyable_words is None:
            return None
        return selective_read(tokens[:, None], self._copy_ids, self._copyable_words)[:, 0]

    def finish_step(self, hidden: Tensor, logits: Tensor) -> Tensor:
        """Return the log-probabilities of each beam's next token."""
        self.length += 1
        copy_logits = None if self._pointer_keys is None else (self._pointer_keys * hidden[:, None]).sum(dim=2)
        actions = self.network.action_log_probabilities(logits, copy_logits, self._copy_ids)
        return self.network.token_log_probabilities(actions, self._copy_ids)

    def reorder(self, rows: Tensor) -> None:
        if self._pointer_keys is not None:
            self._pointer_keys = self._pointer_keys.index_select(0, rows)
            self._copy_ids = self._copy_ids.index_select(0, rows)
        if self._copyable_words is not None:
            self._copyable_words = self._copyable_words.index_select(0, rows)


class KeyValueCache:
    """One block's keys and values for the tokens so far, in a buffer whose capacity doubles when it is full.

    CUDA's allocator keeps every block that it has handed out, so a tensor that grew at each step would reserve many
    times its size.
    """

    def __init__(self, like: Tensor) -> None:
        self._buffer = like.new_empty(_FIRST_CACHE_CAPACITY, len(like), like.shape[-1])  # [capacity, beams, 2 * width]
        self._length = 0

    def append(self, keys_values: Tensor) -> Tensor:
        """Add each beam's newest token, and return all of them as [beams, tokens, 2 * width]."""
        capacity, beams, columns = self._buffer.shape
        if self._length == capacity:
            larger = self._buffer.new_empty(2 * capacity, beams, columns)
            larger[:capacity] = self._buffer
            self._buffer = larger
        self._buffer[self._length] = keys_values
        self._length += 1
        return self._buffer[: self._length].transpose(0, 1)

    def reorder(self, rows: Tensor) -> None:
        capacity, _, columns = self._buffer.shape
        filled = self._buffer[: self._length]
        self._buffer = self._buffer.new_empty(capacity, len(rows), columns)
        torch.index_select(filled, 1, rows, out=self._buffer[: self._length])


class CachedState(BaseState):
    """The beams of a search, with each block's keys and values cached."""

    def __init__(self, network: Transformer, questions: Questions) -> None:
        super().__init__(network, questions)
        packing = questions.packing
        self._question_mask = packing.mask[:, None, None]
        self._question_caches = [  # [beams, words, 2 * width] for each block
            packing.pad(block.question_keys_values(self.memory)) for block in network.decoder
        ]
        self._form_caches = [KeyValueCache(keys_values) for keys_values in self._question_caches]
        self._tokens = packing.positions.new_empty(len(packing.mask), 0)

    def step(self, tokens: Tensor) -> Tensor:
        network, config = self.network, self.network.config
        known_tokens = tokens.masked_fill(tokens >= network.target_size, UNKNOWN)  # higher ids are copied words
        self._tokens = torch.cat([self._tokens, known_tokens[:, None]], dim=1)

        extras, form_mask = [], self._question_mask.new_ones(1, 1, 1, self.length + 1)
        if config.reads_tree:
            structure = structure_of(self._tokens, *network.brackets)
            if network.tree_positions:
                extras.append(network.tree_positions(structure)[:, -1])
            if config.tree_attention:
                form_mask = attention_mask(structure.visible, config.heads)[:, :, -1:]
        if (copied := self.copied_words(tokens)) is not None:
            extras.append(copied)

        positions = torch.full_like(tokens, self.length)
        stream, rotations = network.target_embedding(known_tokens, positions, extras), rotations_at(positions, config)
        for depth, block in enumerate(network.decoder):
            attend_form = partial(self._attend_form, self._form_caches[depth], form_mask, rotations)
            attend_question = partial(self._attend, self._question_caches[depth], self._question_mask)
            stream = block(stream, attend_form, attend_question)
        _, hidden = stream
        return self.finish_step(hidden, network.logits(hidden))

    def reorder(self, rows: Tensor) -> None:
        super().reorder(rows)
        self._question_mask = self._question_mask[rows]
        self._tokens = self._tokens[rows]
        for depth, form_cache in enumerate(self._form_caches):
            self._question_caches[depth] = self._question_caches[depth].index_select(0, rows)
            form_cache.reorder(rows)

    def _attend_form(
        self, cache: KeyValueCache, mask: Tensor, rotations: Tensor | None, projected: Tensor, plugin_part: Part | None
    ) -> Tensor:
        width = self.network.config.width
        queries, keys_values = rotate(projected, rotations).split([width, 2 * width], dim=1)
        return self._attend(cache.append(keys_values), mask, queries, plugin_part)

    def _attend(self, keys_values: Tensor, mask: Tensor, queries: Tensor, plugin_part: Part | None) -> Tensor:
        keys, values = keys_values.chunk(2, dim=-1)
        return attend(queries[:, None], keys, values, mask, self.network.config.heads, plugin_part)[:, 0]


guard.watch(__name__)
