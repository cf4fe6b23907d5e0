"""Writes a command's output, but never over a file that could be the user's data."""

from contextlib import suppress
from pathlib import Path

from semparse_core.base.errors import InputError

_DOCUMENTS = (".html", ".htm", ".md", ".tex", ".pdf")
_COLUMNS = 3  # later ones depend on the study


def write_output(content: bytes, output: Path) -> None:
    if output.is_file() and not _is_an_earlier_output(output, content):
        raise InputError(
            f"{output} exists, and is not an earlier output of this kind. Name another file, or delete it first."
        )
    output.parent.mkdir(parents=True, exist_ok=True)
    output.write_bytes(content)


def _is_an_earlier_output(path: Path, content: bytes) -> bool:
    """A document may be replaced. A table may only if it starts with the same columns, since it could be data."""
    if path.resolve().suffix.lower() in _DOCUMENTS or not path.stat().st_size:
        return True
    if content.startswith(b"PAR1"):
        import pyarrow as pa
        from pyarrow import parquet

        with suppress(pa.ArrowException, OSError):
            return (
                parquet.read_schema(path).names[:_COLUMNS]
                == parquet.read_schema(pa.BufferReader(content)).names[:_COLUMNS]
            )
        return False
    with path.open("rb") as file:
        before, now = file.readline(2**16).rstrip(), content.partition(b"\n")[0].rstrip()
    return before.split(b",")[:_COLUMNS] == now.split(b",")[:_COLUMNS]
