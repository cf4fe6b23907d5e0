"""Writes a command's output, but replaces only a file that orch wrote there and that nobody has changed since.

Neither a file's name nor its first lines tell an output from the user's own work. So the workspace keeps a checksum
of each output, under a name that is made from the output's path.
"""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

from orchestrator.workspace import Workspace
from semparse_core.base.errors import InputError


def write_output(content: bytes, output: Path) -> None:
    checksum = hashlib.sha256(content).hexdigest()
    if not output.is_file() or _checksum_of(output) != checksum:
        require_replaceable(output)
        output.parent.mkdir(parents=True, exist_ok=True)
        output.write_bytes(content)
    with suppress(OSError):  # the workspace may be read-only, and the file is then never replaced
        record = _record_of(output)
        record.parent.mkdir(parents=True, exist_ok=True)
        record.write_text(checksum)


def require_replaceable(output: Path) -> None:
    """Raise InputError if writing to `output` would lose something."""
    if not output.is_file() or not output.stat().st_size:
        return
    if output == Workspace.from_environment().report_file(output.stem):  # a study's page, which its launch writes too
        return
    record = _record_of(output)
    if not record.is_file() or record.read_text(errors="replace") != _checksum_of(output):
        raise InputError(
            f"{output} exists, and is not an unchanged output from this workspace. "
            "Name another file, or delete it first."
        )


def _record_of(output: Path) -> Path:
    name = hashlib.sha256(os.fsencode(output.resolve())).hexdigest()
    return Workspace.from_environment().home / "outputs" / name


def _checksum_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
