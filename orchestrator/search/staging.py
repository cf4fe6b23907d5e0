"""Writes what a search's runs read into its folder. Test is not among it: only a final run's own job carries that."""

import json
from collections.abc import Callable, Sequence
from functools import cache, partial

from orchestrator.ledger import search_files
from orchestrator.ledger.records import Definition
from orchestrator.ledger.search import Search
from orchestrator.search.parents import Parents
from orchestrator.study.inputs import Inputs
from orchestrator.study.plan import parent_models
from semparse_core.base.content import Content
from semparse_core.base.damage import file_damage, first_damage
from semparse_core.base.errors import InputError
from semparse_core.base.plugins import Plugin
from semparse_core.base.storage import parquet_bytes
from semparse_core.data.anonymisation import Anonymiser
from semparse_core.data.examples import Example, forms, to_table
from semparse_core.data.holdout import search_data
from semparse_core.data.resource_names import DATABASE, LEXICON
from semparse_core.parsing.checkpoint import MANIFEST, model_file_names

_File = tuple[int | None, Callable[[], Content]]  # its size, where that is known beforehand, and what makes it
# A search may have begun before any in its study needed them.
_STAGED_WHEN_NEEDED = [f"{search_files.RESOURCES}/{name}" for name in (DATABASE, LEXICON)]


class Staging:
    def __init__(self, search: Search, inputs: Inputs, parents: Parents, warn: Callable[[str], None]) -> None:
        self.inputs = inputs
        self.sizes: dict[str, int] = {}  # of each file, for workers to check
        self._search = search
        self._parents = parents
        self._warn = warn

    def stage(self) -> None:
        """Writes every file that is not there whole. The inputs are the search's own, so it comes out the same."""
        folder, runs = self._search.folder, self._search.runs.values()
        for name, (size, content) in self._files().items():
            damage = file_damage(folder, name, self.sizes.get(name, size))
            # Until a final has run, final.train_on_dev may change.
            if damage or (name == search_files.FINAL_TRAIN and not any(run.sees_test for run in runs)):
                folder.write(name, content())
            if damage and runs and name not in _STAGED_WHEN_NEEDED:
                self._warn(f"{damage}. It is written again from the study's own files.")
            self.sizes[name] = folder.size(name) or 0

    def _files(self) -> dict[str, _File]:
        inputs, tables = self.inputs, cache(self._tables)
        files: dict[str, _File] = {
            name: (None, partial(lambda name: parquet_bytes(to_table(tables()[name])), name))
            for name in search_files.TABLES
        }
        if anonymiser := inputs.anonymiser:
            files[search_files.ANONYMISER] = (None, lambda: json.dumps(anonymiser.to_json()).encode())
        for name, content in inputs.resources.items():
            files[f"{search_files.RESOURCES}/{name}"] = (len(content), partial(bytes, content))
        for key, model in parent_models(self._search.definition.settings).items():
            files |= self._parent_files(f"{search_files.PARENTS}/{key}", model)
        return files

    def _parent_files(self, place: str, model: str) -> dict[str, _File]:
        try:
            self._parents.hash(model)
        except InputError as error:  # it is gone, so the search's own copy must do
            own = self._search.folder / place
            if damage := first_damage(own, dict.fromkeys([MANIFEST, *own.files()])):
                raise InputError(f"{damage}, and it cannot be copied again: {error}") from None
            return {}
        parent = self._parents.folder(model)
        names = model_file_names(parent)
        return {f"{place}/{name}": (parent.size(name), partial(parent.read_chunks, name)) for name in names}

    def _tables(self) -> dict[str, list[Example]]:
        definition, dataset = self._search.definition, self.inputs.dataset
        share, seed = definition.protocol["search.holdout"], definition.protocol["search.seed"]
        by_row, folds = definition.held_out_by == "row", definition.protocol.get("search.folds", 0)
        data = search_data(dataset, share, seed, definition.train_fraction, by_row, folds)
        final_train = data.final_train
        if definition.protocol["final.train_on_dev"]:
            final_train = final_train + dataset.dev
        return {search_files.TRAIN: data.train, search_files.FINAL_TRAIN: final_train, search_files.DEV: data.dev}


def stage_plugins(search: Search, plugins: Sequence[Plugin]) -> None:
    """At each launch, since a plug-in may be mended in between. A served model takes the version that trained it."""
    for plugin in plugins:
        for name, content in plugin.files.items():
            (search.folder / search_files.PLUGINS / plugin.digest).write(name, content)
    if plugins:
        sources = [[plugin.spec, str(plugin.folder)] for plugin in plugins]
        search.folder.write(search_files.PLUGIN_SOURCES, json.dumps(sources).encode())


def comes_anonymised(definition: Definition, anonymiser: Anonymiser | None, train: list[Example]) -> bool:
    if definition.anonymised is not None:
        return definition.anonymised
    # Format 1 does not say. Its runs went by the forms, and must resume on the examples that they began with.
    return anonymiser is not None and any(map(anonymiser.has_markers, forms(train)))
