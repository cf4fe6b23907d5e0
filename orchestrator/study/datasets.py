"""Reads the `datasets` list of a study file."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from orchestrator.study.settings import Layer, Setting, validated
from orchestrator.study.source import KeyPath, StudyFile
from semparse_core.base.addresses import Address
from semparse_core.base.errors import InputError, suggest
from semparse_core.corpora.catalogue import CORPORA, built_in
from semparse_core.data.database_locations import is_url, password_variable
from semparse_core.data.file_sets import with_listed_files
from semparse_core.data.own_data_config import OwnData
from semparse_core.logic.languages import LAMBDA, LANGUAGES

TRAIN_FRACTION = "train_fraction"

# By name. A registered corpus has None.
Datasets = Mapping[str, OwnData | None]


def read_datasets(file: StudyFile) -> tuple[Datasets, dict[str, Layer]]:
    """Return the data sets, and for each one the settings that its entry makes."""
    listed = file.content.get("datasets")
    if not listed:
        raise InputError(f"{file.where('datasets')}: name at least one data set, as in `datasets: [geo]`.")
    datasets: dict[str, OwnData | None] = {}
    layers: dict[str, Layer] = {}
    for index, entry in enumerate(listed if isinstance(listed, list) else [listed]):
        key_path = ("datasets", index) if isinstance(listed, list) else ("datasets",)
        fields = dict(entry) if isinstance(entry, dict) else {"name": str(entry)}
        layer = {}
        if TRAIN_FRACTION in fields:
            layer[TRAIN_FRACTION] = Setting(fields.pop(TRAIN_FRACTION), file.where(*key_path, TRAIN_FRACTION))
        own_data = None if fields.keys() == {"name"} else _own_data(file, fields, key_path)
        name = str(fields["name"])
        if own_data is None and name not in CORPORA:
            raise InputError(
                f"{file.where(*key_path)}: '{name}' is not a built-in data set. {suggest(name, CORPORA)} "
                "For your own data, write {name: NAME, train: FILE}. If a plug-in adds it, list that under `plugins`."
            )
        if own_data and built_in(name, LAMBDA):  # study files may already use the other benchmarks' names
            raise InputError(
                f"{file.where(*key_path, 'name')}: '{name}' is a built-in data set's name. Choose another."
            )
        if name in datasets:
            raise InputError(f"{file.where(*key_path)}: the data set '{name}' is listed twice. Keep one.")
        datasets[name], layers[name] = own_data, layer
    return datasets, layers


def _own_data(file: StudyFile, entry: dict[str, Any], key_path: KeyPath) -> OwnData:
    """Validate an entry that names a user's own files, and make its paths absolute."""
    if is_url(url := str(entry.get("database"))) and Address(url).has_password:
        raise InputError(
            f"{file.where(*key_path, 'database')}: the URL has a password, which would be stored with the study. "
            f"Write {Address(url)}, and give the password in {password_variable(url)}."
        )
    own_data = validated(OwnData, entry, {key: file.where(*key_path, key) for key in entry}, file.where(*key_path))
    if own_data.stem and not own_data.lexicon:
        raise InputError(
            f"{file.where(*key_path, 'stem')}: `stem` is part of anonymising. Add a `lexicon`, or remove it."
        )
    if own_data.language and own_data.language not in LANGUAGES:
        raise InputError(f"{file.where(*key_path, 'language')}: {LANGUAGES.unknown(own_data.language)}")
    try:
        own_data = with_listed_files(own_data, file.folder.absolute())
    except InputError as error:
        raise InputError(f"{file.where(*key_path)}: {error}") from None
    paths = {key: (file.folder / Path(path).expanduser()).resolve() for key, path in own_data.paths().items()}
    study_path = file.path and file.path.resolve()
    for key, path in paths.items():
        if not path.is_file() and not (key == "database" and path.is_dir()):
            raise InputError(
                f"{file.where(*key_path, *key.split('.'))}: there is no file {Address(str(path))}. "
                f"Paths start from the study file's folder. {_similar_file_hint(path, study_path)}"
            )
    return own_data.with_paths({key: str(path) for key, path in paths.items()})


def _similar_file_hint(missing: Path, study_path: Path | None) -> str:
    """Offer the file beside a missing one whose name is nearest, if any is near."""
    beside = [path.name for path in missing.parent.glob("*") if path.is_file() and path != study_path]
    hint = suggest(missing.name, beside[:200])
    return hint if hint.startswith("Did you mean") else ""
