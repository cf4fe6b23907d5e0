"""Writes what a search's runs read into the search's folder.

The test examples are never written. Only a final run's own job carries them.
"""

import json
from collections.abc import Callable, Sequence
from dataclasses import asdict
from functools import cache, partial
from typing import NamedTuple

from orchestrator.search.definitions import data_for
from orchestrator.search.migrations import as_the_search_began, current_table
from orchestrator.search.parents import Parents, lineage_of
from orchestrator.store import search_files
from orchestrator.store.checked_files import staged_files
from orchestrator.store.search import Search
from orchestrator.study.inputs import Inputs
from orchestrator.study.plan import parent_models
from semparse_core.base.checksums import Fingerprint, checked_json, fingerprint
from semparse_core.base.content import Content
from semparse_core.base.damage import file_damage
from semparse_core.base.errors import InputError
from semparse_core.base.plugins import Plugin
from semparse_core.base.storage import parquet_bytes
from semparse_core.data.examples import Example, to_table
from semparse_core.data.resource_names import DATABASE, LEXICON
from semparse_core.parsing.checkpoint import damage_by_manifest, model_file_names

# These may be missing without any damage, since a search may have begun before any in its study needed them.
_STAGED_WHEN_NEEDED = [f"{search_files.RESOURCES}/{name}" for name in (DATABASE, LEXICON)]


class _File(NamedTuple):
    """A file to stage."""

    make: Callable[[], Content]
    expected: Fingerprint | None = None  # if that is known without making it


class Staging:
    """Keeps the files in one search's folder in step with its inputs."""

    def __init__(self, search: Search, inputs: Inputs, parents: Parents, warn: Callable[[str], None]) -> None:
        self.inputs = as_the_search_began(inputs, search.definition)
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
            elif name in search_files.TABLES and (flagged := current_table(self._search, name, self.inputs)):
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


def stage_plugins(search: Search, plugins: Sequence[Plugin]) -> None:
    """Store the present version of each plug-in, beside any earlier ones.

    A plug-in may be changed between launches, and a served model takes the version that trained it.
    """
    for plugin in plugins:
        for name, content in plugin.files.items():
            (search.folder / search_files.PLUGINS / plugin.digest).write(name, content)
