"""Decides whether a kernel may stand in for Python layers.

The Python layers define the model. A kernel repeats what they computed when the tests compared the two, so it is used
only while nothing has changed: neither the source files, nor their functions at run time, nor the network's layers.
"""

import hashlib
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
    "semparse_core.families.transformer.model": "70d6d4e210a5d863",
    "semparse_core.families.transformer.tree_structure": "adf3fbee7084928f",
    "semparse_core.families.transformer.with_kernels": "12bfb6a2730f8a50",
    "semparse_core.neural.operations": "6ad57c9e51843241",
}
_TORCH_PATHS = (
    *("relu", "nn.functional.relu", "nn.Linear", "nn.Linear.forward", "nn.LayerNorm", "nn.LayerNorm.forward"),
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


class _WatchedFile:
    """A record of a module's names and its classes' members, as its import left them."""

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
            # Python adds a few names by itself, as when an object is copied. Those are no change.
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


def is_as_tested() -> bool:
    """Return whether the watched modules, and the parts of torch that they call, are neither edited nor patched."""
    return all(_watched[name].is_unchanged() for name in TESTED_SOURCES) and is_torch_unpatched()


def is_torch_unpatched() -> bool:
    return all(map(_is_from_torch, _torch_parts(torch), _TORCH_NAMES))


def is_plain(layer: nn.Module, layer_class: type) -> bool:
    """Return whether a layer is of exactly this class, with no hook and no method replaced on the instance."""
    has_hooks = any(_hooks(layer)) or any(_global_hooks(nn.modules.module))
    return _method_names(layer_class).isdisjoint(vars(layer)) and type(layer) is layer_class and not has_hooks


class Blueprint:
    """A record of layers as they were built, down to each one's class, settings, parameters and hooks."""

    def __init__(self, layers: Sequence[nn.Module]) -> None:
        self._layers = list(layers)
        self._parts = [part for layer in layers for part in layer.modules()]
        self._classes = list(map(type, self._parts))
        self._attributes = {
            training: [_copied_attributes(part) | {"training": training} for part in self._parts]
            for training in (False, True)
        }

    def matches(self, layers: Sequence[nn.Module], training: bool) -> bool:
        """Return whether these are the same layers, unchanged but for their weights' values, and all in this mode."""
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


def _is_from_torch(part: Any, name: str) -> bool:
    """Return whether a function or class is still the one that torch defines under this name.

    A plug-in may patch torch before anything here is imported, so there is no earlier copy to compare with.
    """
    has_its_name = getattr(part, "__name__", "") == name and not hasattr(part, "__wrapped__")
    return has_its_name and str(part.__module__).partition(".")[0] == "torch"


def _are_equal(present: object, recorded: object) -> bool:
    """Compare two lists or dictionaries. This is quick, since Python compares their items by identity first."""
    try:
        return present == recorded
    except (RuntimeError, ValueError):  # a tensor or an array was replaced, and their comparison is no truth value
        return False
