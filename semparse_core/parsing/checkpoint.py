"""A checkpoint's folder: the family's and the rerankers' files, a manifest and a lineage. It runs no code."""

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

SHARED_FILES = (LINEAGE, DATABASE)  # which an ensemble has once
_REGISTRIES: dict[str, Registry[Any]] = {
    registry.kind: registry for registry in (FAMILIES, RERANKERS, TRANSFORMS, AUGMENTERS, LANGUAGES)
}


@dataclass(frozen=True)
class StoredCheckpoint:
    """In the present format, whichever it was stored in. Reading a file checks its checksum."""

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
        for plugin in self.manifest.plugins:
            if plugin.name not in _REGISTRIES[plugin.kind]:
                raise InputError(
                    f"{self.folder} is of the {plugin.kind} '{plugin.name}', which the plug-in {plugin.spec} adds. "
                    f"If you trust that, name it: --plugin {plugin.spec}, or from Python, plugins=['{plugin.spec}']."
                )
        return TrialConfig.model_validate(self.manifest.config)

    def reader(self, prefix: str = "") -> ReadFile:
        """Of the files whose names start with `prefix`, by the rest of their names."""

        def read_file(name: str) -> bytes:
            if prefix + name not in self.files:
                raise MissingFile(f"it has no {prefix}{name}")
            return whole(self.files[prefix + name]())

        return read_file

    def with_database(self, file: str | None, skip_columns: Sequence[str]) -> "StoredCheckpoint":
        """Return it as it is to be used now that its data set has this database. What it skipped stays skipped."""
        skipped = list(dict.fromkeys([*self.manifest.skip_columns, *skip_columns]))
        update = {"database_file": file or self.manifest.database_file, "skip_columns": skipped}
        return replace(self, manifest=self.manifest.model_copy(update=update))

    def as_parent(self) -> Parent:
        return Parent(self.config.model, self.reader(self.manifest.member_prefixes[0]))

    def lineage(self) -> Lineage | None:
        """None where it does not record what it was trained on."""
        return Lineage.from_bytes(self.reader()(LINEAGE)) if LINEAGE in self.files else None

    def copy_to(self, target: Folder) -> None:
        for name, content in with_manifest(self.manifest, {name: read() for name, read in self.files.items()}).items():
            target.write(name, content)


def with_manifest(manifest: Manifest, files: Mapping[str, Content]) -> dict[str, Content]:
    """A whole checkpoint. Write its files in order: the manifest comes last, with the checksums of the others."""
    passing = {name: Fingerprinted(content) for name, content in files.items()}

    def manifest_chunks() -> Iterator[bytes]:
        checksums = {name: one.fingerprint.checksum for name, one in passing.items()}
        yield checked_json({**manifest.model_dump(mode="json"), "files": checksums})

    return {**passing, MANIFEST: manifest_chunks()}


def ensemble_files(members: Sequence[StoredCheckpoint], ranking: Ranking) -> dict[str, Content]:
    """One checkpoint that holds these, which differ only in their seeds."""
    manifest = members[0].manifest.model_copy(update={"members": len(members), "ranking": ranking})
    files = {
        prefix + name: read()
        for prefix, member in zip(manifest.member_prefixes, members, strict=True)
        for name, read in member.files.items()
        if name not in SHARED_FILES
    }
    return with_manifest(
        manifest, files | {name: read() for name, read in members[0].files.items() if name in SHARED_FILES}
    )


def model_file_names(folder: Folder) -> list[str]:
    """As they are stored."""
    return sorted(name for name in folder.files() if name.partition("/")[0] not in BESIDE_THE_MODEL)


def checkpoint_hash(folder: Folder) -> str:
    digest = hashlib.sha256()
    for name in model_file_names(folder):
        digest.update(name.encode())
        for chunk in folder.read_chunks(name):
            digest.update(chunk)
    return digest.hexdigest()[:16]


def damage_by_manifest(folder: Folder, quick: bool = False) -> str | None:
    """For a checkpoint of which nothing else keeps a record."""
    if damage := file_damage(folder, MANIFEST):
        return damage
    try:
        listed = StoredCheckpoint.read(folder).manifest.files
    except (ValueError, KeyError, TypeError):
        return f"{folder}/{MANIFEST} cannot be read"
    return first_damage(folder, {name: Fingerprint(checksum=checksum) for name, checksum in listed.items()}, quick)


@contextmanager
def explaining_damage(folder: Folder) -> Iterator[None]:
    """Turns the errors of reading a damaged checkpoint into one message."""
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
    passing = Fingerprinted(folder.read_chunks(name))
    yield from passing
    if checksum not in (None, passing.fingerprint.checksum):
        raise ValueError(f"{name} has changed since it was saved")
