"""The one check of whether a stored file is as it was saved, and the records that are built on it.

A record is a small JSON file that holds its own checksum. It has a byte-for-byte backup beside it, which is read only
when the record itself is damaged. Every other file has its checksum in a record.
"""

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import pyarrow as pa

from semparse_core.base.checksums import Fingerprint, checked_json, fingerprint, read_checked_json
from semparse_core.base.errors import InputError
from semparse_core.base.storage import Folder, MissingFile, StorageError

_LENGTH_BYTES = 8  # before a safetensors file's header


class Damaged(InputError):
    """A file that is needed is missing, or is not as it was saved."""


def file_damage(folder: Folder, name: str, saved: Fingerprint | None = None, quick: bool = False) -> str | None:
    """Say what is wrong with a file, in a sentence without its full stop, or return None if it is whole.

    A `quick` check compares only the size. A file with no `saved` fingerprint is judged by its own structure.
    """
    size = folder.size(name)
    saved = saved or Fingerprint()
    if size is None:
        return f"{folder}/{name} is missing"
    was_saved_empty = saved.size == 0 or saved.checksum == fingerprint(b"").checksum
    if size == 0 and not was_saved_empty:
        return f"{folder}/{name} is empty"
    if saved.size is not None and size < saved.size:
        return f"{folder}/{name} is cut short"
    if saved.size is not None and size > saved.size:
        return f"{folder}/{name} is longer than it was saved"
    if saved.checksum and not quick and fingerprint(folder.read_chunks(name)).checksum != saved.checksum:
        return f"{folder}/{name} has changed since it was saved"
    if saved == Fingerprint() and not _is_well_formed(folder, name, size):
        return f"{folder}/{name} is cut short, or has changed since it was saved"
    return None


def first_damage(folder: Folder, saved: Mapping[str, Fingerprint | None], quick: bool = False) -> str | None:
    """Say what is wrong with the first of these files that is damaged, or return None if all are whole."""
    for name, saved_fingerprint in saved.items():
        if damage := file_damage(folder, name, saved_fingerprint, quick):
            return damage
    return None


def backup_name(record_name: str) -> str:
    return record_name.removesuffix(".json") + ".copy.json"


def write_record(folder: Folder, name: str, record: Mapping[str, Any]) -> None:
    """Write a record and its backup. The backup goes first, so that it is never older than what a reader has seen."""
    content = checked_json(record)
    folder.write(backup_name(name), content)
    folder.write(name, content)


def read_record(folder: Folder, name: str) -> tuple[dict[str, Any] | None, str | None]:
    """Return a record, and what is wrong with its file if the backup had to be read.

    The record is None if neither file is whole. Both are None if neither file exists.
    """
    content = folder.read_if_present(name)
    if (record := _parsed_record(content)) is not None:
        return record, None
    backup = folder.read_if_present(backup_name(name))
    if content is None and backup is None:
        return None, None
    return _parsed_record(backup), file_damage(folder, name)


def mend_record(folder: Folder, name: str) -> str | None:
    """Make a record and its backup the same again, if either is whole. Returns what was wrong, if one was damaged."""
    record, damage = read_record(folder, name)
    if record is None:
        return None
    backup = folder.read_if_present(backup_name(name))
    if backup is not None and _parsed_record(backup) is None:
        damage = file_damage(folder, backup_name(name))
    if damage or _parsed_record(backup) != record:
        write_record(folder, name, record)
    return damage


def _parsed_record(content: bytes | None) -> dict[str, Any] | None:
    with suppress(ValueError):
        record = read_checked_json(content or b"")
        if isinstance(record, dict):
            return record
    return None


def _is_well_formed(folder: Folder, name: str, size: int) -> bool:
    try:
        if name.endswith(".json"):
            read_checked_json(folder.read(name))
        elif name.endswith(".parquet"):
            folder.read_table(name)
        elif name.endswith(".safetensors") or name.startswith("state-"):
            return _size_by_safetensors_header(folder, name, size) == size
    except (ValueError, KeyError, TypeError, AttributeError, pa.ArrowException, MissingFile):
        return False
    except StorageError:
        raise
    except OSError:  # as pyarrow reports a bad byte in a Parquet file
        return False
    return True


def _size_by_safetensors_header(folder: Folder, name: str, file_size: int) -> int:
    with folder.open(name) as file:
        header_length = int.from_bytes(file.read(_LENGTH_BYTES), "little")
        tensors = json.loads(file.read(min(header_length, file_size)))
    tensors.pop("__metadata__", None)
    data_length = max((tensor["data_offsets"][1] for tensor in tensors.values()), default=0)
    return _LENGTH_BYTES + header_length + data_length
