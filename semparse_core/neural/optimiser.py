"""Fused AdamW or RMSprop, with clipping, over one flat tensor that holds every parameter that is trained."""

import torch
from torch import Tensor, nn
from torch.optim.adamw import adamw

from semparse_core.base.config import TrainingConfig
from semparse_core.base.errors import InputError, suggest
from semparse_core.neural.kernels import bindings, guard

_LONGEST_DOT = 2**30  # on CUDA, torch.dot takes fewer than 2**31 elements


def learning_rate(config: TrainingConfig, step: int, total_steps: int) -> float:
    """For steps counted from 1."""
    step = min(step, total_steps)  # a resumed state may have counted more steps to an epoch
    warmup = min(config.warmup_steps, total_steps // 2)
    if step <= warmup:
        return config.learning_rate * step / warmup
    epoch = (step - 1) * config.max_epochs // total_steps + 1
    factors = {
        "linear": (total_steps - step + 1) / (total_steps - warmup),
        "inverse_sqrt": (max(warmup, 1) / step) ** 0.5,
        "exponential": config.decay_rate ** max(0, epoch - config.decay_from_epoch),
        "none": 1.0,
    }
    return config.learning_rate * factors[config.decay]


class Optimiser:
    """A step is a few operations however deep the network is, and never waits for the device."""

    def __init__(self, network: nn.Module, config: TrainingConfig) -> None:
        self._config = config
        groups = _by_rate_factor(network, config.rate_factors)
        self._parameters = [parameter for group in groups.values() for parameter in group]
        self._factors = list(groups)
        self._sizes = [sum(parameter.numel() for parameter in group) for group in groups.values()]
        self.weights = nn.utils.parameters_to_vector(self._parameters).detach()
        nn.utils.vector_to_parameters(self.weights, self._parameters)  # they become views of `weights`
        self._gradient, self._mean, self._variance = (torch.zeros_like(self.weights) for _ in range(3))
        self._steps = self.weights.new_zeros(())
        self.rate = self.weights.new_zeros(())  # a tensor, so that a captured CUDA graph sees it change

    def step(self, loss: Tensor) -> None:
        torch.cat([part.flatten() for part in torch.autograd.grad(loss, self._parameters)], out=self._gradient)
        first, *rest = (torch.dot(part, part) for part in self._gradient.split(_LONGEST_DOT))
        norm = sum(rest, first).sqrt()
        excess = (norm / self._config.clip_norm).clamp(min=1.0)
        parts = (tensor.split(self._sizes) for tensor in (self.weights, self._gradient, self._mean, self._variance))
        for factor, weights, gradient, mean, variance in zip(self._factors, *parts, strict=True):
            rate = self.rate if factor == 1 else self.rate * factor
            if self._config.optimiser == "rmsprop" and bindings.serves(weights) and guard.is_as_tested(__name__):
                bindings.rmsprop(weights, gradient, variance, float(excess), float(rate), self._config.weight_decay)
            elif self._config.optimiser == "rmsprop":
                self._rmsprop(weights, gradient.div_(excess), variance, rate)
            else:
                self._adamw(weights, gradient, mean, variance, rate, excess)
        self._steps += 1

    def _adamw(
        self, weights: Tensor, gradient: Tensor, mean: Tensor, variance: Tensor, rate: Tensor, excess: Tensor
    ) -> None:
        adamw(
            [weights],
            [gradient],
            [mean],
            [variance],
            [],
            [self._steps.clone()],  # it counts the step in the tensor that it is given
            fused=True,
            capturable=weights.is_cuda,
            grad_scale=excess,  # the fused step divides by it
            amsgrad=False,
            beta1=0.9,
            beta2=0.98,
            lr=rate,
            weight_decay=self._config.weight_decay,
            eps=1e-8,
            maximize=False,
        )

    def _rmsprop(self, weights: Tensor, gradient: Tensor, variance: Tensor, rate: Tensor) -> None:
        """With Dong and Lapata's smoothing constant. Torch's own would wait for the device to read the rate."""
        variance.mul_(0.95).addcmul_(gradient, gradient, value=0.05)
        change = gradient.div_(variance.sqrt().add_(1e-8)).add_(weights, alpha=self._config.weight_decay)
        weights.addcmul_(change, rate, value=-1)

    def state(self) -> dict[str, Tensor]:
        """The live tensors, weights included."""
        return {"weights": self.weights, "mean": self._mean, "variance": self._variance, "steps": self._steps}


def _by_rate_factor(network: nn.Module, factors: dict[str, float]) -> dict[float, list[nn.Parameter]]:
    """The parameters to train. The longest part that names one decides its factor, and 0 freezes it."""
    named = dict(network.named_parameters())
    parts_of = {name: [".".join(name.split(".")[:end]) for end in range(name.count(".") + 1, 0, -1)] for name in named}
    known = {part for parts in parts_of.values() for part in parts}
    for part in sorted(factors.keys() - known):
        hint = suggest(part, (name for name in known if name.count(".") == part.count(".")))
        raise InputError(f"training.rate_factors: the network has no part '{part}'. {hint}")
    groups: dict[float, list[nn.Parameter]] = {}
    for name, parameter in named.items():
        factor = next((factors[part] for part in parts_of[name] if part in factors), 1.0)
        if factor == 0:
            parameter.requires_grad_(False)
        elif parameter.requires_grad:
            groups.setdefault(factor, []).append(parameter)
    if not groups:
        raise InputError("training.rate_factors freezes the whole network. Leave some part to train.")
    return groups


guard.watch(__name__)
