"""Decides whether a kernel may stand in for Python layers.

The Python layers define the model. A kernel repeats what they computed when the tests compared the two, so it is used
only while nothing has changed: neither the source files, nor their functions at run time, nor the network's layers.
"""

import hashlib
import logging
import sys
from collections.abc import Mapping, Sequence
from functools import cache
from operator import attrgetter
from pathlib import Path
from types import FunctionType
from typing import Any

import torch
from torch import nn

# The files whose work a kernel repeats, each with a digest of the source that the tests compared the kernels with.
TESTED_SOURCES = {
    "semparse_core.families.recurrent.chains": "d473486b818f00a5",
    "semparse_core.families.recurrent.parts": "3f8499615eb0cf5a",
    "semparse_core.families.transformer.decoding": "51335cf9abfb9257",
    "semparse_core.families.transformer.layers": "ef0515c829bf0947",
    "semparse_core.families.transformer.network": "bf10a1a95741c8d6",
    "semparse_core.families.transformer.tree_structure": "87764d58a2ca3390",
    "semparse_core.neural.operations": "08cee990dbccca37",
    "semparse_core.neural.optimiser": "0afed49c2d9395c3",
    "semparse_core.neural.recurrence": "f708f0b1729c6d6f",
}
_TORCH_PATHS = (
    *("relu", "nn.Linear", "nn.Linear.forward", "nn.LayerNorm", "nn.LayerNorm.forward"),
    *("nn.functional.linear", "nn.functional.layer_norm", "nn.functional.scaled_dot_product_attention"),
)
_TORCH_NAMES = [path.rpartition(".")[2] for path in _TORCH_PATHS]
_torch_parts = attrgetter(*_TORCH_PATHS)
_hooks = attrgetter("_forward_hooks", "_forward_pre_hooks", "_backward_hooks", "_backward_pre_hooks")
_global_hooks = attrgetter(
    "_global_forward_hooks", "_global_forward_pre_hooks", "_global_backward_hooks", "_global_backward_pre_hooks"
)
_behaviour = attrgetter("__code__", "__defaults__")
_ADDED_BY_PYTHON = ("__annotations__", "__slotnames__", "__warningregistry__")
_warn_once = cache(logging.getLogger(__name__).warning)


class _WatchedFile:
    """A module's names and its classes' members, as its import left them."""

    def __init__(self, name: str) -> None:
        self._is_tested = source_digest(name) == TESTED_SOURCES[name]
        names = vars(sys.modules[name])
        classes = [value for value in names.values() if isinstance(value, type) and value.__module__ == name]
        self._namespaces: list[Mapping[str, Any]] = [names, *map(vars, classes)]
        self._copies = list(map(dict, self._namespaces))
        self._functions = [value for copy in self._copies for value in copy.values() if isinstance(value, FunctionType)]
        self._behaviours = list(map(_behaviour, self._functions))

    def is_unchanged(self) -> bool:
        if not _are_equal(self._namespaces, self._copies):
            for namespace, copy in zip(self._namespaces, self._copies, strict=True):
                copy.update({name: namespace[name] for name in _ADDED_BY_PYTHON if name in namespace})
            if not _are_equal(self._namespaces, self._copies):
                return False
        return self._is_tested and _are_equal(list(map(_behaviour, self._functions)), self._behaviours)


_watched: dict[str, _WatchedFile] = {}


def watch(module_name: str) -> None:
    """Record a module as it is. Call this on its last line, before a plug-in can patch it."""
    _watched[module_name] = _WatchedFile(module_name)


def source_digest(module_name: str) -> str:
    source = Path(str(sys.modules[module_name].__file__)).read_text(encoding="utf-8")
    return hashlib.sha256(source.encode()).hexdigest()[:16]


def is_as_tested(*module_names: str) -> bool:
    """Whether these watched modules, and the parts of torch that they call, are neither edited nor patched."""
    for name in module_names:
        if name not in _watched:  # a plug-in has built its own network on part of ours
            return False
        if not _watched[name].is_unchanged():
            _warn_once(f"{name} has been changed, so torch's slower operations run in place of its CPU kernels.")
            return False
    return all(map(_is_torchs_own, _torch_parts(torch), _TORCH_NAMES))


def is_plain(layer: nn.Module, *classes: type) -> bool:
    """Whether a layer is of exactly one of these classes, with no hook and no method of its own."""
    layer_class: type = type(layer)
    if layer_class not in classes or any(_hooks(layer)) or any(_global_hooks(nn.modules.module)):
        return False
    return _method_names(layer_class).isdisjoint(vars(layer))


class Blueprint:
    """Layers as they were built, down to each one's class, settings, parameters and hooks."""

    def __init__(self, layers: Sequence[nn.Module]) -> None:
        self._layers = list(layers)
        self._parts = [part for layer in layers for part in layer.modules()]
        self._classes = list(map(type, self._parts))
        self._attributes = {
            training: [_copied_attributes(part) | {"training": training} for part in self._parts]
            for training in (False, True)
        }

    def matches(self, layers: Sequence[nn.Module], training: bool) -> bool:
        """Whether these are the same layers, unchanged and all in the same mode. Their weights' values may differ."""
        return (
            list(layers) == self._layers
            and list(map(type, self._parts)) == self._classes
            and _are_equal(list(map(vars, self._parts)), self._attributes[training])
        )


def _copied_attributes(layer: nn.Module) -> dict[str, Any]:
    """Return a layer's attributes, with copies of the dictionaries that hold its parameters, children and hooks."""
    return {name: dict(value) if isinstance(value, dict) else value for name, value in vars(layer).items()}


@cache
def _method_names(layer_class: type) -> frozenset[str]:
    return frozenset(name for name in dir(layer_class) if callable(getattr(layer_class, name, None)))


def _is_torchs_own(part: Any, name: str) -> bool:
    """A plug-in may patch torch before anything here is imported, so there is no earlier copy to compare with."""
    is_named_so = getattr(part, "__name__", "") == name and not hasattr(part, "__wrapped__")
    return is_named_so and str(part.__module__).partition(".")[0] == "torch"


def _are_equal(present: object, recorded: object) -> bool:
    """Python compares the items of lists and dictionaries by identity first, which makes this quick."""
    try:
        return present == recorded
    except (RuntimeError, ValueError):  # a tensor or an array was replaced, and their comparison is no truth value
        return False
