"""Tells whether a stored file is missing, empty, cut short or changed."""

import json
from collections.abc import Mapping

import pyarrow as pa

from semparse_core.base.checksums import Fingerprint, fingerprint, read_checked_json
from semparse_core.base.storage import Folder, MissingFile, StorageError

_LENGTH_BYTES = 8  # before a safetensors file's header


class Damaged(Exception):
    """A run met a damaged file, which is no fault of its settings."""


def file_damage(folder: Folder, name: str, saved: Fingerprint | None = None, quick: bool = False) -> str | None:
    """A sentence without its full stop. A `quick` look goes by the saved size, and reads no large file.

    Where nothing was recorded of it, the file's own structure decides.
    """
    size, saved = folder.size(name), saved or Fingerprint()
    if size is None:
        return f"{folder}/{name} is missing"
    if size == 0 and saved.size != 0 and saved.checksum != fingerprint(b"").checksum:
        return f"{folder}/{name} is empty"
    if saved.size not in (None, size):
        return f"{folder}/{name} is {'longer than it was saved' if size > (saved.size or 0) else 'cut short'}"
    if saved.checksum and not quick and fingerprint(folder.read_chunks(name)).checksum != saved.checksum:
        return f"{folder}/{name} has changed since it was saved"
    if saved == Fingerprint() and not _is_whole(folder, name, size):
        return f"{folder}/{name} is cut short, or has changed since it was saved"
    return None


def first_damage(folder: Folder, saved: Mapping[str, Fingerprint | None], quick: bool = False) -> str | None:
    return next(filter(None, (file_damage(folder, name, one, quick) for name, one in saved.items())), None)


def _is_whole(folder: Folder, name: str, size: int) -> bool:
    try:
        if name.endswith(".json"):
            read_checked_json(folder.read(name))
        elif name.endswith(".parquet"):
            folder.read_table(name)
        elif name.endswith(".safetensors") or name.startswith("state-"):
            return _safetensors_size(folder, name, size) == size
    except (ValueError, KeyError, TypeError, AttributeError, pa.ArrowException, MissingFile):
        return False
    except StorageError:
        raise
    except OSError:  # as pyarrow reports a bad byte in a Parquet file
        return False
    return True


def _safetensors_size(folder: Folder, name: str, most: int) -> int:
    """As its header has it."""
    with folder.open(name) as file:
        length = int.from_bytes(file.read(_LENGTH_BYTES), "little")
        entries = json.loads(file.read(min(length, most)))
    entries.pop("__metadata__", None)
    return _LENGTH_BYTES + length + max((entry["data_offsets"][1] for entry in entries.values()), default=0)
