"""A parser as a checkpoint, and a checkpoint as a parser."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from semparse_core.base.content import Content
from semparse_core.base.errors import InputError, OutOfMemory
from semparse_core.base.plugins import is_built_in, load_plugin, plugin_spec
from semparse_core.base.storage import Folder
from semparse_core.corpora.databases import open_database, sql_database
from semparse_core.data.lineage import Lineage
from semparse_core.data.resource_names import DATABASE
from semparse_core.logic.languages import LANGUAGES
from semparse_core.neural.device_errors import is_gpu_fault, is_out_of_memory, require_device
from semparse_core.parsing.checkpoint import SHARED_FILES, StoredCheckpoint, explaining_damage, with_manifest
from semparse_core.parsing.manifest import BESIDE_THE_MODEL, LINEAGE, MANIFEST, Manifest, NeededPlugin
from semparse_core.parsing.parser import SemanticParser
from semparse_core.parsing.prepare import Preparer
from semparse_core.parsing.propose import Proposer
from semparse_core.parsing.ranking import Ranking
from semparse_core.parsing.rerankers.contract import RERANKERS
from semparse_core.sql.executor import SqlDatabase
from semparse_core.sql.folder import SqlFolder
from semparse_core.transforms.anonymisation import Anonymiser


def load_parser(
    folder: str | Path | Folder,
    *,
    device: str | None = None,
    plugins: Iterable[str | Path] = (),
    database: str | Path | None = None,
) -> SemanticParser:
    """Load a checkpoint folder (a path, `s3://` or `gs://`), on CUDA when there is one unless `device` is given.

    `plugins` are the files or modules that add its family. The checkpoint itself runs no code.
    `database` is the SQLite file, or the folder of them, if not the one that the model was trained with.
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
    recorded, skipped = stored.manifest.database_file, stored.manifest.skip_columns
    if database:
        return replace(parser, database=sql_database(Path(database), parser.language, skipped))
    if recorded and Path(recorded).exists():
        kind = SqlFolder if Path(recorded).is_dir() else SqlDatabase
        return replace(parser, database=kind(Path(recorded), skipped))
    return parser


def parser_from(checkpoints: Sequence[StoredCheckpoint], device: str | None = None) -> SemanticParser:
    """Of one checkpoint, or of the ensemble of several that differ only in their seeds."""
    first, members = checkpoints[0], [(one, prefix) for one in checkpoints for prefix in one.manifest.member_prefixes]
    config, manifest, folder = first.config, first.manifest, first.folder
    device = device or ("cuda" if config.uses_gpu and torch.cuda.is_available() else "cpu")
    try:
        require_device(device)
        parsers: list[Any] = [config.model.load(one.reader(prefix), device) for one, prefix in members]
        rerankers = [
            RERANKERS[name].load(one.reader(f"{prefix}{name}."), device)
            for one, prefix in members
            for name in config.model.reranker_names
        ]
    except (MemoryError, RuntimeError) as error:
        if is_out_of_memory(error):
            raise OutOfMemory(
                f"out of memory in loading {folder} on {device}. The checkpoint is not at fault: "
                "free some memory there, or use another device."
            ) from error
        if is_gpu_fault(error):
            raise
        raise ValueError(str(error)) from error  # as torch reports weights or a device's name that it cannot take
    has_schema = DATABASE in first.files or (config.decoding.must_execute and not manifest.database_is_input)
    anonymiser = Anonymiser.from_json(manifest.anonymiser) if manifest.anonymiser else None
    return SemanticParser(
        Preparer(
            anonymiser,
            manifest.language,
            manifest.has_context,
            frozenset(manifest.known_words),
            manifest.context_is_question,
            manifest.linker,
            manifest.aliases,
            manifest.describes,
            manifest.database_is_input,
            manifest.positions,
        ),
        Proposer(parsers[0].joined(parsers[1:]) if len(parsers) > 1 else parsers[0], config),
        rerankers,
        manifest.ranking,
        open_database(first.reader()(DATABASE)) if has_schema else None,
    )


def checkpoint_files(
    parser: SemanticParser,
    ranking: Ranking,
    lineage: Lineage,
    schema: bytes | None,
    database_file: str | None,
    skip_columns: Sequence[str],
) -> dict[str, Content]:
    config, preparer, files = parser.config, parser.preparer, parser.proposer.parser.save()
    shared: dict[str, Content] = {LINEAGE: lineage.to_bytes(), **({DATABASE: schema} if schema else {})}
    for name, reranker in zip(config.model.reranker_names, parser.rerankers, strict=True):
        shared |= {f"{name}.{file}": content for file, content in reranker.save().items()}
    for name in files.keys() & {MANIFEST, *SHARED_FILES, *BESIDE_THE_MODEL, *shared}:
        raise InputError(f"the family saves a file called {name}, which is taken; give it another name")
    manifest = Manifest(
        config=config.model_dump(),
        language=parser.language,
        anonymiser=preparer.anonymiser.to_json() if preparer.anonymiser else None,
        has_context=preparer.has_context,
        context_is_question=preparer.context_is_question,
        known_words=sorted(preparer.known_words)
        if ranking.calibration or preparer.anonymiser or preparer.linker
        else [],
        ranking=ranking,
        plugins=[
            NeededPlugin(kind=registry.kind, name=name, spec=plugin_spec(registry.module_of(name)))
            for registry, name in [*config.registered_parts(), (LANGUAGES, parser.language)]
            if not is_built_in(registry.module_of(name))
        ],
        packages=config.packages,
        database_file=database_file,
        skip_columns=list(skip_columns),
        linker=preparer.linker,
        aliases=preparer.aliases,
        describes=preparer.describes,
        database_is_input=preparer.database_is_input,
        positions=preparer.positions,
    )
    return with_manifest(manifest, files | shared)
