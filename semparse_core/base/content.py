"""A file's content, whole or in chunks. It is apart from storage.py so that using it does not import pyarrow."""

import io
from collections.abc import Iterable, Iterator
from typing import BinaryIO

CHUNK_BYTES = 16 * 2**20

Content = bytes | Iterable[bytes]  # a large file comes in chunks


def whole(content: Content) -> bytes:
    return content if isinstance(content, bytes) else b"".join(content)


def joined_parts(parts: Iterable[Content]) -> Iterator[bytes]:
    """Yield the chunks of one file that holds all the parts, each after its length."""
    for content in map(whole, parts):
        yield len(content).to_bytes(8, "little")
        yield content


def split_parts(file: BinaryIO) -> Iterator[BinaryIO]:
    """Yield the parts of a file that `joined_parts` made."""
    while length := file.read(8):
        yield io.BytesIO(file.read(int.from_bytes(length, "little")))
