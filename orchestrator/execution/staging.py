"""Writes what a search's runs read into the search's folder.

The test examples are never written. Only a final run's own job carries them.
"""

import io
import json
import sqlite3
import tempfile
import zipfile
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from orchestrator.search.definitions import data_for
from orchestrator.search.parents import Parents, lineage_of
from orchestrator.store import search_files
from orchestrator.store.checked_files import staged_files
from orchestrator.store.definition import Definition
from orchestrator.store.search import Search
from orchestrator.study.inputs import Inputs
from orchestrator.study.plan import parent_models
from semparse_core.base.checksums import Fingerprint, checked_json, fingerprint, read_checked_json
from semparse_core.base.content import Content
from semparse_core.base.damage import file_damage
from semparse_core.base.errors import InputError
from semparse_core.base.plugins import Plugin
from semparse_core.base.storage import Folder, parquet_bytes
from semparse_core.data.examples import Example, forms, from_table, to_table
from semparse_core.data.resource_names import DATABASE, LEXICON
from semparse_core.parsing.checkpoint import damage_by_manifest, model_file_names
from semparse_core.sql.folder import FOLDER_MARKS
from semparse_core.sql.sqlite_files import read_sqlite, without_rows
from semparse_core.transforms.markers import as_anonymised

_DATABASE_COPY = f"{search_files.RESOURCES}/{DATABASE}"
# These may be missing without any damage, since a search may have begun before any in its study needed them.
_STAGED_WHEN_NEEDED = [f"{search_files.RESOURCES}/{name}" for name in (DATABASE, LEXICON)]


class _File(NamedTuple):
    """A file to stage."""

    make: Callable[[], Content]
    expected: Fingerprint | None = None  # if that is known without making it


class Staging:
    """Keeps the files in one search's folder in step with its inputs."""

    def __init__(self, search: Search, inputs: Inputs, parents: Parents, warn: Callable[[str], None]) -> None:
        self.inputs = _as_the_search_began(inputs, search.definition)
        self._search = search
        self._parents = parents
        self._warn = warn

    def stage(self) -> None:
        """Write every file that is missing or damaged. The inputs are the search's own, so it comes out the same."""
        folder, runs = self._search.folder, self._search.runs.values()
        listed = staged_files(self._search)
        saved = dict(listed)
        private = {f"{search_files.RESOURCES}/{name}" for name in self.inputs.private_resources}
        has_finals = any(run.sees_test for run in runs)
        for name, file in self._files().items():
            damage = file_damage(folder, name, file.expected or saved.get(name))
            # Until a final has run, final.train_on_dev may change.
            if damage or (name == search_files.FINAL_TRAIN and not has_finals):
                saved[name] = folder.write(name, file.make(), private=name in private)
            elif name in search_files.TABLES and (flagged := self._flagged_as_anonymised(name)):
                saved[name] = folder.write(name, parquet_bytes(to_table(flagged)))
            elif file.expected or name not in saved:
                saved[name] = file.expected or fingerprint(folder.read_chunks(name))
            if name in private:  # its source may have been readable by all when it was written
                folder.make_private(name)
            if damage and runs and name not in _STAGED_WHEN_NEEDED:
                self._warn(f"{damage}. It is written again from the study's own files.")
        if saved != listed:
            fingerprints = {name: asdict(saved[name]) for name in saved}
            folder.write(search_files.STAGED, checked_json({"files": fingerprints}))
        _restrict_database_copies(self._search, self.inputs)

    def _flagged_as_anonymised(self, table: str) -> list[Example] | None:
        """Return a staged table's examples with their flag, if it is from a release that did not flag each one."""
        if not self.inputs.anonymised:
            return None
        examples = from_table(self._search.folder.read_table(table))
        return as_anonymised(examples) if any(example.entities is None for example in examples) else None

    def _files(self) -> dict[str, _File]:
        """Return the files to stage, by name. The parents come first, since dev depends on what they know."""
        files: dict[str, _File] = {}
        for key, model in parent_models(self._search.definition.settings).items():
            files |= self._parent_files(key, model)
        tables = cache(self._tables)

        def table_bytes(name: str) -> bytes:
            return parquet_bytes(to_table(tables()[name]))

        for name in search_files.TABLES:
            files[name] = _File(partial(table_bytes, name))
        if lexicon := self.inputs.lexicon:
            files[search_files.ANONYMISER] = _File(lambda: json.dumps(lexicon.to_json()).encode())
        for name, content in self.inputs.resources.items():
            # The search keeps to its copy of the database, whatever becomes of the rows, so that its scores compare.
            expected = None if name == DATABASE else fingerprint(content)
            files[f"{search_files.RESOURCES}/{name}"] = _File(partial(bytes, content), expected)
        return files

    def _parent_files(self, key: str, model: str) -> dict[str, _File]:
        """Return the files of a warm start's parent, or none if the original is gone and the search's copy is whole."""
        place = f"{search_files.PARENTS}/{key}"
        try:
            if self._parents.hash(model) != self._search.definition.parent_hashes[key]:
                raise InputError(f"{model} now names a later model.")
        except InputError as error:  # the search's own copy must do
            if damage := damage_by_manifest(self._search.folder / place):
                raise InputError(f"{damage}, and it cannot be copied again: {error}") from None
            return {}
        parent = self._parents.folder(model)
        names = model_file_names(parent)
        return {
            f"{place}/{name}": _File(partial(parent.read_chunks, name), fingerprint(parent.read_chunks(name)))
            for name in names
        }

    def _tables(self) -> dict[str, list[Example]]:
        definition, dataset = self._search.definition, self.inputs.dataset
        parents = (self._search.folder / search_files.PARENTS / key for key in definition.split.new_to_parents)
        data = data_for(definition, dataset, lineage_of(parents))
        final_train = data.final_train
        if definition.split.train_on_dev:
            final_train = final_train + dataset.dev
        return {search_files.TRAIN: data.train, search_files.FINAL_TRAIN: final_train, search_files.DEV: data.dev}


def _as_the_search_began(inputs: Inputs, definition: Definition) -> Inputs:
    """Flag the examples as anonymised where a search of the first release took them to be.

    That release had no key `anonymised`, and went by whether the training forms held markers.
    """
    if definition.data.anonymised is not None or inputs.lexicon is None:
        return inputs
    has_markers = any(map(inputs.lexicon.has_markers, forms(inputs.dataset.train)))
    return inputs.as_anonymised() if has_markers else inputs


def _restrict_database_copies(search: Search, inputs: Inputs) -> None:
    """Apply `skip_columns` and the file's privacy to every copy of the data set's database in the study's storage.

    Earlier rounds and other variants have copies of their own, which may be from before either was set.
    """
    is_private = DATABASE in inputs.private_resources
    if not inputs.skip_columns and not is_private:
        return
    definition = search.definition
    storage = replace(search.folder, path=search.folder.path.removesuffix(f"/{definition.path}"))
    searches = storage / definition.study / definition.dataset
    for name in searches.files():
        if not name.endswith(f"/{_DATABASE_COPY}"):
            continue
        folder = searches / name.removesuffix(f"/{_DATABASE_COPY}")
        if is_private:
            folder.make_private(_DATABASE_COPY)
        if inputs.skip_columns:
            _remove_columns(folder, inputs.skip_columns, is_private)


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


def stage_plugins(search: Search, plugins: Sequence[Plugin]) -> None:
    """Store the present version of each plug-in, beside any earlier ones.

    A plug-in may be changed between launches, and a served model takes the version that trained it.
    """
    for plugin in plugins:
        for name, content in plugin.files.items():
            (search.folder / search_files.PLUGINS / plugin.digest).write(name, content)
