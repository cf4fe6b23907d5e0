"""Reads a file's bytes and text, and reports errors with their place in the file."""

import lzma
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import pyarrow as pa

from semparse_core.base.errors import InputError
from semparse_core.data.limits import MAX_FILE_BYTES, MAX_FILLER

_COMPRESSIONS = {".gz": "gzip", ".gzip": "gzip", ".bz2": "bz2", ".zst": "zstd", ".zstd": "zstd", ".xz": "xz"}
_CHUNK_BYTES = 2**20
_CHUNKS_TO_ESTIMATE = 32  # after which a bzip2 file's unpacked size is estimated
_FILLER = ",;|\t\n "
_UNSUPPORTED = {
    (".xls", ".ods"): "a workbook other than .xlsx. Save it as .xlsx or 'CSV UTF-8'",
    (".zip", ".7z", ".rar", ".tar", ".tgz"): "an archive. Unpack it",
    (".pkl", ".pickle", ".pt"): "a pickle, which could run code. Save it as Parquet",
    (".sqlite", ".sqlite3", ".db", ".pdf", ".h5"): "a database or a document. Export the examples as CSV",
}


class Fault(Exception):
    """A problem in a file, with its remedy. `reading` adds the file's name."""

    def __init__(self, problem: str, place: str | None = None) -> None:
        super().__init__(problem)
        self.place = place


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn a Fault into an InputError that names the file."""
    try:
        yield
    except Fault as fault:
        raise InputError(printable(f"{path}, {fault.place}: {fault}" if fault.place else f"{path}: {fault}")) from None


def printable(text: str) -> str:
    """Write out a text's control characters, so that no terminal acts on them."""
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)


def excerpt(text: str, length: int = 60) -> str:
    """Quote the start of a user's text, for a message."""
    return f"'{printable(text[:length])}{'...' if len(text) > length else ''}'"


def format_suffix(path: Path) -> str:
    """Return the suffix that names a file's format. That of `a.csv.gz` is `.csv`."""
    return (path.with_suffix("") if path.suffix.lower() in _COMPRESSIONS else path).suffix.lower()


def read_bytes(path: Path) -> bytes:
    """Read a file within the size limit, and unpack it if its name says that it is compressed."""
    for suffixes, kind in _UNSUPPORTED.items():
        if format_suffix(path) in suffixes:
            raise Fault(f"this format is not supported: it is {kind}.")
    try:
        with path.open("rb") as file:
            stream = _unpacked(file, _COMPRESSIONS.get(path.suffix.lower()))
            chunks: list[bytes] = []
            size = 0
            while max(size, path.stat().st_size) <= MAX_FILE_BYTES:
                if not (chunk := stream.read(_CHUNK_BYTES)):
                    return b"".join(chunks)
                chunks.append(chunk)
                size += len(chunk)
                if path.suffix.lower() == ".bz2" and len(chunks) == _CHUNKS_TO_ESTIMATE:
                    _refuse_nearly_too_large(size * path.stat().st_size / file.tell())
    except (OSError, ValueError, EOFError, lzma.LZMAError) as error:
        cause = getattr(error, "strerror", None) or error
        raise Fault(f"cannot be read ({cause}). Check the path, and that the file is whole.") from None
    raise Fault(f"larger than the limit of {MAX_FILE_BYTES // 2**20} MiB. Use a part of it.")


def _refuse_nearly_too_large(estimate: float) -> None:
    """Refuse a bzip2 file by an estimate of its size, since unpacking it to the limit would take half a minute."""
    if estimate > 0.9 * MAX_FILE_BYTES:
        raise Fault(
            f"it would unpack to about {estimate / 2**20:,.0f} MiB, and the limit is {MAX_FILE_BYTES // 2**20} MiB. "
            "Use a part of it, or unpack it yourself if it is just under."
        )


def _unpacked(file: BinaryIO, kind: str | None) -> Any:
    if kind == "xz":  # which pyarrow lacks
        return lzma.LZMAFile(file)
    return pa.CompressedInputStream(file, kind) if kind else file


def decode(content: bytes) -> str:
    """Decode UTF-8 text, and turn every kind of line ending into a line feed."""
    remedy = (
        "Save the file as UTF-8 (in a spreadsheet, 'CSV UTF-8'). "
        "If it is compressed, a workbook or Parquet, end its name as such files do: .gz, .xlsx, .parquet."
    )
    content = content.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    try:
        text = content.replace(b"\0", b"\xff").decode("utf-8-sig")  # a NUL is a sign of UTF-16
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise Fault(f"the text is not UTF-8. {remedy}", f"line {line}") from None
    return _without_endless_filler(text)


def blocks(text: str) -> Iterator[tuple[str, Callable[[], str]]]:
    """Yield each whole block of MAX_FILLER characters, with a function that names its place.

    A quick test of each block finds a vast defect, such as a row of a million cells, before any row is parsed.
    """
    for start in range(0, len(text) - MAX_FILLER + 1, MAX_FILLER):
        yield text[start : start + MAX_FILLER], partial(_place, text, start)


def _place(text: str, index: int) -> str:
    line = text.count("\n", 0, index) + 1
    return f"line {line}"


def _without_endless_filler(text: str) -> str:
    """Cut off a vast run of empty rows at the end, and refuse one anywhere else.

    A spreadsheet may end with a million empty rows, and going through many more would take minutes.
    """
    filled = len(text.rstrip(_FILLER))
    if len(text) - filled > MAX_FILLER and (line_end := text.find("\n", filled)) >= 0:
        text = text[: text.rfind("\n", line_end, line_end + MAX_FILLER) + 1]
    for block, place in blocks(text[:filled]):
        if not block.strip(_FILLER):
            raise Fault(f"over {MAX_FILLER:,} blanks and separators in a row. Delete the empty rows.", place())
    return text
