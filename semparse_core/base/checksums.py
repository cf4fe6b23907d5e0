"""The checksums that are kept of stored files: SHA-256 in hexadecimal, as `sha256sum` prints it."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from semparse_core.base.content import Content

_OWN_CHECKSUM = "checksum"


@dataclass(frozen=True)
class Fingerprint:
    """What is known of a file as it was saved."""

    size: int | None = None
    checksum: str | None = None


def fingerprint(content: Content) -> Fingerprint:
    passing = Fingerprinted(content)
    for _ in passing:
        pass
    return passing.fingerprint


class Fingerprinted:
    """Yields the content's chunks and sums them on the way, so that a large file is produced only once."""

    def __init__(self, content: Content) -> None:
        self._chunks = [content] if isinstance(content, bytes) else content
        self._digest = hashlib.sha256()
        self._size = 0

    def __iter__(self) -> Iterator[bytes]:
        for chunk in self._chunks:
            self._digest.update(chunk)
            self._size += len(chunk)
            yield chunk

    @property
    def fingerprint(self) -> Fingerprint:
        """Of the chunks yielded so far."""
        return Fingerprint(self._size, self._digest.hexdigest())


def checked_json(record: Mapping[str, Any]) -> bytes:
    """A JSON file that holds its own checksum, for a record that no other file lists."""
    return json.dumps({**record, _OWN_CHECKSUM: _checksum_of(record)}).encode()


def read_checked_json(content: bytes) -> Any:
    """Raises ValueError where it is damaged. JSON without a checksum is taken as it is."""
    record = json.loads(content)
    if isinstance(record, dict) and _OWN_CHECKSUM in record and record.pop(_OWN_CHECKSUM) != _checksum_of(record):
        raise ValueError("it does not match its checksum")
    return record


def _checksum_of(record: Mapping[str, Any]) -> str:
    return hashlib.sha256(json.dumps(record, sort_keys=True).encode()).hexdigest()
