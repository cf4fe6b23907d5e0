"""Two operations that all the networks share: dropout, and the choice of torch's attention backend."""

from contextlib import AbstractContextManager

from torch import Tensor
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

from semparse_core.neural.kernels import bindings, guard


def dropout(inputs: Tensor, rate: float, training: bool) -> Tensor:
    """Apply dropout. On a CPU a kernel draws the mask, since torch's own generator is slow there."""
    if not (training and rate):
        return inputs
    if inputs.is_cpu and bindings.can_take(widened := inputs.float()):
        return widened * bindings.dropout_mask(inputs, rate)
    return functional.dropout(inputs, rate)


def without_cudnn_attention() -> AbstractContextManager[object]:
    """Keep torch from using cuDNN's attention, which it prefers in bfloat16 from the H100 on.

    That backend builds a plan for each new shape, and the shapes of our batches vary.
    """
    return sdpa_kernel([SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH])


guard.watch(__name__)
