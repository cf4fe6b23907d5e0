"""A file's bytes and text, and errors that say where in it they are."""

import lzma
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import pyarrow as pa

from semparse_core.base.errors import InputError
from semparse_core.data.limits import MAX_FILE_BYTES, MAX_FILLER

# By their first bytes, whatever the file is called.
_COMPRESSIONS = {b"\x1f\x8b": "gzip", b"BZh9": "bz2", b"\x28\xb5\x2f\xfd": "zstd", b"\xfd7zXZ": "xz"}
_FILLER = ",;|\t\n "
_UNSUPPORTED = {
    (b"\xd0\xcf\x11\xe0",): "an .xls workbook. Save it as .xlsx or 'CSV UTF-8'",
    (
        b"PK\x03\x04",
        b"7z\xbc\xaf",
        b"Rar!\x1a",
    ): "an archive, or a workbook other than .xlsx. Unpack it, or save it as CSV",
    (b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05"): "a pickle, which could run code. Save it as Parquet",
    (b"SQLite format", b"%PDF-", b"\x89HDF"): "a database or a document. Export the examples as CSV",
}


class Fault(Exception):
    """What is wrong and the remedy, for the caller that knows the file to report."""

    def __init__(self, problem: str, place: str | None = None) -> None:
        super().__init__(problem)
        self.place = place


@contextmanager
def reading(path: Path) -> Iterator[None]:
    try:
        yield
    except Fault as fault:
        raise InputError(printable(f"{path}, {fault.place}: {fault}" if fault.place else f"{path}: {fault}")) from None


def printable(text: str) -> str:
    """With control characters written out, so that no terminal acts on them."""
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)


def excerpt(text: str, length: int = 60) -> str:
    return f"'{printable(text[:length])}{'...' if len(text) > length else ''}'"


def read_bytes(path: Path) -> bytes:
    """Unpacked, if it is compressed."""
    try:
        with path.open("rb") as file:
            start = file.peek(8)
            kind = next((kind for magic, kind in _COMPRESSIONS.items() if start.startswith(magic)), None)
            kind = "bz2" if path.suffix.lower() == ".bz2" else kind
            stream = _unpacked(file, kind)
            if (
                path.stat().st_size <= MAX_FILE_BYTES
                and len(content := stream.read(MAX_FILE_BYTES + 1)) <= MAX_FILE_BYTES
            ):
                return content
    except (OSError, ValueError, EOFError, lzma.LZMAError) as error:
        cause = getattr(error, "strerror", None) or error
        raise Fault(f"cannot be read ({cause}). Check the path, and that the file is whole.") from None
    raise Fault(f"larger than the limit of {MAX_FILE_BYTES // 2**20} MiB. Use a part of it.")


def _unpacked(file: BinaryIO, kind: str | None) -> Any:
    if kind == "xz":  # which pyarrow lacks
        return lzma.LZMAFile(file)
    return pa.CompressedInputStream(file, kind) if kind else file


def decode(content: bytes) -> str:
    """The text, with every kind of line ending as a line feed."""
    for starts, kind in _UNSUPPORTED.items():
        if content.startswith(starts):
            raise Fault(f"this format is not supported: it is {kind}.")
    if content[257:263] == b"ustar\0" or content[257:265] == b"ustar  \0":
        raise Fault("this format is not supported: it is a tar archive. Unpack it.")
    remedy = "Save the file as UTF-8 (in a spreadsheet, 'CSV UTF-8')."
    content = content.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    try:
        text = content.replace(b"\0", b"\xff").decode("utf-8-sig")  # a NUL is a sign of UTF-16
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise Fault(f"the text is not UTF-8. {remedy}", f"line {line}") from None
    return _without_endless_filler(text)


def blocks(text: str) -> Iterator[tuple[str, Callable[[], str]]]:
    """Each whole stretch of MAX_FILLER characters, and what names its place. A glance at each finds a vast defect."""
    for start in range(0, len(text) - MAX_FILLER + 1, MAX_FILLER):
        yield text[start : start + MAX_FILLER], partial(_place, text, start)


def _place(text: str, index: int) -> str:
    line = text.count("\n", 0, index) + 1
    return f"line {line}"


def _without_endless_filler(text: str) -> str:
    """A spreadsheet may end with a million empty rows, and going through many more would take minutes."""
    filled = len(text.rstrip(_FILLER))
    if len(text) - filled > MAX_FILLER and (line_end := text.find("\n", filled)) >= 0:
        text = text[: text.rfind("\n", line_end, line_end + MAX_FILLER) + 1]
    for block, place in blocks(text[:filled]):
        if not block.strip(_FILLER):
            raise Fault(f"over {MAX_FILLER:,} blanks and separators in a row. Delete the empty rows.", place())
    return text
