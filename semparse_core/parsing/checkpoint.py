"""A checkpoint's folder: the family's own files, a manifest and a lineage. Needs no torch, and runs no code."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

from safetensors import SafetensorError

from semparse_core.answers import DATABASE
from semparse_core.base.content import Content
from semparse_core.base.errors import InputError
from semparse_core.base.plugins import is_built_in, plugin_spec
from semparse_core.base.storage import Folder
from semparse_core.data.anonymisation import Anonymiser
from semparse_core.data.lineage import Lineage
from semparse_core.evaluation.judge import Judge
from semparse_core.families.contract import FAMILIES, Parent, Parser, ReadFile
from semparse_core.parsing.trial_config import TrialConfig
from semparse_core.logic.languages import LAMBDA, LANGUAGES

FORMAT_VERSION = 3
MANIFEST, LINEAGE = "parser.json", "lineage.json"
DEV_PREDICTIONS = "dev_predictions.parquet"  # beside the weights that made them
# A run's checkpoint has the first of these, and an exported folder the others.
_BESIDE_THE_MODEL = (DEV_PREDICTIONS, "parse.py", "requirements.txt", "plugins", "semparse_core", "__pycache__")
_SHARED_FILES = (MANIFEST, LINEAGE, DATABASE, *_BESIDE_THE_MODEL)


@dataclass(frozen=True)
class StoredCheckpoint:
    folder: Folder
    config: TrialConfig
    anonymiser: Anonymiser | None
    members: list[ReadFile]  # one, unless it is an ensemble
    language: str
    has_context: bool
    judge: Judge | None
    known_words: frozenset[str]

    @classmethod
    def read(cls, folder: Folder) -> "StoredCheckpoint":
        manifest = read_manifest(folder)
        language = manifest.get("language", LAMBDA)
        for name, plugin in manifest.get("plugins", {}).items():
            kind, registry = ("language", LANGUAGES) if name == language else ("family", FAMILIES)
            if name not in registry:
                raise InputError(
                    f"{folder} is of the {kind} '{name}', which the plug-in {plugin} adds. If you trust that, "
                    f"name it: --plugin {plugin}, or from Python, plugins=['{plugin}']."
                )
        numbers = range(1, manifest.get("members", 0) + 1)
        return cls(
            folder,
            TrialConfig.model_validate(manifest["config"]),
            manifest["anonymiser"] and Anonymiser.from_json(manifest["anonymiser"]),
            [partial(_read_member_file, folder, number) for number in numbers] or [folder.read],
            language,
            manifest.get("has_context", False),
            Judge(**manifest["judge"]) if manifest.get("judge") else None,
            frozenset(manifest.get("known_words", ())),
        )

    def as_parent(self) -> Parent:
        return Parent(self.config.model, self.members[0])

    def lineage(self) -> Lineage | None:
        """None for a checkpoint of format 1."""
        stored = self.folder.read_if_present(LINEAGE)
        return None if stored is None else Lineage.from_bytes(stored)


def read_manifest(folder: Folder) -> dict[str, Any]:
    manifest = json.loads(folder.read(MANIFEST))
    if manifest["format_version"] > FORMAT_VERSION:
        raise InputError(f"The checkpoint {folder} was written by a newer orch. Upgrade orch to load it.")
    return manifest


def checkpoint_files(
    parser: Parser,
    config: TrialConfig,
    anonymiser: Anonymiser | None,
    lineage: Lineage,
    language: str,
    has_context: bool,
    judge: Judge | None,
    known_words: frozenset[str],
) -> dict[str, Content]:
    modules = {one.model.family: FAMILIES.module_of(one.model.family) for one in config.with_nested()}
    modules[language] = LANGUAGES.module_of(language)
    manifest = {
        "format_version": FORMAT_VERSION,
        "config": config.model_dump(),
        "anonymiser": anonymiser and anonymiser.to_json(),
        "language": language,
        "has_context": has_context,
        "plugins": {name: plugin_spec(module) for name, module in modules.items() if not is_built_in(module)},
        "packages": config.packages,
        "judge": judge and judge.to_json(),
        "known_words": sorted(known_words) if judge and judge.calibration else [],
    }
    own = parser.save()
    for name in own.keys() & _SHARED_FILES:
        raise InputError(f"the family saves a file called {name}, which is taken; give it another name")
    return {**own, LINEAGE: lineage.to_bytes(), MANIFEST: json.dumps(manifest).encode()}


def ensemble_files(members: Sequence[Folder]) -> dict[str, Content]:
    """One checkpoint that holds these, which differ only in their seeds."""
    files: dict[str, Content] = {
        _member_file(number, name): member.read_chunks(name)
        for number, member in enumerate(members, 1)
        for name in member.files()
        if name not in _SHARED_FILES
    }
    files |= {name: members[0].read_chunks(name) for name in (LINEAGE, DATABASE) if members[0].size(name)}
    return {**files, MANIFEST: json.dumps({**read_manifest(members[0]), "members": len(members)}).encode()}


def model_file_names(folder: Folder) -> list[str]:
    return sorted(name for name in folder.files() if name.partition("/")[0] not in _BESIDE_THE_MODEL)


def needed_packages(folder: Folder) -> list[str]:
    """Beyond the core's own. Needs no plug-in: format 1, which does not list them, has only built-in families."""
    manifest = read_manifest(folder)
    return manifest["packages"] if "packages" in manifest else TrialConfig.model_validate(manifest["config"]).packages


def checkpoint_hash(folder: Folder) -> str:
    digest = hashlib.sha256()
    for name in model_file_names(folder):
        digest.update(name.encode())
        for chunk in folder.read_chunks(name):
            digest.update(chunk)
    return digest.hexdigest()[:16]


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


def _read_member_file(folder: Folder, number: int, name: str) -> bytes:
    return folder.read(_member_file(number, name))


def _member_file(number: int, name: str) -> str:
    return f"member-{number}.{name}"
