"""Runs a plug-in's `torch.optim.Optimizer` under orch's schedule, gradient clipping and rate factors."""

import inspect
import json
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from semparse_core.base.config import TrainingConfig
from semparse_core.base.errors import InputError, StateDoesNotFit
from semparse_core.neural.optimiser import Optimiser, group_by_rate_factor

_LAYOUT = "layout"  # the saved tensor that holds, as JSON, all of the state but its tensors


class TorchOptimiser(Optimiser):
    """Steps one or more of torch's optimisers. Each weight that trains must belong to exactly one of them.

    The `lr` that the plug-in gave to a group of weights is the peak of that group's schedule.
    """

    def __init__(
        self, built: Optimizer | Sequence[Optimizer], network: nn.Module, config: TrainingConfig, steps_taken: int = 0
    ) -> None:
        self._optimisers = _checked_optimisers(built)
        self._config = config
        groups = group_by_rate_factor(network, config.rate_factors)
        factors = {parameter: factor for factor, group in groups.items() for parameter in group}
        self._by_name = {name: parameter for name, parameter in network.named_parameters() if parameter in factors}
        self._parameters = list(self._by_name.values())
        self._check_groups()
        self._peak_rates = [rate for optimiser in self._optimisers for rate in _split_groups(optimiser, factors)]
        self._steps = torch.tensor(float(steps_taken))
        self.rate = torch.zeros((), dtype=torch.float64)

    def step(self, loss: Tensor) -> None:
        gradients = torch.autograd.grad(loss, self._parameters, allow_unused=True)
        for parameter, gradient in zip(self._parameters, gradients, strict=True):
            # Autograd may return one tensor for two weights, and clipping works in place.
            parameter.grad = None if gradient is None else gradient.clone(memory_format=torch.contiguous_format)
        nn.utils.clip_grad_norm_(self._parameters, self._config.clip_norm)
        share_of_peak = self.rate.item() / self._config.learning_rate
        for group, peak_rate in zip(self._groups(), self._peak_rates, strict=True):
            group["lr"] = peak_rate * share_of_peak
        for optimiser in self._optimisers:
            optimiser.step()
        self._steps += 1

    def weights_are_finite(self) -> Tensor:
        return torch.stack([parameter.detach().sum() for parameter in self._parameters]).isfinite().all()

    def state(self) -> dict[str, Tensor]:
        weights = {f"weights.{name}": parameter.detach() for name, parameter in self._by_name.items()}
        return {**weights, "steps": self._steps}

    def extra_state(self) -> bytes:
        """Return each optimiser's `state_dict`, as a safetensors file."""
        tensors: dict[str, Tensor] = {}
        states = [_encode(optimiser.state_dict(), tensors) for optimiser in self._optimisers]
        layout = json.dumps({"classes": self._class_names(), "states": states}).encode()
        return safetensors.torch.save({**tensors, _LAYOUT: torch.frombuffer(bytearray(layout), dtype=torch.uint8)})

    def load_extra_state(self, saved: bytes) -> None:
        tensors = safetensors.torch.load(saved)
        layout = json.loads(tensors[_LAYOUT].numpy().tobytes())
        if layout["classes"] != self._class_names():
            raise StateDoesNotFit(f"it is the state of {' and '.join(layout['classes'])}")
        for optimiser, encoded in zip(self._optimisers, layout["states"], strict=True):
            state = _decode(encoded, tensors, self._parameters[0].device)
            optimiser.load_state_dict(state)
            # That call casts every tensor to its weight's type, which would change a count or a mask.
            parameters = [parameter for group in optimiser.param_groups for parameter in group["params"]]
            for number, parameter in enumerate(parameters):
                if number in state.get("state", ()):
                    optimiser.state[parameter] = state["state"][number]

    def _check_groups(self) -> None:
        uses = Counter(parameter for group in self._groups() for parameter in group["params"])
        for name, parameter in self._by_name.items():
            if uses[parameter] != 1:
                raise InputError(
                    f"build_optimiser gives the weight {name} to {uses[parameter] or 'no'} optimisers. Give each "
                    "weight to exactly one. It may return a list of them, and training.rate_factors freezes parts."
                )
        if any(group.get("lr") is None for group in self._groups()):
            raise InputError(
                "build_optimiser returned an optimiser with no `lr`, which the schedule must set. Add one."
            )

    def _groups(self) -> list[dict[str, Any]]:
        return [group for optimiser in self._optimisers for group in optimiser.param_groups]

    def _class_names(self) -> list[str]:
        return [type(optimiser).__name__ for optimiser in self._optimisers]


def _checked_optimisers(built: Any) -> list[Optimizer]:
    optimisers = list(built) if isinstance(built, list | tuple) else [built]
    if not optimisers or not all(isinstance(optimiser, Optimizer) for optimiser in optimisers):
        raise InputError(f"build_optimiser returned {built!r}. Return a torch.optim.Optimizer, or a list of them.")
    for optimiser in optimisers:
        closure = inspect.signature(optimiser.step).parameters.get("closure")
        if closure and closure.default is closure.empty:
            raise InputError(
                f"build_optimiser returned {type(optimiser).__name__}, whose step needs a closure, and orch computes "
                "the loss once for each step. Use an optimiser whose step takes no arguments."
            )
    return optimisers


def _split_groups(optimiser: Optimizer, factors: dict[nn.Parameter, float]) -> list[float]:
    """Split an optimiser's groups so that each has one rate factor, and return each new group's peak rate.

    A frozen weight may stay in any group, since it never has a gradient.
    """
    groups, peak_rates = [], []
    for group in optimiser.param_groups:
        places_by_factor: dict[float, list[int]] = {}
        for place, parameter in enumerate(group["params"]):
            places_by_factor.setdefault(factors.get(parameter, 1.0), []).append(place)
        for factor, places in places_by_factor.items():
            lists = {key: [group[key][place] for place in places] for key in ("params", "param_names") if key in group}
            groups.append(group | lists)
            peak_rates.append(float(group["lr"]) * factor)
    optimiser.param_groups[:] = groups  # in place, since an optimiser that wraps another shares this list with it
    return peak_rates


def _encode(value: Any, tensors: dict[str, Tensor]) -> Any:
    """Return a value as JSON that keeps its types. Its tensors go into `tensors`."""
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, Tensor):
        name = str(len(tensors))
        tensors[name] = value.detach().to("cpu", memory_format=torch.contiguous_format, copy=True)
        return {"tensor": name, "on_cpu": value.is_cpu}
    if isinstance(value, dict):
        return {"dict": [[_encode(key, tensors), _encode(item, tensors)] for key, item in value.items()]}
    if isinstance(value, list | tuple):
        items = [_encode(item, tensors) for item in value]
        return {"tuple": items} if isinstance(value, tuple) else items
    raise InputError(
        f"The optimiser's state_dict() holds a {type(value).__name__}, which cannot be saved without a pickle. "
        "Keep only tensors, numbers and text there, in lists, tuples and dicts."
    )


def _decode(encoded: Any, tensors: dict[str, Tensor], device: torch.device) -> Any:
    match encoded:
        case {"tensor": name, "on_cpu": on_cpu}:
            is_count = on_cpu and tensors[name].ndim == 0  # torch keeps those on the host
            return tensors[name].to("cpu" if is_count else device, copy=True)
        case {"dict": pairs}:
            return dict(_decode(pairs, tensors, device))
        case {"tuple": items}:
            return tuple(_decode(items, tensors, device))
        case list():
            return [_decode(item, tensors, device) for item in encoded]
    return encoded
