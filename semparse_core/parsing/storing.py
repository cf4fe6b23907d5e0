"""Turns a parser into a checkpoint's files, and a checkpoint into a parser."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from semparse_core.base.content import Content
from semparse_core.base.errors import InputError, OutOfMemory
from semparse_core.base.plugins import is_built_in, load_plugin, plugin_spec
from semparse_core.base.storage import Folder
from semparse_core.corpora.databases import open_database
from semparse_core.data.database_locations import is_trusted, is_url
from semparse_core.data.lineage import Lineage
from semparse_core.data.resource_names import DATABASE
from semparse_core.logic.answer import Database
from semparse_core.neural.device_errors import is_gpu_fault, is_out_of_memory, require_device
from semparse_core.parsing.checkpoint import SHARED_FILES, StoredCheckpoint, explaining_damage, with_manifest
from semparse_core.parsing.manifest import BESIDE_THE_MODEL, LINEAGE, MANIFEST, Manifest, NeededPlugin, SavedTransform
from semparse_core.parsing.parser import SemanticParser
from semparse_core.parsing.propose import Proposer
from semparse_core.parsing.ranking import Ranking
from semparse_core.parsing.rerankers.contract import RERANKERS, Reranker
from semparse_core.sql.opening import sql_database, unchecked_database
from semparse_core.transforms.contract import TRANSFORMS, Transform
from semparse_core.transforms.known_words import KnownWords
from semparse_core.transforms.pipeline import Pipeline


def load_parser(
    folder: str | Path | Folder,
    *,
    device: str | None = None,
    plugins: Iterable[str | Path] = (),
    database: str | Path | None = None,
) -> SemanticParser:
    """Load a checkpoint folder (a path, `s3://` or `gs://`), on CUDA when there is one unless `device` is given.

    `plugins` are the files or modules that add its family or other parts. The checkpoint itself runs no code.
    `database` is a file, a folder of SQLite files or a server's URL, if not the one that the model was trained with.
    """
    return load_stored(read_checkpoint(Folder.at(folder)), device, plugins, database)


def read_checkpoint(folder: Folder) -> StoredCheckpoint:
    with explaining_damage(folder):
        return StoredCheckpoint.read(folder)


def load_stored(
    stored: StoredCheckpoint,
    device: str | None = None,
    plugins: Iterable[str | Path] = (),
    database: str | Path | None = None,
) -> SemanticParser:
    """Do what `load_parser` does, for a checkpoint whose manifest has been read."""
    for plugin in [plugins] if isinstance(plugins, str | Path) else plugins:
        load_plugin(str(plugin), Path.cwd())
    with explaining_damage(stored.folder):
        parser = parser_from([stored], device)
    return replace(parser, database=_database_for(stored.manifest, database))


def parser_from(checkpoints: Sequence[StoredCheckpoint], device: str | None = None) -> SemanticParser:
    """Build the parser of one checkpoint, or the ensemble of several that differ only in their seeds.

    It has no database. Its caller gives it one with each call of `predict`.
    """
    first = checkpoints[0]
    config, manifest = first.config, first.manifest
    device = device or ("cuda" if config.uses_gpu and torch.cuda.is_available() else "cpu")
    proposer, rerankers = _load_models(checkpoints, device)
    transforms = {saved.name: TRANSFORMS[saved.name].load(saved.state) for saved in manifest.transforms}
    has_schema = DATABASE in first.files or (config.decoding.must_execute and not manifest.database_is_input)
    return SemanticParser(
        Pipeline(transforms, KnownWords(frozenset(manifest.known_words))),
        proposer,
        manifest.language,
        manifest.has_context,
        manifest.database_is_input,
        rerankers,
        manifest.ranking,
        schema=open_database(first.reader()(DATABASE)) if has_schema else None,
        cues=manifest.cues,
    )


def checkpoint_files(
    parser: SemanticParser,
    ranking: Ranking,
    lineage: Lineage,
    schema: bytes | None,
    database_file: str | None,
    skip_columns: Sequence[str],
) -> dict[str, Content]:
    """Return the files of a parser's checkpoint by name, in the order in which to write them."""
    config, pipeline = parser.config, parser.pipeline
    other_files: dict[str, Content] = {LINEAGE: lineage.to_bytes()}
    if schema:
        other_files[DATABASE] = schema
    for name, reranker in zip(config.model.reranker_names, parser.rerankers, strict=True):
        other_files |= {f"{name}.{file}": content for file, content in reranker.save().items()}
    family_files = parser.proposer.parser.save()
    if taken := family_files.keys() & {MANIFEST, *SHARED_FILES, *BESIDE_THE_MODEL, *other_files}:
        raise InputError(f"the family saves a file called {min(taken)}, which is taken; give it another name")
    # The words of a user's questions are stored only where something reads them.
    needs_words = ranking.calibration or any(transform.uses_known_words for transform in pipeline.transforms.values())
    manifest = Manifest(
        config=config.model_dump(),
        language=parser.language,
        has_context=parser.has_context,
        database_is_input=parser.database_is_input,
        transforms=[_saved(name, transform) for name, transform in pipeline.transforms.items()],
        known_words=sorted(pipeline.known_words.words) if needs_words else [],
        cues=parser.cues,
        ranking=ranking,
        plugins=[
            NeededPlugin(kind=registry.kind, name=name, spec=plugin_spec(registry.module_of(name)))
            for registry, name in parser.registered_parts()
            if not is_built_in(registry.module_of(name))
        ],
        packages=config.packages,
        database_file=database_file,
        skip_columns=list(skip_columns),
    )
    return with_manifest(manifest, family_files | other_files)


def _saved(name: str, transform: Transform) -> SavedTransform:
    try:
        return SavedTransform(name=name, state=json.loads(json.dumps(transform.save(), allow_nan=False)))
    except (TypeError, ValueError) as error:
        raise InputError(
            f"The transform {name} cannot be saved: its `save` must return a dict of JSON values "
            f"({str(error).splitlines()[0]})."
        ) from error


def _load_models(checkpoints: Sequence[StoredCheckpoint], device: str) -> tuple[Proposer, list[Reranker]]:
    """Load the family's parser and the rerankers of every member, and join the parsers."""
    config = checkpoints[0].config
    members = [(checkpoint, prefix) for checkpoint in checkpoints for prefix in checkpoint.manifest.member_prefixes]
    try:
        require_device(device)
        parsers: list[Any] = [config.model.load(checkpoint.reader(prefix), device) for checkpoint, prefix in members]
        rerankers = [
            RERANKERS[name].load(checkpoint.reader(f"{prefix}{name}."), device)
            for checkpoint, prefix in members
            for name in config.model.reranker_names
        ]
    except (MemoryError, RuntimeError) as error:
        if is_out_of_memory(error):
            raise OutOfMemory(
                f"out of memory in loading {checkpoints[0].folder} on {device}. The checkpoint is not at fault: "
                "free some memory there, or use another device."
            ) from error
        if is_gpu_fault(error):
            raise
        raise ValueError(str(error)) from error  # as torch reports weights or a device's name that it cannot take
    first, *others = parsers
    for reranker in rerankers:
        reranker.attach(first)
    return Proposer(first.joined(others) if others else first, config), rerankers


def _database_for(manifest: Manifest, given: str | Path | None) -> Database | None:
    """Open the database that was given, or else the data set's, if that is trusted and still where it was."""
    if given:
        return sql_database(given, manifest.language, manifest.skip_columns, one_of_many=manifest.database_is_input)
    location = manifest.database_file
    if location and is_trusted(location) and (is_url(location) or Path(location).exists()):
        return unchecked_database(location, manifest.skip_columns, one_of_many=manifest.database_is_input)
    return None
