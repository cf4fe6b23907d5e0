"""Builds the parts that a plug-in puts in place of the Transformer's own, and tries each one out.

Training computes whole batches of forms at once, and decoding one token at a time. A part that gave the two different
results would train well and parse badly, with no error, so each is called in both ways on random numbers.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import torch
from torch import Tensor, nn

from semparse_core.base.errors import InputError
from semparse_core.families.transformer.config import BUILT_IN, AttentionKind, Part, TransformerConfig

_TOLERANCE = 1e-3
_LEAST_PROBABILITY = 1e-30  # keeps the logarithm's gradient finite for a token that cannot be copied


def activation(config: TransformerConfig) -> Part | None:
    return _part_for_rows(config.build_activation, config.width * config.feed_forward_ratio)


def feed_forward(config: TransformerConfig) -> Part | None:
    return _part_for_rows(config.build_feed_forward, config.width)


def norm(config: TransformerConfig) -> Part | None:
    return _part_for_rows(config.build_norm, config.width)


def attention(config: TransformerConfig, kind: AttentionKind) -> Part | None:
    """Return the plug-in's attention of this kind, or None if it keeps the built-in one."""
    builder = config.build_attention
    part = _built(builder, kind)
    if part is None:
        return None
    length, seen = 5, 3  # the query that is compared sees the first three keys
    with _trying_out(part):
        queries, keys, values = torch.randn(3, 2, config.heads, length, config.width // config.heads)
        mask = torch.ones(2, config.heads, length, length, dtype=torch.bool)
        if kind == "decoder":
            mask = mask.tril()
        else:
            mask[0, :, :, seen:] = False
        in_batch = _output(builder, part, queries, keys, values, mask)
        compared_queries = slice(0 if kind == "encoder" else seen - 1, seen)
        keys, values, mask = keys[:1, :, :seen], values[:1, :, :seen], mask[:1, :, compared_queries, :seen]
        alone = _output(builder, part, queries[:1, :, compared_queries], keys, values, mask)
    if not torch.allclose(alone, in_batch[:1, :, compared_queries], _TOLERANCE, _TOLERANCE):
        raise InputError(
            f"{_where(builder)}: its {kind} attention gives a query different results in a batch and alone, so "
            "parsing would differ from training. Use only the keys where `mask` is true. In decoding, the one "
            "query is the form's newest token, and cross-attention does not know its position."
        )
    return part


@dataclass
class PredictedTokens:
    """What a plug-in's loss is given. There is a row for each token of the batch's forms, and none for padding."""

    gold: Tensor  # [rows], the ids of the right tokens
    gold_log_probabilities: Tensor  # [rows], of writing or copying the right token
    losses: Tensor  # [rows], the built-in loss, which is the cross-entropy with label smoothing
    logits: Tensor  # [rows, vocabulary], for writing each token
    _actions: Tensor  # [rows, vocabulary + words], the log-probabilities of writing each token and copying each word
    _copy_ids: Tensor  # [rows, words]

    @cached_property
    def log_probabilities(self) -> Tensor:
        """Return the [rows, vocabulary] log-probabilities of writing or copying each token."""
        vocabulary = self.logits.shape[1]
        written, copied = self._actions[:, :vocabulary], self._actions[:, vocabulary:]
        if not copied.numel():
            return written
        by_token = torch.zeros_like(self._actions).scatter_add(1, self._copy_ids, copied.exp())[:, :vocabulary]
        return written.logaddexp(by_token.clamp(min=_LEAST_PROBABILITY).log())


def summed_loss(config: TransformerConfig, predicted: PredictedTokens) -> Tensor:
    """Return the plug-in's loss, which is a mean over the tokens, as the sum that the trainer takes."""
    loss = config.compute_loss(predicted)
    if not isinstance(loss, Tensor) or loss.ndim:
        raise InputError(
            f"{_where(config.compute_loss)} returned {_described(loss)}. "
            "Return a scalar tensor: the mean over the tokens, as in `losses.mean()`."
        )
    if predicted.losses.requires_grad and not loss.requires_grad:
        raise InputError(
            f"{_where(config.compute_loss)} returned a loss that has no gradient. "
            "Compute it from the tensors that it is given, without `item`, `detach` or `argmax`."
        )
    return loss * len(predicted.gold)


def _part_for_rows(builder: Callable[[], Part], width: int) -> Part | None:
    """Return the part that maps [rows, width] to the same shape, or None if the plug-in keeps the built-in one."""
    part = _built(builder)
    if part is None:
        return None
    with _trying_out(part):
        rows = torch.randn(7, width)
        in_batch, alone = _output(builder, part, rows), _output(builder, part, rows[3:4])
    if not torch.allclose(alone, in_batch[3:4], _TOLERANCE, _TOLERANCE):
        raise InputError(
            f"{_where(builder)}: its part gives a token different results in a batch and alone, so parsing would "
            "differ from training. The rows are tokens of many sequences. Treat each by itself, and be random "
            "only while `self.training` is true."
        )
    return part


def _built(builder: Callable[..., Part], *arguments: object) -> Part | None:
    part = builder(*arguments)
    if part is BUILT_IN:
        return None
    if not callable(part) or isinstance(part, type):
        raise InputError(
            f"{_where(builder)} returned {_described(part)}. Return a function, or a module such as `nn.GELU()`."
        )
    return part


@contextmanager
def _trying_out(part: Part) -> Iterator[None]:
    """Put a part in evaluation mode for the block, and keep the block from moving the random generator."""
    module = part if isinstance(part, nn.Module) else nn.Identity()
    module.eval()
    # A function's output needs a gradient only if it uses weights, which `_output` then refuses.
    with torch.set_grad_enabled(module is not part), torch.random.fork_rng(devices=[]):
        yield
    module.train()


def _output(builder: Callable[..., Part], part: Part, *inputs: Tensor) -> Tensor:
    """Call a part, and check that its output is finite and has its first input's shape."""
    shapes = ", ".join(str(list(tensor.shape)) for tensor in inputs)
    try:
        output = part(*(tensor.clone() for tensor in inputs))  # it may work in place
    except (RuntimeError, TypeError, ValueError, IndexError) as error:
        raise InputError(f"{_where(builder)}: its part must take {shapes}, and failed with: {error}") from error
    if not isinstance(output, Tensor) or output.shape != inputs[0].shape:
        raise InputError(
            f"{_where(builder)}: given {shapes}, its part returned {_described(output)}. "
            f"Return a tensor of shape {list(inputs[0].shape)}."
        )
    if output.requires_grad and not isinstance(part, nn.Module):
        raise InputError(
            f"{_where(builder)}: its function uses weights, which would be neither trained nor saved. "
            "Return an `nn.Module` that holds them."
        )
    if not output.isfinite().all():
        raise InputError(f"{_where(builder)}: its part returned NaN or infinity for random inputs. Keep it finite.")
    return output


def _where(method: Callable[..., object]) -> str:
    """Return a method's file, line and name, for a message."""
    code = method.__code__
    return f"{Path(code.co_filename).name}, line {code.co_firstlineno}: {method.__name__}"


def _described(value: object) -> str:
    if isinstance(value, Tensor):
        return f"a tensor of shape {list(value.shape)}"
    if isinstance(value, type):
        return f"the class {value.__name__}"
    return "None" if value is None else f"a {type(value).__name__}"
