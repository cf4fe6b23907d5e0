"""A table of things that study files name. The built-in ones enter it as a plug-in's do."""

import re
from collections.abc import Iterator, Mapping
from importlib import import_module
from typing import Generic, TypeVar

from semparse_core.base.errors import InputError, suggest
from semparse_core.base.plugins import is_built_in, load_installed_plugins

_Item = TypeVar("_Item")
_NAME = re.compile(r"[a-z][a-z0-9_]{0,59}")  # it becomes part of a column's name, and of an MLflow metric's


class Registry(Generic[_Item]):
    """Things of one kind, by name.

    `built_in` names the module that registers each built-in one. That module is imported when the name is first looked
    up, so it may lie in a higher layer than the registry, and costs nothing until it is used.
    """

    def __init__(self, kind: str, built_in: Mapping[str, str] | None = None) -> None:
        self.kind = kind
        self._items: dict[str, _Item] = {}
        self._modules = dict(built_in or {})

    def add(self, name: str, item: _Item, module: str) -> None:
        """Register an item. A plug-in's replaces an earlier one of its name, as when a notebook reloads a file."""
        if not isinstance(name, str) or not _NAME.fullmatch(name):
            raise ValueError(f"a {self.kind} needs a name of lower-case letters, digits and _, not {name!r}")
        if is_built_in(self._modules.get(name, "")) and self._modules[name] != module:
            raise ValueError(f"'{name}' is the name of a built-in {self.kind}; give yours another")
        self._items[name], self._modules[name] = item, module

    def __contains__(self, name: str) -> bool:
        if name not in self._modules:
            load_installed_plugins()  # only now, since they may be slow to import
        return name in self._modules

    def __iter__(self) -> Iterator[str]:
        return iter(self._modules)

    def __getitem__(self, name: str) -> _Item:
        if name not in self:
            raise InputError(self.unknown(name))
        if name not in self._items:
            import_module(self._modules[name])
        return self._items[name]

    def unknown(self, name: str) -> str:
        """Return the error message for a name that is not registered."""
        return (
            f"'{name}' is not a {self.kind}. {suggest(name, self._modules)} "
            "If a plug-in adds it, list that under `plugins`."
        )

    def module_of(self, name: str) -> str:
        return self._modules[name]
