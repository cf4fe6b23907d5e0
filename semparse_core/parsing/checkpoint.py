"""Reads and writes a checkpoint's folder, without building its model.

The folder has a manifest, a lineage, and the files of the family and the rerankers. None of them holds code.
"""

import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

from safetensors import SafetensorError

from semparse_core.augment import AUGMENTERS
from semparse_core.base.checksums import Fingerprint, Fingerprinted, checked_json, read_checked_json
from semparse_core.base.content import Content, whole
from semparse_core.base.damage import file_damage, first_damage
from semparse_core.base.errors import InputError
from semparse_core.base.registry import Registry
from semparse_core.base.storage import Folder, MissingFile
from semparse_core.data.lineage import Lineage
from semparse_core.data.resource_names import DATABASE
from semparse_core.families.contract import FAMILIES, Parent, ReadFile
from semparse_core.logic.languages import LANGUAGES
from semparse_core.parsing.manifest import BESIDE_THE_MODEL, FORMAT_VERSION, LINEAGE, MANIFEST, Manifest
from semparse_core.parsing.migrations.checkpoints import Files, current_checkpoint
from semparse_core.parsing.ranking import Ranking
from semparse_core.parsing.rerankers.contract import RERANKERS
from semparse_core.parsing.trial_config import TrialConfig
from semparse_core.transforms.contract import TRANSFORMS

SHARED_FILES = (LINEAGE, DATABASE)  # an ensemble has these once, and the others for each member
_REGISTRIES: dict[str, Registry[Any]] = {
    registry.kind: registry for registry in (FAMILIES, RERANKERS, TRANSFORMS, AUGMENTERS, LANGUAGES)
}


@dataclass(frozen=True)
class StoredCheckpoint:
    """A checkpoint in the present format, whichever it was stored in. Reading a file checks its checksum."""

    folder: Folder
    manifest: Manifest
    files: Files

    @classmethod
    def read(cls, folder: Folder) -> "StoredCheckpoint":
        content = folder.read(MANIFEST)
        version = json.loads(content)["format_version"]
        if version > FORMAT_VERSION:
            raise InputError(f"The checkpoint {folder} was written by a newer orch. Upgrade orch to load it.")
        try:
            stored = read_checked_json(content)
        except ValueError:
            raise ValueError(f"{MANIFEST} has changed since it was saved") from None
        manifest, files = current_checkpoint(
            stored,
            lambda: [name for name in model_file_names(folder) if name != MANIFEST],
            lambda listing: _readers(folder, listing.files),
        )
        return cls(folder, manifest, files)

    @cached_property
    def config(self) -> TrialConfig:
        """Its settings. Raises InputError if it needs a plug-in that has not been loaded."""
        for plugin in self.manifest.plugins:
            if plugin.name not in _REGISTRIES[plugin.kind]:
                raise InputError(
                    f"{self.folder} uses the {plugin.kind} '{plugin.name}', which the plug-in {plugin.spec} adds. "
                    f"If you trust that, name it: --plugin {plugin.spec}, or from Python, plugins=['{plugin.spec}']."
                )
        return TrialConfig.model_validate(self.manifest.config)

    def reader(self, prefix: str = "") -> ReadFile:
        """Return a function that reads the file called `prefix` + name."""

        def read_file(name: str) -> bytes:
            if prefix + name not in self.files:
                raise MissingFile(f"it has no {prefix}{name}")
            return whole(self.files[prefix + name]())

        return read_file

    def with_database(self, file: str | None, skip_columns: Sequence[str]) -> "StoredCheckpoint":
        """Return a copy that uses this database file and skips these columns. What it skipped stays skipped."""
        skipped = list(dict.fromkeys([*self.manifest.skip_columns, *skip_columns]))
        update = {"database_file": file or self.manifest.database_file, "skip_columns": skipped}
        return replace(self, manifest=self.manifest.model_copy(update=update))

    def as_parent(self) -> Parent:
        return Parent(self.config.model, self.reader(self.manifest.member_prefixes[0]))

    def lineage(self) -> Lineage | None:
        """Return the record of what it was trained on, if it has one."""
        return Lineage.from_bytes(self.reader()(LINEAGE)) if LINEAGE in self.files else None

    def copy_to(self, target: Folder) -> None:
        contents = {name: read() for name, read in self.files.items()}
        for name, content in with_manifest(self.manifest, contents).items():
            target.write(name, content)


def with_manifest(manifest: Manifest, files: Mapping[str, Content]) -> dict[str, Content]:
    """Add the manifest to a checkpoint's files. Write them in order: it comes last, with the others' checksums."""
    summed = {name: Fingerprinted(content) for name, content in files.items()}

    def manifest_chunks() -> Iterator[bytes]:
        checksums = {name: content.fingerprint.checksum for name, content in summed.items()}
        yield checked_json({**manifest.model_dump(mode="json"), "files": checksums})

    return {**summed, MANIFEST: manifest_chunks()}


def ensemble_files(members: Sequence[StoredCheckpoint], ranking: Ranking) -> dict[str, Content]:
    """Return the files of one checkpoint that holds these members, which differ only in their seeds."""
    manifest = members[0].manifest.model_copy(update={"members": len(members), "ranking": ranking})
    files = {
        prefix + name: read()
        for prefix, member in zip(manifest.member_prefixes, members, strict=True)
        for name, read in member.files.items()
        if name not in SHARED_FILES
    }
    shared = {name: read() for name, read in members[0].files.items() if name in SHARED_FILES}
    return with_manifest(manifest, files | shared)


def model_file_names(folder: Folder) -> list[str]:
    """List a checkpoint's files as they are stored, leaving out those that only share its folder."""
    return sorted(name for name in folder.files() if name.partition("/")[0] not in BESIDE_THE_MODEL)


def checkpoint_hash(folder: Folder) -> str:
    digest = hashlib.sha256()
    for name in model_file_names(folder):
        digest.update(name.encode())
        for chunk in folder.read_chunks(name):
            digest.update(chunk)
    return digest.hexdigest()[:16]


def damage_by_manifest(folder: Folder, quick: bool = False) -> str | None:
    """Check a checkpoint's files against its own manifest. Return what is wrong with the first that fails."""
    if damage := file_damage(folder, MANIFEST):
        return damage
    try:
        listed = StoredCheckpoint.read(folder).manifest.files
    except (ValueError, KeyError, TypeError):
        return f"{folder}/{MANIFEST} cannot be read"
    return first_damage(folder, {name: Fingerprint(checksum=checksum) for name, checksum in listed.items()}, quick)


@contextmanager
def explaining_damage(folder: Folder) -> Iterator[None]:
    """Turn the errors of reading a damaged checkpoint into one message."""
    try:
        yield
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError, AttributeError, SafetensorError) as error:
        cause = next(iter(str(error).splitlines()), type(error).__name__)
        raise InputError(
            f"{folder} is not a whole checkpoint: {cause}\nGive the folder that holds {MANIFEST}, or download it again."
        ) from error


def _readers(folder: Folder, checksums: Mapping[str, str | None]) -> Files:
    for name in checksums:
        if ".." in name.split("/") or name.startswith("/"):
            raise ValueError(f"it lists a file outside itself, {name!r}")
    return {name: partial(_checked_chunks, folder, name, checksum) for name, checksum in checksums.items()}


def _checked_chunks(folder: Folder, name: str, checksum: str | None) -> Iterator[bytes]:
    chunks = Fingerprinted(folder.read_chunks(name))
    yield from chunks
    if checksum not in (None, chunks.fingerprint.checksum):
        raise ValueError(f"{name} has changed since it was saved")
