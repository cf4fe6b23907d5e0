"""Keeps the copies of a database in a study's folders as private as the study file now asks."""

import sqlite3
import zipfile
from collections.abc import Iterable, Sequence
from dataclasses import asdict

from orchestrator.store import search_files
from orchestrator.store.search import Search
from orchestrator.study.inputs import Inputs
from semparse_core.base.checksums import checked_json, fingerprint, read_checked_json
from semparse_core.base.errors import InputError
from semparse_core.base.storage import Folder
from semparse_core.data.resource_names import DATABASE
from semparse_core.sql.folder import without_columns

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
        restricted = without_columns(content, skipped)
    except (InputError, sqlite3.Error, zipfile.BadZipFile):
        # A damaged copy may still hold the values. Its search writes it again if it is ever run.
        folder.delete(_DATABASE_COPY)
        return
    if restricted != content:
        folder.write(_DATABASE_COPY, restricted, private=is_private)
    files = listing["files"] | {_DATABASE_COPY: asdict(fingerprint(restricted))}
    folder.write(search_files.STAGED, checked_json({"files": files, "skip_columns": list(skipped)}))
