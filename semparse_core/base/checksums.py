"""The checksums that are kept of stored files: SHA-256 in hexadecimal, as `sha256sum` prints it."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from semparse_core.base.content import Content

_CHECKSUM_KEY = "checksum"


@dataclass(frozen=True)
class Fingerprint:
    """A file's size and checksum as it was saved. Earlier releases did not record both."""

    size: int | None = None
    checksum: str | None = None


def fingerprint(content: Content) -> Fingerprint:
    chunks = Fingerprinted(content)
    for _ in chunks:
        pass
    return chunks.fingerprint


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
        """The size and checksum of the chunks that were yielded so far."""
        return Fingerprint(self._size, self._digest.hexdigest())


def checked_json(record: Mapping[str, Any]) -> bytes:
    """Return the record as JSON that holds its own checksum."""
    return json.dumps({**record, _CHECKSUM_KEY: _checksum_of(record)}).encode()


def read_checked_json(content: bytes) -> Any:
    """Parse JSON, and raise ValueError if it does not match the checksum in it. JSON without one is accepted."""
    record = json.loads(content)
    if isinstance(record, dict) and _CHECKSUM_KEY in record:
        stored_checksum = record.pop(_CHECKSUM_KEY)
        if stored_checksum != _checksum_of(record):
            raise ValueError("it does not match its checksum")
    return record


def _checksum_of(record: Mapping[str, Any]) -> str:
    return hashlib.sha256(json.dumps(record, sort_keys=True).encode()).hexdigest()
