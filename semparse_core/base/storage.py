"""A folder on a disk, S3 or GCS, whose files are written whole or not at all."""

import io
import os
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, NamedTuple, cast

import pyarrow as pa
import pyarrow.parquet as parquet
from pyarrow import fs

from semparse_core.base.checksums import Fingerprint, Fingerprinted
from semparse_core.base.content import CHUNK_BYTES, Content
from semparse_core.base.errors import InputError

_MOST_READS = 5
_GCS_RETRY_SECONDS = 30  # its client would otherwise retry for 15 minutes


class StorageError(OSError):
    """A `Folder` could not be read or written. Any other OSError in a run is that run's own."""


class MissingFile(StorageError, FileNotFoundError):
    pass


class Stamp(NamedTuple):
    """What a listing says of a file. It changes when the file does."""

    size: int
    modified_ns: int


@contextmanager
def _as_storage_errors() -> Iterator[None]:
    try:
        yield
    except StorageError:
        raise
    except OSError as error:
        raise (MissingFile if isinstance(error, FileNotFoundError) else StorageError)(str(error)) from error


class _Reader(io.BufferedIOBase):
    """A file that is open for reading, and whose failures are `StorageError`s."""

    def __init__(self, stream: pa.NativeFile) -> None:
        self._stream = stream

    def readable(self) -> bool:
        return True

    @_as_storage_errors()
    def read(self, size: int | None = -1) -> bytes:
        return self._stream.read(None if size == -1 else size)

    def close(self) -> None:
        self._stream.close()


@dataclass(frozen=True)
class Folder:
    """A folder on a disk or in a bucket. It need not exist yet."""

    filesystem: fs.FileSystem
    path: str
    scheme: str = ""

    @classmethod
    @_as_storage_errors()
    def at(cls, location: "str | Path | Folder") -> "Folder":
        """Return the folder at a path, or at an `s3://` or `gs://` address."""
        if isinstance(location, Folder):
            return location
        scheme, separator, _ = str(location).partition("://")
        if not separator:
            return cls(fs.LocalFileSystem(), str(Path(location).resolve()))
        uri = str(location)
        if scheme in ("gs", "gcs") and "retry_limit_seconds=" not in uri:
            uri += f"{'&' if '?' in uri else '?'}retry_limit_seconds={_GCS_RETRY_SECONDS}"
        try:
            filesystem, path = fs.FileSystem.from_uri(uri)
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError):  # its message would repeat any password
            raise InputError(
                f"The {scheme}:// address is not a folder. Give a path, s3://BUCKET/PREFIX or gs://BUCKET/PREFIX."
            ) from None
        if isinstance(filesystem, fs.S3FileSystem):
            filesystem = _without_write_queue(filesystem)
        return cls(filesystem, path.rstrip("/"), "" if scheme == "file" else scheme)

    def __truediv__(self, name: str) -> "Folder":
        return Folder(self.filesystem, f"{self.path}/{name}", self.scheme)

    def __str__(self) -> str:
        """Return its address without credentials or options, so that it is safe to show."""
        return f"{self.scheme}://{self.path}" if self.scheme else self.path

    @_as_storage_errors()
    def open(self, name: str) -> BinaryIO:
        return cast(BinaryIO, _Reader(self.filesystem.open_input_stream(f"{self.path}/{name}", compression=None)))

    def read(self, name: str) -> bytes:
        for _ in range(_MOST_READS):
            with self.open(name) as stream:
                content = stream.read()
            # A bucket is asked for the size and then for that many bytes, and the file may be replaced in between.
            if not self.scheme or self.size(name) == len(content):
                break
        return content

    def read_chunks(self, name: str) -> Iterator[bytes]:
        with self.open(name) as stream:
            while chunk := stream.read(CHUNK_BYTES):
                yield chunk

    def read_if_present(self, name: str) -> bytes | None:
        try:
            return self.read(name)
        except FileNotFoundError:
            return None

    @_as_storage_errors()
    def write(self, name: str, content: Content, private: bool = False) -> Fingerprint:
        """Write a file whole or not at all, and return its size and checksum.

        On a disk, only its owner can read a `private` file. A bucket's own rules decide who reads its files.
        """
        chunks = Fingerprinted(content)
        if self.scheme:
            self._upload(name, chunks)
            return chunks.fingerprint
        target = Path(self.path, name)
        partial = target.with_name(f"{target.name}.{uuid.uuid4().hex[:8]}.partial")
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            partial.touch(mode=0o600 if private else 0o666)
            with partial.open("wb") as file:
                file.writelines(chunks)
                file.flush()
                os.fsync(file.fileno())  # or a power cut could leave the new name on an empty file
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
        return chunks.fingerprint

    def make_private(self, name: str) -> None:
        """Let only its owner read a file on a disk. Another user's file is left as it is."""
        if not self.scheme:
            with suppress(OSError):
                Path(self.path, name).chmod(0o600)

    def copy_to(self, target: "Folder", names: Iterable[str]) -> None:
        for name in names:
            target.write(name, self.read_chunks(name))

    def read_table(self, name: str) -> pa.Table:
        return parquet.ParquetFile(pa.BufferReader(self.read(name))).read(use_threads=False)

    def files(self) -> list[str]:
        """Return the relative path of every file below the folder."""
        return list(self.listing())

    def sizes(self) -> dict[str, int]:
        """Return the size in bytes of every file below the folder, by its relative path."""
        return {name: stamp.size for name, stamp in self.listing().items()}

    @_as_storage_errors()
    def listing(self) -> dict[str, Stamp]:
        """Return the stamp of every file below the folder. A bucket takes one request for each thousand."""
        entries = self.filesystem.get_file_info(fs.FileSelector(self.path, allow_not_found=True, recursive=True))
        return {
            entry.path.removeprefix(self.path + "/"): Stamp(entry.size, entry.mtime_ns or 0)
            for entry in entries
            if entry.is_file
        }

    @_as_storage_errors()
    def subfolders(self) -> list[str]:
        """Return the names of the folders directly within this one."""
        entries = self.filesystem.get_file_info(fs.FileSelector(self.path, allow_not_found=True))
        return [entry.base_name for entry in entries if entry.type == fs.FileType.Directory]

    @_as_storage_errors()
    def size(self, name: str) -> int | None:
        """Return a file's size in bytes, or None if there is no such file."""
        entry = self.filesystem.get_file_info(f"{self.path}/{name}")
        return entry.size if entry.is_file else None

    @_as_storage_errors()
    def remove(self) -> None:
        """Delete the folder, with all that it holds."""
        try:
            self.filesystem.delete_dir(self.path)
        except OSError:
            # A prefix on GCS is gone with its last file, and deleting it then raises a plain OSError.
            if self.files():
                raise

    @_as_storage_errors()
    def delete(self, name: str) -> None:
        with suppress(FileNotFoundError):
            self.filesystem.delete_file(f"{self.path}/{name}")
        if not self.scheme and "/" in name:
            with suppress(OSError):  # it still holds other files
                Path(self.path, name).parent.rmdir()

    def _upload(self, name: str, chunks: Iterable[bytes]) -> None:
        """Write an object to a bucket. An error in `chunks` closes the stream too, so the part is then deleted."""
        with self.filesystem.open_output_stream(f"{self.path}/{name}", compression=None) as stream:
            try:
                for chunk in chunks:
                    stream.write(chunk)
            except Exception:
                with suppress(OSError):
                    stream.close()
                    self.delete(name)
                raise


def _without_write_queue(filesystem: fs.S3FileSystem) -> fs.S3FileSystem:
    """Return the same file system, but one that does not queue a whole file in memory while it uploads."""
    rebuild, (options,) = filesystem.__reduce__()
    return rebuild({**options, "background_writes": False})


def parquet_bytes(table: pa.Table) -> bytes:
    buffer = pa.BufferOutputStream()
    parquet.write_table(table, buffer)
    return buffer.getvalue().to_pybytes()
