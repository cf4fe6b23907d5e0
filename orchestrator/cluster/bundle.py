"""The folder that a Ray job takes to the cluster: the code, and a study with its data, plug-ins and parents."""

import hashlib
import json
import shutil
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from orchestrator.provenance import OWN_PACKAGES, ROOT
from orchestrator.study import other_systems
from orchestrator.study.inputs import is_copied, load_inputs
from orchestrator.study.planner import BUILT_IN, Request, StudyPlanner
from semparse_core.base.errors import InputError
from semparse_core.base.storage import Folder
from semparse_core.data.own_data_config import OwnData
from semparse_core.parsing.checkpoint import model_file_names
from semparse_core.sql.folder import sqlite_files
from semparse_core.sql.sqlite_files import read_sqlite

MIRROR = "mirror"
SECRET_RECEIVERS = "receivers"  # the addresses that get notices, which hold tokens
STUDY_FILE = "./study.yaml"  # with a slash, which no study's name has
# The dashboard takes 100 MiB (DASHBOARD_CLIENT_MAX_SIZE). Ray does not compress, and our code is under 4 MiB.
MOST_DATA_BYTES = 96 * 2**20


def bundle_code(folder: Path) -> None:
    """Copy orch's packages into the job's folder.

    The checkout itself will not do, because Ray silently leaves git-ignored files out of an upload.
    """
    for package in OWN_PACKAGES:
        shutil.copytree(ROOT / package, folder / package, ignore=shutil.ignore_patterns("__pycache__"))


def bundled_parent(model: str) -> str:
    """Return the path, relative to the study file, at which a job carries the checkpoint of this MODEL."""
    return f"parents/{hashlib.sha256(model.encode()).hexdigest()[:16]}"


def bundle_study(folder: Path, study: StudyPlanner, cache: Path, parents: Mapping[str, Folder]) -> Request:
    """Copy a study and all that it reads into the job's folder, and return the request that runs it there.

    Bad data is refused here, before the upload. `parents` are the checkpoints, by MODEL, that only this machine has.
    """
    paths = [Path(path) for dataset in study.datasets.values() if dataset for path in _sent_paths(dataset).values()]
    files = [file for path in paths for file in (sqlite_files(path).values() if path.is_dir() else [path])]
    files += [Path(parent.path, name) for parent in parents.values() for name in model_file_names(parent)]
    _refuse_oversize(files)  # before they are read
    inputs = load_inputs(study.datasets, cache, needed=study.needed_resources())
    _refuse_oversize([*files, *(path for path in cache.rglob("*") if path.is_file())])

    for model, parent in parents.items():
        parent.copy_to(Folder.at(folder / bundled_parent(model)), model_file_names(parent))
    if cache.exists():  # so that the cluster needs no way out to the internet
        shutil.copytree(cache, folder / MIRROR)
    content = {
        **study.file.content,
        "datasets": _bundle_datasets(folder, study),
        "plugins": _bundle_plugins(folder, study),
        other_systems.KEY: _bundle_other_systems(folder, study),
        BUILT_IN: study.is_built_in,
    }
    (folder / STUDY_FILE).write_text(json.dumps(content, indent=1, default=str, ensure_ascii=False), encoding="utf-8")

    # Ray's upload keeps file modes, by which the study on the head knows to keep its own copies private.
    for name in (name for name in inputs if inputs[name].private_resources):
        for path in filter(Path.is_file, (folder / "data" / name).rglob("*")):
            path.chmod(0o600)
    return replace(study.request, study=STUDY_FILE, name=study.name)


def _bundle_datasets(folder: Path, study: StudyPlanner) -> list[object]:
    """Copy the user's data sets, and return the study's `datasets` list with the copies' paths.

    A data set that this launch does not run stays in the list, since the file's other blocks may name it.
    """
    written = study.file.content["datasets"]
    entries = list(written) if isinstance(written, list) else [written]
    for index, (name, dataset) in enumerate(study.listed_datasets.items()):
        if dataset is None:  # a public corpus
            continue
        moved = {key: f"data/{name}/{key}/{Path(path).name}" for key, path in _sent_paths(dataset).items()}
        for key, path in _sent_paths(dataset).items():
            (folder / moved[key]).parent.mkdir(parents=True)
            if Path(path).is_dir():
                for database, file in sqlite_files(Path(path)).items():
                    content = read_sqlite(file, dataset.skip_columns) if name in study.datasets else b""
                    Folder.at(folder / moved[key]).write(f"{database}.sqlite", content)
            elif name in study.datasets and key == "database":
                (folder / moved[key]).write_bytes(read_sqlite(Path(path), dataset.skip_columns))
            elif name in study.datasets:
                shutil.copyfile(path, folder / moved[key])
            else:
                (folder / moved[key]).touch()  # it must exist, but is not read
        entries[index] = entries[index] | dataset.with_paths(dataset.paths() | moved).model_dump(exclude_defaults=True)
    return entries


def _sent_paths(dataset: OwnData) -> dict[str, str]:
    """Return the paths that are uploaded. The nodes must reach a database that is not copied where it is."""
    paths = dataset.paths()
    if "database" in paths and not Path(paths["database"]).is_dir() and not is_copied(paths["database"]):
        del paths["database"]
    return paths


def _bundle_other_systems(folder: Path, study: StudyPlanner) -> list[object]:
    entries: list[object] = []
    for index, system in enumerate(study.other_systems):
        copies = [f"predictions/{index}/{seed}/{Path(path).name}" for seed, path in enumerate(system.predictions)]
        for copy, path in zip(copies, system.predictions, strict=True):
            Folder.at(folder).write(copy, Path(path).read_bytes())
        entries.append(system.model_copy(update={"predictions": copies}).model_dump(exclude_defaults=True))
    return entries


def _bundle_plugins(folder: Path, study: StudyPlanner) -> list[str]:
    """Copy the plug-ins, and return the study's `plugins` list.

    The list gains the installed plug-ins that the study uses, which the cluster may lack.
    """
    specs = []
    for plugin in (plugin for plan in study.possible_plans() for plugin in plan.plugins()):
        # The job's folder is on Python's path, where a file called json.py would do harm.
        place = "plugins/" if plugin.spec.endswith(".py") else ""
        for name, content in plugin.files.items():
            Folder.at(folder).write(place + name, content)
        specs.append(place + plugin.spec)
    return list(dict.fromkeys(specs))


def _refuse_oversize(files: list[Path]) -> None:
    total = sum(path.stat().st_size for path in files)
    if total > MOST_DATA_BYTES:
        largest = max(files, key=lambda path: path.stat().st_size)
        raise InputError(
            f"The study's data is {total / 2**20:.0f} MiB, and Ray takes at most 100 MiB for a job, code included. "
            f"The largest file is {largest}. Save data as Parquet, keep a parent checkpoint in a bucket, "
            "send one --dataset at a time, or copy the files to the head and run the study there with --address auto."
        )
