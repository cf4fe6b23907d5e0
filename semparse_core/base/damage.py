"""Tells whether a stored file is missing, empty or cut short."""

import json
from collections.abc import Mapping

import pyarrow as pa

from semparse_core.base.storage import Folder, MissingFile

_LENGTH_BYTES = 8  # before a safetensors file's header


class Damaged(Exception):
    """A run met a damaged file, which is no fault of its settings."""


def file_damage(folder: Folder, name: str, saved_size: int | None = None) -> str | None:
    """A sentence without its full stop. Where its size was not recorded, the file's own structure is the judge."""
    size = folder.size(name)
    if size is None:
        return f"{folder}/{name} is missing"
    if size == saved_size:
        return None
    if size == 0:
        return f"{folder}/{name} is empty"
    if saved_size is None and _is_whole(folder, name, size):
        return None
    return f"{folder}/{name} is {'longer than it was saved' if saved_size and size > saved_size else 'cut short'}"


def first_damage(folder: Folder, saved_sizes: Mapping[str, int | None]) -> str | None:
    return next(filter(None, (file_damage(folder, name, size) for name, size in saved_sizes.items())), None)


def _is_whole(folder: Folder, name: str, size: int) -> bool:
    try:
        if name.endswith(".json"):
            json.loads(folder.read(name))
        elif name.endswith(".parquet"):
            folder.read_table(name)
        elif name.endswith(".safetensors") or name.startswith("state-"):
            return _safetensors_size(folder, name, size) == size
    except (ValueError, KeyError, TypeError, AttributeError, pa.ArrowException, MissingFile):
        return False
    return True


def _safetensors_size(folder: Folder, name: str, most: int) -> int:
    """As its header has it."""
    with folder.open(name) as file:
        length = int.from_bytes(file.read(_LENGTH_BYTES), "little")
        entries = json.loads(file.read(min(length, most)))
    entries.pop("__metadata__", None)
    return _LENGTH_BYTES + length + max((entry["data_offsets"][1] for entry in entries.values()), default=0)
