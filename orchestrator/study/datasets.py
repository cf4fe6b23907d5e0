"""The `datasets` list of a study file."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from orchestrator.study.settings import Layer, Setting, validated
from orchestrator.study.source import KeyPath, StudyFile
from semparse_core.base.errors import InputError, suggest
from semparse_core.corpora.catalogue import CORPORA, built_in
from semparse_core.data.file_sets import with_listed_files
from semparse_core.data.own_data_config import OwnData
from semparse_core.logic.languages import LAMBDA, LANGUAGES

TRAIN_FRACTION = "train_fraction"

# By name: None for a built-in corpus.
Datasets = Mapping[str, OwnData | None]


def read_datasets(file: StudyFile) -> tuple[Datasets, dict[str, Layer]]:
    """The data sets, and for each the settings that its entry makes."""
    listed = file.content.get("datasets")
    if not listed:
        raise InputError(f"{file.where('datasets')}: name at least one data set, as in `datasets: [geo]`.")
    datasets: dict[str, OwnData | None] = {}
    layers: dict[str, Layer] = {}
    for index, entry in enumerate(listed if isinstance(listed, list) else [listed]):
        at = ("datasets", index) if isinstance(listed, list) else ("datasets",)
        fields = dict(entry) if isinstance(entry, dict) else {"name": str(entry)}
        layer = {}
        if TRAIN_FRACTION in fields:
            layer[TRAIN_FRACTION] = Setting(fields.pop(TRAIN_FRACTION), file.where(*at, TRAIN_FRACTION))
        own = None if fields.keys() == {"name"} else _own_data(file, fields, at)
        name = str(fields["name"])
        if own is None and name not in CORPORA:
            raise InputError(
                f"{file.where(*at)}: '{name}' is not a built-in data set. {suggest(name, CORPORA)} "
                "For your own data, write {name: NAME, train: FILE}."
            )
        if own and built_in(name, LAMBDA):  # study files may already use the other benchmarks' names
            raise InputError(f"{file.where(*at, 'name')}: '{name}' is a built-in data set's name. Choose another.")
        if name in datasets:
            raise InputError(f"{file.where(*at)}: the data set '{name}' is listed twice. Keep one.")
        datasets[name], layers[name] = own, layer
    return datasets, layers


def _own_data(file: StudyFile, entry: dict[str, Any], at: KeyPath) -> OwnData:
    own = validated(OwnData, entry, {key: file.where(*at, key) for key in entry}, file.where(*at))
    if own.stem and not own.lexicon:
        raise InputError(f"{file.where(*at, 'stem')}: `stem` is part of anonymising. Add a `lexicon`, or remove it.")
    if own.language and own.language not in LANGUAGES:
        raise InputError(f"{file.where(*at, 'language')}: {LANGUAGES.unknown(own.language)}")
    try:
        own = with_listed_files(own, file.folder.absolute())
    except InputError as error:
        raise InputError(f"{file.where(*at)}: {error}") from None
    paths = {key: (file.folder / Path(path).expanduser()).resolve() for key, path in own.paths().items()}
    study_path = file.path and file.path.resolve()
    for key, path in paths.items():
        if not path.is_file() and not (key == "database" and path.is_dir()):
            beside = [other.name for other in path.parent.glob("*") if other.is_file() and other != study_path]
            hint = suggest(path.name, beside[:200]) if beside else ""
            raise InputError(
                f"{file.where(*at, *key.split('.'))}: there is no file {path}. "
                "Paths start from the study file's folder. " + (hint if hint.startswith("Did") else "")
            )
    return own.with_paths({key: str(path) for key, path in paths.items()})
