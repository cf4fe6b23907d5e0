"""A table of things that study files name. The built-in ones enter it as a plug-in's do."""

import re
from collections.abc import Iterator
from typing import Generic, TypeVar

from semparse_core.base.errors import InputError, suggest
from semparse_core.base.plugins import is_built_in, load_installed_plugins

_Item = TypeVar("_Item")
_NAME = re.compile(r"[a-z][a-z0-9_]{0,59}")  # it becomes part of a column's name, and of an MLflow metric's


class Registry(Generic[_Item]):
    def __init__(self, kind: str) -> None:
        self.kind = kind
        self._items: dict[str, _Item] = {}
        self._modules: dict[str, str] = {}

    def add(self, name: str, item: _Item, module: str) -> None:
        """A plug-in's replaces an earlier one of its name, as when a notebook loads an edited file."""
        if not isinstance(name, str) or not _NAME.fullmatch(name):
            raise ValueError(f"a {self.kind} needs a name of lower-case letters, digits and _, not {name!r}")
        if name in self._items and is_built_in(self._modules[name]):
            raise ValueError(f"'{name}' is the name of a built-in {self.kind}; give yours another")
        self._items[name], self._modules[name] = item, module

    def __contains__(self, name: str) -> bool:
        if name not in self._items:
            load_installed_plugins()  # only now, since they may be slow to import
        return name in self._items

    def __iter__(self) -> Iterator[str]:
        return iter(self._items)

    def __getitem__(self, name: str) -> _Item:
        if name not in self:
            raise InputError(self.unknown(name))
        return self._items[name]

    def unknown(self, name: str) -> str:
        """The message for a name that it lacks."""
        return (
            f"'{name}' is not a {self.kind}. {suggest(name, self._items)} "
            "If a plug-in adds it, list that under `plugins`."
        )

    def module_of(self, name: str) -> str:
        return self._modules[name]
