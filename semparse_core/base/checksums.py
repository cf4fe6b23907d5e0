"""The checksum that is kept of every stored file: its SHA-256 in hexadecimal, as `sha256sum` prints it."""

import hashlib
from collections.abc import Iterator

from semparse_core.base.content import Content


def checksum(content: Content) -> str:
    passing = Checksummed(content)
    for _ in passing:
        pass
    return passing.checksum


class Checksummed:
    """Yields the content's chunks and sums them on the way, so that a large file is produced only once."""

    def __init__(self, content: Content) -> None:
        self._chunks = [content] if isinstance(content, bytes) else content
        self._digest = hashlib.sha256()

    def __iter__(self) -> Iterator[bytes]:
        for chunk in self._chunks:
            self._digest.update(chunk)
            yield chunk

    @property
    def checksum(self) -> str:
        """Of the chunks yielded so far."""
        return self._digest.hexdigest()
