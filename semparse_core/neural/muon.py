"""Muon (Jordan et al. 2024), which orthogonalises the momentum of a network's hidden matrices.

Torch's own Muon takes one matrix at a time, in bfloat16, which most CPUs emulate. Here all the matrices of one shape
take their step together.
"""

import torch
from torch import Tensor, nn

_MOMENTUM = 0.9  # 0.95 is usual, and learns more slowly in runs of a few hundred steps
# Jordan's quintic Newton-Schulz iteration, which moves each singular value towards 1.
_COEFFICIENTS = (3.4445, -4.7750, 2.0315)
_ITERATIONS = 3  # five are usual. Three leave the smallest singular values below 1, and learn as well in less time
# The root mean square of a typical AdamW step. With it, one learning rate serves both (Liu et al. 2025).
_ADAMW_STEP_SIZE = 0.2


def hidden_matrices(network: nn.Module) -> set[nn.Parameter]:
    """Return the weights that Muon trains: the matrices of stacked blocks and of recurrent layers.

    Embeddings and the output layer are not among them, since their rows belong to tokens of very unequal frequency.
    """
    stacks = [part for part in network.modules() if isinstance(part, nn.ModuleList)]
    layers: list[nn.Module] = [layer for stack in stacks for layer in stack.modules() if isinstance(layer, nn.Linear)]
    layers += [layer for layer in network.modules() if isinstance(layer, nn.RNNBase | nn.RNNCellBase)]
    return {weight for layer in layers for weight in layer.parameters(recurse=False) if weight.ndim == 2}


def muon_step(weights: Tensor, gradients: Tensor, momentum: Tensor, rate: Tensor, weight_decay: float) -> None:
    """Update a stack of matrices, [matrices, rows, columns], in place. It overwrites the gradients."""
    momentum.lerp_(gradients, 1 - _MOMENTUM)
    direction = orthogonalised(gradients.lerp_(momentum, _MOMENTUM))  # Nesterov's look ahead
    if weight_decay:
        weights.mul_(1 - rate * weight_decay)
    weights.addcmul_(direction, rate, value=-_ADAMW_STEP_SIZE * max(weights.shape[1:]) ** 0.5)


def orthogonalised(matrices: Tensor) -> Tensor:
    """Return each matrix of a stack with its singular vectors kept, and all but its least singular values near 1."""
    if matrices.shape[1] > matrices.shape[2]:  # the Gram matrix of the shorter side is the cheaper one
        return orthogonalised(matrices.mT).mT
    matrices = matrices / torch.linalg.vector_norm(matrices, dim=(1, 2), keepdim=True).clamp(min=1e-12)
    if matrices.is_cuda:
        matrices = matrices.bfloat16()
    linear, cubic, quintic = _COEFFICIENTS
    for _ in range(_ITERATIONS):
        gram = matrices @ matrices.mT
        polynomial = torch.baddbmm(gram, gram, gram, beta=cubic, alpha=quintic)
        matrices = torch.baddbmm(matrices, polynomial, matrices, beta=linear)
    return matrices
