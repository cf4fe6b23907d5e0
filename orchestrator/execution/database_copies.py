"""Keeps the copies of a database in a study's folders as private as the study file now asks."""

import io
import sqlite3
import tempfile
import zipfile
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from pathlib import Path

from orchestrator.store import search_files
from orchestrator.store.search import Search
from orchestrator.study.inputs import Inputs
from semparse_core.base.checksums import checked_json, fingerprint, read_checked_json
from semparse_core.base.errors import InputError
from semparse_core.base.storage import Folder
from semparse_core.data.resource_names import DATABASE
from semparse_core.sql.folder import FOLDER_MARKS
from semparse_core.sql.sqlite_files import read_sqlite, without_rows

_DATABASE_COPY = f"{search_files.RESOURCES}/{DATABASE}"


def restrict_database_copies(searches: Iterable[Search], inputs: Inputs) -> None:
    """Apply a data set's `skip_columns`, and its file's privacy, to each of these searches' copies of its database.

    Earlier rounds and other variants have copies of their own, which may be from before either was set.
    """
    is_private = DATABASE in inputs.private_resources
    if not inputs.skip_columns and not is_private:
        return
    for search in searches:
        if search.folder.size(_DATABASE_COPY) is None:
            continue
        if is_private:
            search.folder.make_private(_DATABASE_COPY)
        if inputs.skip_columns:
            _remove_columns(search.folder, inputs.skip_columns, is_private)


def _remove_columns(folder: Folder, skipped: Sequence[str], is_private: bool) -> None:
    """Take columns out of a search's copy of its database, and record the new checksum. Its rows stay as they are."""
    try:
        listing = read_checked_json(folder.read_if_present(search_files.STAGED) or b"")
    except ValueError:  # the search's next launch lists its files again
        listing = {"files": {}}
    if set(skipped) <= set(listing.get("skip_columns", ())):  # so that a large copy is read only once
        return
    content = folder.read(_DATABASE_COPY)
    try:
        restricted = _without_columns(content, skipped)
    except (InputError, sqlite3.Error, zipfile.BadZipFile):
        # A damaged copy may still hold the values. Its search writes it again if it is ever run.
        folder.delete(_DATABASE_COPY)
        return
    if restricted != content:
        folder.write(_DATABASE_COPY, restricted, private=is_private)
    files = listing["files"] | {_DATABASE_COPY: asdict(fingerprint(restricted))}
    folder.write(search_files.STAGED, checked_json({"files": files, "skip_columns": list(skipped)}))


def _without_columns(content: bytes, skipped: Sequence[str]) -> bytes:
    """Return a stored database, or an archive of them, without these columns."""
    if content.startswith(b"PK"):
        restricted = io.BytesIO()
        with zipfile.ZipFile(io.BytesIO(content)) as archive, zipfile.ZipFile(restricted, "w") as target:
            for name in archive.namelist():
                target.writestr(zipfile.ZipInfo(name), _without_columns(archive.read(name), skipped))
        return restricted.getvalue()
    # What is stored of a large folder of databases is only its path.
    if content.startswith(FOLDER_MARKS) or without_rows(content, skipped) == without_rows(content):
        return content
    with tempfile.TemporaryDirectory(prefix="orch-database-") as scratch:
        copy = Path(scratch, "copy.sqlite")
        copy.write_bytes(content)
        return read_sqlite(copy, skipped)
