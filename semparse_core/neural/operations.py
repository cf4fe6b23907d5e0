"""What networks are made of, over packed rows: in torch for any device, and where it is quicker by a kernel."""

from contextlib import AbstractContextManager

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

from semparse_core.neural.kernels import bindings, guard
from semparse_core.neural.packing import Packing

_FEWEST_ROWS = 24  # below this, the call costs more than the kernel saves


def in_bfloat16(weights: Tensor, by_kernels: bool) -> AbstractContextManager[object]:
    if by_kernels and bindings.serves(weights):
        return bindings.bfloat16_products()
    return torch.autocast(weights.device.type, torch.bfloat16, cache_enabled=False)


def without_cudnn_attention() -> AbstractContextManager[object]:
    """From the H100 on, torch prefers it in bfloat16. It builds a plan for each new shape, and our shapes vary."""
    return sdpa_kernel([SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH])


def project(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    if inputs.dim() == 2 and inputs.shape[0] >= _FEWEST_ROWS and bindings.serves(inputs):
        return bindings.Linear.apply(inputs, weight, bias)
    return functional.linear(inputs, weight, bias)


def apply_linear(layer: nn.Module, inputs: Tensor) -> Tensor:
    """Call a linear layer, by the kernel's product unless the layer has been replaced, hooked or patched."""
    if isinstance(layer, nn.Linear) and guard.is_plain(layer, nn.Linear) and guard.is_as_tested():
        return project(inputs, layer.weight, layer.bias)
    return layer(inputs)


def dropout_mask(like: Tensor, rate: float) -> Tensor:
    if bindings.serves(like):
        return bindings.dropout_mask(like, rate)
    return functional.dropout(torch.ones_like(like), rate)


def dropout(inputs: Tensor, rate: float, training: bool) -> Tensor:
    if not (training and rate):
        return inputs
    return inputs * dropout_mask(inputs, rate) if bindings.serves(inputs) else functional.dropout(inputs, rate)


def self_attention(projected: Tensor, packing: Packing, mask: Tensor | None, heads: int) -> Tensor:
    """`projected` is [rows, 3 * width]: queries, keys and values."""
    queries, keys, values = packing.pad(projected).chunk(3, dim=-1)
    return packing.unpad(attend(queries, keys, values, mask, heads))


def cross_attention(queries: Tensor, keys_values: Tensor, packing: Packing, source: Packing, heads: int) -> Tensor:
    keys, values = source.pad(keys_values).chunk(2, dim=-1)
    return packing.unpad(attend(packing.pad(queries), keys, values, source.mask[:, None, None], heads))


def attend(queries: Tensor, keys: Tensor, values: Tensor, mask: Tensor | None, heads: int) -> Tensor:
    """Over [sequences, length, width]. `mask` is [sequences, heads, queries, keys], and without one it is causal."""
    queries, keys, values = (part.unflatten(-1, (heads, -1)).transpose(1, 2) for part in (queries, keys, values))
    mixed = functional.scaled_dot_product_attention(queries, keys, values, attn_mask=mask, is_causal=mask is None)
    return mixed.transpose(1, 2).flatten(2)


guard.watch(__name__)
