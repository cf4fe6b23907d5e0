"""The learning rate's schedule, what the trainer needs of an optimiser, and the built-in AdamW, Muon and RMSprop."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.optim.adamw import adamw

from semparse_core.base.config import TrainingConfig
from semparse_core.base.errors import InputError, suggest
from semparse_core.neural.muon import hidden_matrices, muon_step

_LONGEST_DOT = 2**30  # on CUDA, torch.dot takes fewer than 2**31 elements
_EPSILON = 1e-8
_RMSPROP_SMOOTHING = 0.95  # Dong and Lapata's
_VARIANCE_FLOOR = 1e-30  # without it an unused weight's variance decays to a subnormal number, on which a CPU is slow


def learning_rate(config: TrainingConfig, step: int, total_steps: int) -> float:
    """Return the learning rate at a step. Steps are counted from 1."""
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


class Optimiser(ABC):
    """Takes the trainer's steps. Before each one, the trainer writes the schedule's learning rate into `rate`."""

    rate: Tensor
    _parameters: list[nn.Parameter]  # those that it trains

    @abstractmethod
    def step(self, loss: Tensor) -> None:
        """Compute the loss's gradient, clip it, and update the weights."""

    @abstractmethod
    def weights_are_finite(self) -> Tensor: ...

    @abstractmethod
    def state(self) -> dict[str, Tensor]:
        """Return the tensors that a snapshot holds, with the weights and `steps`. They are live, not copies."""

    def extra_state(self) -> bytes:
        """Return any state that cannot be restored in place, because a new optimiser has no tensors for it yet."""
        return b""

    def load_extra_state(self, saved: bytes) -> None:  # noqa: B027
        """Restore what `extra_state` returned."""

    def covers(self, network: nn.Module) -> bool:
        """Return whether its parameters are still exactly those of the network that take gradients."""
        trainable = {id(parameter) for parameter in network.parameters() if parameter.requires_grad}
        return trainable == set(map(id, self._parameters))


class _Group(NamedTuple):
    """What the weights of one stretch of the flat tensor have in common."""

    rate_factor: float
    muon_shape: torch.Size | None  # the shape of each of its matrices, if Muon trains them


class FlatOptimiser(Optimiser):
    """Updates a network's weights, which it moves into one flat tensor.

    A step therefore takes a few operations however deep the network is, and it never waits for the device.
    """

    def __init__(self, network: nn.Module, config: TrainingConfig, steps_taken: int = 0) -> None:
        self._config = config
        groups = _group_for_flat_steps(network, config)
        self._parameters = [parameter for group in groups.values() for parameter in group]
        self._groups = list(groups)
        self._group_sizes = [sum(parameter.numel() for parameter in group) for group in groups.values()]
        self.weights = nn.utils.parameters_to_vector(self._parameters).detach()
        nn.utils.vector_to_parameters(self.weights, self._parameters)  # they become views of `weights`
        self._gradient, self._mean, self._variance = (torch.zeros_like(self.weights) for _ in range(3))
        self._steps = self.weights.new_full((), steps_taken)
        self.rate = self.weights.new_zeros(())  # a tensor, so that a captured CUDA graph sees it change

    def step(self, loss: Tensor) -> None:
        gradients = torch.autograd.grad(loss, self._parameters, materialize_grads=True)  # zeros for an unused one
        torch.cat([gradient.flatten() for gradient in gradients], out=self._gradient)
        del gradients
        squares = [torch.dot(part, part) for part in self._gradient.split(_LONGEST_DOT)]
        norm = sum(squares[1:], start=squares[0]).sqrt()
        clip_divisor = (norm / self._config.clip_norm).clamp(min=1.0)

        flat_tensors = (self.weights, self._gradient, self._mean, self._variance)
        by_group = [tensor.split(self._group_sizes) for tensor in flat_tensors]
        for (factor, muon_shape), weights, gradient, mean, variance in zip(self._groups, *by_group, strict=True):
            rate = self.rate if factor == 1 else self.rate * factor
            if muon_shape:
                stacks = [flat.view(-1, *muon_shape) for flat in (weights, gradient.div_(clip_divisor), mean)]
                muon_step(stacks[0], stacks[1], stacks[2], rate, self._config.weight_decay)
            elif self._config.optimiser == "rmsprop":
                self._rmsprop(weights, gradient.div_(clip_divisor), variance, rate)
            else:
                self._adamw(weights, gradient, mean, variance, rate, clip_divisor)
        self._steps += 1

    def weights_are_finite(self) -> Tensor:
        return self.weights.sum().isfinite()

    def state(self) -> dict[str, Tensor]:
        return {"weights": self.weights, "mean": self._mean, "variance": self._variance, "steps": self._steps}

    def _adamw(
        self, weights: Tensor, gradient: Tensor, mean: Tensor, variance: Tensor, rate: Tensor, clip_divisor: Tensor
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
            grad_scale=clip_divisor,  # the fused step divides by it
            amsgrad=False,
            beta1=0.9,
            beta2=0.98,
            lr=rate,
            weight_decay=self._config.weight_decay,
            eps=_EPSILON,
            maximize=False,
        )

    def _rmsprop(self, weights: Tensor, gradient: Tensor, variance: Tensor, rate: Tensor) -> None:
        """Take a step of RMSprop. Torch's own would wait for the device, to read the rate."""
        variance.mul_(_RMSPROP_SMOOTHING).addcmul_(gradient, gradient, value=1 - _RMSPROP_SMOOTHING)
        variance.clamp_(min=_VARIANCE_FLOOR)
        change = gradient.div_(variance.sqrt().add_(_EPSILON))
        if self._config.weight_decay:
            change.add_(weights, alpha=self._config.weight_decay)
        weights.addcmul_(change, rate, value=-1)


def _group_for_flat_steps(network: nn.Module, config: TrainingConfig) -> dict[_Group, list[nn.Parameter]]:
    """Return the parameters to train, in groups that can each take their step as one tensor."""
    for_muon = hidden_matrices(network) if config.optimiser == "muon" else set()
    groups: dict[_Group, list[nn.Parameter]] = {}
    for factor, parameters in group_by_rate_factor(network, config.rate_factors).items():
        for parameter in parameters:
            group = _Group(factor, parameter.shape if parameter in for_muon else None)
            groups.setdefault(group, []).append(parameter)
    return groups


def group_by_rate_factor(network: nn.Module, factors: Mapping[str, float]) -> dict[float, list[nn.Parameter]]:
    """Return the parameters to train, by their multiple of the learning rate, and freeze those whose multiple is 0.

    The longest prefix of a parameter's name that `factors` lists decides its multiple.
    """
    parameters = dict(network.named_parameters())
    known_parts = {prefix for name in parameters for prefix in _prefixes(name)}
    for part in sorted(factors.keys() - known_parts):
        hint = suggest(part, (name for name in known_parts if name.count(".") == part.count(".")))
        raise InputError(f"training.rate_factors: the network has no part '{part}'. {hint}")
    groups: dict[float, list[nn.Parameter]] = {}
    for name, parameter in parameters.items():
        factor = next((factors[prefix] for prefix in _prefixes(name) if prefix in factors), 1.0)
        if factor == 0:
            parameter.requires_grad_(False)
        elif parameter.requires_grad:
            groups.setdefault(factor, []).append(parameter)
    if not groups:
        raise InputError("training.rate_factors freezes the whole network. Leave some part to train.")
    return groups


def _prefixes(name: str) -> list[str]:
    """Return `a.b.c`, `a.b` and `a` for the name `a.b.c`."""
    pieces = name.split(".")
    return [".".join(pieces[:end]) for end in range(len(pieces), 0, -1)]
